"""The parts of a predicted state that only schema-guided tasks have."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from dialoglue.kinds.forms.base import Field, is_strings
from dialoglue.kinds.replies import folded, structure_in, unquoted, unwrapped
from dialoglue.types import Example, Schema
from dialoglue.types.states import NO_INTENT, FramedState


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
