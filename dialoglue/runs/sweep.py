"""Choosing options on validation rows, for each task and setting."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from dialoglue.examples import Record
from dialoglue.registry.tasks import Task
from dialoglue.runs.experiment import Case, Experiment, Trial
from dialoglue.runs.grid import Cell, own_share
from dialoglue.runs.identity import identify
from dialoglue.runs.job import Job
from dialoglue.runs.places import find_folder, usual_folder
from dialoglue.runs.result import RunResult
from dialoglue.settings import DescribedSetting, Setting
from dialoglue.support import processes
from dialoglue.support.credentials import concealed
from dialoglue.support.errors import Diverged, InputError, counted
from dialoglue.support.files import write_text
from dialoglue.support.notices import inform, warn
from dialoglue.support.results import Result

MOST_TRIALS = 1_000
Contest = tuple[Task | None, Setting]
"""What has one winner. Tasks that train together share theirs."""


class SweepRow(Result):
    optional_keys = ("fold",)

    options: Record
    validation: float | None
    """The main metric's mean over the seeds, and over tasks that train together. None if training diverged."""
    task: str
    setting: DescribedSetting
    fold: int | None = None
    """The published one, which has a winner of its own."""
    split: str
    dirs: list[str]


class Verdict(NamedTuple):
    rows: list[SweepRow]
    """Each contest's finished trials, best first."""
    winners: dict[Case, Trial]
    """Only where every trial is finished."""


class Sweep:
    def __init__(self, experiment: Experiment) -> None:
        """Every trial is checked here, before any trains."""
        self._experiment, self._trials, self._grids = experiment, [], []
        distinct = set()
        for trial in _trials(experiment):
            grid = experiment.grid(dict.fromkeys(experiment.cases, trial), is_tuning=True)
            if (keys := tuple(job.recipe.key for cell in grid for job in cell)) not in distinct:  # 1e-4 is 0.0001.
                distinct.add(keys)
                self._trials.append(trial)
                self._grids.append(grid)
        self.final_grid = experiment.grid(dict.fromkeys(experiment.cases, self._trials[0]))
        """The jobs that follow the sweep, if its first trial wins."""
        self._done: dict[int, RunResult | None] = {}
        """By the job's id. None stands for one that diverged."""

    def __len__(self) -> int:
        return len(self._trials)

    def all_jobs(self) -> list[Job]:
        return [job for grid in self._grids for cell in grid for job in cell]

    def own_jobs(self) -> list[Job]:
        cells: list[Cell] = [cell for grid in self._grids for cell in grid]
        return [job for cell in own_share(cells, self._experiment.shard) for job in cell]

    def run(self, jobs: Iterable[Job], run_job: Callable[[Job], RunResult]) -> None:
        for job in jobs:
            try:
                self._done[id(job)] = None if self._has_diverged(job) else run_job(job)
            except Diverged as error:
                warn(f"{job}: {error}")
                processes.main_only(write_text)(self._divergence_note(job), f"{error}\n")
                self._done[id(job)] = None

    def verdict(self) -> Verdict:
        """Other shards' trials count as soon as they are stored, so the last shard to end sees them all."""
        entries: dict[Contest, list[tuple[Trial, SweepRow | None]]] = defaultdict(list)
        for trial, grid in zip(self._trials, self._grids, strict=True):
            by_contest = defaultdict(list)
            for job in (job for cell in grid for job in cell):
                by_contest[self._contest(job.task, job.selection.setting)].append(job)
            for contest, jobs in by_contest.items():
                entries[contest].append((trial, self._row(trial, jobs)))
        rows, winners = [], {}
        for contest, entered in entries.items():
            ranked = sorted(((trial, row) for trial, row in entered if row), key=lambda entry: _rank(entry[1]))
            rows += [row for _, row in ranked]
            if len(ranked) < len(entered):
                inform(
                    f"{counted(len(entered) - len(ranked), 'trial')} of {len(entered)} unfinished. "
                    "The shard that finishes the last one scores the winner."
                )
            elif ranked[0][1].validation is None:
                raise InputError(f"Every trial diverged on {ranked[0][1].task}. Give `sweep=` lower learning rates.")
            else:
                winners[contest] = ranked[0][0]
        chosen = {case: winners.get(self._contest(*case)) for case in self._experiment.cases}
        return Verdict(rows, {case: trial for case, trial in chosen.items() if trial is not None})

    def _contest(self, task: Task, setting: Setting) -> Contest:
        return None if self._experiment.multitask else task, setting

    def _row(self, trial: Trial, jobs: Sequence[Job]) -> SweepRow | None:
        if not all(map(self._is_done, jobs)):
            return None
        results = [result for job in jobs if (result := self._done[id(job)])]
        scores = [result.value for result in results]
        first, settled = jobs[0].selection, jobs[0].recipe.options.to_json()
        return SweepRow(
            options={key: settled[key] for key in trial},
            validation=fmean(scores) if len(results) == len(jobs) else None,
            task="+".join(dict.fromkeys(job.task.name for job in jobs)),
            setting=first.described_setting,
            fold=first.seed if first.setting.is_folded else None,
            split=first.split,
            dirs=[str(result.dir) for result in results],
        )

    def _is_done(self, job: Job) -> bool:
        if id(job) not in self._done:
            folder = find_folder(self._experiment.out, job, identify(job))
            if (result := folder.result() if folder else None) or self._has_diverged(job):
                self._done[id(job)] = result
        return id(job) in self._done

    def _has_diverged(self, job: Job) -> bool:
        group = usual_folder(self._experiment.out, job).parent
        is_possible = processes.from_main(lambda: any(group.glob(".diverged-*")))
        return is_possible and processes.from_main(self._divergence_note(job).exists)

    def _divergence_note(self, job: Job) -> Path:
        """It keeps a repeated command, and other shards, from trying again."""
        return usual_folder(self._experiment.out, job).with_name(f".diverged-{identify(job).key[:16]}")


def separate_sweeps(experiment: Experiment) -> list[Experiment]:
    """One published fold's training rows are another's test rows, so each fold chooses its options alone."""
    folded = [setting for setting in experiment.settings if setting.is_folded]
    others = [setting for setting in experiment.settings if not setting.is_folded]
    seeds = range(experiment.seed, experiment.seed + experiment.seeds) if folded else ()
    by_fold = [replace(experiment, settings=folded, seed=seed, seeds=1) for seed in seeds]
    return [replace(experiment, settings=others)] * bool(others) + by_fold if folded else [experiment]


def _rank(row: SweepRow) -> float:
    """The sort is stable, so a tie goes to the trial that was listed first."""
    return math.inf if row.validation is None else -row.validation


def _trials(experiment: Experiment) -> list[Trial]:
    grid: Mapping[str, Any] = experiment.sweep
    for key, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Iterable) or not list(values):
            raise InputError(f"`sweep=` needs a list of values for {key}, not {concealed(key, values)!r:.60}.")
        if key in experiment.options or (key == "encoder" and experiment.encoder is not None):
            raise InputError(f"{key} is both set and swept. Keep it in `sweep=` alone, or take it out of there.")
    if (count := math.prod(len(list(values)) for values in grid.values())) > MOST_TRIALS:
        raise InputError(f"`sweep=` comes to {count:,} trials, and the limit is {MOST_TRIALS:,}. Give fewer values.")
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
