"""The gold and the predictions as a notebook holds them."""

import datasets
import numpy as np
import pandas as pd
import pytest
from seqeval.metrics import f1_score as span_f1
from sklearn.metrics import accuracy_score, f1_score

import dialoglue
from dialoglue import InputError

TRUE = ["rent", "dock", "pay", "rent", "dock"] * 8
PREDICTED = ["rent", "pay", "pay", "dock", "dock"] * 8
FRAME = pd.DataFrame({"text": [f"text {number}" for number in range(40)], "label": TRUE}, index=range(400, 0, -10))


def metrics(*arguments, **keywords):
    return dialoglue.score(*arguments, **keywords)["metrics"]


@pytest.mark.parametrize("container", [list, np.array, lambda labels: pd.Series(labels, FRAME.index)])
def test_bare_labels_score_as_in_scikit_learn(container):
    for gold in (container(TRUE), FRAME, {"train": FRAME[:3].assign(text=["a", "b", "c"]), "test": FRAME}):
        found = metrics(gold, container(PREDICTED))
        assert found["accuracy"] == pytest.approx(100 * accuracy_score(TRUE, PREDICTED))
        assert found["macro_f1"] == pytest.approx(100 * f1_score(TRUE, PREDICTED, average="macro"), abs=0.01)


def test_the_order_given_holds_however_wrong_the_predictions_are():
    assert metrics(["a", "b"], ["b", "a"])["accuracy"] == metrics([-1, 5], [3, 3])["accuracy"] == 0
    assert metrics(dialoglue.load_task({"test": FRAME[:2]}), TRUE[1::-1])["accuracy"] == 0


def test_bare_predictions_in_the_order_of_a_handout_are_refused():
    task, gold = dialoglue.load_task({"test": FRAME}), dict(zip(FRAME["text"], TRUE, strict=True))
    with pytest.raises(InputError, match="order is in doubt"):
        dialoglue.score(task, [gold[row["text"]] for row in dialoglue.export(task, labels=False)])


def test_other_shapes_of_gold_need_no_texts():
    true, predicted = [["O", "B-a", "I-a"], ["B-b", "O"], ["B-a"]], [["O", "B-a", "O"], ["B-b", "O"], ["B-a"]]
    assert metrics(true, predicted)["micro_f1"] == pytest.approx(100 * span_f1(true, predicted), abs=0.01)
    assert metrics([["a", "b"], ["b"]], [["a", "b"], ["a"]])["exact_match"] == 50
    assert metrics([["a", "x"], ["b", "y"]], [["a", "x"], ["b"]])["exact_match"] == 50
    assert metrics([("rent one", "rent"), ("dock it", "dock")], ["rent", "rent"])["accuracy"] == 50
    assert metrics([0.5, 1.5, 2.0], np.array([1.0, 3.0, 4.0]))["pearson"] == 100
    assert metrics(["[IN:GO now ]", "[IN:STOP ho ]"], ["[IN:GO now ]", "[IN:GO ho ]"])["exact_match"] == 50
    assert metrics(np.array([True, False]), [True, True])["accuracy"] == 50


def test_a_frame_may_hold_both_and_an_export_keeps_its_split():
    both = FRAME.assign(prediction=PREDICTED)
    assert metrics(both, both) == metrics(TRUE, PREDICTED)
    exported = dialoglue.export(FRAME)
    assert dialoglue.score(FRAME, exported)["rows"] == len(exported) < len(FRAME)
    assert dialoglue.compare(TRUE, PREDICTED, TRUE)["rows"] == len(TRUE)


def test_a_models_records_go_with_bare_gold_by_their_order():
    records = [{"id": f"x{place}", "text": "hi", "label": label} for place, label in enumerate(PREDICTED)]
    assert metrics(TRUE, records) == metrics(TRUE, PREDICTED)


def test_a_benchmarks_own_repeats_are_scored_and_its_training_rows_are_not(make_card):
    card = make_card("intent", FRAME.to_dict("records"))
    model = dialoglue.fit(card, "majority")
    assert dialoglue.score(card, model.predict(dialoglue.export(card)))["rows"] == len(FRAME)
    with pytest.raises(InputError, match="has trained on 40 rows of 40"):
        dialoglue.score(card, model.predict(dialoglue.export(card, "train")), split="train")


