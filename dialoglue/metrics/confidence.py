"""How sure a prediction is of its label, and the scores of that: calibration, coverage and finding off-topic rows."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialoglue.metrics.label_counts import LabelCounts
from dialoglue.metrics.measures import Floats
from dialoglue.support.errors import counted
from dialoglue.types import Record

LABEL_CONFIDENCE = "label_confidence"
"""In a joint task, where `confidence` is that of the record's least certain part."""
BEST_MCC = "best_mcc_in_hindsight"
_TENTHS = tuple(tenth / 10 for tenth in range(10))
"""HINT3's thresholds, and 0 for none."""
_CONFIDENCES = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_BINS = 15
Flags = NDArray[np.bool_]


def label_confidence(prediction: Record) -> Any:
    """Give the confidence in a prediction's label, or None if it has none. Another system's may be of any type."""
    if LABEL_CONFIDENCE in prediction:
        return prediction[LABEL_CONFIDENCE]
    if "spans" in prediction and "label" in prediction and isinstance(ranking := prediction.get("ranking"), list):
        for entry in ranking:
            if isinstance(entry, dict) and "score" in entry and entry.get("label") == prediction["label"]:
                return entry["score"]
    return prediction.get("confidence")


def is_rejection(prediction: Record, out_of_scope: str | None) -> bool:
    """Tell whether a prediction says that the text has none of the intents."""
    return bool(prediction.get("label", "") == out_of_scope or prediction.get("labels") == [])


def with_label_confidence(prediction: Record, confidence: float) -> Record:
    if not ("spans" in prediction and "label" in prediction):
        return prediction | {"confidence": confidence}
    parts = [confidence, *(span.get("confidence", 1.0) for span in prediction["spans"])]
    if prediction["confidence"] < label_confidence(prediction):
        parts.append(prediction["confidence"])
    return prediction | {"confidence": min(parts), LABEL_CONFIDENCE: confidence}


class ConfidenceScores:
    """Whichever figures and tables the predictions' `confidence` and `in_scope` allow."""

    def __init__(self, predictions: Sequence[Record | None], right: Sequence[bool]) -> None:
        self.figures: dict[str, float] = {}
        self.tables: dict[str, list[Record]] = {}
        self.warnings: list[str] = []
        self._records = [prediction or {} for prediction in predictions]
        self._confidence = confidence = self._column("confidence", list(map(label_confidence, self._records)))
        if confidence is not None:
            is_right = np.array(right)
            self.figures["calibration_error"] = _calibration_error(confidence, is_right)
            self.tables["coverage"] = [_coverage(least, confidence >= least, is_right) for least in _CONFIDENCES]

    def add_rejection(self, truth: Sequence[str], given: Sequence[str], off_topic: str) -> None:
        """Score how well off-topic rows are found, if there are rows both in scope and out of it."""
        if len({label == off_topic for label in truth}) < 2:
            return
        if (in_scope := self._column("in_scope", [record.get("in_scope") for record in self._records])) is not None:
            # A model's own rejections are undone, or no threshold below its own could be tried.
            pairs = zip(given, self._records, strict=True)
            ranked = [_top_ranked(record) or label if label == off_topic else label for label, record in pairs]
            self._reject_by("in_scope", in_scope, truth, ranked, off_topic)
        elif self._confidence is not None:
            # To be sure of the out-of-scope label is the opposite of being sure that a text is in scope.
            scores = np.where([label == off_topic for label in given], 0.0, self._confidence)
            self._reject_by("confidence", scores, truth, given, off_topic)

    def _column(self, name: str, values: Sequence[Any]) -> Floats | None:
        """Give the values if every row has one. Scoring only some would reward leaving out the hard rows."""
        if values and all(value is None for value in values):
            return None
        if faulty := len(values) - sum(map(_is_share, values)):
            self.warnings.append(
                f"The scores that use {name} are left out, since {name} is not a number from 0 to 1 in "
                f"{counted(faulty, 'row')} of {len(values):,}."
            )
        return None if faulty else np.array(values, dtype=float)

    def _reject_by(self, name: str, scores: Floats, truth: Sequence[str], given: Sequence[str], off_topic: str) -> None:
        """Score each threshold by HINT3's rule: a prediction strictly below it becomes the out-of-scope label."""
        is_inside, rows = np.array([label != off_topic for label in truth]), []
        for least in _TENTHS:
            labels = [off_topic if is_below else label for label, is_below in zip(given, scores < least, strict=True)]
            right = np.array([one == label for one, label in zip(labels, truth, strict=True)])
            rows.append(
                {
                    "rejected_by": name,
                    "threshold": least,
                    "accuracy": _percent(right),
                    "in_scope_accuracy": _percent(right[is_inside]),
                    "out_of_scope_recall": _percent(right[~is_inside]),
                    "mcc": LabelCounts.of_single_labels(truth, labels).matthews().value,
                }
            )
        self.tables["rejection"] = rows
        self.figures["out_of_scope_auroc"] = _auroc(scores[is_inside], scores[~is_inside])
        self.figures[BEST_MCC] = max(row["mcc"] for row in self.tables["rejection"])


def _top_ranked(prediction: Record) -> str | None:
    match prediction.get("ranking"):
        case [{"label": str(label)}, *_]:
            return label
    return None


def _is_share(value: Any) -> bool:
    return isinstance(value, (float, Real)) and not isinstance(value, bool) and 0 <= float(value) <= 1


def _coverage(least: float, kept: Flags, right: Flags) -> Record:
    return {"threshold": least, "coverage": _percent(kept), "accuracy": _percent(right[kept])}


def _percent(flags: Flags) -> float | None:
    return 100 * int(flags.sum()) / len(flags) if len(flags) else None


def _auroc(inside: Floats, outside: Floats) -> float:
    """Measure how often a row in scope scores above one that is not, a tie counting half.

    It is done here because `score` imports no scikit-learn.
    """
    below = sum(np.searchsorted(np.sort(outside), inside, side).sum() for side in ("left", "right"))
    return float(50 * below / (len(inside) * len(outside)))


def _calibration_error(confidence: Floats, right: Flags) -> float:
    """Measure the expected calibration error, over equal bins that include their upper edges (Guo et al. 2017)."""
    bins = np.searchsorted(np.arange(1, _BINS) / _BINS, confidence)
    return float(100 * np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
