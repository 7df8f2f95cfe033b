"""`host`: the leaderboard's routes. Scoring and the store run in threads, so the page answers meanwhile."""

import asyncio
import logging
import math
import shutil
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import quote

from fastapi import FastAPI, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, ImmutableMultiDict, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.responses import JSONResponse, RedirectResponse, Response

from dialoglue.server.connections import LONGEST_MESSAGE, listen, new_app, run
from dialoglue.server.hosting import store as storage
from dialoglue.server.hosting.competition import Competition, PrivateTask, Rules, Upload
from dialoglue.server.hosting.page import file_too_large, leaderboard_page
from dialoglue.server.hosting.store import LimitReached, Submission
from dialoglue.support.errors import InputError, counted, unknown
from dialoglue.support.escapes import without_controls
from dialoglue.support.files import remove_abandoned, scratch_folder
from dialoglue.support.notices import inform

_SCORED_AT_ONCE = 2
_MOST_FIELDS = 10
_MOST_AT_ONCE = 32
"""Of one team's uploads, each of which waits in a file."""
MOST_REFUSALS = 30
"""For each team within an hour. They cost no submission, and still cost the server its time."""
_HOUR = 3600


def host(tasks: Sequence[str], store: Path, rules: Rules, address: str, port: int) -> None:
    """Run a leaderboard for the tasks, until the process is interrupted."""
    with listen(address, port) as listener:
        competition = Competition(tasks, store, rules)
        if not competition.store.teams():
            inform(
                "There are no teams yet. To add one, run `host` with `add_team=NAME` and the same `store=`. The "
                "server can stay up."
            )
        run(leaderboard_app(competition), listener)


def leaderboard_app(competition: Competition) -> FastAPI:
    remove_abandoned()
    app, routes = new_app(competition.rules.largest_upload, form="/"), _Routes(competition)
    app.add_api_route("/", routes.page, methods=["GET", "HEAD"])
    app.post("/")(routes.form)
    app.get("/leaderboard.json")(routes.standings)
    app.get("/rows/{task}.jsonl")(routes.rows)
    app.get("/submissions")(routes.history)
    app.post("/submissions/{task}")(routes.submit)
    return app


