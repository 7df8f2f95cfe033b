"""The verb `discover`, which reads a log."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Argument, Option

from dialoglue.cli import flags
from dialoglue.cli.output import one_line, plain, show, show_json
from dialoglue.discovery.discover import discovery_of
from dialoglue.report.discoveries import Discovery, MessageGroup
from dialoglue.report.page import PAGE_FORMATS
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.escapes import command_line
from dialoglue.support.notices import inform

_SHOWN, _EXAMPLES = 20, 3


def discover_command(
    given: Annotated[
        list[str],
        Argument(
            metavar="[TASK] LOG",
            help="The labelled task, if there is one, and the log: one message a line, a table or JSON Lines.",
        ),
    ],
    groups: Annotated[
        int | None,
        Option("--groups", metavar="N", help="Put every message in one of N groups, the known intents included."),
    ] = None,
    pick: Annotated[int | None, Option("--pick", metavar="N", help="Choose the N rows most worth labelling.")] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            dir_okay=False,
            help="Write the rows of --pick to an .xlsx, .csv or .tsv file, or the groups to an .html page.",
        ),
    ] = None,
    log_column: Annotated[
        str | None, Option("--log-column", metavar="NAME", help="The column of the log that holds the messages.")
    ] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    encoder: Annotated[
        str | None, Option("--encoder", metavar="ID", help="A Hub id or folder to replace the sentence encoder.")
    ] = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Find the groups of messages in a log that no intent covers, and the rows most worth labelling."""
    *tasks, log = given
    if not tasks and label_column:
        raise InputError("--label-column names a column of the task. Name the task before the log.")
    result = discovery_of(
        [flags.with_columns(task, text_column, label_column) for task in tasks] or None,
        log,
        groups=groups,
        pick=pick,
        path=output,
        log_column=log_column if tasks else log_column or text_column,
        encoder=encoder,
        seed=seed,
    )
    is_sheet = output is not None and output.suffix.lower() not in PAGE_FORMATS
    if as_json:
        show_json(result)
    else:
        show(discovery_view(result, lists_picks=not is_sheet))
    if output is not None and is_sheet:
        columns = flags.column_arguments(text_column, label_column) if tasks else []
        inform(
            f"Wrote {counted(len(result.picked), 'row')} to {output}. Fill in its `label` column, and then run:\n"
            f"  {command_line('dialoglue', 'run', *tasks, output, *columns)}"
        )
    elif output is not None:
        inform(f"Wrote {output}.")


def discovery_view(result: Discovery, *, lists_picks: bool) -> Iterator[RenderableType]:
    for number, group in enumerate(result.groups[:_SHOWN], 1):
        yield from _group_view(number, group)
    if len(result.groups) > _SHOWN:
        yield plain(f"and {len(result.groups) - _SHOWN:,} more, which --json and -o FILE.html list\n", "dim")
    new = [group for group in result.groups if group.intent is None]
    found = counted(len(new), "group") + (f" that no intent of {result.task} covers" if result.task else "")
    yield plain(f"{result.log}: {found}, with {sum(group.share for group in new):.1f}% of the messages", "bold")
    parts = {"are of known intents": sum(result.known.values()), "fit no group": len(result.strays)}
    if shares := [f"{100 * count / result.messages:.1f}% {what}" for what, count in parts.items() if count]:
        yield plain(f"  Of {counted(result.messages, 'message')}, {' and '.join(shares)}.")
    if result.picked and lists_picks:
        yield plain(f"  Picked the ids {first_few(result.picked, _SHOWN)}. -o FILE.xlsx writes their rows.")


def _group_view(number: int, group: MessageGroup) -> Iterator[RenderableType]:
    size = f"{group.share:.1f}%, {counted(len(group.rows), 'message')}"
    yield plain(f"{number}. {one_line(', '.join(group.words))} ({size})", "bold")
    for text in group.examples[:_EXAMPLES]:
        yield plain(f"   {one_line(text)}")
    if group.nearest is not None:
        yield plain(f"   {'known' if group.intent else 'nearest'} intent: {one_line(group.nearest)}", "dim")
    yield plain("")
