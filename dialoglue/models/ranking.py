"""From a classifier's logits to ranked labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from dialoglue.kinds.intent import ranked_answer
from dialoglue.kinds.multilabel import label_set_prediction
from dialoglue.types import Record


def rank_labels(logits: ArrayLike, labels: Sequence[str], top: int) -> list[Record]:
    scores = np.asarray(logits, dtype=np.float64)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    return [
        ranked_answer([(labels[index], round(float(row[index]), 6)) for index in indices])
        for row, indices in zip(probabilities, best, strict=True)
    ]


def choose_labels(logits: ArrayLike, labels: Sequence[str], top: int, threshold: float) -> list[Record]:
    """Each label on its own, if its probability reaches the threshold. A ranking has at least the chosen ones."""
    predictions = []
    for row in np.exp(-np.logaddexp(0, -np.asarray(logits, dtype=np.float64))).round(6):
        count = int((row >= threshold).sum())
        best = np.argsort(-row, kind="stable")[: max(top, count + 1)]
        predictions.append(label_set_prediction([(labels[index], float(row[index])) for index in best], count, top))
    return predictions
