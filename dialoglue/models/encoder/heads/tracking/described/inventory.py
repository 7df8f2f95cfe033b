"""What the training dialogues show of each slot's values."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from dialoglue.examples import Example, Record, Schema
from dialoglue.examples.services import NO_INTENT, Service
from dialoglue.examples.values import DONTCARE
from dialoglue.kinds.state import dialogues_of, with_one_variant
from dialoglue.models.encoder.heads.tracking.lexicon import MOST_INFERRED_CHOICES, collect_slots, recurring_values
from dialoglue.models.encoder.heads.tracking.respellings import with_respellings
from dialoglue.models.encoder.heads.tracking.words import exact_key, word_keys

_VERBATIM_SHARE = 0.98
_IMPLIED_SHARE = 0.25


class _NewValue(NamedTuple):
    slot: str
    value: str
    history: str
    """All that was said in its dialogue until then."""


def take_inventory(train: Sequence[Example], schema: Schema) -> Record:
    rows = with_one_variant(train)
    slots = collect_slots(rows, schema)
    new = [one for one in _new_values(rows) if not slots[one.slot]["values"]]
    is_said = sum(one.value in one.history for one in new) >= _VERBATIM_SHARE * len(new)
    is_verbatim = is_said and _spells_in_several_ways(new)
    slots = (
        {name: slot | {"respellings": {}} for name, slot in slots.items()}
        if is_verbatim
        else with_respellings(slots, rows)
    )
    implied = _implied(new, slots)
    return {
        "slots": {name: slot | {"implied": implied[name]} for name, slot in slots.items()},
        "services": {name: asdict(service) for name, service in _services(train, schema).items()},
        "has_service_schema": bool(schema.services),
        "is_said": is_said,
        "is_verbatim": is_verbatim,
    }


def _new_values(rows: Sequence[Example]) -> Iterator[_NewValue]:
    for positions in dialogues_of(rows):
        history, earlier = "", dict[str, str]()
        for row in map(rows.__getitem__, positions):
            history += f" {row.context['system']} {row.text}"
            for slot, value in row.target.items():
                if value not in (earlier.get(slot), DONTCARE):
                    yield _NewValue(slot, value, history)
            earlier = row.target


def _spells_in_several_ways(new: Sequence[_NewValue]) -> bool:
    """Labels that follow the text even so, as SGD's do, are verbatim."""
    spellings = {(one.slot, one.value) for one in new}
    return len({(slot, exact_key(value)) for slot, value in spellings}) < len(spellings)


def _implied(new: Sequence[_NewValue], slots: Mapping[str, Record]) -> dict[str, list[str]]:
    """The values that can be taken without being said. Those that merely recur, as a few titles may, are not."""
    unsaid: Counter[tuple[str, str]] = Counter()
    for slot, value, history in new:
        if len(slots[slot]["seen"]) <= MOST_INFERRED_CHOICES and value not in history:
            unsaid[slot, value] += "".join(word_keys(value)) not in "".join(word_keys(history))
    implied = defaultdict(list)
    for (slot, value), count in sorted(unsaid.items()):
        if count >= _IMPLIED_SHARE * slots[slot]["seen"][value]:
            implied[slot].append(value)
    # A declared list may be incomplete, and its slot copies nothing from the text.
    return implied | {name: recurring_values(slot) for name, slot in slots.items() if slot["values"]}


def _services(train: Sequence[Example], schema: Schema) -> dict[str, Service]:
    """Without a schema, services and their intents are those of the rows."""
    shown: dict[str, set[str]] = defaultdict(set)
    for row in train:
        for name in row.context.get("services", ()):
            shown[name].add(row.target.intents.get(name, NO_INTENT))
    services = dict(schema.services)
    for name, intents in shown.items():
        service = services.get(name, Service())
        services[name] = replace(
            service, intents=dict.fromkeys(sorted(intents - {NO_INTENT}), "") | dict(service.intents)
        )
    return dict(sorted(services.items()))
