from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import show, show_json
from dialoglue.errors import InputError
from dialoglue.report.terminal import score_view, submission_view
from dialoglue.scoring.score import score
from dialoglue.scoring.submission import score_submission
from dialoglue.settings import Setting


def command(
    task: Annotated[str | None, Argument(metavar="TASK", help="A task's name, or the path of its card.")] = None,
    predictions: Annotated[
        Path | None, Argument(metavar="PREDICTIONS", help="A JSON Lines file, or a run folder.")
    ] = None,
    split: flags.Split = "test",
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    source: flags.Source = None,
    seed: flags.Seed = 0,
    limit: flags.Limit = None,
    allow_missing: Annotated[bool, Option("--allow-missing", help="Count rows without a prediction as wrong.")] = False,
    normalize: Annotated[bool, Option("--normalize", help="Forgive case, 5pm, yes, null and the like.")] = False,
    submission: Annotated[
        Path | None, Option("--submission", metavar="FILE", help="Score a file for DialoGLUE's leaderboard instead.")
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Score any model's predictions, matched to the rows by id."""
    chosen = Setting(setting, shots, fraction, target, source)
    if submission is not None:
        if task or allow_missing or normalize or (split, chosen, limit) != ("test", Setting(), None):
            raise InputError("--submission scores every task as the leaderboard does. Give it no task and only --json.")
        result = score_submission(submission)
        view = submission_view(result)
    elif task is None or predictions is None:
        raise InputError("Give a TASK and its PREDICTIONS, or --submission FILE.")
    else:
        result = score(
            task,
            predictions,
            split=split,
            setting=chosen,
            seed=seed,
            limit=limit,
            allow_missing=allow_missing,
            normalize=normalize,
        )
        view = score_view(result)
    if as_json:
        show_json(result)
    else:
        show(view)
