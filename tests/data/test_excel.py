"""A workbook's cells are read as its sheets show them."""

import zipfile
from datetime import date, datetime, time, timedelta

import pytest
from openpyxl import Workbook

import dialoglue
from dialoglue import InputError
from dialoglue.data.unlabelled import read_with_columns
from dialoglue.kinds import KINDS

SHOWN = [
    (2.1, "0.00", "2.10"),
    (2.1, "General", "2.1"),
    (0.1 + 0.2, "General", "0.3"),
    (4915112345678, "General", "4915112345678"),
    (3, "0.0", "3.0"),
    (2.675, "0.00", "2.68"),
    (0.5, "#.##", ".5"),
    (-0.001, "0.0", "0.0"),
    (42, "00000", "00042"),
    (0.125, "0.0%", "12.5%"),
    (0.07, "0%", "7%"),
    (1234567.891, "#,##0.00", "1,234,567.89"),
    (12200000, "#.0,,", "12.2"),
    (-1200, '"$"#,##0_);[Red]\\("$"#,##0\\)', "($1,200)"),
    (-5, "#,##0.00\\ [$€-407]", "-5.00 €"),
    (0, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"??_);_(@_)', "-"),
    (12, '0" kg"', "12 kg"),
    (5551234, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "555-1234"),
    (2125551234, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(212) 555-1234"),
    (12345.58, "0.0E+00", "1.2E+04"),
    (0.000999, "0.0E+00", "1.0E-03"),
    (1.5, "# ?/?", "1 1/2"),
    (7, "@", "7"),
    (True, "General", "TRUE"),
    (time(18, 5), "h:mm", "18:05"),
    (time(0, 5), "h:mm AM/PM", "12:05 AM"),
    (time(8, 5, 9), "[$-F400]hh:mm:ss\\ AM/PM", "08:05:09 AM"),
    (time(0, 5, 9, 250_000), "mm:ss.0", "05:09.3"),
    (timedelta(hours=26, minutes=5), "[h]:mm", "26:05"),
    (date(2031, 3, 4), "d-mmm", "4-Mar"),
    (date(2031, 3, 4), "dd/mm/yyyy;@", "04/03/2031"),
    (date(2031, 3, 4), "[$-409]dddd, mmmm d", "Tuesday, March 4"),
    (date(2031, 3, 4), "mm-dd-yy", "2031-03-04"),
    (datetime(2031, 3, 4, 9, 7), "YYYY-MM-DD HH:MM", "2031-03-04 09:07"),
]


def workbook(path, rows, formats=(), title="Sheet", **replaced):
    """`replaced` has the XML that a spreadsheet program, or another library, would have written."""
    book = Workbook()
    book.active.title = title
    for row in rows:
        book.active.append(row)
    for cell, code in dict(formats).items():
        book.active[cell].number_format = code
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            for old, new in replaced.values():
                content = content.replace(b"<v></v>", b"<v/>").replace(b"<v />", b"<v/>").replace(old, new)
            archive.writestr(name, content)
    return path


def test_numbers_dates_and_times(tmp_path):
    formats = {f"A{number}": code for number, (_, code, _) in enumerate(SHOWN, 2)}
    path = workbook(tmp_path / "a.xlsx", [["text", "label"], *([cell[0], "a"] for cell in SHOWN)], formats, "test")
    assert [row["text"] for row in dialoglue.export(path)] == [shown for *_, shown in SHOWN]


def test_a_number_to_predict_is_not_rounded(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["text", "score"], ["fine", 0.456]], {"B2": "0%"}, "test")
    assert dialoglue.export(path)[0]["score"] == 0.456


def test_a_formula_gives_its_stored_result(tmp_path):
    computed = (b'<c r="B2"><f>C2</f><v/>', b'<c r="B2" t="str"><f>C2</f><v>track</v>')
    rows = [["text", "label", "notes"], ["where is it", "=C2", "=1/0"], ["stop it", "cancel", "#N/A"]]
    path = workbook(tmp_path / "a.xlsx", rows, title="test", computed=computed)
    assert [row["label"] for row in dialoglue.export(path)] == ["track", "cancel"]


@pytest.mark.parametrize(
    ("cell", "more", "message"),
    [
        ("=A2", {}, "B2 is a formula without a stored result, =A2"),
        ("=A2", {"placeholder": (b"<v/>", b"<v>0</v>")}, "B2 is a formula without a stored result"),
        (
            "=1/0",
            {"computed": (b'"><f>1/0</f><v/>', b'" t="e"><f>1/0</f><v>#DIV/0!</v>')},
            "B2 holds the error #DIV/0!",
        ),
        ("#NAME?", {}, "B2 holds the error #NAME"),
        (date(2031, 3, 4), {"formats": {"B2": "[$-407]mmmm"}}, "B2 has the format"),
    ],
)
def test_a_cell_without_a_known_value_is_refused_where_it_is_needed(tmp_path, cell, more, message):
    path = workbook(tmp_path / "a.xlsx", [["text", "label"], ["where is it", cell]], **more)
    with pytest.raises(InputError, match=f"row 2: the cell {message}"):
        dialoglue.load_task(path)
    assert [row.text for row in read_with_columns(path, KINDS["intent"])[0]] == ["where is it"]


def test_a_damaged_sheet_is_refused(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["text", "label"], ["hi", "a"]], cut=(b"</sheetData>", b""))
    with pytest.raises(InputError, match="not an Excel workbook"):
        dialoglue.load_task(path)
