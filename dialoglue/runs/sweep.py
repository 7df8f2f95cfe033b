"""Choosing options on validation rows, for each task and setting.

`_Sweep` lays out the trials and ranks them. Its two subclasses differ in what a trial is: in `_SweepOfRuns` a stored
run on validation rows, and in `_SweepInFolds` one score for each fold of a cross-validation.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from dialoglue.leakage.screening import scored_rows
from dialoglue.models.recipes import Recipe
from dialoglue.registry.tasks import Task
from dialoglue.runs.checks import refuse_unused_sweep, warn_of_unused_options
from dialoglue.runs.experiment import Case, Cell, Experiment, Plan, Trial, as_multitask_group, jobs_in
from dialoglue.runs.folder import find_folder, usual_folder
from dialoglue.runs.job import Job
from dialoglue.runs.result import RunResult, identify
from dialoglue.runs.training import Trainer, predictions_of
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.scoring.gates import Gate
from dialoglue.splits import DescribedSetting, Setting
from dialoglue.support import processes
from dialoglue.support.credentials import concealed
from dialoglue.support.documents import Result
from dialoglue.support.errors import Diverged, InputError, counted
from dialoglue.support.files import read_json, write_json, write_text
from dialoglue.support.notices import inform, silenced, warn
from dialoglue.types import Record

MOST_TRIALS = 1_000
Contest = tuple[Task | None, Setting]
"""What has one winner. Tasks that train together share theirs."""


class SweepRow(Result):
    """What one trial scored in one contest."""

    optional_keys = ("fold",)

    options: Record
    validation: float | None
    """The main metric's mean over the seeds, and over tasks that train together. None if training diverged."""
    task: str
    model: str
    setting: DescribedSetting
    fold: int | None = None
    """The published one, which has a winner of its own."""
    split: str
    dirs: list[str]


def checked_sweep(
    experiment: Experiment, gates: Sequence[Gate], run: Callable[[Job], RunResult], trainer: Trainer
) -> Callable[[], tuple[Plan, list[SweepRow]]]:
    """Check every trial, and give the function that runs them."""
    sweeps = [_SweepInFolds(part, trainer) if part.folds else _SweepOfRuns(part, run) for part in _parts(experiment)]
    for sweep in sweeps:
        sweep.check(gates)
    return partial(_run_sweeps, sweeps)


def _run_sweeps(sweeps: Sequence["_Sweep"]) -> tuple[Plan, list[SweepRow]]:
    """Run this shard's trials, and give the winners' jobs and each finished trial's row."""
    jobs, rows, is_whole = [], [], True
    for sweep in sweeps:
        sweep.run_trials()
        ranked, winners = sweep.ranking()
        rows += ranked
        jobs += sweep.jobs_of(winners)
        if len(winners) < len(sweep.experiment.cases):
            is_whole = False
    return Plan(jobs, is_whole), rows


def _parts(experiment: Experiment) -> list[Experiment]:
    """Let each published fold choose its options alone, since its training rows are another's test rows."""
    folded = tuple(setting for setting in experiment.settings if setting.is_folded)
    others = tuple(setting for setting in experiment.settings if not setting.is_folded)
    if not folded:
        return [experiment]
    parts = [replace(experiment, settings=others)] if others else []
    return parts + [replace(experiment, settings=folded, seeds=(seed,)) for seed in experiment.seeds]


def trials_of(experiment: Experiment) -> list[Trial]:
    """List every combination of the swept values."""
    swept: Mapping[str, Any] = experiment.sweep
    for key, values in swept.items():
        if isinstance(values, str) or not isinstance(values, Iterable) or not list(values):
            raise InputError(f"`sweep=` needs a list of values for {key}, not {concealed(key, values)!r:.60}.")
        if key in experiment.options or (key == "encoder" and experiment.encoder is not None):
            raise InputError(f"{key} is both set and swept. Give it in `options=` or in `sweep=`, and not in both.")
    if (count := math.prod(len(list(values)) for values in swept.values())) > MOST_TRIALS:
        raise InputError(f"`sweep=` comes to {count:,} trials, and the limit is {MOST_TRIALS:,}. Give fewer values.")
    return [dict(zip(swept, values, strict=True)) for values in product(*swept.values())]


class _Scored(NamedTuple):
    """What a finished job of a trial scored on validation rows."""

    scores: list[float]
    """One, or one for each fold of a cross-validation."""
    dir: str | None = None


