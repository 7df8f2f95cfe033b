"""Training a job's models, alone, in a multitask group or on from a source model, and getting their predictions."""

import shutil
import time
from collections.abc import Callable, Hashable, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dialoglue.leakage.screening import scored_rows
from dialoglue.models.families import ENCODER
from dialoglue.models.trained import TrainedModel, load
from dialoglue.runs.folder import RunFolder, lock_source_folder
from dialoglue.runs.job import Job
from dialoglue.runs.result import identify
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.splits import Stage
from dialoglue.splits.sampling import covering
from dialoglue.support import processes
from dialoglue.support.documents import Result, validate
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import read_json, write_json
from dialoglue.support.notices import collect_warnings, inform, warn
from dialoglue.types import Example, Record


class _Multitask(NamedTuple):
    """The training of one multitask group."""

    jobs: tuple[Job, ...]
    models: Sequence[TrainedModel]
    seconds: float
    warnings: list[str]


class _Trial(NamedTuple):
    """A training that was scored on validation rows, as a sweep's are."""

    stage: Stage
    training: Record
    warnings: list[str]
    folder: Path | None = None
    """Where its model is stored, once it is."""


class Trainer:
    """The trainer of one call's jobs, which trains a model that several of them share only once."""

    def __init__(self, out: Path | None = None, *, fresh: bool = False) -> None:
        """Store source models under `out`. Without it, each is trained anew."""
        self._out, self._fresh = out, fresh
        self._renewed: set[str] = set()
        self._unsaved_sources: dict[str, TrainedModel] = {}
        """The latest source models of a family that cannot store them."""
        self._unchanged: dict[str, TrainedModel] = {}
        """The latest source model that is scored as it is."""
        self._folders: dict[str, Path] = {}
        self._multitask: list[_Multitask] = []
        """The latest group's, in each of its folds."""
        self._trials: dict[Hashable, _Trial] = {}

    def renews(self, key: str) -> bool:
        """Tell whether the stored work with this key is to be done again, which `fresh=True` asks for once a call."""
        is_new = key not in self._renewed
        self._renewed.add(key)
        return self._fresh and is_new

    def train(self, job: Job, source_keys: Sequence[str] = (), scratch: Path | None = None) -> TrainedModel:
        """Train the job's model. `source_keys` name the source models that it starts from."""
        recipe = job.recipe
        if job.group:
            return self._multitask_model(job, scratch)
        warn_of_unused_source(job)
        if job.keeps_source_model:
            return self._unchanged_source_model(job, source_keys)
        stage, trial = _with_replay_rows(job), self._trials.get(_trial_key(job))
        if trial and trial.folder and trial.stage == stage:
            return _model_of(trial, trial.folder)
        started = time.monotonic()
        with collect_warnings() as warnings:
            model = TrainedModel.fitted(recipe, stage, scratch, self.start_of(job, source_keys))
        if recipe.family is ENCODER and job.selection.split == "validation":
            training = model.training | {"shared_seconds": round(time.monotonic() - started, 1)}
            self._trials[_trial_key(job)] = _Trial(stage, training, warnings)
        return model

    def note_stored(self, job: Job, folder: Path) -> None:
        """Note where a job's model is, so that a sweep's winner need not train again to be scored on test rows."""
        if (key := _trial_key(job)) in self._trials and not job.refit:
            self._trials[key] = self._trials[key]._replace(folder=folder)

    def start_of(self, job: Job, source_keys: Sequence[str]) -> TrainedModel | None:
        """Give the source model that the job goes on from, as a copy of its own. It is trained only once."""
        return self._source_model(job, job.stages.earlier, source_keys) if job.recipe.family.carries_over else None

    def folder_of(self, model: TrainedModel) -> Path | None:
        """Find the folder that has the model already, if it is a source model."""
        return next((self._folders.get(key) for key, one in self._unchanged.items() if one is model), None)

    def _unchanged_source_model(self, job: Job, keys: Sequence[str]) -> TrainedModel:
        """Give the source model as it is. All the languages of a task score this one model, which is opened once."""
        key = keys[-1] if keys else ""
        if not key or key not in self._unchanged:
            self._unchanged = {key: self._trained_source(job, job.stages.earlier, keys)}
        return self._unchanged[key]

    def _multitask_model(self, job: Job, scratch: Path | None) -> TrainedModel:
        """Train the job's multitask group, unless an earlier job of it has.

        The others then report the first one's time and warnings as well.
        """
        place = [other.task for other in job.group].index(job.task)
        for earlier in self._multitask:
            if earlier.jobs == job.group:
                for message in earlier.warnings:
                    warn(message)
                earlier.models[place].training["shared_seconds"] = round(earlier.seconds, 1)
                return earlier.models[place]
        started, members = time.monotonic(), [(other.recipe, other.stage) for other in job.members]
        with collect_warnings() as warnings:
            models = TrainedModel.fitted_together(members, job.selection.seed, scratch)
        latest = _Multitask(job.group, models, time.monotonic() - started, warnings)
        self._multitask = [*self._multitask, latest][-(job.selection.folds or 1) :]
        return models[place]

    def _source_model(self, job: Job, stages: Sequence[Stage], keys: Sequence[str]) -> TrainedModel | None:
        """Give the model after these stages, as a copy that the caller may train on."""
        if not stages:
            return load(stored.folder) if (stored := job.selection.source_model) else None
        return self._trained_source(job, stages, keys)

    def _trained_source(self, job: Job, stages: Sequence[Stage], keys: Sequence[str]) -> TrainedModel:
        """Train the model of the last of these stages, unless it is stored or in memory already."""
        recipe, source = job.recipe.with_options(job.recipe.options.for_source()), stages[-1]
        if not recipe.options.chooses_by_validation:
            source = replace(source, validation=[])

        def fitted(scratch: Path | None = None) -> TrainedModel:
            start = self._source_model(job, stages[:-1], keys[:-1]) if recipe.family.carries_over else None
            if scratch:
                rows = counted(len(source.train), "row")
                inform(f"{job}: first {job.activity} the source model, on {rows} of {source.task}.")
            return TrainedModel.fitted(recipe, source, scratch, start)

        if self._out is None:
            return fitted()
        if not recipe.family.saves:
            return self._unsaved_source(keys, fitted)
        is_other_task = job.selection.setting.target is None or len(stages) < len(job.stages.earlier)
        fresh = self.renews(keys[-1])
        with lock_source_folder(self._out, job, source, keys[-1], is_other_task=is_other_task, fresh=fresh) as folder:
            if not folder.has_model():
                store_source(folder, fitted)
                inform(f"The source model is stored in {folder.path}. Later runs can give it as `source=`.")
            self._folders[keys[-1]] = folder.path
            return load(folder.path)

    def _unsaved_source(self, keys: Sequence[str], fitted: Callable[[], TrainedModel]) -> TrainedModel:
        """Copy a source model from memory, where only it and those that it started from are kept."""
        if keys[-1] not in self._unsaved_sources:
            latest = {keys[-1]: fitted()}
            self._unsaved_sources = {key: one for key, one in self._unsaved_sources.items() if key in keys} | latest
        model = copy(self._unsaved_sources[keys[-1]])
        model.pipeline.estimator = deepcopy(model.estimator)
        return model


