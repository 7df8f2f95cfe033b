"""Each perturbation's rows, and the gold that they carry."""

from random import Random

import pytest

import dialoglue
from dialoglue.kinds import KINDS
from dialoglue.splits.perturbations.rows import VERSIONS
from dialoglue.splits.perturbations.speech import speech
from dialoglue.support.errors import InputError
from dialoglue.support.files import digest
from dialoglue.types.edits import Rewrite
from dialoglue.types.trees import parse_tree
from helpers.toy_tasks import parse_row, slot_row

NOISES = [name for name in VERSIONS if name != "values"]


def exported(rows, name):
    return dialoglue.export({"train": rows, "validation": rows[:1], "test": rows}, perturb=name)


def values_in(record):
    return [(span["slot"], record["text"][span["start"] : span["end"]]) for span in record["spans"]]


def test_a_version_always_gives_the_same_rows():
    found = {
        f"{name}-v{version}": digest([dialoglue.export(task, perturb=name) for task in ("demo-slots", "demo-state")])[
            :8
        ]
        for name, version in VERSIONS.items()
    }
    assert found == {
        "typos-v1": "fd0af7a9",
        "speech-v1": "7429c1c1",
        "disfluency-v1": "111959c3",
        "case-v1": "9eaeae4d",
        "values-v1": "22217674",
    }, "Raise the version of a perturbation whose rows change."


@pytest.mark.parametrize("name", VERSIONS)
def test_a_rows_noise_does_not_depend_on_which_others_are_taken(name):
    whole, part = (dialoglue.export("demo-slots", perturb=name, **keys) for keys in ({}, {"limit": 5, "seed": 3}))
    assert len(part) == 5
    assert all(row in whole for row in part)


def test_three_of_ten_longer_words_get_a_slip():
    clean, noisy = (dialoglue.export("demo-intents", "all", perturb=name) for name in (None, "typos"))
    pairs = [
        pair
        for a, b in zip(clean, noisy, strict=True)
        for pair in zip(a["text"].split(), b["text"].split(), strict=True)
    ]
    assert all(old == new for old, new in pairs if len(old) < 4)
    longer = [old != new for old, new in pairs if len(old) >= 4 and old.isalpha()]
    assert sum(longer) / len(longer) == pytest.approx(0.3, abs=0.05)
    assert [row["label"] for row in clean] == [row["label"] for row in noisy]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("Book 21 e-bikes, at 7:05pm!", "book twenty one e bikes at seven oh five pm"),
        ("It isn't $1,250 (or 2.5%)", "it isn't one thousand two hundred fifty dollars or two point five percent"),
        ("The 3rd & 20th at 18:00 ?", "the third and twentieth at eighteen o'clock"),
        ("Call 0123 about TR40", "call zero one two three about tr forty"),
    ],
)
def test_speech_has_numbers_in_words_and_no_marks(written, said):
    assert Rewrite(written, speech(written, Random(0), ())).new == said


@pytest.mark.parametrize("name", NOISES)
def test_spans_stay_around_their_words(name):
    clean, noisy = (dialoglue.export("demo-slots", "all", perturb=one) for one in (None, name))
    assert sum(a["text"] != b["text"] for a, b in zip(clean, noisy, strict=True)) > len(clean) / 2
    for old, new in zip(clean, noisy, strict=True):
        KINDS["slots"].read(new)
        for (slot, before), (same, after) in zip(values_in(old), values_in(new), strict=True):
            assert (slot, after) == (same, after.strip())
            if name in ("disfluency", "case"):
                assert before.lower() == after.lower()
            elif name == "typos":
                assert len(before.split()) == len(after.split())


def test_a_span_inside_a_word_or_of_marks_alone_is_kept():
    rows = [slot_row("At 7pm: send ?!", ("hour", "7"), ("text", "?!")), slot_row("Hello", ("part", "ell"))]
    assert list(map(values_in, exported(rows, "speech"))) == [[("hour", "seven"), ("text", "?!")], [("part", "ell")]]


