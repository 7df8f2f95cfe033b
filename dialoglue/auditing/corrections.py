"""The changes to a gold target that a prediction argues for, part by part."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from dialoglue.kinds.base import Comparison, Kind
from dialoglue.kinds.slots import gold_as_matched, predicted_spans, write_span
from dialoglue.metrics.label_counts import Counts
from dialoglue.metrics.measures import finite_number
from dialoglue.support.errors import InputError
from dialoglue.types import Example, Record, Schema
from dialoglue.types.spans import Span

_MEDIAN_TO_DEVIATION = 1.4826
_LEAST_DEVIATION = 0.05
"""As a share of the gold's range, lest a model that is mostly exact make every small miss an outlier."""
TARGET_PARTS: dict[str, Record] = {"slots": {"label": None, "spans": []}, "multilabel": {"spans": []}}
"""By kind, the fields of a target that some models do not predict, each with its empty value."""


class Correction(NamedTuple):
    reason: str
    apply: Callable[[Record], Record]
    """From a target's fields to the corrected ones."""
    confidence: float | None
    """The model's, in this part of its prediction."""
    weight: float = 1.0
    """Below 1 where the model often overlooks what it would remove."""


class Dispute(NamedTuple):
    """A row that a valid prediction gets wrong."""

    row: Example
    gold: Record
    predicted: Record
    """The target's fields, written as the gold's are."""
    prediction: Record
    counts: Mapping[str, Counts]

    @property
    def confidence(self) -> float | None:
        return finite_number(self.prediction.get("confidence"))

    def recall(self, label: str) -> float:
        found = self.counts.get(label)
        return found.hits / found.gold if found and found.gold else 1.0


def without_parts(kind: Kind, parts: Collection[str], row: Example) -> Example:
    """Empty these of the `TARGET_PARTS` in a row's target."""
    if not parts:
        return row
    fields = kind.write_target(row.target) | {part: TARGET_PARTS[kind.name][part] for part in parts}
    return replace(row, target=kind.read_target(fields, row.text), span_values=())


def predicted_target(kind: Kind, row: Example, prediction: Record) -> Any:
    """Read a prediction as this row's target, or give None if it is no valid one."""
    try:
        return kind.read_target({"text": row.text, **kind.write_context(row), **prediction}, row.text)
    except InputError:
        return None


@dataclass(frozen=True)
class Disputes:
    """All the rows, with a case for each disputed one. The sequences are in the gold's order."""

    gold: Sequence[Example]
    predictions: Sequence[Record]
    comparison: Comparison
    cases: Sequence[Dispute | None]

    def each(self, *parts: Callable[[Dispute], Iterable[Correction]]) -> list[list[Correction]]:
        """Gather the corrections of each row, for a kind whose rows are judged one by one."""
        return [[] if case is None else [found for part in parts for found in part(case)] for case in self.cases]


def corrections_of(
    kind: Kind, gold: Sequence[Example], predictions: Sequence[Record], schema: Schema
) -> list[list[Correction]]:
    """List, for each row, the changes to its target that the prediction argues for."""
    comparison = kind.compare(gold, predictions, schema)
    counts = comparison.by_label
    cases: list[Dispute | None] = []
    for row, prediction, is_right in zip(gold, predictions, comparison.right, strict=True):
        target = None if is_right else predicted_target(kind, row, prediction)
        if target is None:
            cases.append(None)
        else:
            cases.append(Dispute(row, kind.write_target(row.target), kind.write_target(target), prediction, counts))
    disputes = Disputes(gold, predictions, comparison, cases)
    if kind.name == "slots":
        return disputes.each(_of_spans)
    if kind.name == "multilabel":
        return disputes.each(_of_labels, _of_spans)
    if kind.name == "state":
        return _of_states(disputes)
    if kind.name == "regression":
        return _of_numbers(disputes)
    return disputes.each(_of_whole)


def _of_whole(case: Dispute) -> Iterator[Correction]:
    yield Correction("the model predicts otherwise", lambda _: case.predicted, case.confidence)


def _of_labels(case: Dispute) -> Iterator[Correction]:
    scores = {entry["label"]: entry["score"] for entry in case.prediction.get("ranking", ())}
    given, found = case.gold["labels"], case.predicted["labels"]
    for label in found:
        if label not in given:
            add = partial(_swapped, "labels", None, label)
            yield Correction(f"missed label {label}", add, scores.get(label, case.confidence))
    for label in given:
        if label not in found:
            confidence = 1 - scores[label] if label in scores else case.confidence
            remove = partial(_swapped, "labels", label, None)
            yield Correction(f"extra label {label}", remove, confidence, case.recall(label))


