"""On a user's task, no false, unreadable or missing prediction goes free. A benchmark keeps its published metrics."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import dialoglue
from dialoglue.kinds import KINDS
from helpers import schema_guided
from helpers.hosting import Board
from helpers.toy_tasks import dialogue, slot_row, write_lines

TRAIN = [slot_row("to Bern at noon", ("place", "Bern"), ("time", "noon"))]
TEST = [slot_row("to Oslo", ("place", "Oslo")), slot_row("ride to Rome", ("place", "Rome")), slot_row("thanks a lot")]
FALSE_SPANS = {
    "a slot that the test rows lack": {"slot": "time", "start": 0, "end": 2},
    "a slot that the task lacks": {"slot": "mood", "start": 0, "end": 2},
    "a place outside the text": {"slot": "mood", "start": 0, "end": 99},
    "a value that is not in the text": {"slot": "time", "value": "midnight"},
    "no span at all": 7,
}


@pytest.fixture
def card(make_card):
    return make_card("slots", TRAIN, [slot_row("off to Graz", ("place", "Graz"))], TEST)


def answers(task, *fields):
    return [{key: row[key] for key in ("id", *fields)} for row in dialoglue.export(task)]


def with_span(records, span):
    return [record | {"spans": [*record["spans"], span]} for record in records]


@pytest.mark.parametrize("fault", FALSE_SPANS)
def test_a_false_span_in_every_row_lowers_both_f1s_and_fails_the_gates(cli, card, fault):
    right = write_lines(Path("right.jsonl"), answers(card, "spans"))
    wrong = write_lines(Path("wrong.jsonl"), with_span(answers(card, "spans"), FALSE_SPANS[fault]))
    score = cli("score", card, wrong, "--json").json
    assert score["main_metric"] == "f1"
    assert score["metrics"] == pytest.approx({"micro_f1": 100 * 4 / 7, "f1": 100 * 4 / 7})
    assert [cli("score", card, file, "--fail-under", "f1=90").code for file in (right, wrong)] == [0, 1]
    for metric in ([], ["--metric", "f1"]):
        outcome = cli("compare", card, right, wrong, "--fail-if-worse", *metric)
        assert (outcome.code, "Passed" in outcome.err) == (1, False)


def test_f1_shares_the_spans_of_other_slots_among_the_golds_by_size(make_card):
    rows = [slot_row("from Oslo to Rome", ("from", "Oslo"), ("to", "Rome")), slot_row("to Bern", ("to", "Bern"))]
    card = make_card("slots", rows)
    first, second = answers(card, "spans")
    score = dialoglue.score(
        card, [first, *with_span([second | {"spans": []}], FALSE_SPANS["a slot that the task lacks"])]
    )
    f1_from, f1_to = 2 / (2 + 2 / 5), 2 / (3 + 3 / 5)
    assert (score["main_metric"], score["metrics"]["f1"]) == ("f1", pytest.approx(100 * (f1_from + f1_to) / 2))
    assert score["interval"][0] < score["metrics"]["f1"] < score["interval"][1]


def test_many_slots_do_not_hide_a_false_span_of_one_in_every_row(cli, make_card):
    card = make_card("slots", [slot_row(f"take item {n}", (f"slot{n}", f"item {n}")) for n in range(20)])
    given = with_span(answers(card, "spans"), {"slot": "slot0", "start": 0, "end": 4})
    score = dialoglue.score(card, given)
    assert score["interval"][0] < score["metrics"]["f1"] == pytest.approx(100 * 40 / 60)
    assert cli("score", card, write_lines(Path("given.jsonl"), given), "--fail-under", "f1=90").code == 1


def test_compare_sees_false_spans_in_rows_that_were_wrong_already(cli, make_card):
    card = make_card("slots", [slot_row(f"to Bern at {n}", ("place", "Bern"), ("time", str(n))) for n in range(4)])
    places = [row | {"spans": row["spans"][:1]} for row in answers(card, "spans")]
    a = write_lines(Path("a.jsonl"), places)
    b = write_lines(Path("b.jsonl"), with_span(places, {"slot": "time", "start": 0, "end": 2}))
    outcome = cli("compare", card, a, b, "--fail-if-worse")
    assert (outcome.code, "B is worse than A in micro_f1" in outcome.err) == (1, True)


def test_an_unreadable_or_missing_reply_costs_a_span_where_the_gold_has_none(card):
    *found, empty = answers(card, "spans")
    unreadable = empty | {"spans": None, "unreadable": "I cannot say"}
    for given in ([*found, unreadable], found):
        metrics = dialoglue.score(card, given, allow_missing=True)["metrics"]
        assert metrics == pytest.approx({"micro_f1": 80, "f1": 80})


def test_a_benchmark_keeps_its_f1_but_compare_sees_the_false_spans(cli):
    right = write_lines(Path("right.jsonl"), gold := answers("demo-slots", "spans"))
    wrong = write_lines(Path("wrong.jsonl"), with_span(gold, FALSE_SPANS["a slot that the task lacks"]))
    score = cli("score", "demo-slots", wrong, "--json").json
    assert (score["main_metric"], score["metrics"]["f1"]) == ("f1", 100)
    outcome = cli("compare", "demo-slots", right, wrong, "--fail-if-worse")
    assert (outcome.code, "B is worse than A in micro_f1" in outcome.err) == (1, True)


def test_a_users_file_with_a_benchmarks_name_is_a_users_task(make_card):
    task = dialoglue.load_task(make_card("slots", TRAIN, name="demo-slots"))
    assert (task.schema.is_user_task, dialoglue.load_task("demo-slots").schema.is_user_task) == (True, False)


def test_checkpoints_are_chosen_by_the_metric_that_charges(card, tiny_encoder):
    model = dialoglue.fit(card, encoder=tiny_encoder(), options={"epochs": 1, "min_steps": 0})
    gold = dialoglue.load_task(card).split("test")
    given = with_span(answers(card, "spans"), FALSE_SPANS["a slot that the test rows lack"])
    assert model.estimator.score(gold, given) == pytest.approx(100 * 4 / 7)


def test_a_hosted_task_ranks_false_spans_lower(card, tmp_path):
    board = Board(tmp_path / "board", str(card))
    spans = {row["text"]: row["spans"] for row in TEST}
    right = [{"id": row["id"], "spans": spans[row["text"]]} for row in board.rows("toy")]
    board.submit(with_span(right, FALSE_SPANS["a slot that the task lacks"]), "careless", "toy")
    board.submit(right, "careful", "toy")
    assert [(row["team"], row["score"]) for row in board.standings["rows"]] == [("careful", 100), ("careless", 57.14)]


def test_rows_with_nothing_to_find_lead_with_the_share_of_right_rows(make_card):
    card = make_card("slots", TRAIN, test=[slot_row("thanks a lot"), slot_row("goodbye")])
    first, second = answers(card, "spans")
    score = dialoglue.score(card, [first, *with_span([second], FALSE_SPANS["a slot that the test rows lack"])])
    assert (score["main_metric"], score["metrics"]["exact_match"]) == ("exact_match", 50)


def test_a_run_of_intents_alone_is_scored_again_by_its_intents(make_card, tmp_path):
    rows = [
        slot_row(f"{verb} at dock {n}", ("place", f"dock {n}"), label=verb) for verb in ("go", "pay") for n in range(9)
    ]
    card = make_card("slots", rows[:7] + rows[9:16], rows[7::9], rows[8::9])
    (run,) = dialoglue.run(card, "tfidf", out=tmp_path / "runs")["runs"]
    again = dialoglue.score(card, run["dir"])
    assert (again["main_metric"], again["metrics"]["accuracy"], again["interval"]) == ("accuracy", 100, run["interval"])


@pytest.fixture
def label_sets(make_card):
    train = [TRAIN[0] | {"labels": ["go", "wait"]}]
    return make_card("multilabel", train, test=[row | {"labels": ["go"] if row["spans"] else []} for row in TEST])


def test_the_mean_over_labels_charges_for_one_that_the_rows_lack(label_sets):
    given = [row | {"labels": [*row["labels"], "wait"]} for row in answers(label_sets, "labels")]
    assert dialoglue.score(label_sets, given)["metrics"]["macro_f1"] == pytest.approx(100 * 4 / 7)


def test_an_unreadable_or_missing_label_set_costs_a_label_and_a_span(label_sets):
    *found, empty = answers(label_sets, "labels", "spans")
    unreadable = empty | {"labels": None, "unreadable": "I cannot say"}
    for given in ([*found, unreadable], found):
        metrics = dialoglue.score(label_sets, given, allow_missing=True)["metrics"]
        assert [metrics[name] for name in ("micro_f1", "macro_f1", "slot_f1")] == pytest.approx([80, 80, 80])


def test_false_spans_beside_label_sets_break_rows_that_have_no_gold_span(cli, make_card):
    card = make_card("multilabel", [TRAIN[0] | {"labels": ["go"]}], test=[slot_row("off we go", labels=["go"])])
    right = write_lines(Path("right.jsonl"), gold := answers(card, "labels", "spans"))
    wrong = write_lines(Path("wrong.jsonl"), with_span(gold, FALSE_SPANS["a slot that the test rows lack"]))
    assert [cli("compare", card, *pair, "--fail-if-worse").code for pair in ((right, wrong), (wrong, right))] == [1, 0]


def test_an_unreadable_or_missing_state_costs_a_slot_where_the_gold_has_none(make_card):
    card = make_card("state", dialogue("a", {}, {"day": "monday"}))
    empty, filled = answers(card, "state")
    for given in ([empty | {"state": None}, filled], [filled]):
        metrics = dialoglue.score(card, given, allow_missing=True)["metrics"]
        assert (metrics["joint_goal_accuracy"], metrics["slot_f1"]) == (50, pytest.approx(100 * 2 / 3))


def frame_answers(task):
    rows = answers(task, "state", "intents", "requested")
    return [row | {"state": {slot: forms[0] for slot, forms in row["state"].items()}} for row in rows]


@pytest.mark.parametrize(("slot", "joint"), [("Bikes_1-colour", 40), ("colour", 0), ("Taxi_1-colour", 0)])
def test_a_slot_in_no_schema_makes_a_frame_wrong_but_not_on_a_benchmark(tmp_path, slot, joint):
    task = dialoglue.load_task(schema_guided.write_release(tmp_path / "rides"))
    given = [
        row | {"state": row["state"] | {slot: "red"}, "requested": [*row["requested"], slot]}
        for row in frame_answers(task)
    ]
    metrics = dialoglue.score(task, given)["metrics"]
    assert (metrics["joint_goal_accuracy"], metrics["requested_slots_f1"] < 100) == (joint, True)
    official = KINDS["state"].compare(task.split("test"), given, replace(task.schema, is_user_task=False))
    assert official.metrics["joint_goal_accuracy"] == 100


def test_a_tracker_may_keep_the_state_of_a_service_that_the_turn_is_not_about(tmp_path):
    task = schema_guided.write_release(tmp_path / "rides")
    *earlier, last = frame_answers(task)
    given = [*earlier, last | {"state": last["state"] | {"Bikes_1-count": "2"}}]
    assert dialoglue.score(task, given)["metrics"]["joint_goal_accuracy"] == 100


def test_without_a_schema_a_near_miss_earns_nothing(make_card):
    turn = {"dialogue": "a", "text": "ten bikes", "services": ["Bikes"], "intents": {}, "state": {"Bikes-count": "10"}}
    score = dialoglue.score(make_card("state", [turn]), [{"id": "a:0", "state": {"Bikes-count": "100"}}])
    assert score["metrics"]["joint_goal_accuracy"] == 0


def test_no_valid_label_is_a_false_alarm_for_the_positive_one(make_card):
    rows = [{"text": f"mail about {label}", "label": label} for label in ("spam", "work", "home")]
    keys = 'labels = ["home", "spam", "work"]\npositive = "spam"\nmetrics = ["f1"]'
    card = make_card("classification", rows, extra=keys)
    spam, work, _ = answers(card, "label")
    assert dialoglue.score(card, [spam, work | {"label": "???"}], allow_missing=True)["metrics"]["f1"] == 50


def test_a_leaderboard_keeps_runs_of_the_earlier_metrics_apart(card, tmp_path):
    old, _ = dialoglue.run(card, "majority", seeds=2, out=tmp_path / "runs")["runs"]
    stored = json.loads((path := Path(old["dir"], "result.json")).read_text())
    del stored["metrics_version"]
    path.write_text(json.dumps(stored | {"metrics": {"f1": 100, "micro_f1": 90}}))
    rows = dialoglue.leaderboard(tmp_path / "runs")["rows"]
    assert [(row["seeds"], row["notes"]) for row in rows] == [([1], []), ([0], ["metrics:1"])]
