"""How the training rows use each slot, as evidence for or against a span that is about to be given it."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from dialoglue.models.encoder.decoding.base import Array
from dialoglue.models.encoder.decoding.marking import Labels, Marked
from dialoglue.types import Record
from dialoglue.types.row_hashes import text_hash

_TAKEN_BONUS = 2.0
"""For a slot that the row's intent takes."""
_FEW_ROWS = 6
"""A network is too doubtful of a slot that it has met in so few rows, so that slot's threshold is lower."""
_LEAST_NOVELTY = 0.02
_REPEATING_SHARE = 0.02
"""A slot that has several values in more of its rows than this is no single one."""
_UNSHOWN: Record = {"rows": 0, "novelty": 1.0, "is_single": False, "intents": []}


def novelty(values: Sequence[str]) -> float:
    """Estimate the chance that a slot's next value is new, as Good and Turing do: the share that occur once."""
    counts = Counter(value.lower() for value in values)
    return sum(count == 1 for count in counts.values()) / len(values)


def count_usage(sources: Sequence[Marked], lookups: Mapping[str, Sequence[str]]) -> tuple[Record, Array]:
    """Count what `Usage` needs, and hash the known values."""
    values: dict[str, list[str]] = defaultdict(list)
    intents: dict[str, set[str]] = defaultdict(set)
    rows, repeats = Counter[str](), Counter[str]()
    for source in sources:
        own = [(slot, source.text[mark.start : mark.end]) for mark in source.marks for slot in mark.labels]
        for slot, value in own:
            values[slot].append(value)
        for slot, count in Counter(slot for slot, _ in own).items():
            rows[slot] += 1
            repeats[slot] += count > 1
            intents[slot].update(filter(None, [source.label]))
    labels = Counter(source.label for source in sources if source.label)
    slots = {
        slot: {
            "rows": rows[slot],
            "novelty": round(max(novelty(said), 1 / (len(said) + 1), _LEAST_NOVELTY), 4),
            "is_single": repeats[slot] < _REPEATING_SHARE * rows[slot],
            "intents": sorted(intents[slot]),
        }
        for slot, said in sorted(values.items())
    }
    known = {value for slot, said in values.items() for value in (*said, *lookups.get(slot, ()))}
    shares = {label: round(count / len(sources), 6) for label, count in sorted(labels.items())}
    return {"slots": slots, "intents": shares}, np.array(sorted(set(map(_hash, known))), dtype=np.int64)


def _hash(value: str) -> int:
    return text_hash(value) >> 1  # To fit a signed integer.


class Usage:
    """A network scores each span alone. These counts add which slots take new values, and which go with an intent."""

    def __init__(self, counts: Record, hashes: Array) -> None:
        self._slots: Mapping[str, Record] = counts["slots"]
        self._intents: Mapping[str, float] = counts["intents"]
        self._hashes = frozenset(hashes.tolist())

    def evidence(self, labels: Labels, value: str, intent: str | None) -> float:
        """Give what to add to the log odds of a value.

        A value of any slot counts as known, since slots such as origin and destination share theirs.
        """
        is_new = _hash(value) not in self._hashes
        return sum(self._for_slot(slot, intent, is_new=is_new) for slot in labels) / len(labels)

    def _for_slot(self, slot: str, intent: str | None, *, is_new: bool) -> float:
        counts = self._slots.get(slot, _UNSHOWN)
        if intent in counts["intents"]:
            in_row = _TAKEN_BONUS
        elif intent and counts["rows"]:  # By chance alone, so many rows would have had both.
            in_row = -math.log1p(counts["rows"] * self._intents.get(intent, 0.0))
        else:
            in_row = math.log1p(_FEW_ROWS / (1 + counts["rows"]))
        return in_row + (math.log(counts["novelty"]) if is_new else 0.0)

    def is_single(self, labels: Labels) -> bool:
        """Tell whether a row hardly ever has two values of one of these slots."""
        return any(self._slots.get(slot, _UNSHOWN)["is_single"] for slot in labels)
