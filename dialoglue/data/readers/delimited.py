"""A table in text, with a header."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dialoglue.data.readers.columns import HEADER_WITHIN, Columns, Line
from dialoglue.data.readers.row import Row
from dialoglue.errors import InputError
from dialoglue.files import read_text
from dialoglue.limits import LONGEST_TEXT

_DELIMITERS = ",;\t|"


def read(path: Path, *, text: str = "", label: str | Sequence[str] = "", domain: str = "") -> Iterator[Row]:
    return read_table(path, read_text(path), Columns(text, label, domain))


def read_table(path: Path, content: str, columns: Columns) -> Iterator[Row]:
    delimiter, _ = find_delimiter(path, content, columns)
    return columns.rows(path, _lines(path, content, delimiter), f"Quote any text that holds {delimiter!r}.")


def find_delimiter(path: Path, content: str, columns: Columns) -> tuple[str, bool]:
    """The one under which a header names the most fields, and whether any does."""
    merits, opening = {}, content[: 2 * HEADER_WITHIN * LONGEST_TEXT]
    for delimiter in _DELIMITERS:
        top: list[Line] = []
        with suppress(InputError):  # Quotes do not parse under the wrong delimiter.
            top.extend(islice(_lines(path, opening, delimiter), HEADER_WITHIN))
        position, places = columns.header_among(top)
        merits[delimiter] = len(places), len(top[position][1]) if top else 0
    best = max(merits, key=merits.__getitem__)
    return best, bool(merits[best][0])


def _lines(path: Path, content: str, delimiter: str) -> Iterator[Line]:
    table = csv.reader(io.StringIO(content), delimiter=delimiter, strict=True)
    try:
        for cells in table:
            # Tab-separated files seldom escape their quotes, and two stray ones swallow the rows between them.
            if delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error("a quoted cell that ends here holds what look like whole rows")
            if any(map(str.strip, cells)):
                yield f"{path}, line {table.line_num}", cells
    except csv.Error as error:
        remedy = f"A text may have {LONGEST_TEXT:,} characters. " * ("limit" in str(error)) + "Check the quotes."
        raise InputError(f"{path}, line {table.line_num}: {error}. {remedy}") from None
