"""A stored model on new data, and the gates of a pipeline."""

from pathlib import Path

import pytest

import dialoglue
from dialoglue import Setting
from helpers.toy_tasks import write_lines

NEW = [
    {"text": "where can I park this thing", "label": "find_dock"},
    {"text": "do you sell ice cream", "label": "snacks"},
]


@pytest.fixture
def model(cli):
    return cli("run", "demo-intents", "--model", "tfidf", "--refit", "--json").json["runs"][0]["dir"]


@pytest.fixture
def week(cli):
    """Two new rows, and three that the model has trained on, as someone typed them again."""
    old = [{"text": f" {row['text'].upper()}", "label": row["label"]} for row in dialoglue.export("demo-intents")[:3]]
    return write_lines(Path("week.jsonl"), [row | {"split": "test"} for row in NEW + old])


def test_seen_rows_are_left_out_and_counted_and_lacking_labels_are_named(cli, model, week):
    outcome = cli("evaluate", model, week, "--json")
    result = outcome.json
    assert (result["rows"], result["seen_rows"], result["metrics"]["accuracy"]) == (2, 3, 50)
    assert (result["unknown_labels"], "snacks" in outcome.err, "left-out:3" in result["signature"]) == (
        ["snacks"],
        True,
        True,
    )
    assert dialoglue.score(week, dialoglue.export(week)).keys() <= result.keys()
    kept = cli("evaluate", model, week, "--keep-seen", "--json").json
    assert (kept["rows"], kept["seen_rows"], kept["metrics"]["accuracy"], "seen:3" in kept["signature"]) == (
        5,
        3,
        80,
        True,
    )


@pytest.mark.parametrize("task", ["demo-intents", "demo-slots", "demo-state"])
def test_on_its_own_task_a_model_scores_what_its_run_did(cli, task):
    (run,) = dialoglue.run(task, "majority")["runs"]
    assert dialoglue.evaluate(run["dir"], task)["metrics"] == run["metrics"]
    everything = dialoglue.evaluate(run["dir"], task, split="all")
    assert everything["seen_rows"] == run["data"]["train"]["rows"]


def test_a_model_remembers_its_source_and_added_examples_through_a_save(cli, week, tiny_encoder):
    options = {"epochs": 1, "min_steps": 0, "head": "examples"}
    model = dialoglue.fit("demo-intents", setting=Setting(target="riding"), encoder=tiny_encoder(), options=options)
    model.add_examples(NEW[1])
    for _ in range(2):
        model.save("saved")
    assert dialoglue.evaluate("saved", "demo-intents", split="train")["seen_rows"] == 40
    assert dialoglue.evaluate("saved", week)["seen_rows"] == 1


def test_a_model_without_a_record_says_so(cli, model, week):
    Path(model, "model", "seen-texts.safetensors").unlink()
    outcome = cli("evaluate", model, week, "--json")
    assert (outcome.json["seen_rows"], outcome.json["rows"], "not known" in outcome.err) == (None, 5, True)


@pytest.mark.parametrize(("task", "cause"), [("demo-slots", "of the kind intent"), ("demo-intents", "--keep-seen")])
def test_data_that_cannot_be_scored_is_refused(cli, model, task, cause):
    outcome = cli("evaluate", model, task)
    assert (outcome.code, cause in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("gate", "code"), [("accuracy=50", 0), ("accuracy=50.01", 1), ("acuracy=1", 2), ("accuracy", 2)]
)
def test_a_gate_sets_the_exit_status_after_the_result_is_printed(cli, model, week, gate, code):
    outcome = cli("evaluate", model, week, "--fail-under", "macro_f1=0", "--fail-under", gate)
    assert (outcome.code, "accuracy: 50.00" in outcome.out) == (code, code < 2)


def test_a_runs_gate_is_checked_before_training_and_applies_where_its_metric_is(cli):
    command = "run", "demo-intents", "demo-state", "--model", "majority", "--fail-under"
    assert (cli(*command, "exact_match=5").code, Path("runs").exists()) == (2, False)
    assert cli(*command, "accuracy=12.5").code == 0
    failed = cli(*command, "accuracy=13")
    assert (failed.code, "demo-intents, majority, full: accuracy is 12.50, under 13" in failed.err) == (1, True)


def test_markdown_keeps_users_text_as_text(cli, model):
    data = write_lines(Path("odd.jsonl"), [{"text": "hi", "label": "<b>|x", "split": "test"}])
    page = cli("evaluate", model, data, "--format", "markdown").out
    assert ("| accuracy | 0.00 |" in page, r"\<b\>\|x" in page) == (True, True)


def test_score_has_gates_too(cli):
    cli("export", "demo-slots", "-o", "gold.jsonl")
    codes = [
        cli("score", "demo-slots", "gold.jsonl", "--fail-under", gate).code for gate in ("f1=100", "f1=101", "x=1")
    ]
    assert codes == [0, 1, 2]


def test_a_gate_holds_for_each_of_two_tasks_with_one_name(cli):
    for language, last in (("en", "rent"), ("de", "park")):
        (folder := Path(language, "data")).mkdir(parents=True)
        for split, labels in (("train", ["rent", "rent", "park"]), ("validation", ["rent"]), ("test", ["rent", last])):
            rows = [f"{language} {split} {number},{label}" for number, label in enumerate(labels)]
            (folder / f"{split}.csv").write_text("\n".join(["text,label", *rows]))
    assert cli("run", "en/data", "de/data", "--model", "majority", "--fail-under", "accuracy=70").code == 1
