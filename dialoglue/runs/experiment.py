"""What one call of `run` asks for, and the plan of jobs that it comes to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self

from dialoglue.data.containers import is_container
from dialoglue.data.memory import Data
from dialoglue.models.encoder_choice import EncoderChoice
from dialoglue.models.model_choice import ModelChoice
from dialoglue.registry.names import listed, load_tasks
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.runs.checks import (
    check_data,
    check_effects,
    check_job,
    check_trainable,
    setting_for,
    warn_of_unused_options,
)
from dialoglue.runs.job import Files, Job, Log, Logs, logs_for, logs_given
from dialoglue.scoring.gates import Gate, check_gates
from dialoglue.splits import ALL, SOURCE_VALIDATION, TARGET_VALIDATION, Selection, Setting, as_setting, each_target
from dialoglue.splits.names import INNER_VALIDATION
from dialoglue.support.errors import InputError, counted, expect, unknown
from dialoglue.support.files import StrPath
from dialoglue.support.notices import inform

SCORED_SPLITS = ("test", "validation")
Case = tuple[Task, Setting]
Trial = Mapping[str, Any]
"""One value for each key of a sweep."""
Cell = list[Job]
"""Jobs that share a source model or an encoder, and so stay on one machine."""


class Plan(NamedTuple):
    """The jobs that this process is to run."""

    jobs: list[Job]
    is_whole: bool
    """Whether no other shard has any of the experiment's jobs."""


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """The arguments of `run`, which explains them."""

    tasks: Sequence[TaskLike]
    model: Any = "fast"
    settings: tuple[Setting, ...] = (Setting(),)
    seeds: tuple[int, ...] = (0,)
    source_seed: int | None = None
    split: str = "test"
    limit: int | None = None
    folds: int | None = None
    unlabelled: bool = False
    unlabelled_files: Sequence[Log] = ()
    unlabelled_column: str | None = None
    refit: bool = False
    multitask: bool = False
    shard: str | None = None
    encoder: StrPath | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    sweep: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    track: Sequence[str] = ()
    out: Path = Path("runs")
    fresh: bool = False
    place: int = field(default=0, compare=False)
    """That of its model among several, whose jobs the shards take in turn."""
    checked: set[Task] = field(default_factory=set, compare=False)
    """The tasks whose data has been checked. The parts of one experiment share it."""

    @classmethod
    def of(
        cls,
        tasks: TaskLike | Iterable[TaskLike],
        *,
        setting: Setting | str | Iterable[Setting | str] = "full",
        seed: int = 0,
        seeds: int | Iterable[int] = 1,
        unlabelled: bool | Data = False,
        unlabelled_file: Files = (),
        unlabelled_column: str | None = None,
        options: Mapping[str, Any] | None = None,
        sweep: Mapping[str, Sequence[Any]] | None = None,
        track: str | Iterable[str] = (),
        out: StrPath = "runs",
        **others: Any,
    ) -> Self:
        """Parse the arguments of `run` that may come in several forms. The `others` are fields as they stand."""
        settings = [setting] if isinstance(setting, str) or not isinstance(setting, Iterable) else setting
        return cls(
            tasks=listed(tasks),
            settings=tuple(as_setting(one, takes_episodes=True) for one in settings),
            seeds=_seeds(seed, seeds),
            unlabelled=not is_container(unlabelled) and bool(unlabelled),
            unlabelled_files=logs_given(unlabelled, unlabelled_file, unlabelled_column),
            unlabelled_column=unlabelled_column,
            options=options or {},
            sweep=sweep or {},
            track=(track,) if isinstance(track, str) else tuple(track),
            out=Path(out),
            **others,
        )

    def __post_init__(self) -> None:
        counts = {name: getattr(self, name) for name in ("source_seed", "limit", "folds")}
        expect(Integral, "a whole number", **counts)
        expect(Mapping, "a dict by the recipe's keys", options=self.options, sweep=self.sweep)
        expect(str, "a text such as '1/4'", shard=self.shard)
        if self.split not in SCORED_SPLITS:
            raise unknown("split to score", self.split, SCORED_SPLITS)
        if self.folds is not None and self.split != "test":
            raise InputError("`folds=` scores every row, whatever its split. Leave out `split=`.")
        if self.fresh and self.sweep and self.shard:
            raise InputError(
                "`fresh=True` does not go with a sweep in shards, which read each other's stored trials. Give a new "
                "`out=` instead."
            )
        is_transfer = all(setting.is_transfer or setting.shots == 0 for setting in self.settings)
        if self.source_seed is not None and not is_transfer and any(one.has_training_rows for one in self.loaded_tasks):
            raise InputError("`source_seed=` applies only to transfer. Add `target=` or `source=`, or leave it out.")

    @property
    def seed(self) -> int:
        return self.seeds[0]

    @cached_property
    def loaded_tasks(self) -> list[Task]:
        try:
            tasks = load_tasks(self.tasks)
        except InputError as error:
            if self.unlabelled and len(self.tasks) > 1:  # A file after the flag is taken for one more task.
                raise InputError(f"{error} A file of unlabelled text is given as `unlabelled_file=`.") from None
            raise
        if self.multitask and len({task.name for task in tasks}) < max(len(tasks), 2):
            raise InputError("`multitask=True` needs two or more tasks, with different names.")
        return tasks

    @cached_property
    def cases(self) -> list[Case]:
        """Pair each task with each setting, of which one with several targets counts once for each."""
        for task in self.loaded_tasks:
            check_trainable(task)
            if not task.has_training_rows and (self.folds or self.refit or self.multitask or self.unlabelled):
                raise InputError(
                    f"{task.name} has no training rows. "
                    "Leave out `folds=`, `refit=True`, `multitask=True` and `unlabelled=True`."
                )
        pairs = ((task, setting_for(task, given)) for task, given in product(self.loaded_tasks, self.settings))
        return list(dict.fromkeys((task, each) for task, given in pairs for each in each_target(task, given)))

    def plan(self, gates: Sequence[Gate]) -> Plan:
        """Lay out and check the jobs of an experiment without a sweep."""
        grid = self.grid({case: {} for case in self.cases})
        jobs = self.share_of(grid)
        self.check(grid, jobs, gates)
        if len(self.seeds) > 1 and all(job.public_source for job in jobs_in(grid)):
            raise InputError(
                "Without training rows, every seed would give the same model, and a spread of 0. Leave out `seeds=`. "
                "`source_seed=` trains another source."
            )
        warn_of_unused_options(jobs)
        if not jobs:
            name, parts = grid[0][0].recipe.name, counted(len(grid), "part")
            inform(f"Shard {self.shard} has nothing to do for {name}, whose runs divide into only {parts}.")
        return Plan(jobs, is_whole=len(jobs) == len(jobs_in(grid)))

    def unscored_job(self) -> Job:
        """Lay out and check the one job of `fit`, which has one task and one setting."""
        (task,), (setting,) = self.loaded_tasks, self.settings
        check_trainable(task)
        selection = Selection(task, setting_for(task, setting), self.seed)
        selection.protocol.drawn_from.refuse_conflicts("train")
        (job,) = self._with_encoders([self._job(selection, {})])
        check_job(job)
        if not job.stage.train and not selection.is_zero_shot:
            raise InputError(f"{task.name} has no training rows in the setting {setting}.")
        check_effects([job])
        warn_of_unused_options([job])
        return job

    def grid(self, trials: Mapping[Case, Trial], *, is_tuning: bool = False, among: int | None = None) -> list[Cell]:
        """Lay out a job for each of these cases and each seed, and refuse any that could not be done.

        Args:
            trials: The options to add for each case.
            is_tuning: Whether the jobs are a sweep's trials, which are scored on validation rows.
            among: How many trials these options have won among.
        """
        firsts = [self._scored_job(*case, trial, is_tuning=is_tuning, among=among) for case, trial in trials.items()]
        grid = self._cells(self._with_encoders(firsts))
        for job in _one_for_each_case(grid):
            check_job(job)
        return grid

    def share_of(self, cells: Sequence[Cell]) -> list[Job]:
        """Take the jobs of this shard. Shard 0 is shard N, so an array may count from 0 or from 1."""
        if self.shard is None:
            return jobs_in(cells)
        match = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", self.shard.replace(" ", ""))
        if match is None or int(match[1]) > int(match[2]):
            raise InputError(
                f"`shard=` takes I/N with I from 1 to N, or from 0 to N-1, such as 2/8. It got {self.shard!r}."
            )
        number, count = int(match[1]), int(match[2])
        return jobs_in(cells[(number - 1 - self.place * len(cells)) % count :: count])

    def check(
        self, grid: Sequence[Cell], share: Sequence[Job], gates: Sequence[Gate], trials: Sequence[Job] = ()
    ) -> None:
        """Check the data of this shard's jobs, and that each gate and argument bears on some job or trial."""
        for task, drawn_from in {job.task: job.selection.protocol.drawn_from for job in share}.items():
            if task not in self.checked:
                settings = [job.selection.setting for job in share if job.task is task]
                check_data(drawn_from, ALL if self.folds else self.split, settings)
                self.checked.add(task)
        jobs = _one_for_each_case(grid)
        check_gates(gates, (job.selection for job in jobs))
        check_effects([*jobs, *trials])

    def _job(self, selection: Selection, trial: Trial) -> Job:
        recipe = self._model_choice.recipe_for(selection, trial)
        logs = self._logs[selection.task]
        job = Job(selection, recipe, reads_unlabelled=self.unlabelled, logs=logs)
        has_source_model = recipe.family.carries_over or job.keeps_source_model
        return replace(job, source_seed=self.source_seed) if has_source_model else job

    def _scored_job(self, task: Task, setting: Setting, trial: Trial, *, is_tuning: bool, among: int | None) -> Job:
        split = self._split(task, setting, is_tuning=is_tuning)
        is_tuned_on = self.folds is None and split == self._split(task, setting, is_tuning=True)
        return replace(
            self._job(Selection(task, setting, self.seed, split, self.limit, self.folds), trial),
            refit=self.refit and not is_tuning,
            predicts_test=task.card.hides("validation" if is_tuning else self.split)
            and not (self.folds or setting.episodes),
            is_trial=is_tuning,
            best_of=among if is_tuned_on else None,
        )

    def _split(self, task: Task, setting: Setting, *, is_tuning: bool) -> str:
        """Name the split that a job is scored on."""
        if self.folds is not None:
            return ALL
        # Nothing of a zero-shot model may be chosen by the target's labels.
        if is_tuning and setting.shots == 0 and setting.is_transfer:
            return SOURCE_VALIDATION
        if self.split == "test":
            if not is_tuning and not task.card.hides("test"):
                return "test"
            # Validation rows that stand in for hidden test rows are what the winner is scored on.
            if is_tuning and task.card.hides("test"):
                return INNER_VALIDATION
        if setting.is_folded:
            return INNER_VALIDATION
        return TARGET_VALIDATION if setting.is_transfer else "validation"

    def _with_encoders(self, jobs: Sequence[Job]) -> list[Job]:
        """Give all the jobs of a task one encoder, so that their scores compare, and those of a multitask group too."""
        changed = []
        for job in jobs:
            alike = [other.selection for other in jobs if self.multitask or other.task is job.task]
            changed.append(replace(job, recipe=self._encoder_choice.applied(job.recipe, job.selection, alike)))
        return changed

    def _cells(self, firsts: Sequence[Job]) -> list[Cell]:
        """Repeat each job with the following seeds, and gather those that share a model."""
        cells: dict[object, Cell] = defaultdict(list)
        for first, seed in product(firsts, self.seeds):
            job = replace(first, selection=replace(first.selection, seed=seed))
            setting = shared = job.selection.setting
            if job.selection.protocol.keeps_labels:  # Every language and budget starts from one source model.
                shared = replace(setting, target="", shots=0, fraction=None)
            shared_seed = seed if job.source_seed is None else job.source_seed
            cells[None if self.multitask else job.task, shared.origin or setting, shared_seed].append(job)
        if self.multitask:
            return [as_multitask_group(cell) for cell in cells.values()]
        return list(cells.values())

    @cached_property
    def _model_choice(self) -> ModelChoice:
        return ModelChoice(self.model, self.encoder, self.options)

    @cached_property
    def _encoder_choice(self) -> EncoderChoice:
        return EncoderChoice()

    @cached_property
    def _logs(self) -> dict[Task, Logs | None]:
        return {task: logs_for(task, self.unlabelled_files, self.unlabelled_column) for task in self.loaded_tasks}