class _Sweep(ABC):
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        distinct: dict[tuple[str, ...], tuple[Trial, list[Cell]]] = {}
        for trial in trials_of(experiment):
            grid = experiment.grid(dict.fromkeys(experiment.cases, trial), is_tuning=True)
            distinct.setdefault(tuple(job.recipe.key for job in jobs_in(grid)), (trial, grid))  # 1e-4 is 0.0001.
        self._trials = list(distinct.values())
        self._cells = [cell for _, grid in self._trials for cell in grid]
        self._done: dict[int, _Scored | None] = {}
        """By the job's id. None stands for one that diverged."""

    @abstractmethod
    def _score(self, job: Job) -> _Scored:
        """Train and score one job of a trial, and store that."""

    @abstractmethod
    def _stored_score(self, job: Job) -> _Scored | None:
        """Read what another shard has stored of the job, if that is whole."""

    def check(self, gates: Sequence[Gate]) -> None:
        """Check the trials, and the jobs that would follow if the first one won."""
        experiment, first, jobs = self.experiment, self._trials[0][0], jobs_in(self._cells)
        following = experiment.grid(dict.fromkeys(experiment.cases, first))
        experiment.check(following, experiment.share_of(self._cells), gates, jobs)
        refuse_unused_sweep(experiment.sweep, jobs)
        warn_of_unused_options(jobs)

    def run_trials(self) -> None:
        """Score this shard's jobs. One that diverges loses, and is not tried again."""
        for job in self.experiment.share_of(self._cells):
            try:
                self._done[id(job)] = None if self._has_diverged(job) else self._score(job)
            except Diverged as error:
                warn(f"{job}: {error}")
                processes.main_only(write_text)(self._marker(job, "diverged"), f"{error}\n")
                self._done[id(job)] = None

    def ranking(self) -> tuple[list[SweepRow], dict[Case, Trial]]:
        """Rank each contest's finished trials, and name its winner if all of them are finished.

        Other shards' trials count as soon as they are stored, so the last shard to end sees them all.
        """
        rows, winners = [], {}
        for contest, entries in self._entries().items():
            finished = [(trial, self._row(trial, jobs)) for trial, jobs in entries if all(map(self._is_done, jobs))]
            # The sort is stable, so a tie goes to the trial that was listed first.
            finished.sort(key=lambda entry: math.inf if entry[1].validation is None else -entry[1].validation)
            rows += [row for _, row in finished]
            if len(finished) < len(entries):
                inform(
                    f"{counted(len(entries) - len(finished), 'trial')} of {len(entries)} unfinished. "
                    "The shard that finishes the last one scores the winner."
                )
                continue
            winners[contest], best = finished[0]
            if best.validation is None:
                raise InputError(f"Every trial diverged on {best.task}. Give `sweep=` lower learning rates.")
        contests = {case: self._contest(*case) for case in self.experiment.cases}
        return rows, {case: winners[contest] for case, contest in contests.items() if contest in winners}

    def jobs_of(self, winners: Mapping[Case, Trial]) -> list[Job]:
        """Lay out the jobs that are scored under the winning options."""
        return jobs_in(self.experiment.grid(winners, among=len(self._trials)))

    def _contest(self, task: Task, setting: Setting) -> Contest:
        return None if self.experiment.multitask else task, setting

    def _entries(self) -> dict[Contest, list[tuple[Trial, list[Job]]]]:
        """Give each contest's trials, each with its jobs in that contest."""
        entries = defaultdict(list)
        for trial, grid in self._trials:
            by_contest = defaultdict(list)
            for job in jobs_in(grid):
                by_contest[self._contest(job.task, job.selection.setting)].append(job)
            for contest, jobs in by_contest.items():
                entries[contest].append((trial, jobs))
        return entries

    def _row(self, trial: Trial, jobs: Sequence[Job]) -> SweepRow:
        scored = self._scores_of(jobs)
        first, parsed = jobs[0].selection, jobs[0].recipe.options.to_json()
        return SweepRow(
            options={key: parsed[key] for key in trial},
            validation=fmean(fmean(one.scores) for one in scored) if len(scored) == len(jobs) else None,
            task="+".join(dict.fromkeys(job.task.name for job in jobs)),
            model=jobs[0].recipe.name,
            setting=first.described_setting,
            fold=first.seed if first.setting.is_folded else None,
            split="validation" if first.folds else first.split,
            dirs=[one.dir for one in scored if one.dir],
        )

    def _scores_of(self, jobs: Sequence[Job]) -> list[_Scored]:
        """Give the scores of these finished jobs, of which those that diverged have none."""
        return [scored for job in jobs if (scored := self._done[id(job)])]

    def _is_done(self, job: Job) -> bool:
        if id(job) not in self._done:
            scored = self._stored_score(job)
            if scored or self._has_diverged(job):
                self._done[id(job)] = scored
        return id(job) in self._done

    def _has_diverged(self, job: Job) -> bool:
        if self.experiment.fresh:
            return False
        group = usual_folder(self.experiment.out, job).parent
        is_possible = processes.from_main(lambda: any(group.glob(".diverged-*")))
        return is_possible and processes.from_main(self._marker(job, "diverged").exists)

    def _marker(self, job: Job, outcome: str) -> Path:
        """Name the file that keeps a repeated command, and other shards, from trying again."""
        return usual_folder(self.experiment.out, job).with_name(f".{outcome}-{identify(job).key[:16]}")


