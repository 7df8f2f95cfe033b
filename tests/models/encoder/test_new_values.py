"""Values that training never shows: how slot rows are varied and spliced, and how their usage guides the choice."""

from random import Random

import numpy as np
import pytest

from dialoglue.kinds import KINDS
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.marking import mark_slots
from dialoglue.models.encoder.decoding.spans import READS_SHAPES, Candidate, SlotPredictor
from dialoglue.models.encoder.decoding.usage import novelty
from dialoglue.models.encoder.heads.described import DescribedSlotFiller
from dialoglue.models.encoder.training.splicing import Splicer
from dialoglue.models.encoder.training.variation import ValueSwapper, lower_cased, rewritten
from dialoglue.models.recipes import resolve_recipe
from dialoglue.types import Example, Schema
from dialoglue.types.edits import Edit
from helpers.toy_tasks import slot_row

OPTIONS = resolve_recipe("fast", "slots").options
NAMES = ["Karima", "Sneed", "Assunta", "Kurtti", "Roselia", "Hetzel"]


def example(text, *values, **fields):
    return KINDS["slots"].read(slot_row(text, *values, **fields))


def marked(text, *values, **fields):
    return mark_slots(example(text, *values, **fields))


def values_of(source):
    return {mark.labels[0]: source.text[mark.start : mark.end] for mark in source.marks}


@pytest.fixture(scope="module")
def backbone(tiny_encoder):
    return Backbone.open(tiny_encoder(), 64)


def test_novelty_is_the_share_of_values_seen_once():
    assert novelty(["Rome", "rome", "Oslo", "Lima"]) == 0.5


def test_rewritten_values_keep_their_labels():
    source = marked("from A to B c", ("from", "A"), ("to", "B"), ("trip", "A to B"))
    changed = rewritten(source, [Edit(5, 6, "東京 駅"), Edit(10, 11, "Rome")])
    assert values_of(changed) == {"from": "東京 駅", "to": "Rome", "trip": "東京 駅 to Rome"}
    assert lower_cased(changed).text == "from 東京 駅 to rome c"
    assert lower_cased(marked("İzmir Road")).text == "İzmir Road"


def test_only_an_open_slot_gets_new_values(backbone):
    days = ["Monday", "Friday"] * 3
    rows = [marked(f"{name} on {day}", ("who", name), ("day", day)) for name, day in zip(NAMES, days, strict=True)]
    values, random = ValueSwapper(backbone, rows, {}), Random(0)
    drawn = [values_of(values.swapped(rows[0], 1.0, random)) for _ in range(50)]
    assert {one["day"] for one in drawn} == set(days)
    assert len({one["who"] for one in drawn} - set(NAMES)) > 10
    assert all(one["who"][0].isupper() for one in drawn if one["who"].isascii())


def test_rare_words_outside_the_values_are_replaced(backbone):
    rows = [marked("the garden for Karima", ("who", "Karima")), marked("the table")]
    changed = ValueSwapper(backbone, rows, {}).with_other_words(rows[0], 1.0, Random(0))
    assert changed.text.startswith("the ") and "garden" not in changed.text
    assert values_of(changed) == {"who": "Karima"}


def test_spliced_rows_have_right_marks_and_their_own_intents_slots():
    booking = [
        marked("It is for Karima Frieden, thanks.", ("first", "Karima"), ("last", "Frieden"), label="book"),
        marked("at 9:45 tonight", ("time", "9:45 tonight"), ("day", "tonight"), label="book", requested=["time"]),
        marked("A table, please!", label="book"),
    ]
    splicer, random = Splicer([*booking, marked("play jazz", ("genre", "jazz"), label="play")]), Random(0)
    made = [splicer.varied(source, random) for source in booking * 100]
    right = {"first": "Karima", "last": "Frieden", "time": "9:45 tonight", "day": "tonight"}
    assert all(values_of(one).items() <= right.items() and len(values_of(one)) == len(one.marks) for one in made)
    assert all(one.text.count(value) == (slot in values_of(one)) for one in made for slot, value in right.items())
    assert any(len(one.marks) == 4 and one.label == "book" for one in made)
    assert any((one.text, one.requested, one.label) == ("Frieden", ("last",), None) for one in made)


