"""Values that resemble each other stay apart, unless the training labels join them."""

import numpy as np
import pytest

import dialoglue
from dialoglue import Schema
from dialoglue.kinds import KINDS
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.first_tracker.predictor import Choices
from dialoglue.models.encoder.tracker.catalogue import with_respellings
from dialoglue.models.encoder.tracker.lexicon import Lexicon, collect_slots
from dialoglue.models.encoder.tracker.turns import tokenise_turns
from helpers.tiny_encoders import THOROUGH

WORDS = {"williams", "johnston", "austria", "marie", "colleges", "museums", "in", "cheaper", "moderately"}


def row(number, text, value=None):
    state = {} if value is None else {"x": value}
    return KINDS["state"].read({"dialogue": str(number), "turn": 0, "system": "", "text": text, "state": state})


@pytest.fixture(scope="module")
def offered(tiny_encoder):
    """For a text: the values of the listed choices and the mentions, which the scorer cannot tell apart."""
    tokenizer = Backbone.open(tiny_encoder(), 64).tokenizer

    def values(training, text, declared=(), *, as_released=False):
        pairs = [(one, one) if isinstance(one, str) else one for one in training] * 2
        train = [row(number, f"it is {said} then", value) for number, (said, value) in enumerate(pairs)]
        slots = collect_slots(train, Schema("state", values={"x": tuple(declared)} if declared else {}))
        slots = slots if as_released else with_respellings(slots, train)
        lexicon = Lexicon(list(slots.values()), WORDS.__contains__)
        turns = tokenise_turns(tokenizer, [row(0, f"make it {text} please")])
        choices = Choices(turns, ["x"], lexicon, np.zeros((1, 1, 3), dtype=bool))
        mentioned = {mention.entry for mention in choices._said[0].found}
        listed = [at for at, value in enumerate(lexicon.choices[0]) if lexicon.entry_of(value) in mentioned]
        places = [choices._listed_at + at for at in listed] + [
            choices._mentions_at + at for at in range(len(mentioned))
        ]
        return {choices.value(0, 0, place) for place in places} or {lexicon.written(0, text)}

    return values


DISTINCT = [
    ("iphone x", "iphone xs"),
    ("iphone 6", "iphone 6s"),
    ("iphone 11", "iphone 12"),
    ("iphone x", "iphone xr"),
    ("William", "Williams"),
    ("Hendrick", "Hendricks"),
    ("Johnson", "Johnston"),
    ("Maria", "Marie"),
    ("Anna Kowalski", "Anna Kowalska"),
    ("australia", "austria"),
    ("12", "1/2"),
    ("1990", "1990s"),
]


@pytest.mark.parametrize(("known", "new"), [*DISTINCT, *(pair[::-1] for pair in DISTINCT), ("William Hill", "William")])
def test_a_new_value_does_not_become_the_known_one_that_it_resembles(offered, known, new):
    assert known not in offered([known], new)
    assert new in offered([known], new) or new == "iphone x"  # "x" is left to the choice of a span.


@pytest.mark.parametrize("pair", [*DISTINCT, ("model", "model s"), ("A", "A-")])
@pytest.mark.parametrize("is_declared", [False, True])
def test_two_known_values_each_give_themselves(offered, pair, is_declared):
    for value in pair:
        assert offered(pair, value, pair * is_declared) == {value}


@pytest.mark.parametrize(
    ("training", "text", "value"),
    [
        (["kings college"], "King's College", "kings college"),
        (["kings college"], "king 's college", "kings college"),
        (["night club"], "nightclub", "night club"),
        (["William", "Williams"], "William's", "William"),
        ([("colleges", "college"), "museum"], "museums", "museum"),
        ([("moderately", "moderate"), "cheap"], "cheaper", "cheap"),
        ([("cambrige", "cambridge"), "kings college"], "kings colege", "kings college"),
        ([("acorn", "acorn guest house"), "gonville hotel"], "Gonville", "gonville hotel"),
        ([("center", "centre")], "center", "centre"),
        ([("cambrige", "cambridge"), "australia"], "austria", "austria"),
        ([("Jonson", "Johnson"), "William"], "Williams", "Williams"),
        ([("phones", "phone"), "iphone x"], "iphone xs", "iphone xs"),
        ([("Roberts", "Robert"), "William", "Williams", "Adam"], "Adams", "Adams"),
        ([("pixel", "pixel phone"), "iphone 11"], "iphone 12", "iphone 12"),
    ],
)
def test_a_slot_allows_the_edits_that_its_training_labels_made(offered, training, text, value):
    assert offered(training, text) == {value}


def test_a_slot_with_declared_values_takes_the_nearest(offered):
    assert offered(["museum"], "museums", ["museum", "park"]) == {"museum"}


def test_a_tracker_stored_without_respellings_writes_values_as_it_did(offered):
    assert offered(["William"], "Williams", as_released=True) == {"William"}


def test_a_trained_tracker_keeps_them_apart(make_card, tiny_encoder, tmp_path):
    names = ["William", "Roberts", "Robert", "Johnson", "Maria", "Adams"]
    rows = [
        {"dialogue": f"{name} {opening}", "text": f"{opening} {name}", "state": {"name": name}}
        for name in names
        for opening in ("for", "it is", "book it for")
    ]
    options = THOROUGH | {"epochs": 15, "learning_rate": 2e-3, "head_learning_rate": 1e-3, "word_dropout": 0}
    dialoglue.fit(make_card("state", rows), encoder=tiny_encoder(), options=options).save(tmp_path / "model")
    asked = [*names, "Williams", "Adam", "Johnston", "Marie"]
    predictions = dialoglue.load(tmp_path / "model").predict([{"dialogue": n, "text": f"it is {n}"} for n in asked])
    assert [prediction["state"] for prediction in predictions] == [{"name": name} for name in asked]
