"""Training a job's models, and getting their predictions for its scored rows."""

import shutil
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dialoglue.examples import Record
from dialoglue.models.trained import TrainedModel
from dialoglue.registry.documents import validate
from dialoglue.runs.fitting import Fitter, fit_control, predictions_of
from dialoglue.runs.identity import identify
from dialoglue.runs.job import Job
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.support import processes
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import read_json, write_json
from dialoglue.support.notices import collect_warnings, inform, silenced, warn
from dialoglue.support.results import Result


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
    job: Job, source_keys: Sequence[str], scratch: Path, fitter: Fitter
) -> tuple[Predicted, TrainedModel]:
    started = time.monotonic()
    model = fitter.fit(job, source_keys, scratch)
    predictions, training = predictions_of(model, job.scored.chosen), model.training
    seconds = time.monotonic() - started + training.get("resumed_seconds", 0) + training.get("shared_seconds", 0)
    return Predicted(predictions=predictions, training=training, seconds=seconds), model


def predict_without_source(job: Job, scratch: Path, own: Predicted) -> ControlPredicted | None:
    """The control of a transfer."""
    if not job.selection.setting.is_transfer or job.scores_source:
        return None
    if job.keeps_source_model or (job.recipe.family.needs_first_stage and not job.stage.train):
        return ControlPredicted(predictions=Evaluator(job.scored).trivial_predictions(), steps=None)
    inform("Now the control, on the target's rows alone.")
    model = fit_control(job, scratch / "target-only", own.training.get("steps", 0))
    return ControlPredicted(predictions=predictions_of(model, job.scored.chosen), steps=model.training.get("steps"))


def cross_validate(job: Job, source_keys: Sequence[str], scratch: Path, fitter: Fitter) -> CrossValidated:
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
                own, model = train_and_predict(part, source_keys, path.with_suffix(""), fitter)
                control = predict_without_source(part, path.with_suffix(""), own)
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
