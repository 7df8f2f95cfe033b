"""Which rows each stage may see: a pure function of the task, the setting and the seed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dialoglue.errors import InputError, counted, first_few, unknown
from dialoglue.examples import Example, Record
from dialoglue.notices import warn
from dialoglue.registry.cards import SPLITS
from dialoglue.registry.tasks import Task

PUBLISHED = ("full", "few", "few5")
UNLABELLED = "unlabelled"
Unit = list[Example]
"""Rows that are sampled together: one row, or the turns of a dialogue."""


@dataclass(frozen=True)
class Setting:
    """A published split by its name, or a seeded sample of the training rows."""

    name: str = "full"
    shots: int | None = None
    fraction: float | None = None

    def __post_init__(self) -> None:
        if self.name not in PUBLISHED:
            raise unknown("setting", self.name, PUBLISHED)
        if (self.name != "full") + (self.shots is not None) + (self.fraction is not None) > 1:
            raise InputError("--setting, --shots and --fraction each choose the training rows. Give only one.")
        if self.shots is not None and self.shots < 1:
            raise InputError(f"--shots must be 1 or more, not {self.shots}.")
        if self.fraction is not None and not 0 < self.fraction <= 1:
            raise InputError(f"--fraction must be above 0 and at most 1 (0.1 is a tenth), not {self.fraction}.")

    @property
    def is_sampled(self) -> bool:
        return self.shots is not None or self.fraction is not None

    def __str__(self) -> str:
        if self.shots is not None:
            return f"shots-{self.shots}"
        return self.name if self.fraction is None else f"fraction-{self.fraction:g}"


def describe_setting(setting: Setting, task: Task) -> Record:
    """The `setting` object of a result."""
    return {
        "name": str(setting).partition("-")[0],
        "shots": setting.shots,
        "unit": None if setting.shots is None else task.kind.shot_unit,
        "fraction": setting.fraction,
        "target": None,
        "source": None,
    }


def check_setting(task: Task, setting: Setting) -> None:
    if setting.name != "full" and setting.name not in task.subsets:
        raise InputError(
            f"{task.name} has no published {setting.name!r} split. "
            f"Use --setting {' or '.join(('full', *task.subsets))}, --shots or --fraction."
        )


def select(task: Task, split: str, setting: Setting, seed: int, limit: int | None = None) -> list[Example]:
    """The rows of a split under a setting, in the split's order. No setting changes the test rows."""
    if split not in (*SPLITS, UNLABELLED):
        raise unknown("split", split, (*SPLITS, UNLABELLED))
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be 1 or more, not {limit}.")
    check_setting(task, setting)
    rows = _unlabelled(task, setting, seed) if split == UNLABELLED else _rows(task, split, setting, seed)
    return rows if limit is None else _in_order(rows, _ranked(task, rows, seed)[:limit])


def _unlabelled(task: Task, setting: Setting, seed: int) -> list[Example]:
    """The training rows that the setting leaves out, without their answers."""
    labelled = {row.id for row in _rows(task, "train", setting, seed, quietly=True)}
    return [row.without_answers() for row in task.split("train") if row.id not in labelled]


def _rows(task: Task, split: str, setting: Setting, seed: int, *, quietly: bool = False) -> list[Example]:
    rows = task.split(setting.name if split == "train" and setting.name != "full" else split)
    if split != "test" and setting.is_sampled:
        ranked = _ranked(task, rows, seed)
        chosen = _budget(task, ranked, setting)
        if split == "train" and not quietly:
            _warn_of_shortfall(task, ranked, chosen, setting)
        rows = _in_order(rows, chosen)
    return rows


def _ranked(task: Task, rows: Sequence[Example], seed: int) -> list[Unit]:
    """Ranking by a hash makes smaller samples nest in larger ones, under any version of any library."""
    units = defaultdict(list)
    for row in rows:
        units[task.kind.unit(row)].append(row)
    return [units[name] for name in sorted(units, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())]


def _in_order(rows: Sequence[Example], chosen: Iterable[Unit]) -> list[Example]:
    ids = {row.id for unit in chosen for row in unit}
    return [row for row in rows if row.id in ids]


def _groups(task: Task, units: Sequence[Unit]) -> dict[str, list[Unit]]:
    groups = defaultdict(list)
    for unit in units:
        groups[task.kind.shot_group(unit[0])].append(unit)
    return groups


def _budget(task: Task, ranked: list[Unit], setting: Setting) -> list[Unit]:
    if setting.fraction is not None:
        return ranked[: max(1, round(setting.fraction * len(ranked)))]
    return [unit for group in _groups(task, ranked).values() for unit in group[: setting.shots]]


def _warn_of_shortfall(task: Task, whole: list[Unit], chosen: list[Unit], setting: Setting) -> None:
    groups = _groups(task, chosen)
    if setting.shots is None:
        if absent := sorted(set(_groups(task, whole)) - set(groups)):
            warn(
                f"--fraction {setting.fraction:g} leaves {counted(len(absent), 'label')} without a training row: "
                f"{first_few(absent)}."
            )
    elif short := [
        f"{name or task.name} has {len(units):,}"
        for name, units in sorted(groups.items())
        if len(units) < setting.shots
    ]:
        warn(
            f"--shots {setting.shots} asks for more training {'dialogues' if task.kind.name == 'state' else 'rows'} "
            f"than there are, so all are used: {first_few(short)}."
        )


def as_setting(setting: Setting | str) -> Setting:
    return Setting(setting) if isinstance(setting, str) else setting
