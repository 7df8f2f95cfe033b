"""Getting a job's models: in one stage, with other tasks, or on from a source model that its budgets share."""

import time
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dialoglue.examples import Example, Record
from dialoglue.models.trained import TrainedModel, load
from dialoglue.runs.job import Job
from dialoglue.runs.places import claim_source
from dialoglue.settings import Stage
from dialoglue.settings.sampling import covering
from dialoglue.support import processes
from dialoglue.support.errors import counted
from dialoglue.support.notices import collect_warnings, inform, warn


class _Team(NamedTuple):
    jobs: tuple[Job, ...]
    models: Sequence[TrainedModel]
    seconds: float
    warnings: list[str]


class Fitter:
    def __init__(self, out: Path | None = None) -> None:
        """Source models are stored under `out`. In memory stay the latest that cannot be, and each fold's team."""
        self._out = out
        self._unsaved_sources: dict[str, TrainedModel] = {}
        self._unchanged: dict[str, TrainedModel] = {}
        self._folders: dict[str, Path] = {}
        self._teams: list[_Team] = []

    def fit(self, job: Job, source_keys: Sequence[str] = (), scratch: Path | None = None) -> TrainedModel:
        recipe = job.recipe
        if job.team:
            return self._team_model(job, scratch)
        if not recipe.family.carries_over and job.selection.meets_new_labels and not job.scores_source:
            warn(f"{recipe.name} has no weights to carry over, so it does not train on the source.")
        if job.keeps_source_model:
            return self._unchanged_source_model(job, source_keys)
        start = self._source_model(job, job.source_stages, source_keys) if recipe.family.carries_over else None
        return TrainedModel.fitted(recipe, _with_reminders(job), scratch, start)

    def folder_of(self, model: TrainedModel) -> Path | None:
        """Where it is stored already, if it is a source model."""
        return next((self._folders.get(key) for key, one in self._unchanged.items() if one is model), None)

    def _unchanged_source_model(self, job: Job, keys: Sequence[str]) -> TrainedModel:
        """All the languages of a task score one model, which is opened once."""
        key = keys[-1] if keys else ""
        if not key or key not in self._unchanged:
            self._unchanged = {key: self._trained_source(job, job.source_stages, keys)}
        return self._unchanged[key]

    def _team_model(self, job: Job, scratch: Path | None) -> TrainedModel:
        """The first job trains for all, and the others report that time and its warnings as well."""
        place = [other.task for other in job.team].index(job.task)
        if team := next((team for team in self._teams if team.jobs == job.team), None):
            for message in team.warnings:
                warn(message)
            team.models[place].training["shared_seconds"] = round(team.seconds, 1)
            return team.models[place]
        started, members = time.monotonic(), [(other.recipe, other.stage) for other in job.members]
        with collect_warnings() as warnings:
            models = TrainedModel.fitted_together(members, job.selection.seed, scratch)
        team = _Team(job.team, models, time.monotonic() - started, warnings)
        self._teams = [*self._teams, team][-(job.selection.folds or 1) :]
        return models[place]

    def _source_model(self, job: Job, stages: Sequence[Stage], keys: Sequence[str]) -> TrainedModel | None:
        """The model after these stages, as the caller's own to train on."""
        if not stages:
            return load(stored.folder) if (stored := job.selection.source_model) else None
        return self._trained_source(job, stages, keys)

    def _trained_source(self, job: Job, stages: Sequence[Stage], keys: Sequence[str]) -> TrainedModel:
        recipe, source = job.recipe.with_options(job.recipe.options.for_source()), stages[-1]
        if not recipe.options.chooses_by_validation:
            source = replace(source, validation=[])

        def fitted(scratch: Path | None = None) -> TrainedModel:
            start = self._source_model(job, stages[:-1], keys[:-1]) if recipe.family.carries_over else None
            if scratch:
                inform(f"First the source model, on {counted(len(source.train), 'row')} of {source.task}.")
            return TrainedModel.fitted(recipe, source, scratch, start)

        if self._out is None:
            return fitted()
        if not recipe.family.saves:
            if keys[-1] not in self._unsaved_sources:
                latest = {keys[-1]: fitted()}
                self._unsaved_sources = {key: one for key, one in self._unsaved_sources.items() if key in keys} | latest
            model = copy(self._unsaved_sources[keys[-1]])
            model.estimator = deepcopy(model.estimator)
            return model
        is_outside = job.selection.setting.target is None or len(stages) < len(job.source_stages)
        with claim_source(self._out, job, source, keys[-1], is_outside=is_outside) as folder:
            if not folder.has_model():
                folder.begin()
                folder.store_model(fitted(folder.scratch))
                folder.tidy()
                processes.gather(None)  # The others wait until it is written.
                inform(f"The source model is in {folder.path}, which `source=` takes.")
            self._folders[keys[-1]] = folder.path
            return load(folder.path)


def _with_reminders(job: Job) -> Stage:
    """A few shots in another language lack most labels, and a model would lose those. So source rows bring them.

    A model that carries nothing over gets all of the source's rows.
    """
    if not job.selection.keeps_labels or job.source_stage is None:
        return job.stage
    kind, rows = job.task.kind, job.source_stage.train
    if job.recipe.family.carries_over:
        rows = covering(kind, rows, beside=job.stage.train)
    return replace(job.stage, train=[*job.stage.train, *rows])


def fit_control(job: Job, scratch: Path | None, least_steps: int) -> TrainedModel:
    """Without the source stage."""
    return TrainedModel.fitted(job.recipe.with_options(job.recipe.options.for_control(least_steps)), job.stage, scratch)


def refit(job: Job, scored: TrainedModel, scratch: Path) -> TrainedModel:
    """With no rows left to validate on, it takes over what the scored model's validation chose."""
    inform(f"Now the final model, on all {counted(len(job.final_stage.train), 'row')}.")
    recipe = job.recipe.with_options(job.recipe.options.for_refit(scored.training))
    model = TrainedModel.fitted(recipe, job.final_stage, scratch)
    model.threshold, model.calibration = scored.threshold, scored.calibration
    return model


def predictions_of(model: TrainedModel, examples: Sequence[Example]) -> list[Record]:
    with processes.in_step():
        return model.predict([row.without_answers() for row in examples])
