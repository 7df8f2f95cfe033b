"""The scorer of DialoGLUE's file: first its MultiWOZ entries on a toy dialogue, then whole files on the real data."""

import gzip
import json

import pytest

from dialoglue import InputError, Schema
from dialoglue.kinds import KINDS
from dialoglue.scoring.official.dialoglue import score_content
from dialoglue.scoring.official.states import official_joint_accuracy, official_states
from helpers.toy_tasks import dialogue

SCHEMA = Schema("state", slots={"x": ""}, variants={"centre": ["downtown"], "adc": ["the playhouse"], "mill": ["m"]})
NONE, DONTCARE, COPY, TRUE, FALSE, REFER, INFORM = range(7)
ORIGINAL = {
    "banking": 88.4416,
    "hwu": 88.3829,
    "clinc": 87.8444,
    "restaurant8k": 84.0502,
    "dstc8": 79.7913,
    "top": 82.4375,
    "multiwoz": 56.4433,
}


@pytest.mark.parametrize(
    ("gold", "change", "text", "is_right"),
    [
        ("old", NONE, "new", True),
        ("dontcare", DONTCARE, "none", True),
        ("false", TRUE, "false", False),
        ("centre", COPY, "downtown", True),
        ("none", COPY, "none", True),
        ("old", REFER, "none", True),
        ("old", INFORM, "§§ none", True),
        ("elm lodge", REFER, "§§ the elm lodge", True),
        ("elm lodge", COPY, "§§ elm lodge", False),
        ("elm lodge", INFORM, "§§ lod", False),
        ("elm lodge", INFORM, "§§", False),
        ("playhouse", INFORM, "§§adc", True),
        ("centre", INFORM, "§§ downtown area", True),
        ("mill", INFORM, "§§ m", True),
        ("adc", INFORM, "§§ centre", False),
    ],
)
def test_what_each_class_does_to_a_slot(gold, change, text, is_right):
    rows = [KINDS["state"].read(row) for row in dialogue("D", {"x": "old"}, {"x": gold})]
    entries = [
        {"guid": ["test", "D.json", str(turn)], "class_prediction_x": number, "slot_prediction_x": value}
        for turn, (number, value) in enumerate([(COPY, "old"), (change, text)])
    ]
    assert official_joint_accuracy(rows, entries[::-1], SCHEMA) == (100 if is_right else 50)


def test_written_states_read_back_as_they_were():
    states = [{"x": "a"}, {"x": "a"}, {}, {"x": "true"}, {"x": "§§ b"}, {"x": "dontcare"}]
    rows = [KINDS["state"].read(row) for row in dialogue("D", *states)]
    assert official_joint_accuracy(rows, official_states(rows, states, SCHEMA), SCHEMA) == 100


@pytest.fixture(scope="module")
def content(oracle):
    return json.loads(gzip.decompress((oracle / "submission.json.gz").read_bytes()))


def test_the_original_scorers_eight_figures(oracle, cli):
    scores = cli("score", "--submission", oracle / "submission.json.gz", "--json").json
    assert scores["tasks"] == pytest.approx(ORIGINAL, abs=1e-4) and scores["average"] == pytest.approx(
        81.0559, abs=1e-4
    )


def test_the_gold_inside_a_file_is_ignored(content):
    forged = [
        entry | {key.replace("prediction", "groundtruth"): entry[key] for key in entry if key.startswith("slot_pred")}
        for entry in content["multiwoz"]
    ]
    assert forged != content["multiwoz"]
    assert score_content(content | {"multiwoz": forged})["tasks"] == pytest.approx(ORIGINAL, abs=1e-4)


def test_a_few_shot_file_scores_the_mean_of_five(content):
    few = {name: [answers] * 5 for name, answers in content.items()}
    few["hwu"][0] = ["wrong"] * 1076
    assert score_content(few)["tasks"] == pytest.approx(ORIGINAL | {"hwu": ORIGINAL["hwu"] * 0.8}, abs=1e-4)
    with pytest.raises(InputError, match="banking: a few-shot file has 5 lists"):
        score_content(few | {"banking": few["banking"][:3]})


def test_a_file_from_trippys_data_is_accepted_with_a_note(content):
    shorter = [entry for entry in content["multiwoz"] if entry["guid"][1] != "PMUL1455.json"]
    assert "lacks PMUL1455" in score_content(content | {"multiwoz": shorter})["warnings"][0]


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("top", lambda _: None, "no list for top"),
        ("hwu", lambda answers: answers[1:], "hwu: the list has 1,075 predictions, and the test set has 1,076"),
        ("dstc8", lambda answers: ["time:1-2", *answers[1:]], "dstc8: prediction 1 must be a list of spans"),
        ("multiwoz", lambda answers: answers[4:], "multiwoz: the list has 7,368 turns"),
        ("multiwoz", lambda answers: [answers[1], *answers[1:]], "multiwoz: no entry has the guid of SNG0073:0"),
    ],
)
def test_a_faulty_file_is_refused(content, name, edit, message):
    with pytest.raises(InputError, match=message):
        score_content(content | {name: edit(content[name])})
