"""Scoring trained models: `evaluate`, the warnings that it shares with `run` and `compare`, and the diagnostic sets."""

import os
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dialoglue.kinds.parameters import with_calls
from dialoglue.kinds.slots import INTENT_METRIC
from dialoglue.leakage.screening import scored_rows, screening_of
from dialoglue.leakage.seen_rows import SeenRows, check_can_be_new, seen_by
from dialoglue.leakage.stored_runs import completed_by_run
from dialoglue.models.encoder_choice import check_reads
from dialoglue.models.family import Scored
from dialoglue.models.recipes import Recipe, recipe_names
from dialoglue.models.trained import TrainedModel, load
from dialoglue.predictions.memory import check_are_written_alike
from dialoglue.registry.names import widened_for
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.runs.comparability import Group, signature_notes
from dialoglue.runs.folder import finished_runs
from dialoglue.runs.result import RunResult
from dialoglue.runs.robustness import Robustness, robustness_of
from dialoglue.runs.score import store_as_run
from dialoglue.runs.training import predictions_of
from dialoglue.scoring.evaluator import Assessment, Evaluator
from dialoglue.scoring.gates import Gate, check_gates
from dialoglue.scoring.gold import task_to_score
from dialoglue.scoring.score import Score
from dialoglue.splits import ALL, Selection, Setting, Stage
from dialoglue.splits.history import History
from dialoglue.splits.perturbations.rows import Names, check_perturbation, perturbation_names
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.files import StrPath
from dialoglue.support.model_folders import MODEL_FOLDER
from dialoglue.support.notices import collect_warnings, inform, warn
from dialoglue.types import Example, Record, Schema
from dialoglue.types.calls import TOOL_CALLS
from dialoglue.types.spellings import label_key


class Evaluation(Score):
    optional_keys = ("perturbed",)

    seen_rows: int | None
    """How many of the rows the model had trained on, whether or not they were kept. None if it cannot tell."""
    validated_rows: int
    """How many more had chosen its checkpoint, calibration or threshold."""
    unknown_labels: list[str]
    perturbed: dict[str, Robustness] | None = None


def evaluate(
    model: StrPath | TrainedModel,
    task: TaskLike,
    *,
    split: str = "test",
    setting: Setting | str = "full",
    seed: int = 0,
    limit: int | None = None,
    keep_seen: bool = False,
    perturb: Names = None,
) -> Record:
    """Score a trained model on any data of its kind. Rows that it has trained or validated on are left out and counted.

    Args:
        model: A run folder, a saved model's folder, `owner/name` on the Hub, or a model from `fit` or `load`.
        task: A task's name, the path of its card or its data, the data itself, or a `Task`.
        split: The rows to score: `test`, `validation`, `train`, or `all` of them.
        setting: The setting whose rows to score. It matters if it changes the scored rows, as a `target` does.
        seed: The seed of the setting's sample.
        limit: Score a fixed sample of this many rows or dialogues.
        keep_seen: Score the rows that it has trained or validated on as well.
        perturb: Score the same rows with noise too: any of `typos`, `speech`, `disfluency`, `case` and `values`.

    Returns:
        The same as `score`, plus `seen_rows`, `validated_rows` and `unknown_labels`. For each noise, `perturbed` has
        its `metrics`, the drop in score as `difference` with a paired `interval`, and the rows that `flipped`.

    Examples:
        >>> model = dialoglue.fit("demo-intents", "tfidf")
        >>> result = dialoglue.evaluate(model, "demo-intents", split="all")
        >>> result["seen_rows"] == len(dialoglue.export("demo-intents", "train"))
        True
    """
    return evaluation_of(
        model, task, split=split, setting=setting, seed=seed, limit=limit, keep_seen=keep_seen, perturb=perturb
    ).to_json()


