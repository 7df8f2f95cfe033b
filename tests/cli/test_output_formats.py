"""An output's format follows its name, and dialoglue reads it back."""

import csv
import gzip
import json
from datetime import date
from pathlib import Path

import pyarrow.parquet
import pytest
from openpyxl import Workbook, load_workbook

import dialoglue
from helpers import schema_guided
from helpers.toy_tasks import parse_row, slot_row, write_card, write_lines, write_parse_task

TABLES = [".csv", ".tsv", ".xlsx", ".parquet"]
FORMATS = [*TABLES, ".json", ".jsonl", ".csv.gz"]
TRICKY = [
    "=1+1",
    "+44 20",
    "- a list",
    "@me",
    "'=guarded",
    "'\u2060=twice",
    'a "b", c;\td',
    "two\nlines",
    "007",
    "\x1b[2J",
    "_x0041_",
]
KINDS = ["intent", "slots", "state", "parse", "multilabel", "classification", "regression", "choice"]


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    rows = {
        "multilabel": lambda n: {"text": f"text {n}", "labels": [["a"], ["a", "b"], []][n % 3]},
        "classification": lambda n: {"text": f"text {n}", "text_pair": f"pair {n}", "label": ["yes", "no"][n % 2]},
        "regression": lambda n: {"text": f"text {n}", "text_pair": f"pair {n}", "score": n / 4 - 1},
        "choice": lambda n: {"text": f"text {n}", "question": "Why?", "choices": ["1", "0"], "answer": str(n % 2)},
    }
    cards = {
        kind: write_card(folder, kind, *([row(n) for n in range(at, at + 6)] for at in (0, 6, 12)), name=kind)
        for kind, row in rows.items()
    }
    return (
        cards
        | {"intent": "demo-intents", "slots": "demo-slots", "state": "demo-state"}
        | {"parse": write_parse_task(folder)}
    )