def test_large_data_is_hardly_spliced():
    rows = [marked("for Karima", ("who", "Karima")), marked("hello")] * 2000
    splicer, random = Splicer(rows), Random(0)
    assert 0 < sum(splicer.varied(row, random) is not row for row in rows) < 60


def test_a_span_is_told_its_words_and_capitals(backbone):
    predictor = SlotPredictor(backbone.tokenizer, OPTIONS, {"classes": [["who"]], READS_SHAPES: True})
    batch = predictor.items([Example("0", "ask Karima Frieden now"), Example("1", ""), Example("2", "ask karima")])
    extents, spans = predictor.spans(batch)
    shapes = {
        batch[row].source.text[batch[row].offsets[first][0] : batch[row].offsets[last][1]]: "".join(map(str, own))
        for (row, first, last), own in zip(extents, spans.shapes.astype(np.int64), strict=True)
    }
    assert [shapes[text] for text in ("Karima", "Frieden now", "karima")] == ["11101110", "10010101", "00000010"]


def chosen(backbone, text, label, candidates, *, knows_usage=True):
    """Decode candidates, each a value, a slot and its probability, after rows with a closed slot and two open ones."""
    rows = [marked(f"Peru {n}", ("country", "Peru"), ("city", str(n)), label="weather") for n in range(60)]
    rows += [marked(f"song {n}", ("track", f"song {n}"), label="play") for n in range(60)]
    predictor = SlotPredictor(backbone.tokenizer, OPTIONS, {"classes": [], "overlapping": []})
    predictor.learn_usage(rows * knows_usage, {"country": ["Chad"]})
    (item,) = predictor.items([Example("0", text)])
    starts, ends = ([offsets[side] for offsets in item.offsets] for side in (0, 1))
    found = []
    for value, slot, probability in candidates:
        first, last = starts.index(text.index(value)), ends.index(text.index(value) + len(value))
        nothing = 1 - sum(chance for other, _, chance in candidates if other == value)
        found.append(Candidate(first, last, (slot,), probability, nothing))
    prediction = predictor.decode(item, found, {"label": label, "confidence": 1.0})
    return [(span["text"], span["slot"]) for span in prediction["spans"]]


@pytest.mark.parametrize(
    ("text", "candidates", "alone", "with_usage"),
    [
        ("in Bock", [("Bock", "country", 0.5), ("Bock", "city", 0.3)], [("Bock", "country")], [("Bock", "city")]),
        ("in Chad", [("Chad", "country", 0.5), ("Chad", "city", 0.3)], [("Chad", "country")], [("Chad", "country")]),
        ("in Bock", [("Bock", "track", 0.5), ("Bock", "city", 0.3)], [("Bock", "track")], [("Bock", "city")]),
        ("a b", [("a", "city", 0.9), ("b", "city", 0.5)], [("a", "city"), ("b", "city")], [("a", "city")]),
        ("in Bock", [("Bock", "track", 0.91)], [("Bock", "track")], [("Bock", "track")]),
        ("at nine", [("nine", "time", 0.2)], [], [("nine", "time")]),
        (
            "Bock Peru",
            [("Bock Peru", "city", 0.7), ("Bock", "city", 0.6), ("Peru", "country", 0.6)],
            [("Bock Peru", "city")],
            [("Bock", "city"), ("Peru", "country")],
        ),
    ],
    ids=["new value", "listed value", "other intent", "second value", "sure value", "rare slot", "two in a row"],
)
def test_the_slots_usage_decides_between_doubtful_spans(backbone, text, candidates, alone, with_usage):
    assert chosen(backbone, text, "weather", candidates, knows_usage=False) == alone
    assert chosen(backbone, text, "weather", candidates) == with_usage


def test_a_slot_without_training_values_is_not_trained_against(backbone):
    rows = [example("for Karima", ("who", "Karima")), example("at 9", ("time", "9"))]
    schema = Schema("slots", slots={"day": "the day", "time": "the hour", "who": "the guest"})
    options = resolve_recipe("fast", "slots", transfer=True).options
    network = DescribedSlotFiller(backbone, options, DescribedSlotFiller.inventory_of(rows, schema))
    network.initialise(items := network.training_items(rows))
    chances = network.step(items, Random(0)).logits.softmax(1)
    assert network.classes[1] == ("day",)
    assert not chances[:, 1].any() and chances[:, 2:].all()
    assert network.constants().classes.tolist() == [0, 1, 2]
