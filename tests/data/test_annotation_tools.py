"""The exports of doccano, Label Studio and Prodigy. All the data is model-written."""

import csv
import json

import pytest

import dialoglue
from dialoglue import InputError
from helpers.exports import rows_of, write, zipped

RIDE = "ride to York"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"label": ["go"], "Comments": []}, ["go"]),
        ({"label": ["go", "ask"], "Comments": []}, [["ask", "go"]]),
        ({"label": [[7, 12, "town"]], "Comments": []}, [None, ("town", "York")]),
        ({"cats": ["go"], "entities": [[8, 12, "town"]]}, ["go", ("town", "York")]),
        (
            {"entities": [{"id": 1, "label": "town", "start_offset": 8, "end_offset": 12}], "relations": []},
            [None, ("town", "York")],
        ),
    ],
)
def test_doccanos_kinds_of_project(tmp_path, record, expected):
    write(tmp_path, {"all.jsonl": lines({"id": 1, "text": RIDE, **record})})
    assert rows_of(tmp_path / "all.jsonl") == {RIDE: expected}


def test_doccano_counts_an_emoji_as_two(tmp_path):
    write(tmp_path, {"all.jsonl": lines({"id": 1, "data": "🚲🚲 to York now", "label": [[8, 12, "town"]]})})
    assert rows_of(tmp_path / "all.jsonl") == {"🚲🚲 to York now": [None, ("town", "York")]}


@pytest.mark.parametrize("is_zipped", [False, True])
def test_doccanos_annotators_vote(tmp_path, caplog, is_zipped):
    choices = {"ann": ["a", "a", "a", ""], "bo": ["a", "b", "", ""], "cy": ["b", "", "", ""]}
    files = {
        f"{name}.jsonl": lines(*({"id": n, "text": f"text {n}", "label": list(one)} for n, one in enumerate(chosen)))
        for name, chosen in choices.items()
    }
    source = zipped(tmp_path / "export.zip", files) if is_zipped else write(tmp_path, files)
    assert rows_of(source) == {"text 0": ["a"], "text 2": ["a"]}
    assert "1 row on which the annotators are evenly divided" in caplog.text
    assert "1 row with no label" in caplog.text


def chose(*names, control="intent", **fields):
    return {"result": [{"from_name": control, "type": "choices", "value": {"choices": list(names)}}], **fields}


def marked(start, end, text):
    return {
        "from_name": "ner",
        "type": "labels",
        "value": {"start": start, "end": end, "text": text, "labels": ["town"]},
    }


def task(text, *annotations, **fields):
    return {"data": {"body": text}, "annotations": annotations, **fields}


def test_label_studios_json(tmp_path, caplog):
    tasks = [
        task(RIDE, {"result": [*chose("go")["result"], marked(8, 12, "York")]}),
        task("outvoted", chose("a"), chose("b"), chose("b")),
        task("ground truth", chose("a", ground_truth=True), chose("b"), chose("b")),
        task("cancelled once", chose("a", was_cancelled=True), chose("b")),
        task("tied", chose("a"), chose("b")),
        task("cancelled", chose("a", was_cancelled=True)),
        task("predicted", predictions=[chose("a")]),
    ]
    assert rows_of(write(tmp_path, {"project.json": tasks}) / "project.json") == {
        RIDE: ["go", ("town", "York")],
        "outvoted": ["b"],
        "ground truth": ["a"],
        "cancelled once": ["b"],
    }
    assert "2 rows that nobody has annotated" in caplog.text


def test_label_studio_refuses_what_is_unclear(tmp_path):
    both = {"result": chose("go", control="aim")["result"] + chose("calm", control="mood")["result"]}
    write(tmp_path, {"two.json": [task(RIDE, both)], "off.json": [task(RIDE, {"result": [marked(5, 9, "York")]})]})
    with pytest.raises(InputError, match=r"two\.json.*'aim', 'mood'.*label_column="):
        rows_of(tmp_path / "two.json")
    assert rows_of(dialoglue.load_task(tmp_path / "two.json", label_column="mood")) == {RIDE: ["calm"]}
    with pytest.raises(InputError, match=r"off\.json, row 1: .*its text is 'York'"):
        rows_of(tmp_path / "off.json")


