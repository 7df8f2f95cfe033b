"""The folds of a cross-validation, among which all of a task's labelled rows are divided."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, TypeVar

from dialoglue.kinds import Kind
from dialoglue.kinds.base import unit_name
from dialoglue.registry.tasks import Task
from dialoglue.support.errors import InputError, counted
from dialoglue.types import Example
from dialoglue.types.row_hashes import (
    copy_hashes,
    copy_marks,
    dialogue_trace,
    hash_of,
    row_hashes,
    turn_key,
    units_of,
    version_1_row_hashes,
)

_T = TypeVar("_T")
_VALIDATION_PARTS = 10
_LEAST_TO_SPARE = 4
"""A label with fewer distinct texts gives none of them for validation."""
_NAMING_FIELDS = ("id", "dialogue", "group")


class Fold(NamedTuple):
    """The rows of one of a cross-validation's models."""

    train: list[Example]
    validation: list[Example]
    """A tenth of the other folds' rows, to choose a checkpoint and to calibrate by."""
    scored: list[Example]


class _Group(NamedTuple):
    """Rows that stay together."""

    rows: list[Example]
    labels: Counter[str]
    name: int
    """From its texts, so that the order of a file does not matter."""


def all_rows(task: Task) -> list[Example]:
    """Gather every labelled row. If splits share an id, each id gets its split's name in front."""
    kind = task.kind
    splits = {split: task.split(split) for split in task.card.main_splits if not task.card.hides(split)}
    names = [{name for row in rows for name in (row.id, kind.unit(row))} for rows in splits.values()]
    if len(set().union(*names)) == sum(map(len, names)):
        return [row for rows in splits.values() for row in rows]
    return [_named_for(split, kind, row) for split, rows in splits.items() for row in rows]


def _named_for(split: str, kind: Kind, row: Example) -> Example:
    record = kind.write(row)
    named = kind.read(record | {key: f"{split}-{record[key]}" for key in _NAMING_FIELDS if key in record})
    return replace(named, conversation=f"{split}-{row.conversation}") if row.conversation else named


@lru_cache(maxsize=8)
def folds_of(task: Task, count: int, seed: int) -> list[Fold]:
    """Divide the rows into stratified folds, with whole dialogues and all the repeats of a text in one fold."""
    rows = all_rows(task)
    groups = _groups(task, rows)
    if count < 2:
        raise InputError(f"`folds=` must be 2 or more, not {count}.")
    if count > len(groups):
        distinct = counted(len(groups), f"distinct {unit_name(task.kind)}")
        raise InputError(f"{task.name} has {distinct}, which are too few for `folds={count}`. Give fewer folds.")
    parts = _dealt(groups, count, seed)
    return [_fold(rows, parts, place, seed) for place in range(count)]


def _fold(rows: Sequence[Example], parts: Sequence[Sequence[_Group]], place: int, seed: int) -> Fold:
    rest = [group for other, part in enumerate(parts) if other != place for group in part]
    uses = Counter(label for group in rest for label in group.labels)
    spare = [group for group in rest if all(uses[label] >= _LEAST_TO_SPARE for label in group.labels)]
    validation = _dealt(spare, _VALIDATION_PARTS, seed)[place % _VALIDATION_PARTS] if len(rest) > 1 else []
    sides = {row.id: "validation" for group in validation for row in group.rows}
    sides |= {row.id: "scored" for group in parts[place] for row in group.rows}
    return Fold(*([row for row in rows if sides.get(row.id, "train") == side] for side in Fold._fields))


def _dealt(groups: Sequence[_Group], count: int, seed: int) -> list[list[_Group]]:
    """Deal the groups into parts, rare labels first.

    Each goes to the part that has least of its rarest label, and then of all its labels.
    """
    totals = Counter(label for group in groups for label in group.labels.elements())

    def rarest(group: _Group) -> tuple[int, str]:
        return min(((totals[label], label) for label in group.labels), default=(totals.total() + 1, ""))

    def rank(group: _Group) -> bytes:
        return hashlib.sha256(f"{seed}:{group.name}".encode()).digest()

    parts: list[list[_Group]] = [[] for _ in range(count)]
    held: list[Counter[str]] = [Counter() for _ in range(count)]
    sizes = [0] * count
    for group in sorted(groups, key=lambda group: (rarest(group), rank(group))):
        label = rarest(group)[1]
        loads = [
            (bool(size), own[label], sum(own[other] / totals[other] for other in group.labels), size)
            for own, size in zip(held, sizes, strict=True)
        ]
        place = loads.index(min(loads))
        parts[place].append(group)
        held[place].update(group.labels)
        sizes[place] += len(group.rows)
    return parts


def _joining_marks(
    task: Task, units: Sequence[Sequence[Example]], rows: Sequence[Example]
) -> Sequence[Sequence[Hashable]]:
    """Mark each unit so that copies share a mark. A benchmark's folds go by the histories of its turns."""
    kind = task.kind
    if task.is_published:
        return [_marks(kind, row_hashes(kind, unit, with_requested=False)) for unit in units]
    if kind.dialogues:
        traces = list(map(dialogue_trace, units))
        marks = copy_marks(traces)
        return [marks[trace] for trace in traces]
    hashes = dict(zip(map(id, rows), copy_hashes(kind, rows, with_requested=False), strict=True))
    return [[hashes[id(row)] for row in unit] for unit in units]


def _groups(task: Task, rows: Sequence[Example]) -> list[_Group]:
    """Join the units that are copies, or share a row."""
    units = units_of(kind := task.kind, rows)
    leaders, first_with = list(range(len(units))), dict[Hashable, int]()

    def leader(place: int) -> int:
        while leaders[place] != place:
            leaders[place] = leaders[leaders[place]]
            place = leaders[place]
        return place

    for place, marks in enumerate(_joining_marks(task, units, rows)):
        for mark in marks:
            leaders[leader(place)] = leader(first_with.setdefault(mark, place))
    members: dict[int, list[Example]] = defaultdict(list)
    for place, unit in enumerate(units):
        members[leader(place)] += unit
    return [
        _Group(
            together,
            Counter(label for row in together for label in set(kind.labels(row.target))),
            _name(kind, together),
        )
        for together in members.values()
    ]


def _name(kind: Kind, rows: Sequence[Example]) -> int:
    """Hash a group by the shortest spelling of its texts, so that a copy with one more "?" moves no fold."""
    spellings: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for unit in units_of(kind, rows):
        hashes = row_hashes(kind, unit, with_requested=False), version_1_row_hashes(kind, unit)
        for row, same, spelt in _marks(kind, list(zip(unit, *hashes, strict=True))):
            turn = turn_key(kind, row)
            spellings[same].append((len(row.text), spelt ^ hash_of(turn) if turn else spelt))
    return min(min(found)[1] for found in spellings.values())


def _marks(kind: Kind, turns: list[_T]) -> list[_T]:
    """Pick the part of a unit that names it, which for a dialogue is its second half."""
    return turns[len(turns) // 2 :] if kind.dialogues else turns
