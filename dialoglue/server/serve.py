"""`serve`: the bodies of its requests and replies, and its routes.

The model works in one thread of its own, so /health answers meanwhile.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from dialoglue.kinds import KINDS
from dialoglue.models.trained import DEFAULT_RANKING, TrainedModel, load
from dialoglue.server import rasa, turns
from dialoglue.server.connections import LONGEST_MESSAGE, listen, new_app, run
from dialoglue.server.page import model_page
from dialoglue.server.rasa import ParseReply
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.notices import collect_warnings, inform
from dialoglue.support.version import VERSION

LARGEST_BODY = 1_000_000
MOST_INPUTS = 1_000


class PredictRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, json_schema_extra={"examples": [{"inputs": ["Where can I park?"]}]}
    )

    inputs: Annotated[
        list[Any],
        Field(
            max_length=MOST_INPUTS,
            description="Texts, or records with `text` and any `system`. A tracker takes turns, or a `previous_state`.",
        ),
    ]
    top: Annotated[int, Field(ge=1, description="The length of each ranking of labels.")] = DEFAULT_RANKING
    threshold: Annotated[float | None, Field(ge=0, le=1, description="Abstain below this confidence.")] = None


class PredictReply(BaseModel):
    predictions: list[dict[str, Any]]
    warnings: Annotated[
        list[str], Field(description="Present only if there are any, such as for a script that the model cannot read.")
    ] = []


class ParseRequest(BaseModel):
    """Rasa's clients also send `message_id` and `token`, which are not used."""

    model_config = ConfigDict(strict=True)

    text: Annotated[str, Field(examples=["Where can I park?"])]
    system: Annotated[str | None, Field(description="The turn before the text. Rasa itself does not send it.")] = None


class Health(BaseModel):
    status: str
    kind: str
    model: str
    packaged: bool
    version: str


class Refusal(BaseModel):
    detail: str


Body = TypeVar("Body", bound=BaseModel)
Work = Callable[[], PredictReply | ParseReply]
MOST_WAITING = 64


def serve(model_dir: Path, host: str, port: int, *, roles: bool = True, threshold: float | None = None) -> None:
    """Answer requests with a stored model's predictions, until the process is interrupted."""
    with listen(host, port) as listener:
        run(prediction_app(load(model_dir), roles=roles, threshold=threshold), listener)


def prediction_app(model: TrainedModel, *, roles: bool = True, threshold: float | None = None) -> FastAPI:
    app, routes = new_app(LARGEST_BODY, title=f"dialoglue: {model.recipe.name}"), _Routes(model, roles, threshold)
    app.post("/predict", summary="Predict", **_documented(PredictRequest, PredictReply))(routes.predict)
    app.post("/model/parse", summary="Answer as Rasa does", **_documented(ParseRequest, ParseReply))(routes.parse)
    app.get("/health")(routes.health)
    app.get("/", include_in_schema=False)(lambda: model_page(model, threshold))
    dotted = [slot for slot in model.schema.slots if "." in slot.strip(".")]
    if roles and dotted:
        inform(
            f"/model/parse splits slots such as {first_few(dotted, 3)} at the last dot, into an entity and a role. "
            "`roles=False` keeps them whole."
        )
    return app


def _documented(request: type[BaseModel], reply: type[BaseModel]) -> dict[str, Any]:
    """Describe a route's bodies for the OpenAPI page.

    The routes read their own bodies: FastAPI wants a content type, which Rasa's examples leave out.
    """
    body = {"required": True, "content": {"application/json": {"schema": request.model_json_schema()}}}
    responses = {200: {"model": reply}, "4XX": {"model": Refusal}, 503: {"model": Refusal}}
    return {"openapi_extra": {"requestBody": body}, "responses": responses}


class _Routes:
    def __init__(self, model: TrainedModel, roles: bool, threshold: float | None) -> None:
        self._threshold = threshold
        self._model, self._roles, self._kind = model, roles, KINDS[model.schema.kind]
        self._worker = ThreadPoolExecutor(1)
        self._waiting: dict[object, Work] = {}
        """By ticket. The worker's own queue has only the tickets, since nothing can be taken out of it."""

    async def health(self) -> Health:
        recipe, packaged = self._model.recipe, self._model.estimator.is_packaged
        return Health(status="ok", kind=self._kind.name, model=recipe.name, packaged=packaged, version=VERSION)

    async def predict(self, request: Request) -> Response:
        return await self._answer(request, partial(self._predict, _read(PredictRequest, await request.body())))

    async def parse(self, request: Request) -> Response:
        if "emulation_mode" in request.query_params:
            raise HTTPException(400, "This server answers only in Rasa's default format. Leave out emulation_mode.")
        return await self._answer(request, partial(self._parse, _read(ParseRequest, await request.body())))

    async def _answer(self, request: Request, work: Work) -> Response:
        """Wait for the model, unless the client leaves first. Its work is then dropped, if it has not begun."""
        if len(self._waiting) >= MOST_WAITING:
            cause = f"The server is busy: {MOST_WAITING} requests wait for the model. Try again, or send fewer at once."
            raise HTTPException(503, cause, {"Retry-After": "1"})
        ticket = object()
        self._waiting[ticket] = work
        answer = asyncio.get_running_loop().run_in_executor(self._worker, self._do, ticket)
        leaving = asyncio.ensure_future(request.receive())  # After the body, the only message is that of its leaving.
        either: list[asyncio.Future[Any]] = [answer, leaving]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise ClientDisconnect
            return Response(answer.result(), media_type="application/json")
        except InputError as error:
            raise HTTPException(422, str(error)[:LONGEST_MESSAGE]) from None
        finally:
            self._waiting.pop(ticket, None)
            answer.cancel()
            leaving.cancel()

    def _do(self, ticket: object) -> str | None:
        if (work := self._waiting.pop(ticket, None)) is None:
            return None
        with collect_warnings() as warnings:
            reply = work()
        if warnings:
            reply.warnings = warnings
        return reply.model_dump_json(exclude_unset=True)

    def _predict(self, body: PredictRequest) -> PredictReply:
        threshold = self._threshold if body.threshold is None else body.threshold
        if self._kind.dialogues:
            turns.check_turns(body.inputs)
        if turns.bring_states(body.inputs):
            return PredictReply(predictions=turns.follow(self._model, body.inputs, threshold))
        return PredictReply(predictions=self._model.predict_unmarked(body.inputs, top=body.top, threshold=threshold))

    def _parse(self, body: ParseRequest) -> ParseReply:
        return rasa.parse(self._model, body.text, body.system, roles=self._roles, threshold=self._threshold)


def _read(shape: type[Body], content: bytes) -> Body:
    try:
        return shape.model_validate_json(content)
    except ValidationError as error:
        fault, example = error.errors()[0], '{"text": "..."}' if shape is ParseRequest else '{"inputs": ["..."]}'
        place = ".".join(map(str, fault["loc"])) or "The body"
        status = 400 if fault["type"] == "json_invalid" else 422
        raise HTTPException(status, f"{place:.100}: {fault['msg']}. Send JSON such as {example}.") from None
