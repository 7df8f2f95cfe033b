"""The slots that a tracker knows: what the training dialogues show of their values, and the words for them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import permutations
from random import Random
from typing import NamedTuple

import numpy as np

from dialoglue.kinds.state import dialogues_of, with_one_variant
from dialoglue.models.encoder.decoding.base import in_words
from dialoglue.models.encoder.tracker.lexicon import MOST_INFERRED_CHOICES, Lexicon, collect_slots, recurring_values
from dialoglue.models.encoder.tracker.turns import Turn
from dialoglue.models.encoder.tracker.words import IsWord, exact_key, find_value, find_words, word_key, word_keys
from dialoglue.support.errors import unknown
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import DONTCARE, NO_INTENT, Service, domain_of, is_name


def with_respellings(slots: Mapping[str, Record], train: Sequence[Example]) -> dict[str, Record]:
    """Give each slot its `respellings`: the value for any words that more often stand for it than for themselves."""
    lexicon = Lexicon(list(slots.values()))
    labels: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for row, name, value in _values_set_by(train):
        if not slots[name]["values"]:
            said = [words for text in (row.system, row.text) for words in _sources(lexicon, text, value)]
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
    """Find the words that may stand for the value. A text that has the value itself saves the search."""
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
_MOST_IN_A_HANDFUL = 5
_ENOUGH_NAMES = 150
_MOST_SCARCITY = 0.8
"""Below 1, so that training still shows the true names at times."""


class _NewValue(NamedTuple):
    row: str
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
    implied, scarcity = _implied(new, slots), _name_scarcity(slots.values())
    return {
        "slots": {name: slot | {"implied": implied[name]} for name, slot in slots.items()},
        "services": {name: asdict(service) for name, service in _services(train, schema).items()},
        "has_service_schema": bool(schema.services),
        "is_said": is_said,
        "is_verbatim": is_verbatim,
        "name_scarcity": scarcity,
        "one_slot_a_name": scarcity > 0 and not _shares_names(new),
    }


def _takes_names(slot: Record) -> bool:
    """Tell whether a slot's values are names. A handful that all recur is a closed list that nobody has declared."""
    seen = {value: dialogues for value, dialogues in slot["seen"].items() if value != DONTCARE}
    is_closed = slot["values"] or (len(seen) <= _MOST_IN_A_HANDFUL and all(count > 1 for count in seen.values()))
    return not is_closed and 2 * sum(map(is_name, seen)) > len(seen)


def _name_scarcity(slots: Iterable[Record]) -> float:
    """Measure how far the names fall short of so many that a tracker could not learn them by heart."""
    names = {value for slot in filter(_takes_names, slots) for value in slot["seen"]}
    return min(max(1 - len(names) / _ENOUGH_NAMES, 0.0), _MOST_SCARCITY) if names else 0.0


def _shares_names(new: Sequence[_NewValue]) -> bool:
    """Tell whether any turn gives two slots of a domain the same words, as a round trip does its start and its end."""
    by_turn = defaultdict(list)
    for row, slot, value, _ in new:
        by_turn[row, domain_of(slot)].append(value)
    return any(
        find_value(word_keys(other), value) for values in by_turn.values() for value, other in permutations(values, 2)
    )


def _new_values(rows: Sequence[Example]) -> Iterator[_NewValue]:
    for positions in dialogues_of(rows):
        history, earlier = "", dict[str, str]()
        for row in map(rows.__getitem__, positions):
            history += f" {row.system} {row.text}"
            for slot, value in row.target.items():
                if value not in (earlier.get(slot), DONTCARE):
                    yield _NewValue(row.id, slot, value, history)
            earlier = row.target


def _spells_in_several_ways(new: Sequence[_NewValue]) -> bool:
    """Tell whether the labels write one value in several ways.

    Those that follow the text, as SGD's do, are verbatim.
    """
    spellings = {(one.slot, one.value) for one in new}
    return len({(slot, exact_key(value)) for slot, value in spellings}) < len(spellings)


