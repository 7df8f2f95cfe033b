from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.gating import FailUnder, enforce, gates_of
from dialoglue.cli.output import show_score
from dialoglue.runs.evaluation import evaluation_of
from dialoglue.splits import Setting


def command(
    model_dir: Annotated[Path, Argument(metavar="MODEL_DIR", help="The folder of a run, a saved model or a package.")],
    task: flags.Task,
    split: flags.Split = "test",
    keep_seen: Annotated[bool, Option("--keep-seen", help="Also score the rows that it has already seen.")] = False,
    fail_under: FailUnder = None,
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    seed: flags.Seed = 0,
    limit: flags.Limit = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    form: flags.Format = None,
    as_json: flags.Json = False,
) -> None:
    """Score a stored model on any data of its kind, without the rows that it has trained or validated on."""
    form, gates = flags.output_format(form, as_json), gates_of(fail_under)
    named = flags.with_columns(task, text_column, label_column)
    chosen = Setting(setting, shots, fraction, target)
    evaluation = evaluation_of(
        model_dir, named, split=split, setting=chosen, seed=seed, limit=limit, keep_seen=keep_seen, gates=gates
    )
    show_score(evaluation, form)
    enforce(gates, {evaluation.task: evaluation.metrics})
