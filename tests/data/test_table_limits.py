"""Small Parquet files and workbooks that stand for vast tables."""

import pyarrow
import pyarrow.parquet
import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

import dialoglue
from dialoglue import InputError
from dialoglue.data.formats.arrow import measure_parquet, parquet_records
from dialoglue.data.formats.excel import sheet_lines
from dialoglue.support.limits import TableLimits

TEXT = "x" * 1_000
PREFIXED = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}


def parquet(folder, columns, **options):
    pyarrow.parquet.write_table(pyarrow.table(columns), folder / "a.parquet", **options)
    return folder / "a.parquet"


@pytest.mark.parametrize("options", [{}, {"store_schema": False}, {"row_group_size": 30}, PREFIXED], ids=str)
@pytest.mark.parametrize(
    ("value", "shape"),
    [
        (TEXT, None),
        (TEXT, pyarrow.large_string()),
        (TEXT.encode(), pyarrow.binary(len(TEXT))),
        ([TEXT], None),
        ([TEXT], pyarrow.list_(pyarrow.string(), 1)),
        ({"inner": [{"deep": TEXT}]}, None),
        ([("key", TEXT)], pyarrow.map_(pyarrow.string(), pyarrow.string())),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_repeated_string_counts_each_time(tmp_path, value, shape, options):
    path = parquet(tmp_path, {"text": pyarrow.array([value] * 100, shape)}, **options)
    assert measure_parquet(path, TableLimits(size=110_000)) >= 100_000
    assert [record["text"] for _, record in parquet_records(path)] == [value] * 100
    with pytest.raises(InputError, match=r"limit of 0\.09 MB"):
        measure_parquet(path, TableLimits(size=90_000))


@pytest.mark.parametrize(
    ("column", "rows", "text", "cause"),
    [
        ("text", 10_000_001, "x", "more rows than the limit of 10,000,000"),
        ("text", 100_000, "x" * 50_000, "over 2 GiB"),
        ("text", 10_000, "x" * 100_001, "row 1: the text has 100,001 characters"),
        ("other", 5_000_000, "x", "not among the keys 'other'"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_users_parquet_file_is_refused_before_its_rows_are_made(tmp_path, column, rows, text, cause):
    values = pyarrow.DictionaryArray.from_arrays(pyarrow.repeat(pyarrow.scalar(0, "int8"), rows), [text])
    with pytest.raises(InputError, match=cause):
        dialoglue.load_task(parquet(tmp_path, {column: values}))


def workbook(folder, far, value):
    book = Workbook()
    book.active.title = "test"
    for row in (["text", "label"], ["hello", "a"], ["stop", "b"]):
        book.active.append(row)
    book.active[far], book.active[far].font = value, Font(bold=True)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


@pytest.mark.parametrize(("far", "value"), [("XFD1048576", None), ("XFD9", " "), ("XFD1", "notes")])
def test_a_far_cell_that_is_blank_or_a_heading_changes_no_row(tmp_path, far, value):
    assert [row["text"] for row in dialoglue.export(workbook(tmp_path, far, value))] == ["hello", "stop"]


def test_a_far_value_is_named_and_adds_one_row_and_column(tmp_path):
    path = workbook(tmp_path, "XFD99999", "stray")
    assert [cells for _, cells in sheet_lines(path, with_empty=True)["test"][2:]] == [
        ["stop", "b", ""],
        ["", "", "stray"],
    ]
    with pytest.raises(InputError, match=r"row 99999: .* Give every column a name"):
        dialoglue.load_task(path)


@pytest.mark.parametrize(
    ("stored", "text"), [("a_x001B_b", "a\x1bb"), ("_x005F_x001B_", "_x001B_"), ("_x1080_", "_x1080_")]
)
def test_escaped_characters_are_read_back(tmp_path, stored, text):
    assert dialoglue.export(workbook(tmp_path, "A2", stored))[0]["text"] == text