def _implied(new: Sequence[_NewValue], slots: Mapping[str, Record]) -> dict[str, list[str]]:
    """Find the values that can be taken without being said. Those that merely recur, as a few titles may, cannot."""
    unsaid: Counter[tuple[str, str]] = Counter()
    for _, slot, value, history in new:
        if len(slots[slot]["seen"]) <= MOST_INFERRED_CHOICES and value not in history:
            unsaid[slot, value] += "".join(word_keys(value)) not in "".join(word_keys(history))
    implied = defaultdict(list)
    for (slot, value), count in sorted(unsaid.items()):
        if count >= _IMPLIED_SHARE * slots[slot]["seen"][value]:
            implied[slot].append(value)
    # A declared list may be incomplete, and its slot copies nothing from the text.
    return implied | {name: recurring_values(slot) for name, slot in slots.items() if slot["values"]}


def _services(train: Sequence[Example], schema: Schema) -> dict[str, Service]:
    """Gather the services and their intents, from the rows where there is no schema."""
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


ROLES = UNDECLARED, RESULT, OPTIONAL, REQUIRED, INTENT = range(5)
"""What a service's intents make of a slot. A result is one that the system tells and no intent takes."""
ASSUMES_ARGUMENTS = "assumes_arguments"
"""In the inventory of a tracker that has learnt to fill only intents' arguments: an undeclared slot is one."""
_INTENT_WORDING = "what the user wants to do"


def intent_slot(service: str) -> str:
    """Name the extra slot under which a service's active intent is tracked."""
    return f"{service}-"


