"""Changes to a text that keep track of its offsets."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from dialoglue.types.spans import Offsets

AS_READ = "as_read"
"""In the context of a turn that a tracker is to predict, the `Rewrite` that corrects its typing errors."""


class Edit(NamedTuple):
    """`text[start:end]` becomes `new`."""

    start: int
    end: int
    new: str


class Rewrite:
    """A text, and what edits that do not overlap make of it."""

    def __init__(self, old: str, edits: Iterable[Edit]) -> None:
        self.old, self.edits = old, sorted(edits)
        self._old_places = [(start, end) for start, end, _ in self.edits]
        self._new_places: list[Offsets] = []
        parts, done, shift = [], 0, 0
        for start, end, new in self.edits:
            parts += [old[done:start], new]
            self._new_places.append((start + shift, start + shift + len(new)))
            done, shift = end, shift + len(new) - (end - start)
        self.new = "".join(parts) + old[done:]

    def forward(self, start: int, end: int) -> Offsets:
        """Find a stretch of the old text in the new one. What is inserted at its edges stays outside."""
        return _moved(start, end, self._old_places, self._new_places)

    def back(self, start: int, end: int) -> Offsets:
        """Find a stretch of the new text in the old one."""
        return _moved(start, end, self._new_places, self._old_places)


def _moved(start: int, end: int, places: list[Offsets], others: list[Offsets]) -> Offsets:
    def after(position: int, count: int) -> int:
        """Move a position that has so many edits before or around it."""
        if not count:
            return position
        (first, last), (new_first, new_last) = places[count - 1], others[count - 1]
        return new_last + position - last if position >= last else min(new_first + position - first, new_last)

    moved = after(start, bisect_right(places, start, key=lambda place: place[0]))
    return moved, max(moved, after(end, bisect_left(places, end, key=lambda place: place[0])))


def cased_like(word: str, model: str) -> str:
    """Write a lower-case word in capitals, or with one, if the model is."""
    if len(model) > 1 and model.isupper():
        return word.upper()
    return word[:1].upper() + word[1:] if model[:1].isupper() else word
