"""Choosing options on validation rows, for each task and setting."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from dialoglue.models.recipes import Recipe
from dialoglue.registry.tasks import Task
from dialoglue.runs.experiment import Case, Cell, Experiment, Trial, as_team, own_share
from dialoglue.runs.folder import find_folder, usual_folder
from dialoglue.runs.job import Job
from dialoglue.runs.result import RunResult, identify
from dialoglue.runs.training import Fitter, predictions_of
from dialoglue.scoring.evaluator import Evaluator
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


class _Scored(NamedTuple):
    """What a finished job of a trial scored on validation rows."""

    scores: list[float]
    """One, or one for each fold of a cross-validation."""
    dir: str | None = None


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
        if experiment.folds:
            for job in (job for cell in self._grids[0] for job in cell):
                _check_folds_can_choose(job)
        self.final_grid = experiment.grid(dict.fromkeys(experiment.cases, self._trials[0]))
        """The jobs that follow the sweep, if its first trial wins."""
        self._done: dict[int, _Scored | None] = {}
        """By the job's id. None stands for one that diverged."""

    def __len__(self) -> int:
        return len(self._trials)

    def all_jobs(self) -> list[Job]:
        return [job for grid in self._grids for cell in grid for job in cell]

    def own_jobs(self) -> list[Job]:
        cells: list[Cell] = [cell for grid in self._grids for cell in grid]
        return [job for cell in own_share(cells, self._experiment.shard) for job in cell]

    def run(self, jobs: Iterable[Job], run_job: Callable[[Job], RunResult], fitter: Fitter) -> None:
        for job in jobs:
            try:
                if self._has_diverged(job):
                    self._done[id(job)] = None
                elif job.selection.folds:
                    self._done[id(job)] = _Scored(self._validate_in_folds(job, fitter))
                else:
                    result = run_job(job)
                    self._done[id(job)] = _Scored([result.value], result.dir)
            except Diverged as error:
                warn(f"{job}: {error}")
                processes.main_only(write_text)(self._note(job, "diverged"), f"{error}\n")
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

    def grid_of(self, winners: Mapping[Case, Trial]) -> list[Cell]:
        """Lay out the jobs that are scored. Under folds, each fold gets the trial that won on its own validation rows.

        The winner over all folds would not do: one fold's validation rows are another's scored rows.
        """
        cells = self._experiment.grid(winners, among=len(self))
        if not self._experiment.folds:
            return cells
        cells = [[self._with_fold_winners(job) for job in cell] for cell in cells]
        return list(map(as_team, cells)) if self._experiment.multitask else cells

    def _with_fold_winners(self, job: Job) -> Job:
        """Give the job, as it would be alone, with the recipe that each of its folds chose."""
        entries = []
        for grid in self._grids:
            rivals = [other for cell in grid for other in cell if self._same_choice(other, job)]
            scored = [done for other in rivals if (done := self._done[id(other)])]
            if len(scored) == len(rivals):  # Or it diverged.
                recipe = next(other.recipe for other in rivals if other.task is job.task)
                entries.append((recipe, [fmean(fold) for fold in zip(*(one.scores for one in scored), strict=True)]))
        chosen = []
        for fold in range(job.selection.folds or 0):
            scores = [by_fold[fold] for _, by_fold in entries]
            chosen.append(entries[scores.index(max(scores))][0])
        recipe = replace(job.recipe, changes=self._changes_tried(job, [recipe for recipe, _ in entries]))
        return replace(job, recipe=recipe, team=(), fold_recipes=tuple(chosen), swept=len(self))

    def _changes_tried(self, job: Job, recipes: Sequence[Recipe]) -> tuple[str, ...]:
        """Name all the values of each swept key, since the score is of the search and not of one value."""
        swept = self._experiment.sweep
        changes = [change for change in job.recipe.changes if change.partition("=")[0] not in swept]
        for key in swept:
            values = dict.fromkeys(str(recipe.options.to_json()[key]) for recipe in recipes)
            changes.append(f"{key}={','.join(values)}")
        return tuple(changes)

    def _same_choice(self, one: Job, other: Job) -> bool:
        contests = {self._contest(job.task, job.selection.setting) for job in (one, other)}
        return len(contests) == 1 and one.selection.seed == other.selection.seed

    def _validate_in_folds(self, job: Job, fitter: Fitter) -> list[float]:
        """Score a trial on each fold's validation rows. It never meets the fold's scored rows, so it is no run."""
        with silenced():  # The winners' run gives the warnings.
            source_keys, note = identify(job).source_keys, self._note(job, "validated")
        scores, count = self._stored_scores(job), job.selection.folds or 0
        for fold in range(len(scores), count):
            inform(f"{job}: trying it in fold {fold + 1} of {count}.")
            with silenced():
                part = job.in_fold(fold)
                validation = replace(part.selection, split="validation")
                evaluator = Evaluator(validation, intents_only=job.recipe.family.intents_only)
                predictions = predictions_of(fitter.fit(part, source_keys), evaluator.gold)
                scores.append(evaluator.compare(predictions).metrics[evaluator.main_metric])
            processes.main_only(write_json)(note, scores)
        return scores

    def _stored_scores(self, job: Job) -> list[float]:
        note = self._note(job, "validated")
        return processes.from_main(lambda: read_json(note) if note.exists() else [])

    def _contest(self, task: Task, setting: Setting) -> Contest:
        return None if self._experiment.multitask else task, setting

    def _row(self, trial: Trial, jobs: Sequence[Job]) -> SweepRow | None:
        if not all(map(self._is_done, jobs)):
            return None
        results = [result for job in jobs if (result := self._done[id(job)])]
        scores = [fmean(result.scores) for result in results]
        first, settled = jobs[0].selection, jobs[0].recipe.options.to_json()
        return SweepRow(
            options={key: settled[key] for key in trial},
            validation=fmean(scores) if len(results) == len(jobs) else None,
            task="+".join(dict.fromkeys(job.task.name for job in jobs)),
            setting=first.described_setting,
            fold=first.seed if first.setting.is_folded else None,
            split="validation" if first.folds else first.split,
            dirs=[result.dir for result in results if result.dir],
        )

    def _is_done(self, job: Job) -> bool:
        if id(job) not in self._done:
            scored = self._stored(job)
            if scored or self._has_diverged(job):
                self._done[id(job)] = scored
        return id(job) in self._done

    def _stored(self, job: Job) -> _Scored | None:
        if job.selection.folds:
            scores = self._stored_scores(job)
            return _Scored(scores) if len(scores) == job.selection.folds else None
        folder = find_folder(self._experiment.out, job, identify(job))
        result = folder.result() if folder else None
        return _Scored([result.value], result.dir) if result else None

    def _has_diverged(self, job: Job) -> bool:
        group = usual_folder(self._experiment.out, job).parent
        is_possible = processes.from_main(lambda: any(group.glob(".diverged-*")))
        return is_possible and processes.from_main(self._note(job, "diverged").exists)

    def _note(self, job: Job, outcome: str) -> Path:
        """Name the file that keeps a repeated command, and other shards, from trying again."""
        with silenced():
            return usual_folder(self._experiment.out, job).with_name(f".{outcome}-{identify(job).key[:16]}")


def _check_folds_can_choose(job: Job) -> None:
    for fold in range(job.selection.folds or 0):
        if not replace(job.selection, fold=fold, split="validation").chosen:
            raise InputError(
                f"{job.task.name} has too few rows for `sweep=` under `folds=`: fold {fold + 1} has none to spare for "
                "choosing options. Leave out `sweep=`, or add rows."
            )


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
