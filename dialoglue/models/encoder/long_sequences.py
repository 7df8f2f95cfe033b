"""Reading a sequence that is longer than the encoder's window, in overlapping windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dialoglue.models.encoder.packing import Indices
from dialoglue.models.encoder.passages import plan_windows
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer


@dataclass(frozen=True)
class Window:
    """Some of a sequence's tokens. A token's state is the mean of those that it gets in its windows.

    Every window has the special tokens, the prompt and the observers, so their states stand for the whole text.
    """

    positions: Indices
    second: int
    """Where the second text of a pair starts in it, or without one, its length."""

    @classmethod
    def covering(cls, tokenizer: Tokenizer, length: int, second: int | None = None) -> list[Self]:
        """Plan windows of one length over a sequence, whose second text starts at `second` if it is a pair.

        The shorter text of a pair is whole in each window, if it takes at most half.
        """
        everything, second = np.arange(length), length if second is None else second
        if length <= tokenizer.window:
            return [cls(everything, second)]
        start, end = tokenizer.prompt_tokens or len(tokenizer.opening), length - len(tokenizer.closing)
        middle = [end, end] if second == length else [second - len(tokenizer.between), second]
        lead, one, between, other, closing = np.split(everything, [start, *middle, end])
        room = tokenizer.window - len(lead) - len(between) - len(closing)
        other_room = min(len(other), max(room // 2, room - len(one)))
        ones, others = _parts(one, room - other_room), _parts(other, other_room)
        count, windows = max(len(ones), len(others)), []
        for number in range(count):
            first = np.concatenate([lead, ones[number * len(ones) // count], between])
            positions = np.concatenate([first, others[number * len(others) // count], closing])
            windows.append(cls(positions, len(positions) if second == length else len(first)))
        return windows

    def ids(self, sequence: Ids) -> Ids:
        return [sequence[position] for position in self.positions]

    def places(self, length: int, observers: int) -> Indices:
        """Give the places of its states among those of the whole sequence, which its observers follow."""
        return np.concatenate([self.positions, np.arange(length, length + observers)])


def _parts(positions: Indices, room: int) -> Sequence[Indices]:
    return [positions[start : start + room] for start, _, _ in plan_windows(len(positions), room)]
