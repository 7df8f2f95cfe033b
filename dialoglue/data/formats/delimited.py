"""A table in text, with a header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence, Sized
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from dialoglue.data.formats.columns import HEADER_WITHIN, Columns, Line
from dialoglue.data.row import Fault, Row, card_to_keep
from dialoglue.data.table_writing import without_formula_guard
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_text
from dialoglue.support.limits import LONGEST_TEXT
from dialoglue.support.notices import inform, warn

_DELIMITERS = ",;\t|"
_RULE = re.compile(r"[|: ]*---[-|: ]*")
_QUOTING_HELP = 'Check the quotes: a text that holds one goes in quotes, with its own doubled, as in "a 26"" tyre".'


class _Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


def read(
    path: Path,
    *,
    text: str = "",
    label: str | Sequence[str] = "",
    domain: str = "",
    unused: Collection[str] = (),
    keep: Collection[Fault] = (),
) -> Iterator[Row]:
    return read_table(path, read_text(path), Columns(text, label, domain, unused=unused, keep=keep))


def read_table(path: Path, content: str, columns: Columns) -> Iterator[Row]:
    delimiter = find_delimiter(path, content, columns.header_among)
    lines = table_lines(path, content, delimiter, trusts_quotes="quotes" in columns.keep)
    return columns.rows(path, lines, quoting_remedy(delimiter))


def quoting_remedy(delimiter: str) -> str:
    return f"Quote any text that holds {delimiter!r}."


def find_delimiter(path: Path, content: str, header_among: Callable[[Sequence[Line]], tuple[int, Sized]]) -> str:
    """The one under which a header names the most fields."""
    merits, opening = {}, content[: 2 * HEADER_WITHIN * LONGEST_TEXT]
    for delimiter in _DELIMITERS:
        top: list[Line] = []
        with suppress(InputError):  # Quotes do not parse under the wrong delimiter.
            top.extend(("", record.cells) for record in islice(_records(path, opening, delimiter), HEADER_WITHIN))
        position, places = header_among(top)
        merits[delimiter] = len(places), len(top[position][1]) if top else 0
    return max(merits, key=merits.__getitem__)


def _has_bare_quotes(content: str) -> bool:
    """Tab-separated files seldom escape their quotes. Two stray ones would swallow the rows between them."""
    try:
        table = csv.reader(io.StringIO(content), delimiter="\t", strict=True)
        return '"' in content and any("\t" in cell and "\n" in cell for cells in table for cell in cells)
    except csv.Error:
        return True


def _records(path: Path, content: str, delimiter: str, *, with_empty: bool = False) -> Iterator[_Record]:
    quoting: Literal[0, 3] = csv.QUOTE_NONE if delimiter == "\t" and _has_bare_quotes(content) else csv.QUOTE_MINIMAL
    # A quote opens a cell only at its start, which a space typed after each delimiter would hide.
    is_spaced = f"{delimiter} " in content.lstrip().partition("\n")[0] and f'{delimiter} "' in content
    table = csv.reader(
        io.StringIO(content), delimiter=delimiter, strict=True, quoting=quoting, skipinitialspace=is_spaced
    )
    ended = 0
    try:
        for cells in table:
            if any(map(str.strip, cells)) or (with_empty and cells == [""]):
                yield _Record(ended + 1, table.line_num, list(map(without_formula_guard, cells)))
            ended = table.line_num
    except csv.Error as error:
        span = f"a quote opens here, and in line {table.line_num}: " * (table.line_num > ended + 1)
        remedy = f"A text may have {LONGEST_TEXT:,} characters. " * ("limit" in str(error)) + _QUOTING_HELP
        raise InputError(f"{path}, line {ended + 1}: {span}{error}. {remedy}") from None


def table_lines(
    path: Path, content: str, delimiter: str, *, with_empty: bool = False, trusts_quotes: bool = False
) -> Iterator[Line]:
    """The rows that are not blank; `with_empty`, also those that are one pair of quotes.

    Two stray quotes make one cell of all the rows between them, and still leave a valid table.
    """
    records = list(_records(path, content, delimiter, with_empty=with_empty))
    if delimiter == "|":  # Markdown has a rule under its header.
        records = [record for record in records if not _RULE.fullmatch("|".join(record.cells))]
    if delimiter == "\t" and '\t"' in content.replace("\n", "\t") and _has_bare_quotes(content):
        inform(f"{path}: its quotes do not pair up within cells, so all are read as part of the text.")
    if trusts_quotes or all(record.first_line == record.last_line for record in records):
        yield from ((f"{path}, line {record.last_line}", record.cells) for record in records)
        return
    lines = content.split("\n")
    ((width, _),) = Counter(len(record.cells) for record in records).most_common(1)
    plain = [record.cells for record in records if record.first_line == record.last_line]
    known = {cell for cells in plain for cell in _placed(cells)}
    sizes = Counter(place for place, _ in known)
    has_choices = any(2 * size <= len(plain) for size in sizes.values())
    for first, last, cells in records:
        apart = {n: lines[n - 1].split(delimiter) for n in range(first, last + 1) if lines[n - 1].strip()}
        if first < last and _are_rows(f"{path}, line {first}", cells, list(apart.values()), width, known, has_choices):
            warn(f"{path}, line {first}: a stray quote would join {len(apart)} rows into one, so it is read as text.")
            yield from ((f"{path}, line {number}", row) for number, row in apart.items())
        else:
            yield f"{path}, line {last}", cells


def _placed(cells: Sequence[str]) -> set[tuple[int, str]]:
    return {(place, cell.strip()) for place, cell in enumerate(cells) if cell.strip()}


def _are_rows(
    where: str, cells: list[str], apart: list[list[str]], width: int, known: set[tuple[int, str]], has_choices: bool
) -> bool:
    """Tell whether a record's lines are rows: each has the table's width, and a value that its column has elsewhere.

    It refuses lines that only may be. `has_choices` says that some column repeats its values, as rows would.
    """
    if width == 1:
        warn(f"{where}: quotes join {len(apart)} lines into one text. If they are rows, remove the quotes.")
        return False
    opened = next(place for place, cell in enumerate(cells) if "\n" in cell)
    # The first line has the cells before the quoted one, and the last those after it. Only the others are evidence.
    inside = [
        {(place, cell) for place, cell in _placed(row) if place != opened}
        - (_placed(row[:opened]) if rank == 0 else set())
        - (_placed(row) - _placed(row[: opened + 1]) if rank == len(apart) - 1 else set())
        for rank, row in enumerate(apart)
    ]
    familiar = [bool(found & known or found & _placed(cells)) for found in inside if found]
    is_even = len(apart) > 1 and all(len(row) == width for row in apart)
    if is_even and familiar and all(familiar):
        return True
    is_tight = not any(cell[:1].isspace() for row in apart for cell in row)  # Prose has a space after a comma.
    is_wide = [len(row) >= width for row in apart]
    # Where a text has separators of its own, the cells after it count from the end of the line.
    after = [[""] * (opened + 1) + row[len(row) - width + opened + 1 :] for row in apart[:-1] if len(row) >= width]
    before = [row[:opened] for row in apart[1:] if len(row) >= width]
    fitting = [row for row in after + before if _placed(row) & (known | _placed(cells))]
    has_cells = all(sum(bool(cell[:1].strip()) for cell in row[1:]) >= width - 1 for row in apart)
    if (
        (is_even and (any(familiar) or (is_tight and len(apart) > 2)))
        or (all(is_wide) and (any(familiar) or len(fitting) >= len(apart) - 1 > 0))
        or any(not cell[:1].isspace() for row in fitting for cell in row if cell)
        or (len(apart) > 1 and has_cells and not has_choices)
    ):
        raise InputError(
            f"{where}: a quote opens here that joins {len(apart)} lines, though they look like whole rows. "
            f"{_QUOTING_HELP} If they are one text, save the table as .xlsx or JSON Lines, or {card_to_keep('quotes')}."
        )
    return False
