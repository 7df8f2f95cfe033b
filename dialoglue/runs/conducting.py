"""Carrying out an experiment: its sweep if it has one, and then its runs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from dialoglue.registry.finding import suites_among
from dialoglue.registry.tasks import Task
from dialoglue.runs.checks import check_data, check_effects
from dialoglue.runs.diagnostics import diagnose, is_run_folder
from dialoglue.runs.execution import run_job
from dialoglue.runs.experiment import Case, Experiment
from dialoglue.runs.fitting import Fitter
from dialoglue.runs.grid import Cell, own_share
from dialoglue.runs.groups import Group
from dialoglue.runs.idle_keys import refuse_idle_sweep, warn_of_idle_keys
from dialoglue.runs.job import Job
from dialoglue.runs.result import RunResult
from dialoglue.runs.summary import SuiteAverage, Summary, TransferMean, suite_averages, summarise, transfer_means
from dialoglue.runs.sweep import Sweep, SweepRow, separate_sweeps
from dialoglue.runs.tracking import check_trackers, log_run
from dialoglue.scoring.gates import Gate, check_gates
from dialoglue.scoring.interval import FEWEST_TRUSTED
from dialoglue.settings import ALL, Selection
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import inform
from dialoglue.support.results import Result

_WIDEST_TRUSTED = 10
"""In points of the 95% interval."""


class Outcome(Result):
    runs: list[RunResult]
    summary: list[Summary]
    suites: list[SuiteAverage]
    transfer: list[TransferMean]
    sweep: list[SweepRow] = Field(default_factory=list)

    def groups(self) -> list[list[RunResult]]:
        """The runs of each row of the summary."""
        runs = iter(self.runs)
        return [list(islice(runs, len(row.seeds))) for row in self.summary]


class _Work(NamedTuple):
    jobs: list[Job]
    is_whole: bool
    """Whether no other shard has any of them."""
    trials: list[SweepRow]


def conduct(experiment: Experiment, gates: Sequence[Gate] = ()) -> Outcome:
    """The gates are checked to be of metrics that there will be, and are left to the caller to apply."""
    check_trackers(experiment.track)
    if is_run_folder(experiment.model):
        check_gates(gates, (Selection(task) for task in experiment.loaded_tasks))
        return _diagnose(experiment)
    fitter = Fitter(experiment.out)

    def run(job: Job) -> RunResult:
        result = run_job(job, experiment.out, fitter)
        log_run(result, experiment.track, experiment.out)
        return result

    if experiment.sweep:
        jobs, is_whole, trials = _after_sweeps(experiment, gates, run, fitter)
    else:
        jobs, is_whole, trials = _own_jobs(experiment, gates)
    groups = defaultdict(list)
    for job in jobs:
        groups[job.task, job.selection.setting].append(run(job))
    _say_if_too_small(groups)
    suites = suites_among(experiment.tasks) if is_whole else {}
    return _outcome(list(groups.values()), suites, is_whole=is_whole).model_copy(update={"sweep": trials})


def _own_jobs(experiment: Experiment, gates: Sequence[Gate]) -> _Work:
    grid = experiment.grid({case: {} for case in experiment.cases})
    jobs = _jobs(own_share(grid, experiment.shard))
    _check(grid, jobs, experiment, gates)
    warn_of_idle_keys(jobs)
    if not jobs:
        inform(f"Shard {experiment.shard} has nothing to do, since the grid has {counted(len(grid), 'part')}.")
    return _Work(jobs, len(jobs) == len(_jobs(grid)), [])


def _after_sweeps(
    experiment: Experiment, gates: Sequence[Gate], run: Callable[[Job], RunResult], fitter: Fitter
) -> _Work:
    """It runs the trials, and gives the winners' jobs."""
    sweeps = [(part, Sweep(part)) for part in separate_sweeps(experiment)]
    for part, sweep in sweeps:
        _check(sweep.final_grid, sweep.own_jobs(), part, gates, sweep.all_jobs())
        refuse_idle_sweep(part.sweep, sweep.all_jobs())
        warn_of_idle_keys(sweep.all_jobs())
    rows, jobs, is_whole = [], [], True
    for part, sweep in sweeps:
        sweep.run(sweep.own_jobs(), run, fitter)
        trials, winners = sweep.verdict()
        rows += trials
        jobs += _jobs(sweep.grid_of(winners))
        is_whole &= len(winners) == len(part.cases)
    return _Work(jobs, is_whole, rows)


def _jobs(cells: Sequence[Cell]) -> list[Job]:
    return [job for cell in cells for job in cell]


def _check(
    grid: Sequence[Cell], own: Sequence[Job], experiment: Experiment, gates: Sequence[Gate], trials: Sequence[Job] = ()
) -> None:
    for task, drawn_from in {job.task: job.selection.drawn_from for job in own}.items():
        settings = [job.selection.setting for job in own if job.task is task]
        check_data(drawn_from, ALL if experiment.folds else experiment.split, settings)
    cases = list({(job.task, job.selection.setting): job for job in _jobs(grid)}.values())
    check_gates(gates, (job.selection for job in cases))
    check_effects([*cases, *trials])


def _say_if_too_small(groups: Mapping[Case, Group]) -> None:
    """A benchmark's test set is what it is, and a user's is a matter of choice."""
    latest = {task: group[0] for (task, setting), group in groups.items() if setting.target is None}
    for task, run in latest.items():
        low, high = run.interval
        is_small = high - low > _WIDEST_TRUSTED or run.rows < FEWEST_TRUSTED
        if is_small and run.split == "test" and run.limit is None and not task.card.checksums:
            inform(
                f"The test split of {task.name}, with {counted(run.rows, 'row')}, is too small to trust: its interval "
                f"spans {high - low:.0f} points. `folds=5` scores every row."
            )


def _diagnose(experiment: Experiment) -> Outcome:
    kept = {key: getattr(experiment, key) for key in ("tasks", "model", "limit", "track", "out")}
    if replace(experiment, settings=tuple(experiment.settings)) != Experiment(**kept):
        raise InputError(
            f"{experiment.model} holds models that are already trained. Leave out all that is for training."
        )
    groups = diagnose(experiment.loaded_tasks, Path(experiment.model), experiment.out, experiment.limit)
    for result in (result for group in groups for result in group):
        log_run(result, experiment.track, experiment.out)
    return _outcome(groups, {}, is_whole=True)


def _outcome(groups: Sequence[Group], suites: Mapping[str, Sequence[Task]], *, is_whole: bool) -> Outcome:
    summary = list(map(summarise, groups))
    return Outcome(
        runs=[result for group in groups for result in group],
        summary=summary,
        suites=suite_averages(groups, suites),
        transfer=transfer_means(summary) if is_whole else [],
    )
