"""Predictions are scored against their own rows, and a stale copy of the gold is not taken for them."""

import json
import logging
import random

import pandas as pd
import pytest

import dialoglue
from dialoglue import InputError
from helpers.toy_tasks import slot_row, write_card, write_lines

NAMES = ["billing", "repair", "rent", "hours"]
LABELS = NAMES * 5
OTHERS = LABELS[1:] + LABELS[:1]
STALE = OTHERS[:4] + LABELS[4:]
TEXTS = [f"Number {n} would like some help, please!" for n in range(20)]
IDS = [f"test-{n}" for n in range(20)]
ORDER = random.Random(0).sample(range(20), 20)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    rows = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
    return dialoglue.load_task(write_card(tmp_path_factory.mktemp("task"), "intent", rows))


@pytest.fixture(autouse=True)
def without_intervals(monkeypatch):
    monkeypatch.setattr("dialoglue.scoring.evaluator.confidence_interval", lambda *_: (0, 100))


def accuracy(task, given):
    return dialoglue.score(task, given)["metrics"]["accuracy"]


def shuffled(columns):
    return pd.DataFrame(columns | {"prediction": LABELS}).iloc[ORDER].reset_index(drop=True)


@pytest.mark.parametrize(
    "columns",
    [
        {"utterance": [text.lower() for text in TEXTS]},
        {"input": TEXTS},
        {"words": [text.replace(",", " ,").split() for text in TEXTS]},
        {"uuid": IDS},
        {"key": IDS},
    ],
    ids="+".join,
)
def test_ids_and_texts_are_found_by_their_content(task, columns):
    result = dialoglue.score(task, shuffled(columns))
    assert (result["metrics"]["accuracy"], result["warnings"]) == (100, [])


@pytest.mark.parametrize(
    "columns",
    [
        {"input": [TEXTS[0][:20], *TEXTS[1:]]},
        {"prompt": [f"Classify this: {text} Reply in one word." for text in TEXTS]},
        {"start": [text[:20] for text in TEXTS]},
        {"example_id": ["lost", *IDS[1:]]},
    ],
    ids="+".join,
)
def test_an_imperfect_column_vouches_for_the_order_or_refutes_it(task, columns):
    assert accuracy(task, pd.DataFrame(columns | {"prediction": LABELS})) == 100
    with pytest.raises(InputError, match=f"'{next(iter(columns))}' shows that its rows are out of order"):
        accuracy(task, shuffled(columns))


@pytest.mark.parametrize("name", ["text", "utterance", "Query"])
@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("changed", [1, 20])
def test_texts_of_other_data_are_refused(task, name, with_ids, changed):
    texts = [*(f"Where is dock {n}?" for n in range(changed)), *TEXTS[changed:]]
    frame = pd.DataFrame({name: texts, "prediction": LABELS} | ({"id": IDS} if with_ids else {}))
    with pytest.raises(InputError, match=f"{changed} predictions? whose text differs.*remove the column '{name}'"):
        accuracy(task, frame)


@pytest.mark.parametrize("write", [str.upper, str.split, lambda text: text[:15], "Classify: {} Be brief.".format])
def test_a_text_may_be_cleaned_cut_or_put_into_a_prompt(task, write):
    result = dialoglue.score(task, pd.DataFrame({"id": IDS, "text": list(map(write, TEXTS)), "prediction": LABELS}))
    assert (result["metrics"]["accuracy"], result["warnings"]) == (100, [])


def test_a_second_text_has_to_fit_too(make_card):
    card = make_card(
        "classification", [{"text": "A", "text_pair": f"pair {n}", "label": "ab"[n % 2]} for n in range(4)]
    )
    rows = dialoglue.export(card)
    with pytest.raises(InputError, match=r"text differs.*'text_pair'"):
        accuracy(card, [rows[0] | {"text_pair": "another"}, *rows[1:]])


def test_the_ids_of_a_benchmark_never_move():
    rows = dialoglue.export("demo-intents")
    with pytest.raises(InputError, match="40 predictions whose text differs"):
        accuracy("demo-intents", [row | {"text": other["text"]} for row, other in zip(rows, rows[::-1], strict=True)])


@pytest.mark.parametrize("first", [3, 0])
def test_perfect_labels_beside_class_numbers_have_to_be_named(task, first):
    frame = pd.DataFrame({"id": IDS, "label": LABELS, "bert": [first, *([3, 2, 1, 0] * 5)[1:]]})
    with pytest.raises(InputError, match="in 'label' or 'bert'"):
        accuracy(task, frame)
    assert dialoglue.score(task, frame, prediction_column="label")["metrics"]["accuracy"] == 100


def test_a_repeated_id_is_not_passed_over(task):
    with pytest.raises(InputError, match="column 'example_id' shows"):
        accuracy(task, shuffled({"example_id": [IDS[1], *IDS[1:]]}))


def test_ids_that_are_numbers_are_told_from_row_numbers_and_classes(tmp_path):
    write_lines(tmp_path / "test.jsonl", [{"id": n, "text": TEXTS[n], "label": LABELS[n]} for n in range(20)])
    in_order = pd.DataFrame({"row_id": range(1, 21), "class_id": [0, 1, 2, 3] * 5, "prediction": LABELS})
    assert accuracy(tmp_path, in_order) == accuracy(tmp_path, shuffled({"uuid": range(20)})) == 100
    with pytest.raises(InputError, match="column 'row' shows"):
        accuracy(tmp_path, shuffled({"row": range(20)}))


