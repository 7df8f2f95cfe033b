"""Slot filling: the target is a set of character spans, with or without an intent."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar

import numpy as np

from dialoglue.kinds.base import UNREADABLE, Comparison, Intents, Kind, label_text, read_string, whole_number
from dialoglue.kinds.fields import Field, Flaw
from dialoglue.kinds.intent import LabelField, compare_intents, frequency_ranking, read_label
from dialoglue.kinds.placing import first_free, places_of
from dialoglue.kinds.replies import NOTHING, Names, structure_in, unwrapped
from dialoglue.metrics.label_counts import NAMELESS, Found, LabelCounts, confusions_of, f1_row
from dialoglue.metrics.measures import Share
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema, plain_words
from dialoglue.types.spans import Frame, LooseSpan, Offsets, Span, moved_to_match

INTENT_METRIC = "accuracy"
"""In a joint task, whose main metric ignores the intent, the one that judges a model of intents alone."""
ANYWHERE = "anywhere"
"""The key that makes a gold span a `LooseSpan`."""
_SLOT_KEYS = ("entity", "entity_group", "label", "type", "slot_name")
_SPAN_KEYS = frozenset(Span._fields)
_NO_SLOTS: frozenset[str] = frozenset()
_MISPLACED = Flaw(
    "with a span whose offsets do not match its value",
    "The offsets are scored, and not the value.",
    "Offsets count characters from 0, and end is exclusive. Correct the offsets, or give the values alone.",
)


class SpansField(Field):
    name = "spans"
    column_names = ("spans", "tags", "slots", "entities", "slot_tags", "ner_tags")
    expected_form = "a list of {slot, start, end} or of {slot, value}, or a tag for each word"
    takes_tags = True

    @property
    def is_scored(self) -> bool:
        return bool(self.slots)

    def read(self, given: Any, row: Example) -> Any:
        spans = structure_in(given)
        return [self._with_role(_with_our_keys(span)) for span in spans] if isinstance(spans, list) else spans

    def _with_role(self, span: Any) -> Any:
        """Join an entity and its role as an assistant's slots are imported: city.from.

        They stay apart where the task knows the entity without any role.
        """
        if not isinstance(span, dict) or not span.get("role") or not isinstance(entity := span.get("slot"), str):
            return span
        if not any(slot.casefold().startswith(f"{entity.casefold()}.") for slot in self.slots):
            return span
        return {key: part for key, part in span.items() if key != "role"} | {"slot": f"{entity}.{span['role']}"}

    def resolved(self, value: Any, row: Example) -> Any:
        if isinstance(value, list) and any(_is_misplaced(span, row.text) for span in value):
            self.flaws[_MISPLACED].append(row.id)
        return self._with_offsets(value, row, forgives=False)

    def fits(self, value: Any, row: Example) -> bool:
        return isinstance(value, list) and (not value or any(map(_is_span, value)))

    def is_readable(self, value: Any, row: Example) -> bool:
        return self.fits(value, row) and (not value or any(_value_of(span) or _offsets(span) for span in value))

    def normalised(self, value: Any, row: Example) -> Any:
        """Forgive a value's case and spacing, offsets in quotes, `{slot: value}` for a list, and words for none."""
        spans = value
        if not isinstance(value, list):
            spans = self.read(unwrapped(value, self.column_names), row)
            if isinstance(spans, Mapping):
                spans = self.read([spans], row) if "slot" in map(str.casefold, map(str, spans)) else _by_slot(spans)
            if str(spans).casefold() in NOTHING:
                spans = []
            if not isinstance(spans, list):
                return value
            self.changes += 1
        respelt = [self.noted(span, self._respelt(span)) if isinstance(span, Mapping) else span for span in spans]
        return self._with_offsets(respelt, row, forgives=True)

    def _respelt(self, span: Mapping[str, Any]) -> Record:
        quoted = {key: int(span[key]) for key in ("start", "end") if re.fullmatch(r"\d{1,9}", str(span.get(key)))}
        return {**span, **quoted, "slot": self._names.respelt(span.get("slot"))}

    @cached_property
    def _names(self) -> Names:
        return Names(self.slots)

    def _with_offsets(self, given: Any, row: Example, *, forgives: bool) -> Any:
        """Place the spans that are given by value, by the text alone. One that is not in the text stays wrong."""
        if not isinstance(given, list) or not any(map(_value_of, given)):
            return given
        spans: list[Any] = []
        taken: list[Offsets] = []
        for span in given:
            value = _value_of(span)
            found = places_of(value, row.text, forgives=False)
            if forgives and value and not found:
                found = places_of(value, row.text, forgives=True)
                self.changes += bool(found)
            if len(found) > 1:
                self.guessed.append(row.id)
            if found:
                start, end = first_free(found, taken)
                span = span | {"start": start, "end": end}
            if offsets := _offsets(span):
                taken.append((offsets.start, offsets.stop))
            spans.append(span)
        return spans


