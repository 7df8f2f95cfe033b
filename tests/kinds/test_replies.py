"""A prompted model's reply and the same reply under `score --normalize` are read alike."""

import json

import pytest

import dialoglue
from dialoglue import Example, Schema
from dialoglue.kinds.replies import Names, Unreadable, content_of
from dialoglue.models.prompted.model import SHAPES
from dialoglue.models.prompted.shapes import Question
from helpers.prompting import ask, asked_text, prompt_of, server  # noqa: F401
from helpers.toy_tasks import slot_row, write_card

RIGHT = [
    *(("card_arrival", reply) for reply in ("card_arrival", "Card Arrival.", "**card-arrival**", '"cardArrival"!')),
    *(("card_arrival", reply) for reply in ("```card_arrival```", "~~~\ncard_arrival\n~~~", '["card_arrival"]')),
    *(("card_arrival", json.dumps({key: "card_arrival"})) for key in ("label", "Label", "answer")),
    *(("card_arrival", f"{lead} card_arrival") for lead in ("Intent:", "**Answer:**", "<think>Or 1?</think>")),
    *(("1", reply) for reply in ("1", "1.", "1.0", '{"label": 1}')),
    ("-2", "-2"),
    ("c++", "C++"),
    ("faq/ask_name", "faq ask name"),
    ("refund?", "refund"),
    ("\u0e14\u0e35", "\u0e14\u0e35"),
]
WRONG = [
    *(
        ("1", reply)
        for reply in ("-1", "- -1", '{"label": -1}', "+1", "1.5", "0.1", ".1", "<1", "It is -1", "It is 1.5")
    ),
    *(("12", reply) for reply in ("1-2", "1.2", "1 2", "1/2")),
    ("-2", "2"),
    ("c++", "c"),
    ("c++", "c#"),
    ("\u0e14\u0e35", "\u0e14\u0e39"),
    ("card_arrival", "<think>It is card_arrival"),
    ("card_arrival", '["card_arrival", "1"]'),
]


@pytest.mark.parametrize(("cases", "accuracy"), [(RIGHT, 100), (WRONG, 0)], ids=["right", "wrong"])
def test_run_and_score_read_the_same_labels(ask, server, tmp_path, cases, accuracy):  # noqa: F811
    train = [{"text": f"known {n}", "label": label} for n, (label, _) in enumerate(RIGHT + WRONG)]
    test = [{"text": f"new {n}", "label": label} for n, (label, _) in enumerate([*cases, ("12", "")])]
    replies = dict(zip((row["text"] for row in test), [*(reply for _, reply in cases), "12"], strict=True))
    task = write_card(tmp_path, "intent", train, test=test)
    server.respond = lambda body: replies[asked_text(prompt_of(body))]
    given = [{"id": row["id"], "prediction": replies[row["text"]]} for row in dialoglue.export(task)]
    expected = (accuracy * len(cases) + 100) / len(test)  # A file needs one prediction that can be read.
    assert ask(task, {"examples": 0})["metrics"]["accuracy"] == pytest.approx(expected)
    assert dialoglue.score(task, given, normalize=True)["metrics"]["accuracy"] == pytest.approx(expected)


def prompted(schema, text, reply):
    try:
        return SHAPES[schema.kind](schema, [], as_json=True).read(content_of(reply), Question(Example("0", text)))
    except Unreadable:
        return None


@pytest.mark.parametrize(
    ("gold", "value", "is_right"),
    [
        *(("2 PM", value, True) for value in ("2 PM", "2pm", "'2 pm'")),
        ("18:00", "1800", True),
        ("night club", "Nightclub", True),
        ("12", "1 2", False),
        ("5", "-5", False),
        ("15", "1.5", False),
        ("18:00", "800", False),
    ],
)
def test_run_and_score_place_the_same_values(make_card, gold, value, is_right):
    row, reply = slot_row(f"at the {gold} then", ("x", gold)), json.dumps({"spans": [{"slot": "x", "value": value}]})
    assert (prompted(Schema("slots", slots={"x": ""}), row["text"], reply) == {"spans": row["spans"]}) == is_right
    score = dialoglue.score(make_card("slots", [row]), [{"id": "test-0", "prediction": reply}], normalize=True)
    assert score["metrics"]["f1"] == (100 if is_right else 0)


def test_a_sign_is_no_bullet_in_a_list_of_labels():
    assert prompted(Schema("multilabel", ("1", "2")), "hi", "- 2\n-1") == {"labels": ["2", "-1"]}


def test_thoughts_that_never_end_do_not_find_nothing(make_card):
    card = make_card("multilabel", [{"text": "hi", "labels": ["a"]}, {"text": "hm", "labels": []}])
    given = [{"id": "test-0", "labels": "a"}, {"id": "test-1", "labels": "<think>Perhaps it"}]
    assert dialoglue.score(card, given, normalize=True)["metrics"]["exact_match"] == 50
    assert prompted(Schema("multilabel", ("a",)), "hm", given[1]["labels"]) is None


def test_a_prompt_spells_each_name_so_that_it_reads_back():
    labels = ["card_arrival", "TopUp", "faq/ask_name", "a_b", "a/b", "-1", "1.5", "15", "c++", "c", "?"]
    names = Names(labels)
    shown = list(map(names.in_words, labels))
    assert shown == ["card arrival", "top up", "faq ask name", *labels[3:]]
    assert list(map(names.find, shown)) == labels
