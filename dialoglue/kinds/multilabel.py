"""Several intents in one text: the target is a set of labels, with or without slots."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, product
from typing import Any, ClassVar

import numpy as np

from dialoglue.kinds.base import UNREADABLE, Comparison, Kind, f1_row, label_text, unranked
from dialoglue.kinds.corrections import Correction, Disputes, of_labels
from dialoglue.kinds.explanation import Explanation, Line, Wrong, label_fault, span_in_words, spans_of
from dialoglue.kinds.intent import IntentKind, read_label
from dialoglue.kinds.slots import SlotsKind, SpanComparison, span_corrections
from dialoglue.metrics.confidence import ConfidenceScores
from dialoglue.metrics.label_counts import NAMELESS, Found, LabelCounts
from dialoglue.metrics.measures import Share
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema
from dialoglue.types.example import LabelSet
from dialoglue.types.spans import Frame

NO_LABELS = "(no labels)"
_SLOTS = SlotsKind()


class MultilabelKind(Kind):
    name = "multilabel"
    has_frames = True
    main_metric = "micro_f1"
    target_field = "labels"
    label_noun = "intent"
    has_label_lists = True
    precedence = 5
    has_intents = True
    shot_unit = "per label"
    trivial_baseline = "the most frequent labels"
    card_keys = ("descriptions", "ontology_file")
    card_metrics = ("micro_f1", "macro_f1", "exact_match")
    part_metric = "micro_f1"
    also_compared = ("slot_f1",)
    optional_parts: ClassVar[Mapping[str, str]] = {"spans": "slot_f1"}
    target_parts: ClassVar[Mapping[str, Any]] = {"spans": []}

    def telling_metric(self, metric: str, gold: Sequence[Example], schema: Schema) -> str:
        return metric if any(row.target.labels for row in gold) else "exact_match"

    def read_target(self, record: Mapping[str, Any], text: str) -> LabelSet:
        if not isinstance(given := record.get("labels"), list | tuple):
            found = f"not {given!r:.60}" if "labels" in record else "and is missing"
            raise InputError(f"the field 'labels' must be a list of names, {found}. Write [] for a row with none.")
        if not all(isinstance(label, str) and label.strip() for label in map(label_text, given)):
            raise InputError(f"each of the labels must be a name in quotes, unlike in {given!r:.60}.")
        labels = tuple(dict.fromkeys(read_label({"label": label_text(label)}) for label in given))
        if record.get("spans") is None:
            return LabelSet(labels)
        return LabelSet(labels, _SLOTS.read_target({"spans": record["spans"]}, text).spans, lists_spans=True)

    def write_target(self, target: LabelSet) -> Record:
        spans = _SLOTS.write_target(Frame(target.spans)) if target.spans or target.lists_spans else {}
        return {"labels": list(target.labels), **spans}

    def labels(self, target: LabelSet) -> Iterable[str]:
        return [*target.labels, *(span.slot for span in target.spans)]

    def intents(self, target: LabelSet) -> Iterable[str]:
        return target.labels

    def teaches_intents(self, target: LabelSet) -> bool:
        return True

    def predicts_intents(self, prediction: Record) -> bool:
        return "labels" in prediction

    def topic(self, target: LabelSet) -> str | None:
        return min(target.labels, default=None)

    def widened(self, record: Record, found: Schema, wanted: Schema) -> Record | None:
        if found.kind not in (IntentKind.name, SlotsKind.name) or not found.labels:
            return None
        rest = {key: value for key, value in record.items() if key != "label"}
        return rest | {"labels": [] if record.get("label") in (None, found.out_of_scope) else [record["label"]]}

    def abstaining(self, prediction: Record, threshold: float) -> Record:
        """Only the labels in doubt are dropped."""
        confidence: float = prediction["confidence"]
        scores: dict[str, float] = {entry["label"]: entry["score"] for entry in prediction.get("ranking", ())}
        labels = [label for label in prediction["labels"] if scores.get(label, confidence) >= threshold]
        return prediction | {"labels": labels, "abstained": confidence < threshold}

    def is_label_right(self, target: LabelSet, prediction: Record) -> bool:
        return _predicted_labels(prediction) == (set(target.labels), 0)

    def shot_groups(self, example: Example) -> Sequence[str]:
        return example.target.labels or [NO_LABELS]

    def schema(self, examples: Sequence[Example]) -> Schema:
        labels = sorted({label for row in examples for label in row.target.labels})
        slots = sorted({span.slot for row in examples for span in row.target.spans})
        return Schema(self.name, tuple(labels), dict.fromkeys(slots, ""))

    def meaning(self, example: Example) -> Hashable:
        return frozenset(example.target.labels), _SLOTS.meaning(with_spans_alone(example))

    def flaws(self, example: Example) -> Iterable[str]:
        return _SLOTS.flaws(with_spans_alone(example))

    def for_blank_text(self, prediction: Record) -> Record:
        return unranked(prediction) | {key: [] for key in ("labels", "spans") if key in prediction}

    def predicted_part(self, record: Record) -> Record:
        return {key: record[key] for key in ("labels", "spans", "confidence") if key in record}

    def as_frame(self, prediction: Record) -> Record:
        """Several intents are joined by +, as Rasa writes them."""
        return prediction | {"label": "+".join(sorted(prediction["labels"] or ())) or None}

    def phrases(self, record: Record, text: str) -> list[str]:
        spans = spans_of(record) if record.get("spans") else []
        return [*sorted(map(str, _listed(record["labels"]))), *(span_in_words(span, text) for span in spans)]

    def explain(self, gold: Record, predicted: Record | None, wrong: Wrong = None) -> Explanation:
        truth, (given, malformed) = set(gold["labels"]), _predicted_labels(predicted)
        lacking, added = sorted(truth - given), sorted(given - truth)
        if len(lacking) == len(added) == 1:
            faults = [label_fault(self.label_noun, lacking[0], added[0])]
        else:
            faults = [label_fault(self.label_noun, label, None) for label in lacking]
            faults += [label_fault(self.label_noun, None, label) for label in added]
        if malformed and predicted:
            faults.append(label_fault(self.label_noun, None, {"labels": predicted["labels"]}))
        right = [Line("Intents, predicted rightly", ", ".join(sorted(truth & given)))] if truth & given else []
        row = {"text": gold["text"], "spans": gold.get("spans") or []}
        spans = _SLOTS.explain(row, _spans_alone(predicted), wrong)
        is_scored = (
            "spans" in (predicted or {})
            if wrong is None
            else any({fault.lacks, fault.adds} & set(wrong) for fault in spans.faults)
        )
        if is_scored and spans.faults:
            return replace(spans, faults=[*faults, *spans.faults], given=right)
        return Explanation(spans.said, faults, given=right)

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        labels = self.schema(gold).labels
        found: list[Found] = []
        right, wrong_labels, malformed = [], [], []
        confusions: Counter[tuple[str, str]] = Counter()
        for row, prediction in zip(gold, predictions, strict=True):
            truth, (given, faults) = set(row.target.labels), _predicted_labels(prediction)
            malformed += [row.id] * bool(faults)
            if prediction is None and not truth and schema.is_user_task:
                faults = 1  # With no label to miss, it would cost nothing.
            found.append((truth & given, [*sorted(given), *[NAMELESS] * faults], truth))
            right.append(prediction is not None and given == truth and not faults)
            wrong_labels.append(truth ^ given)
            if len(truth - given) == len(given - truth) == 1:  # With more, nothing says which stood for which.
                confusions.update(product(truth - given, given - truth))

        counts = LabelCounts(found, schema.labels)
        mean = counts.macro_f1(charges_others=schema.is_user_task)
        measures = {"micro_f1": counts.micro_f1(), "macro_f1": mean, "exact_match": Share(right)}
        tables = {"labels": [{"label": label, **f1_row(*counts.by_label[label])} for label in labels]}
        known, sureness = {NAMELESS, *counts.labels}, ConfidenceScores(predictions, right)
        warnings = _label_warnings(malformed, [x for row in found for x in row[1] if x not in known])
        if not labels:
            warnings.append("These rows have no gold labels, so F1 is 0 for any model. exact_match counts right rows.")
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
            confusions=confusions,
            wrong_labels=wrong_labels,
        )

    def corrections(self, disputes: Disputes) -> list[list[Correction]]:
        return disputes.each(of_labels, span_corrections)

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        """As many of the most frequent labels as give the best micro F1."""
        counts = Counter(sorted(label for row in train for label in row.target.labels)).most_common()
        total = sum(count for _, count in counts)
        hits = accumulate(count for _, count in counts)
        f1 = [0.0, *(found / (size * len(train) + total) for size, found in enumerate(hits, 1))]
        ranking = [(label, count / len(train)) for label, count in counts] or [(label, 0.0) for label in schema.labels]
        return label_set_prediction(ranking, int(np.argmax(f1)), len(ranking)) | ({"spans": []} if schema.slots else {})


def label_set_prediction(ranking: Sequence[tuple[str, float]], count: int, top: int) -> Record:
    """The first `count` of a ranking with probabilities. The confidence is that of the least certain yes or no."""
    chances = [score if place < count else 1 - score for place, (_, score) in enumerate(ranking[: count + 1])]
    return {
        "labels": [label for label, _ in ranking[:count]],
        "confidence": round(min(chances, default=1.0), 6),
        "ranking": [{"label": label, "score": score} for label, score in ranking[: max(top, count)]],
    }


def with_spans_alone(example: Example) -> Example:
    """As a row of slot filling."""
    return replace(example, target=example.target and Frame(example.target.spans))


def _spans_alone(prediction: Record | None) -> Record | None:
    return prediction and {"spans": [] if prediction.get("spans") is None else prediction["spans"]}


def _scored_spans(prediction: Record | None, schema: Schema) -> Record | None:
    """Give its spans, which on a user's task are malformed and not empty if the reply was unreadable."""
    if prediction and UNREADABLE in prediction and schema.is_user_task:
        return {"spans": None, UNREADABLE: prediction[UNREADABLE]}
    return _spans_alone(prediction)


def _listed(labels: object) -> Sequence[object]:
    return labels if isinstance(labels, list | tuple) else [labels]


def _predicted_labels(prediction: Record | None) -> tuple[set[str], int]:
    """The names, and how many entries are no name."""
    given = [] if prediction is None else prediction["labels"]
    if not isinstance(given, list | tuple):
        return set(), 1
    names = [label for label in map(label_text, given) if isinstance(label, str)]
    return set(names), len(given) - len(names)


def _label_warnings(malformed: Sequence[str], foreign: Sequence[str]) -> list[str]:
    faults = (
        ("prediction", "whose 'labels' is no list of names", malformed),
        ("predicted label", "that the task does not have", list(map(repr, foreign))),
    )
    return [
        f"{counted(len(items), noun)} {fault}, counted as wrong: {first_few(list(dict.fromkeys(items)))}."
        for noun, fault, items in faults
        if items
    ]