def test_brackets_follow_words_that_are_split_or_dropped():
    rows = [parse_row("[IN:GO Ride , [SL:TO [IN:FIND [SL:OWNER Ann's ] e-bike ] ] at [SL:TIME 7:30 ] ? ]")]
    tree = "[IN:GO ride [SL:TO [IN:FIND [SL:OWNER ann's ] e bike ] ] at [SL:TIME seven thirty ] ]"
    assert exported(rows, "speech")[0]["parse"] == tree


@pytest.mark.parametrize("name", VERSIONS)
def test_a_tree_keeps_its_brackets_and_has_its_texts_words(parse_card, name):
    clean, noisy = (dialoglue.export(parse_card, perturb=one) for one in (None, name))
    assert any(a["text"] != b["text"] for a, b in zip(clean, noisy, strict=True)) or name == "speech"
    for old, new in zip(clean, noisy, strict=True):
        before, after = parse_tree(old["parse"]), KINDS["parse"].read(new).target
        assert [(one.label, one.depth) for one in before.brackets] == [(one.label, one.depth) for one in after.brackets]


def test_other_values_are_of_the_same_slot_and_bring_their_canonical_value():
    rows = [slot_row(f"fly to {city} now", ("city", city)) for city in ("NYC", "Rome", "Los Angeles")]
    rows[0]["spans"][0]["value"] = "New York"
    for old, new in zip(rows, exported(rows, "values"), strict=True):
        ((_, city),) = values_in(new)
        assert new["text"] == f"fly to {city} now" != old["text"]
        assert new["spans"][0].get("value") == ("New York" if city == "NYC" else city)


def booking(name, place):
    return [
        {"dialogue": name, "turn": 0, "system": "", "text": f"Take me to {place}.", "state": {"to": place.lower()}},
        {"dialogue": name, "turn": 1, "system": f"{place}, then?", "text": "At 9", "state": {"to": place.lower()}},
    ]


def test_a_value_of_a_state_is_right_as_meant_and_as_typed():
    first, second = exported(booking("a", "St. John's Gate"), "speech")
    assert first["state"] == second["state"] == {"to": ["st. john's gate", "st john's gate"]}
    assert (second["system"], second["text"]) == ("St. John's Gate, then?", "at nine")


def test_another_value_is_in_every_turn_of_its_dialogue():
    first, second, *_ = exported([*booking("a", "Elm Park"), *booking("b", "Mill Road")], "values")
    assert (first["text"], second["system"]) == ("Take me to Mill Road.", "Mill Road, then?")
    assert first["state"] == second["state"] == {"to": "mill road"}


@pytest.mark.parametrize("name", NOISES)
def test_the_systems_turn_and_a_calls_arguments_stay(name):
    call = {"name": "ride", "arguments": {"to": "Mill Road", "bikes": 12}}
    row = {
        "text": "Please bring 12 bicycles over to Mill Road today",
        "system": "What ELSE, then?",
        "tool_calls": [call],
    }
    task = dialoglue.load_task({"train": [row], "validation": [row], "test": [row]}, card={"kind": "calls"})
    (new,) = dialoglue.export(task, perturb=name)
    assert (new["system"], "Mill Road" in new["text"], " 12 " in new["text"]) == (row["system"], True, True)


@pytest.mark.parametrize(
    ("task", "name", "message"),
    [
        ("demo-intents", "typo", "typos"),
        ("demo-intents", "typos,values", "replaces the values of slots"),
        ([{"text": f"a{n}", "text_pair": "b", "label": "xy"[n % 2]} for n in range(40)], "case", "kind classification"),
    ],
)
def test_what_does_not_apply_is_refused(task, name, message):
    with pytest.raises(InputError, match=message):
        dialoglue.export(task, perturb=name)
