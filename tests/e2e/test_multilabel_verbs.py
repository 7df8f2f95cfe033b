"""Sets of labels through each verb and setting."""

import json

import numpy as np
import pytest

import dialoglue
from dialoglue import InputError, Setting
from helpers.label_sets import PHRASES, ROWS, WITH_SPANS
from helpers.toy_tasks import write_card, write_lines

BRIEF = {"epochs": 1, "min_steps": 0}


@pytest.fixture
def task(tmp_path):
    return write_card(tmp_path, "multilabel", ROWS)


@pytest.fixture
def tuned(tmp_path, tiny_encoder):
    """Runs `fast` briefly on a tiny encoder."""
    return lambda *tasks, **more: dialoglue.run(tasks, encoder=tiny_encoder(), options=BRIEF, out=tmp_path, **more)


def test_check_takes_the_same_labels_in_another_order_for_no_conflict(tmp_path):
    rows = [*ROWS, ROWS[4] | {"labels": ROWS[4]["labels"][::-1]}, ROWS[5] | {"labels": ["repair"]}]
    problems = dialoglue.check(write_lines(tmp_path / "data.jsonl", rows))["problems"]
    (conflict,) = [problem for problem in problems if problem["problem"] == "conflict"]
    assert ROWS[5]["text"] in str(conflict) and all(problem["severity"] != "error" for problem in problems)


@pytest.mark.parametrize(("name", "header", "none"), [("a.txt", [], ""), ("a.csv", ["prediction"], '""')])
def test_a_blank_line_is_no_labels_only_if_each_row_then_has_a_line(task, tmp_path, name, header, none):
    lines = [*header, *("|".join(row["labels"]) or none for row in ROWS)]
    (tmp_path / name).write_text("\n".join(lines) + "\n")
    assert dialoglue.score(task, tmp_path / name)["metrics"]["exact_match"] == 100
    (tmp_path / name).write_text("\n".join([*lines, none]) + "\n")
    with pytest.raises(InputError, match="without ids, for 28 rows"):
        dialoglue.score(task, tmp_path / name)


def test_invented_labels_cost_as_much_in_a_cell_as_in_a_list(task, tmp_path):
    given = [{"id": row["id"], "labels": row["labels"] or ["rain", "snow"]} for row in dialoglue.export(task)]
    (tmp_path / "a.csv").write_text("\n".join(["id,labels", *(f"{r['id']},{'|'.join(r['labels'])}" for r in given)]))
    for predictions in (given, tmp_path / "a.csv"):
        assert dialoglue.score(task, predictions)["metrics"]["micro_f1"] == pytest.approx(200 * 36 / (36 + 36 + 8))


@pytest.mark.parametrize("container", [list, set, np.array])
def test_an_own_class_learns_from_the_targets_and_gives_any_container(task, tmp_path, container):
    class Lookup:
        def fit(self, train, validation, **_):
            self.known = {row.text: row.target.labels for row in train}

        def predict(self, examples):
            return [{"labels": container(self.known[row.text])} for row in examples]

    (run,) = dialoglue.run(task, Lookup, out=tmp_path)["runs"]
    assert run["metrics"]["exact_match"] == 100
    assert dialoglue.score(task, run["dir"])["metrics"] == run["metrics"]


def test_bare_lists_from_an_own_class_are_refused_with_the_field_to_use(task, tmp_path):
    class Bare:
        def predict(self, examples):
            return [[] for _ in examples]

    with pytest.raises(InputError, match=r"such as \{'labels': "):
        dialoglue.run(task, Bare, out=tmp_path)


def test_a_refitted_model_predicts_and_is_evaluated_on_new_rows(cli, tmp_path):
    write_lines(tmp_path / "old.jsonl", ROWS[:21])
    write_lines(tmp_path / "all.jsonl", ROWS)
    (run,) = cli("run", "old.jsonl", "--model", "tfidf", "--refit", "--json").json["runs"]
    both, blank = cli("predict", run["dir"], "fix the wheel and find a station", " ", "--top", 3).records
    assert (sorted(both["labels"]), len(both["ranking"]), blank["labels"]) == (["dock", "repair"], 3, [])
    assert "Only a model of the kind intent" in cli("predict", run["dir"], "hello", "--examples", "all.jsonl").err
    result = cli("evaluate", run["dir"], "all.jsonl", "--split", "all", "--json").json
    assert (result["seen_rows"], result["rows"]) == (21, 7)
    assert result["metrics"]["micro_f1"] > 90


def test_folds_score_labels_and_spans_of_every_row(tmp_path, tuned):
    (run,) = tuned(write_lines(tmp_path / "data.jsonl", WITH_SPANS), folds=2)["runs"]
    assert (run["rows"], len(run["folds"])) == (len(ROWS), 2)
    assert {"micro_f1", "slot_f1"} <= run["metrics"].keys()


@pytest.mark.parametrize(("own", "source"), [(ROWS, WITH_SPANS), (WITH_SPANS, ROWS)])
def test_a_source_may_differ_in_its_labels_and_slots(tmp_path, tuned, own, source):
    rows = [row | {"text": f"{row['text']} thanks", "labels": [*row["labels"][:1], "thanks"]} for row in source]
    setting = Setting(shots=1, source=write_card(tmp_path, "multilabel", rows, name="source"))
    (run,) = tuned(write_card(tmp_path, "multilabel", own), setting=setting)["runs"]
    (prediction,) = dialoglue.load(run["dir"]).predict("thanks")
    assert {entry["label"] for entry in prediction["ranking"]} == set(PHRASES)
    assert ("spans" in prediction) == ("slot_f1" in run["metrics"]) == (own is WITH_SPANS)


def test_a_sweep_of_the_slots_weight_needs_slots(tmp_path, task, tuned):
    sweep = {"slot_weight": [1, 2]}
    with pytest.raises(InputError, match="the task has no slots"):
        tuned(task, sweep=sweep)
    assert len(tuned(write_card(tmp_path, "multilabel", WITH_SPANS, name="spans"), sweep=sweep)["sweep"]) == 2


def test_it_shares_an_encoder_with_an_intent_task(task, tuned):
    run, other = tuned(task, "demo-intents", multitask=True)["runs"]
    assert (run["main_metric"], other["main_metric"]) == ("micro_f1", "accuracy")
    assert dialoglue.evaluate(run["dir"], task, keep_seen=True)["metrics"] == run["metrics"]


def test_compare_lists_the_rows_whose_sets_differ(task):
    gold = dialoglue.export(task)
    result = dialoglue.compare(task, gold, [row | {"labels": row["labels"][-1:]} for row in gold])
    assert result["difference"] == pytest.approx(100 - 200 * 24 / (36 + 24))
    assert [len(row["gold"]["labels"]) for row in result["differing"]] == [2] * 12


def test_audit_finds_a_missing_label(tmp_path):
    rows = [*ROWS, {"text": "sorry and fix the wheel and refund my money", "labels": ["repair"]}]
    first = dialoglue.audit(write_lines(tmp_path / "data.jsonl", rows), model="tfidf")["suspects"][0]
    assert first["text"] == rows[-1]["text"]
    assert "billing" in json.dumps(first["suggested"])
