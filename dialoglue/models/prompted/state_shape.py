"""A dialogue state, asked for as the changes that one exchange makes to the state before it."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from dialoglue.kinds.replies import (
    NO_ANSWER,
    Names,
    Pair,
    Unreadable,
    pairs_of,
    read_line,
    under_key,
    write_line,
    written_form,
)
from dialoglue.kinds.state import dialogues_of, with_one_variant
from dialoglue.models.prompted.shapes import (
    TEXT,
    Entry,
    Memory,
    Question,
    ServiceEntry,
    Shape,
    as_json,
    list_of,
    object_of,
    one_of,
)
from dialoglue.types import Example, Record
from dialoglue.types.states import DIGITS, DONTCARE, NO_INTENT, NO_VALUE, FramedState, clock_times, domain_of

_ASKED = "?"
_MOST = 0.9
"""The share of training values that makes a spelling the task's own. Annotations have slips."""


class _Update(NamedTuple):
    changes: Sequence[Pair]
    intents: Mapping[str, str]
    requested: Sequence[str]


class StateShape(Shape):
    def form(self, question: Question) -> str:
        update = _Update([("SLOT", "VALUE")], {"SERVICE": "INTENT"}, ["SLOT"])
        return self._written(update, question) + ("" if self.as_json else f" (or: {NO_ANSWER})")

    def json_schema(self, question: Question) -> Record:
        slot = one_of(self._slots(question))
        fields = {"changes": list_of(object_of(slot=slot, value=TEXT))}
        if services := _services(question):
            intents = {name: one_of(self._intents(name) and [*self._intents(name), NO_INTENT]) for name in services}
            fields |= {"intents": object_of(**intents), "requested": list_of(slot)}
        return object_of(**fields)

    def examples(self, rows: Sequence[Example]) -> list[Question]:
        """Give each row the gold state before it, which a training row may show."""
        questions, plain = [], with_one_variant(rows)
        for positions in dialogues_of(rows):
            memory = Memory()
            for position in positions:
                gold, state = rows[position].target, dict(plain[position].target)
                intents = gold.intents if isinstance(gold, FramedState) else {}
                target = FramedState.of(state, intents, gold.requested if isinstance(gold, FramedState) else ())
                questions.append(Question(replace(rows[position], target=target), memory))
                memory = Memory(state, {**memory.intents, **intents})
        return questions

    def names_used(self, example: Question) -> Collection[str]:
        return {*example.row.target, *example.row.target.requested, *example.memory.state}

    def answer(self, question: Question) -> str:
        before, after = question.memory.state, question.row.target
        changes = [(slot, value) for slot, value in after.items() if before.get(slot) != value]
        changes += [(slot, NO_ANSWER) for slot in before if slot not in after]
        return self._written(_Update(changes, after.intents, after.requested), question)

    def read(self, content: Any, question: Question) -> Record:
        update = self._in_line(content, question) if isinstance(content, str) else self._in_json(content)
        state = dict(question.memory.state)
        for written, value in update.changes:
            slot = self._slot(written, question)
            if (known := self._value(slot, value)) is None:
                state.pop(slot, None)
            else:
                state[slot] = known
        if not (services := _services(question)):
            return {"state": state}
        given = {Names(services).find(name): intent for name, intent in update.intents.items()}
        intents = {name: given.get(name) or question.memory.intents.get(name, NO_INTENT) for name in services}
        return {
            "state": {slot: value for slot, value in state.items() if not self._is_elsewhere(slot, services)},
            "intents": {name: Names([*self._intents(name), NO_INTENT]).find(i) or i for name, i in intents.items()},
            "requested": list(dict.fromkeys(self._slot(slot, question) for slot in update.requested)),
        }

    def unreadable(self, question: Question) -> Record:
        return dict.fromkeys(("state", "intents", "requested") if _services(question) else ("state",))

    def remember(self, question: Question, prediction: Record) -> Memory:
        """Carry the state to the next turn.

        An unreadable reply changes nothing, and an invented slot is held against its own turn only.
        """
        memory, services = question.memory, _services(question)
        turns = (*memory.turns, question.row)
        if prediction["state"] is None:
            return replace(memory, turns=turns)
        state = {slot: value for slot, value in memory.state.items() if self._is_elsewhere(slot, services)}
        state |= {slot: value for slot, value in prediction["state"].items() if slot in self.schema.slots}
        return Memory(state, {**memory.intents, **prediction.get("intents", {})}, turns)

    def state_so_far(self, question: Question) -> str:
        memory = question.memory
        known = {**memory.state, **memory.intents}
        return as_json(known) if self.as_json else write_line("", known.items())

    def slot_entries(self, question: Question) -> list[Entry]:
        schema = self.schema
        return [Entry(slot, schema.slots[slot], schema.values.get(slot, ())) for slot in self._slots(question)]

    def service_entries(self, question: Question) -> list[ServiceEntry]:
        known = self.schema.services
        return [
            ServiceEntry(
                name,
                known[name].description if name in known else "",
                [Entry(*intent) for intent in self._intents(name).items()],
            )
            for name in _services(question)
        ]

    def _written(self, update: _Update, question: Question) -> str:
        changes, intents, requested = update if _services(question) else _Update(update.changes, {}, ())
        if not self.as_json:
            return write_line("", [*intents.items(), *changes, *((slot, _ASKED) for slot in requested)])
        frames = {"intents": dict(intents), "requested": list(requested)} if _services(question) else {}
        return as_json({"changes": [{"slot": slot, "value": value} for slot, value in changes]} | frames)

    def _in_line(self, text: str, question: Question) -> _Update:
        line, services = read_line(text, self.slot_names), Names(_services(question))
        if not (line.pairs or line.says_nothing):
            raise Unreadable
        return _Update(
            [(name, value) for name, value in line.pairs if value != _ASKED and not services.find(name)],
            {name: value for name, value in line.pairs if services.find(name)},
            [name for name, value in line.pairs if value == _ASKED],
        )

    def _in_json(self, content: Any) -> _Update:
        if not isinstance(content, Mapping):
            return _Update(pairs_of(content), {}, ())
        intents, requested = under_key(content, "intents") or {}, under_key(content, "requested") or []
        if not isinstance(intents, Mapping) or not isinstance(requested, list):
            raise Unreadable
        if (listed := under_key(content, "changes", "state", "slots")) is not None:
            changes = pairs_of(listed)
        else:
            changes = pairs_of({key: value for key, value in content.items() if key not in ("intents", "requested")})
            if changes and not any(self.slot_names.find(slot) for slot, _ in changes):
                raise Unreadable
        return _Update(changes, dict(pairs_of(intents)), list(map(str, requested)))

    def _slot(self, written: str, question: Question) -> str:
        """Spell a slot as the task does. The name of a turn's only service may be left out."""
        services = _services(question)
        prefixed = f"{services[0]}-{written}" if len(services) == 1 else written
        return self.slot_names.find(written) or self.slot_names.find(prefixed) or written

    def _value(self, slot: str, written: str) -> str | None:
        """Spell a value as the task does. None takes the value back."""
        choices, lowered = self.schema.values.get(slot, ()), written.lower()
        if written in choices:
            return written
        if lowered in NO_VALUE:
            return None
        if slot in self._clock_slots:
            lowered = written = clock_times(lowered)
        known = {value.lower(): value for value in (*choices, DONTCARE)}
        meant = (lowered, written_form(slot, lowered, self.schema).lower(), DIGITS.get(lowered))
        return next((known[form] for form in meant if form in known), lowered if self._is_lower_case else written)

    @cached_property
    def _clock_slots(self) -> set[str]:
        """Find the slots whose training values are times as HH:MM, or whose description says so."""
        is_time = defaultdict(list)
        for slot, value in (pair for row in self.train for pair in row.target.items() if pair[1] != DONTCARE):
            is_time[slot].append(bool(re.fullmatch(r"\d\d:\d\d", value)))
        described = {slot for slot, description in self.schema.slots.items() if "HH:MM" in description}
        return described | {slot for slot, found in is_time.items() if fmean(found) >= _MOST}

    @cached_property
    def _is_lower_case(self) -> bool:
        """Tell whether the training rows write their values in lower case, as MultiWOZ does."""
        values = [value for row in self.train for value in row.target.values()]
        return bool(values) and fmean(value == value.lower() for value in values) >= _MOST

    def _slots(self, question: Question) -> list[str]:
        return [slot for slot in self.schema.slots if not self._is_elsewhere(slot, _services(question))]

    def _is_elsewhere(self, slot: str, services: Sequence[str]) -> bool:
        """Tell whether it belongs to a service that the turn is not about."""
        return bool(services) and slot in self.schema.slots and domain_of(slot) not in services

    def _intents(self, service: str) -> Mapping[str, str]:
        return self.schema.services[service].intents if service in self.schema.services else {}


def _services(question: Question) -> Sequence[str]:
    return question.row.context.get("services", ())
