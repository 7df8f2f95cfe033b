"""The out-of-scope threshold of a task with few validation rows."""

from random import Random
from statistics import fmean

import numpy as np
import pytest

import dialoglue
from dialoglue import Example, Schema, Stage
from dialoglue.models import confidence
from dialoglue.models.confidence import choose_threshold
from dialoglue.models.in_scope import ENOUGH_ROWS, Folds, HeldOut, Scope, Vectors
from helpers.toy_tasks import slot_row, write_card

SCHEMA = Schema("intent", labels=("a", "b", "none"), out_of_scope="none")
QUICK = {"epochs": 1, "min_steps": 0}


def predicted(scores):
    return [{"label": "a", "confidence": 0.9, "in_scope": score} for score in scores]


def held_out(scores):
    return [HeldOut(Example("", ""), score, True) for score in scores]


def made_up_rows(count, seed):
    """Each intent has its own words, of which a few are common and many are rare."""
    random, rows = Random(seed), []
    for number in range(count):
        label = "abcd"[number % 4]
        words = [f"{label}{int(random.paretovariate(0.4))}" for _ in range(5)]
        rows.append(Example(str(number), " ".join(f"{Random(word).getrandbits(24):x}" for word in words), target=label))
    return rows


@pytest.fixture
def used(monkeypatch):
    """The out-of-fold rows of each threshold that is chosen."""
    calls = []

    def watched(*given):
        calls.append(given[-1])
        return choose_threshold(*given)

    monkeypatch.setattr(confidence, "choose_threshold", watched)
    return calls


def rides(kind, places):
    rows = [(f"{verb} to the {place}", verb, place) for verb in ("ride", "walk") for place in places]
    if kind == "slots":
        return [slot_row(text, ("place", place), label=label) for text, label, place in rows]
    return [{"text": text, "label": label} for text, label, _ in rows]


def card_of(folder, kind="intent", places=("park", "dock", "river"), name="toy"):
    off_topic = {"text": "jazz quiz", "label": "none"} | ({"spans": []} if kind == "slots" else {})
    splits = rides(kind, places), rides(kind, ["school"]), [*rides(kind, ["museum"]), off_topic]
    return write_card(folder, kind, *splits, 'out_of_scope = "none"', name)


def test_ten_validation_rows_cost_about_a_point_and_off_topic_texts_are_still_caught():
    schema, costs = Schema("intent", labels=(*"abcd", "none"), out_of_scope="none"), []
    model, new = dialoglue.fit("demo-intents", "tfidf"), made_up_rows(500, "new")
    for seed in range(5):
        model.fit(made_up_rows(200, seed), made_up_rows(10, -1 - seed), schema=schema)
        answers = zip(new, model.predict([row.text for row in new]), strict=True)
        costs.append(fmean(one["label"] == "none" and one["ranking"][0]["label"] == row.target for row, one in answers))
        assert model.predict("who won the quiz")[0]["label"] == "none"
    assert 0.003 < fmean(costs) < 0.015 and max(costs) < 0.03


def test_the_threshold_is_the_first_percentile_of_validation_and_training_rows():
    folded = held_out(np.arange(1, 398) / 1000)
    assert choose_threshold(predicted([0.8, 0.9]), ["a", "a"], "none", folded) == 0.004


def test_one_odd_training_row_does_not_switch_the_threshold_off():
    assert 0.4 < choose_threshold(predicted([0.8] * 10), ["a"] * 10, "none", held_out([0.01] + [0.6] * 99)) < 0.6


def test_a_few_off_topic_rows_do_not_raise_the_threshold_but_enough_rows_do():
    def threshold(count):
        return choose_threshold(
            predicted([0.2] * 4 + [0.9] * count + [0.6] * 5), ["a"] * (4 + count) + ["none"] * 5, "none"
        )

    assert threshold(ENOUGH_ROWS - 5) == 0.2
    assert threshold(ENOUGH_ROWS - 4) == 0.75


def test_training_rows_that_are_more_alike_than_the_validation_rows_are_not_believed():
    validation = predicted([0.5] + [0.95] * 9), ["a"] * 10, "none"
    assert choose_threshold(*validation, held_out([0.9] * 1000)) == choose_threshold(*validation) < 0.35


def test_a_row_is_compared_neither_with_itself_nor_with_a_copy():
    points = {"one": [1, 0, 0], "One!": [1, 0, 0], "two": [0.6, 0.8, 0], "three": [0, 0, 1]}
    train = [Example(text, text, target=label) for text, label in zip(points, "aaab", strict=True)]

    def embed(rows):
        return Vectors(np.array([points[row.text] for row in rows], np.float32))

    folds = Folds.of(Stage(train, train[:1], [], SCHEMA, 0), embed)
    assert [one.in_scope for one in folds.rows] == pytest.approx([0.6, 0.6], abs=1e-3)
    assert not Folds.of(Stage(train, train[:1] * ENOUGH_ROWS, [], SCHEMA, 0), embed).rows


@pytest.mark.parametrize(("spread", "expected"), [(0.9, 0.8), (1 / 2.6, 0.6)])
def test_scores_are_stretched_only_if_fine_tuning_took_the_labels_far_apart(spread, expected):
    tuned = Scope(Vectors(np.eye(2, dtype=np.float32)), ["a", "b"], None)
    assert Folds(held_out([0.8]), spread).after_tuning(tuned)[0].in_scope == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["intent", "slots"])
@pytest.mark.parametrize("recipe", ["tfidf", "probe", "fast"])
def test_every_family_scores_its_training_rows(tmp_path, tiny_encoder, used, kind, recipe):
    chosen = {} if recipe == "tfidf" else {"encoder": tiny_encoder(), "options": {} if recipe == "probe" else QUICK}
    dialoglue.fit(card_of(tmp_path, kind), recipe, **chosen)
    assert len(used[0]) == 6 and all(0 <= one.in_scope < 1 for one in used[0])


def test_tasks_that_share_an_encoder_each_score_their_own_rows(tmp_path, tiny_encoder, used):
    cards = [card_of(tmp_path), card_of(tmp_path, places=("market", "bridge"), name="second")]
    dialoglue.run(cards, encoder=tiny_encoder(), options=QUICK, multitask=True, out=tmp_path / "runs")
    assert sorted(map(len, used)) == [4, 6]


def test_rows_that_a_source_model_trained_on_do_not_pass_for_new(tmp_path, tiny_encoder, used):
    model = dialoglue.fit(card_of(tmp_path), encoder=tiny_encoder(), options=QUICK)
    task = dialoglue.load_task(card_of(tmp_path, places=("park", "dock", "bridge"), name="later"))
    model.fit(task.split("train"), task.split("validation"), schema=task.schema)
    assert [one.row.text for one in used[1]] == ["ride to the bridge", "walk to the bridge"]