def evaluation_of(
    given: StrPath | TrainedModel,
    task: TaskLike,
    *,
    split: str,
    setting: Setting | str,
    seed: int,
    limit: int | None,
    keep_seen: bool,
    gates: Sequence[Gate] = (),
    perturb: Names = None,
) -> Evaluation:
    """Do what `evaluate` does, and give the typed result.

    The gates are checked to be of metrics that there will be, and are left to the caller to apply.
    """
    selection = Selection.of(task_to_score(task, split), setting, seed, split, limit)
    for noise in (noises := perturbation_names(perturb)):
        check_perturbation(noise, selection.task)
    with collect_warnings() as of_loading:
        model, name = (given, given.recipe.name) if isinstance(given, TrainedModel) else (load(given), str(given))
    task = widened_for(selection.task, model.schema)
    selection = replace(selection, task=task)
    if not _answers_with_calls(model, task):
        check_kind(model.schema, name, task)
    check_are_written_alike(model.schema.labels, task)
    check_gates(gates, [selection])
    model = with_new_services(model, task.schema)
    screening_of(selection).check_is_scorable()
    count = len(Evaluator(selection).gold)
    with collect_warnings() as warnings:
        record = model.seen if isinstance(given, TrainedModel) else completed_by_run(model.seen, Path(given), task)
        seen = seen_by(selection, name, [record])
        if not keep_seen:
            _check_some_are_new(selection, seen, count)
        for note in screening_of(selection).notes_on_scored():
            warn(note)
        seen.report(count, keep_seen=keep_seen)
        if not keep_seen:
            selection = replace(selection, excluded=seen.ids)
        assessment, lacking = _assess(model, name, selection)
        signed: Record = {"model": model.recipe.name, "recipe": model.recipe.key[:8]}
        signed["seen"] = (len(seen.ids) if keep_seen and seen.ids else None) if seen.is_known else "unknown"
        signed["labels"] = "test" if model.schema.is_of_test_rows else None
        perturbed, predict = {}, partial(_predictions, model, task)
        for noise in noises:
            evaluator = _evaluator(model, replace(selection, perturbation=noise))
            perturbed[noise] = robustness_of(predict, scored_rows(selection), assessment, evaluator, **signed)
    say_if_test_rows_only(selection)
    added = {
        "signature": assessment.score.signature.adding(**signed),
        "perturbed": perturbed or None,
        "warnings": of_loading + warnings,
        "seen_rows": len(seen.trained) if seen.is_known else None,
        "validated_rows": len(seen.validated),
        "unknown_labels": list(lacking),
    }
    return Evaluation.model_validate(dict(assessment.score) | added)


def _check_some_are_new(selection: Selection, seen: SeenRows, count: int) -> None:
    """Refuse if the model has seen all of the `count` rows, or may have."""
    check_can_be_new(selection, seen)
    if len(seen.ids) == count:
        how = "trained or validated" if seen.validated else "trained"
        raise InputError(
            f"{seen.name} has {how} on all {counted(count, 'row')}. Give it new data, or `keep_seen=True`."
        )


def _assess(model: TrainedModel, name: str, selection: Selection) -> tuple[Assessment, Sequence[str]]:
    """Predict and score the selection's rows, and name their labels that the model lacks."""
    task, rows, intents_only = selection.task, scored_rows(selection), model.recipe.family.intents_only
    check_reads(model, name, task, rows)
    if intents_only:
        warn_of_no_spans(name, task)
    lacking = unknown_labels(model, task, rows)
    warn_of_unknown_labels(name, lacking)
    evaluator = _evaluator(model, selection)
    warn_of_seen_services(name, model.history, evaluator)
    assessment = evaluator.assess(_predictions(model, task, rows))
    if not _answers_with_calls(model, task):
        assessment = assessment._replace(score=with_family_tables(model.recipe, evaluator, assessment))
    return assessment, lacking.labels