class _Routes:
    def __init__(self, competition: Competition) -> None:
        self._competition = competition
        self._scorers = asyncio.Semaphore(_SCORED_AT_ONCE)
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By team, so that one team's uploads never keep all the others waiting."""
        self._under_way = Counter[str]()
        self._refused: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=MOST_REFUSALS))
        """When each team's last uploads were refused."""

    def page(self, request: Request, receipt: str = "") -> Response:
        return leaderboard_page(self._competition, str(request.base_url), receipt=receipt)

    def standings(self) -> Response:
        return JSONResponse(self._competition.standings().to_json())

    def rows(self, task: str) -> Response:
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(task)}.jsonl"}
        return Response(self._task(task).download, headers=headers, media_type="application/jsonl")

    def history(self, request: Request) -> Response:
        own = self._competition.submissions(self._team(_bearer_token(request)))
        listed = [{"task": one.task, "time": one.time, "note": one.note, "metrics": one.score.metrics} for one in own]
        return JSONResponse({"submissions": listed}, headers={"Cache-Control": "no-store"})

    async def submit(self, task: str, request: Request) -> Response:
        """Score an upload. A token, a task or a team that is at a limit is refused before the body is read."""
        team = await run_in_threadpool(self._admitted, _bearer_token(request), task)
        if _is_multipart(request):
            async with request.form(max_files=1, max_fields=_MOST_FIELDS) as form:
                submission = await self._take(team, task, request, form)
        else:
            submission = await self._take(team, task, request, None)
        left = await run_in_threadpool(self._competition.left_today, team, task)
        return JSONResponse(submission.score.to_json(), headers={"X-Submissions-Left": str(left)})

    async def form(self, request: Request) -> Response:
        """Answer either button of the page's form with the page, in which the form is as it was sent."""
        page = partial(leaderboard_page, self._competition, str(request.base_url))
        if "history" in request.query_params:
            async with request.form(max_files=0, max_fields=_MOST_FIELDS) as form:
                return await run_in_threadpool(self._history_page, page, form)
        parser = MultiPartParser(request.headers, request.stream(), max_files=1, max_fields=_MOST_FIELDS)
        try:
            submission = await self._take_form(request, parser)
        except HTTPException as error:
            cause = file_too_large(self._competition) if error.status_code == 413 else error.detail
            refusal = f"Not scored, and not counted. {cause}"
            return await run_in_threadpool(page, fields=dict(parser.items), refusal=refusal, status=error.status_code)
        finally:
            await FormData(parser.items).close()
        return RedirectResponse(f"./?receipt={submission.upload}", 303)  # A reload then sends nothing again.

    def _history_page(self, page: Callable[..., Response], form: FormData) -> Response:
        try:
            return page(fields=form, history=self._competition.submissions(self._team_in(form)))
        except HTTPException as error:
            return page(fields=form, refusal=error.detail, status=error.status_code)

    async def _take_form(self, request: Request, parser: MultiPartParser) -> Submission:
        """Score the page's form. A team at its limit is not refused at once, since this may be its last form again."""
        try:
            form = await parser.parse() if _is_multipart(request) else None
        except MultiPartException:
            raise HTTPException(400, "The form could not be read. Load the page again.") from None
        if form is None or not any(isinstance(part, UploadFile) and part.filename for part in form.values()):
            raise HTTPException(400, "No file was chosen. Choose your file of predictions.")
        team, task = await run_in_threadpool(self._team_in, form), str(form.get("task", ""))
        self._task(task)
        return await self._take(team, task, request, form, form_id=str(form.get("form_id", "")))

    def _task(self, name: str) -> PrivateTask:
        if name not in self._competition.tasks:
            raise HTTPException(404, str(unknown("task", name[:200], self._competition.tasks)))
        return self._competition.tasks[name]

    def _team(self, token: str, remedy: str = "With curl, add -H 'Authorization: Bearer TOKEN'.") -> str:
        if (team := self._competition.store.team_of(token)) is None:
            cause = "No team has this token. Ask the organiser for yours."
            missing = f"The team's token is missing. {remedy}"
            raise HTTPException(401, cause if token else missing, {"WWW-Authenticate": "Bearer"})
        return team

    def _team_in(self, form: FormData) -> str:
        return self._team(str(form.get("token", "")), "Paste the one that the organiser gave you.")

    def _admitted(self, token: str, task: str) -> str:
        team = self._team(token)
        self._task(task)
        if not self._competition.left_today(team, task):
            raise self._used_up(task)
        self._check_refusals(team)
        return team

    def _check_refusals(self, team: str) -> None:
        times = self._refused[team]
        if len(times) == MOST_REFUSALS and (wait := math.ceil(times[0] + _HOUR - time.monotonic())) > 0:
            message = (
                f"Your team has had {MOST_REFUSALS} uploads refused within an hour. Correct the file, and send it in "
                f"{counted(math.ceil(wait / 60), 'minute')}."
            )
            raise HTTPException(429, message, {"Retry-After": str(wait)})

    def _used_up(self, task: str) -> HTTPException:
        if not self._competition.rules.per_day:
            return HTTPException(429, "The leaderboard is closed, and takes no more submissions.")
        now = storage.now()
        wait = now.replace(hour=0, minute=0, second=0) + timedelta(days=1) - now
        limit = counted(self._competition.rules.per_day, "submission")
        message = f"Your team has used today's {limit} for {task}. The next day begins at 00:00 UTC."
        return HTTPException(429, message, {"Retry-After": str(round(wait.total_seconds()))})

    async def _take(
        self, team: str, task: str, request: Request, form: FormData | None, form_id: str | None = None
    ) -> Submission:
        with self._place_in_queue(team), scratch_folder() as folder:
            upload = (await _received(request, form, folder / "upload"))._replace(form_id=form_id)
            async with self._turns[team]:
                self._check_refusals(team)  # Those before it in the queue may have been the last.
                try:
                    submission = await self._score(team, task, upload)
                except LimitReached:
                    raise self._used_up(task) from None
                except HTTPException:
                    self._refused[team].append(time.monotonic())
                    raise
        inform(f"{submission.time} {team!r} submitted {submission.upload} for {task}.")
        return submission

    @contextmanager
    def _place_in_queue(self, team: str) -> Iterator[None]:
        if self._under_way[team] >= _MOST_AT_ONCE:
            raise HTTPException(429, f"Your team has {_MOST_AT_ONCE} uploads under way. Wait for their answers.")
        self._under_way[team] += 1
        try:
            yield
        finally:
            self._under_way[team] -= 1

    async def _score(self, team: str, task: str, upload: Upload) -> Submission:
        try:
            async with self._scorers:
                return await run_in_threadpool(self._competition.submit, team, task, upload)
        except LimitReached:
            raise
        except InputError as error:
            raise HTTPException(400, without_controls(error)[:LONGEST_MESSAGE]) from None
        except Exception:
            logging.getLogger("uvicorn.error").exception("An upload failed.")
            raise HTTPException(500, "The server failed, and counted nothing. Tell the organiser.") from None


def _bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def _is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def _received(request: Request, form: FormData | None, path: Path) -> Upload:
    name = ""
    with path.open("wb") as file:
        if form is None:
            async for chunk in request.stream():
                file.write(chunk)
        elif part := next((part for part in form.values() if isinstance(part, UploadFile)), None):
            name = part.filename or ""
            await run_in_threadpool(shutil.copyfileobj, part.file, file)
        else:
            raise HTTPException(400, "The form has no file. Choose one, or give curl -F file=@FILE.")
    fields = ImmutableMultiDict([*request.query_params.multi_items(), *(form.multi_items() if form else ())])
    columns = [str(column).strip() for column in fields.getlist("prediction_column")]
    return Upload(path, name, str(fields.get("note", "")), list(filter(None, columns)))
