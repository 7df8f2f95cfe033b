from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.gating import FailUnder, enforce, gates_of
from dialoglue.cli.output import show, show_json, show_score
from dialoglue.cli.score_views import submission_view
from dialoglue.predictions.records import Reading
from dialoglue.runs.score import score_of
from dialoglue.scoring.official.dialoglue import score_submission
from dialoglue.splits import Setting
from dialoglue.support.errors import InputError


def command(
    task: Annotated[
        str | None, Argument(metavar="TASK", help="A task's name, or the path of its card or its data.")
    ] = None,
    predictions: Annotated[
        Path | None, Argument(metavar="PREDICTIONS", help="JSON, CSV, Excel, Parquet, lines, or a run folder.")
    ] = None,
    split: flags.Split = "test",
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    source: flags.Source = None,
    source_without: flags.SourceWithout = None,
    seed: flags.Seed = 0,
    limit: flags.Limit = None,
    allow_missing: flags.AllowMissing = False,
    normalize: Annotated[bool, Option("--normalize", help="Forgive case, 5pm, yes, null and the like.")] = False,
    prediction_column: flags.PredictionColumn = None,
    submission: Annotated[
        Path | None, Option("--submission", metavar="FILE", help="Score a file for DialoGLUE's leaderboard instead.")
    ] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Store the score as a run of the system with this name.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", file_okay=False, help="Where --name stores it. Default: runs.")
    ] = None,
    fail_under: FailUnder = None,
    form: flags.Format = None,
    as_json: flags.Json = False,
) -> None:
    """Score any model's predictions, matched to the rows by id."""
    chosen = Setting(setting, shots, fraction, target, source, source_without=source_without or ())
    gates = gates_of(fail_under)
    form = flags.output_format(form, as_json)
    if submission is not None:
        given = task, name, out, allow_missing, normalize, seed, text_column, label_column, gates, form == "markdown"
        if any(given) or prediction_column or (split, chosen, limit) != ("test", Setting(), None):
            raise InputError("--submission scores every task as the leaderboard does. Give it no task and only --json.")
        scores = score_submission(submission)
        if form == "json":
            show_json(scores)
        else:
            show(submission_view(scores))
        return
    if task is None or predictions is None:
        raise InputError("Give a TASK and its PREDICTIONS, or --submission FILE.")
    if out is not None and name is None:
        raise InputError("--out stores the score under a system's name. Add --name NAME.")
    result = score_of(
        flags.with_columns(task, text_column, label_column),
        predictions,
        Reading(allow_missing, normalize, prediction_column),
        split=split,
        setting=chosen,
        seed=seed,
        limit=limit,
        name=name,
        out=out or "runs",
        gates=gates,
    )
    show_score(result, form)
    enforce(gates, {result.task: result.metrics})
