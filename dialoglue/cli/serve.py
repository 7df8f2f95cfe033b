from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.support.imports import require_extra


def command(
    model_dir: Annotated[Path, Argument(metavar="MODEL_DIR", help="The folder of a package, a run or a saved model.")],
    host: flags.Host = "127.0.0.1",
    port: flags.Port = 8000,
    no_roles: Annotated[
        bool, Option("--no-roles", help="In /model/parse, do not split a slot such as city.from into entity and role.")
    ] = False,
) -> None:
    """Answer HTTP requests with a trained model's predictions."""
    require_extra("serve", "A server", "fastapi", "httptools", "uvicorn")
    from dialoglue.server.serve import serve

    serve(model_dir, host, port, roles=not no_roles)
