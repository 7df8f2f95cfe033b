"""From a classifier's logits to ranked labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from dialoglue.examples import Record
from dialoglue.kinds.intent import ranked_answer


def rank_labels(logits: ArrayLike, labels: Sequence[str], top: int) -> list[Record]:
    scores = np.asarray(logits, dtype=np.float64)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    return [
        ranked_answer([(labels[index], round(float(row[index]), 6)) for index in indices])
        for row, indices in zip(probabilities, best, strict=True)
    ]
