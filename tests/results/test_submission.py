"""DialoGLUE's file as it is written from runs on the real data."""

import json
import shutil
from random import Random

import pytest

import dialoglue
from dialoglue.runs.result import RunResult

TASKS = ("banking", "hwu", "clinc", "restaurant8k", "dstc8", "top", "multiwoz")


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
    expected = {name: store_noisy_run(tmp_path / "runs", dialoglue.load_task(name), "full", 0) for name in TASKS}
    assert all(20 < value < 99 for value in expected.values())
    store_noisy_run(tmp_path / "runs", dialoglue.load_task("hwu"), "full", 1)
    assert "hwu: taking seed 0 of 2" in cli("submission", "dialoglue", "runs", "-o", "all.json").err
    assert cli("score", "--submission", "all.json", "--json").json["tasks"] == pytest.approx(expected)

    store_noisy_run(tmp_path / "runs", dialoglue.load_task("hwu"), "full", 0, extra_text=("encoder",))
    assert "runs of hwu differ in options, data" in cli("submission", "dialoglue", "runs", "-o", "x.json").err
    shutil.rmtree(tmp_path / "runs" / "hwu" / "full-1")
    assert (
        "report them with your score: extra-text:encoder"
        in cli("submission", "dialoglue", "runs", "-o", "all.json").err
    )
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
