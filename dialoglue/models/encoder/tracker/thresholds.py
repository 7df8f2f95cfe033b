"""How sure a tracker has to be to change a slot, and choosing that on validation dialogues.

A wrong value costs every later turn, and a doubtful one may come up again. So the best threshold is not a half, and
it differs between what users say and what they only go along with.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from dialoglue.kinds.state import dialogues_of
from dialoglue.metrics.states import accepts
from dialoglue.models.encoder.options import ChangeSort
from dialoglue.models.encoder.tracker.turns import Turn
from dialoglue.types import Example, Schema
from dialoglue.types.states import DONTCARE


class Change(NamedTuple):
    """A new value that a slot considers in a turn."""

    row: str
    slot: str
    value: str | None
    sort: ChangeSort
    share: float
    """What the value has of its own and the current value's probability."""

    @classmethod
    def of(cls, turn: Turn, slot: str, value: str | None, share: float) -> "Change":
        sort: ChangeSort = "removed" if value is None else "dontcare"
        if value is not None and value != DONTCARE:
            sort = "said" if turn.said_by_user(value) else "unsaid"
        return cls(turn.example.id, slot, value, sort, share)


class Thresholds:
    def __init__(self, by_sort: Mapping[ChangeSort, float], usual: float) -> None:
        self._by_sort, self._usual = by_sort, usual

    def allow(self, change: Change) -> bool:
        return change.share > self._by_sort.get(change.sort, self._usual)


_CAUTIOUS = 0.8


class Recorder(Thresholds):
    """Notes every change that the tracker considers, and makes only sure ones, so that the others can recur."""

    def __init__(self) -> None:
        super().__init__({}, _CAUTIOUS)
        self.changes: dict[str, list[Change]] = defaultdict(list)
        """By the row's id."""

    def allow(self, change: Change) -> bool:
        self.changes[change.row].append(change)
        return super().allow(change)


class _Replay:
    """One slot's recorded changes, to be made again under other thresholds."""

    def __init__(self, slot: str, gold: Sequence[Example]) -> None:
        self._if_empty = np.array([slot in row.target for row in gold])
        self._changes: list[tuple[Change, int, list[bool]]] = []

    def add(self, change: Change, start: int, rest: Sequence[Example], schema: Schema) -> None:
        """Add a change at the turn `start`, with which the `rest` of its dialogue begins."""
        values = [row.target.get(change.slot) for row in rest]
        if change.value is None:
            wrong = [value is not None for value in values]
        else:
            wrong = [value is None or not accepts(value, change.value, schema) for value in values]
        self._changes.append((change, start, wrong))

    def errors(self, thresholds: Mapping[ChangeSort, float]) -> NDArray[np.bool_]:
        """Mark the turns after which the slot is wrong."""
        errors = self._if_empty.copy()
        for change, start, wrong in self._changes:
            if change.share > thresholds[change.sort]:
                errors[start : start + len(wrong)] = wrong
        return errors


_CANDIDATES = np.arange(0.3, 0.86, 0.05).round(2)
_NEAR_MISS = 0.3
"""What is left of a turn's credit with each wrong slot. With none left, a turn with two would tell nothing."""
_SMOOTHING = 0.07
_PULL = 100
"""The turns that a threshold has to gain, times the square of its distance from the usual one."""


def best_thresholds(
    recorder: Recorder, gold: Sequence[Example], schema: Schema, usual: float
) -> dict[ChangeSort, float]:
    """Choose for each sort of change the threshold that, with its neighbours, leaves most turns right."""
    dialogues = [[gold[at] for at in positions] for positions in dialogues_of(gold)]
    turns = [row for rows in dialogues for row in rows]
    slots = {change.slot for changes in recorder.changes.values() for change in changes}
    replays = {slot: _Replay(slot, turns) for slot in sorted(slots)}
    rests = (rows[place:] for rows in dialogues for place in range(len(rows)))
    for start, rest in enumerate(rests):
        for change in recorder.changes[rest[0].id]:
            replays[change.slot].add(change, start, rest, schema)

    def credit(thresholds: Mapping[ChangeSort, float]) -> float:
        wrong_slots = np.sum([replay.errors(thresholds) for replay in replays.values()], axis=0)
        return float(np.sum(_NEAR_MISS**wrong_slots))

    chosen: dict[ChangeSort, float] = dict.fromkeys(get_args(ChangeSort), usual)
    nearness = np.exp(-(((_CANDIDATES[:, None] - _CANDIDATES) / _SMOOTHING) ** 2) / 2)
    for sort in get_args(ChangeSort):
        smoothed = nearness @ [credit(chosen | {sort: candidate}) for candidate in _CANDIDATES] / nearness.sum(1)
        chosen[sort] = float(_CANDIDATES[(smoothed - _PULL * (_CANDIDATES - usual) ** 2).argmax()])
    return chosen
