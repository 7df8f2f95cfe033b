"""A predicted state as other systems write it, and the intents and requests of a schema-guided turn."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from dialoglue.kinds.fields import Field, is_strings
from dialoglue.kinds.replies import Names, folded, structure_in, unquoted, unwrapped, written_form
from dialoglue.metrics.states import accepts
from dialoglue.types import Example, Schema
from dialoglue.types.states import (
    DIGITS,
    NO_INTENT,
    NO_VALUE,
    FramedState,
    State,
    Variants,
    clock_times,
    domain_of,
    spaced,
    variants_of,
)

_NOTHING = (*NO_VALUE, "null", "n/a")
_WHOLE = re.compile(r"^(\d+)\.0$")
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[ -](?=[^\W\d_])")


class StateField(Field):
    name = "state"
    column_names = ("state", "belief_state", "dialogue_state", "belief", "slot_values")
    expected_form = "an object of the task's slots and their values in quotes"

    def read(self, given: Any, row: Example) -> Any:
        return structure_in(given)

    def resolved(self, value: Any, row: Example) -> Any:
        """An export's lists of variants are right too. A list with any other value in it is a hedge."""
        if not self._listed_slots or not isinstance(value, Mapping):
            return value
        state = dict(value)
        for slot in self._listed_slots.intersection(state):
            if is_strings(state[slot]) and all(accepts(row.target.get(slot, ""), v, self.schema) for v in state[slot]):
                state[slot] = next(iter(state[slot]), "none")
        return state

    def fits(self, value: Any, row: Example) -> bool:
        if has_intents(value, row, self.schema):
            return False
        return isinstance(value, Mapping) and (not value or any(folded(str(key)) in self._keys for key in value))

    def is_readable(self, value: Any, row: Example) -> bool:
        if not isinstance(value, Mapping):
            return False
        return not value or any(slot in self.slots and isinstance(text, str) for slot, text in value.items())

    def normalised(self, value: Any, row: Example) -> Any:
        # A task may have a slot named state.
        given = unwrapped(value, [name for name in self.column_names if folded(name) not in self._keys])
        if not isinstance(given := {} if given in (None, "") else given, Mapping):
            return value
        self.changes += given is not value
        state: dict[str, Any] = {}
        for key, slot, old in self._names.slot_values(given):
            _, new = self.noted((key, old), (slot, self._value(slot, old, row.target)))
            if new not in NO_VALUE:
                # Two values for one slot are no prediction, whichever of them is right.
                state[slot] = new if state.get(slot, new) == new else [state[slot], new]
        return state

    @cached_property
    def _names(self) -> Names:
        return Names(self.slots)

    @cached_property
    def _keys(self) -> set[str]:
        return {folded(name) for slot in self.slots for name in (slot, domain_of(slot)) if name}

    @cached_property
    def _listed_slots(self) -> set[str]:
        return {slot for row in self.gold for slot, value in row.target.items() if isinstance(value, Variants)}

    def _value(self, slot: str, value: Any, gold: State) -> Any:
        if isinstance(value, list) and len(value) <= 1:
            value = next(iter(value), None)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if not isinstance(value, str | int | float):
            return "none" if value is None else value
        right = variants_of(gold[slot]) if slot in gold else ()
        if isinstance(value, str) and (value in NO_VALUE or spaced(value) in map(spaced, right)):
            return value
        plain = self._plain(slot, str(value))
        for variant in right:
            if self._is_same(slot, plain, self._plain(slot, variant)):
                return variant  # Some gold values have capitals, or are not in their usual form.
        if isinstance(value, str) and slot in gold and accepts(gold[slot], value, self.schema):
            return value
        if plain in _NOTHING:
            return "none"
        # Where a near miss earns part of a point, rewriting it could lose some.
        return str(value) if self.schema.services and slot not in self.schema.values else plain

    def _plain(self, slot: str, value: str) -> str:
        value = " ".join(unquoted(value).lower().split())
        value = value if re.fullmatch(r"\d+[.,]\d+", value) else clock_times(value)  # 5.30 may be a price.
        return written_form(slot, DIGITS.get(value, value), self.schema)

    def _is_same(self, slot: str, one: str, other: str) -> bool:
        """Spaces count beside a digit, and between two values that the slot's own list tells apart."""
        if one != other and {one, other} <= set(map(str.lower, self.schema.values.get(slot, ()))):
            return False
        if _WHOLE.sub(r"\1", one) == _WHOLE.sub(r"\1", other):
            return True
        is_same_time = _as_time(one) == other or _as_time(other) == one
        return is_same_time or _BETWEEN_LETTERS.sub("", one) == _BETWEEN_LETTERS.sub("", other)


def _as_time(value: str) -> str:
    """1800 as 18:00, which it is only beside that time."""
    return f"{value[:-2]:0>2}:{value[-2:]}" if re.fullmatch(r"([01]?\d|2[0-3])[0-5]\d", value) else value


def has_intents(value: Any, row: Example, schema: Schema) -> bool:
    if not isinstance(value, Mapping):
        return False
    services = {name.casefold() for name in (*row.context.get("services", ()), *schema.services)}
    return any(isinstance(intent, str) and str(key).casefold() in services for key, intent in value.items())


class FrameField(Field):
    @property
    def is_scored(self) -> bool:
        return any(isinstance(row.target, FramedState) for row in self.gold)

    def read(self, given: Any, row: Example) -> Any:
        return structure_in(given)


class IntentsField(FrameField):
    name = "intents"
    column_names = ("intents", "active_intents", "active_intent")
    expected_form = "an object with the active intent of each of the turn's services"

    def fits(self, value: Any, row: Example) -> bool:
        return has_intents(value, row, self.schema)

    def normalised(self, value: Any, row: Example) -> Any:
        """A bare name is the intent of a turn's only service."""
        given, services = unwrapped(value, self.column_names), row.context["services"]
        if isinstance(given, str) and len(services) == 1 and self._intent(services[0], given) in self._of(services[0]):
            given = {services[0]: given}
        if not isinstance(given, Mapping):
            return value
        by_name = {folded(str(key)): intent for key, intent in given.items()}
        intents = {name: self._intent(name, by_name[folded(name)]) for name in services if folded(name) in by_name}
        return self.noted(value, intents)

    def _of(self, service: str) -> list[str]:
        return [*(self.schema.services[service].intents if service in self.schema.services else ()), NO_INTENT]

    def _intent(self, service: str, given: Any) -> Any:
        if not isinstance(given, str):
            return NO_INTENT if given is None else given
        alike = [name for name in self._of(service) if folded(name) == folded(unquoted(given) or NO_INTENT)]
        return alike[0] if len(alike) == 1 else given


class RequestedField(FrameField):
    name = "requested"
    column_names = ("requested", "requested_slots")
    expected_form = "a list of the task's slots"

    def fits(self, value: Any, row: Example) -> bool:
        return is_strings(value) and (not value or not self.slots.isdisjoint(value))

    def normalised(self, value: Any, row: Example) -> Any:
        given = unwrapped(value, self.column_names) or []
        return self.noted(value, [self._slot(name, row) for name in given]) if is_strings(given) else value

    def _slot(self, name: str, row: Example) -> str:
        """One of the turn's services may be left out of its name."""
        prefixes = ("", *map(folded, row.context["services"]))
        alike = {self._by_folded.get(prefix + folded(name)) for prefix in prefixes} - {None}
        return str(alike.pop()) if len(alike) == 1 and name not in self.slots else name

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {folded(slot): slot for slot in self.slots}
