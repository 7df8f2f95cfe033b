"""Predicting "out of scope", or nothing, when a model is not sure enough of any label."""

from collections import Counter
from collections.abc import Sequence

from dialoglue.examples import Record
from dialoglue.kinds.base import Kind
from dialoglue.kinds.confidence import label_confidence, with_label_confidence
from dialoglue.models.out_of_fold import ENOUGH_ROWS, HeldOut
from dialoglue.support.errors import InputError

_ACCURACY_GIVEN_UP = 0.01
"""Of the rows in scope, to reject off-topic texts that no validation row resembles."""
_TAIL_POWER = 5
"""Among the lowest scores of texts in scope, the share below x falls about as this power of x."""
_ROWS_PER_RANK = 30
"""That holds for the lowest score of every so many."""


def _score(prediction: Record) -> float:
    """What the threshold applies to. Some families, and all models of version 0.1.0, have only a confidence."""
    return prediction["in_scope"] if "in_scope" in prediction else label_confidence(prediction)


def choose_threshold(
    predictions: Sequence[Record], truth: Sequence[str], out_of_scope: str, out_of_fold: Sequence[HeldOut] = ()
) -> float:
    """Choose the threshold from the predictions for validation rows, and if those are few, from training rows too.

    Validation rows hold far fewer off-topic texts than live traffic, or none, so the most accurate is too low.
    """
    if not all("in_scope" in prediction for prediction in predictions):
        return most_accurate_threshold(predictions, truth, out_of_scope)
    inside = [
        (prediction["in_scope"], prediction["label"] == label)
        for prediction, label in zip(predictions, truth, strict=True)
        if label != out_of_scope
    ]
    if len(inside) >= ENOUGH_ROWS:
        return max(most_accurate_threshold(predictions, truth, out_of_scope), _affordable_threshold(inside))
    folded = [(one.in_scope, one.is_right) for one in out_of_fold]
    proposed = _affordable_threshold(folded)
    if sum(is_right and score < proposed for score, is_right in inside) > _ACCURACY_GIVEN_UP * len(inside):
        # The training rows may be more alike than new texts are, as when they come from templates.
        return _affordable_threshold(inside)
    return _affordable_threshold(inside + folded)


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


def _affordable_threshold(inside: Sequence[tuple[float, bool]]) -> float:
    """Find the highest that costs a point of accuracy on new rows like these: a score, and whether it is right."""
    if not (scores := sorted(score for score, is_right in inside if is_right)):
        return 0.0
    rank = _ACCURACY_GIVEN_UP * (len(inside) + 1)
    if len(inside) >= ENOUGH_ROWS:
        return scores[min(int(rank), len(scores)) - 1]
    # The very lowest score is erratic, and may cost more than a point. So extrapolate from up to the third lowest.
    anchor = min(max(len(inside) // _ROWS_PER_RANK, 1), 3, len(scores))
    return round(scores[anchor - 1] * float(min(rank / anchor, 1) ** (1 / _TAIL_POWER)), 6)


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
