"""`in_scope`, calibrated confidences, and the intents of joint tasks."""

from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import matthews_corrcoef, roc_auc_score

import dialoglue
from benchmarks.results.stored import figures_of
from benchmarks.studies import hint3_platforms
from dialoglue.kinds import KINDS
from dialoglue.models import in_scope
from dialoglue.models.confidence import Calibration, abstaining, apply_threshold, choose_threshold
from dialoglue.models.estimator import rank_labels
from helpers.asserts import assert_holds
from helpers.bike_places import OFF_TOPIC, QUICK, card_of


@pytest.mark.parametrize("kind", ["intent", "slots", "multilabel"])
@pytest.mark.parametrize("recipe", ["tfidf", "probe", "fast", "bert"])
def test_every_family_tells_the_familiar_and_stores_that(tmp_path, tiny_encoder, kind, recipe):
    chosen = {} if recipe == "tfidf" else {"encoder": tiny_encoder(), "options": {} if recipe == "probe" else QUICK}
    model = dialoglue.fit(card_of(tmp_path, kind), recipe, **chosen)
    texts = ["rent a bike at the park", OFF_TOPIC[0], " "]
    known, unknown, blank = predictions = model.predict(texts)
    assert 1 >= known["in_scope"] > max(unknown["in_scope"], 0.8)
    assert (blank["in_scope"], blank.get("label_confidence", 0)) == (0, 0)
    assert model.calibration is not None
    model.save(tmp_path / "model")
    assert dialoglue.load(tmp_path / "model").predict(texts) == predictions


@pytest.mark.parametrize("kind", ["intent", "slots"])
def test_off_topic_rows_are_rejected_without_an_example_of_one(tmp_path, kind):
    card = card_of(tmp_path, kind, out_of_scope=True)
    (run,) = dialoglue.run(card, "tfidf", refit=True, out=tmp_path / "runs")["runs"]
    assert [run["metrics"][name] for name in ("out_of_scope_recall", "in_scope_accuracy", "mcc")] == [100] * 3
    assert run["metrics"]["out_of_scope_auroc"] == 100
    stored = dialoglue.load(run["dir"])
    assert (stored.threshold, stored.calibration is None) == (run["training"]["out_of_scope_threshold"], False)
    dialoglue.write_report(tmp_path / "runs", tmp_path / "report.html")
    assert "Choose a threshold on validation rows" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_folds_and_evaluate_score_confidences(tmp_path):
    card = card_of(tmp_path, "slots", out_of_scope=True)
    (run,) = dialoglue.run(card, "tfidf", folds=2, out=tmp_path / "runs")["runs"]
    for score in (run, dialoglue.evaluate(dialoglue.fit(card, "tfidf"), card)):
        assert {"calibration_error", "out_of_scope_auroc", "intent_macro_f1"} <= score["metrics"].keys()
        assert score["tables"]["coverage"][0] == {
            "threshold": 0,
            "coverage": 100,
            "accuracy": score["metrics"]["accuracy"],
        }


def test_at_zero_shots_the_intents_names_are_what_is_in_scope(tmp_path, tiny_encoder):
    setting, options = dialoglue.Setting(target="billing", shots=0), QUICK | {"source_max_steps": 1}
    (run,) = dialoglue.run("demo-intents", encoder=tiny_encoder(), options=options, setting=setting, out=tmp_path)[
        "runs"
    ]
    model = dialoglue.load(run["dir"])
    named, other = model.predict([model.schema.labels[0].replace("_", " "), OFF_TOPIC[0]])
    assert named["in_scope"] == pytest.approx(1, abs=1e-3)
    assert other["in_scope"] < 0.9


def test_an_added_example_comes_into_scope(tmp_path, tiny_encoder):
    model = dialoglue.fit(card_of(tmp_path, "intent"), encoder=tiny_encoder(), options=QUICK | {"head": "examples"})
    before = model.predict(OFF_TOPIC[0])[0]["in_scope"]
    model.add_examples({"text": OFF_TOPIC[0], "label": "new"})
    assert before < 0.9 < model.predict(OFF_TOPIC[0])[0]["in_scope"]


