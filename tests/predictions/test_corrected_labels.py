"""Correcting a label changes the split of a user's file, and so its rows' ids."""

import json
from pathlib import Path

import pytest

import dialoglue


def write(path, rows):
    Path(path).parent.mkdir()
    Path(path).write_text("".join(json.dumps({"text": row["text"], "label": row["label"]}) + "\n" for row in rows))


def test_last_weeks_run_is_judged_by_todays_labels(cli):
    rows = dialoglue.export("demo-intents", "all")
    write("old/rides.jsonl", [row | {"label": rows[-1]["label"]} for row in rows[:9]] + rows[9:])
    write("new/rides.jsonl", rows)
    (old,) = dialoglue.run("old/rides.jsonl", "tfidf", folds=2, refit=True, out="last-week")["runs"]
    (new,) = dialoglue.run("new/rides.jsonl", "majority", folds=2, out="this-week")["runs"]
    stored = list(map(json.loads, Path(old["dir"], "predictions.jsonl").read_text().splitlines()))
    today = {row["id"]: row["text"] for row in dialoglue.export("new/rides.jsonl", "all")}
    assert any(today.get(one["id"]) != one["text"] for one in stored)
    labels = {row["text"]: row["label"] for row in rows}
    accuracy = 100 * sum(one["label"] == labels[one["text"]] for one in stored) / len(rows)

    assert dialoglue.score("new/rides.jsonl", stored, split="all")["metrics"]["accuracy"] == pytest.approx(accuracy)
    comparison = cli("compare", "new/rides.jsonl", "last-week", "this-week", "--json").json
    assert comparison["rows"] == len(rows)
    assert comparison["difference"] == pytest.approx(accuracy - new["metrics"]["accuracy"])
    assert cli("evaluate", "last-week", "new/rides.jsonl", "--keep-seen").code == 0