def _of_spans(case: Dispute) -> Iterator[Correction]:
    if "spans" not in case.predicted or not (case.gold.get("spans") or case.predicted["spans"]):
        return
    confidences = {
        span: finite_number(record.get("confidence", case.confidence))
        for record in case.prediction["spans"]
        for span in predicted_spans({"spans": [record]}, case.row.text)[0]
    }
    text = case.row.text
    given = gold_as_matched(case.gold.get("spans", ()), list(confidences), text)
    unmatched = [span for span in given if span not in confidences]

    def shown(span: Span) -> str:
        return f"{span.slot}={text[span.start : span.end]}"

    for new in sorted(confidences.keys() - given, key=lambda span: (-(confidences[span] or 0), span)):
        touched = [old for old in unmatched if old.start < new.end and new.start < old.end]
        unmatched = [old for old in unmatched if old not in touched]
        if not touched:
            reason = f"missed span {shown(new)}"
        else:
            problem = "shifted" if all(old.slot == new.slot for old in touched) else "mistyped"
            reason = f"{problem} span {', '.join(map(shown, touched))}, for {shown(new)}"
        yield Correction(reason, partial(_with_spans, touched, [new]), confidences[new])
    for old in unmatched:
        remove = partial(_with_spans, [old], [])
        yield Correction(f"extra span {shown(old)}", remove, case.confidence, case.recall(old.slot))


def _of_states(disputes: Disputes) -> list[list[Correction]]:
    """Correct the states. A difference that later turns only carry along counts at its first turn."""
    gold, cases, comparison = disputes.gold, disputes.cases, disputes.comparison
    wrong_slots = comparison.wrong_labels or [comparison.by_label] * len(gold)
    found: list[list[Correction]] = [[] for _ in gold]
    standing: dict[str, dict[str, Any]] = {}
    for place in sorted(range(len(gold)), key=lambda place: gold[place].context["turn"]):
        dialogue = gold[place].context["dialogue"]
        earlier = standing.pop(dialogue, {})
        if (case := cases[place]) is None:
            continue
        given, predicted = case.gold["state"], case.predicted["state"]
        standing[dialogue] = {
            slot: (given.get(slot), predicted.get(slot))
            for slot in sorted({*given, *predicted})
            if slot in wrong_slots[place] and given.get(slot) != predicted.get(slot)
        }
        for slot, (old, new) in standing[dialogue].items():
            if earlier.get(slot) == (old, new):
                continue
            if old is None:
                problem = "missed"
            elif new is None:
                problem = "extra"
            else:
                problem = "wrong"
            reason = f"{problem} value {slot}={old or new}" + (f", for {new}" if old and new else "")
            weight = case.recall(slot) if old else 1.0
            found[place].append(Correction(reason, partial(_with_value, slot, new), case.confidence, weight))
    return found


def _of_numbers(disputes: Disputes) -> list[list[Correction]]:
    """Correct the numbers that the model misses.

    The confidence sets a score drawn anywhere in the range against one with the model's usual, normal error.
    """
    gold = disputes.gold
    numbers = [finite_number(prediction.get("score")) for prediction in disputes.predictions]
    misses = [abs(number - row.target) for number, row in zip(numbers, gold, strict=True) if number is not None]
    extent = max(row.target for row in gold) - min(row.target for row in gold)
    if not misses or not extent:
        return [[] for _ in gold]
    deviation = max(_MEDIAN_TO_DEVIATION * median(misses), _LEAST_DEVIATION * extent)

    def correction(case: Dispute) -> Correction:
        miss = abs(case.predicted["score"] - case.row.target) / deviation
        usual = extent * math.exp(-(min(miss, 30) ** 2) / 2) / (deviation * math.sqrt(2 * math.pi))
        rounded = {"score": float(f"{case.predicted['score']:.4g}")}
        return Correction(f"{miss:.1f} times the model's usual error", lambda _: rounded, 1 / (1 + usual))

    return [[] if case is None else [correction(case)] for case in disputes.cases]


def _swapped(field: str, old: str | None, new: str | None, target: Record) -> Record:
    return target | {field: [label for label in (*target[field], new) if label not in (old, None)]}


def _with_spans(old: Sequence[Span], new: Sequence[Span], target: Record) -> Record:
    kept = [span for span in target.get("spans", ()) if (span["slot"], span["start"], span["end"]) not in old]
    return target | {"spans": sorted([*kept, *map(write_span, new)], key=lambda span: (span["start"], span["end"]))}


def _with_value(slot: str, value: Any, target: Record) -> Record:
    state = target["state"] | {slot: value}
    return target | {"state": {slot: value for slot, value in state.items() if value is not None}}
