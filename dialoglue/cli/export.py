from collections.abc import Sequence
from typing import Annotated

from typer import Option

from dialoglue.cli import flags
from dialoglue.cli.output import show_records
from dialoglue.data.table_writing import RECORD_FORMATS, SPREADSHEET_FORMATS, write_records
from dialoglue.registry.destinations import check_file
from dialoglue.registry.names import load_task
from dialoglue.splits import Setting
from dialoglue.splits.export import export
from dialoglue.support.errors import InputError
from dialoglue.support.outputs import format_of, writing
from dialoglue.types import Record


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
    loaded = load_task(flags.with_columns(task, text_column, label_column))
    if output is not None:
        form = format_of(output, RECORD_FORMATS)
        check_file(output, "export", tasks=[loaded])
    records = export(loaded, split, setting=chosen, seed=seed, limit=limit, labels=not no_labels)
    if output is None:
        show_records(records)
        return
    check_file(output, "export")  # A source has been opened by now.
    if form in SPREADSHEET_FORMATS:
        _check_offsets_last(records)
    with writing(output, "export") as draft:
        write_records(records, draft, form, columns=["id", "text"])


def _check_offsets_last(records: Sequence[Record]) -> None:
    for record in records:
        if "\r" in record["text"] and "spans" in record:
            raise InputError(
                f"The text of {record['id']} has a carriage return, which a spreadsheet does not keep, so its spans "
                "would move. Give `path=` a name that ends in .jsonl or .parquet."
            )
