"""Two systems' predictions or runs: the test, what changed, and the gate."""

import json
from pathlib import Path

import pytest
from scipy.stats import binomtest

import dialoglue
from dialoglue.runs.score import store_as_run
from dialoglue.splits import Selection
from dialoglue.splits.sampling import limited
from dialoglue.support.errors import InputError
from helpers.toy_tasks import dialogue, parse_row, slot_row, write_lines

ROWS = 12


@pytest.fixture
def card(make_card):
    return make_card("intent", [{"text": f"text {n}", "label": "ab"[n % 2]} for n in range(ROWS)])


def predicted(card, wrong=(), **keywords):
    rows = enumerate(dialoglue.export(card, **keywords))
    return [{"id": row["id"], "label": "ba"[n % 2] if n in wrong else row["label"]} for n, row in rows]


def written(name, records):
    return write_lines(Path(f"{name}.jsonl"), records)


def test_four_differing_rows_prove_nothing(card):
    result = dialoglue.compare(card, predicted(card), predicted(card, range(4)))
    assert result["p_value"] == pytest.approx(0.125) == binomtest(0, 4).pvalue
    assert result["interval"][0] < 0 < result["difference"] < result["interval"][1]


def test_what_broke_and_was_mended_is_counted_by_label(card):
    result = dialoglue.compare(card, predicted(card, [0, 1, 3]), predicted(card, [0, 2, 4, 5]))
    assert result["by_label"] == [{"label": "a", "broke": 2, "mended": 0}, {"label": "b", "broke": 1, "mended": 2}]


def test_the_intents_of_a_joint_task_are_compared_and_gated_too(cli, make_card):
    card = make_card(
        "slots", [slot_row(f"go to dock {n}", ("place", f"dock {n}"), label="ab"[n % 2]) for n in range(8)]
    )
    gold = dialoglue.export(card)
    swapped = [{"id": row["id"], "spans": row["spans"], "label": "b" if row["label"] == "a" else "a"} for row in gold]
    command = "compare", card, written("a", gold), written("b", swapped)
    result = cli(*command, "--json").json
    (intents,) = result["also"]
    assert (result["difference"], result["p_value"]) == (0, 1)
    assert (intents["metric"], intents["a"]["mean"], intents["b"]["mean"]) == ("accuracy", 100, 0)
    assert intents["p_value"] == pytest.approx(2 / 2**8)
    assert [cli(*command, "--fail-if-worse", *more).code for more in ([], ["--metric", "f1"])] == [1, 0]
    with pytest.raises(InputError, match="B give no accuracy"):
        dialoglue.compare(card, gold, [{"id": row["id"], "spans": []} for row in gold], metric="accuracy")


EACH_KIND = {
    "intent": ([{"text": f"t {n}", "label": "xy"[n % 2]} for n in range(6)], {"label": "y"}, ["x"]),
    "classification": ([{"text": f"t {n}", "label": "xy"[n % 2]} for n in range(6)], {"label": "y"}, ["x"]),
    "multilabel": ([{"text": f"t {n}", "labels": ["x", "y"]} for n in range(6)], {"labels": ["y"]}, ["x"]),
    "slots": ([slot_row(f"at {n}", ("x", str(n))) for n in range(6)], {"spans": []}, ["x"]),
    "state": ([row for n in "abc" for row in dialogue(n, {"x": "1"}, {"x": "2"})], {"state": {}}, ["x"]),
    "parse": ([parse_row(f"[IN:GO at [SL:X {n} ] ]") for n in range(6)], {"parse": "[IN:GO at 0 ]"}, ["SL:X"]),
    "regression": ([{"text": f"t {n}", "score": n} for n in range(6)], {"score": 5}, []),
    "choice": (
        [{"text": f"t {n}", "question": "which", "choices": ["p", "q"], "answer": "p"} for n in range(6)],
        {"answer": "q"},
        [],
    ),
}


@pytest.mark.parametrize("kind", EACH_KIND)
def test_every_kind_is_compared_in_each_of_its_metrics_and_as_a_model(cli, make_card, kind):
    rows, error, labels = EACH_KIND[kind]
    card = make_card(kind, rows)
    gold = dialoglue.export(card)
    worse = [gold[0] | error, *gold[1:]]
    for metric, value in dialoglue.score(card, worse)["metrics"].items():
        result = dialoglue.compare(card, gold, worse, metric=metric)
        assert (result["metric"], result["b"]["mean"], result["p_value"]) == (metric, value, 1)
        assert result["interval"][0] <= 0 <= result["difference"] <= result["interval"][1]
    assert result["by_label"] == [{"label": label, "broke": 1, "mended": 0} for label in labels]
    for form in ("table", "markdown"):
        outcome = cli("compare", card, written("a", gold), written("b", worse), "--fail-if-worse", "--format", form)
        assert (outcome.code, "A is better on 1 row" in outcome.out) == (1, True)
    (run,) = dialoglue.run(card, "majority")["runs"]
    result = dialoglue.compare(card, Path(run["dir"], "model"), gold, keep_seen=True)
    on_train = dialoglue.compare(card, *[Path(run["dir"], "model")] * 2, split="train", keep_seen=True)
    assert (result["a"]["mean"], on_train["seen_rows"]) == (run["metrics"][run["main_metric"]], 6)


