"""What one call of `run` asks for, and the jobs that it comes to."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Any

from dialoglue.models.choosing import ModelChoice
from dialoglue.registry.names import load_tasks
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.runs.checks import check_job, check_trainable
from dialoglue.runs.job import Job, Logs, logs_for
from dialoglue.runs.readability import EncoderChoice
from dialoglue.splits import ALL, SOURCE_VALIDATION, TARGET_VALIDATION, Selection, Setting, each_target
from dialoglue.splits.published import INNER_VALIDATION
from dialoglue.support.errors import InputError, expect, unknown
from dialoglue.support.files import StrPath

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


SCORED_SPLITS = ("test", "validation")
Trial = Mapping[str, Any]
"""One value for each key of a sweep."""
Case = tuple[Task, Setting]


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """`run` explains the fields."""

    tasks: Sequence[TaskLike]
    model: Any = "fast"
    settings: Sequence[Setting] = (Setting(),)
    seed: int = 0
    seeds: int = 1
    source_seed: int | None = None
    split: str = "test"
    limit: int | None = None
    folds: int | None = None
    unlabelled: bool = False
    unlabelled_files: Sequence[Path] = ()
    unlabelled_column: str | None = None
    refit: bool = False
    multitask: bool = False
    shard: str | None = None
    encoder: StrPath | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    sweep: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    track: Sequence[str] = ()
    out: Path = Path("runs")

    def __post_init__(self) -> None:
        counts = {name: getattr(self, name) for name in ("seed", "seeds", "source_seed", "limit", "folds")}
        expect(Integral, "a whole number", **counts)
        expect(Mapping, "a dict by the recipe's keys", options=self.options, sweep=self.sweep)
        expect(str, "a text such as '1/4'", shard=self.shard)
        if self.split not in SCORED_SPLITS:
            raise unknown("split to score", self.split, SCORED_SPLITS)
        if self.folds is not None and self.split != "test":
            raise InputError("`folds=` scores every row, whatever its split. Leave out `split=`.")
        if self.seeds < 1:
            raise InputError(f"`seeds=` is the number of runs and must be 1 or more, not {self.seeds}.")
        if self.source_seed is not None and not all(setting.is_transfer for setting in self.settings):
            raise InputError("`source_seed=` applies only to transfer. Add `target=` or `source=`, or leave it out.")

    @cached_property
    def loaded_tasks(self) -> list[Task]:
        try:
            tasks = load_tasks(self.tasks)
        except InputError as error:
            if self.unlabelled and len(self.tasks) > 1:  # A file after the flag is taken for one more task.
                raise InputError(f"{error} A file of unlabelled text is given as `unlabelled_file=`.") from None
            raise
        if self.multitask and len({task.name for task in tasks}) < max(len(tasks), 2):
            raise InputError("`multitask=True` needs two or more tasks, each with a name of its own.")
        return tasks

    @cached_property
    def cases(self) -> list[Case]:
        for task in self.loaded_tasks:
            check_trainable(task)
        return [(task, setting) for task in self.loaded_tasks for setting in each_setting(task, self.settings)]

    def grid(self, trials: Mapping[Case, Trial], *, is_tuning: bool = False, among: int | None = None) -> list[Cell]:
        """The checked jobs of these cases, each under its trial's options, which won `among` so many."""
        firsts = [self._job(*case, trial, is_tuning) for case, trial in trials.items()]
        firsts = [replace(job, best_of=among) if self._is_tuned_on(job) else job for job in firsts]
        firsts = self._encoders.applied(firsts, multitask=self.multitask)
        grid = grid_of(firsts, self.seeds, multitask=self.multitask)
        for job in {(job.task, job.selection.setting): job for cell in grid for job in cell}.values():
            check_job(job)
        return grid

    def _split(self, task: Task, setting: Setting, *, is_tuning: bool) -> str:
        if self.folds is not None:
            return ALL
        # Nothing of a zero-shot model may be chosen by the target's labels.
        if is_tuning and setting.shots == 0:
            return SOURCE_VALIDATION
        # Validation rows that stand in for hidden test rows are what the winner is scored on.
        if is_tuning and self.split == "test" and task.card.hides("test"):
            return INNER_VALIDATION
        return scored_split(task, setting, "validation" if is_tuning else self.split)

    def _is_tuned_on(self, job: Job) -> bool:
        if self.folds is not None:
            return False
        return job.selection.split == self._split(job.task, job.selection.setting, is_tuning=True)

    @cached_property
    def _choice(self) -> ModelChoice:
        return ModelChoice(self.model, self.encoder, self.options)

    @cached_property
    def _encoders(self) -> EncoderChoice:
        return EncoderChoice()

    @cached_property
    def _logs(self) -> dict[Task, Logs | None]:
        return {task: logs_for(task, self.unlabelled_files, self.unlabelled_column) for task in self.loaded_tasks}

    def _job(self, task: Task, setting: Setting, trial: Trial, is_tuning: bool) -> Job:
        asked = "validation" if is_tuning else self.split
        split = self._split(task, setting, is_tuning=is_tuning)
        selection = Selection(task, setting, self.seed, split, self.limit, self.folds)
        return Job(
            selection,
            self._choice.recipe_for(selection, trial),
            reads_unlabelled=self.unlabelled,
            logs=self._logs[task],
            source_seed=self.source_seed,
            refit=self.refit and not is_tuning,
            predicts_test=task.card.hides(asked) and self.folds is None,
            is_trial=is_tuning,
        )