def _seeds(first: int, seeds: int | Iterable[int]) -> tuple[int, ...]:
    """List the seeds, which are given one by one or as a count from the first."""
    expect(Integral, "a whole number (a list goes to `seeds=`)", seed=first)
    given: list[Any] = list(seeds) if isinstance(seeds, Iterable) else [seeds]
    if not given or not all(isinstance(seed, Integral) for seed in given):
        raise InputError(f"`seeds=` must be a whole number, or a list of seeds, not {seeds!r:.60}.")
    if not isinstance(seeds, Iterable):
        if seeds < 1:
            raise InputError(f"`seeds=` is the number of runs and must be 1 or more, not {seeds}.")
        return tuple(range(first, first + seeds))
    if first:
        raise InputError("`seeds=` lists every seed. Leave out `seed=`.")
    return tuple(sorted(set(map(int, given))))


def jobs_in(cells: Iterable[Cell]) -> list[Job]:
    return [job for cell in cells for job in cell]


def as_multitask_group(jobs: Cell) -> Cell:
    """Let the jobs train one model, in the order of their names, so that the command line's order changes nothing."""
    group = tuple(sorted(jobs, key=lambda job: job.task.name))
    return [replace(job, group=group) for job in jobs]


def _one_for_each_case(grid: Sequence[Cell]) -> list[Job]:
    return list({(job.task, job.selection.setting): job for job in jobs_in(grid)}.values())
