"""The leaderboard's file: first its MultiWOZ entries on a toy dialogue, then whole files on the real data."""

import gzip
import json
import shutil
from pathlib import Path
from random import Random

import pytest

import dialoglue
from dialoglue import InputError, Schema
from dialoglue.kinds import KINDS
from dialoglue.kinds.forms.official_states import official_joint_accuracy, official_states
from dialoglue.runs.result import RunResult
from dialoglue.runs.summary import suite_averages
from dialoglue.scoring.official.dialoglue import score_content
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


def test_a_suite_has_an_average_only_when_it_is_whole(cli):
    assert cli("run", "demo-intents", "demo-slots", "--model", "majority", "--json").json["suites"] == []
    assert "demo, average of 3 tasks: 4.17" in cli("run", "demo", "--model", "majority").out
    assert "(limit:2)" in cli("run", "demo", "--model", "majority", "--limit", 2).out
    task = dialoglue.load_task("dstc8")
    run = RunResult.read(Path("runs/demo-slots/majority-full/seed-0/result.json"))

    def averages(**metrics):
        return suite_averages([[run.model_copy(update={"task": task.name, "metrics": metrics})]], {"one": [task]})

    assert averages(f1=1) == []
    assert averages(f1=1, official_f1=2)[0].average == 2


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


def store_noisy_run(root, task, setting, seed, normalize=False, **signed):
    """A run folder whose answers are the gold, with some rows taking the answer of an empty model."""
    rows, random = task.split("test"), Random(seed)
    fitted = task.kind.fit_trivial_baseline(rows, task.schema)
    predictions = [
        task.kind.write(row) | (task.kind.trivial_prediction(fitted, row) if random.random() < 0.3 else {})
        for row in rows
    ]
    shutil.rmtree(folder := root / task.name / f"{setting}-{seed}", ignore_errors=True)
    chosen = {"setting": setting, "seed": seed, "normalize": normalize}
    result = dialoglue.store_score(task, predictions, name="noisy", out=folder, **chosen)
    stored = RunResult.read(path := next(folder.rglob("result.json")))
    stored.model_copy(update={"signature": stored.signature.adding(**signed)}).write(path)
    return result["metrics"][task.card.official.metric if task.card.official else result["main_metric"]]


def test_a_written_file_scores_what_its_runs_did(mirror, cli, tmp_path):
    expected = {name: store_noisy_run(tmp_path / "runs", dialoglue.load_task(name), "full", 0) for name in ORIGINAL}
    assert all(20 < value < 99 for value in expected.values())
    store_noisy_run(tmp_path / "runs", dialoglue.load_task("hwu"), "full", 1)
    assert "hwu: taking seed 0 of 2" in cli("submission", "dialoglue", "runs", "-o", "all.json").err
    assert cli("score", "--submission", "all.json", "--json").json["tasks"] == pytest.approx(expected)

    store_noisy_run(tmp_path / "runs", dialoglue.load_task("hwu"), "full", 0, extra_text=("encoder",))
    shutil.rmtree(tmp_path / "runs" / "hwu" / "full-1")
    assert "report them with it: extra-text:encoder" in cli("submission", "dialoglue", "runs", "-o", "all.json").err
    store_noisy_run(tmp_path / "runs", dialoglue.load_task("hwu"), "full", 0, normalize=True)
    assert "scored with --normalize" in cli("submission", "dialoglue", "runs", "-o", "x.json").err
    for field, cause in (("leaked", "had seen"), ("left_out", "had seen"), ("best_of", "test labels chose")):
        store_noisy_run(tmp_path / "runs", dialoglue.load_task("hwu"), "full", 0, **{field: 2})
        assert cause in cli("submission", "dialoglue", "runs", "-o", "x.json").err
    store_noisy_run(tmp_path / "runs", dialoglue.load_task("hwu"), "full", 0)
    edited = next((tmp_path / "runs" / "hwu").rglob("predictions.jsonl"))
    edited.write_text("".join(json.dumps(row) + "\n" for row in dialoglue.export("hwu")))
    assert "would score 100.00 in the file" in cli("submission", "dialoglue", "runs", "-o", "x.json").err

    assert "test set of multiwoz-trade" in cli("submission", "dialoglue-trade", "runs", "-o", "x.json").err
    store_noisy_run(tmp_path / "runs", dialoglue.load_task("hwu"), "few", 0)
    assert "Choose one with --setting" in cli("submission", "dialoglue", "runs", "-o", "x.json").err
    assert not (tmp_path / "x.json").exists()
