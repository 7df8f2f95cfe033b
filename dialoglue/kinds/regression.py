"""Giving a text or a pair of texts a number."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from dialoglue.kinds.base import Comparison
from dialoglue.kinds.corrections import Correction, Disputes, of_numbers
from dialoglue.kinds.explanation import Explanation, Wrong
from dialoglue.kinds.passage import PassageKind
from dialoglue.metrics.measures import Correlation, Measure, finite_number
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema

_NEAR = 0.1
"""For error lists alone: a prediction within this share of the gold's range counts as right."""


class RegressionKind(PassageKind):
    name = "regression"
    main_metric = "pearson"
    target_field = "score"
    precedence = 0
    yields_to_markup = True
    trivial_baseline = "the mean score"
    has_labels = False
    card_metrics = ("pearson", "spearman")

    def can_lead(self, metric: str) -> bool:
        """Ranks change with each resample, so Spearman's correlation has no interval."""
        return metric == self.main_metric

    def read_target(self, record: Mapping[str, Any], text: str) -> float:
        if (score := finite_number(record.get("score"))) is None:
            raise InputError(f"the field 'score' must be a number such as 3.5, not {record.get('score')!r:.60}.")
        return score

    def write_target(self, target: float) -> Record:
        return {"score": target}

    def explain(self, gold: Record, predicted: Record | None, wrong: Wrong = None) -> Explanation:
        number = finite_number(predicted["score"]) if predicted else None
        return super().explain(gold, predicted if number is None else {"score": float(f"{number:.5g}")})

    def schema(self, examples: Sequence[Example]) -> Schema:
        return Schema(self.name)

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        truth = np.array([row.target for row in gold])
        given = [finite_number(prediction and prediction["score"]) for prediction in predictions]
        numbers = [number for number in given if number is not None] or [truth.min(), truth.max()]
        # On the predictions' own scale, which a correlation leaves free.
        worst = np.where(truth > truth.mean(), min(numbers), max(numbers))
        predicted = np.array(
            [fallback if number is None else number for number, fallback in zip(given, worst, strict=True)]
        )
        measures: dict[str, Measure] = {
            "pearson": Correlation(truth, predicted),
            "spearman": Correlation(truth, predicted, of_ranks=True),
        }
        near = _NEAR * np.ptp(truth)
        right = [
            number is not None and abs(number - row.target) <= near for number, row in zip(given, gold, strict=True)
        ]
        faulty = [
            row.id for row, record, number in zip(gold, predictions, given, strict=True) if record and number is None
        ]
        warnings = [
            f"{counted(len(faulty), 'prediction')} with a score that is no number, counted as the far end of the "
            f"scale: {first_few(faulty)}."
        ] * bool(faulty)
        return Comparison(measures, list(map(bool, right)), warnings=warnings)

    def corrections(self, disputes: Disputes) -> list[list[Correction]]:
        return of_numbers(disputes)

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        return {"score": fmean([example.target for example in train] or [0.0])}
