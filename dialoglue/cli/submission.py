from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import show, show_json
from dialoglue.cli.score_views import submission_view
from dialoglue.results.submission import write_submission


def command(
    suite: Annotated[str, Argument(metavar="SUITE", help="dialoglue, dialoglue-trade, glue or superglue.")],
    runs: Annotated[Path, Argument(metavar="RUNS_DIR", exists=True, file_okay=False, help="The --out of `run`.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", dir_okay=False, help="A .json, .json.gz or .zip.")
    ],
    model: Annotated[str | None, Option("--model", metavar="RECIPE", help="Take the runs of this recipe.")] = None,
    setting: Annotated[str | None, Option("--setting", metavar="NAME", help="Take the runs of full, or few.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Write a leaderboard's file from finished runs, and show its score."""
    scores = write_submission(suite, runs, output, model=model, setting=setting)
    if as_json:
        show_json(scores)
    else:
        show(submission_view(scores))