@pytest.fixture(scope="module")
def models(tasks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    # The toy parse task repeats its test rows in training, and `score` refuses predictions for those.
    other = write_card(folder, "parse", *([parse_row(f"[IN:A {split} text ]")] for split in "abc"), name="other")
    for kind, task in (tasks | {"parse": other}).items():
        dialoglue.fit(task, "tfidf" if kind == "intent" else "majority").save(folder / kind)
    return folder


def rows_in(name):
    path = Path(name)
    if path.suffix == ".xlsx":
        header, *rows = load_workbook(path).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode("utf-8-sig")
    if ".json" in name:
        return json.loads(text) if path.suffix == ".json" else list(map(json.loads, text.splitlines()))
    return list(csv.DictReader(text.splitlines(keepends=True), dialect="excel-tab" if ".tsv" in name else "excel"))


def by_id(records):
    return {record["id"]: record for record in records}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("kind", KINDS)
def test_an_export_reads_back_as_the_same_rows(cli, tasks, kind, suffix):
    assert cli("export", tasks[kind], "-o", f"mine/test{suffix}").code == 0
    assert cli("export", tasks[kind], "--split", "train", "-o", f"mine/train{suffix}").code == 0
    assert len(rows_in(f"mine/test{suffix}")) == len(rows := dialoglue.export(tasks[kind]))
    assert by_id(dialoglue.export("mine")) == by_id(rows)


@pytest.mark.parametrize("suffix", TABLES)
def test_schema_guided_turns_read_back(cli, suffix):
    schema_guided.write_release(Path("turns"))
    for split in ("train", "validation", "test"):
        assert cli("export", "turns", "--split", split, "-o", f"mine/{split}{suffix}").code == 0
    Path("card.toml").write_text(
        'data = "mine"\nservices.files = ["turns/train/schema.json", "turns/test/schema.json"]'
    )
    assert dialoglue.export("card.toml") == dialoglue.export("turns")


@pytest.mark.parametrize("suffix", FORMATS)
def test_users_text_stays_text_and_its_spans_stay_in_place(cli, make_card, suffix):
    card = make_card("slots", [slot_row(f"{text} to Oslo", ("city", "Oslo")) for text in TRICKY])
    assert cli("export", card, "-o", f"mine/test{suffix}").code == 0
    write_lines(Path("mine/train.jsonl"), [slot_row(f"{n} to Rome", ("city", "Rome")) for n in range(9)])
    assert dialoglue.export("mine") == dialoglue.export(card)
    if suffix == ".xlsx":
        assert {cell.data_type for cell in load_workbook("mine/test.xlsx").active["B"]} == {"s"}
    elif "sv" in suffix:
        assert not any(row["text"].startswith(tuple("=+-@")) for row in rows_in(f"mine/test{suffix}"))


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("with_gold", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_predictions_keep_the_inputs_columns_and_score_as_the_model_does(cli, tasks, models, kind, with_gold, suffix):
    rows = dialoglue.export(tasks[kind], labels=with_gold)
    write_lines(Path("in.jsonl"), [row | {"channel": f"shop {n % 3}", "age": 20 + n} for n, row in enumerate(rows)])
    assert cli("predict", models / kind, "--input", "in.jsonl", "-o", f"out{suffix}").code == 0
    kept = [(row["channel"], int(row["age"])) for row in rows_in(f"out{suffix}")]
    assert kept == [(f"shop {n % 3}", 20 + n) for n in range(len(rows))]
    expected = dialoglue.score(tasks[kind], dialoglue.load(models / kind).predict(rows))["metrics"]
    assert dialoglue.score(tasks[kind], f"out{suffix}")["metrics"] == pytest.approx(expected)


@pytest.mark.parametrize("suffix", TABLES)
@pytest.mark.parametrize("kind", ["slots", "state", "choice"])
def test_a_table_of_inputs_gives_the_context_too(cli, tasks, models, kind, suffix):
    assert cli("export", tasks[kind], "--no-labels", "-o", f"in{suffix}").code == 0
    expected = dialoglue.load(models / kind).predict(dialoglue.export(tasks[kind], labels=False))
    assert cli("predict", models / kind, "--input", f"in{suffix}").records == expected


def test_no_column_gives_way_to_the_models(cli, models):
    Path("in.csv").write_text("Body,label,confidence,,note,note\nWhere can I park?,mine,high,x,=a,b\n")
    command = "predict", models / "intent", "--input", "in.csv", "--text-column", "Body"
    assert cli(*command, "-o", "out.csv").code == 0
    (row,) = rows_in("out.csv")
    theirs = {"Body": "Where can I park?", "label": "mine", "confidence": "high", "column_4": "x", "note": "'\u2060=a"}
    assert row.items() >= (theirs | {"note_2": "b", "predicted_label": "find_dock"}).items()
    assert 0 < float(row["predicted_confidence"]) < 1
    assert cli(*command, "-o", "out.jsonl").code == 0
    (record,) = rows_in("out.jsonl")
    assert record.items() >= {"label": "find_dock", "input_label": "mine", "input_confidence": "high"}.items()


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_an_earlier_models_column_is_not_scored_in_this_ones_place(cli, models, name):
    rows = [
        {"id": row["id"], "text": row["text"], "prediction": "find_dock"} for row in dialoglue.export("demo-intents")
    ]
    rows[0]["prediction"] = "find_bike"
    assert cli("predict", models / "intent", "--input", write_lines(Path("in.jsonl"), rows), "-o", name).code == 0
    outcome = cli("score", "demo-intents", name)
    assert outcome.code == 2 and "predicted_label" in outcome.err


def test_columns_keep_their_types(cli, models):
    columns = {"text": ["a", "b"], "day": [date(2026, 1, 2), None], "code": ["007", "1"], "big": [2**62, 1]}
    pyarrow.parquet.write_table(pyarrow.table(columns), "in.parquet")
    assert cli("predict", models / "intent", "--input", "in.parquet", "-o", "out.parquet").code == 0
    assert pyarrow.parquet.read_table("out.parquet").select(list(columns)).to_pydict() == columns
    book = Workbook()
    for row in (["text", "paid", "code"], ["a", 12.5, "007"]):
        book.active.append(row)
    book.save("in.xlsx")
    assert cli("predict", models / "intent", "--input", "in.xlsx", "-o", "out.xlsx").code == 0
    assert rows_in("out.xlsx")[0].items() >= {"paid": 12.5, "code": "007"}.items()


@pytest.mark.parametrize("name", ["x.xml", "x.xls", "x.txt", "x.yaml", "x.xlsx.gz", "x.zip"])
def test_a_format_that_cannot_be_given_is_refused(cli, models, name):
    for command in (["export", "demo-intents"], ["predict", models / "intent", "hello"]):
        outcome = cli(*command, "-o", name)
        assert outcome.code == 2 and "must end in" in outcome.err and not Path(name).exists()


@pytest.mark.parametrize(
    ("text", "name", "cause"), [("a\r\nto Oslo", "x.csv", "carriage return"), ("Oslo " * 7000, "x.xlsx", "32,767")]
)
def test_a_text_that_a_spreadsheet_would_change_is_refused(cli, make_card, text, name, cause):
    outcome = cli("export", make_card("slots", [slot_row(text, ("city", "Oslo"))]), "-o", name)
    assert outcome.code == 2 and cause in outcome.err and not Path(name).exists()


def test_a_reports_format_follows_its_name(cli):
    dialoglue.run("demo-intents", "majority")
    for name, form in (("t.tex", "latex"), ("t.md", "markdown"), ("t.CSV", "csv"), ("t.json", "json")):
        dialoglue.write_report("runs", name)
        assert Path(name).read_text(encoding="utf-8") == cli("report", "runs", "--format", form).out
    with pytest.raises(dialoglue.InputError, match="must end in"):
        dialoglue.write_report("runs", "t.pdf")
    for command in (["report", "runs", "--html", "x.tex"], ["submission", "dialoglue", "runs", "-o", "x.csv"]):
        outcome = cli(*command)
        assert outcome.code == 2 and "must end in" in outcome.err and not Path(command[-1]).exists()
