import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dialoglue
from dialoglue import InputError, Schema, Setting
from dialoglue.kinds import KINDS
from dialoglue.kinds.state import StateField
from dialoglue.types.states import clock_times
from helpers.toy_tasks import dialogue, write_lines

GOLD = [
    *dialogue("a", {}, {"hotel-area": "centre"}, {"hotel-area": "centre", "train-leaveAt": "17:00"}),
    *dialogue("b", {"hotel-parking": "true", "hotel-book_day": "dontcare"}),
]
CARD = """
variants_file = "variants.json"
slots.hotel-parking = { values = ["true", "false"] }
"""


@pytest.fixture
def card(make_card, tmp_path):
    table = {"centre": ["down-town"], "true": ["sure"], "dontcare": ["any"]}
    (tmp_path / "variants.json").write_text(json.dumps({"label_maps": table}))
    return make_card("state", GOLD, extra=CARD)


def answers(**changed):
    """The gold, but for the turns named like a1."""
    states = {(row["dialogue"], row["turn"]): row["state"] for row in GOLD}
    return [
        {"id": f"{name}:{turn}", "state": changed.get(f"{name}{turn}", old)} for (name, turn), old in states.items()
    ]


@pytest.mark.parametrize(
    ("changed", "joint", "strict"),
    [
        ({}, 100, 100),
        ({"a0": {"hotel-area": "none", "other": ""}}, 100, 100),
        ({"a2": {"hotel-area": " centre", "train-leaveAt": "17 : 00"}}, 100, 100),
        ({"a1": {"hotel-area": "down - town"}}, 100, 75),
        ({"a1": {"hotel-area": "Centre"}}, 75, 75),
        ({"a0": {"hotel-area": "dontcare"}}, 75, 75),
        ({"b0": {"hotel-parking": "true"}}, 75, 75),
        ({"b0": {"hotel-parking": "sure", "hotel-book_day": "dontcare"}}, 75, 75),
        ({"b0": {"hotel-parking": "true", "hotel-book_day": "any"}}, 75, 75),
        ({"a0": None}, 75, 75),
        ({"a0": {"hotel-area": None}}, 75, 75),
    ],
)
def test_which_turns_are_right(card, changed, joint, strict):
    metrics = dialoglue.score(card, answers(**changed))["metrics"]
    assert (metrics["joint_goal_accuracy"], metrics["strict_joint_goal_accuracy"]) == (joint, strict)


def test_the_tables_the_floor_and_invented_slots(card):
    result = dialoglue.score(card, answers(a1={"hotel-area": "centre", "hotel-pool": "x"}, a2={"hotel-area": "centre"}))
    assert result["metrics"] == {"joint_goal_accuracy": 50, "strict_joint_goal_accuracy": 50, "slot_f1": 80}
    assert (
        result["floor"] == 25 == dialoglue.score(card, answers(a1={}, a2={}, b0={}))["metrics"]["joint_goal_accuracy"]
    )
    tables = {name: [list(row.values()) for row in rows] for name, rows in result["tables"].items()}
    assert tables["domains"] == [
        ["hotel", 75, 25, 2, 4],
        ["train", pytest.approx(200 / 3), pytest.approx(200 / 3), 1, 3],
    ]
    assert tables["turns"] == [[0, 100, 2], [1, 0, 1], [2, 0, 1]]
    assert tables["slots"][-1] == ["train-leaveAt", 0, 0, 0, 1, 0]
    assert tables["invented_slots"] == [["hotel-pool", 1]] and "'hotel-pool'" in result["warnings"][0]


def test_the_interval_resamples_whole_dialogues(make_card):
    rows = [row | {"text": f"I want {name}"} for name in "ab" for row in dialogue(name, *[{"x": name}] * 200)]
    half_right = [{"id": f"{row['dialogue']}:{row['turn']}", "state": {"x": "a"}} for row in rows]
    one_of_two = [1.26, 98.74]  # Clopper and Pearson's.
    assert dialoglue.score(make_card("state", rows), half_right)["interval"] == pytest.approx(one_of_two, abs=0.3)


def test_samples_take_whole_dialogues_and_nest():
    everything = dialoglue.export("demo-state", "train")
    samples = [dialoglue.export("demo-state", "train", setting=Setting(shots=count)) for count in (3, 8)]
    samples += [dialoglue.export("demo-state", "train", setting=Setting(fraction=0.5))]
    samples += [dialoglue.export("demo-state", "train", limit=12)]
    names = [{row["dialogue"] for row in sample} for sample in samples]
    assert list(map(len, names)) == [3, 8, 10, 12] and names[0] < names[1] < names[2] < names[3]
    assert samples == [[row for row in everything if row["dialogue"] in chosen] for chosen in names]


@pytest.mark.parametrize("kind", ["intents", "slots", "state", "parse"])
def test_allow_missing_counts_absent_rows_as_wrong(parse_card, kind):
    task = parse_card if kind == "parse" else f"demo-{kind}"
    rows = dialoglue.export(task)
    with pytest.raises(InputError, match="allow_missing=True"):
        dialoglue.score(task, rows[2:])
    result = dialoglue.score(task, rows[2:], allow_missing=True)
    assert result["missing"] == 2 and "missing:2" in result["signature"]
    assert [message[:10] for message in result["warnings"]] == ["2 rows of "]
    main = result["metrics"][result["main_metric"]]
    assert main < 100 if kind == "slots" else main == pytest.approx(100 - 200 / len(rows))
    assert set(dialoglue.score(task, [], allow_missing=True)["metrics"].values()) == {0}


