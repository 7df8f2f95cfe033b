"""Labelled texts in a table with a header."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dialoglue.data.readers.row import Row
from dialoglue.errors import InputError
from dialoglue.files import read_text

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20


def read(path: Path, *, text: str = "text", label: str | Sequence[str] = "label", domain: str = "") -> Iterator[Row]:
    """The options name the columns. Several label columns are joined by underscores."""
    columns = {
        "text": [text],
        "label": [label] if isinstance(label, str) else label,
        "domain": [domain] if domain else [],
    }
    content = read_text(path)
    delimiter, position, header = _find_header(path, content, [name for names in columns.values() for name in names])
    places = {field: [header.index(name.casefold()) for name in names] for field, names in columns.items() if names}
    needed = 1 + max(place for group in places.values() for place in group)
    for where, cells in islice(_lines(path, content, delimiter), position + 1, None):
        if len(cells) < needed or any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{where}: {len(cells)} cells under a header of {len(header)}. Quote any text that holds {delimiter!r}."
            )
        if [cell.strip().casefold() for cell in cells[: len(header)]] == header:
            raise InputError(f"{where}: this row repeats the header. Remove it.")
        yield Row(where, {field: "_".join(cells[place] for place in group) for field, group in places.items()})


def _find_header(path: Path, content: str, wanted: Sequence[str]) -> tuple[str, int, list[str]]:
    """The first row that names the wanted columns, and the delimiter under which it does. A title may be above it."""
    for delimiter in _DELIMITERS:
        with suppress(InputError):  # Quotes do not parse under the wrong delimiter.
            for position, (_, cells) in enumerate(islice(_lines(path, content, delimiter), _HEADER_WITHIN)):
                names = [cell.strip().casefold() for cell in cells]
                if all(names.count(name.casefold()) == 1 for name in wanted):
                    while not names[-1]:
                        names.pop()
                    return delimiter, position, names
    raise InputError(
        f"{path}: no row names the columns {', '.join(map(repr, wanted))} once each. "
        "Add that header, or give the file's own column names in the card's options."
    )


def _lines(path: Path, content: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    table = csv.reader(io.StringIO(content), delimiter=delimiter, strict=True)
    try:
        for cells in table:
            # Tab-separated files seldom escape their quotes, and two stray ones swallow the rows between them.
            if delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error("a quoted cell that ends here holds what look like whole rows")
            if any(cell.strip() for cell in cells):
                yield f"{path}, line {table.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{path}, line {table.line_num}: {error}. Check the quotes.") from None