class _SweepOfRuns(_Sweep):
    """Each job of a trial is a run on validation rows, stored like any other."""

    def __init__(self, experiment: Experiment, run: Callable[[Job], RunResult]) -> None:
        super().__init__(experiment)
        self._run = run

    def _score(self, job: Job) -> _Scored:
        result = self._run(job)
        return _Scored([result.value], result.dir)

    def _stored_score(self, job: Job) -> _Scored | None:
        folder = find_folder(self.experiment.out, job, identify(job))
        result = folder.result() if folder else None
        return _Scored([result.value], result.dir) if result else None


class _SweepInFolds(_Sweep):
    """Each fold of a cross-validation takes the trial that won on its own validation rows.

    The winner over all folds would not do: one fold's validation rows are another's scored rows. A trial never meets a
    fold's scored rows, so it is no run, and only its scores are stored.
    """

    def __init__(self, experiment: Experiment, trainer: Trainer) -> None:
        super().__init__(experiment)
        self._trainer, self._folds = trainer, experiment.folds or 0
        for job, fold in product(jobs_in(self._trials[0][1]), range(self._folds)):
            if not scored_rows(replace(job.selection, fold=fold, split="validation")):
                raise InputError(
                    f"{job.task.name} has too few rows for `sweep=` under `folds=`: fold {fold + 1} has none to spare "
                    "for choosing options. Leave out `sweep=`, or add rows."
                )

    def _score(self, job: Job) -> _Scored:
        source_keys, marker = identify(job).source_keys, self._marker(job, "validated")
        scores = [] if self.experiment.fresh else _scores_in(marker)
        for fold in range(len(scores), self._folds):
            inform(f"{job}: validating in fold {fold + 1} of {self._folds}.")
            with silenced():  # This model is thrown away, and the winners' run gives the warnings that hold.
                scores.append(self._score_in_fold(job.in_fold(fold), source_keys))
            processes.main_only(write_json)(marker, scores)
        return _Scored(scores)

    def _score_in_fold(self, job: Job, source_keys: Sequence[str]) -> float:
        evaluator = Evaluator(replace(job.selection, split="validation"), intents_only=job.recipe.family.intents_only)
        predictions = predictions_of(self._trainer.train(job, source_keys), evaluator.gold)
        return evaluator.compare(predictions).metrics[evaluator.main_metric]

    def _stored_score(self, job: Job) -> _Scored | None:
        scores = _scores_in(self._marker(job, "validated"))
        return _Scored(scores) if len(scores) == self._folds else None

    def jobs_of(self, winners: Mapping[Case, Trial]) -> list[Job]:
        """Give each fold its own winner. The winner over all folds serves only a refit."""
        cells = [[self._with_fold_winners(job) for job in cell] for cell in self.experiment.grid(winners)]
        return jobs_in(map(as_multitask_group, cells) if self.experiment.multitask else cells)

    def _with_fold_winners(self, job: Job) -> Job:
        """Give the job, as it would be alone, with the recipe that each of its folds chose."""
        recipes, scores = [], []
        for _, jobs in self._entries()[self._contest(job.task, job.selection.setting)]:
            same_seed = [other for other in jobs if other.selection.seed == job.selection.seed]
            scored = self._scores_of(same_seed)
            if len(scored) == len(same_seed):  # Or it diverged.
                recipes.append(next(other.recipe for other in same_seed if other.task is job.task))
                scores.append([fmean(one.scores[fold] for one in scored) for fold in range(self._folds)])
        chosen = tuple(recipes[in_fold.index(max(in_fold))] for in_fold in zip(*scores, strict=True))
        recipe = replace(job.recipe, changes=self._changes_tried(job, recipes))
        return replace(job, recipe=recipe, group=(), fold_recipes=chosen, swept=len(self._trials))

    def _changes_tried(self, job: Job, recipes: Sequence[Recipe]) -> tuple[str, ...]:
        """Name all the values of each swept key, since the score is of the search and not of one value."""
        swept = self.experiment.sweep
        changes = [change for change in job.recipe.changes if change.partition("=")[0] not in swept]
        for key in swept:
            values = dict.fromkeys(str(recipe.options.to_json()[key]) for recipe in recipes)
            changes.append(f"{key}={','.join(values)}")
        return tuple(changes)


def _scores_in(marker: Path) -> list[float]:
    """Read the scores of the folds in which a trial has been tried so far."""
    return processes.from_main(lambda: read_json(marker) if marker.exists() else [])
