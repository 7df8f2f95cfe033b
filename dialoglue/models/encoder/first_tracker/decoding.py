"""From each slot's chances to the state after a turn."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.encoder.first_tracker.choices import KEEP, Choices
from dialoglue.models.encoder.first_tracker.unseen import UnseenSlots
from dialoglue.models.encoder.options import StateOptions
from dialoglue.models.encoder.tracker.following import SURELY_KEPT, likeliest_value
from dialoglue.models.encoder.tracker.turns import Turn
from dialoglue.types import Record
from dialoglue.types.states import DONTCARE

_OFF_TOPIC_THRESHOLD = 0.85


class Decoder:
    def __init__(self, slots: Mapping[str, Record], unseen: UnseenSlots, options: StateOptions) -> None:
        self._slots, self._unseen, self._options = list(slots), unseen, options
        self._wordless = [{None, DONTCARE, *slot["spoken"]} for slot in slots.values()]
        """Values such as "true", which several slots can take at once, since they use up no word of the text."""

    def predictions(self, batch: Sequence[Turn], choices: Choices, chances: NDArray[np.float32]) -> list[Record]:
        confidences = chances[:, :, KEEP].copy()
        confidences[self._unseen.held_back(confidences)] = 1
        states = [dict(turn.memory.state) for turn in batch]
        changes = []
        for row, slot in np.argwhere(confidences < SURELY_KEPT).tolist():
            threshold = self._threshold(batch[row], slot)
            value_of, may_take = partial(choices.value, row, slot), partial(self._unseen.may_take, slot)
            value, confidences[row, slot] = likeliest_value(
                chances[row, slot], value_of, value_of(KEEP), threshold, may_take
            )
            changes.append((-float(confidences[row, slot]), row, slot, value))
        taken = set()
        for _, row, slot, value in sorted(changes):
            if self._unseen.mask[slot] and value not in (choices.value(row, slot, KEEP), *self._wordless[slot]):
                if (row, value) in taken:  # Unseen slots are easily mixed up, so only the surest takes a value.
                    confidences[row, slot] = chances[row, slot, KEEP]
                    continue
                taken.add((row, value))
            states[row].pop(self._slots[slot], None)
            states[row] |= {} if value is None else {self._slots[slot]: value}
        return [
            {"state": dict(sorted(state.items())), "confidence": round(min(confidence, 1.0), 6)}
            for state, confidence in zip(states, confidences.min(1).tolist(), strict=True)
        ]

    def _threshold(self, turn: Turn, slot: int) -> float:
        if not self._unseen.mask[slot]:
            return self._options.change_threshold
        return self._options.unseen_slot_threshold if self._unseen.is_topic(turn, slot) else _OFF_TOPIC_THRESHOLD