@pytest.mark.parametrize("name", ["min.json", "flat.csv"])
def test_label_studios_flat_exports(tmp_path, name):
    spans = [marked(8, 12, "York")["value"]]
    rows = [
        {"id": 1, "text": RIDE, "intent": one, "label": spans, "annotator": n, "annotation_id": n, "lead_time": 2.5}
        for n, one in enumerate(["go", "go", "stay"], 1)
    ]
    write(tmp_path, {"min.json": rows})
    with (tmp_path / "flat.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(row | {"label": json.dumps(spans)} for row in rows)
    assert rows_of(tmp_path / name) == {RIDE: ["go", ("town", "York")]}


def answer(text, verdict="accept", by="ann", **fields):
    return {"text": text, "_input_hash": len(text), "_annotator_id": by, "answer": verdict, **fields}


def test_prodigys_answers(tmp_path, caplog):
    answers = [
        answer(RIDE, accept=[2], options=[{"id": 2, "text": "go"}], _view_id="choice"),
        answer(RIDE, spans=[{"start": 8, "end": 12, "label": "town"}], _view_id="ner_manual"),
        answer("second try", "reject", label="a"),
        answer("second try", label="b"),
        answer("corrected", accept=["a"]),
        answer("corrected", accept=["b"]),
        answer("contested", label="a"),
        answer("contested", "reject", by="bo", label="a"),
        answer("rejected", "reject", label="a"),
        answer("ignored", "ignore", accept=["a"]),
    ]
    assert rows_of(write(tmp_path, {"db.jsonl": lines(*answers)}) / "db.jsonl") == {
        RIDE: ["go", ("town", "York")],
        "second try": ["b"],
        "corrected": ["b"],
    }
    assert "2 rows whose answer is reject or ignore" in caplog.text


def test_prodigys_answers_of_yes_add_up(tmp_path):
    answers = [answer(RIDE, label="a"), answer(RIDE, label="b"), answer("none of them", accept=[])]
    write(tmp_path, {"db.jsonl": lines(*answers), "card.toml": 'data = "db.jsonl"\nkind = "intent"'})
    assert rows_of(tmp_path / "db.jsonl") == {RIDE: [["a", "b"]], "none of them": [[]]}
    with pytest.raises(InputError, match=r"line 1: .*multilabel"):
        rows_of(tmp_path / "card.toml")


def test_a_span_that_prodigy_rejected_is_none(tmp_path):
    spans = [{"start": 8, "end": 12, "label": "town"}, {"start": 0, "end": 4, "label": "town", "answer": "reject"}]
    write(tmp_path, {"db.jsonl": lines(answer(RIDE, spans=spans))})
    assert rows_of(tmp_path / "db.jsonl") == {RIDE: [None, ("town", "York")]}


@pytest.mark.parametrize("name", ["all.csv", "export.zip"])
def test_doccanos_csv(tmp_path, name):
    table = "id,text,label,Comments\n1,both,a#b,\n2,one,a,unsure\n3,not yet,,\n"
    write(tmp_path, {"all.csv": table})
    zipped(tmp_path / "export.zip", {"ann.csv": table, "bo.csv": table, "idle.csv": "\n"})
    assert rows_of(tmp_path / name) == {"both": [["a", "b"]], "one": [["a"]]}


def test_a_table_that_only_resembles_doccanos_keeps_its_labels(tmp_path):
    write(tmp_path, {"own.csv": "ID,Text,Label,Comments\n1,hi,a#b,", "all.csv": "id,text,label,Comments\n1,hi,C#,"})
    assert (rows_of(tmp_path / "own.csv"), rows_of(tmp_path / "all.csv")) == ({"hi": ["a#b"]}, {"hi": ["C#"]})


def test_older_and_rarer_shapes(tmp_path):
    flat = [{"id": 1, "text": RIDE, "label": [marked(8, 12, "York")["value"]], "intent": "go"}]
    write(tmp_path, {"min.json": flat, "db.jsonl": lines(answer(RIDE, cats={"go": 1.0, "stay": 0.0}))})
    assert rows_of(tmp_path / "min.json") == {RIDE: ["go", ("town", "York")]}
    assert rows_of(tmp_path / "db.jsonl") == {RIDE: ["go"]}


def test_label_studios_labels_do_not_stand_in_for_missing_texts(tmp_path):
    write(tmp_path, {"a.csv": "id,intent,annotator,annotation_id,lead_time\n1,track,1,1,2.5\n2,cancel,1,2,3.5\n"})
    with pytest.raises(InputError, match="not clear which of 'intent' is the text"):
        rows_of(tmp_path / "a.csv")