def _predictions(model: TrainedModel, task: Task, rows: Sequence[Example]) -> list[Record]:
    predictions = predictions_of(model, rows)
    if _answers_with_calls(model, task):
        return [{"id": one["id"], TOOL_CALLS: one[TOOL_CALLS]} for one in with_calls(predictions, model.schema)]
    return predictions


def _evaluator(model: TrainedModel, selection: Selection) -> Evaluator:
    evaluator = Evaluator(selection, intents_only=model.recipe.family.intents_only or has_no_slots(selection))
    evaluator.count_seen_services(model.history)
    return evaluator


def _answers_with_calls(model: TrainedModel, task: Task) -> bool:
    """Tell whether it is a model of intents or slots from tools, which is scored on an agent's logs by its calls."""
    return task.kind.name == "calls" != model.schema.kind and bool(model.schema.tools)


def say_if_test_rows_only(selection: Selection) -> None:
    """Say that these are only the test rows. Whoever gives a model a file of new rows may expect all to be scored."""
    if selection.split == "test" and not selection.task.card.splits and not selection.task.origin.is_only_scored:
        inform(
            f"Only the test rows of {selection.task.name} are scored. To score all of its rows, give `split={ALL!r}`."
        )


def with_new_services(model: TrainedModel, schema: Schema) -> TrainedModel:
    """Give a schema-guided tracker the services that it lacks, whose descriptions it reads as at zero shots."""
    new = sorted(schema.services.keys() - model.schema.services.keys())
    if not (new and model.schema.services and model.recipe.is_zero_shot) or model.estimator.is_packaged:
        return model
    inform(f"The model reads the descriptions of {counted(len(new), 'service')} new to it: {first_few(new)}.")
    return TrainedModel.fitted(model.recipe, Stage([], [], [], schema, 0), start=copy(model))


def check_kind(schema: Schema, name: str, task: Task) -> None:
    if schema.kind != task.kind.name:
        raise InputError(
            f"{name} is a model of the kind {schema.kind}, and {task.name} is of the kind {task.kind.name}. "
            "Give it data of its own kind."
        )


def has_no_slots(selection: Selection) -> bool:
    """Tell whether the rows have no slot.

    A small batch of a joint task may have none, and the F1 of spans is then 0 for every model.
    """
    return not selection.task.kind.schema(scored_rows(selection)).slots


class UnknownLabels(NamedTuple):
    labels: tuple[str, ...]
    rows: int


def unknown_labels(model: TrainedModel, task: Task, rows: Sequence[Example]) -> UnknownLabels:
    """Find the rows' labels and slots that the model cannot predict. One of intents alone is not asked about slots."""
    schema, learnt = model.schema, model.estimator.learnt_labels()
    known: set[str | None] = {*schema.labels, *schema.slots} if learnt is None else set(learnt)
    if model.threshold is not None:
        known.add(schema.out_of_scope)
    known |= {task.schema.label_for(label) for label in known}
    intents = task.kind.intents if model.recipe.family.intents_only and task.kind.name == "slots" else None
    asked = intents.of if intents else task.kind.labels
    keys = {label_key(label) for label in known if label}
    lacking = [{label for label in asked(row.target) if label_key(label) not in keys} for row in rows]
    return UnknownLabels(tuple(sorted(set().union(*lacking))), sum(map(bool, lacking)))


def warn_of_unknown_labels(name: str, lacking: UnknownLabels) -> None:
    if lacking.labels:
        warn(
            f"{name} lacks {counted(len(lacking.labels), 'label')} that these rows have, and so is wrong in "
            f"{counted(lacking.rows, 'row')}: {first_few(lacking.labels, 20)}."
        )


def flattered(name: str) -> str:
    """Word the warning for a model that was chosen on the rows that it is scored on."""
    return f"{name} won a sweep on the very rows that it is scored on, which flatters its score."


def warn_of_no_spans(name: str, task: Task) -> None:
    """Warn that a model of intents alone scores nothing on the task's slots."""
    if task.kind.name == "slots" and task.schema.slots:
        warn(f"{name} predicts intents and no spans, so its F1 for slots is 0. Judge it by {INTENT_METRIC}.")


