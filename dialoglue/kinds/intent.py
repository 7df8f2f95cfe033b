"""Intent classification: the target is one label."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from dialoglue.kinds.base import UNREADABLE, Comparison, Intents, Kind, label_text, read_string
from dialoglue.kinds.fields import Field
from dialoglue.kinds.replies import Names, structure_in
from dialoglue.metrics.confidence import ConfidenceScores
from dialoglue.metrics.label_counts import LabelCounts, confusions_of
from dialoglue.metrics.measures import Measure, Share
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema

RASA_FALLBACK = "nlu_fallback"
INTENTS_ALONE = 'For the intents of a joint task alone, give its data a card with kind = "intent".'


class LabelField(Field):
    name = "label"
    column_names = ("label", "intent", "category", "class", "topic", "labels", "intent_name")
    expected_form = "one of the task's labels"

    @property
    def is_scored(self) -> bool:
        return bool(self.labels)

    def read(self, given: Any, row: Example) -> Any:
        return given if self.is_known(given) else self.spelt(named_in(given))

    def fits(self, value: Any, row: Example) -> bool:
        return self.is_known(value)

    def normalised(self, value: Any, row: Example) -> Any:
        return self.noted(value, self.forgiven(value))

    def is_known(self, label: Any) -> bool:
        return isinstance(label, str) and label in self.known

    def spelt(self, given: Any) -> Any:
        label = label_text(given)
        if not isinstance(label, str) or label in self.known:
            return label
        return self._by_typed_value.get(_typed_value(label), label)

    def forgiven(self, given: Any) -> Any:
        if self.is_known(given):
            return given
        return self._names.named_by(given, self.column_names) or given

    @cached_property
    def known(self) -> set[str]:
        variants = (other for label in self.labels for other in self.schema.variants.get(label, ()))
        return {*self.labels, *variants, *filter(None, [self.schema.out_of_scope])}

    @cached_property
    def _names(self) -> Names:
        return Names(self.known)

    @cached_property
    def _by_typed_value(self) -> dict[str, str]:
        """Index the labels by their `_typed_value`, except where a task tells 1 from 1.0. Add the fallbacks."""
        values = [_typed_value(label) for label in self.known]
        repeated = {value for value in values if values.count(value) > 1} if len(set(values)) < len(values) else set()
        labels = {value: label for value, label in zip(values, self.known, strict=True) if value not in repeated}
        return (dict.fromkeys(self.fallbacks, self.schema.out_of_scope) if self.schema.out_of_scope else {}) | labels

    @cached_property
    def fallbacks(self) -> list[str]:
        """List the names by which an assistant says that none of the labels applies."""
        known, outside = self.schema.assistant_intents, {self.schema.out_of_scope}
        names = (RASA_FALLBACK, *(name for name, labels in known.items() if outside.issuperset(labels)))
        return [name for name in names if name not in self.known]


def named_in(given: Any) -> Any:
    """Take the name from an intent as Rasa gives it: {"name": ..., "confidence": ...}."""
    if isinstance(intent := structure_in(given), (str, list)):
        return given
    return intent["name"] if isinstance(intent, Mapping) and {"name", "confidence"} <= intent.keys() else given


def _typed_value(label: str) -> str:
    """Undo how data frames and spreadsheets write a label: 1 as 1.0, and true as True or TRUE."""
    return label.lower() if label.lower() in ("true", "false") else re.sub(r"^(-?\d+)\.0+$", r"\1", label)


class _LabelIntents(Intents):
    def of(self, target: str) -> Sequence[str]:
        return [target]


class IntentKind(Kind):
    name = "intent"
    main_metric = "accuracy"
    target_field = "label"
    fields = (LabelField,)
    intents = _LabelIntents()
    takes_system = True
    label_noun = "intent"
    shot_unit = "per label"
    card_keys = ("out_of_scope", "descriptions", "transfer.descriptions")

    def read_target(self, record: Mapping[str, Any], text: str) -> str:
        return read_label(record)

    def write_target(self, target: str) -> Record:
        return {"label": target}

    def labels(self, target: str) -> Iterable[str]:
        return [target]

    def shot_groups(self, example: Example) -> Sequence[str]:
        return [example.target]

    def schema(self, examples: Sequence[Example]) -> Schema:
        return Schema(self.name, labels=tuple(sorted({example.target for example in examples})))

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        return compare_intents([example.target for example in gold], predictions, schema)

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        return frequency_ranking([example.target for example in train] or schema.labels)


def compare_intents(truth: Sequence[str], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
    given = [prediction and prediction.get("label") for prediction in predictions]
    right = [predicted == label for predicted, label in zip(given, truth, strict=True)]
    counts = LabelCounts.of_single_labels(truth, given, schema.labels)
    measures: dict[str, Measure] = {"accuracy": Share(right), "macro_f1": counts.macro_f1()}
    # A missing or malformed prediction is one more label: left out, it would raise the correlation.
    named = [label if isinstance(label, str) else "" for label in given]
    if sum(bool(found.gold) for found in counts.by_label.values()) > 1:
        with_gaps = counts if named == given else LabelCounts.of_single_labels(truth, named, schema.labels)
        measures["mcc"] = with_gaps.matthews()
    sureness = ConfidenceScores(predictions, right)
    if schema.out_of_scope is not None:
        sureness.add_rejection(truth, named, schema.out_of_scope)
        is_in_scope = [label != schema.out_of_scope for label in truth]
        if any(is_in_scope):
            measures["in_scope_accuracy"] = Share(right, is_in_scope)
        if not all(is_in_scope):
            measures["out_of_scope_recall"] = Share(right, [not flag for flag in is_in_scope])
    known = {*counts.labels, *filter(None, [schema.out_of_scope])}
    return Comparison(
        measures,
        right,
        tables=sureness.tables,
        warnings=foreign_label_warnings(filter(None, predictions), known) + sureness.warnings,
        counts=counts,
        confusions=confusions_of(zip(truth, given, strict=True)),
        figures=sureness.figures,
    )


def read_label(record: Mapping[str, Any]) -> str:
    label = read_string(record, "label").strip()
    if not label:
        raise InputError("the label is empty. Give the row a label or remove it.")
    return label


def ranked_answer(ranking: Sequence[tuple[str, float]]) -> Record:
    """Write the fields of a predicted label, from labels and their probabilities, best first."""
    return {
        "label": ranking[0][0],
        "confidence": ranking[0][1],
        "ranking": [{"label": label, "score": score} for label, score in ranking],
    }


def frequency_ranking(labels: Sequence[str]) -> Record:
    counts = Counter(sorted(labels))
    return ranked_answer([(label, count / len(labels)) for label, count in counts.most_common()])


def foreign_label_warnings(predictions: Iterable[Record], known: set[str]) -> list[str]:
    labels = (prediction.get("label") for prediction in predictions if UNREADABLE not in prediction)
    foreign = [repr(label) for label in labels if not isinstance(label, str) or label not in known]
    if not foreign:
        return []
    return [
        f"{counted(len(foreign), 'prediction')} with a label that the task does not have, counted as wrong: "
        f"{first_few(list(dict.fromkeys(foreign)))}."
    ]
