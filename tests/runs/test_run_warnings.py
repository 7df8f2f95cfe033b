"""What `run`, `evaluate` and `compare` say of a model that lacks a part or a label, or has met the rows."""

from pathlib import Path

import pytest

import dialoglue
from dialoglue import InputError, Setting
from dialoglue.leakage.screening import screening_of
from dialoglue.splits import Selection
from helpers.bike_places import OFF_TOPIC, PLACES, QUICK, WORDINGS, card_of, rows_of
from helpers.toy_tasks import slot_row, write_lines


def said(result, words):
    return [warning for warning in result["warnings"] if words in warning]


def label_sets(places):
    return [{"text": r["text"], "labels": [r["label"]], "spans": r["spans"]} for r in rows_of("slots", places)]


@pytest.mark.parametrize(
    ("kind", "part", "metric"), [("slots", "label", "accuracy"), ("multilabel", "spans", "slot_f1")]
)
def test_a_candidate_without_a_part_that_the_baseline_has_fails_the_gate(cli, make_card, kind, part, metric):
    card = make_card(kind, rows_of(kind, PLACES) if kind == "slots" else label_sets(PLACES))
    whole = write_lines(Path("a.jsonl"), gold := dialoglue.export(card))
    less = write_lines(Path("b.jsonl"), [{key: row[key] for key in row if key != part} for row in gold])
    failed = cli("compare", card, whole, less, "--fail-if-worse", "--format", "markdown")
    assert (failed.code, f"B has no {metric}" in failed.err, "**B has no" in failed.out) == (1, True, True)
    assert dialoglue.compare(card, whole, less)["b_lacks"] == [metric]
    assert cli("compare", card, whole, less, "--fail-if-worse", "--metric", "micro_f1").code == 0
    assert cli("compare", card, less, whole, "--fail-if-worse").code == 0


def test_a_row_without_an_intent_is_wrong_where_others_have_one(tmp_path):
    gold = dialoglue.export(card := card_of(tmp_path, "slots"))
    some = [gold[0], *({"id": row["id"], "spans": row["spans"]} for row in gold[1:])]
    assert len(dialoglue.compare(card, gold, some)["differing"]) == len(gold) - 1


def test_rows_with_no_label_do_not_bring_their_like_into_scope(make_card):
    card = make_card("multilabel", rows_of("multilabel", PLACES) + [{"text": text, "labels": []} for text in OFF_TOPIC])
    known, outside = dialoglue.fit(card, "tfidf").predict(["rent a bike at the park", OFF_TOPIC[0]])
    assert (known["in_scope"] > 0.8, outside["in_scope"] < 0.2, outside["labels"]) == (True, True, [])


def test_a_fallback_among_several_intents_is_no_label(cli):
    intents = {"rent": "rent one", "rent+pay": "rent and pay", "out_of_scope": "jazz quiz"}
    lines = (f"- intent: {name}\n  examples: |\n    - {text}\n" for name, text in intents.items())
    Path("nlu.yml").write_text("nlu:\n" + "".join(lines))
    Path("bot.toml").write_text('data = "nlu.yml"\nkind = "multilabel"')
    outcome = cli("export", "bot.toml", "--split", "all")
    assert {row["text"]: row["labels"] for row in outcome.records}["jazz quiz"] == []
    assert "'out_of_scope' as an empty list of labels" in outcome.err


def test_a_sweeps_winner_keeps_its_warning_and_compare_repeats_it(cli, tmp_path):
    card = card_of(tmp_path, "intent")
    plain = dialoglue.run(card, "majority", split="validation")["runs"][0]["dir"]
    (winner,) = dialoglue.run(card, "tfidf", split="validation", sweep={"inverse_penalty": [1, 30]})["runs"]
    assert (len(said(winner, "flatters")), "flatters" in Path(winner["dir"], "result.json").read_text()) == (1, True)
    for side in (winner["dir"], Path(winner["dir"], "predictions.jsonl")):
        assert "won a sweep" in cli("compare", card, plain, side, "--split", "validation", "--format", "markdown").out
    assert not said(dialoglue.compare(card, plain, plain, split="validation"), "flatters")


@pytest.mark.parametrize(("kind", "metric"), [("multilabel", "micro_f1"), ("slots", "accuracy")])
def test_a_batch_that_looks_like_plain_intents_is_read_as_the_models_kind(cli, tmp_path, kind, metric):
    run = dialoglue.run(card_of(tmp_path, kind), "majority")["runs"][0]["dir"]
    batch = rows_of("multilabel" if kind == "multilabel" else "intent", ["zoo"])
    week = write_lines(Path("week.jsonl"), batch)
    score = cli("evaluate", run, week, "--split", "all", "--fail-under", f"{metric}=30", "--json").json
    assert (score["kind"], score["main_metric"], score["rows"]) == (kind, metric, 3)
    compared = dialoglue.compare(week, run, dialoglue.fit(card_of(tmp_path, kind), "tfidf"), split="all")
    assert (compared["metric"], compared["b"]["mean"]) == (metric, 100)
    Path("week.toml").write_text('data = "week.jsonl"\nkind = "intent"')
    assert "of its own kind" in cli("evaluate", run, "week.toml", "--split", "all").err


