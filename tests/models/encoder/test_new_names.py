"""What a tracker does about names that training never shows."""

from random import Random

import pytest

from dialoglue import Schema
from dialoglue.kinds import KINDS
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.tracker.catalogue import Catalogue, take_inventory
from dialoglue.models.encoder.tracker.choices import STATE
from dialoglue.models.encoder.tracker.labels import labelled
from dialoglue.models.encoder.tracker.predictor import one_slot_a_name
from dialoglue.models.encoder.tracker.thresholds import Change
from dialoglue.models.encoder.tracker.turns import tokenise_turns
from dialoglue.models.encoder.tracker.variation import Variation
from dialoglue.models.encoder.training.invention import Inventor

DOCKS = ["Old Mill", "Elm Yard", "The Quay", "Park Side", "High Street", "Harbour"]


def rows_of(states):
    return [
        KINDS["state"].read({"dialogue": n, "turn": 0, "text": f"from {' '.join(state.values())} now", "state": state})
        for n, state in enumerate(states)
    ]


@pytest.fixture(scope="module")
def backbone(tiny_encoder):
    return Backbone.open(tiny_encoder(), 64)


def prepared(states, backbone):
    rows = rows_of(states)
    catalogue = Catalogue(take_inventory(rows, Schema("state")), bool)
    return catalogue, labelled(tokenise_turns(backbone.tokenizer, rows), rows, catalogue)


@pytest.mark.parametrize(
    ("values", "is_scarce"),
    [
        (DOCKS * 3, True),
        (["north", "south", "east"] * 3, False),
        ([f"{hour}:30" for hour in range(12)], False),
        ([f"dock {a}{b}" for a in "abcdefghijklm" for b in "abcdefghijklm"], False),
    ],
    ids=["few names", "a closed list", "times", "many names"],
)
def test_only_few_names_are_scarce(values, is_scarce):
    inventory = take_inventory(rows_of({"dock": value} for value in values), Schema("state"))
    assert (inventory["name_scarcity"] > 0) == is_scarce


def test_invented_names_vary_in_length_and_keep_the_case_but_a_time_stays(backbone):
    inventor, random = Inventor(backbone, DOCKS), Random(0)
    names = [inventor.like(DOCKS, random) for _ in range(100)]
    assert len(set(names) - set(DOCKS)) > 50 and {1, 2, 3, 4} <= {len(name.split()) for name in names}
    assert all(name[0].isupper() for name in names)
    assert inventor.like(["5 pm"], random) == "5 pm"


def test_scarce_names_are_mostly_invented_and_stay_in_the_text(backbone):
    catalogue, turns = prepared(({"dock": dock} for dock in DOCKS), backbone)
    vary = Variation(catalogue, backbone, turns, 0.25)
    varied = [vary(turns[0], Random(seed)) for seed in range(100)]
    assert 60 < sum(turn.target["dock"] not in DOCKS for turn in varied) < 95
    assert all(turn.target["dock"] in turn.example.text for turn in varied)
    assert len({turn.ids[turn.user_token] for turn in varied}) > 5
    assert Variation(catalogue, backbone, turns, 0)(turns[0], Random(0)) is turns[0]


def test_a_name_goes_to_one_slot_unless_training_gives_one_to_two(backbone):
    states = [{slot: dock} for slot in ("ride-end", "ride-start") for dock in DOCKS]
    catalogue, (turn, *_) = prepared(states, backbone)
    wanted = [Change.of(turn, "ride-end", "Mill", 0.3), Change.of(turn, "ride-start", "Old Mill", 0.4)]
    kept = one_slot_a_name({(place, STATE): change for place, change in enumerate(wanted)}, turn, catalogue)
    assert catalogue.one_slot_a_name and kept == {(1, STATE): wanted[1]._replace(share=pytest.approx(0.7))}
    round_trip, _ = prepared([*states, {"ride-start": "Harbour", "ride-end": "Harbour"}], backbone)
    assert not round_trip.one_slot_a_name
