import json
import random
import sys
from pathlib import Path

import pytest

import dialoglue
from dialoglue import Setting
from helpers.toy_tasks import write_card, write_lines

RUN = ("run", "demo-intents", "--model", "tfidf", "--sweep", "inverse_penalty=0.001,30,1")
SPY = """
import json
import dialoglue

SPLITS = "validation", "test"
GOLD = {row["text"]: row["label"] for split in SPLITS for row in dialoglue.export("demo-intents", split)}

class Spy:
    def __init__(self, good_on="", size=1):
        self.good_on = good_on

    def fit(self, train, validation, **others):
        pass

    def predict(self, rows):
        with open("asked.jsonl", "a") as log:
            print(json.dumps([self.good_on, [row.id for row in rows]]), file=log)
        return [{"label": GOLD[row.text] if row.id.startswith(self.good_on) else "none"} for row in rows]
"""


@pytest.fixture
def asked(cli, monkeypatch):
    """Gives each call of the spy's predict so far: its option, and the ids."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("spy.py").write_text(SPY)
    yield lambda: [json.loads(line) for line in Path("asked.jsonl").read_text().splitlines()]
    sys.modules.pop("spy", None)


def splits_stored():
    return sorted(json.loads(path.read_text())["split"] for path in Path("runs").rglob("result.json"))


def swept_options(outcome):
    return [{"inverse_penalty": run["recipe"]["options"]["inverse_penalty"]} for run in outcome["runs"]]


def test_the_table_is_best_first_and_only_the_winner_meets_the_test_set(cli):
    outcome = cli(*RUN, "--seeds", 2, "--json").json
    scores = [row["validation"] for row in outcome["sweep"]]
    assert (scores, len(scores)) == (sorted(scores, reverse=True), 3)
    assert splits_stored() == ["test"] * 2 + ["validation"] * 6
    for row in outcome["sweep"]:
        alone = dialoglue.run("demo-intents", "tfidf", split="validation", seeds=2, options=row["options"], out="alone")
        assert row["validation"] == alone["summary"][0]["mean"]
    assert swept_options(outcome) == [outcome["sweep"][0]["options"]] * 2
    again = cli(*RUN, "--seeds", 2)
    assert ("training on" in again.err, "inverse_penalty  validation" in again.out) == (False, True)


def test_the_winner_is_chosen_on_validation_though_another_is_better_on_test(cli, asked):
    sweeps = "--sweep", "good_on=test,validation", "--sweep", "size=1,2"
    outcome = cli("run", "demo-intents", "--model", "spy:Spy", *sweeps, "--json").json
    assert outcome["sweep"][0] | {"options": {"good_on": "validation", "size": 1}} == outcome["sweep"][0]
    assert [option for option, ids in asked() if ids[0].startswith("test")] == ["validation"]


def test_at_zero_shots_no_trial_is_scored_on_the_target(cli, asked):
    outcome = dialoglue.run("demo-intents", "spy:Spy", setting=Setting(target="riding"), sweep={"size": [1, 2]})
    source = [
        row["id"] for row in dialoglue.export("demo-intents", "source-validation", setting=Setting(target="riding"))
    ]
    assert [ids for _, ids in asked()[:-1]] == [source] * 2
    assert [row["split"] for row in outcome["sweep"] + outcome["runs"]] == ["source-validation"] * 2 + ["test"]


def test_the_last_shard_to_finish_scores_the_winner(cli):
    first = cli(*RUN, "--shard", "2/2", "--json").json
    assert (len(first["sweep"]), first["runs"], splits_stored()) == (1, [], ["validation"])
    last = cli(*RUN, "--shard", "1/2", "--json").json
    assert splits_stored() == ["test"] + ["validation"] * 3
    assert last == cli(*RUN, "--json").json


def test_each_task_and_setting_has_its_own_winner(cli):
    outcome = cli(*RUN, "--shots", "1,3", "--json").json
    assert [row["setting"]["shots"] for row in outcome["sweep"]] == [1] * 3 + [3] * 3
    assert swept_options(outcome) == [row["options"] for row in outcome["sweep"][::3]]


def test_tasks_that_train_together_share_a_winner_and_a_diverged_trial_loses(cli, tiny_encoder):
    keys = {"epochs": 1, "min_steps": 0, "clip_norm": 0, "warmup": 0}
    given = {"encoder": tiny_encoder(), "options": keys, "multitask": True, "sweep": {"learning_rate": [1e30, 1e-3]}}
    outcome = dialoglue.run(["demo-intents", "demo-slots"], **given)
    assert [(row["options"], row["validation"] is None) for row in outcome["sweep"]] == [
        ({"learning_rate": 1e-3}, False),
        ({"learning_rate": 1e30}, True),
    ]
    assert [run["recipe"]["options"]["learning_rate"] for run in outcome["runs"]] == [1e-3] * 2


def test_values_that_mean_the_same_are_one_trial(cli):
    assert len(cli(*RUN[:-1], "inverse_penalty=1e-2,0.01,1", "--json").json["sweep"]) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sweep", "inverse_penalty=1,-1"], "greater than 0"),
        (["--sweep", "penalty=1,2"], "Did you mean"),
        (["--sweep", "inverse_penalty"], "KEY=V1,V2"),
        (["--sweep", "inverse_penalty=1,,2"], "empty value"),
        (["--sweep", "inverse_penalty=1,2", "--set", "inverse_penalty=3"], "both set and swept"),
        (["--sweep", "inverse_penalty=1,2", "--shots", 2, "--refit"], "--refit"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_training(cli, arguments, cause):
    outcome = cli("run", "demo-intents", "--model", "tfidf", *arguments)
    assert (outcome.code, cause in outcome.err, Path("runs").exists()) == (2, True, False), outcome.err


def test_a_winner_on_the_rows_that_chose_it_is_signed_and_not_trained_again(cli):
    outcome = cli(*RUN, "--split", "validation", "--json")
    (winner,) = outcome.json["runs"]
    assert ("best-of:3" in winner["signature"], "flatters" in outcome.err) == (True, True)
    assert [winner["dir"]] == outcome.json["sweep"][0]["dirs"]
    assert len(list(Path("runs").rglob("result.json"))) == 3


class Lucky:
    """Guesses by a hash of the text, so no salt is better than another. It notes what it was shown."""

    asked = None

    def __init__(self, salt=0):
        self.salt = salt

    def fit(self, train, validation, **others):
        self.known = {row.text for row in validation}

    def predict(self, rows):
        Lucky.asked.append((self.salt, {row.text for row in rows} <= self.known, [row.text for row in rows]))
        return [{"label": "ab"[random.Random(f"{self.salt} {row.text}").random() < 0.5]} for row in rows]


def coin_flips(start, stop):
    return [{"text": f"flip number {number}", "label": "ab"[number % 2]} for number in range(start, stop)]


@pytest.fixture
def lucky(cli, monkeypatch):
    monkeypatch.setattr(Lucky, "asked", [])
    return write_lines(Path("flips.jsonl"), coin_flips(0, 90))


def test_under_folds_only_a_folds_own_winner_meets_its_scored_rows(lucky):
    salts = list(range(12))
    outcome = dialoglue.run(lucky, Lucky, folds=3, sweep={"salt": salts})
    (run,), scored = outcome["runs"], [(salt, texts) for salt, is_trial, texts in Lucky.asked if not is_trial]
    assert [[f"salt={salt}"] for salt, _ in scored] == run["fold_changes"]
    assert sorted(text for _, texts in scored for text in texts) == sorted(row["text"] for row in coin_flips(0, 90))
    assert ("swept:12" in run["signature"], run["best_of"], run["warnings"]) == (True, None, [])
    best_alone = max(dialoglue.run(lucky, Lucky, folds=3, options={"salt": s})["summary"][0]["mean"] for s in salts)
    assert run["metrics"]["accuracy"] < best_alone


def test_a_sweep_under_folds_is_sharded_and_repeated_without_training_again(cli):
    command = *RUN, "--folds", 2, "--seeds", 2, "--json"
    assert cli(*command, "--shard", "1/2").json["runs"] == []
    last = cli(*command, "--shard", "2/2").json
    again = cli(*command)
    assert (again.json, "validating in fold" in again.err, len(last["runs"])) == (last, False, 2)
    assert [row["notes"] for row in dialoglue.leaderboard("runs")["rows"]] == [
        ["folds:2", "swept:3", "inverse_penalty=0.001,30.0,1.0"]
    ]


def test_under_folds_a_sweep_goes_with_multitask_and_a_source(cli, tiny_encoder):
    given = {"encoder": tiny_encoder(), "options": {"max_steps": 2}, "folds": 2, "sweep": {"dropout": [0.1, 0.2]}}
    first, second = dialoglue.run(["demo-intents", "demo-slots"], multitask=True, **given)["runs"]
    assert first["fold_changes"] == second["fold_changes"] != []
    source = write_lines(Path("flips.jsonl"), coin_flips(0, 20))
    (run,) = dialoglue.run("demo-intents", setting=Setting(source=source), **given)["runs"]
    assert (len(run["fold_changes"]), run["target_only"] is not None) == (2, True)


def test_folds_with_no_rows_to_choose_on_are_refused(cli):
    rows = write_lines(Path("flips.jsonl"), coin_flips(0, 6))
    outcome = cli("run", rows, *RUN[2:], "--folds", 2)
    assert (outcome.code, "too few rows for --sweep" in outcome.err) == (2, True)


def test_where_test_labels_are_hidden_no_trial_meets_the_validation_rows(lucky):
    card = write_card(Path(), "intent", coin_flips(0, 50), coin_flips(50, 70), coin_flips(70, 80))
    card.write_text(card.read_text() + "test.hidden = true\n")
    outcome = dialoglue.run(card, Lucky, sweep={"salt": [0, 1, 2]})
    (run,), winner = outcome["runs"], outcome["sweep"][0]["options"]["salt"]
    validation = {row["text"] for row in coin_flips(50, 70)}
    assert [salt for salt, _, texts in Lucky.asked if validation & set(texts)] == [winner]
    assert (run["split"], run["best_of"], run["data"]["train"]["rows"]) == ("validation", None, 50)
    trial = json.loads(Path(outcome["sweep"][0]["dirs"][0], "result.json").read_text())
    assert (trial["split"], trial["rows"], trial["data"]["train"]["rows"]) == ("inner-validation", 10, 40)