def _with_our_keys(span: Any) -> Any:
    """Give a span our keys, also from spaCy's [start, end, slot] and the keys of Rasa, spaCy and transformers."""
    if type(span) is dict and span.keys() == _SPAN_KEYS:
        return span
    if isinstance(span, list | tuple) and len(span) == 3 and isinstance(span[2], str):
        return span if None in map(whole_number, span[:2]) else {"slot": span[2], "start": span[0], "end": span[1]}
    if not isinstance(span, Mapping):
        return span
    own = {str(key).casefold(): part for key, part in span.items()}
    if "slot" not in own and len(names := [name for name in _SLOT_KEYS if name in own]) == 1:
        own["slot"] = own.pop(names[0])
    return own


def _offsets(span: object) -> slice | None:
    ends = [whole_number(span.get(key)) for key in ("start", "end")] if isinstance(span, Mapping) else [None]
    return None if None in ends else slice(*ends)


def _is_misplaced(span: Any, text: str) -> bool:
    """Tell whether a span's offsets are not those of its value.

    Language models miscount characters. A value that is nowhere in the text may be a canonical form.
    """
    value = span.get("text", span.get("value")) if isinstance(span, (dict, Mapping)) else None
    if not isinstance(value, str) or (offsets := _offsets(span)) is None:
        return False
    return value in text and value.strip().casefold() not in text[offsets].casefold()


def _is_span(span: object) -> bool:
    return isinstance(span, Mapping) and "slot" in span and bool(_value_of(span) or {"start", "end"} <= span.keys())


def _by_slot(values: Mapping[Any, Any]) -> list[Record]:
    """Make spans from values by slot, such as {"date": "today", "place": ["Bern", "Basel"], "time": null}."""
    lists = {slot: given if isinstance(given, list) else [given] for slot, given in values.items()}
    return [{"slot": slot, "value": value} for slot in lists for value in lists[slot] if value not in (None, "")]


def _value_of(span: object) -> str:
    if not isinstance(span, (dict, Mapping)) or span.get("start") is not None or span.get("end") is not None:
        return ""
    value = span.get("value", span.get("text"))
    return str(label_text(value)).strip() if isinstance(value, str | int | float) else ""


class _FrameIntents(Intents):
    def of(self, target: Frame) -> Sequence[str]:
        return [target.label] if target.label else []


