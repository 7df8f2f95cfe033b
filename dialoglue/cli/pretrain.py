from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import resumable, show, show_json
from dialoglue.cli.terminal import plain, table
from dialoglue.leakage.encoders import TextOrigin
from dialoglue.runs.pretraining import pretrain
from dialoglue.splits import Setting
from dialoglue.support.errors import InputError, counted
from dialoglue.types import Record


def command(
    out: Annotated[Path, Option("--out", metavar="DIR", file_okay=False, help="The folder for the new encoder.")],
    tasks: Annotated[
        list[str] | None, Argument(metavar="[TASK...]", help="Tasks or suites whose training text to use.")
    ] = None,
    text: Annotated[
        list[Path] | None, Option("--text", metavar="FILE", help="One utterance or dialogue a line. May be repeated.")
    ] = None,
    encoder: Annotated[
        str | None, Option("--encoder", metavar="ID", help="A Hub id or folder to start from. Default: that of fast.")
    ] = None,
    setting: flags.SettingName = "full",
    shots: flags.Shots = None,
    fraction: flags.Fraction = None,
    target: flags.Target = None,
    source: flags.Source = None,
    source_without: flags.SourceWithout = None,
    seed: flags.Seed = 0,
    unlabelled: flags.Unlabelled = False,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key, such as epochs or max_steps.")
    ] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    as_json: flags.Json = False,
) -> None:
    """Adapt an encoder to text by masked language modelling. Repeating the command resumes it."""
    if (text_column or label_column) and not tasks:
        raise InputError("--text-column and --label-column name a task's columns, and --text has none. Leave them out.")
    with resumable():
        record = pretrain(
            [flags.with_columns(task, text_column, label_column) for task in tasks or []],
            out=out,
            text=text or [],
            encoder=encoder,
            setting=Setting(setting, shots, fraction, target, source, source_without=source_without or ()),
            seed=seed,
            unlabelled=unlabelled,
            options=flags.assigned(assignments),
        )
    if as_json:
        show_json(record)
    else:
        show(pretraining_view(record))


def pretraining_view(record: Record) -> Iterator[RenderableType]:
    yield table(["text", "rows"], [[one.name, one.rows] for one in map(TextOrigin.model_validate, record["seen"])])
    perplexity = record["perplexity"]
    if perplexity["after"] is not None:
        yield plain(
            f"held-out perplexity: {perplexity['before']:.2f} before, {perplexity['after']:.2f} after "
            f"({counted(perplexity['texts'], 'text')})",
            "bold",
        )
    yield plain(f"  {record['seconds']:.0f} s. Use it with --encoder {record['dir']}")
