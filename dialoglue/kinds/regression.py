"""Giving a text or a pair of texts a number."""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from dialoglue.kinds.base import Comparison, PassageKind
from dialoglue.kinds.fields import Field
from dialoglue.kinds.replies import unwrapped
from dialoglue.metrics.measures import Correlation, Measure, finite_number
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema

_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,(?!\d{3}$)\d+)")
"""1,234 may be a thousand, and stays unread."""
_NEAR = 0.1
"""For error lists alone: a prediction within this share of the gold's range counts as right."""


class NumberField(Field):
    name = "score"
    column_names = ("score", "label", "similarity")
    expected_form = "a number"
    is_number = True

    def read(self, given: Any, row: Example) -> Any:
        has_comma = isinstance(given, str) and "," in given
        return given.replace(",", ".") if has_comma and _DECIMAL_COMMA.fullmatch(given) else given

    def fits(self, value: Any, row: Example) -> bool:
        return finite_number(value) is not None

    def normalised(self, value: Any, row: Example) -> Any:
        inner = self.read(unwrapped(value, self.column_names), row)
        return self.noted(value, inner) if self.fits(inner, row) and not self.fits(value, row) else value


class RegressionKind(PassageKind):
    name = "regression"
    main_metric = "pearson"
    target_field = "score"
    fields = (NumberField,)
    trivial_baseline = "the mean score"
    has_labels = False
    card_metrics = ("pearson", "spearman")

    def read_target(self, record: Mapping[str, Any], text: str) -> float:
        if (score := finite_number(record.get("score"))) is None:
            raise InputError(f"the field 'score' must be a number such as 3.5, not {record.get('score')!r:.60}.")
        return score

    def write_target(self, target: float) -> Record:
        return {"score": target}

    def schema(self, examples: Sequence[Example]) -> Schema:
        return Schema(self.name)

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        truth = np.array([row.target for row in gold])
        given = [finite_number(prediction and prediction["score"]) for prediction in predictions]
        numbers = [number for number in given if number is not None] or [truth.min(), truth.max()]
        # On the predictions' own scale, which a correlation leaves free.
        worst = np.where(truth > truth.mean(), min(numbers), max(numbers))
        predicted = np.array(
            [fallback if number is None else number for number, fallback in zip(given, worst.tolist(), strict=True)]
        )
        measures: dict[str, Measure] = {
            "pearson": Correlation(truth, predicted),
            "spearman": Correlation(truth, predicted, of_ranks=True),
        }
        near = _NEAR * float(np.ptp(truth))
        right = [
            number is not None and abs(number - row.target) <= near for number, row in zip(given, gold, strict=True)
        ]
        faulty = [
            row.id for row, record, number in zip(gold, predictions, given, strict=True) if record and number is None
        ]
        warnings = []
        if faulty:
            warnings.append(
                f"{counted(len(faulty), 'prediction')} with a score that is not a number, counted as the end of the "
                f"scale that is farthest from the gold: {first_few(faulty)}."
            )
        return Comparison(measures, right, warnings=warnings)

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        return {"score": fmean([example.target for example in train] or [0.0])}
