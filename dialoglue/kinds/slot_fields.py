"""Predicted spans as other systems write them: by offsets or by value."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from dialoglue.kinds.base import label_text, whole_number
from dialoglue.kinds.fields import Field, Flaw
from dialoglue.kinds.replies import NOTHING, Names, first_free, places_of, structure_in, unwrapped
from dialoglue.types import Example, Record
from dialoglue.types.spans import Offsets

_SLOT_KEYS = ("entity", "entity_group", "label", "type", "slot_name")
_MISPLACED = Flaw(
    "with a span whose offsets are not those of its own value",
    "The offsets are scored.",
    "They count characters from 0, and end is exclusive. Correct them, or give the values without them.",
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
        """As an assistant's slots are imported: city.from. Not where the task knows the entity without any role."""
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
        spans = value
        if not isinstance(value, list):
            spans = self.read(unwrapped(value, self.column_names), row)
            if isinstance(spans, Mapping):
                spans = self.read([spans], row) if "slot" in map(str.casefold, map(str, spans)) else _by_slot(spans)
            if not isinstance(spans := [] if str(spans).casefold() in NOTHING else spans, list):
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
    """Also from spaCy's [start, end, slot], and from the keys of Rasa, spaCy and transformers' pipeline."""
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
    """Language models miscount characters. A value that is nowhere in the text may be a canonical form."""
    if (offsets := _offsets(span)) is None:
        return False
    value = span.get("text", span.get("value"))
    return isinstance(value, str) and value in text and value.strip().casefold() not in text[offsets].casefold()


def _is_span(span: object) -> bool:
    return isinstance(span, Mapping) and "slot" in span and bool(_value_of(span) or {"start", "end"} <= span.keys())


def _by_slot(values: Mapping[Any, Any]) -> list[Record]:
    """From {"date": "today", "place": ["Bern", "Basel"], "time": null}."""
    lists = {slot: given if isinstance(given, list) else [given] for slot, given in values.items()}
    return [{"slot": slot, "value": value} for slot in lists for value in lists[slot] if value not in (None, "")]


def _value_of(span: object) -> str:
    if not isinstance(span, Mapping) or span.get("start") is not None or span.get("end") is not None:
        return ""
    value = span.get("value", span.get("text"))
    return str(label_text(value)).strip() if isinstance(value, str | int | float) else ""