class Catalogue:
    def __init__(self, inventory: Record, is_word: IsWord) -> None:
        self.services: dict[str, Record] = inventory["services"]
        self._has_schema: bool = inventory["has_service_schema"]
        self._own_services = self.services.keys() - set(map(domain_of, inventory.get("silent", ())))
        self._slots: dict[str, Record] = inventory["slots"] | {
            intent_slot(name): {
                "description": _INTENT_WORDING,
                "values": list(service["intents"]),
                "spoken": {},
                "seen": {},
                "implied": [],
            }
            for name, service in self.services.items()
            if service["intents"]
        }
        self.names = list(self._slots)
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.lexicon = Lexicon(list(self._slots.values()), is_word, is_verbatim=inventory["is_verbatim"])
        self.members: dict[str, list[int]] = defaultdict(list)
        """Each domain's or service's slots."""
        for number, name in enumerate(self.names):
            self.members[domain_of(name)].append(number)
        self.domains = [domain_of(name) for name in self.names]
        self.domain_numbers = np.unique(self.domains, return_inverse=True)[1]
        self.trained = {domain_of(name) for name, slot in self._slots.items() if slot["seen"]}
        """The domains that training has values for."""
        self.is_taught = np.array(
            [bool(slot["seen"]) or domain_of(name) in self.services for name, slot in self._slots.items()]
        )
        """A service has slots that only get asked for. Any other slot without a value would learn never to change."""
        self.roles = np.array([self._role(name, inventory) for name in self.names])
        self._is_assumed = (self.roles == UNDECLARED) & inventory.get(ASSUMES_ARGUMENTS, False)
        self.roles[self._is_assumed] = OPTIONAL
        self.is_open = ~np.array(self.lexicon.is_categorical)
        self.takes_names = list(map(_takes_names, self._slots.values()))
        self.name_scarcity: float = inventory.get("name_scarcity", 0.0)
        self.one_slot_a_name: bool = inventory.get("one_slot_a_name", False)
        self.first_values = np.cumsum([0, *map(len, self.lexicon.choices)])
        """Where each slot's listed values start among all."""

    def _role(self, name: str, inventory: Record) -> int:
        if name not in inventory["slots"]:
            return INTENT
        arguments = self.services.get(domain_of(name), {}).get("arguments", {}).values()
        if not any(arguments):
            return UNDECLARED
        return max((REQUIRED if own[name] else OPTIONAL for own in arguments if name in own), default=RESULT)

    def is_argument(self, slot: int, intent: str | None) -> bool:
        if self._is_assumed[slot]:
            return True
        return intent is not None and self.names[slot] in self.services[self.domains[slot]]["arguments"].get(intent, ())

    def known_values(self, slot: int) -> list[str]:
        return list(self._slots[self.names[slot]]["seen"])

    def named_services(self, turn: Turn) -> tuple[str, ...] | None:
        """Give the services that the turn names, or None if it names none or the tracker knows none."""
        named = turn.example.context.get("services") if self.services else None
        return named and tuple(name for name in named if name in self.services)

    def unknown_services(self, turn: Turn) -> list[str]:
        return [
            name for name in turn.example.context.get("services") or () if self.services and name not in self.services
        ]

    def check_known(self, strange: Sequence[str]) -> None:
        """Refuse services that the schema lacks. Without a schema, a sample of the rows may well lack one."""
        if self._has_schema:
            raise unknown("service", strange[0], list(self.services))

    def singles_out(self, named: Collection[str] | None) -> bool:
        """Tell whether the named services give the topic. Naming all of several, as MultiWOZ 2.2 does, says nothing."""
        return named is not None and not (len(named) > 1 and self._own_services.issubset(named))

    def slots_of(self, domains: Iterable[str]) -> list[int]:
        return [slot for domain in domains for slot in self.members.get(domain, ())]

    def wordings(self) -> list[tuple[str, str, str, str]]:
        """List each slot's own name, its description, its domain's name, and that name with its description."""
        wordings = []
        for (name, slot), domain in zip(self._slots.items(), self.domains, strict=True):
            own, topic = in_words(name.removeprefix(domain)), in_words(re.sub(r"[_\d]+$", "", domain))
            about = self.services.get(domain, {}).get("description", "")
            wordings.append(
                (own or "intent", slot["description"] or own, topic, f"{topic}: {about}" if about else topic)
            )
        return wordings

    def value_wordings(self) -> list[str]:
        """Put every slot's listed values in words, one slot after another."""
        return [
            f"{in_words(value)}: {self.services[domain]['intents'][value]}"
            if role == INTENT
            else " ".join([value, *slot["spoken"].get(value, ())])
            for slot, domain, role, values in zip(
                self._slots.values(), self.domains, self.roles, self.lexicon.choices, strict=True
            )
            for value in values
        ]


_UNNAMED_SHARE = 0.1


@dataclass(frozen=True)
class View:
    slots: Sequence[int]
    """Those that it looks at."""
    is_named: bool
    """Whether the turn is known to be about all of them."""
    familiar: Collection[str]
    """The domains that it recognises, and whose training values it knows."""

    @classmethod
    def of(cls, turn: Turn, catalogue: Catalogue) -> "View":
        named = catalogue.named_services(turn)
        return cls(
            catalogue.slots_of(catalogue.members if named is None else named),
            catalogue.singles_out(named),
            catalogue.trained,
        )


def training_views(turns: Sequence[Turn], catalogue: Catalogue, domain_dropout: float, random: Random) -> list[View]:
    """Make each turn's view for training, with some domains made unfamiliar.

    In some batches other services join each turn's, to be told from them.
    """
    trained, views = sorted(catalogue.trained), []
    shows_names = random.random() >= _UNNAMED_SHARE
    for turn in turns:
        named = catalogue.named_services(turn)
        domains = trained if named is None else list(named)
        if named is not None and not shows_names:
            domains = list(dict.fromkeys([*named, *map(domain_of, turn.memory.state), random.choice(trained)]))
        familiar = {domain for domain in trained if random.random() >= domain_dropout}
        views.append(View(catalogue.slots_of(domains), catalogue.singles_out(named) and shows_names, familiar))
    return views
