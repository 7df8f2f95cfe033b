"""Tables that fit a terminal of any width, and never break or cut a word, since it may be a name to type."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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

    Where it is too wide, cells wrap at spaces. If that is not enough, the last columns move under their rows. The
    first column of numbers, which is usually the score, is the last to move.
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
            yield from (Text(_INDENT + line) for line in self._moved(row, widths, width - len(_INDENT)))

    def _widths(self, width: int) -> dict[int, int]:
        """Choose the columns that fit side by side, and give each one's width by its place."""
        columns = list(zip(self._header, *self._rows, strict=True))
        first_number = self._are_numbers.index(True) if any(self._are_numbers) else 0
        least: dict[int, int] = {}
        for place in dict.fromkeys([0, first_number, *range(len(columns))]):
            needed = _least_width(columns[place])
            if least and _span([*least.values(), needed]) > width:
                break
            least[place] = needed
        widths = {place: max(least[place], min(_longest(columns[place]), width)) for place in sorted(least)}
        while _span(widths.values()) > width and widths != least:
            squeezable = (place for place in widths if widths[place] > least[place])
            widths[max(squeezable, key=widths.__getitem__)] -= 1
        return widths

    def _side_by_side(self, row: Sequence[str], widths: Mapping[int, int]) -> Iterator[str]:
        are_numbers = [self._are_numbers[place] for place in widths]
        for parts in zip_longest(*(_wrapped(row[place], widths[place]) for place in widths), fillvalue=""):
            yield _GAP.join(map(_padded, parts, widths.values(), are_numbers)).rstrip()

    def _moved(self, row: Sequence[str], kept: Collection[int], width: int) -> list[str]:
        """Write the cells of the columns that did not fit, each after its title."""
        lines: list[str] = []
        for place, (title, cell) in enumerate(zip(self._header, row, strict=True)):
            if place in kept or cell in ("", _NO_VALUE):
                continue
            part = f"{title}: {cell}" if title else cell
            if lines and cell_len(lines[-1] + _GAP + part) <= width:
                lines[-1] += _GAP + part
            else:
                lines += _wrapped(part, width)
        return lines


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, int):
        return f"{value:,}"
    return _NO_VALUE if value is None else without_controls(value).replace("\n", " ").replace("\t", " ")


def _longest(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts))


def _least_width(column: Sequence[str]) -> int:
    return max(_longest(word for cell in column for word in cell.split(" ")), min(_longest(column), _NARROWEST))


def _span(widths: Collection[int]) -> int:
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
