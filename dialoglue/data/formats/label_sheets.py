"""The spreadsheet of rows to label, which `discover` writes and a task takes in.

Its `label` column starts empty. A suggestion stands in a column of its own, so that none is learnt unread.
"""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dialoglue.data.row import plain_name
from dialoglue.data.table_writing import write_records, write_workbook
from dialoglue.data.tables import Table
from dialoglue.support.errors import InputError, counted
from dialoglue.support.escapes import without_controls
from dialoglue.support.notices import inform, warn

SHEET_FORMATS = (".csv", ".tsv", ".xlsx")
_MARK = "why_picked"
"""The column by which a sheet is known."""
_MARK_AS_CELL = re.compile(rb'(?:^|[,;\t>])[ "]*why[ _-]picked[ "]*(?:$|[,;\t\r<])', re.IGNORECASE | re.MULTILINE)
_WIDTHS = [10, 70, 28, 28, 24, 10]
_OPENING_BYTES = 4_096


class Pick(NamedTuple):
    """A row of the sheet."""

    id: str
    text: str
    label: str
    suggested: str
    why_picked: str
    messages: int


def as_cell(text: str) -> str:
    """Give a text as a sheet has it, with its control characters spelt out."""
    return without_controls(text.replace("\r\n", "\n"))


def write_sheet(picks: Sequence[Pick], path: Path, form: str) -> None:
    rows = [
        {key: as_cell(cell) if isinstance(cell, str) else cell for key, cell in cells}
        for cells in (pick._asdict().items() for pick in picks)
    ]
    if form == ".xlsx":
        write_workbook(rows, path, Pick._fields, "To label", _WIDTHS)
    else:
        write_records(rows, path, form)


def is_sheet(path: Path) -> bool:
    """Tell a sheet by its first bytes, since the files beside it may be large."""
    if path.suffix.lower() not in SHEET_FORMATS or not path.is_file():
        return False
    with suppress(OSError, zipfile.BadZipFile):  # It is for the reader to say what is wrong.
        return any(_MARK_AS_CELL.search(opening.replace(b"\0", b"")) for opening in _openings(path))
    return False


def _openings(path: Path) -> list[bytes]:
    """Read the beginning of a text file, or of each part in which a workbook may have its header."""
    if path.suffix.lower() != ".xlsx":
        with path.open("rb") as file:
            return [file.read(_OPENING_BYTES)]
    with zipfile.ZipFile(path) as book:
        parts = [name for name in book.namelist() if name.endswith(("/sharedStrings.xml", "/sheet1.xml"))]
        return [book.open(name).read(_OPENING_BYTES) for name in parts]


def only_labelled(table: Table) -> Table:
    """Keep of a sheet only the texts that have been given a label, and those labels. Any other table stays whole."""
    names = list(map(plain_name, table.header))
    if _MARK not in names or table.header_line is None:
        return table
    if not {"text", "label"} <= set(names):
        raise InputError(
            f"{table.file_name} is a sheet for labelling, but lacks the column `text` or `label`. "
            "Restore both names in its header."
        )
    text, label = names.index("text"), names.index("label")
    every = list(table.without_blank_rows().rows(text + 1))
    body = [(where, [cells[text], cells[label]]) for where, cells in every if cells[label].strip()]
    if bare := [where for where, (words, _) in body if not words.strip()]:
        raise InputError(f"{bare[0]}: this row has a label and no text. Put its text back, or remove the row.")
    if not body:
        warn(
            f"{table.file_name}: no row has a label yet. "
            "Fill in the column `label`, since the suggested labels are not trained on."
        )
    elif len(body) < len(every):
        inform(f"{table.file_name}: leaving out {counted(len(every) - len(body), 'row')} without a label.")
    return replace(table, title=[], header_line=(table.header_line[0], ["text", "label"]), body=list(body))