def store_source(folder: RunFolder, fitted: Callable[[Path], TrainedModel]) -> None:
    """Train a source model into its locked folder. One that was interrupted goes on from its checkpoint there."""
    folder.begin()
    folder.store_model(fitted(folder.scratch))
    folder.tidy()
    processes.gather(None)  # The others wait until it is written.


def uses_source(job: Job) -> bool:
    """Tell whether a transfer's model learns from the source. In another language, every model gets its rows."""
    has_source = bool(job.stages.earlier or job.selection.source_model)
    return has_source and (job.recipe.family.carries_over or job.selection.protocol.keeps_labels)


def warn_of_unused_source(job: Job) -> None:
    if not job.recipe.family.carries_over and job.selection.protocol.meets_new_labels and not job.scores_source:
        warn(f"{job.recipe.name} has no weights to carry over, so it ignores the source and learns from the target.")


def _trial_key(job: Job) -> Hashable:
    return job.recipe.key, job.task, job.selection.setting, job.selection.seed, job.source_seed


def _model_of(trial: _Trial, folder: Path) -> TrainedModel:
    """Open a trial's model, and report its training as if that had just run."""
    for message in trial.warnings:
        warn(message)
    model = load(folder)
    model.estimator.training = dict(trial.training)
    return model


def _with_replay_rows(job: Job) -> Stage:
    """Add the source's replay rows to the job's stage, if that is in another language.

    A few shots lack most labels, and a model would lose those. A model that carries nothing over gets all of the
    source's rows.
    """
    if not job.selection.protocol.keeps_labels or job.stages.source is None:
        return job.stage
    kind, rows = job.task.kind, job.stages.source.train
    if job.recipe.family.carries_over:
        rows = covering(kind, rows, beside=job.stage.train)
    return replace(job.stage, train=[*job.stage.train, *rows])


def refit(job: Job, scored: TrainedModel, scratch: Path) -> TrainedModel:
    """Train the final model on all rows.

    With none left to validate on, it takes over what the scored model's validation chose.
    """
    inform(f"{job}: {job.activity} the final model on all {counted(len(job.stages.final.train), 'row')}.")
    recipe = job.recipe.with_options(job.recipe.options.for_refit(scored.training))
    model = TrainedModel.fitted(recipe, job.stages.final, scratch)
    model.threshold, model.calibration = scored.threshold, scored.calibration
    return model


