"""What normalising forgives, gold values with variants, and spans given by value."""

import copy
import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import dialoglue
from dialoglue import InputError
from dialoglue.kinds import KINDS
from dialoglue.kinds.explanation import explain
from dialoglue.kinds.state import with_one_variant
from dialoglue.types.states import Variants
from helpers.hosting import Board
from helpers.toy_tasks import dialogue, parse_row, slot_row

ROUTE = "[IN:GO to [SL:TO Bern ] ]"
TURNS = [
    {"dialogue": "d", "turn": 0, "text": "in the center", "state": {"area": ["centre", "center"], "day": "monday"}},
    {"dialogue": "d", "turn": 1, "text": "at five", "state": {"area": ["centre", "center"], "time": ["17:00", "5 pm"]}},
]


def rights(kind, rows, values, /, **schema):
    """Which values are right, without and with normalising."""
    kind = KINDS[kind]
    gold = [kind.read(row) for row in rows]
    schema = dialoglue.Schema(**vars(kind.schema(gold)) | schema)
    field = kind.fields[0](gold, schema, schema)
    read = [field.resolved(field.read(value, row), row) for value, row in zip(values, gold, strict=True)]
    both = (read, map(field.normalised, read, gold))
    return [list(kind.compare(gold, [{field.name: value} for value in own], schema).right) for own in both]


@pytest.mark.parametrize(
    ("gold", "given", "is_same"),
    [
        *((gold, given, True) for gold, given in [("18:00", "1800"), ("09:30", 930), ("night club", "Nightclub")]),
        *((gold, given, True) for gold, given in [("guesthouse", "guest house"), ("north", '"north"')]),
        ("2", "2.0", True),
        *((gold, given, False) for gold, given in [("18:00", "1830"), ("18:00", "18"), ("1800", "18.00")]),
        *((gold, given, False) for gold, given in [("12", "1 2"), ("iphone x", "iphone xs"), ("-5", "5")]),
        ("ab", "a b", False),
    ],
)
def test_state_values(gold, given, is_same):
    rows = dialogue("d", {"x": gold})
    assert rights("state", rows, [{"x": given}], values={"x": ["ab", "a b"]}) == [[False], [is_same]]


@pytest.mark.parametrize(
    ("kind", "row", "values"),
    [
        (
            "intent",
            {"text": "hi", "label": "say_hi"},
            ["```\nsay_hi\n```", '"Say hi".', '{"intent": "say_hi"}', "**say_hi**", "Intent: say_hi"],
        ),
        (
            "multilabel",
            {"text": "hi", "labels": ["a", "b"]},
            ['```json\n["A", "b"]\n```', "A, B", "- a\n- b", "~~~\na+b\n~~~"],
        ),
        ("multilabel", {"text": "hi", "labels": []}, ["None", "```json\nnull\n```"]),
        (
            "slots",
            slot_row("the night club at 09:30", ("to", "night club"), ("at", "09:30")),
            [
                {"to": "Nightclub", "at": 930},
                '```JSON {"to": "night-club", "at": "0930"}',
                json.dumps(json.dumps({"to": "night club", "at": "9:30"})),
                [{"slot": "to", "start": "4", "end": "14"}, {"slot": "at", "value": "'09:30'"}],
            ],
        ),
        (
            "slots",
            slot_row("to Bern", ("to", "Bern")),
            ['```json\n[{"slot": "to", "value": "Bern"}]\n```', {"To": "bern"}],
        ),
        ("parse", parse_row(ROUTE), [f"```\n{ROUTE}\n```", f'"{ROUTE}"']),
        ("state", dialogue("d", {"to": "bern"})[0], ['Sure:\n```json\n{"state": {"to": "Bern"}}\n```']),
        ("choice", {"text": "hi", "choices": ["Tea", "Milk"], "answer": "Tea"}, ["'tea'", "`0`"]),
    ],
)
def test_fences_and_quotes(kind, row, values):
    assert rights(kind, [row] * len(values), values) == [[False] * len(values), [True] * len(values)]


