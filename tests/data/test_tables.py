"""Whatever reads a table gets the same rows from it, in every format and however it was saved."""

import csv
import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from openpyxl import Workbook

import dialoglue
from dialoglue import InputError
from dialoglue.data.files import SUFFIXES
from dialoglue.data.table_writing import write_records
from dialoglue.data.tables import TABLE_SUFFIXES
from dialoglue.data.unlabelled import TextFile, read_logs, read_with_columns
from dialoglue.kinds import KINDS
from helpers.hosting import Board
from helpers.toy_tasks import write_lines

ROWS = [
    ("where is my parcel, please", "track"),
    ('stop the 26" tyre; now', "cancel"),
    ("is it on its way | or not", "track"),
    ("I no longer want the café set", "cancel"),
]
TEXTS = [text for text, _ in ROWS]
TITLE = ["Orders of March"]
DELIMITED = {
    "commas": (".csv", {}),
    "semicolons": (".csv", {"delimiter": ";"}),
    "bars": (".csv", {"delimiter": "|"}),
    "tsv": (".tsv", {"delimiter": "\t"}),
    "tab": (".tab", {"delimiter": "\t"}),
    "capitals": (".TAB", {"delimiter": "\t"}),
    "packed": (".csv.gz", {}),
    "untidy": (".csv", {"untidy": True}),
}
BINARY = {
    "xlsx": (".xlsx", {}),
    "xlsm": (".xlsm", {}),
    "untidy sheet": (".xlsx", {"untidy": True}),
    "parquet": (".parquet", {}),
    "pq": (".pq", {}),
}
WAYS = DELIMITED | BINARY


def save(folder, way, header, rows):
    """Write a table in one of the `WAYS`. An untidy one has a title, blank rows and an empty last column."""
    suffix, options = WAYS[way]
    path, lines = folder / f"table{suffix}", [header, *rows]
    if options.get("untidy"):
        lines = [TITLE, [], *([*line, ""] for line in lines), []]
    if suffix in (".parquet", ".pq"):
        pyarrow.parquet.write_table(pyarrow.table(list(zip(*rows, strict=True)), names=header), path)
    elif suffix in (".xlsx", ".xlsm"):
        book = Workbook()
        for line in lines:
            book.active.append(line)
        book.save(path)
    else:
        csv.writer(text := io.StringIO(), delimiter=options.get("delimiter", ",")).writerows(lines)
        content = text.getvalue().encode("utf-8-sig")
        path.write_bytes(gzip.compress(content) if suffix.endswith(".gz") else content)
    return path


def pairs(task, splits=("train", "validation", "test")):
    return sorted((row["text"], row["label"]) for split in splits for row in dialoglue.export(task, split))


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture
def table(tmp_path, way):
    return save(tmp_path, way, ["text", "label"], ROWS)


@pytest.fixture
def task(tmp_path):
    (folder := tmp_path / "orders").mkdir()
    write_lines(folder / "test.jsonl", [{"id": f"r{n}", "text": t, "label": x} for n, (t, x) in enumerate(ROWS)])
    return folder


def with_one_mistake(ids):
    return list(zip(ids, ["cancel", *(label for _, label in ROWS[1:])], strict=True))


def test_every_suffix_is_tried_here_and_counts_as_data():
    assert {suffix for suffix, _ in WAYS.values()} >= TABLE_SUFFIXES.keys()
    assert set(SUFFIXES) >= TABLE_SUFFIXES.keys()


def test_as_a_tasks_data(table):
    assert pairs(table) == sorted(ROWS)


def test_as_a_cards_file(table):
    splits = "".join(f'splits.{split}.files = ["{table.name}"]\n' for split in ("train", "validation", "test"))
    (card := table.with_name("card.toml")).write_text(f'kind = "intent"\nreader = "csv"\n{splits}')
    assert pairs(card, ["test"]) == sorted(ROWS)


def test_as_the_input_of_predict(table):
    inputs, columns = read_with_columns(table, KINDS["intent"])
    assert [row.text for row in inputs] == TEXTS
    assert columns == [[("text", text), ("label", label)] for text, label in ROWS]


def test_as_a_log(table):
    assert [row.text for row in read_logs(table, KINDS["intent"])] == TEXTS


def test_it_is_no_text_to_pretrain_on(table):
    with pytest.raises(InputError, match="is not plain text"):
        TextFile(table, 1, lambda _: False)


def test_as_predictions(tmp_path, way, task):
    path = save(tmp_path, way, ["id", "prediction"], with_one_mistake(["r0", "r1", "r2", "r3"]))
    assert dialoglue.score(task, path)["metrics"]["accuracy"] == 75


