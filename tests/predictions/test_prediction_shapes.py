"""Predictions as assistants, pipelines and failed calls leave them."""

import pandas as pd
import pytest

import dialoglue
from dialoglue import InputError
from helpers.toy_tasks import dialogue, slot_row, write_card

ROWS = [
    slot_row("ride to Bern", ("place.to", "Bern"), label="ride"),
    slot_row("a red bike", ("colour", "red"), label="rent"),
    *(slot_row(text, label="greet") for text in ("hello there", "good day", "good evening")),
]
IDS = [f"test-{n}" for n in range(5)]
TEXTS, LABELS, SPANS = ([row[key] for row in ROWS] for key in ("text", "label", "spans"))
GUESSES = [*LABELS[:4], "rent"]
STATES = [{"to": "bern"}, {"to": "bern", "bikes": "2"}]


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    rows = {
        "slots": ROWS,
        "intent": [{"text": row["text"], "label": row["label"]} for row in ROWS],
        "multilabel": [{"text": row["text"], "labels": [row["label"]]} for row in ROWS],
        "state": dialogue("d", *STATES),
    }
    return {kind: dialoglue.load_task(write_card(folder, kind, own, name=kind)) for kind, own in rows.items()}


@pytest.fixture
def score(tasks, tmp_path, monkeypatch):
    monkeypatch.setattr("dialoglue.scoring.evaluator.confidence_interval", lambda *_: (0, 100))

    def scored(kind, columns, **arguments):
        pd.DataFrame({"id": IDS, **columns}).to_csv(tmp_path / "a.csv", index=False)
        return dialoglue.score(tasks[kind], tmp_path / "a.csv", **arguments)

    return scored


@pytest.mark.parametrize("name", ["prediction", "response", "gpt4", "annotated"])
def test_markup_in_few_rows_is_no_copy_of_the_text(score, name):
    columns = {"spans": SPANS, name: ["ride to [Bern](place.to)", *TEXTS[1:]]}
    if name == "prediction":
        assert score("slots", columns)["metrics"]["f1"] == 50
    else:
        with pytest.raises(InputError, match=f"'spans' or '{name}'"):
            score("slots", columns)
    assert score("slots", columns, prediction_column=name)["metrics"]["f1"] == 50


@pytest.mark.parametrize(("name", "first"), [("gpt4", "a <colour>red</colour> bike"), ("prediction", TEXTS[1])])
def test_marks_that_are_not_read_are_refused(score, name, first):
    with pytest.raises(InputError, match=f"('spans' or|no prediction can be read from) '{name}'"):
        score("slots", {"spans": SPANS, name: [TEXTS[0], first, *TEXTS[2:]]})


def test_markup_in_a_changed_text_goes_by_value_and_may_stand_beside_its_spans(score):
    marked = ["Sure: ride to [Bern](place.to)", "a [red](colour) bike", *TEXTS[2:]]
    assert score("slots", {"prediction": marked})["metrics"]["micro_f1"] == 100
    parsed = {"spans": [[], *SPANS[1:]], "response": [TEXTS[0], *marked[1:]]}
    assert score("slots", parsed)["metrics"]["f1"] == 50


@pytest.mark.parametrize(("role", "f1"), [("to", 100), ("from", 50), (None, 50)])
def test_the_output_of_rasa(tasks, role, f1):
    entities = [
        [{"entity": "place", "role": role, "start": 8, "end": 12}],
        [{"entity": "colour", "role": "frame", "start": 2, "end": 5}],
        *SPANS[2:],
    ]
    intents = [{"name": label, "confidence": 0.8} for label in LABELS]
    selector = {"all_retrieval_intents": [], "default": {"response": {"confidence": 0.0}, "ranking": []}}
    parsed = [
        {"id": name, "intent": intent, "entities": own, "intent_ranking": [intent], "response_selector": selector}
        for name, intent, own in zip(IDS, intents, entities, strict=True)
    ]
    assert dialoglue.score(tasks["slots"], parsed)["metrics"]["micro_f1"] == f1
    for kind in ("slots", "intent"):
        metrics = dialoglue.score(tasks[kind], parsed)["metrics"]
        assert (metrics["accuracy"], metrics["calibration_error"]) == (100, pytest.approx(20))


