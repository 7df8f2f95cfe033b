"""Slots that have no training value, and how training prepares for them.

A tracker learns its few domains by heart, and so leaves the slots of a new one empty. Domain dropout therefore
sometimes hides the name, the descriptions and the known values of the domain that a training turn is about. A second
scorer learns to fill its slots as if they were the topic, and unseen slots are filled where no other domain is.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.encoder.decoding.base import in_words
from dialoglue.models.encoder.tracker.turns import Turn
from dialoglue.types import Record
from dialoglue.types.states import DONTCARE, domain_of

Hidden = NDArray[np.bool_]
"""Turns x slots x 3: whether the slot's domain, own name and description are kept from the scorer."""
DOMAIN, NAME, DESCRIPTION = range(3)
_NAMELESS_SHARE = 0.15
_SURELY_ELSEWHERE = 0.5
_DIALOGUES_TO_OWN_A_NAME = 3
"""A value that is rarer may be a slip of the labels, as a town for a taxi's destination."""


class UnseenSlots:
    def __init__(self, slots: Mapping[str, Record], rate: float, *, are_expected: bool) -> None:
        """Unless training has prepared for unseen slots, a slot without a training value is one like any other."""
        self._rate, self._domains = rate, np.array([domain_of(name) for name in slots])
        self.mask = np.array([are_expected and not slot["seen"] for slot in slots.values()])
        endings = [in_words(name).rpartition(" ")[2] for name in slots]
        trained = {endings[number]: number for number, slot in enumerate(slots.values()) if slot["seen"]}
        self.namesakes = [trained.get(end, own) if self.mask[own] else own for own, end in enumerate(endings)]
        """An unseen slot goes by the name of a trained slot that ends in the same word, as "day" by "book day"."""
        self._is_nameless = self.mask & [ending not in trained for ending in endings]
        self._cues = {domain: _cues(domain, slots) for domain in set(self._domains[self.mask])}
        known: dict[str, set[str]] = defaultdict(set)
        for ending, slot in zip(endings, slots.values(), strict=True):
            known[ending] |= _names_of(slot)
        # A slot without a domain belongs to a task with one topic, which no other domain competes for.
        self._have_rivals = self.mask & (self._domains != "")
        self._foreign_values = [
            known[ending] if has_rivals and not slot["values"] else set()
            for ending, slot, has_rivals in zip(endings, slots.values(), self._have_rivals, strict=True)
        ]

    def hidden(self, batch: Sequence[Turn], random: Random | None) -> Hidden:
        """`random` is given in training."""
        hidden = np.tile(np.column_stack([self.mask, self._is_nameless, self.mask]), (len(batch), 1, 1))
        for row, turn in enumerate(batch):
            if random is not None and self._rate and random.random() < self._rate:
                changed = [domain_of(slot) for slot, _ in (turn.target or {}).items() - turn.memory.state.items()]
                for slot in np.flatnonzero(np.isin(self._domains, changed)):
                    hidden[row, slot] = True, random.random() < _NAMELESS_SHARE, True
        return hidden

    def is_topic(self, turn: Turn, slot: int) -> bool:
        """Whether the slot's domain changed last, or the exchange has its name or a choice that it alone declares."""
        domain, ages = self._domains[slot], turn.memory.ages
        latest = {domain_of(name) for name, age in ages.items() if age == min(ages.values())}
        return not domain or domain in latest or bool(self._cues[domain].search(" ".join(turn.word_texts())))

    def may_take(self, slot: int, value: str | None) -> bool:
        """A name that another domain's slot of this sort knows, such as a hotel's, is no attraction's."""
        return value not in self._foreign_values[slot]

    def held_back(self, kept: NDArray[np.float32]) -> NDArray[np.bool_]:
        """From each slot's chance of keeping its value (turns x slots), the unseen slots in other domains' turns."""
        changes = (kept < _SURELY_ELSEWHERE) & ~self.mask
        return self._have_rivals & (changes @ (self._domains[:, None] != self._domains))


def _names_of(slot: Record) -> set[str]:
    usual = [value for value, dialogues in slot["seen"].items() if dialogues >= _DIALOGUES_TO_OWN_A_NAME]
    return {value for value in usual if value != DONTCARE and not value[:1].isdigit()}


def _cues(domain: str, slots: Mapping[str, Record]) -> re.Pattern[str]:
    declared = [(domain_of(name), value) for name, slot in slots.items() for value in slot["values"]]
    others = {value for owner, value in declared if owner != domain}
    own = [value for _, value in declared if value not in others and not value.isdigit()]
    return re.compile(rf"\b({'|'.join(map(re.escape, [in_words(domain), *own]))})s?\b", re.IGNORECASE)
