"""The slots that a tracker knows, by number, with the words that describe them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from dialoglue.models.encoder.decoding.base import in_words
from dialoglue.models.encoder.tracker.lexicon import Lexicon
from dialoglue.models.encoder.tracker.turns import Turn
from dialoglue.models.encoder.tracker.words import IsWord
from dialoglue.support.errors import unknown
from dialoglue.types import Record
from dialoglue.types.states import domain_of

ROLES = UNDECLARED, RESULT, OPTIONAL, REQUIRED, INTENT = range(5)
"""What a service's intents make of a slot. A result is one that the system tells and no intent takes."""
_INTENT_WORDING = "what the user wants to do"


def intent_slot(service: str) -> str:
    """A service's active intent is tracked as one more slot of it, which has no name of its own."""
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
        self.is_open = ~np.array(self.lexicon.is_categorical)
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
        return intent is not None and self.names[slot] in self.services[self.domains[slot]]["arguments"].get(intent, ())

    def known_values(self, slot: int) -> list[str]:
        return list(self._slots[self.names[slot]]["seen"])

    def named_services(self, turn: Turn) -> tuple[str, ...] | None:
        """None if the turn does not say which it is about. A tracker that knows no services ignores any."""
        named = turn.example.context.get("services") if self.services else None
        return named and tuple(name for name in named if name in self.services)

    def unknown_services(self, turn: Turn) -> list[str]:
        return [
            name for name in turn.example.context.get("services") or () if self.services and name not in self.services
        ]

    def check_known(self, strange: Sequence[str]) -> None:
        """Without a schema, a sample of the rows may well lack a service."""
        if self._has_schema:
            raise unknown("service", strange[0], list(self.services))

    def singles_out(self, named: Collection[str] | None) -> bool:
        """To name all of several services, as every turn of MultiWOZ 2.2 does, says nothing of the topic."""
        return named is not None and not (len(named) > 1 and self._own_services.issubset(named))

    def slots_of(self, domains: Iterable[str]) -> list[int]:
        return [slot for domain in domains for slot in self.members.get(domain, ())]

    def wordings(self) -> list[tuple[str, str, str, str]]:
        """For each slot: its own name, its description, its domain's name, and that with its description."""
        wordings = []
        for (name, slot), domain in zip(self._slots.items(), self.domains, strict=True):
            own, topic = in_words(name.removeprefix(domain)), in_words(re.sub(r"[_\d]+$", "", domain))
            about = self.services.get(domain, {}).get("description", "")
            wordings.append(
                (own or "intent", slot["description"] or own, topic, f"{topic}: {about}" if about else topic)
            )
        return wordings

    def value_wordings(self) -> list[str]:
        """Of every slot's listed values, one slot after another."""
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
    """Some domains are made unfamiliar. In some batches other services join each turn's, to be told from them."""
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
