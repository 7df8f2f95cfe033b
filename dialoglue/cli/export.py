from typing import Annotated

from typer import Option

from dialoglue.cli import flags
from dialoglue.cli.output import show_records
from dialoglue.splits import Setting
from dialoglue.splits.export import export, write_export


def command(
    task: flags.Task,
    split: Annotated[
        str,
        Option(
            "--split",
            metavar="SPLIT",
            help="train, validation, test, unlabelled; in transfer also source, source-validation and outside-source.",
        ),
    ] = "test",
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    source: flags.Source = None,
    source_without: flags.SourceWithout = None,
    seed: flags.Seed = 0,
    limit: flags.Limit = None,
    no_labels: Annotated[bool, Option("--no-labels", help="Leave out the targets and domains.")] = False,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    output: flags.Output = None,
) -> None:
    """Write a split's rows as JSON Lines, or as a table."""
    chosen = Setting(setting, shots, fraction, target, source, source_without=source_without or ())
    named = flags.with_columns(task, text_column, label_column)
    if output is None:
        show_records(export(named, split, setting=chosen, seed=seed, limit=limit, labels=not no_labels))
    else:
        write_export(named, output, split, setting=chosen, seed=seed, limit=limit, labels=not no_labels)