def test_as_an_upload(tmp_path, way, task):
    board = Board(tmp_path / "store", task)
    ids = {row["text"]: row["id"] for row in board.rows()}
    path = save(tmp_path, way, ["id", "prediction"], with_one_mistake([ids[text] for text in TEXTS]))
    answer = board.submit(path.read_bytes())
    assert answer.is_success, answer.text
    assert answer.json()["metrics"]["accuracy"] == 75


@pytest.mark.parametrize("way", DELIMITED)
def test_as_label_studios_export(tmp_path, way):
    header = ["id", "text", "intent", "annotator", "annotation_id", "lead_time"]
    rows = [[n, text, json.dumps({"choices": [label]}), 1, n, 2.5] for n, (text, label) in enumerate(ROWS, 1)]
    assert pairs(save(tmp_path, way, header, rows)) == sorted(ROWS)


@pytest.mark.parametrize("way", DELIMITED)
def test_as_doccanos_export(tmp_path, way):
    rows = [[n, text, f"{label}#order", "[]"] for n, (text, label) in enumerate(ROWS, 1)]
    task = dialoglue.load_task(save(tmp_path, way, ["id", "text", "label", "Comments"], rows))
    read = [row for split in ("train", "validation", "test") for row in dialoglue.export(task, split)]
    assert {row["text"]: set(row["labels"]) for row in read} == {text: {label, "order"} for text, label in ROWS}


def test_an_exported_text_keeps_an_apostrophe_that_offsets_count(tmp_path):
    header = ["id", "text", "label", "annotator", "annotation_id", "lead_time"]
    spans = json.dumps([{"start": 7, "end": 12, "labels": ["city"]}])
    path = save(tmp_path, "commas", header, [[1, "'-' to Leeds", spans, 1, 1, 2.5]])
    (row,) = dialoglue.export(path, "train")
    assert (row["text"], row["spans"]) == ("'-' to Leeds", [{"slot": "city", "start": 7, "end": 12}])


@pytest.mark.parametrize(
    ("header", "read"),
    [
        ("text,label", lambda path, _: dialoglue.load_task(path)),
        ("text,label", lambda path, _: read_with_columns(path, KINDS["intent"])),
        ("text,label", lambda path, _: read_logs(path, KINDS["intent"])),
        ("id,data,label", lambda path, _: dialoglue.load_task(path)),
        ("id,prediction", lambda path, task: dialoglue.score(task, path)),
    ],
    ids=["data", "inputs", "log", "doccano", "predictions"],
)
def test_a_row_with_too_many_cells_is_refused_alike(tmp_path, task, header, read):
    (path := tmp_path / "wide.csv").write_text(f"{header}\nr0,a,b,c\n")
    with pytest.raises(InputError, match="line 2: 4 cells under a header of"):
        read(path, task)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("texts.txt", "text\tlabel\nhello there\tgreet\nbye now\tleave\n"),
        ("texts.txt", '{ "text": "hello there" }\n{ "text": "bye now" }\n'),
        ("texts.txt", " hello there\n\nbye now\n"),
        ("texts.ndjson", '{"utterance": "hello there"}\n{"utterance": "bye now"}\n'),
        ("texts.jsonl", '[{"text": "hello there"}, {"text": "bye now"}]'),
    ],
)
def test_inputs_and_logs_read_other_files_alike(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    inputs, _ = read_with_columns(path, KINDS["intent"])
    logs = read_logs(path, KINDS["intent"])
    assert [row.text for row in inputs] == [row.text for row in logs] == ["hello there", "bye now"]


def test_columns_without_a_header_are_no_inputs(tmp_path):
    (path := tmp_path / "tags.conll").write_text("paris\tB-city\ntoday\tB-day\n")
    with pytest.raises(InputError, match="text_column="):
        read_with_columns(path, KINDS["intent"])


@pytest.mark.parametrize("way", DELIMITED)
def test_a_users_own_apostrophe_stays_and_counts_in_offsets(tmp_path, way):
    spans = [{"slot": "city", "start": 10, "end": 15}]
    path = save(tmp_path, way, ["text", "spans"], [["'@home in Paris", json.dumps(spans)]])
    (row,) = dialoglue.export(path, "train")
    assert (row["text"], row["spans"]) == ("'@home in Paris", spans)


def test_an_exported_table_reads_the_same_after_another_program_has_saved_it(tmp_path):
    texts = ["=1+1 fee", "'=x' fee", "'\u2060-5 degrees", "'tis due"]
    write_records([{"text": text, "label": "+1"} for text in texts], tmp_path / "written.csv", ".csv")
    with (tmp_path / "written.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *cells = csv.reader(file)
    assert all(cell.startswith("'") for row in cells for cell in row)
    rows = dialoglue.export(save(tmp_path, "commas", header, cells), "all")
    assert {(row["text"], row["label"]) for row in rows} == {(text, "+1") for text in texts}
