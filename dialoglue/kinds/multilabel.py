"""Several intents in one text: the target is a set of labels, with or without slots."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np

from dialoglue.kinds.base import UNREADABLE, Comparison, Intents, Kind, label_text, read_string
from dialoglue.kinds.intent import LabelField, named_in
from dialoglue.kinds.replies import NOTHING, structure_in, unwrapped
from dialoglue.kinds.slots import SlotsKind, SpanComparison, SpansField
from dialoglue.metrics.confidence import ConfidenceScores
from dialoglue.metrics.label_counts import NAMELESS, Found, LabelCounts, f1_row
from dialoglue.metrics.measures import Share
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema
from dialoglue.types.example import LabelSet
from dialoglue.types.spans import Frame

_SEPARATORS = (r"[,;|\n]", ";", r"\|", r"\n", "#", r"\+", "/", "&", r"\s")
_BULLET = re.compile(r"^\s*([-*\u2022]|\d+\.)[ \t]+", re.MULTILINE)
_NAME = re.compile(r"\w[\w.-]*")
NO_LABELS = "(no labels)"
_SLOTS = SlotsKind()


class LabelSetField(LabelField):
    name = "labels"
    column_names = ("labels", "intents", "label", "intent", "categories", "classes", "topics")
    expected_form = "a list of the task's labels"
    may_be_blank = True

    def read(self, given: Any, row: Example) -> Any:
        """Read a list as JSON or Python writes it, or names between separators."""
        labels = structure_in(named_in(structure_in(given)))
        if isinstance(labels, str):
            if labels in self.fallbacks:
                return []
            names = list(map(self.spelt, self._parts(labels, self.spelt)))
            # Each invented label costs precision, as it would in a list. Prose is one error.
            are_names = len(names) > 1 and all(map(_NAME.fullmatch, names))
            return names if are_names or self.fits(names, row) else labels
        if isinstance(labels, list):
            return list(map(self.spelt, labels))
        label = self.spelt(labels)
        return [label] if self.is_known(label) else labels

    def fits(self, value: Any, row: Example) -> bool:
        return isinstance(value, list) and (not value or any(map(self.is_known, value)))

    def normalised(self, value: Any, row: Example) -> Any:
        labels = unwrapped(value, self.column_names)
        if isinstance(labels, str):
            is_nothing = labels.casefold().removesuffix(".") in NOTHING and not self.is_known(self.forgiven(labels))
            labels = [] if is_nothing else self._parts(_BULLET.sub("", labels), self.forgiven)
        labels = [] if labels is None else self.read(labels, row)
        if not isinstance(labels, list):
            return value
        return self.noted(value, list(map(self.forgiven, labels)))

    def _parts(self, text: str, respell: Callable[[str], Any]) -> list[str]:
        """Split a text into names. Unusual separators count only where that leaves nothing but labels."""
        if self.is_known(respell(text)):
            return [text]
        ways = [list(filter(None, map(str.strip, re.split(signs, text)))) for signs in _SEPARATORS]
        return next((parts for parts in ways if all(self.is_known(respell(part)) for part in parts)), ways[0])


class _ListedIntents(Intents):
    field = "labels"

    def of(self, target: LabelSet) -> Sequence[str]:
        return target.labels

    def single(self, target: LabelSet) -> None:
        return None

    def are_taught(self, target: LabelSet) -> bool:
        return True

    def is_right(self, target: LabelSet, prediction: Record) -> bool:
        return predicted_labels(prediction) == (set(target.labels), 0)


class MultilabelKind(Kind):
    name = "multilabel"
    main_metric = "micro_f1"
    target_field = "labels"
    fields = (LabelSetField, SpansField)
    intents = _ListedIntents()
    takes_system = True
    label_noun = "intent"
    shot_unit = "per label"
    trivial_baseline = "the most frequent labels"
    card_keys = ("descriptions", "ontology_file")
    card_metrics = ("micro_f1", "macro_f1", "exact_match")
    part_metric = "micro_f1"
    optional_parts: ClassVar[Mapping[str, str]] = {"spans": "slot_f1"}

    def read_target(self, record: Mapping[str, Any], text: str) -> LabelSet:
        if not isinstance(given := record.get("labels"), (list, tuple)):
            found = f"not {given!r:.60}" if "labels" in record else "and is missing"
            raise InputError(f"the field 'labels' must be a list of names, {found}. Write [] for a row with none.")
        names = [label.strip() for label in map(label_text, given) if isinstance(label, str)]
        if len(names) < len(given) or not all(names):
            raise InputError(f"each of the labels must be a name in quotes, but the list is {given!r:.60}.")
        read_string({"label": "".join(names)}, "label")
        labels = tuple(dict.fromkeys(names))
        if record.get("spans") is None:
            return LabelSet(labels)
        return LabelSet(labels, _SLOTS.read_target({"spans": record["spans"]}, text).spans, lists_spans=True)

    def write_target(self, target: LabelSet) -> Record:
        spans = _SLOTS.write_target(Frame(target.spans)) if target.spans or target.lists_spans else {}
        return {"labels": list(target.labels), **spans}

    def labels(self, target: LabelSet) -> Iterable[str]:
        return [*target.labels, *(span.slot for span in target.spans)] if target.spans else target.labels

    def shot_groups(self, example: Example) -> Sequence[str]:
        return example.target.labels or [NO_LABELS]

    def schema(self, examples: Sequence[Example]) -> Schema:
        labels = sorted({label for row in examples for label in row.target.labels})
        slots = sorted({span.slot for row in examples for span in row.target.spans})
        return Schema(self.name, tuple(labels), dict.fromkeys(slots, ""))

    def meaning(self, example: Example) -> Hashable:
        return frozenset(example.target.labels), _SLOTS.meaning(with_spans_alone(example))

    def predicted_part(self, record: Record) -> Record:
        return {key: record[key] for key in ("labels", "spans", "confidence") if key in record}

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        labels = self.schema(gold).labels
        found: list[Found] = []
        right, wrong_labels, malformed = [], [], []
        swaps: list[tuple[str, str]] = []
        for row, prediction in zip(gold, predictions, strict=True):
            truth, (given, faults) = set(row.target.labels), predicted_labels(prediction)
            if faults:
                malformed.append(row.id)
            if prediction is None and not truth and schema.is_user_task:
                faults = 1  # With no label to miss, it would cost nothing.
            found.append((truth & given, [*sorted(given), *[NAMELESS] * faults], truth))
            right.append(prediction is not None and given == truth and not faults)
            wrong_labels.append(truth ^ given)
            if len(wrong_labels[-1]) == 2 and len(truth) == len(given):  # With more, any could stand for any.
                swaps.append((min(truth - given), min(given - truth)))

        counts = LabelCounts(found, schema.labels)
        mean = counts.macro_f1(charges_others=schema.is_user_task)
        measures = {"micro_f1": counts.micro_f1(), "macro_f1": mean, "exact_match": Share(right)}
        tables = {"labels": [{"label": label, **f1_row(*counts.by_label[label])} for label in labels]}
        known, sureness = {NAMELESS, *counts.labels}, ConfidenceScores(predictions, right)
        warnings = _label_warnings(malformed, [x for row in found for x in row[1] if x not in known])
        if not labels:
            warnings.append(
                "These rows have no gold labels, so F1 is 0 for any model. "
                "Use exact_match, the share of rows that are wholly right."
            )
        has_spans = any(row.target.spans for row in gold)
        gives_spans = any(prediction.get("spans") is not None for prediction in filter(None, predictions))
        if gives_spans and (has_spans or schema.slots):
            true_spans = [row.target.spans for row in gold]
            spans = SpanComparison(gold, true_spans, [_scored_spans(one, schema) for one in predictions], schema)
            if has_spans:
                measures["slot_f1"] = spans.counts.micro_f1()
            right = [all(both) for both in zip(right, spans.right, strict=True)]
            wrong_labels = [one | other for one, other in zip(wrong_labels, spans.wrong_slots, strict=True)]
            tables, warnings = tables | spans.tables(), warnings + spans.warnings()
        elif has_spans and any(predictions):
            warnings.append("The predictions have no 'spans', so slot_f1 is left out.")
        return Comparison(
            measures,
            right,
            tables=tables | sureness.tables,
            warnings=warnings + sureness.warnings,
            figures=sureness.figures,
            counts=counts,
            confusions=Counter(swaps),
            wrong_labels=wrong_labels,
        )

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        """Choose as many of the most frequent labels as give the best micro F1."""
        counts = Counter(sorted(label for row in train for label in row.target.labels)).most_common()
        total = sum(count for _, count in counts)
        hits = accumulate(count for _, count in counts)
        f1 = [0.0, *(found / (size * len(train) + total) for size, found in enumerate(hits, 1))]
        ranking = [(label, count / len(train)) for label, count in counts] or [(label, 0.0) for label in schema.labels]
        return label_set_prediction(ranking, int(np.argmax(f1)), len(ranking)) | ({"spans": []} if schema.slots else {})


def label_set_prediction(ranking: Sequence[tuple[str, float]], count: int, top: int) -> Record:
    """Predict the first `count` labels of a ranking. The confidence is that of the least certain yes or no."""
    chances = [score if place < count else 1 - score for place, (_, score) in enumerate(ranking[: count + 1])]
    return {
        "labels": [label for label, _ in ranking[:count]],
        "confidence": round(min(chances, default=1.0), 6),
        "ranking": [{"label": label, "score": score} for label, score in ranking[: max(top, count)]],
    }


def with_spans_alone(example: Example) -> Example:
    """Turn a row into one of slot filling."""
    return replace(example, target=example.target and Frame(example.target.spans))


def spans_alone(prediction: Record | None) -> Record | None:
    return prediction and {"spans": [] if prediction.get("spans") is None else prediction["spans"]}


def _scored_spans(prediction: Record | None, schema: Schema) -> Record | None:
    """Give its spans, which on a user's task are malformed and not empty if the reply was unreadable."""
    if prediction and UNREADABLE in prediction and schema.is_user_task:
        return {"spans": None, UNREADABLE: prediction[UNREADABLE]}
    return spans_alone(prediction)


def predicted_labels(prediction: Record | None) -> tuple[set[str], int]:
    """Give a prediction's names, and count its entries that are no name."""
    given = [] if prediction is None else prediction["labels"]
    if not isinstance(given, (list, tuple)):
        return set(), 1
    names = [label for label in map(label_text, given) if isinstance(label, str)]
    return set(names), len(given) - len(names)


def _label_warnings(malformed: Sequence[str], foreign: Sequence[str]) -> list[str]:
    faults = (
        ("prediction", "whose 'labels' is not a list of names", malformed),
        ("predicted label", "that the task does not have", list(map(repr, foreign))),
    )
    return [
        f"{counted(len(items), noun)} {fault}, counted as wrong: {first_few(list(dict.fromkeys(items)))}."
        for noun, fault, items in faults
        if items
    ]
