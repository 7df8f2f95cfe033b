"""Texts of any length as windows of tokens that keep their character offsets."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from dialoglue.models.encoder.packing import Indices
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer
from dialoglue.types.spans import Offsets, word_offsets

_SYSTEM_TOKENS = 40
"""Of the system's turn, only so many last ones are read. That is where it asks."""


class Unit(NamedTuple):
    """The smallest span that a head can label: characters `start` to `end`, in tokens `first` to `last`."""

    start: int
    end: int
    first: int
    last: int


@dataclass(frozen=True)
class Passage:
    opening: Ids
    """What stands before the text in every window: the special tokens, the encoder's prompt and the context."""
    ids: Ids
    units: list[Unit]
    shared: int = 0
    """How many of the opening's tokens stand for the whole text, and so get the mean of their states in all windows."""

    @property
    def places(self) -> int:
        return len(self.ids) + 2


def tokenise(
    tokenizer: Tokenizer, texts: Sequence[str], contexts: Sequence[str], *, by_word: bool, systems: Sequence[str] = ()
) -> list[Passage]:
    """Make a passage of each text, whose units are tokens, or white-space words if `by_word`.

    The end of the system's turn, if a text has one, follows its context.
    """
    if any(systems):
        ends = _last_tokens(tokenizer, systems)
        contexts = [" ".join(filter(None, parts)) for parts in zip(contexts, ends, strict=True)]
    gaps = ["" if context else tokenizer.prompt_gap for context in contexts]
    spaced_texts = [gap + text for gap, text in zip(gaps, texts, strict=True)]
    encoded = tokenizer.encode([*spaced_texts, *(context and tokenizer.prompt_gap + context for context in contexts)])
    passages, shared = [], len(tokenizer.lead([])) if tokenizer.reads_whole else 0
    for text, gap, ids, offsets, context in zip(
        texts, gaps, encoded.ids, encoded.offsets, encoded.ids[len(texts) :], strict=False
    ):
        opening = tokenizer.lead(context)
        units = _token_units(text, [(max(start - len(gap), 0), max(end - len(gap), 0)) for start, end in offsets])
        units = _word_units(text, units) if by_word else units
        passages.append(Passage(opening, ids or [tokenizer.blank_id], units, shared))
    return passages


def _last_tokens(tokenizer: Tokenizer, texts: Sequence[str]) -> list[str]:
    most = max(min(_SYSTEM_TOKENS, tokenizer.window // 3), 1)
    pairs = zip(texts, tokenizer.encode(texts).offsets, strict=True)
    return [text[offsets[-most][0] :] if len(offsets) > most else text for text, offsets in pairs]


def _token_units(text: str, offsets: Sequence[Offsets]) -> list[Unit]:
    """Make units of tokens, whose offsets may include a leading space, share a character, or omit a stripped accent."""
    units: list[Unit] = []
    for index, (start, end) in enumerate(offsets):
        piece = text[start:end]
        if not piece.strip():
            continue
        start, end = end - len(piece.lstrip()), start + len(piece.rstrip())
        while end < len(text) and unicodedata.category(text[end]) == "Mn":
            end += 1
        if units and start < units[-1].end:
            units[-1] = units[-1]._replace(end=max(end, units[-1].end), last=index)
        else:
            units.append(Unit(start, end, index, index))
    return units


def _word_units(text: str, tokens: Sequence[Unit]) -> list[Unit]:
    """Make units of words. One that the tokenizer erases, such as a control character, borrows the token before it."""
    words = []
    for start, end in word_offsets(text):
        first, last = touched(tokens, start, end)
        if first <= last:
            words.append(Unit(start, end, tokens[first].first, tokens[last].last))
        else:
            borrowed = words[-1].last if words else 0
            words.append(Unit(start, end, borrowed, borrowed))
    return words


def touched(units: Sequence[Unit], start: int, end: int) -> tuple[int, int]:
    """Find the first and last unit with any of these characters. The last comes before the first if there is none."""
    return bisect_right(units, start, key=lambda unit: unit.end), bisect_left(
        units, end, key=lambda unit: unit.start
    ) - 1


@dataclass(frozen=True)
class Windows:
    """Long texts go in overlapping windows, and each token takes its state from the one where it has most context."""

    sequences: list[Ids]
    places: Indices
    """Among all the windows' tokens, for each passage: the one before its text, its own, and the one after."""
    firsts: list[int]
    """Where each passage's first window starts."""
    shared: list[Indices]
    """For each passage of several windows, the places of its shared tokens (windows x tokens)."""

    @classmethod
    def of(cls, tokenizer: Tokenizer, passages: Sequence[Passage]) -> Self:
        closing = tokenizer.closing
        windows: list[Ids] = []
        places: list[int] = []
        firsts, shared = [], []
        filled = 0
        for passage in passages:
            room = tokenizer.window - len(passage.opening) - len(closing)
            firsts.append(filled)
            plan = plan_windows(len(passage.ids), room)
            if passage.shared and len(plan) > 1:
                shared.append(filled + tokenizer.window * np.arange(len(plan))[:, None] + np.arange(passage.shared))
            for start, keep_from, keep_to in plan:
                origin = filled + len(passage.opening) - start
                windows.append(passage.opening + passage.ids[start : start + room] + closing)
                if keep_from == 0:
                    places.append(max(origin - 1, filled))
                places += range(origin + keep_from, origin + keep_to)
                filled += len(windows[-1])
                if keep_to == len(passage.ids):
                    places.append(min(origin + keep_to, filled - 1))
        return cls(windows, np.array(places, dtype=np.int64), firsts, shared)

    def share(self, states: Any) -> None:
        """Put the shared tokens' mean states in each first window, where heads read them. Torch's or NumPy's."""
        for places in self.shared:
            states[places[0]] = states[places].mean(0)


def starts_of(passages: Sequence[Passage]) -> Indices:
    """Find each passage's first token among the `places`, and so among the states that a head reads."""
    sizes = np.array([passage.places for passage in passages], dtype=np.int64)
    return np.cumsum(sizes) - sizes + 1


def plan_windows(length: int, room: int) -> list[tuple[int, int, int]]:
    """Give each window's first token, and the range of tokens that it gives the states of."""
    starts = [*range(0, length - room, max(room // 2, 1)), max(length - room, 0)]
    borders = [0, *((earlier + room + later) // 2 for earlier, later in pairwise(starts)), length]
    return list(zip(starts, borders, borders[1:], strict=False))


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
