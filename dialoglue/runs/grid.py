"""Laying out the jobs of a run in cells, and sharing the cells out among a scheduler's array."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from dialoglue.registry.tasks import Task
from dialoglue.runs.job import Job
from dialoglue.settings import TARGET_VALIDATION, Setting, each_target
from dialoglue.settings.published_folds import INNER_VALIDATION
from dialoglue.support.errors import InputError

Cell = list[Job]
"""Jobs that share a source model or an encoder, and so stay on one machine."""


def each_setting(task: Task, settings: Sequence[Setting]) -> list[Setting]:
    return list(dict.fromkeys(each for given in settings for each in each_target(task, given)))


def scored_split(task: Task, setting: Setting, split: str) -> str:
    if split == "test" and not task.card.hides(split):
        return split
    if setting.is_folded:
        return INNER_VALIDATION
    return TARGET_VALIDATION if setting.is_transfer else "validation"


def grid_of(firsts: Sequence[Job], seeds: int, *, multitask: bool) -> list[Cell]:
    """Each job with its own seed and the following ones."""
    cells: dict[object, Cell] = defaultdict(list)
    for first, more in product(firsts, range(seeds)):
        setting, seed = first.selection.setting, first.selection.seed + more
        job = replace(first, selection=replace(first.selection, seed=seed))
        shared_seed = seed if job.source_seed is None else job.source_seed
        origin = replace(setting, target="", shots=0, fraction=None) if job.selection.keeps_labels else setting
        cells[None if multitask else job.task, origin.origin or setting, shared_seed].append(job)
    return list(map(as_team, cells.values()) if multitask else cells.values())


def as_team(jobs: Cell) -> Cell:
    """By name, so that the order on the command line changes nothing."""
    team = tuple(sorted(jobs, key=lambda job: job.task.name))
    return [replace(job, team=team) for job in jobs]


def own_share(cells: Sequence[Cell], shard: str | None) -> Sequence[Cell]:
    """Shard 0 is shard N, so an array may count from 0 or from 1."""
    if shard is None:
        return cells
    match = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", shard.replace(" ", ""))
    if match is None or int(match[1]) > int(match[2]):
        raise InputError(f"`shard=` takes I/N with I from 1 to N, or from 0 to N-1, such as 2/8. It got {shard!r}.")
    return cells[(int(match[1]) - 1) % int(match[2]) :: int(match[2])]
