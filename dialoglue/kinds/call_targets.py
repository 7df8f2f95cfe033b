"""An agent's calls as a prediction for a task of intents, slots, trees or states, and the count of their faults.

A call's name is the intent, and its arguments are slot values. Every call counts: a row whose calls make no target of
its kind is wholly wrong.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from dialoglue.kinds.base import UNREADABLE, Comparison
from dialoglue.kinds.frames import malformed_warning
from dialoglue.kinds.parameters import flattened
from dialoglue.kinds.placing import Placed, placed_arguments
from dialoglue.kinds.tools import Tool, Toolbox, intents_of, spans_of
from dialoglue.metrics.calls import CALLS_TABLE, Argument, CallCounts, judge_arguments, judge_calls, verdicts
from dialoglue.support.errors import counted, first_few
from dialoglue.types import Example, Record, Schema
from dialoglue.types.calls import Call
from dialoglue.types.spans import word_offsets
from dialoglue.types.states import NO_INTENT, NO_VALUE, domain_of, variants_of
from dialoglue.types.trees import Bracket, Tree
from dialoglue.types.typed_values import as_text, same_value

CALLS = "calls_as_read"
"""In a prediction that was made of calls, each with its `name` and `arguments` as the task would write them."""
_EXTRA = "extra"
"""Marks one that repeats another, or is of no tool where the task has no intents to judge it by."""


@dataclass
class Tracked:
    """What the calls of one dialogue have set so far."""

    values: dict[str, Any] = field(default_factory=dict)
    intents: dict[str, str] = field(default_factory=dict)


class _Read(NamedTuple):
    name: str
    tool: Tool | None
    values: list[Argument]
    """By slot."""
    is_extra: bool


class CallReader:
    """Of a row's target it reads only a state's values, to tell that a typed one such as 2 is the gold's "two"."""

    def __init__(self, schema: Schema, *, forgives: bool) -> None:
        self.toolbox, self._schema, self._forgives = Toolbox(schema), schema, forgives
        self._has_intents = any(tool.intent for tool in self.toolbox.tools.values())
        self._arguments = state_arguments if schema.kind == "state" else slot_arguments
        self.guessed: list[str] = []
        """The ids of the rows whose text has several places for a value."""

    def record(self, calls: Sequence[Call], row: Example, tracked: Tracked) -> Record:
        """Make a row's prediction. In a dialogue, the calls are added to what is `tracked`."""
        firsts: dict[str, int] = {}
        read = [
            self._read(
                call, row, is_repeat=firsts.setdefault(f"{call.name} {sorted(map(str, call.given))}", place) != place
            )
            for place, call in enumerate(calls)
        ]
        is_broken = bool(self._schema.slots) and any(call.is_malformed for call in calls)
        if self._schema.kind == "state":
            return self._state(read, row, tracked, is_broken=is_broken)
        entries: dict[tuple[str, int], Record] = {}
        values: list[tuple[Record, Argument]] = []
        for place, one in enumerate(read):
            # One tool that is called for several values is one intent.
            entry = entries.setdefault((one.name, place if one.is_extra else -1), _entry(one))
            if self._schema.slots and not one.is_extra:
                values += [(entry, argument) for argument in one.values]
        spans = placed_arguments([argument for _, argument in values], row.text, forgives=self._forgives)
        for (entry, _), span in zip(values, spans, strict=True):
            entry["arguments"].setdefault(span.slot, []).append(span.words)
        if any(span.is_guess for span in spans):
            self.guessed.append(row.id)
        record = {CALLS: list(entries.values())}
        return record | self._target(record[CALLS], spans, row, is_broken=is_broken)

    def _read(self, call: Call, row: Example, *, is_repeat: bool) -> _Read:
        tool = self.toolbox.find(call.name, row.context.get("services", ()), forgives=self._forgives)
        if tool is None and not self._has_intents:
            tool = self._tool_by_slots(call)
        if self._schema.tools and not call.is_malformed:
            call = Call(call.name, flattened(call.arguments, self._schema.slots))
        values = [
            (self.toolbox.slot(name, tool.domain if tool else "", forgives=self._forgives), value)
            for name, value in self._arguments(call)
        ]
        is_extra = is_repeat or (tool is None and (self._schema.kind == "state" or not self._has_intents))
        return _Read((tool and tool.intent) or call.name, tool, values, is_extra)

    def _tool_by_slots(self, call: Call) -> Tool | None:
        """Take a tool of any name for one that sets slots, if it does. A name such as find_hotel gives their domain."""
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", call.name).lower().split()
        domains = [tool.domain for tool in self.toolbox.tools.values() if tool.domain and tool.domain.lower() in words]
        for domain in (domains[0] if len(domains) == 1 else "", call.name):
            slots = (self.toolbox.slot(name, domain, forgives=self._forgives) for name, _ in self._arguments(call))
            if any(slot in self._schema.slots for slot in slots):
                return Tool(None, domain)
        return None

    def _target(self, calls: Sequence[Record], spans: Sequence[Placed], row: Example, *, is_broken: bool) -> Record:
        """Write the fields of a kind that has no state."""
        schema, names = self._schema, [call["name"] for call in calls]
        written = [span.to_json() for span in spans]
        if schema.kind == "multilabel":
            labels = [None if _EXTRA in call else call["name"] for call in calls]
            return {"labels": labels} | ({"spans": None if is_broken else written} if schema.slots else {})
        is_several = any(_EXTRA in call for call in calls) or (self._has_intents and len(calls) > 1)
        label = " + ".join(names) if names else schema.out_of_scope
        if schema.kind == "intent":
            target: Record = {"label": label}
        elif schema.kind == "parse":
            target = {"parse": None if label is None or is_several or is_broken else _tree(label, written, row.text)}
        else:
            target = {"spans": None if is_several or is_broken else written}
            target |= {"label": label} if schema.labels else {}
        return target | ({UNREADABLE: ", ".join(names)} if is_several else {})

    def _state(self, calls: Sequence[_Read], row: Example, tracked: Tracked, *, is_broken: bool) -> Record:
        for call in calls:
            if call.tool and not call.is_extra:
                tracked.values |= dict(call.values)
                tracked.intents |= {call.tool.domain: call.tool.intent} if call.tool.intent else {}
        state = {slot: self._value(slot, value, row) for slot, value in tracked.values.items() if value not in NO_VALUE}
        record: Record = {CALLS: [_entry(call) | {"arguments": dict(call.values)} for call in calls], "state": state}
        if services := row.context.get("services"):
            others = self._schema.services.keys() - services
            record["state"] = {slot: value for slot, value in state.items() if domain_of(slot) not in others}
            if self._has_intents:
                record["intents"] = {name: tracked.intents.get(name, NO_INTENT) for name in services}
        if is_broken or any(call.is_extra for call in calls):
            record |= {"state": None, UNREADABLE: ", ".join(call.name for call in calls)}
        return record

    def _value(self, slot: str, value: Any, row: Example) -> Any:
        """Write a typed value in the gold's words for it, or else as the slot's own list does."""
        gold = variants_of(row.target[slot]) if row.target and slot in row.target else ()
        forms = (*gold, *self._schema.values.get(slot, ()))
        return next((form for form in forms if same_value(form, value)), as_text(value))


