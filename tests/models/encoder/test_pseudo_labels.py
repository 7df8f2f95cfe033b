"""Choosing and weighting pseudo-labels, on vectors whose right answer is known."""

from collections import Counter

import numpy as np
import pytest

from dialoglue import Example
from dialoglue.kinds import KINDS
from dialoglue.models.encoder.training.pseudo_labels import (
    Guess,
    PseudoLabel,
    drawn,
    pseudo_labels,
    surest,
    with_doubts,
)
from dialoglue.models.estimator import choose_labels, rank_labels
from dialoglue.models.in_scope import Scope, Vectors

INTENT = KINDS["intent"]


def rows(**counts):
    return [Example(f"{label}{n}", "text", target=label) for label, count in counts.items() for n in range(count)]


def test_neighbours_correct_a_text_that_the_model_gets_wrong():
    random = np.random.RandomState(0)
    points = (np.repeat(np.eye(8)[:2], 20, axis=0) + 0.05 * random.randn(40, 8)).astype(np.float32)
    truth, logits = ["a"] * 20 + ["b"] * 20, np.repeat(3 * np.eye(2), 20, axis=0)
    logits[[3, 25]] = logits[[25, 3]]
    scope = Scope(Vectors(points[[0, 20]], points[[0, 20]]), ["a", "b"], None)
    guesses = [
        Guess(Example(str(n), "text"), prediction, Vectors(points[n], points[n]))
        for n, prediction in enumerate(rank_labels(logits, ["a", "b"], 2))
    ]
    assert [one.row.target for one in pseudo_labels(INTENT, guesses, None)] != truth
    assert [one.row.target for one in pseudo_labels(INTENT, guesses, scope)] == truth


def log_of(*sizes):
    """Texts of the intents a and b, and of a third that has no labelled row and that the model takes for a."""
    random, centres = np.random.RandomState(0), np.eye(32)[:3]
    centres[2] = 0.6 * centres[0] + 0.8 * centres[2]

    def vectors(counts):
        points = (np.repeat(centres, counts, axis=0) + 0.08 * random.randn(sum(counts), 32)).astype(np.float32)
        return Vectors(points, points)

    scope, texts = Scope(vectors([5, 5, 0]), list("aaaaabbbbb"), None), vectors(sizes)
    predictions = scope.added_to(rank_labels(15 * texts.final[:, :2], ["a", "b"], 2), texts)
    return [Guess(Example(str(n), "text"), one, texts.at(n)) for n, one in enumerate(predictions)], scope


@pytest.mark.parametrize("unknown", [60, 400])
def test_texts_of_an_unknown_intent_get_labels_that_disagree(unknown):
    guesses, scope = log_of(60, 60, unknown)
    assert all(guess.prediction["confidence"] > 0.9 for guess in guesses)
    labels = [one.row.target for one in pseudo_labels(INTENT, with_doubts(guesses, [], scope), scope)]
    assert labels[:120] == ["a"] * 60 + ["b"] * 60
    assert 0.25 < labels[120:].count("b") / unknown < 0.75


def test_an_intent_that_fills_the_log_is_not_doubted():
    guesses, scope = log_of(1000, 5, 0)
    assert np.mean([guess.doubt for guess in with_doubts(guesses, [], scope)]) < 0.01


def test_remote_texts_are_hardly_doubted_if_the_validation_rows_have_as_many():
    guesses, scope = log_of(120, 120, 120)
    alone, beside = (with_doubts(guesses[::2], validation, scope)[-1].doubt for validation in ([], guesses[1::2]))
    assert alone > 0.6 and beside < 0.15


def test_doubted_texts_with_sets_of_labels_are_left_out():
    guesses, scope = log_of(60, 60, 100)
    guesses = [
        guess._replace(prediction=guess.prediction | choose_labels([9 * guess.vectors.final[:2] - 3], "ab", 2, 0.5)[0])
        for guess in guesses
    ]
    kept = [int(one.row.id) for one in pseudo_labels(KINDS["multilabel"], with_doubts(guesses, [], scope), scope)]
    assert kept[:120] == list(range(120)) and len(kept) < 160


def test_a_hard_label_keeps_its_share_of_rows():
    found = [PseudoLabel(row, (n + 10 * (row.target == "easy"),)) for n, row in enumerate(rows(hard=4, easy=4))]
    assert [row.id for row in surest(INTENT, found, [], 0.5)] == ["hard2", "hard3", "easy2", "easy3"]


def test_labels_are_drawn_as_the_labelled_rows_have_them_and_not_as_the_logs_do():
    labelled, pseudo = rows(a=2, b=4, c=2), rows(a=90, b=2)
    places = drawn(INTENT, labelled, pseudo, 80, seed=0)
    assert Counter([*labelled, *pseudo][place].target for place in places) == {"a": 20, "b": 40, "c": 20}
    times = Counter(places)
    assert (times[2], times[len(labelled) + 90]) == (8, 4)  # A labelled row of b, and a pseudo-labelled one.
