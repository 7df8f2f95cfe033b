"""Tables for the terminal. Every cell is plain text: markup and escape codes in users' data are never obeyed."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text

from dialoglue.support.controls import without_controls


def plain(text: object, style: str = "") -> Text:
    return Text(without_controls(text), style)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Numbers go to the right, scores with two decimals. A narrow terminal folds cells and never cuts them."""
    rows = list(rows)
    result = Table(box=None, pad_edge=False, show_header=any(header))
    for position, title in enumerate(header):
        numeric = any(isinstance(row[position], int | float) for row in rows)
        result.add_column(plain(title), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        result.add_row(*(plain(_cell(value)) for value in row))
    return result


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else "-" if value is None else value
