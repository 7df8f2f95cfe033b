"""The CSV files of annotation tools, which a spreadsheet may have saved again."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from dialoglue.data.assistants.export import Located
from dialoglue.data.formats.columns import HEADER_WITHIN
from dialoglue.support.errors import InputError
from dialoglue.support.limits import LONGEST_TEXT

_SEPARATORS = ",\t;|"


class Header(NamedTuple):
    line: int
    """From 0."""
    separator: str
    names: list[str]


def header(content: str, fits: Callable[[Sequence[str]], bool], *, any_case: bool = False) -> Header | None:
    for number, line in enumerate(islice(io.StringIO(content[:LONGEST_TEXT]), HEADER_WITHIN)):
        separator = max(_SEPARATORS, key=line.count)
        names = [name.strip().strip('"').strip() for name in line.split(separator)]
        names = list(map(_as_exported, names)) if any_case else names
        if fits(list(filter(None, names))):
            return Header(number, separator, names)
    return None


def records(source: object, content: str, header: Header) -> list[Located]:
    table = csv.reader(islice(io.StringIO(content), header.line + 1, None), delimiter=header.separator, strict=True)
    try:
        rows = [(f"{source}, line {header.line + 1 + table.line_num}", row) for row in table if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(f"{source}, line {header.line + 1 + table.line_num}: {error}. Check the quotes.") from None
    for where, row in rows:
        if any(header.names[len(row) :]) or any(row[len(header.names) :]):
            raise InputError(f"{where}: this row has not as many cells as the header. Export the project again.")
    return [(where, {name: cell for name, cell in zip(header.names, row, strict=False) if name}) for where, row in rows]


def _as_exported(name: str) -> str:
    """Label Studio's own columns, whatever their case now."""
    plain = re.sub(r"[\s_]+", "_", name.lower())
    own = ("id", "text", "annotator", "annotation_id", "lead_time", "created_at", "updated_at")
    return plain if plain in own else name
