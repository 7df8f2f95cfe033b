"""Tables that fit a terminal of any width, and never break or cut a word, since it may be a name to type."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.text import Text

from dialoglue.support.escapes import without_controls

_GAP = "  "
_INDENT = "    "
_NO_VALUE = "-"
_NARROWEST = 26
"""No column is squeezed below this, which keeps prose readable and a gain with its interval on one line."""


class Table:
    """A table with numbers to the right, and scores with two decimals.

    Where it is too wide, cells wrap at spaces. If that is not enough, the last columns move under their rows.
    """

    def __init__(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        values = [list(row) for row in rows]
        self._header = list(map(_cell, header))
        self._rows = [list(map(_cell, row)) for row in values]
        self._are_numbers = [any(isinstance(row[place], int | float) for row in values) for place in range(len(header))]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield from self.lines(options.max_width)

    def lines(self, width: int) -> Iterator[Text]:
        """Lay the table out for this width. A line is longer only if one word is."""
        widths = self._widths(width)
        if any(self._header):
            yield from (Text(line, "bold") for line in self._side_by_side(self._header, widths))
        for row in self._rows:
            yield from map(Text, self._side_by_side(row, widths))
            moved = list(zip(self._header, row, strict=True))[len(widths) :]
            parts = [f"{title}: {cell}" if title else cell for title, cell in moved if cell not in ("", _NO_VALUE)]
            yield from (Text(_INDENT + line) for line in _wrapped(_GAP.join(parts), width - len(_INDENT)))

    def _widths(self, width: int) -> list[int]:
        """Give the width of each of the first columns, which fit side by side."""
        widths, least = [], []
        for column in zip(self._header, *self._rows, strict=True):
            longest_cell = max(map(cell_len, column))
            longest_word = max(cell_len(word) for cell in column for word in cell.split(" "))
            needed = max(longest_word, min(longest_cell, _NARROWEST))
            if least and _span([*least, needed]) > width:
                break
            least.append(needed)
            widths.append(max(needed, min(longest_cell, width)))
        while _span(widths) > width and widths != least:
            squeezable = (place for place in range(len(widths)) if widths[place] > least[place])
            widths[max(squeezable, key=widths.__getitem__)] -= 1
        return widths

    def _side_by_side(self, cells: Sequence[str], widths: Sequence[int]) -> Iterator[str]:
        for parts in zip_longest(*map(_wrapped, cells, widths), fillvalue=""):
            yield _GAP.join(map(_padded, parts, widths, self._are_numbers)).rstrip()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, int):
        return f"{value:,}"
    return _NO_VALUE if value is None else without_controls(value).replace("\n", " ").replace("\t", " ")


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _padded(text: str, width: int, is_number: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if is_number else text + padding


def _wrapped(text: str, width: int) -> list[str]:
    """Break a text into lines at spaces alone. `textwrap` would not count a Chinese character as two columns."""
    lines: list[str] = []
    for word in text.split(" "):
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        elif word:
            lines.append(word)
    return lines
