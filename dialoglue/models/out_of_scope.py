"""Predicting "out of scope", or nothing, when a model is not sure enough of any label."""

from collections import Counter
from collections.abc import Sequence

from dialoglue.examples import Record
from dialoglue.kinds.base import Kind
from dialoglue.kinds.confidence import label_confidence, with_label_confidence
from dialoglue.support.errors import InputError

_ACCURACY_GIVEN_UP = 0.01
"""Of the rows in scope, to reject off-topic texts that no validation row resembles."""


def _score(prediction: Record) -> float:
    """What the threshold applies to. Some families, and all models of version 0.1.0, have only a confidence."""
    return prediction["in_scope"] if "in_scope" in prediction else label_confidence(prediction)


def choose_threshold(predictions: Sequence[Record], truth: Sequence[str], out_of_scope: str) -> float:
    """Validation rows hold far fewer off-topic texts than live traffic, or none, so the most accurate is too low."""
    most_accurate = most_accurate_threshold(predictions, truth, out_of_scope)
    if not all("in_scope" in prediction for prediction in predictions):
        return most_accurate
    return max(most_accurate, _affordable_threshold(predictions, truth, out_of_scope))


def most_accurate_threshold(predictions: Sequence[Record], truth: Sequence[str], out_of_scope: str) -> float:
    """The lowest threshold that gives the best accuracy on these rows, with out of scope as one more label."""
    gain_if_rejected: Counter[float] = Counter()
    for prediction, label in zip(predictions, truth, strict=True):
        if prediction["label"] != out_of_scope:
            gain_if_rejected[_score(prediction)] += (label == out_of_scope) - (label == prediction["label"])
    scores = sorted(gain_if_rejected)
    threshold, best, gain = 0.0, 0, 0
    for score, following in zip(scores, [*scores[1:], 1.0], strict=False):
        gain += gain_if_rejected[score]
        if gain > best:
            threshold, best = (score + following) / 2, gain
    return threshold


def _affordable_threshold(predictions: Sequence[Record], truth: Sequence[str], out_of_scope: str) -> float:
    """The highest that costs a point of in-scope accuracy on new rows like these. It needs no off-topic ones."""
    inside = [(one, label) for one, label in zip(predictions, truth, strict=True) if label != out_of_scope]
    if not (scores := sorted(_score(one) for one, label in inside if one["label"] == label)):
        return 0.0
    if rank := int(_ACCURACY_GIVEN_UP * (len(inside) + 1)):
        return scores[min(rank, len(scores)) - 1]
    # So few rows miss the lowest scores, and the fewer they are the more they miss.
    return round(scores[0] * len(scores) / (len(scores) + 1), 6)


def apply_threshold(prediction: Record, threshold: float, out_of_scope: str) -> Record:
    """A rejected one keeps its ranking and spans; its confidence is the probability that the top label is wrong."""
    if prediction["label"] == out_of_scope or _score(prediction) >= threshold:
        return prediction
    return with_label_confidence(prediction, round(1 - label_confidence(prediction), 6)) | {"label": out_of_scope}


def abstaining(kind: Kind, predictions: list[Record], threshold: float | None) -> list[Record]:
    """Under the caller's own threshold on the confidence."""
    if threshold is None:
        return predictions
    if not all("confidence" in prediction for prediction in predictions):
        raise InputError(f"This model for {kind.name} gives no confidence. Leave out `threshold=`.")
    return [kind.abstaining(prediction, threshold) for prediction in predictions]