class SlotsKind(Kind):
    name = "slots"
    main_metric = "f1"
    target_field = "spans"
    fields = (SpansField, LabelField)
    intents = _FrameIntents()
    takes_system = True
    label_noun = "slot"
    trivial_baseline = "no spans"
    card_keys = ("transfer.metric", "out_of_scope", "descriptions")
    card_metrics = ("micro_f1",)
    part_metric = "micro_f1"
    optional_parts: ClassVar[Mapping[str, str]] = {"label": "accuracy"}

    def read_context(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        if not (requested := record.get("requested")):
            return {**super().read_context(record), "requested": ()}
        if not isinstance(requested, list | tuple) or not all(isinstance(slot, str) for slot in requested):
            raise InputError(f"'requested' must be a list of slot names, not {requested!r:.60}.")
        return {**super().read_context(record), "requested": tuple(requested)}

    def write_context(self, example: Example) -> Record:
        return super().write_context(example) | {"requested": list(example.context.get("requested", ()))}

    def read_target(self, record: Mapping[str, Any], text: str) -> Frame:
        if not isinstance(record.get("spans"), list):
            raise InputError("the field 'spans' must be a list of {slot, start, end}. Write [] for a row with none.")
        spans = tuple([read_span(span, text) for span in record["spans"]])
        return Frame(spans, None if record.get("label") is None else read_label(record))

    def write_target(self, target: Frame) -> Record:
        spans = [write_span(span) for span in target.spans]
        return {"spans": spans, "label": target.label} if target.label else {"spans": spans}

    def schema(self, examples: Sequence[Example]) -> Schema:
        labels = sorted({example.target.label for example in examples} - {None})
        slots = sorted({span.slot for example in examples for span in example.target.spans})
        return Schema(self.name, tuple(labels), dict.fromkeys(slots, ""))

    def labels(self, target: Frame) -> Iterable[str]:
        return filter(None, [target.label, *_slots(target.spans)])

    def meaning(self, example: Example) -> Hashable:
        values = ((slot, plain_words(example.text[start:end])) for slot, start, end in example.target.spans)
        return example.target.label, frozenset(values)

    def compare(self, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema) -> Comparison:
        spans = SpanComparison(gold, [example.target.spans for example in gold], predictions, schema)
        charges = schema.is_user_task
        mean = spans.counts.macro_f1(open_ended=True, charges_others=charges, is_capped=charges)
        measures = {"f1": mean, "micro_f1": spans.counts.micro_f1()}
        warnings = spans.warnings(blind=None if charges else "f1")
        intents = _compare_intents(gold, predictions, spans.right, schema)
        right, wrong_labels = [], []
        swaps: list[tuple[str | None, object]] = []
        for row, (example, prediction) in enumerate(zip(gold, predictions, strict=True)):
            label = example.target.label
            unstated = None if intents.measures else label  # Where no row's intent is predicted, none is wrong.
            given = None if prediction is None else prediction.get("label", unstated)
            right.append(prediction is not None and spans.right[row] and label in (None, given))
            wrong_labels.append(spans.wrong_slots[row] if label in (None, given) else spans.wrong_slots[row] | {label})
            if not right[-1]:
                swaps += [(label, given), *spans.swaps[row]]
        if not spans.slots:
            measures["exact_match"] = Share(right)
            warnings.append(
                "These rows have no gold spans, so F1 is 0 for any model. "
                "Use exact_match, the share of rows that are wholly right."
            )
        return Comparison(
            measures | intents.measures,
            right,
            tables=spans.tables() | intents.tables,
            warnings=warnings + intents.warnings,
            figures=intents.figures,
            counts=spans.counts,
            confusions=confusions_of(swaps),
            wrong_labels=wrong_labels,
            invented_slots=len(spans.invented),
        )

    def fit_trivial_baseline(self, train: Sequence[Example], schema: Schema) -> Record:
        labels = [example.target.label for example in train if example.target.label is not None] or schema.labels
        confidence = sum(not example.target.spans for example in train) / max(len(train), 1)
        return {"spans": [], "confidence": confidence} | (frequency_ranking(labels) if labels else {})


def read_span(value: object, text: str) -> Span:
    if not isinstance(value, (dict, Mapping)):
        raise InputError(f"a span must be an object with slot, start and end, not {value!r:.60}.")
    slot = read_string(value, "slot").strip()
    start, end = whole_number(value.get("start")), whole_number(value.get("end"))
    if not slot or start is None or end is None:
        raise InputError(f"the span {dict(value)!r:.100} needs a slot name, and whole numbers as start and end.")
    if not 0 <= start < end <= len(text):
        raise InputError(
            f"the span {slot} {start}-{end} is empty or outside its text of {counted(len(text), 'character')}. "
            "Offsets count characters from 0, and end is exclusive."
        )
    return (LooseSpan if value.get(ANYWHERE) else Span)(slot, start, end)


def write_span(span: Span) -> Record:
    record = {"slot": span.slot, "start": span.start, "end": span.end}
    return record | {ANYWHERE: True} if isinstance(span, LooseSpan) else record


def predicted_spans(prediction: Record | None, text: str) -> tuple[list[Span], list[Span]]:
    """List a prediction's distinct spans in its order, and an empty stand-in for each malformed one."""
    given = [] if prediction is None else prediction["spans"]
    if not isinstance(given, (list, tuple)):
        return [], [Span(NAMELESS, 0, 0)]
    spans, faulty = [], []
    for value in given:
        try:
            spans.append(read_span(value, text))
        except InputError:
            faulty.append(Span(str(value.get("slot")) if isinstance(value, Mapping) else NAMELESS, 0, 0))
    return list(dict.fromkeys(spans)) if len(spans) > 1 else spans, faulty


def gold_as_matched(gold: Iterable[object], predicted: Sequence[Span], text: str) -> list[Span]:
    """Read a record's gold spans in the text's order, with each loose one at the place where it is scored."""
    spans = moved_to_match((read_span(span, text) for span in gold), predicted, text)
    return sorted(spans, key=lambda span: (span.start, span.end, span.slot))


class SpanComparison:
    """Each row's predicted spans against its true ones."""

    def __init__(
        self,
        gold: Sequence[Example],
        true_spans: Sequence[Iterable[Span]],
        predictions: Sequence[Record | None],
        schema: Schema,
    ) -> None:
        self.right: list[bool] = []
        self.wrong_slots: list[frozenset[str]] = []
        self.swaps: list[Sequence[tuple[str | None, str]]] = []
        """For each wrong span, the gold's slot at its place, and its own."""
        self._malformed: list[tuple[str, str]] = []
        self._has_blanks = any(
            one["spans"] in (None, "") and UNREADABLE not in one for one in filter(None, predictions)
        )
        found: list[Found] = []
        well_formed: list[str] = []
        for example, truth, prediction in zip(gold, map(set, true_spans), predictions, strict=True):
            spans, faulty = predicted_spans(prediction, example.text)
            if not truth.issubset(spans):
                truth = moved_to_match(truth, spans, example.text)
            if faulty:
                self._malformed += [(example.id, span.slot) for span in faulty]
            if prediction is None and not truth and schema.is_user_task:
                faulty = [Span(NAMELESS, 0, 0)]  # With no span to miss, it would cost nothing.
            wrong, slots = [*truth.symmetric_difference(spans), *faulty], _slots(spans)
            well_formed += slots
            self.right.append(not wrong)
            if not wrong:
                found.append((slots, slots, slots))
                self.wrong_slots.append(_NO_SLOTS)
                self.swaps.append(())
                continue
            missed = {span[1:]: span.slot for span in sorted(truth.difference(spans))}
            found.append((_slots(truth.intersection(spans)), _slots(spans + faulty), _slots(truth)))
            self.wrong_slots.append(frozenset([span.slot for span in wrong if span.slot != NAMELESS]))
            self.swaps.append([(missed.get(span[1:]), span.slot) for span in spans if span not in truth])
        self.counts = LabelCounts(found, schema.slots)
        self.slots = {slot: counts for slot, counts in self.counts.by_label.items() if counts.gold}
        """Those in the gold."""
        others = Counter(
            {slot: count for slot, count in sorted(Counter(well_formed).items()) if slot not in self.slots}
        )
        self.invented = Counter({slot: count for slot, count in others.items() if slot not in schema.slots})
        self._absent = others - self.invented

    def tables(self) -> dict[str, list[Record]]:
        return {
            "slots": [{"slot": slot, **f1_row(*counts)} for slot, counts in self.slots.items()],
            "invented_slots": [{"invented_slot": slot, "spans": count} for slot, count in self.invented.most_common()],
        }

    def warnings(self, *, blind: str | None = None) -> list[str]:
        """Say which spans are of no slot in the gold. `blind` is a benchmark's mean over slots, which ignores them."""
        warnings = []
        if self._malformed:
            warning = (
                f"{counted(len(self._malformed), 'predicted span')} malformed or not in the text, counted as wrong: "
                f"{first_few(list(dict.fromkeys(row for row, _ in self._malformed)))}."
            )
            if blind and (ignored := sum(slot not in self.slots for _, slot in self._malformed)):
                warning += f" {blind} ignores the {ignored:,} whose slot is in no gold span; micro_f1 counts them all."
            if self._has_blanks:
                warning += " `normalize=True` reads null and an empty cell as no spans."
            warnings.append(warning)
        charge = f"which micro_f1 counts as wrong and {blind} ignores" if blind else "counted as wrong"
        for fault, slots in (("the task does not have", self.invented), ("is in no gold span here", self._absent)):
            if slots:
                warnings.append(
                    f"{counted(slots.total(), 'predicted span')} of a slot that {fault}, {charge}: "
                    f"{first_few([repr(slot) for slot, _ in slots.most_common()])}."
                )
        return warnings


def _slots(spans: Iterable[Span]) -> list[str]:
    return [span.slot for span in spans]


def _compare_intents(
    gold: Sequence[Example], predictions: Sequence[Record | None], spans_right: Sequence[bool], schema: Schema
) -> Comparison:
    """Score the rows that have an intent as in an intent task. `macro_f1` is renamed, since `f1` is the slots'."""
    if not any(has_label := [example.target.label is not None for example in gold]):
        return Comparison({}, [])
    if not any("label" in prediction for prediction in filter(None, predictions)):
        lack = "The predictions have no 'label', so accuracy and frame_accuracy are left out."
        return Comparison({}, [], warnings=[lack])
    truth = [example.target.label for example in compress(gold, has_label)]
    found = compare_intents(truth, list(compress(predictions, has_label)), schema)
    frames = Share(np.logical_and(found.right, list(compress(spans_right, has_label))))
    measures = {"intent_macro_f1" if name == "macro_f1" else name: one for name, one in found.measures.items()}
    return replace(found, measures={"accuracy": measures["accuracy"], "frame_accuracy": frames} | measures)
