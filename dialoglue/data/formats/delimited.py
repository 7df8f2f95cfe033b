"""The cells of CSV and its kin, and telling stray quotes from those around a text of several lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from dialoglue.data.row import Line, card_to_keep
from dialoglue.data.table_writing import has_formula_guards, without_formula_guard
from dialoglue.support.errors import InputError
from dialoglue.support.limits import LONGEST_TEXT
from dialoglue.support.notices import inform, warn

DELIMITERS = ",;\t|"
_RULE = re.compile(r"[|: ]*---[-|: ]*")
_QUOTING_HELP = (
    'Check the quotes: put a text that holds a quote in quotes, and double the quote inside, as in "a 26"" tyre".'
)


class _Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


def first_rows(content: str, delimiter: str, count: int) -> list[list[str]]:
    """Read up to so many rows, as far as they parse. Quotes do not under the wrong delimiter."""
    rows: list[list[str]] = []
    with suppress(InputError):
        records = _records("", content, **_typed_dialect(content, delimiter))
        for cells in islice((cells for *_, cells in records if any(map(str.strip, cells))), count):
            rows.append(_unguarded(cells))
    return rows


def exact_lines(file_name: object, content: str, delimiter: str) -> Iterator[Line]:
    """Yield the rows that are not blank, exactly as they are quoted."""
    for record in _records(file_name, content, delimiter=delimiter):
        if any(map(str.strip, record.cells)):
            yield f"{file_name}, line {record.last_line}", record.cells


def _has_bare_quotes(content: str) -> bool:
    """Tell whether tab-separated text has quotes that are part of its cells.

    Tab-separated files seldom escape their quotes. Two stray ones would swallow the rows between them.
    """
    if '"' not in content:
        return False
    try:
        table = csv.reader(io.StringIO(content), delimiter="\t", strict=True)
        return any("\t" in cell and "\n" in cell for cells in table for cell in cells)
    except csv.Error:
        return True


def _typed_dialect(content: str, delimiter: str) -> dict[str, Any]:
    """Allow for what people do to quotes."""
    quoting = csv.QUOTE_NONE if delimiter == "\t" and _has_bare_quotes(content) else csv.QUOTE_MINIMAL
    # A quote opens a cell only at its start, which a space typed after each delimiter would hide.
    is_spaced = f"{delimiter} " in content.lstrip().partition("\n")[0] and f'{delimiter} "' in content
    return {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": is_spaced}


def _cells_by_line(content: str, dialect: dict[str, Any]) -> list[list[str]] | None:
    """Read a table in which each line is a row, as most are, at once. Give None for any other, or one with a fault."""
    lines = content.split("\n")
    with suppress(csv.Error):
        if len(table := list(csv.reader(lines, strict=True, **dialect))) == len(lines):
            return table
    return None


def _is_row(cells: list[str], delimiter: str, with_empty: bool) -> bool:
    """Tell whether a line is neither blank nor the rule under Markdown's header."""
    if delimiter == "|" and _RULE.fullmatch("|".join(cells)):
        return False
    return bool("".join(cells).strip()) or (with_empty and cells == [""])


def _unguarded(cells: list[str]) -> list[str]:
    return list(map(without_formula_guard, cells))


def _records(file_name: object, content: str, **dialect: Any) -> Iterator[_Record]:
    table = csv.reader(io.StringIO(content), strict=True, **dialect)
    ended = 0
    try:
        for cells in table:
            yield _Record(ended + 1, table.line_num, cells)
            ended = table.line_num
    except csv.Error as error:
        fault, remedy = str(error), _QUOTING_HELP
        if "limit" in fault:
            remedy = f"A text may have {LONGEST_TEXT:,} characters. {remedy}"
        if table.line_num > ended + 1:
            fault = f"a quote opens here, and in line {table.line_num}: {fault}"
        raise InputError(f"{file_name}, line {ended + 1}: {fault}. {remedy}") from None


def typed_lines(
    file_name: object, content: str, delimiter: str, *, with_empty: bool = False, trusts_quotes: bool = False
) -> list[Line]:
    """List the rows that are not blank; `with_empty`, also those that are one pair of quotes."""
    dialect, name = _typed_dialect(content, delimiter), str(file_name)
    table = _cells_by_line(content, dialect)
    records = list(_records(name, content, **dialect)) if table is None else []
    if dialect["quoting"] == csv.QUOTE_NONE and '\t"' in content.replace("\n", "\t"):
        inform(f"{name}: its quotes do not pair up within cells, so all are read as part of the text.")
    if has_formula_guards(content):
        table = table and list(map(_unguarded, table))
        records = [_Record(first, last, _unguarded(cells)) for first, last, cells in records]
    records = [record for record in records if _is_row(record.cells, delimiter, with_empty)]
    if not trusts_quotes and any(first < last for first, last, _ in records):
        return list(_without_stray_quotes(name, content, delimiter, records))
    numbered: Iterable[tuple[int, list[str]]] = enumerate(table, 1) if table else (record[1:] for record in records)
    return [(f"{name}, line {number}", cells) for number, cells in numbered if _is_row(cells, delimiter, with_empty)]


def _without_stray_quotes(file_name: str, content: str, delimiter: str, records: list[_Record]) -> Iterator[Line]:
    """Part what only stray quotes have joined. Two make one cell of all the rows between them, in a valid table."""
    lines = content.split("\n")
    ((width, _),) = Counter(len(record.cells) for record in records).most_common(1)
    plain = [record.cells for record in records if record.first_line == record.last_line]
    known = {cell for cells in plain for cell in _placed(cells)}
    sizes = Counter(place for place, _ in known)
    has_choices = any(2 * size <= len(plain) for size in sizes.values())
    for first, last, cells in records:
        if first == last:
            yield f"{file_name}, line {last}", cells
            continue
        apart = {n: lines[n - 1].split(delimiter) for n in range(first, last + 1) if lines[n - 1].strip()}
        if _are_rows(f"{file_name}, line {first}", cells, list(apart.values()), width, known, has_choices):
            warn(
                f"{file_name}, line {first}: a stray quote would join {len(apart)} rows into one, "
                f"so it is read as text."
            )
            yield from ((f"{file_name}, line {number}", row) for number, row in apart.items())
        else:
            yield f"{file_name}, line {last}", cells


def _placed(cells: Sequence[str]) -> set[tuple[int, str]]:
    return {(place, cell.strip()) for place, cell in enumerate(cells) if cell.strip()}


def _are_rows(
    where: str, cells: list[str], apart: list[list[str]], width: int, known: set[tuple[int, str]], has_choices: bool
) -> bool:
    """Tell whether a record's lines are rows: each has the table's width, and a value that its column has elsewhere.

    It refuses lines that only may be. `has_choices` says that some column repeats its values, as rows would.
    """
    if width == 1:
        warn(
            f"{where}: quotes join {len(apart)} lines into one text. If the lines are separate rows, remove the quotes."
        )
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
            f"{_QUOTING_HELP} If the lines are one text, save the table as .xlsx or JSON Lines, or "
            f"{card_to_keep('quotes')}."
        )
    return False
