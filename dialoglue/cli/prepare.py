from pathlib import Path
from typing import Annotated

from typer import Option

from dialoglue.cli import flags
from dialoglue.cli.output import show, show_json
from dialoglue.cli.terminal import table
from dialoglue.registry.prepare import prepare


def command(
    tasks: flags.Tasks,
    split: Annotated[str | None, Option("--split", metavar="SPLIT", help="Prepare only this split.")] = None,
    from_folder: Annotated[
        Path | None,
        Option("--from", metavar="DIR", exists=True, file_okay=False, help="A folder with the published files."),
    ] = None,
    reset: Annotated[bool, Option("--reset", help="Forget a release that --from put in place.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Download, verify and convert tasks. Other verbs do this when they need to."""
    prepared = prepare(tasks, split=split, from_folder=from_folder, reset=reset)
    if as_json:
        show_json(prepared)
        return
    splits = list(dict.fromkeys(split for entry in prepared["tasks"] for split in entry["rows"]))
    show([table(["task", *splits], [[entry["task"], *map(entry["rows"].get, splits)] for entry in prepared["tasks"]])])
