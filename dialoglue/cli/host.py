from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.registry.destinations import check_folder
from dialoglue.support.errors import InputError
from dialoglue.support.imports import require_extra
from dialoglue.support.limits import MEGABYTE
from dialoglue.support.notices import inform


def command(
    store: Annotated[
        Path, Option("--store", metavar="DIR", file_okay=False, help="The folder that keeps teams and submissions.")
    ],
    tasks: Annotated[
        list[str] | None, Argument(metavar="[TASK...]", help="Names of tasks or suites, or paths of cards or data.")
    ] = None,
    host: flags.Host = "127.0.0.1",
    port: flags.Port = 8000,
    per_day: Annotated[int, Option("--per-day", metavar="N", min=0, help="Submissions for each team and task.")] = 5,
    max_upload: Annotated[int, Option("--max-upload", metavar="MB", min=1, help="The largest upload.")] = 50,
    split: Annotated[str, Option("--split", metavar="SPLIT", help="The rows to score: test or validation.")] = "test",
    add_team: Annotated[str | None, Option("--add-team", metavar="NAME", help="Add a team; print its token.")] = None,
    new_token: Annotated[str | None, Option("--new-token", metavar="NAME", help="Replace a team's token.")] = None,
) -> None:
    """Host a leaderboard whose test labels stay private."""
    from dialoglue.server.hosting.store import Store

    if bool(tasks) + (add_team is not None) + (new_token is not None) != 1:
        raise InputError("Give the tasks to host, or --add-team NAME, or --new-token NAME: one of these at a time.")
    if not tasks:
        check_folder(store, "store")
        print(Store(store).replace_token(str(new_token)) if add_team is None else Store(store).add_team(add_team))
        inform("Give this token to the team. Only its hash is stored, so it cannot be shown again.")
        return
    require_extra("serve", "A server", "fastapi", "httptools", "uvicorn", "python_multipart")
    from dialoglue.server.hosting import app
    from dialoglue.server.hosting.competition import Rules

    app.host(tasks, store, Rules(per_day, max_upload * MEGABYTE, split), host, port)
