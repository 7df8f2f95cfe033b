"""Slots that have no training value, and how training prepares for them.

A tracker learns its few domains by heart, and so leaves the slots of a new one alone. In training, the domain that a
turn is about therefore sometimes poses as a stranger: it loses its name, its descriptions and its known values. The
scorer learns to fill a stranger as if it were the topic, and a real one is filled only where no other domain is.
"""

from collections.abc import Mapping, Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from dialoglue.examples import Record
from dialoglue.models.encoder.heads.tracking.turns import Turn
from dialoglue.values import domain_of

Hidden = NDArray[np.bool_]
"""Turns x slots x 3: whether the slot's domain, own name and description are kept from the scorer."""
DOMAIN, NAME, DESCRIPTION = range(3)
_NAMELESS_SHARE = 0.25
_SURELY_ELSEWHERE = 0.5


class Strangers:
    def __init__(self, slots: Mapping[str, Record], rate: float) -> None:
        self._rate, self._domains = rate, np.array([domain_of(name) for name in slots])
        self.are = np.array([rate > 0 and not slot["seen"] for slot in slots.values()])
        own_names = [name.removeprefix(domain_of(name)) for name in slots]
        trained = {name for name, slot in zip(own_names, slots.values(), strict=True) if slot["seen"]}
        self._is_nameless = self.are & [name not in trained for name in own_names]

    def hidden(self, batch: Sequence[Turn], random: Random | None) -> Hidden:
        """`random` is given in training."""
        hidden = np.tile(np.column_stack([self.are, self._is_nameless, self.are]), (len(batch), 1, 1))
        for row, turn in enumerate(batch):
            if random is not None and self._rate and random.random() < self._rate:
                changed = [domain_of(slot) for slot, _ in (turn.target or {}).items() - turn.memory.state.items()]
                for slot in np.flatnonzero(np.isin(self._domains, changed)):
                    hidden[row, slot] = True, random.random() < _NAMELESS_SHARE, True
        return hidden

    def held_back(self, kept: NDArray[np.float32]) -> NDArray[np.bool_]:
        """From each slot's chance of keeping its value (turns x slots), the strangers in turns about another domain."""
        changes = (kept < _SURELY_ELSEWHERE) & ~self.are
        return self.are & (changes @ (self._domains[:, None] != self._domains))