def test_texts_under_another_name_are_checked_against_the_ids(task):
    frame = pd.DataFrame({"id": IDS, "input": TEXTS[::-1], "prediction": LABELS[::-1]})
    score = dialoglue.score(task, frame)
    assert (score["metrics"]["accuracy"], "matched by their texts" in score["warnings"][0]) == (100, True)
    frame.loc[0, "input"] = "of no row"
    with pytest.raises(InputError, match="the id of one row and the text of another"):
        dialoglue.score(task, frame)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("actual_output", str),
        ("ranking", lambda label: [{"label": label, "score": 0.9}]),
        ("ranking", lambda label: [label]),
        ("ranking", lambda label: [{"label": name, "score": 0.7 if name == label else 0.1} for name in NAMES]),
        ("intent_ranking", lambda label: [{"name": label, "confidence": 0.9}]),
    ],
)
def test_stale_gold_is_refused_beside_what_the_model_said(task, name, write):
    frame = pd.DataFrame({"id": IDS, "label": STALE})
    assert accuracy(task, frame.assign(**{name: list(map(write, STALE))})) == 80
    for gold in (STALE, LABELS):
        with pytest.raises(InputError, match=f"in 'label' or '{name}'"):
            accuracy(task, frame.assign(label=gold, **{name: list(map(write, OTHERS))}))


def test_a_cascades_labels_may_overrule_its_ranking(task):
    firsts = [{"label": label, "confidence": 0.4} for label in OTHERS]
    frame = pd.DataFrame({"id": IDS, "label": STALE, "first": firsts, "ranking": [[label] for label in OTHERS]})
    assert accuracy(task, frame) == 80 and accuracy(task, frame.assign(label=LABELS)) == 100


@pytest.mark.parametrize(
    ("name", "write"),
    [
        *((name, "The intent is {}.".format) for name in ("response", "gpt4", "actual_answer")),
        ("reply", lambda label: "ABCD"[NAMES.index(label)]),
        ("intent_ranking", lambda label: [[name, 0.7 if name == label else 0.1] for name in NAMES]),
    ],
)
def test_labels_beside_raw_replies_have_to_be_named(task, name, write):
    for labels, said in ((LABELS, OTHERS), (STALE, OTHERS), (STALE, STALE)):
        frame = pd.DataFrame({"id": IDS, "label": labels, name: list(map(write, said))})
        with pytest.raises(InputError, match=f"in 'label' or '{name}'.*`prediction_column=`"):
            accuracy(task, frame)
    assert dialoglue.score(task, frame, prediction_column="label")["metrics"]["accuracy"] == 80


def test_a_column_that_holds_no_labels_is_named_as_unused(task, caplog):
    frame = pd.DataFrame({"id": IDS, "label": STALE, "greeting": [f"See you at {n}." for n in range(20)], "notes": "-"})
    with caplog.at_level(logging.INFO, "dialoglue"):
        assert accuracy(task, frame) == 80
    assert "taking label from 'label'; not using 'greeting'" in caplog.text


@pytest.mark.parametrize("columns", [{"actual_output": "B-city O O"}, {"response": "The city is Rome"}], ids="+".join)
def test_gold_tags_that_cannot_equal_the_spans(make_card, columns):
    card = make_card("slots", [slot_row(f"{n} to Paris{'.' * (n < 4)}", ("city", "Paris")) for n in range(20)])
    with pytest.raises(InputError, match=f"in 'tags' or '{next(iter(columns))}'"):
        dialoglue.score(card, pd.DataFrame({"id": IDS, "tags": "O O B-city", **columns}))


def test_a_key_may_not_have_two_values(task, tmp_path):
    def lines(firsts):
        rows = zip(IDS, firsts, LABELS, strict=True)
        return [f'{{"id": "{row}", "label": "{first}", "label": "{last}"}}' for row, first, last in rows]

    path = tmp_path / "a.json"
    by_id = json.dumps(dict(zip(IDS, LABELS, strict=True))).replace("{", '{"test-0": "rent", ')
    for content in ("\n".join(lines(OTHERS)), f"[{','.join(lines(OTHERS))}]", by_id):
        path.write_text(content)
        with pytest.raises(InputError, match=r"a\.json.*is twice in one object"):
            accuracy(task, path)
    path.write_text("\n".join(lines(LABELS)))
    assert accuracy(task, path) == 100


def test_an_empty_prediction_in_a_table_of_one_column_is_wrong(task, tmp_path):
    frame = pd.DataFrame({"prediction": ["", *LABELS[1:-1], ""]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    assert accuracy(task, tmp_path / "a.csv") == accuracy(task, tmp_path / "a.xlsx") == 90
    (tmp_path / "a.csv").write_text("\n".join(["prediction", *LABELS, '""']))
    assert accuracy(task, tmp_path / "a.csv") == 100


def test_a_format_that_is_not_read_is_named(task, tmp_path):
    (tmp_path / "a.pkl").write_bytes(b"\x80")
    with pytest.raises(InputError, match="it is a pickle"):
        accuracy(task, tmp_path / "a.pkl")
