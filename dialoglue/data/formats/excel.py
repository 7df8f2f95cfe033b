"""Excel workbooks, read as their sheets show them."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from dialoglue.data.formats.number_formats import UnknownFormatError, general, shown_moment, shown_number
from dialoglue.data.row import Line, Shown, Unreadable
from dialoglue.support.errors import InputError
from dialoglue.support.limits import ANY_TABLE, TableLimits

_WORKBOOK = "xl/workbook.xml"
_LAST_ROW = 1_048_576
"""No sheet has more, and openpyxl would count its way to any number."""
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
"""What XML cannot hold. Any other code is a text, whose own escape openpyxl has taken off."""
_UNCOMPUTED = re.compile(rb'fullCalcOnLoad="(1|true)"')
"""Libraries that write formulas ask for this. XlsxWriter stores 0 as each one's result."""


def sheet_lines(path: Path, limits: TableLimits = ANY_TABLE, *, with_empty: bool = False) -> dict[str, list[Line]]:
    """Read each sheet's cells as it shows them, without its blank rows and columns.

    `with_empty` keeps the blank rows of a sheet that has one column, where each may stand for an empty value.
    """
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as files:
            limits.check(path, size=sum(member.file_size for member in files.infolist()))
            is_uncomputed = _WORKBOOK in files.namelist() and bool(_UNCOMPUTED.search(files.read(_WORKBOOK)))
        # A formula has a stored result only if a spreadsheet program has computed it.
        results, formulas = (load_workbook(path, read_only=True, data_only=only) for only in (True, False))
        with closing(results), closing(formulas):
            sheets, values = {}, 0
            for sheet, typed in zip(results.worksheets, formulas.worksheets, strict=True):
                file_name, rows = (
                    f"{path}, sheet {sheet.title}",
                    _filled_cells(sheet, typed, is_uncomputed=is_uncomputed),
                )
                sheets[sheet.title] = lines = _lines(file_name, rows, limits, with_empty=with_empty)
                values += sum(len(cells) for _, cells in lines)
                limits.check(path, values=values)
            return sheets
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (LookupError, ValueError, SyntaxError, zipfile.BadZipFile, zlib.error):  # XML's ParseError is a SyntaxError.
        raise InputError(f"{path} is not an Excel workbook. Save it as .xlsx or as CSV.") from None


def _filled_cells(results: Any, formulas: Any, *, is_uncomputed: bool) -> Iterator[dict[int, str]]:
    """Yield each row's cells that are not blank, by their places. A far cell thus costs no more than a near one."""
    from openpyxl.cell.read_only import EMPTY_CELL

    for sheet in (results, formulas):
        sheet.reset_dimensions()  # Some programs state a smaller size than the sheet has.
    for row, typed in zip(results.iter_rows(), formulas.iter_rows(), strict=True):
        places = [cell.column - 1 for cell in row if cell is not EMPTY_CELL]
        cells = {place: _cell(row[place], typed[place], is_uncomputed=is_uncomputed) for place in places}
        yield {place: cell for place, cell in cells.items() if cell} if any(map(str.strip, cells.values())) else {}


def _lines(file_name: str, rows: Iterable[dict[int, str]], limits: TableLimits, *, with_empty: bool) -> list[Line]:
    filled, places, number = {}, set[int](), 0
    for number, cells in enumerate(rows, 1):
        if number > _LAST_ROW:
            raise InputError(f"{file_name} has a cell past row {_LAST_ROW:,}, the last of a sheet. Remove it.")
        if cells:
            filled[number] = cells
            places.update(cells)
            limits.check(file_name, rows=len(filled), columns=len(places), values=len(filled) * len(places))
    numbers, columns = range(1, number + 1) if with_empty and len(places) == 1 else filled, sorted(places)
    return [(f"{file_name}, row {n}", [filled.get(n, {}).get(place, "") for place in columns]) for n in numbers]


def _cell(result: Any, typed: Any, *, is_uncomputed: bool) -> str:
    value = result.value
    is_missing = (value is None and result.data_type != "str") or (is_uncomputed and value == 0)
    if typed.data_type == "f" and is_missing:
        formula = str(getattr(typed.value, "text", typed.value))
        return Unreadable.of(
            formula,
            f"the cell {typed.coordinate} is a formula without a stored result, {formula:.60}. Open the workbook in a "
            "spreadsheet program and save it. If this is a text, type an apostrophe before it.",
        )
    if result.data_type == "e":
        return Unreadable.of(str(value), f"the cell {result.coordinate} holds the error {value}. Correct it.")
    if value is None or isinstance(value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), (value or "").replace("_x000D_", ""))
    if isinstance(value, bool):
        return str(value).upper()
    try:
        if isinstance(value, int | float):
            return Shown.of(shown_number(value, result.number_format), general(value))
        return shown_moment(value, result.number_format)
    except UnknownFormatError:
        cause = (
            f"the cell {result.coordinate} has the format {result.number_format}, which dialoglue cannot render as text"
        )
        return Unreadable.of(str(value), f"{cause}. Save the sheet as CSV, or give the cell a plainer format.")
