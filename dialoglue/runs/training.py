"""Training a job's models, alone, in a multitask group or on from a source model, and getting their predictions."""

import shutil
import time
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dialoglue.models.trained import TrainedModel, load
from dialoglue.runs.folder import lock_source_folder
from dialoglue.runs.job import Job
from dialoglue.runs.result import identify
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.splits import Stage
from dialoglue.splits.sampling import covering
from dialoglue.support import processes
from dialoglue.support.documents import Result, validate
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import read_json, write_json
from dialoglue.support.notices import collect_warnings, inform, silenced, warn
from dialoglue.types import Example, Record


class _Team(NamedTuple):
    jobs: tuple[Job, ...]
    models: Sequence[TrainedModel]
    seconds: float
    warnings: list[str]


class Trainer:
    def __init__(self, out: Path | None = None) -> None:
        """Source models are stored under `out`. In memory stay the latest that cannot be, and each fold's team."""
        self._out = out
        self._unsaved_sources: dict[str, TrainedModel] = {}
        self._unchanged: dict[str, TrainedModel] = {}
        self._folders: dict[str, Path] = {}
        self._teams: list[_Team] = []

    def train(self, job: Job, source_keys: Sequence[str] = (), scratch: Path | None = None) -> TrainedModel:
        recipe = job.recipe
        if job.team:
            return self._team_model(job, scratch)
        if not recipe.family.carries_over and job.selection.meets_new_labels and not job.scores_source:
            warn(f"{recipe.name} has no weights to carry over, so it does not train on the source.")
        if job.keeps_source_model:
            return self._unchanged_source_model(job, source_keys)
        start = self._source_model(job, job.source_stages, source_keys) if recipe.family.carries_over else None
        return TrainedModel.fitted(recipe, _with_replay_rows(job), scratch, start)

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
        with lock_source_folder(self._out, job, source, keys[-1], is_outside=is_outside) as folder:
            if not folder.has_model():
                folder.begin()
                folder.store_model(fitted(folder.scratch))
                folder.tidy()
                processes.gather(None)  # The others wait until it is written.
                inform(f"The source model is in {folder.path}, which `source=` takes.")
            self._folders[keys[-1]] = folder.path
            return load(folder.path)


def _with_replay_rows(job: Job) -> Stage:
    """A few shots in another language lack most labels, and a model would lose those. So source rows bring them.

    A model that carries nothing over gets all of the source's rows.
    """
    if not job.selection.keeps_labels or job.source_stage is None:
        return job.stage
    kind, rows = job.task.kind, job.source_stage.train
    if job.recipe.family.carries_over:
        rows = covering(kind, rows, beside=job.stage.train)
    return replace(job.stage, train=[*job.stage.train, *rows])


def _train_control(job: Job, scratch: Path | None, least_steps: int) -> TrainedModel:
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


class Predicted(Result):
    predictions: list[Record]
    training: Record
    seconds: float


class ControlPredicted(Result):
    predictions: list[Record]
    steps: int | None


class _FinishedFold(Result):
    own: Predicted
    control: ControlPredicted | None
    warnings: list[str]


class CrossValidated(NamedTuple):
    own: Predicted
    control: ControlPredicted | None
    model: TrainedModel
    """The last fold's."""


def train_and_predict(
    job: Job, source_keys: Sequence[str], scratch: Path, trainer: Trainer
) -> tuple[Predicted, TrainedModel]:
    started = time.monotonic()
    model = trainer.train(job, source_keys, scratch)
    predictions, training = predictions_of(model, job.scored.chosen), model.training
    seconds = time.monotonic() - started + training.get("resumed_seconds", 0) + training.get("shared_seconds", 0)
    return Predicted(predictions=predictions, training=training, seconds=seconds), model


def predict_control(job: Job, scratch: Path, own: Predicted) -> ControlPredicted | None:
    """The control of a transfer."""
    if not job.selection.setting.is_transfer or job.scores_source:
        return None
    if job.keeps_source_model or (job.recipe.family.needs_first_stage and not job.stage.train):
        return ControlPredicted(predictions=Evaluator(job.scored).trivial_predictions(), steps=None)
    inform("Now the control, on the target's rows alone.")
    model = _train_control(job, scratch / "target-only", own.training.get("steps", 0))
    return ControlPredicted(predictions=predictions_of(model, job.scored.chosen), steps=model.training.get("steps"))


def cross_validate(job: Job, source_keys: Sequence[str], scratch: Path, trainer: Trainer) -> CrossValidated:
    """Each fold but the last is stored as it ends. The last one's model is wanted, and resumes from its checkpoint."""
    count, folds = job.selection.folds or 0, []
    for number in range(1, count + 1):
        part, path = job.in_fold(number - 1), scratch / f"fold-{number}.json"
        if fold := processes.from_main(partial(_stored_fold, path)):
            inform(f"Fold {number} of {count} is already finished.")
            for message in fold.warnings:
                warn(message)
        else:
            inform(f"Fold {number} of {count}, on {counted(len(part.stage.train), 'row')}.")
            if job.fold_recipes:  # Each has a source model of its own.
                with silenced():
                    source_keys = identify(part).source_keys
            with collect_warnings() as warnings:
                own, model = train_and_predict(part, source_keys, path.with_suffix(""), trainer)
                control = predict_control(part, path.with_suffix(""), own)
            fold = _FinishedFold(own=own, control=control, warnings=warnings)
            if number < count:
                processes.main_only(_store_fold)(path, fold)
        folds.append(fold)
    own = Predicted(
        predictions=_in_order(job, [fold.own.predictions for fold in folds]),
        training={"folds": [fold.own.training for fold in folds], "curve": folds[0].own.training.get("curve", [])},
        seconds=sum(fold.own.seconds for fold in folds),
    )
    controls = [fold.control for fold in folds if fold.control]
    pooled = _in_order(job, [control.predictions for control in controls]) if controls else []
    return CrossValidated(
        own, ControlPredicted(predictions=pooled, steps=controls[0].steps) if controls else None, model
    )


def _store_fold(path: Path, fold: _FinishedFold) -> None:
    write_json(path, fold.to_json())
    shutil.rmtree(path.with_suffix(""), ignore_errors=True)


def _stored_fold(path: Path) -> _FinishedFold | None:
    try:
        return validate(_FinishedFold, read_json(path), f"{path} is damaged") if path.exists() else None
    except InputError as error:
        inform(f"{str(error).rstrip('.')}. That fold is done again.")
        return None


def _in_order(job: Job, parts: Sequence[Sequence[Record]]) -> list[Record]:
    places = {row.id: place for place, row in enumerate(job.scored.chosen)}
    return sorted((record for part in parts for record in part), key=lambda record: places.get(record["id"], -1))