def warn_of_seen_services(name: str, history: History | None, evaluator: Evaluator) -> None:
    """Warn where the model's training history contradicts the seen and unseen services of the metrics.

    The official metrics call a service seen by the task's schema, whatever the model has trained on.
    """
    if history is None:
        return
    met = {domain for stage in history for domain in stage.domains}
    seen = {service: one.is_seen for service, one in evaluator.seen_or_unseen_services().items()}
    for is_seen, prefix, relation in ((True, "seen_", "has not trained"), (False, "unseen_", "has trained")):
        if odd := [service for service in seen if seen[service] is is_seen and (service in met) != is_seen]:
            warn(
                f"{name} {relation} on {first_few(odd)}, which the {prefix} metrics count. Those metrics call a "
                f"service seen if the training set of {evaluator.task.name} has it, whatever the model trained on."
            )


def with_family_tables(recipe: Recipe, evaluator: Evaluator, assessment: Assessment) -> Score:
    """Add the tables of the model's family to the score. They come first, and cannot replace one of the scorer's."""
    score, tables = assessment.score, recipe.family.tables
    if tables is None:
        return score
    predictions = [prediction or {} for prediction in assessment.predictions]
    added = tables(
        Scored(gold=evaluator.gold, predictions=predictions, schema=evaluator.schema, options=recipe.options)
    )
    return score.model_copy(update={"tables": {**added, **score.tables}})


def names_folder_of_runs(model: object) -> bool:
    return isinstance(model, str | os.PathLike) and Path(model).is_dir() and model not in recipe_names()


def diagnose(tasks: Sequence[Task], folder: Path, out: Path, limit: int | None) -> list[Group]:
    """Score each model under the folder on each task, as a stored run named after the model and its training."""
    if others := [task.name for task in tasks if not task.card.diagnostic]:
        raise InputError(
            f"A run's folder is a `model=` only for diagnostics such as ax, and not for {first_few(others)}. "
            "Give a recipe, or apply the stored model with `dialoglue predict`."
        )
    groups: dict[tuple[Task, str], Group] = defaultdict(list)
    trained = [run for run in finished_runs(folder) if (run.folder / MODEL_FOLDER).is_dir()]
    for run in trained:
        model, name = load(run.folder), _name(run)
        for task in tasks:
            if not _fits(model, task):
                inform(f"{run.dir} has other labels than {task.name}, and is left out.")
                continue
            selection = Selection(task, seed=run.seed, limit=limit)
            seen = seen_by(selection, str(run.dir), [model.seen])
            if len(seen.ids) == len(scored_rows(selection)):
                raise InputError(f"{run.dir} has trained on every row of {task.name}. Give a run that has not.")
            seen.report(len(scored_rows(selection)))
            selection = replace(selection, excluded=seen.ids)
            groups[task, name].append(store_as_run(selection, predictions_of(model, scored_rows(selection)), name, out))
    if unanswered := [task for task in tasks if all(task is not answered for answered, _ in groups)]:
        raise InputError(
            f"No run in {folder} has a stored model that predicts {', '.join(unanswered[0].schema.labels)}, as "
            f"{unanswered[0].name} needs. Give a run of mnli or cb. For ax-b and ax-g, a run of rte works too."
        )
    return list(groups.values())


def _fits(model: TrainedModel, task: Task) -> bool:
    """Tell whether the model knows every label of the task, or others that count as it, and no more."""
    return set(map(task.schema.label_for, model.schema.labels)) == set(task.schema.labels)


def _name(run: RunResult) -> str:
    """Name a run's model and its training."""
    details = [run.signature.setting, *run.changes, *signature_notes(run, without=["own_copy"])]
    if run.refit:
        details.append("refit")
    return " ".join([run.model, "on", run.task, *filter(None, details)])