def test_frames_are_compared_in_all_their_parts_and_less_sensitivity_is_better(cli, make_card):
    frame = {"turn": 0, "text": "hi", "services": ["Bikes"], "intents": {"Bikes": "Rent"}, "state": {"Bikes-day": "x"}}
    card = make_card("state", [frame | {"dialogue": f"{n}@{v}", "wording": v} for n in "ab" for v in ("v1", "v2")])
    gold = dialoglue.export(card)
    files = written("a", gold), written("b", [gold[0] | {"state": {}, "intents": {}}, *gold[1:]])
    also = {one["metric"]: one["difference"] for one in cli("compare", card, *files, "--json").json["also"]}
    assert also == {"active_intent_accuracy": 25, "requested_slots_f1": 0}
    flags = "--metric", "schema_sensitivity", "--fail-if-worse"
    assert [cli("compare", card, *pair, *flags).code for pair in (files, files[::-1])] == [1, 0]


def test_a_metric_without_a_paired_test_is_refused_as_that(card):
    sure = [row | {"confidence": 0.5 + n / 100} for n, row in enumerate(predicted(card, [0]))]
    with pytest.raises(InputError, match="calibration_error has no paired test"):
        dialoglue.compare(card, sure, sure, metric="calibration_error")


@pytest.mark.parametrize(("wrong", "code"), [([], 0), ([5], 0), ([1, 2], 1)])
def test_the_gate_fails_only_if_the_second_is_lower(cli, card, wrong, code):
    files = written("old", predicted(card, [0])), written("new", predicted(card, wrong))
    outcome = cli("compare", card, *files, "--fail-if-worse")
    assert (outcome.code, "gain of B" in outcome.out, "candidate B is new.jsonl" in outcome.err) == (code, True, True)


def test_predictions_are_read_as_score_reads_them(cli, card):
    loud = [{"id": row["id"], "one": row["label"].upper(), "other": "a"} for row in predicted(card)]
    command = "compare", card, written("loud", loud), "loud.jsonl", "--json", "--prediction-column"
    assert cli(*command, "one", "--normalize").json["a"]["mean"] == 100
    assert cli(*command, "other").json["b"]["mean"] == 50


def test_shared_rows_are_taken_only_when_asked(cli, card):
    command = "compare", card, written("a", predicted(card, [0, 5])[:9]), written("b", predicted(card)[1:])
    assert "--shared-rows" in cli(*command).err
    outcome = cli(*command, "--shared-rows", "--json")
    assert (outcome.json["rows"], outcome.json["left_out"], outcome.json["difference"]) == (8, 4, -12.5)
    assert "counted as wrong" not in outcome.err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--metric acuracy", "accuracy"),
        ("--keep-seen", "--keep-seen has no effect"),
        ("--shared-rows --allow-missing", "Give only one"),
        ("--json --format markdown", "--format"),
    ],
)
def test_bad_flags_are_refused(cli, card, flags, cause):
    outcome = cli("compare", card, written("a", predicted(card)), "a.jsonl", "--fail-if-worse", *flags.split())
    assert (outcome.code, cause in outcome.err) == (2, True)


def test_markdown_keeps_users_text_as_text(cli, make_card):
    card = make_card("intent", [{"text": "<img> | [x]\nmore", "label": "*a*"}, {"text": "hi", "label": "b"}])
    gold = dialoglue.export(card)
    files = written("a", gold), written("b", [row | {"label": "b"} for row in gold])
    page = cli("compare", card, *files, "--format", "markdown").out
    assert r"| \*a\* | 1 | 0 |" in page and r"\<img\> \| \[x\] more" in page


def test_a_limit_draws_the_same_rows_for_every_seed(cli):
    cli("run", "demo-intents", "--model", "tfidf", "--shots", "2", "--seeds", "3", "--limit", "6")
    cli("run", "demo-intents", "--model", "majority")
    command = "compare", "demo-intents", *sorted(Path("runs/demo-intents").iterdir()), "--json"
    assert "--limit 6" in cli(*command, "--limit", "9").err
    for flags in ([], ["--limit", "6"], ["--shared-rows"]):
        result = cli(*command, *flags).json
        assert (result["rows"], len(result["b"]["scores"])) == (6, 3)


def test_a_run_whose_seed_drew_the_limits_rows_is_reported_but_not_scored_again(cli, card):
    task = dialoglue.load_task(card)
    drawn = limited(task, task.split("test"), 3, 4)
    assert {row.id for row in drawn} != {row["id"] for row in dialoglue.export(card, limit=4, seed=3)}
    others = frozenset(row.id for row in task.split("test") if row not in drawn)
    records = [{"id": row.id, "label": "a"} for row in drawn]
    run = store_as_run(Selection(task, seed=3, excluded=others), records, "old", Path("runs"))
    path = run.folder / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"limit": 4, "left_out_ids": []}))
    assert "old" in cli("report", "runs").out
    refusal = cli("score", card, run.dir, "--limit", 4, "--seed", 3)
    assert refusal.code == 2 and "each seed drew its own rows" in refusal.err
