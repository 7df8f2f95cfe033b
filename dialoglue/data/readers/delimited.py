"""Labelled texts in a table with a header."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from dialoglue.data.readers.row import Row
from dialoglue.errors import InputError
from dialoglue.files import read_text


def read(
    path: Path,
    *,
    text: str = "text",
    label: str | Sequence[str] = "label",
    domain: str | None = None,
    delimiter: str = ",",
) -> Iterator[Row]:
    """The options name the columns. Several label columns are joined by underscores."""
    label_columns = [label] if isinstance(label, str) else list(label)
    lines = _lines(path, delimiter)
    header = [cell.strip().casefold() for cell in next(lines, ("", []))[1]]
    for column in (text, *label_columns, *([domain] if domain else [])):
        if header.count(column.casefold()) != 1:
            raise InputError(
                f"{path}: the first row must name the column {column!r} once, but has {header}. "
                f"Check the column names and the delimiter ({delimiter!r}) in the card's options."
            )
    for where, cells in lines:
        if len(cells) != len(header):
            raise InputError(
                f"{where}: {len(cells)} cells under a header of {len(header)}. Quote any text that holds {delimiter!r}."
            )
        row = dict(zip(header, cells, strict=True))
        record = {"text": row[text.casefold()], "label": "_".join(row[name.casefold()] for name in label_columns)}
        yield Row(where, record | ({"domain": row[domain.casefold()]} if domain else {}))


def _lines(path: Path, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    table = csv.reader(io.StringIO(read_text(path)), delimiter=delimiter, strict=True)
    try:
        for cells in table:
            if any(cell.strip() for cell in cells):
                yield f"{path}, line {table.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{path}, line {table.line_num}: {error}. Check the quotes and the delimiter.") from None
