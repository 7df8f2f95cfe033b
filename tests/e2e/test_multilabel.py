"""Several intents in one text: users' files, scores and models."""

import json

import numpy as np
import pytest
from sklearn.metrics import f1_score

import dialoglue
from dialoglue import InputError, Setting
from helpers.label_sets import PHRASES, ROWS, SETS, WITH_SPANS
from helpers.pages import blocks_of
from helpers.toy_tasks import write_card, write_lines


def sets_in(data):
    task = dialoglue.load_task(data)
    assert task.kind.name == "multilabel"
    return {row["text"]: set(row["labels"]) for row in dialoglue.export(task, "all")}


EXPECTED = {row["text"]: set(row["labels"]) for row in ROWS}


def table(folder, cells, header="labels"):
    lines = [",".join([row["text"], *('"' + c.replace('"', '""') + '"' for c in cells(row["labels"]))]) for row in ROWS]
    (folder / "data.csv").write_text("\n".join([f"text,{header}", *lines]))
    return folder / "data.csv"


def card(folder, data, *lines):
    (folder / "card.toml").write_text("\n".join([f'data = "{data.name}"', *lines]))
    return folder / "card.toml"


@pytest.mark.parametrize("written", [json.dumps, str, lambda x: str(np.array(x)), lambda x: str(tuple(x))])
def test_a_list_in_a_cell_is_read(tmp_path, written):
    assert sets_in(table(tmp_path, lambda labels: [written(labels)])) == EXPECTED


def test_lists_in_json_excel_and_parquet_are_read(tmp_path):
    import openpyxl
    import pyarrow.parquet

    book = openpyxl.Workbook()
    for cells in [("text", "labels"), *((row["text"], str(row["labels"])) for row in ROWS)]:
        book.active.append(cells)
    book.save(tmp_path / "data.xlsx")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "data.parquet")
    write_lines(tmp_path / "data.jsonl", [{"text": row["text"], "intents": row["labels"]} for row in ROWS])
    for name in ("data.xlsx", "data.parquet", "data.jsonl"):
        assert sets_in(tmp_path / name) == EXPECTED


def test_a_list_of_one_in_every_row_is_an_intent(tmp_path):
    task = dialoglue.load_task(table(tmp_path, lambda labels: [str(labels[:1] or ["hello"])]))
    assert (task.kind.name, task.schema.labels) == ("intent", ("billing", "dock", "hello", "repair"))


def test_a_delimited_cell_needs_a_card(tmp_path):
    data = table(tmp_path, lambda labels: [" | ".join(labels)])
    assert sets_in(card(tmp_path, data, 'options.label_separator = "|"')) == EXPECTED
    with pytest.raises(InputError, match="one label or several"):
        sets_in(card(tmp_path, data, 'kind = "multilabel"'))
    with pytest.raises(InputError, match="one label or several"):  # Its empty cells may be yet to be labelled.
        dialoglue.load_task(data)


def test_a_card_names_a_column_for_each_label(tmp_path):
    lines = 'kind = "multilabel"', f"options.label = {list(PHRASES)}"
    data = table(tmp_path, lambda labels: [str(int(label in labels)) for label in PHRASES], ",".join(PHRASES))
    assert sets_in(card(tmp_path, data, *lines)) == EXPECTED
    records = [{"text": row["text"]} | {label: label in row["labels"] for label in PHRASES} for row in ROWS]
    assert sets_in(card(tmp_path, write_lines(tmp_path / "data.jsonl", records), *lines)) == EXPECTED
    data.write_text(data.read_text().replace('"1"', '"0.7"', 1))
    with pytest.raises(InputError, match=r"'repair' has '0\.7'"):
        sets_in(card(tmp_path, data, *lines))
    data = table(tmp_path, lambda labels: [*labels, "", ""][:2], "first,second")
    assert sets_in(card(tmp_path, data, lines[0], 'options.label = ["first", "second"]')) == EXPECTED


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (lambda labels: str([int(label in labels) for label in PHRASES]), "lacks the labels' names"),
        (lambda labels: str(labels) if labels else "", "labels are missing"),
        (lambda labels: str(labels)[:-1] if len(labels) == 2 else str(labels or ["hello"]), "cannot be read as a list"),
        (lambda labels: str([labels, labels]), "must be a name"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, cell, cause):
    with pytest.raises(InputError, match=cause):
        sets_in(table(tmp_path, lambda labels: [cell(labels)]))


def test_the_automatic_split_has_each_label_on_each_side_whatever_the_order(tmp_path):
    tasks = [dialoglue.load_task(write_lines(tmp_path / f"{n}.jsonl", ROWS[::n])) for n in (1, -1)]
    for split in ("train", "validation", "test"):
        one, other = ({row.text: row.target.labels for row in task.split(split)} for task in tasks)
        assert one == other
        assert set().union(*one.values()) == set(PHRASES)


def test_shots_give_each_label_that_many_rows_and_nest(tmp_path):
    task = write_card(tmp_path, "multilabel", ROWS)
    one, three = (dialoglue.export(task, "train", setting=Setting(shots=shots)) for shots in (1, 3))
    assert all(row in three for row in one)
    assert len(three) <= 12
    assert all(sum(label in row["labels"] for row in three) >= 3 for label in PHRASES)
    assert sum(not row["labels"] for row in three) == 3


