"""What the training dialogues show of each slot's values."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from dialoglue.kinds.state import dialogues_of, with_one_variant
from dialoglue.models.encoder.tracker.lexicon import MOST_INFERRED_CHOICES, Lexicon, collect_slots, recurring_values
from dialoglue.models.encoder.tracker.words import exact_key, find_words, word_key, word_keys
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import DONTCARE, NO_INTENT, Service


def with_respellings(slots: Mapping[str, Record], train: Sequence[Example]) -> dict[str, Record]:
    """Each slot with its `respellings`: the value for any words that more often stand for it than for themselves."""
    lexicon = Lexicon(list(slots.values()))
    labels: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for row, name, value in _values_set_by(train):
        if not slots[name]["values"]:
            said = [words for text in (row.context["system"], row.text) for words in _sources(lexicon, text, value)]
            if said and exact_key(value) not in map(exact_key, said):
                labels[name][said[-1].lower(), value] += 1
    return {name: slot | {"respellings": _usual(labels[name], slot["seen"])} for name, slot in slots.items()}


def _values_set_by(train: Sequence[Example]) -> Iterator[tuple[Example, str, str]]:
    for positions in dialogues_of(train):
        earlier: Mapping[str, str] = {}
        for row in map(train.__getitem__, positions):
            yield from ((row, name, value) for name, value in row.target.items() if value not in earlier.values())
            earlier = row.target


def _sources(lexicon: Lexicon, text: str, value: str) -> Iterator[str]:
    """The words that may stand for the value. The value itself if the text has it, which saves the search."""
    if f" {_spaced(value)} " in f" {_spaced(text)} ":
        yield value
        return
    entry, places = lexicon.entry_of(value), find_words(text)
    for mention in lexicon.mentions([word_key(text[start:end]) for start, end in places]):
        if mention.entry is entry:
            said = text[places[mention.first][0] : places[mention.last][1]]
            is_possessive = said.lower().endswith(("'s", "\u2019s")) and exact_key(said[:-2]) == exact_key(value)
            yield value if is_possessive else said


def _spaced(text: str) -> str:
    return " ".join(text[start:end] for start, end in find_words(text)).lower()


def _usual(labels: Counter[tuple[str, str]], seen: Mapping[str, int]) -> dict[str, str]:
    own: Counter[str] = Counter()
    for value, dialogues in seen.items():
        own[exact_key(value)] += dialogues
    return {said: value for (said, value), count in reversed(labels.most_common()) if count > own[exact_key(said)]}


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