@pytest.mark.parametrize(
    ("kind", "row", "values"),
    [
        ("multilabel", {"text": "hi", "labels": ["a", "b"]}, ["('a', 'b')", "{'b', 'a'}", {"a", "b"}, "a#b", "a\nb"]),
        ("multilabel", {"text": "hi", "labels": ["1", "2"]}, ["[1 2]", "[1. 2.]", "1.0|2.0"]),
        ("multilabel", {"text": "hi", "labels": []}, ["()", "set()", ""]),
        (
            "slots",
            slot_row("for 2", ("n", "2")),
            ["[(4, 5, 'n')]", [{"Entity": "n", "start": 4.0, "end": 5}], [{"slot": "n", "value": 2.0}]],
        ),
    ],
)
def test_what_python_and_data_frames_write_needs_no_normalising(kind, row, values):
    assert rights(kind, [row] * len(values), values) == [[True] * len(values)] * 2


@pytest.mark.parametrize(("gold", "given"), [("18:00", "800"), ("18:00", "1830"), ("iphone xs", "iphonex")])
def test_a_value_that_differs_finds_no_span(gold, given):
    assert rights("slots", [slot_row(f"the {gold}", ("x", gold))], [{"x": given}]) == [[False], [False]]


def test_labels_that_differ_stay_apart():
    rows = [{"text": "hi", "label": label} for label in ("1", "12", "a_b", "A B", '"q"', "q")]
    assert rights("intent", rows, ["-1", "1-2", "a b", "A B", '"q"', '"q"'])[1] == [False] * 3 + [True] * 2 + [False]


def test_any_variant_of_the_gold_is_right_and_a_hedge_is_not(make_card):
    card = make_card("state", TURNS)
    exported = dialoglue.export(card)
    assert [row["state"] for row in exported] == [row["state"] for row in TURNS]

    def score(area, time, **arguments):
        states = {"area": "centre", "day": "monday"}, {"area": area, "time": time}
        given = [{"id": f"d:{turn}", "state": state} for turn, state in enumerate(states)]
        return dialoglue.score(card, given, **arguments)["metrics"]["strict_joint_goal_accuracy"]

    assert score("center", "5 pm") == score("Center", "1700", normalize=True) == 100
    assert score("north", "17:00") == score(["centre", "north"], "17:00") == 50
    table = dialoglue.to_datasets(card)["test"]
    assert table[0]["state"] == {"area": ["centre", "center"], "day": "monday", "time": []}
    for rows in (exported, table):
        assert set(dialoglue.score(card, rows)["metrics"].values()) == {100}


def test_gold_variants_are_read_from_parquet(tmp_path):
    pd.DataFrame(TURNS).to_parquet(tmp_path / "test.parquet")
    assert [row["state"] for row in dialoglue.export(tmp_path)] == [row["state"] for row in TURNS]


def test_an_error_shows_the_variants_of_the_slots_that_differ():
    found = explain(KINDS["state"], TURNS[1], {"state": {"area": "center", "time": "6 pm"}})
    assert [(fault.name, fault.gold, fault.predicted) for fault in found.faults] == [("time", "17:00 | 5 pm", "6 pm")]


def test_training_keeps_to_the_variant_that_was_said():
    rows = with_one_variant([KINDS["state"].read(row) for row in TURNS])
    assert [row.target for row in rows] == [{"area": "center", "day": "monday"}, {"area": "center", "time": "17:00"}]


def test_variants_survive_copies_and_cannot_include_no_value():
    value = Variants.of(["a", "b"])
    assert copy.deepcopy(value).forms == pickle.loads(pickle.dumps(value)).forms == ("a", "b")
    with pytest.raises(InputError, match="mix a value with no value"):
        KINDS["state"].read(dialogue("d", {"x": ["a", "none"]})[0])


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("text", "values", "starts"),
    [
        ("2 bikes at 2", [("at", "2")], [0]),
        ("2 bikes at 2", [("bikes", "2"), ("at", "2")], [0, 11]),
        ("2 bikes at 2", [("at", "2"), ("bikes", "2")], [0, 11]),
        ("12 or 20 at 2", [("at", "2")], [12]),
        ("Bernau to Bern", [("to", "Bern")], [10]),
        ("at 09:30", [("at", "9:30")], [None]),
    ],
)
def test_values_are_placed_alike_whatever_the_gold_is(text, values, starts, normalize):
    kind, given = KINDS["slots"], [{"slot": slot, "value": value} for slot, value in values]
    slot, value = values[0]
    for start in (text.index(value), text.rindex(value)):
        row = kind.read({"text": text, "spans": [{"slot": slot, "start": start, "end": start + len(value)}]})
        field = kind.fields[0]([row], kind.schema([row]), kind.schema([row]))
        spans = field.resolved(field.read(given, row), row)
        if normalize and None not in starts:
            spans = field.normalised(spans, row)
        assert [span.get("start") for span in spans] == starts


