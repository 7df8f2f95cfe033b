"""The turns of a state task that name their services, as SGD's do."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from dialoglue.kinds.base import Comparison, read_string
from dialoglue.kinds.fields import Field, is_strings
from dialoglue.kinds.replies import folded, structure_in, unquoted, unwrapped
from dialoglue.metrics.frames import JOINT, FrameScores
from dialoglue.metrics.label_counts import LabelCounts, f1_row
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import DONTCARE, NO_INTENT, NO_VALUE, FramedState, State, domain_of, variants_of

WORDING_MARK = "@"
"""In a dialogue's name, before that of the schema's wording under which it is repeated."""


def _has_frames(record: Mapping[str, Any]) -> bool:
    """Tell whether a turn is schema-guided. Other data may list a dialogue's `services` beside a plain state."""
    return record.get("services") is not None and ("intents" in record or "state" not in record)


def read_services(record: Mapping[str, Any]) -> Record:
    """Read the part of a turn's context that only schema-guided turns have."""
    if not _has_frames(record):
        return {}
    services = tuple(dict.fromkeys(_names(record, "services")))
    if hyphenated := [name for name in services if "-" in name]:
        raise InputError(
            f"the service {hyphenated[0]!r} has a hyphen in its name, but a hyphen separates service and slot. "
            "Rename the service."
        )
    wording = {} if record.get("wording") is None else {"wording": read_string(record, "wording")}
    return {"services": services} | wording


def read_frames(record: Mapping[str, Any], state: State) -> State:
    if not _has_frames(record):
        return state
    intents = record.get("intents") or {}
    if not isinstance(intents, Mapping):
        raise InputError(f"'intents' must be an object with each service's active intent, not {intents!r:.60}.")
    active = {service: read_string(intents, service) for service in intents if intents[service] is not None}
    framed = FramedState.of(state, active, _names(record, "requested"))
    for name in (*framed, *framed.requested, *active):
        service = name if name in active else domain_of(name)
        if service not in record["services"]:
            raise InputError(f"{name!r} belongs to none of the turn's services, {first_few(record['services'])}.")
    return framed


def write_frames(target: State) -> Record:
    if not isinstance(target, FramedState):
        return {}
    return {"intents": dict(target.intents), "requested": list(target.requested)}


def _names(record: Mapping[str, Any], key: str) -> Sequence[str]:
    names = record.get(key) or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{key!r} must be a list of names, not {names!r:.60}.")
    return names


def outside_schema(target: object, schema: Schema) -> Iterator[str]:
    """Describe a turn's slots, intents and categorical values that its services do not declare."""
    if not isinstance(target, FramedState):
        return
    yield from (f"the slot {slot!r}" for slot in (*target, *target.requested) if slot not in schema.slots)
    for service, intent in target.intents.items():
        if service in schema.services and intent not in (NO_INTENT, *schema.services[service].intents):
            yield f"the intent {intent!r} of {service}"
    for slot, value in target.items():
        if slot in schema.values and {DONTCARE, *schema.values[slot]}.isdisjoint(variants_of(value)):
            yield f"the value {variants_of(value)[0]!r} of {slot}"


def with_whole_states(turns: Sequence[Example]) -> list[Example]:
    """Complete the states of one dialogue's turns: a service keeps its values while others are spoken of."""
    rows, state = [], State()
    for turn in turns:
        spoken_of = turn.context.get("services")
        kept = {} if spoken_of is None else {s: value for s, value in state.items() if domain_of(s) not in spoken_of}
        state = kept | turn.target
        rows.append(replace(turn, target=state))
    return rows


def compare_frames(
    gold: Sequence[Example], predictions: Sequence[Record | None], schema: Schema, units: Sequence[str]
) -> Comparison:
    if bare := [row.id for row in gold if "services" not in row.context]:
        raise InputError(
            f"Some turns name their `services`, and {first_few(bare)} do not. "
            "Name the services of every turn, or of none."
        )
    scores = FrameScores(gold, predictions, schema, units)
    sides = [
        [frozenset().union(*(getattr(frame, side) for frame in frames)) for side in ("hits", "given", "expected")]
        for frames in scores.by_row
    ]
    counts = LabelCounts(((hits, given, expected) for hits, given, expected in sides), scores.slots, units)
    states: list[Any] = [prediction["state"] if prediction else {} for prediction in predictions]
    invented = Counter(
        str(slot)
        for state in states
        if isinstance(state, Mapping)
        for slot, value in state.items()
        if slot not in scores.slots and value not in NO_VALUE
    )
    malformed = [
        row.id
        for row, state in zip(gold, states, strict=True)
        if not isinstance(state, Mapping) or not all(isinstance(value, str) for value in state.values())
    ]
    slots = [{"slot": slot, **f1_row(*found)} for slot, found in sorted(counts.by_label.items()) if any(found)]
    return Comparison(
        scores.measures(),
        [all(frame.is_right for frame in frames) for frames in scores.by_row],
        tables={
            "domains": scores.service_table(),
            "slots": slots,
            "invented_slots": [{"invented_slot": slot, "turns": count} for slot, count in invented.most_common()],
        },
        warnings=_warnings(gold, schema, scores, malformed, invented)
        + _strange_service_warnings(predictions, scores.services),
        trivial_score=scores.trivial_score(next(iter(schema.metrics), JOINT)),
        counts=counts,
        wrong_labels=[(given | expected) - hits for hits, given, expected in sides],
    )


def malformed_warning(turns: Sequence[str]) -> str:
    return (
        f"{counted(len(turns), 'predicted state')} not made of slots and strings, counted as wrong: "
        f"{first_few(turns)}. `normalize=True` reads null, numbers, booleans and nested domains."
    )


def _warnings(
    gold: Sequence[Example], schema: Schema, scores: FrameScores, malformed: Sequence[str], invented: Counter[str]
) -> list[str]:
    warnings = [malformed_warning(malformed)] if malformed else []
    if invented:
        charge = "counted as wrong" if schema.is_user_task else "which the official metrics ignore"
        warnings.append(
            f"{counted(len(invented), 'predicted slot')} in no service's schema, {charge}: "
            f"{first_few([repr(slot) for slot, _ in invented.most_common()])}."
        )
    if undeclared := sorted({slot for row in gold for slot in row.target} - scores.slots):
        warnings.append(f"The gold has slots in no service's schema, which are not scored: {first_few(undeclared)}.")
    if not scores.has_schema:
        warnings.append(
            "No schema says which slots are categorical, so every value must match exactly. "
            "For SGD's fuzzy matching of non-categorical slots, name the schema under `services` in a card."
        )
    return warnings


def _strange_service_warnings(predictions: Sequence[Record | None], known: set[str]) -> list[str]:
    given = (prediction.get("intents") for prediction in predictions if prediction)
    strange = sorted({repr(key) for intents in given if isinstance(intents, Mapping) for key in intents.keys() - known})
    if not strange:
        return []
    return [
        f"Intents are predicted for services that the task does not have, and are ignored: {first_few(strange)}. "
        "`normalize=True` ignores a name's case."
    ]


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
        """Respell the services and their intents. A bare name is the intent of a turn's only service."""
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
        """Find the slot that a name means. One of the turn's services may be left out of it."""
        prefixes = ("", *map(folded, row.context["services"]))
        alike = {self._by_folded.get(prefix + folded(name)) for prefix in prefixes} - {None}
        return str(alike.pop()) if len(alike) == 1 and name not in self.slots else name

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {folded(slot): slot for slot in self.slots}
