"""`evaluate --perturb`, and scoring other systems on the same rows."""

from pathlib import Path

import pytest

import dialoglue
from dialoglue.runs.comparability import average_key, scoring_of, seeds_key
from dialoglue.runs.result import RunResult
from dialoglue.splits.perturbations.rows import unmarked
from dialoglue.support.errors import InputError
from helpers.toy_tasks import write_lines

TASK = "demo-intents"


@pytest.fixture(scope="module")
def model():
    return dialoglue.fit(TASK, "tfidf", options={"correct_typos": False})


def labels(records):
    return [{"id": one["id"], "label": one["label"]} for one in records]


def test_the_loss_is_that_of_the_rows_which_flipped(model):
    result = dialoglue.evaluate(model, TASK, perturb="typos,case")
    typos, case = result["perturbed"].values()
    net = sum(1 if row["broke"] else -1 for row in typos["flipped"])
    assert typos["flipped"]
    assert typos["difference"] == pytest.approx(100 * net / result["rows"])
    assert typos["difference"] == pytest.approx(result["metrics"]["accuracy"] - typos["metrics"]["accuracy"])
    assert typos["interval"][0] < typos["difference"] < typos["interval"][1]
    assert (case["difference"], case["flipped"], case["changed_rows"]) == (0, [], result["rows"])
    assert "|perturb:typos-v1|" in typos["signature"]
    assert dialoglue.evaluate(model, TASK) == {key: result[key] for key in result if key != "perturbed"}


def test_exported_rows_are_scored_as_perturbed_ones_by_their_ids(model):
    own = dialoglue.evaluate(model, TASK, perturb=["typos"])["perturbed"]["typos"]
    result = dialoglue.score(TASK, labels(model.predict(dialoglue.export(TASK, perturb="typos", labels=False))))
    assert result["metrics"]["accuracy"] == own["metrics"]["accuracy"]
    assert result["signature_fields"]["perturb"] == "typos-v1"


def test_exported_noise_does_not_hide_training_rows_from_evaluate(model):
    noisy = {"test": dialoglue.export(TASK, "train", perturb="disfluency")}
    with pytest.raises(InputError, match="are perturbed, so the rows"):
        dialoglue.evaluate(model, noisy)
    assert dialoglue.evaluate(model, noisy, keep_seen=True)["rows"] == 80


def test_predictions_are_never_scored_on_rows_of_another_form():
    both = labels(dialoglue.export(TASK, perturb="case,speech"))
    assert dialoglue.score(TASK, both, perturb="speech")["signature_fields"]["perturb"] == "speech-v1"
    for predictions, name, message in (
        (both, None, "case-v1.*speech-v1.*one perturbation"),
        (both, "typos", "these rows have typos-v1"),
        (labels(dialoglue.export(TASK)), "typos", "missing ids"),
        ([one | {"id": one["id"].replace("v1", "v0")} for one in both], None, "perturbs texts differently"),
    ):
        with pytest.raises(InputError, match=message):
            dialoglue.score(TASK, predictions, perturb=name)


@pytest.mark.parametrize("task", ["demo-slots", "demo-state"])
def test_the_perturbed_gold_is_what_counts(task):
    rows = dialoglue.export(task, perturb="values")
    result = dialoglue.score(task, rows)
    assert result["metrics"][result["main_metric"]] == 100
    assert (
        result["signature_fields"]["data"] != dialoglue.score(task, dialoglue.export(task))["signature_fields"]["data"]
    )


def test_a_handout_of_a_users_rows_is_perturbed_too(tmp_path):
    rows = [{"text": row["text"], "label": row["label"]} for row in dialoglue.export(TASK, "all")]
    path = write_lines(tmp_path / "own.jsonl", rows)
    gold = {row["text"]: row["label"] for row in dialoglue.export(path, perturb="disfluency")}
    handout = dialoglue.export(path, perturb="disfluency", labels=False)
    result = dialoglue.score(path, [{"id": row["id"], "label": gold[row["text"]]} for row in handout])
    assert (result["metrics"]["accuracy"], result["signature_fields"]["perturb"]) == (100, "disfluency-v1")


def test_rows_that_the_model_has_seen_stay_left_out(model):
    result = dialoglue.evaluate(model, TASK, split="all", perturb="disfluency")
    assert result["seen_rows"] > result["rows"] == result["perturbed"]["disfluency"]["changed_rows"]
    with pytest.raises(InputError, match="More such rows may be among the perturbed texts"):
        dialoglue.score(TASK, model.predict(dialoglue.export(TASK, "all", perturb="typos")), split="all")


def test_a_perturbed_score_is_neither_averaged_nor_compared_with_a_clean_one(tmp_path):
    clean, noisy, other = (
        dialoglue.store_score(TASK, labels(dialoglue.export(TASK, perturb=noise)), name=name, out=tmp_path)
        for name, noise in (("a", None), ("a", "typos"), ("b", "typos"))
    )
    assert dialoglue.compare(None, noisy["dir"], other["dir"])["difference"] == 0
    with pytest.raises(InputError):
        dialoglue.compare(None, clean["dir"], noisy["dir"])
    one, two = (RunResult.read(Path(run["dir"], "result.json")) for run in (clean, noisy))
    assert all(key(one) != key(two) for key in (seeds_key, average_key, scoring_of))


def test_the_command_shows_the_losses_and_gates_each_score(cli, model):
    model.save("model")
    result = cli("evaluate", "model", TASK, "--perturb", "typos", "--json").json
    least = (result["metrics"]["accuracy"] + result["perturbed"]["typos"]["metrics"]["accuracy"]) / 2
    shown = cli(
        "evaluate", "model", TASK, "--perturb", "typos", "--perturb", "case", "--fail-under", f"accuracy={least}"
    )
    assert (shown.code, "with typos" in shown.err) == (1, True)
    assert next(row for row in result["perturbed"]["typos"]["flipped"] if row["broke"])["gold"]["text"] in shown.out
    assert "| typos |" in cli("evaluate", "model", TASK, "--perturb", "typos", "--format", "markdown").out
    assert cli("export", TASK, "--perturb", "speech").records == dialoglue.export(TASK, perturb="speech")


def test_a_tracker_that_gives_the_clean_states_loses_only_by_other_values(monkeypatch):
    states = {row.id: dict(row.target) for row in dialoglue.load_task("demo-state").split("test")}

    def clean_states(_, rows):
        return [{"id": row.id, "state": states[unmarked(row.id)]} for row in rows]

    tracker = dialoglue.fit("demo-state", "majority")
    monkeypatch.setattr("dialoglue.runs.evaluation.predictions_of", clean_states)
    speech, values = dialoglue.evaluate(tracker, "demo-state", perturb="speech,values")["perturbed"].values()
    assert speech["changed_rows"] > 0
    assert speech["metrics"]["joint_goal_accuracy"] == 100
    assert values["difference"] == pytest.approx(100 * len(values["flipped"]) / len(states))
    assert values["difference"] > 0