@pytest.mark.parametrize(("text", "f1"), [("2 bikes at 2", 0), ("12 bikes at 2", 100)])
def test_a_value_with_several_places_is_warned_of(make_card, text, f1):
    card = make_card("slots", [{"text": text, "spans": [{"slot": "at", "start": len(text) - 1, "end": len(text)}]}])
    result = dialoglue.score(card, [{"id": "test-0", "spans": [{"Slot": "at", "Value": "2"}]}])
    assert result["metrics"]["f1"] == f1 and "matched-to-gold" not in result["signature"]
    assert any("first unused occurrence" in warning for warning in result["warnings"]) == (f1 == 0)


def test_values_score_as_they_do_on_a_leaderboard(make_card, tmp_path):
    spans = [{"slot": "bikes", "start": 0, "end": 1}, {"slot": "at", "start": 11, "end": 12}]
    card = make_card("slots", [{"text": f"{n} bikes at {n}", "spans": spans} for n in range(4)])
    slots = [("bikes", "at")] * 3 + [("at", "bikes")]
    given = [
        {"id": f"test-{n}", "text": f"{n} bikes at {n}", "spans": [{"slot": slot, "value": n} for slot in own]}
        for n, own in enumerate(slots)
    ]
    board = Board(tmp_path / "store", card)
    hosted, scored = board.submit(board.served(given)).json(), dialoglue.score(card, given)
    assert hosted["metrics"][scored["main_metric"]] == scored["metrics"][scored["main_metric"]] == 75


def test_a_stored_run_is_signed_again_for_what_was_forgiven(make_card, tmp_path):
    card = make_card("slots", [slot_row("2 bikes at 2", ("bikes", "2"))])
    given = [{"id": "test-0", "spans": {"bikes": 2}}]
    stored = dialoglue.store_score(card, given, name="m", out=tmp_path, normalize=True)
    assert "normalize:yes" in dialoglue.score(card, stored["dir"])["signature"]
    path = Path(stored["dir"], "result.json")
    result = json.loads(path.read_text())
    result["signature_fields"]["matched_to_gold"] = 1
    path.write_text(json.dumps(result))
    assert "normalize:yes|matched-to-gold:1" in dialoglue.score(card, stored["dir"])["signature"]


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([{"slot": "to", "start": 2, "end": 7, "value": "Bern"}], "do not match its value.*end is exclusive"),
        ("O O B-to I-to", "without one tag for each word"),
        ("B-to O I-to", "form no IOB2 span"),
    ],
)
def test_a_flaw_in_most_rows_is_refused(make_card, spans, message):
    card = make_card("slots", [slot_row(f"{n} to Bern", ("to", "Bern")) for n in range(4)])
    given = [{"id": f"test-{n}", "spans": spans if n else "O O B-to"} for n in range(4)]
    with pytest.raises(InputError, match=f"has 3 rows .*{message}"):
        dialoglue.score(card, given)
    given[1]["spans"] = "O O B-to"
    assert "2 rows" in dialoglue.score(card, given)["warnings"][0]


def test_tags_in_iob1_are_read(make_card):
    card = make_card("slots", [slot_row("to New York", ("to", "New York"))])
    assert dialoglue.score(card, [{"id": "test-0", "tags": "O I-to I-to"}])["metrics"]["f1"] == 100


def test_offsets_that_miss_their_own_value_are_warned_of(make_card):
    card = make_card("slots", [slot_row("to Bern", ("to", "Bern"))])

    def warnings(start, value):
        span = {"slot": "to", "start": start, "end": 7, "value": value}
        return dialoglue.score(card, [{"id": "test-0", "spans": [span]}])["warnings"]

    assert warnings(3, "Bern") == warnings(3, "Berne") == []
    assert "offsets do not match its value" in warnings(4, "Bern")[0]
