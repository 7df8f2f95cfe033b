from pathlib import Path
from typing import Annotated

from typer import Argument

from dialoglue.cli import flags
from dialoglue.cli.output import show, show_json
from dialoglue.report.terminal import score_view
from dialoglue.scoring.score import score
from dialoglue.settings import Setting


def command(
    task: flags.Task,
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="A JSON Lines file, or a run folder.")],
    split: flags.Split = "test",
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    seed: flags.Seed = 0,
    limit: flags.Limit = None,
    as_json: flags.Json = False,
) -> None:
    """Score any model's predictions, matched to the rows by id."""
    result = score(task, predictions, split=split, setting=Setting(setting, shots, fraction), seed=seed, limit=limit)
    if as_json:
        show_json(result)
    else:
        show(score_view(result))
