from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from rich.console import RenderableType
from typer import Option

from dialoglue.auditing.audit import audit_of
from dialoglue.cli import flags
from dialoglue.cli.output import show, show_json
from dialoglue.cli.terminal import plain, table
from dialoglue.report.audits import Audit, Suspect
from dialoglue.splits import ALL
from dialoglue.support.errors import counted
from dialoglue.support.notices import inform

_SHOWN = 20
_SHOWN_LABELS = 10
_LONGEST_LINE = 300


def command(
    task: flags.Task,
    model: Annotated[
        str | None,
        Option("--model", metavar="RECIPE", help="A recipe or module:object. Default: probe for labels, else fast."),
    ] = None,
    encoder: Annotated[
        str | None, Option("--encoder", metavar="ID", help="A Hub id or folder to replace the recipe's encoder.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a key that `list RECIPE` shows, or pass one to your class."),
    ] = None,
    split: flags.Split = ALL,
    folds: Annotated[
        int | None, Option("--folds", metavar="K", help="How many models take turns: 5, or 3 if they are fine-tuned.")
    ] = None,
    seed: flags.Seed = 0,
    top: Annotated[int | None, Option("--top", metavar="N", help="List only the N likeliest suspects.")] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", dir_okay=False, help="An .xlsx, .csv, .tsv or .html file."),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """List the rows whose label or spans are probably wrong, and the labels that need work. It changes no data."""
    result = audit_of(
        flags.with_columns(task, text_column, label_column),
        model=model or None,
        split=split,
        folds=folds,
        seed=seed,
        encoder=encoder,
        options=flags.assigned(assignments),
        top=top,
        path=output,
    )
    if as_json:
        show_json(result)
    else:
        show(audit_view(result, top or _SHOWN))
    if output is not None:
        inform(f"Wrote {counted(len(result.suspects), 'suspect')} to {output}.")


def audit_view(result: Audit, shown: int) -> Iterator[RenderableType]:
    for suspect in result.suspects[:shown]:
        yield from _suspect_view(suspect)
    if result.suspect_rows > shown:
        yield plain(f"and {result.suspect_rows - shown:,} more, which --top N, --json and -o FILE list\n", "dim")
    pairs = [(*pair.labels, pair.rows, pair.share) for pair in result.confusable]
    yield from _section("Hard to tell apart", ("label", "and", "rows confused", "% of their rows"), pairs)
    scarce = [(one.label, one.rows, one.texts, one.recall) for one in result.needs_examples]
    yield from _section("Need more examples", ("label", "rows", "distinct texts", "recall"), scarce)
    rows = counted(result.rows, "row" if result.split == ALL else f"{result.split} row")
    yield plain(f"{result.task}: {counted(result.suspect_rows, 'suspect')} in {rows}", "bold")
    yield plain(f"  Over {result.folds} folds, {result.model} agrees with {result.agreement:.1f}% of the rows.")
    if result.suspects:
        yield plain("  Scores run from 0.5 (worth a look) to 1 (one text, labelled in two ways).", "dim")


def _suspect_view(suspect: Suspect) -> Iterator[RenderableType]:
    yield plain(f"{suspect.score:.3f}  {suspect.where}: {_line('; '.join(suspect.reasons))}", "bold")
    lines = [("text", suspect.text), *(("context", text) for text in suspect.context)]
    for name, value in (*lines, ("label", suspect.label), ("suggested", suspect.suggested)):
        yield plain(f"  {name:<10} {_line(value)}")
    for number, row in enumerate(suspect.nearest):
        yield plain(f"  {'' if number else 'nearest':<10} {_line(row.text)} [{_line(row.label)}]", "dim")
    yield plain("")


def _line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[RenderableType]:
    if rows:
        yield plain(title, "bold")
        yield table(header, rows[:_SHOWN_LABELS])
        if len(rows) > _SHOWN_LABELS:
            yield plain(f"and {len(rows) - _SHOWN_LABELS:,} more, which --json lists", "dim")
        yield plain("")
