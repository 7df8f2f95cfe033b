"""Seeded samples of rows, or of whole dialogues."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from dialoglue.kinds import Kind
from dialoglue.kinds.base import intent_of, unit_name
from dialoglue.registry.tasks import Task
from dialoglue.splits.setting import Setting
from dialoglue.support.errors import counted, first_few
from dialoglue.types import Example
from dialoglue.types.row_hashes import units_of

Unit = list[Example]
"""Rows that are sampled together: one row, or the turns of a dialogue."""


def within_budget(task: Task, rows: list[Example], setting: Setting, seed: int) -> list[Example]:
    """Draw the setting's shots or fraction of the rows, or give them all if it has neither."""
    if not setting.is_sampled:
        return rows
    return _in_order(rows, _budget(task, _ranked(task.kind, rows, seed), setting))


def shortfalls(task: Task, rows: list[Example], setting: Setting, seed: int) -> list[str]:
    """Describe the labels that a sampled setting leaves without one of these rows, and those with too few."""
    ranked, unit, notes = _ranked(task.kind, rows, seed), unit_name(task.kind), []
    chosen = _budget(task, ranked, setting)
    absent = sorted(_needing_rows(task, ranked) - _needing_rows(task, chosen))
    if chosen and absent:
        budget = f"`shots={setting.shots}`" if setting.fraction is None else f"`fraction={setting.fraction:g}`"
        note = f"{budget} leaves {counted(len(absent), 'label')} without a training row: {first_few(absent)}."
        if setting.fraction is None:
            note += f" On this task, shots are not per label: the sample is {counted(len(chosen), unit)} in all."
        notes.append(note)
    groups = _groups(task, list({id(one): one for one in chosen}.values()))  # One may be in several groups.
    short = [
        f"{name or task.name} has {len(units):,}"
        for name, units in sorted(groups.items())
        if len(units) < (setting.shots or 0)
    ]
    if short:
        notes.append(
            f"`shots={setting.shots}` asks for more training {unit}s than there are, so all are used: "
            f"{first_few(short)}."
        )
    return notes


def limited(task: Task, rows: Sequence[Example], seed: int, limit: int) -> list[Example]:
    """Draw so many rows or whole dialogues, and keep their order."""
    return _in_order(rows, _ranked(task.kind, rows, seed)[:limit])


def about_so_many(kind: Kind, rows: Sequence[Example], count: int) -> list[Example]:
    """Draw a fixed sample of whole dialogues with about `count` rows, if there are more."""
    ranked = _ranked(kind, rows, 0)
    return _in_order(rows, ranked[: max(len(ranked) * count // max(len(rows), 1), 1)])


def favouring_rare(kind: Kind, rows: Sequence[Example], count: int, seed: int) -> list[Example]:
    """Draw so many rows, each by the sum over its labels of one over the root of their frequency."""
    labels = [sorted(set(kind.labels(row.target))) or [""] for row in rows]  # Having none counts as one.
    uses = Counter(label for own in labels for label in own)

    def wait(place: int) -> float:
        """Draw an exponential waiting time from a hash. The shortest are a weighted sample without replacement."""
        number = int.from_bytes(hashlib.sha256(f"{seed}:{place}".encode()).digest()[:6])
        return -math.log((number + 1) / 2**48) / sum(uses[label] ** -0.5 for label in labels[place])

    return [rows[place] for place in sorted(sorted(range(len(rows)), key=wait)[:count])]


def covering(kind: Kind, rows: Sequence[Example], *, beside: Sequence[Example]) -> list[Example]:
    """Take the first unit with each label and slot that the other rows lack."""
    met, chosen = {label for row in beside for label in kind.labels(row.target)}, []
    for unit in units_of(kind, rows):
        if new := {label for row in unit for label in kind.labels(row.target)} - met:
            met |= new
            chosen += unit
    return chosen


def _ranked(kind: Kind, rows: Sequence[Example], seed: int) -> list[Unit]:
    """Rank the units by a hash, so that smaller samples nest in larger ones under any version of any library."""
    units = defaultdict(list)
    for row in rows:
        units[kind.unit(row)].append(row)
    return [units[name] for name in sorted(units, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())]


def _in_order(rows: Sequence[Example], chosen: Iterable[Unit]) -> list[Example]:
    ids = {row.id for unit in chosen for row in unit}
    return [row for row in rows if row.id in ids]


def _groups(task: Task, units: Sequence[Unit]) -> dict[str, list[Unit]]:
    groups = defaultdict(list)
    for unit in units:
        for name in task.kind.shot_groups(unit[0]):
            groups[name].append(unit)
    return groups


def _budget(task: Task, ranked: list[Unit], setting: Setting) -> list[Unit]:
    if setting.fraction is not None:
        return ranked[: max(1, round(setting.fraction * len(ranked)))]
    return [unit for group in _groups(task, ranked).values() for unit in group[: setting.shots]]


def _needing_rows(task: Task, units: Sequence[Unit]) -> set[str]:
    """Name the groups that shots are counted by, and the intents of a joint task, which are no such groups."""
    return {*_groups(task, units), *filter(None, (intent_of(task.kind, row.target) for unit in units for row in unit))}