def test_a_built_in_task_takes_a_bare_list_in_the_order_of_export():
    assert metrics("demo-intents", [row["label"] for row in dialoglue.export("demo-intents")])["accuracy"] == 100


@pytest.mark.parametrize(
    ("gold", "predictions", "cause"),
    [
        (TRUE, PREDICTED[1:], "39 predictions without ids, for 40 rows"),
        (FRAME, PREDICTED[:4], "4 predictions without ids, for 40 rows"),
        ([np.nan, *TRUE[1:]], PREDICTED, "None or NaN"),
        (TRUE, np.arange(40) % 3, "numbers of classes"),
        ([0, 1], np.array([[0.9, 0.1], [0.2, 0.8]]), "are scores"),
        ([0, 1], [0.1, 0.8], "are scores"),
        ([0, 1], ["dock", "rent"], "the classes' names in both"),
        (FRAME, [{"text": text, "label": "1"} for text in FRAME["text"]], "the classes' names in both"),
        (FRAME, pd.Series(PREDICTED, FRAME.index).sort_index(), "different orders"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(gold, predictions, cause):
    with pytest.raises(InputError, match=cause):
        dialoglue.score(gold, predictions)


@pytest.mark.parametrize(("gold", "predicted"), [(int, bool), (bool, int), (bool, float)])
def test_true_and_false_are_one_and_zero(gold, predicted):
    assert metrics(np.array([1, 0, 1, 1], gold), np.array([1, 0, 0, 1], predicted))["accuracy"] == 75


def test_a_datasets_column_keeps_the_names_of_its_classes():
    rows = datasets.Dataset.from_dict(FRAME.to_dict("list")).class_encode_column("label")
    for predicted in (PREDICTED, rows.features["label"].str2int(PREDICTED), [{"label": one} for one in PREDICTED]):
        assert metrics(rows["label"], predicted)["accuracy"] == 60
    assert dialoglue.fit(rows["text"], rows["label"], "majority").schema.labels == ("dock", "pay", "rent")
    tags = datasets.Features(tags=datasets.List(datasets.ClassLabel(names=["O", "B-place"])))
    assert metrics(datasets.Dataset.from_dict({"tags": [[0, 1], [1, 0]]}, tags)["tags"], [[0, 1], [0, 1]])["f1"] == 50


def test_a_shuffled_series_beside_a_new_one_is_refused():
    with pytest.raises(InputError, match="different orders"):
        metrics(pd.Series(["a", "b"], [1, 0]), pd.Series(["a", "b"]))
    with pytest.raises(InputError, match="different orders"):
        metrics(pd.Series(["a", "b"]), pd.DataFrame({"id": [1, 0], "pred": ["b", "a"]}))


@pytest.mark.parametrize("name", ["id", "row", None])
@pytest.mark.parametrize("index", [np.roll(np.arange(40), 1), range(100, 140), [f"r{number}" for number in range(40)]])
def test_an_index_that_the_gold_shares_is_not_taken_for_the_rows_places(index, name):
    frame = FRAME.set_axis(pd.Index(index, name=name))
    predicted = pd.Series(PREDICTED, frame.index)
    for gold in (frame, frame["label"], TRUE):
        for given in (predicted, predicted.to_frame("pred")):
            assert metrics(gold, given)["accuracy"] == 60
    assert metrics(frame["label"], pd.DataFrame({"id": index, "pred": PREDICTED}))["accuracy"] == 60
    assert metrics((frame["label"] == "pay").astype(int), predicted == "pay")["accuracy"] == 80


def test_a_model_of_names_is_not_evaluated_on_their_numbers():
    model = dialoglue.fit(["a dock", "a bill"], ["dock", "pay"], "majority")
    with pytest.raises(InputError, match="the classes' names in both"):
        dialoglue.evaluate(model, FRAME.assign(label=pd.factorize(FRAME["label"])[0]))