def predictions_of(model: TrainedModel, examples: Sequence[Example]) -> list[Record]:
    """Predict the rows, without letting the model see their answers."""
    with processes.in_step():
        return model.predict_targets([row.without_answers() for row in examples])


class Predicted(Result):
    predictions: list[Record]
    training: Record
    seconds: float


class ControlPredicted(Result):
    predictions: list[Record]
    steps: int | None


class _FinishedFold(Result):
    predicted: Predicted
    control: ControlPredicted | None
    warnings: list[str]


class CrossValidated(NamedTuple):
    predicted: Predicted
    control: ControlPredicted | None
    model: TrainedModel
    """The last fold's."""


def train_and_predict(
    job: Job, source_keys: Sequence[str], scratch: Path, trainer: Trainer
) -> tuple[Predicted, TrainedModel]:
    """Train the job's model and predict its scored rows, and time both."""
    started = time.monotonic()
    model = trainer.train(job, source_keys, scratch)
    predictions, training = predictions_of(model, scored_rows(job.scored)), model.training
    seconds = time.monotonic() - started + training.get("resumed_seconds", 0) + training.get("shared_seconds", 0)
    return Predicted(predictions=predictions, training=training, seconds=seconds), model


def train_control(job: Job, stage: Stage, scratch: Path, training: Record) -> TrainedModel:
    """Train the recipe on the target's stage alone. `training` is that of the model which had the source."""
    recipe = job.recipe.with_options(job.recipe.options.for_control(training.get("steps", 0)))
    return TrainedModel.fitted(recipe, replace(stage, role="control"), scratch / "target-only")


def predict_control(job: Job, scratch: Path, predicted: Predicted) -> ControlPredicted | None:
    """Train the same recipe on the target alone and predict with it, as the control of a transfer."""
    if not job.selection.setting.is_transfer or job.scores_source:
        return None
    lacks_first_stage = job.recipe.needs_first_stage and not job.stage.train
    if lacks_first_stage and job.recipe.is_fine_tuned and job.stage.schema.labels and not job.keeps_source_model:
        # Only its slots are the source's gain: its intents have a model of their own, which never met the source.
        return ControlPredicted(predictions=[one | {"spans": []} for one in predicted.predictions], steps=None)
    if job.keeps_source_model or lacks_first_stage:
        return ControlPredicted(predictions=Evaluator(job.scored).trivial_predictions(), steps=None)
    if not uses_source(job):
        return ControlPredicted(predictions=predicted.predictions, steps=predicted.training.get("steps"))
    inform(f"{job}: {job.activity} the control, on the target's rows alone.")
    model = train_control(job, job.stage, scratch, predicted.training)
    predictions = predictions_of(model, scored_rows(job.scored))
    return ControlPredicted(predictions=predictions, steps=model.training.get("steps"))


def cross_validate(job: Job, source_keys: Sequence[str], scratch: Path, trainer: Trainer) -> CrossValidated:
    """Train and predict in each fold, and pool the predictions.

    Each fold but the last is stored as it ends. The last one's model is wanted, and resumes from its checkpoint.
    """
    count, folds = job.selection.folds or 0, []
    for number in range(1, count + 1):
        part, path = job.in_fold(number - 1), scratch / f"fold-{number}.json"
        if fold := processes.from_main(partial(_stored_fold, path)):
            inform(f"{job}: fold {number} of {count} is already finished.")
            for message in fold.warnings:
                warn(message)
        else:
            inform(f"{job}: fold {number} of {count}, {part.use_of_rows()}.")
            if job.fold_recipes:  # Each has a source model of its own.
                source_keys = identify(part).source_keys
            with collect_warnings() as warnings:
                predicted, model = train_and_predict(part, source_keys, path.with_suffix(""), trainer)
                control = predict_control(part, path.with_suffix(""), predicted)
            fold = _FinishedFold(predicted=predicted, control=control, warnings=warnings)
            if number < count:
                processes.main_only(_store_fold)(path, fold)
        folds.append(fold)
    predicted = Predicted(
        predictions=_in_order(job, [fold.predicted.predictions for fold in folds]),
        training={
            "folds": [fold.predicted.training for fold in folds],
            "curve": folds[0].predicted.training.get("curve", []),
        },
        seconds=sum(fold.predicted.seconds for fold in folds),
    )
    control = None
    if controls := [fold.control for fold in folds if fold.control]:
        pooled = _in_order(job, [one.predictions for one in controls])
        control = ControlPredicted(predictions=pooled, steps=controls[0].steps)
    return CrossValidated(predicted, control, model)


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
    places = {row.id: place for place, row in enumerate(scored_rows(job.scored))}
    return sorted((record for part in parts for record in part), key=lambda record: places.get(record["id"], -1))