def slot_arguments(call: Call) -> Iterator[Argument]:
    """Give each value of a call's arguments by itself."""
    for name, given in call.given:
        yield from ((name, one) for one in (given if isinstance(given, list) else [given]) if one not in (None, ""))


def state_arguments(call: Call) -> Iterator[Argument]:
    """Give one value for each slot of a state, which may be nested under its domain."""
    for name, given in call.given:
        if isinstance(given, Mapping):
            yield from ((f"{name}-{inner}", value) for inner, value in given.items() if value is not None)
        elif given != []:
            yield name, given[0] if isinstance(given, list) and len(given) == 1 else given


def _entry(call: _Read) -> Record:
    return {"name": call.name, "arguments": {}} | ({_EXTRA: True} if call.is_extra else {})


def _tree(root: str, spans: Sequence[Record], text: str) -> str | None:
    """Write the tree with a bracket for each span, or give None if they are not whole words apart from each other."""
    words = word_offsets(text)
    starts, ends = ({word[side]: place + side for place, word in enumerate(words)} for side in (0, 1))
    if not all(span["start"] in starts and span["end"] in ends for span in spans):
        return None
    brackets = [Bracket(span["slot"], starts[span["start"]], ends[span["end"]], 1) for span in spans]
    brackets.sort(key=lambda bracket: bracket.start)
    if any(one.end > other.start for one, other in pairwise(brackets)):
        return None
    return str(Tree(tuple(text.split()), (Bracket(root, 0, len(words), 0), *brackets)))