def test_a_model_of_intents_alone_says_so_and_is_swept_by_accuracy(tmp_path):
    outcome = dialoglue.run(card_of(tmp_path, "slots"), "tfidf", sweep={"inverse_penalty": [1, 30]}, out=tmp_path / "r")
    assert [row["validation"] for row in outcome["sweep"]] == [100, 100]
    assert (outcome["runs"][0]["metrics"]["f1"], outcome["runs"][0]["main_metric"]) == (0, "accuracy")
    assert "predicts intents and no spans" in outcome["runs"][0]["warnings"][0]
    with pytest.raises(dialoglue.InputError, match="predicts intents, and demo-slots has none"):
        dialoglue.run("demo-slots", "tfidf", out=tmp_path / "r")


def test_an_audit_by_a_model_of_intents_suspects_no_span(tmp_path):
    report = dialoglue.audit(card_of(tmp_path, "slots"), model="tfidf")
    assert report["suspects"] == []
    assert any("predicts no spans" in message for message in report["warnings"])


def test_a_threshold_keeps_a_sure_intent_beside_a_doubtful_span():
    spans = [{"slot": "place", "start": 0, "end": 1, "confidence": 0.4}]
    prediction = {"spans": spans, "label": "rent", "confidence": 0.4, "ranking": [{"label": "rent", "score": 0.95}]}
    assert abstaining(KINDS["slots"], [prediction], 0.9)[0] == prediction | {"abstained": False}
    assert abstaining(KINDS["slots"], [prediction], 0.99)[0] == prediction | {"abstained": True, "label": None}


def test_a_model_with_another_ones_scope_file_is_refused(tmp_path):
    dialoglue.fit(card_of(tmp_path, "intent"), "tfidf").save(tmp_path / "one")
    dialoglue.fit("demo-intents", "tfidf").save(tmp_path / "other")
    (tmp_path / "other" / in_scope.SCOPE_FILE).replace(tmp_path / "one" / in_scope.SCOPE_FILE)
    with pytest.raises(dialoglue.InputError, match="incomplete or damaged"):
        dialoglue.load(tmp_path / "one")


def test_a_large_training_set_keeps_its_rare_intents_as_references(monkeypatch):
    monkeypatch.setattr(in_scope, "MOST_REFERENCES", 10)
    rows = [dialoglue.Example("", "", target=label) for label in "a" * 50 + "b" * 2 + "c" * 30]
    assert "".join(in_scope.reference_rows(rows, dialoglue.Schema("intent"))[1]) == "aaaabbcccc"


def test_the_threshold_costs_a_point_of_accuracy():
    predictions = [{"label": "a", "confidence": 0.9, "in_scope": (row + 1) / 1000} for row in range(1000)]
    threshold = choose_threshold(predictions, ["a"] * 1000, "none")
    assert sum(apply_threshold(one, threshold, "none")["label"] == "none" for one in predictions) in (9, 10)


def test_calibration_mends_an_overconfident_model():
    random = np.random.RandomState(0)
    logits = random.normal(size=(3000, 4)) * 2
    truth = (logits + random.gumbel(size=logits.shape)).argmax(1)
    predictions = rank_labels(4 * logits, "0123", 4)
    right = np.array([one["label"] == str(label) for one, label in zip(predictions, truth, strict=True)])
    calibration = Calibration.fitted(predictions[:1500], right[:1500], 4, None)
    before, after = (
        np.mean([change(one)["confidence"] for one in predictions[1500:]]) for change in (dict, calibration.applied)
    )
    assert abs(after - right[1500:].mean()) < 0.03 < 0.15 < before - right[1500:].mean()


@given(st.lists(st.floats(-9, 9), min_size=3, max_size=3), st.floats(0.1, 3), st.floats(-4, 4))
def test_a_calibrated_ranking_keeps_its_order_and_its_sum(logits, slope, bias):
    (raw,) = rank_labels([logits], "abc", 3)
    new = Calibration(slope=slope, bias=bias, usual_in_scope=0, chance=1 / 3, out_of_scope=None).applied(raw)
    scores = [entry["score"] for entry in new["ranking"]]
    assert (new["label"], new["confidence"], scores) == (raw["label"], scores[0], sorted(scores, reverse=True))
    assert sum(scores) == pytest.approx(1, abs=0.01)


