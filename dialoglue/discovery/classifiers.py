"""The classifier of `probe` on numbered examples, and how familiar it finds a text."""

import math
from typing import NamedTuple

import numpy as np

from dialoglue.discovery.space import NONE, Floats, Numbers
from dialoglue.models.in_scope import Scope, Vectors
from dialoglue.models.kernel import KernelRidge

_ROWS_AT_ONCE = 2_000
_RIDGE_FOR_GUESSES = 0.3
_FOLDS, _LEAST_HELD_OUT, _ENOUGH_HELD_OUT = 10, 10, 500
_USUAL_SCORES = np.linspace(2.5, 8.5, 50)
"""What texts of known intents score under one example of each, where too few can be held out to measure that."""


class Known(NamedTuple):
    """The examples of the known intents, which are numbered from 0. There may be none."""

    vectors: Vectors
    intents: Numbers
    rows: int
    """How many of the examples are labelled rows. The rest are the intents' names and descriptions."""

    @property
    def intent_count(self) -> int:
        return int(self.intents.max(initial=NONE)) + 1


class Classifier:
    """Learns the texts whose number is not NONE. Where most numbers `are_guesses`, it follows each one less closely."""

    def __init__(self, texts: Vectors, numbers: Numbers, *, are_guesses: bool = False) -> None:
        rows = np.flatnonzero(numbers != NONE)
        scope = Scope(texts.at(rows), list(map(str, numbers[rows])), None)
        self._model = KernelRidge(scope, ridge=_RIDGE_FOR_GUESSES) if are_guesses else KernelRidge(scope)
        self.classes = np.array(self._model.labels, np.intp)

    def scores(self, texts: Vectors) -> Floats:
        """Give each text's score for each of the `classes`."""
        parts = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(texts.final), _ROWS_AT_ONCE))
        return np.concatenate([self._model.logits(texts.at(rows)) for rows in parts], dtype=np.float32)


def ranked(known: Known, texts: Vectors) -> tuple[Numbers, Floats]:
    """Give each text's likeliest intent, and the share of labelled rows that score lower when they are held out."""
    if not known.intent_count:
        return np.full(len(texts.final), NONE), np.zeros(len(texts.final))
    classifier, usual = Classifier(known.vectors, known.intents), _held_out_scores(known)
    scores = classifier.scores(texts)
    return classifier.classes[scores.argmax(1)], np.searchsorted(usual, scores.max(1)) / len(usual)


def _held_out_scores(known: Known) -> Floats:
    """List in order the best scores of labelled rows, each by a classifier of the other folds."""
    intents = known.intents[: known.rows]
    by_intent = np.argsort(intents, kind="stable")
    testable = by_intent[np.bincount(intents)[intents[by_intent]] > 1]
    if len(testable) < _LEAST_HELD_OUT:
        return _USUAL_SCORES
    found = []
    for fold in range(min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_HELD_OUT / len(testable)))):
        held, others = testable[fold::_FOLDS], known.intents.copy()
        others[held] = NONE
        found.append(Classifier(known.vectors, others).scores(known.vectors.at(held)).max(1))
    return np.sort(np.concatenate(found))