def test_a_batch_with_spans_and_one_label_a_row_keeps_its_spans(tmp_path, make_card):
    model = dialoglue.fit(make_card("multilabel", label_sets(PLACES)), "majority")
    week = write_lines(tmp_path / "week.jsonl", label_sets(["zoo"]))
    assert dialoglue.evaluate(model, week, split="all")["metrics"]["slot_f1"] == 0


def test_the_out_of_scope_label_is_known_only_to_a_model_that_gives_it(tmp_path):
    plain = dialoglue.fit(card_of(tmp_path, "intent"), "tfidf")
    card = card_of(tmp_path, "intent", out_of_scope=True)
    assert dialoglue.evaluate(plain, card)["unknown_labels"] == ["none"]
    assert dialoglue.evaluate(dialoglue.fit(card, "tfidf"), card)["unknown_labels"] == []


@pytest.mark.parametrize("recipe", ["tfidf", "fast", "bert"])
def test_intents_that_the_shots_miss_are_warned_of_and_unknown(tmp_path, tiny_encoder, recipe):
    card = card_of(tmp_path, "slots")
    seed, learnt = next(
        (seed, labels)
        for seed in range(9)
        if len(labels := {r["label"] for r in dialoglue.export(card, "train", setting=Setting(shots=2), seed=seed)})
        == 2
    )
    chosen = {} if recipe == "tfidf" else {"encoder": tiny_encoder(), "options": QUICK}
    (run,) = dialoglue.run(card, recipe, setting=Setting(shots=2), seed=seed, out=tmp_path / "runs", **chosen)["runs"]
    (missed,) = WORDINGS.keys() - learnt
    assert said(run, f"leaves 1 label without a training row: {missed}.")
    assert dialoglue.evaluate(run["dir"], card)["unknown_labels"] == [missed]


def test_a_label_that_only_the_card_describes_outlasts_folds_and_refit(make_card):
    card = make_card("multilabel", rows_of("multilabel", PLACES), extra='descriptions.lost = "I lost something"')
    task = dialoglue.load_task(card)
    for stage in (
        Selection(task).protocol.final_stage(),
        screening_of(Selection(task, split="all", folds=2, fold=0)).stage(),
    ):
        assert ("lost" in stage.schema.labels, stage.schema.descriptions["lost"]) == (True, "I lost something")


def test_a_model_of_intents_alone_leads_with_accuracy_and_says_why(tmp_path):
    card, out = card_of(tmp_path, "slots"), tmp_path / "runs"
    (run,) = dialoglue.run(card, "tfidf", folds=2, out=out)["runs"]
    (other,) = dialoglue.run(card, "majority", folds=2, out=out)["runs"]
    model = dialoglue.fit(card, "tfidf")
    assert run["folds"] == [100, 100]
    both = dialoglue.compare(card, run["dir"], run["dir"]), dialoglue.compare(card, model, model)
    for result in (run, dialoglue.evaluate(model, card), *both):
        assert (result["main_metric"], bool(said(result, "no spans"))) == ("accuracy", True)
    mixed = dialoglue.compare(card, other["dir"], run["dir"])
    assert (mixed["metric"], len(said(mixed, "no spans"))) == ("f1", 1)
    assert [row["main_metric"] for row in dialoglue.leaderboard(out)["rows"]] == ["f1", "accuracy"]


def test_example_driven_intents_are_refused_on_a_joint_task_with_the_way_out(tmp_path):
    card = card_of(tmp_path, "slots")
    for recipe, options in (("bert-example", None), ("fast", {"head": "examples"})):
        with pytest.raises(InputError, match='kind = "intent"'):
            dialoglue.fit(card, recipe, options=options)
    with pytest.raises(InputError, match="this one is of the kind slots"):
        dialoglue.fit(card, "tfidf").add_examples(slot_row("hi", label="greet"))
    data = write_lines(tmp_path / "joint.jsonl", rows_of("slots", PLACES))
    (tmp_path / "alone.toml").write_text(f'data = "{data.name}"\nkind = "intent"')
    assert dialoglue.load_task(tmp_path / "alone.toml").schema.labels == tuple(sorted(WORDINGS))


def test_validation_rows_are_scored_only_when_they_are_asked_for(tmp_path):
    card = card_of(tmp_path, "intent")
    run = dialoglue.run(card, "tfidf", split="validation", out=tmp_path / "runs")["runs"][0]["dir"]
    score = dialoglue.evaluate(run, card, split="all")
    assert (score["rows"], score["seen_rows"], score["validated_rows"]) == (6, 12, 6)
    for side in (run, Path(run, "model")):
        assert dialoglue.compare(card, side, side, split="validation")["rows"] == 6
    assert not said(dialoglue.evaluate(run, card), "validated")