def calls_for(row: Example, toolbox: Toolbox) -> list[Call]:
    """Give the calls that would be right for a labelled row that has no state."""
    values = defaultdict(list)
    for slot, words in _values_of(row):
        values[toolbox.parameter(slot)].append(words)
    arguments = {name: own[0] if len(own) == 1 else own for name, own in values.items()}
    intents: Sequence[str | None] = intents_of(row) or ([None] if arguments else [])
    names = list(filter(None, map(toolbox.name_of, intents)))
    return [Call(name, {} if place else arguments) for place, name in enumerate(names)]


def _values_of(row: Example) -> list[Argument]:
    return [(slot, row.text[start:end]) for slot, start, end in spans_of(row)]


def with_call_counts(
    comparison: Comparison, gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema
) -> Comparison:
    """Add the table of wrong, missed and extra calls and arguments, if the predictions were made of calls.

    A state has no gold calls, so none is wrong or missed there, and its arguments are the values of the state so far.
    """
    if not isinstance(next(filter(None, predictions), {}).get(CALLS), list):
        return comparison
    counts, several = CallCounts(), []
    for place, (row, prediction) in enumerate(zip(gold, predictions, strict=True)):
        calls = (prediction or {}).get(CALLS) or []
        if calls and prediction and UNREADABLE in prediction:
            several.append(row.id)
        if schema.kind == "state":
            counts.calls.update("extra" if _EXTRA in call else "right" for call in calls)
            if prediction and isinstance(prediction["state"], Mapping) and comparison.wrong_labels:
                _count_state(counts, row.target, prediction["state"], set(comparison.wrong_labels[place]))
        else:
            _count_calls(counts, row, calls, schema)
    warnings = [one for one in comparison.warnings if one != malformed_warning(several)]
    if several:
        warnings.append(
            f"{counted(len(several), 'row')} with a call too many, or one that cannot be read, counted as wholly "
            f"wrong: {first_few(several)}."
        )
    if schema.kind == "parse" and (deep := [row.id for row in gold if any(b.depth > 1 for b in row.target.brackets)]):
        warnings.append(
            f"{counted(len(deep), 'gold tree')} with nested intents or slots, which no tool call can match: "
            f"{first_few(deep)}."
        )
    return replace(comparison, tables={CALLS_TABLE: counts.table()} | comparison.tables, warnings=warnings)


def _count_calls(counts: CallCounts, row: Example, calls: Sequence[Record], schema: Schema) -> None:
    counts.calls.update("extra" for call in calls if _EXTRA in call)
    calls = [call for call in calls if _EXTRA not in call and call["name"] != schema.out_of_scope]
    expected = [name for name in intents_of(row) if name != schema.out_of_scope]
    if schema.labels:
        named = [Call(call["name"], {}) for call in calls]
        counts.calls.update(verdicts(judge_calls([Call(name, {}) for name in expected], named)))
        calls = [call for call in calls if call["name"] in expected]
    elif calls or spans_of(row):  # Any tool is the right one, where there is a slot to fill.
        counts.calls.update(["right" if calls and spans_of(row) else "extra" if calls else "missed"])
    if calls and (schema.labels or spans_of(row)):
        given = [(slot, words) for call in calls for slot, own in call["arguments"].items() for words in own]
        counts.arguments.update(verdicts(judge_arguments(_values_of(row), given)))


def _count_state(counts: CallCounts, gold: Mapping[str, str], given: Mapping[str, Any], wrong: set[str]) -> None:
    """Count the values of the state so far. The scorer knows the task's variants, so its word on them counts."""
    counts.arguments.update("right" if slot not in wrong else "wrong" if slot in given else "missed" for slot in gold)
    counts.arguments.update("extra" for slot in wrong if slot not in gold)