@pytest.fixture
def scored(make_card):
    def score(truth, predictions):
        card = make_card("intent", [{"text": "x", "label": label} for label in truth], extra='out_of_scope = "o"')
        return dialoglue.score(card, [{"id": f"test-{row}", **one} for row, one in enumerate(predictions)])

    return score


def test_the_metrics_are_scikit_learns(scored):
    random = Random(0)
    truth = random.choices("abo", k=200)
    given = [label if random.random() < 0.6 else random.choice("ab") for label in truth]
    scores = [round(random.random() * (0.6 if label == "o" else 1), 1) for label in truth]
    metrics = scored(truth, [{"label": a, "in_scope": b} for a, b in zip(given, scores, strict=True)])["metrics"]
    rejected = [["o" if b < t / 10 else a for a, b in zip(given, scores, strict=True)] for t in range(10)]
    assert metrics["mcc"] == pytest.approx(100 * matthews_corrcoef(truth, given))
    assert metrics["best_mcc_in_hindsight"] == pytest.approx(100 * max(matthews_corrcoef(truth, r) for r in rejected))
    assert metrics["out_of_scope_auroc"] == pytest.approx(100 * roc_auc_score([x != "o" for x in truth], scores))


def test_thresholds_below_a_models_own_are_tried_too(scored):
    raw = [{"label": "a", "confidence": 0.9, "in_scope": s, "ranking": [{"label": "a"}]} for s in (0.8, 0.45, 0.2)]
    metrics = scored("aao", [apply_threshold(one, 0.6, "o") for one in raw])["metrics"]
    assert (metrics["mcc"], metrics["best_mcc_in_hindsight"]) == pytest.approx((50, 100))


def test_calibration_error_and_coverage_by_hand(scored):
    score = scored("aaao", [{"label": a, "confidence": b} for a, b in zip("aabb", (0.9, 0.9, 0.9, 0.5), strict=True)])
    assert score["metrics"]["calibration_error"] == pytest.approx(100 * (0.7 + 0.5) / 4)
    by_threshold = {row["threshold"]: (row["coverage"], row["accuracy"]) for row in score["tables"]["coverage"]}
    assert [by_threshold[least] for least in (0.5, 0.9, 0.95)] == [(100, 50), (75, 200 / 3), (0, None)]


@pytest.mark.parametrize("odd", [{}, {"confidence": 87}])
def test_confidences_are_scored_only_if_every_row_has_one(scored, odd):
    score = scored("ao", [{"label": "a", "confidence": 0.9}, {"label": "a", **odd}])
    assert not {"calibration_error", "out_of_scope_auroc"} & score["metrics"].keys()
    assert "not a number from 0 to 1 in 1 row of 2" in score["warnings"][0]


@pytest.mark.parametrize(("column", "is_taken"), [("predicted_node_score", True), ("Prob", True), ("score", False)])
def test_a_platforms_confidence_is_found_by_its_name(make_card, tmp_path, column, is_taken):
    card = make_card("intent", [{"text": "x", "label": label} for label in "ab"])
    (tmp_path / "theirs.csv").write_text(f"id,label,predicted_node,{column}\ntest-0,a,a,0.8\ntest-1,b,a,0.2\n")
    error = dialoglue.score(card, tmp_path / "theirs.csv")["metrics"].get("calibration_error")
    assert error == (pytest.approx(20) if is_taken else None)


def test_the_platforms_score_what_hint3_published(unpacked_glue):
    scores = hint3_platforms.scores(unpacked_glue / "formats" / "hint3-systems")
    best = [max(one["best_mcc_in_hindsight"] for one in platforms.values()) for platforms in scores.values()]
    assert best == pytest.approx([63.8, 60.3, 42.5], abs=0.05)
    assert_holds(scores, figures_of("hint3-platforms")["tasks"], "the stored scores")
