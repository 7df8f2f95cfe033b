"""Scoring another system's predictions, and storing that as a run so that it enters reports."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dialoglue.leakage.screening import screening_of
from dialoglue.predictions.records import Reading
from dialoglue.predictions.rows import Predictions
from dialoglue.registry.tasks import TaskLike
from dialoglue.runs.folder import lock_run_folder
from dialoglue.runs.result import RunResult, identify_other_system
from dialoglue.scoring.analysis import analyse
from dialoglue.scoring.evaluator import assessed
from dialoglue.scoring.gates import Gate, check_gates
from dialoglue.scoring.gold import task_to_score
from dialoglue.scoring.score import Score
from dialoglue.splits import Selection, Setting
from dialoglue.splits.perturbations.rows import Names, perturbation_names
from dialoglue.support.errors import InputError
from dialoglue.support.files import StrPath, digest, list_digest
from dialoglue.support.notices import warn
from dialoglue.types import Record


def score(
    task: TaskLike,
    predictions: Predictions,
    *,
    split: str = "test",
    setting: Setting | str = "full",
    seed: int = 0,
    limit: int | None = None,
    allow_missing: bool = False,
    normalize: bool = False,
    prediction_column: str | Sequence[str] | None = None,
    perturb: str | None = None,
) -> Record:
    """Score any model's predictions, matched to the rows by id, or else by their text or their order.

    Args:
        task: A task's name, the path of its card or its data, or a `Task`. Or the gold itself, as rows or as bare
            labels or tags, all of which are scored unless they name their splits.
        predictions: Records, a data frame, a bare list, a file of any of these, or a run folder.
        split: The rows to score.
        setting: The setting that the rows were exported with. It matters if it changes the scored rows, as a `target`
            does.
        seed: The seed of the setting's sample.
        limit: Score a fixed sample of this many rows or dialogues.
        allow_missing: Count rows without a prediction as wrong, instead of refusing.
        normalize: Forgive how a prediction is written, such as its case.
        prediction_column: The column or key with the predictions, or two for spans and intents.
        perturb: The noise that the rows were exported with. Give it only if their ids do not name exactly one.

    Returns:
        What `dialoglue score` prints as JSON: `task`, `split`, `rows`, `metrics`, `main_metric` with its `interval`
        and `floor`, `tables`, `warnings`, and `signature`, whose parts are in `signature_fields`. `missing` counts the
        rows without a prediction, `normalized` the values that `normalize` changed, and `invented_slots` the predicted
        slot types that the task lacks.

    Examples:
        >>> predictions = [{"id": row["id"], "label": "find_dock"} for row in dialoglue.export("demo-intents")]
        >>> dialoglue.score("demo-intents", predictions)["main_metric"]
        'accuracy'
        >>> dialoglue.score(["rent", "rent", "park", "park"], ["rent", "park", "park", "park"])["metrics"]["accuracy"]
        75.0
    """
    reading = Reading(allow_missing, normalize, prediction_column)
    return score_of(
        task, predictions, reading, split=split, setting=setting, seed=seed, limit=limit, perturb=perturb
    ).to_json()


def store_score(
    task: TaskLike,
    predictions: Predictions,
    *,
    name: str,
    out: StrPath = "runs",
    split: str = "test",
    setting: Setting | str = "full",
    seed: int = 0,
    limit: int | None = None,
    allow_missing: bool = False,
    normalize: bool = False,
    prediction_column: str | Sequence[str] | None = None,
    perturb: str | None = None,
) -> Record:
    """Score as `score` does, and store the result as a run.

    Args:
        task: A task's name, the path of its card or its data, the data itself, or a `Task`.
        predictions: Records, a data frame, a file of them, or a run folder.
        name: The system's name in reports.
        out: Where runs are stored.
        split: The rows to score.
        setting: The setting that the rows were exported with. It matters if it changes the scored rows, as a `target`
            does.
        seed: The seed of the setting's sample.
        limit: Score a fixed sample of this many rows or dialogues.
        allow_missing: Count rows without a prediction as wrong, instead of refusing.
        normalize: Forgive how a prediction is written, such as its case.
        prediction_column: The column or key with the predictions, or two for spans and intents.
        perturb: The noise that the rows were exported with. Give it only if their ids do not name exactly one.

    Returns:
        The run's result, with its `dir`.

    Examples:
        >>> dialoglue.store_score("demo-intents", dialoglue.export("demo-intents"), name="oracle")["model"]
        'oracle'
    """
    reading = Reading(allow_missing, normalize, prediction_column)
    return score_of(
        task,
        predictions,
        reading,
        split=split,
        setting=setting,
        seed=seed,
        limit=limit,
        name=name,
        out=out,
        perturb=perturb,
    ).to_json()


def score_of(
    task: TaskLike,
    predictions: Predictions,
    reading: Reading,
    *,
    split: str,
    setting: Setting | str,
    seed: int,
    limit: int | None,
    name: str | None = None,
    out: StrPath = "runs",
    gates: Sequence[Gate] = (),
    perturb: Names = None,
) -> Score:
    """Do what `score` does, or with a name what `store_score` does, and give the typed result.

    The gates are checked to be of metrics that there will be, and are left to the caller to apply.
    """
    selection = Selection.of(task_to_score(task, split, [predictions], reading), setting, seed, split, limit)
    if len(names := perturbation_names(perturb)) > 1:
        raise InputError(
            f"`score` takes one perturbation at a time. Give `perturb={names[0]!r}`, and then each of the others."
        )
    selection = replace(selection, perturbation=next(iter(names), None))
    check_gates(gates, [selection])
    if name is not None:
        return store_as_run(selection, predictions, name, Path(out), reading)
    _, assessment = assessed(selection, predictions, reading)
    return assessment.score


def store_as_run(
    selection: Selection, predictions: Predictions, name: str, out: Path, reading: Reading | None = None
) -> RunResult:
    if not (name := name.strip()):
        raise InputError("`name=` is empty. Give the system a name.")
    evaluator, assessment = assessed(selection, predictions, reading)
    selection = evaluator.selection
    records = list(filter(None, assessment.predictions))
    if selection.split != "train":  # Otherwise the score has these notes.
        for note in screening_of(selection).shortfalls():
            warn(note)
    result = RunResult.of(assessment.score, identify_other_system(selection, name))
    key = digest([str(result.signature), list_digest(map(str, records))])
    group = [name, str(selection.setting)]
    if selection.split != "test":
        group.append(selection.split)
    if selection.perturbation:
        group.append(selection.perturbation)
    with lock_run_folder(out, result.task, group, result.seed, key) as folder:
        if folder.result() is None:
            folder.store_predictions(records)
            folder.store_analysis(analyse(evaluator, assessment))
            folder.store_measure(assessment)
            folder.finish(result)
    return result.model_copy(update={"dir": str(folder.path)})