def test_an_absent_turn_is_wrong_even_where_the_state_is_empty(card):
    assert dialoglue.score(card, answers()[1:], allow_missing=True)["metrics"]["joint_goal_accuracy"] == 75


def test_normalize_forgives_counts_and_signs(card):
    sloppy = answers(
        a0={"hotel-area": None},
        a1={"hotel": {"area": "CENTRE"}},
        a2={"hotel-area": "centre", "train-leaveat": "5pm"},
        b0={"hotel-parking": "Yes", "hotel-book day": "don't care"},
    )
    plain, forgiven = (dialoglue.score(card, sloppy, normalize=flag) for flag in (False, True))
    assert (plain["metrics"]["joint_goal_accuracy"], plain["normalized"]) == (0, None)
    assert (forgiven["metrics"]["strict_joint_goal_accuracy"], forgiven["normalized"]) == (100, 5)
    assert "normalize:yes" in forgiven["signature"] and "normalize" not in plain["signature"]
    assert dialoglue.score(card, answers(), normalize=True)["normalized"] == 0


def test_normalize_does_not_reward_two_answers_for_a_slot(card):
    hedged = answers(a1={"Hotel-Area": "north", "hotel-area": "centre"})
    assert dialoglue.score(card, hedged, normalize=True)["metrics"]["joint_goal_accuracy"] == 75


def test_normalize_forgives_the_case_of_labels():
    shouted = [row | {"label": row["label"].upper().replace("_", " ")} for row in dialoglue.export("demo-intents")]
    assert dialoglue.score("demo-intents", shouted, normalize=True)["metrics"]["accuracy"] == 100


VALUES = st.sampled_from(["Ely", "ely", "5pm", "17:00", "two", "2", "yes", "true", "null", "None", "none", "n/a", " "])
STATES = st.dictionaries(st.sampled_from(["a", "A", "b"]), VALUES)


@given(STATES, STATES)
def test_normalize_never_spoils_a_right_answer(gold, guess):
    kind = KINDS["state"]
    rows = [kind.read(row) for row in dialogue("d", gold, gold)]
    schema = Schema("state", slots={"b": ""}, spoken={"b": {"true": ["yes"]}}, variants={"2": ["two"], "ely": ["5pm"]})
    given = [{"state": gold}, {"state": guess}]
    field = StateField(rows, schema, kind.schema(rows))
    forgiven = [{"state": field.normalised(record["state"], row)} for record, row in zip(given, rows, strict=True)]
    before, after = (
        kind.compare(rows, records, schema).metrics["joint_goal_accuracy"] for records in (given, forgiven)
    )
    assert after >= before >= 50


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(("5pm", "17:00"), ("9:30", "09:30"), ("12 am", "00:00"), ("12:15 p.m.", "12:15"), ("24:10", "00:10")),
        *(("after 9.45 or so", "after 09:45 or so"), ("1715", "1715"), ("5", "5"), ("2 amigos", "2 amigos")),
    ],
)
def test_clock_times(text, expected):
    assert clock_times(text) == expected


def test_the_multiwoz_evaluation_format(card, cli, tmp_path):
    hotel = {"hotel": {"area": "centre"}}
    content = {
        "A.json": [{"state": {}}, {"state": hotel, "response": "hi"}, {"state": hotel | {"train": {"leave": "17:00"}}}],
        "b": [{"state": {"hotel": {"day": "do n't care"}, "hotel-parking": "yes", "train": None}}],
    }
    (tmp_path / "out.json").write_text(json.dumps(content, indent=1))
    assert cli("score", card, "out.json", "--json").json["metrics"]["strict_joint_goal_accuracy"] == 100
    content["A.json"].pop()
    content["b"][0]["state"]["hotel"]["pool"] = "yes"
    write_lines(tmp_path / "out.json", [content])
    assert "1 missing id (a:2)" in cli("score", card, "out.json").err
    shown = cli("score", card, "out.json", "--allow-missing").out
    assert "accuracy: 50.00" in shown and "an empty state, scores 25.00" in shown and "hotel-pool" in shown


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"text": "a", "state": {}}], "line 1: the field 'dialogue' is missing"),
        ([{"dialogue": "d", "turn": "x", "text": "a", "state": {}}], "'turn' must be a whole number"),
        ([{"dialogue": "d", "text": "a", "state": {"x": 4}}], "'x' must be a string"),
        ([{"id": "7", "dialogue": "d", "text": "a", "state": {}}], "dialogue:turn"),
        (dialogue("d", {}) * 2, "line 2: the id 'd:0' is repeated"),
        (dialogue("d", *[{}] * 1001), "over 1,000 turns"),
    ],
)
def test_bad_dialogues_are_refused(make_card, rows, message):
    with pytest.raises(InputError, match=message):
        dialoglue.export(make_card("state", rows))


def test_a_table_of_variants_in_another_shape_is_refused(card, tmp_path):
    (tmp_path / "variants.json").write_text('{"centre": ["center"]}')
    with pytest.raises(InputError, match="label_maps"):
        dialoglue.score(card, answers())


def test_a_dataset_of_states_scores_100():
    rows = dialoglue.to_datasets("demo-state")["test"]
    assert dialoglue.score("demo-state", rows)["metrics"]["joint_goal_accuracy"] == 100