def test_labels_beside_their_scores(score):
    every = {"labels": [["ride", "rent", "greet"]] * 5, "scores": [[0.9, 0.2, 0.1]] * 5}
    with pytest.raises(InputError, match="however low its score is in 'scores'"):
        score("multilabel", every)
    assert score("multilabel", every, prediction_column="labels")["metrics"]["micro_f1"] == 50
    best = {"labels": [["ride", "rent"], *[["greet", "rent"]] * 4]}
    with pytest.raises(InputError, match="however low"):
        score("multilabel", best | {"scores": [[0.9, 0.2]] * 5})
    assert score("multilabel", best | {"scores": [[0.9, 0.6]] * 5})["warnings"] == []


@pytest.mark.parametrize(("name", "right", "wrong"), [("correct", True, False), ("is_wrong", 0, 1)])
def test_the_gold_beside_verdicts_is_refused(score, name, right, wrong):
    verdicts = {name: [right] * 4 + [wrong]}
    with pytest.raises(InputError, match=f"'{name}' says that some predictions are wrong"):
        score("intent", {"label": LABELS, **verdicts})
    assert score("intent", {"label": GUESSES, **verdicts})["metrics"]["accuracy"] == 80
    assert score("slots", {"label": LABELS, "spans": [[], *SPANS[1:]], **verdicts})["metrics"]["f1"] == 50


def test_a_column_for_each_slot(score):
    wide = {"id": ["d:0", "d:1"], "state.to": ["bern", "bern"], "state.bikes": [None, 2]}
    assert score("state", wide | {"state": STATES}, prediction_column="state")["metrics"]["joint_goal_accuracy"] == 100
    with pytest.raises(InputError, match=r"a copy of the gold. A column for each slot"):
        score("state", wide | {"state": STATES, "state.bikes": [2, 3]})
    with pytest.raises(InputError, match=r"a copy of the gold. A column for each slot"):
        score("slots", {"spans": SPANS, "place.to": ["Bern", *[""] * 4], "colour": "bike"})
    for named in (None, "state"):
        with pytest.raises(InputError, match=r"A column for each slot .* is not read"):
            score("state", wide, prediction_column=named)


def test_an_empty_cell_is_no_spans_unless_others_say_so_with_a_list(score):
    assert score("slots", {"spans": [own or None for own in SPANS]})["metrics"]["micro_f1"] == 100
    failed = score("slots", {"spans": [*SPANS[:4], None]})
    assert failed["metrics"]["micro_f1"] == 80 and "`normalize=True`" in failed["warnings"][0]


def test_intents_alone_on_a_joint_task(tasks, tmp_path):
    a, b = ([{"id": name, "intent": x} for name, x in zip(IDS, own, strict=True)] for own in (GUESSES, LABELS))
    stored = dialoglue.store_score(tasks["slots"], a, name="a", out=tmp_path)
    for result in (dialoglue.score(tasks["slots"], a), stored):
        assert (result["main_metric"], result["metrics"]["accuracy"]) == ("accuracy", 80)
        assert "no spans" in result["warnings"][0]
    for given in (a, stored["dir"]):
        found = dialoglue.compare(tasks["slots"], given, b)
        assert (found["metric"], found["difference"]) == ("accuracy", -20)


def test_a_record_with_an_error_is_a_missing_row(tasks):
    gold = dialoglue.export(tasks["intent"])
    records = [gold[0] | {"error": "timeout"}, *(row | {"pred": row["label"]} for row in gold[1:])]
    with pytest.raises(InputError, match=r"'pred' is missing.*1 row of 5. `allow_missing=True`"):
        dialoglue.score(tasks["intent"], records)
    result = dialoglue.score(tasks["intent"], records, allow_missing=True)
    assert (result["metrics"]["accuracy"], result["missing"]) == (80, 1)
    assert dialoglue.compare(tasks["intent"], records, gold, shared_rows=True)["rows"] == 4


def test_actual_is_the_models_beside_expected_unless_that_is_worse(score):
    assert score("intent", {"actual": GUESSES, "expected": LABELS})["metrics"]["accuracy"] == 80
    with pytest.raises(InputError, match="'actual' or 'expected'"):
        score("intent", {"actual": LABELS, "expected": GUESSES})


def test_a_table_without_a_header_is_told_so(tasks, tmp_path):
    (tmp_path / "a.csv").write_text("".join(f"{name},{x}\n" for name, x in zip(IDS, LABELS, strict=True)))
    with pytest.raises(InputError, match="has no header"):
        dialoglue.score(tasks["intent"], tmp_path / "a.csv")