def test_the_metrics_are_scikit_learns(tmp_path):
    task = write_card(tmp_path, "multilabel", WITH_SPANS)
    gold, random = dialoglue.export(task), np.random.RandomState(0)
    given = [row | {"labels": SETS[random.randint(len(SETS))]} for row in gold]
    given[0]["spans"] = []
    truth, guess = ([[label in row["labels"] for label in PHRASES] for row in rows] for rows in (gold, given))
    assert dialoglue.score(task, given)["metrics"] == pytest.approx(
        {
            "micro_f1": 100 * f1_score(truth, guess, average="micro"),
            "macro_f1": 100 * f1_score(truth, guess, average="macro"),
            "exact_match": 100 * np.equal(truth, guess).all(axis=1).mean(),
            "slot_f1": 200 * 27 / 55,
        }
    )


def test_invented_labels_cost_precision_and_repeated_ones_earn_nothing(tmp_path):
    task = write_card(tmp_path, "multilabel", WITH_SPANS)
    given = [{"id": row["id"], "labels": [*row["labels"] * 2, "weather"]} for row in dialoglue.export(task)]
    metrics, warnings = map(dialoglue.score(task, given).get, ("metrics", "warnings"))
    assert metrics["micro_f1"] == pytest.approx(200 * 36 / (36 + 36 + 28))
    assert "slot_f1" not in metrics
    assert all(words in str(warnings) for words in ("'weather'", "slot_f1 is left out"))


def test_a_table_of_predictions_is_scored_and_normalised(tmp_path):
    task = write_card(tmp_path, "multilabel", ROWS)
    for written, normalize in ((str, False), ("|".join, False), (lambda labels: ", ".join(labels).upper(), True)):
        lines = [f'{row["id"]},"{written(row["labels"])}"' for row in dialoglue.export(task)]
        (tmp_path / "given.csv").write_text("\n".join(["id,prediction", *lines]))
        assert dialoglue.score(task, tmp_path / "given.csv", normalize=normalize)["metrics"]["exact_match"] == 100


def test_a_threshold_drops_only_the_labels_in_doubt(tmp_path):
    model = dialoglue.fit(write_card(tmp_path, "multilabel", ROWS), "tfidf")
    text = "fix the wheel and refund my money"
    (plain,) = model.predict(text, top=1)
    assert sorted(plain["labels"]) == sorted(entry["label"] for entry in plain["ranking"]) == ["billing", "repair"]
    (cut,) = model.predict(text, threshold=plain["ranking"][0]["score"])
    assert (cut["labels"], cut["abstained"]) == (plain["labels"][:1], True)
    assert model.predict("hello")[0]["labels"] == []


@pytest.mark.parametrize(
    ("recipe", "least"), [("majority", 50), ("tfidf", 95), ("probe", 50), ("fast", 90), ("bert", 90)]
)
def test_each_family_learns_and_loads(tmp_path, tiny_encoder, recipe, least):
    task = write_card(tmp_path, "multilabel", WITH_SPANS)
    encoder = None if recipe in ("majority", "tfidf") else tiny_encoder()
    fine_tunes = recipe in ("fast", "bert")
    # The linear head has only a random encoder's first token to go by, and takes longer.
    training = {"epochs": 90, "learning_rate": 2e-3} if recipe == "bert" else {"epochs": 25, "learning_rate": 5e-3}
    options = training | {"min_steps": 0, "batch_size": 8, "patience": 0} if fine_tunes else {}
    (run,) = dialoglue.run(task, recipe, encoder=encoder, options=options, out=tmp_path / "runs")["runs"]
    again = dialoglue.load(run["dir"]).predict(dialoglue.export(task, labels=False))
    assert dialoglue.score(task, again)["metrics"] == run["metrics"]
    assert run["metrics"]["micro_f1"] >= least
    assert not fine_tunes or run["metrics"]["slot_f1"] >= 90


def test_a_held_out_domain_is_predicted_from_its_labels_wording(tmp_path, tiny_encoder):
    rows = [row | {"domain": "city" if "dock" in row["labels"] else "shop"} for row in ROWS]
    task = write_card(tmp_path, "multilabel", rows, extra='descriptions.dock = "find a station"')
    options = {"epochs": 1, "min_steps": 0}
    outcome = dialoglue.run(
        task, encoder=tiny_encoder(), setting=Setting(target="city"), options=options, out=tmp_path / "runs"
    )
    (run,) = outcome["runs"]
    assert {"seen_micro_f1", "unseen_micro_f1"} <= run["metrics"].keys()
    model = dialoglue.load(run["dir"])
    assert model.schema.descriptions == {"dock": "find a station"}
    assert model.predict("find a station")[0]["ranking"][0]["label"] == "dock"


def test_the_report_shows_the_labels_of_an_error(tmp_path):
    task = write_card(tmp_path, "multilabel", WITH_SPANS)
    given = [row | {"labels": ["<b>weather</b>"], "spans": []} for row in dialoglue.export(task)]
    dialoglue.store_score(task, given, name="theirs", out=tmp_path / "runs")
    dialoglue.write_report(tmp_path / "runs", tmp_path / "report.html")
    (details,) = blocks_of(tmp_path / "report.html").values()
    turns = [error["turns"][0] for error in details["runs"][0]["analysis"]["errors"]]
    faults = {(fault["verdict"], fault["part"], fault.get("adds")) for turn in turns for fault in turn["faults"]}
    assert {("invented", "intent", "<b>weather</b>"), ("missed", "slot", None)} <= faults
    assert "<b>weather" not in (tmp_path / "report.html").read_text(encoding="utf-8")
