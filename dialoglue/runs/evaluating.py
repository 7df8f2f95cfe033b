"""Scoring a stored model on any data of its kind."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dialoglue.models.trained import TrainedModel, load
from dialoglue.registry.names import widened_for
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.runs.readability import check_reads
from dialoglue.runs.seen_by_run import rebuilt
from dialoglue.runs.training import predictions_of
from dialoglue.runs.warnings import warn_of_no_spans, warn_of_seen_services, with_family_tables
from dialoglue.scoring.evaluator import Evaluator
from dialoglue.scoring.gates import Gate, check_gates
from dialoglue.scoring.score import Score
from dialoglue.splits import ALL, Selection, Setting, Stage
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.files import StrPath
from dialoglue.support.notices import collect_warnings, inform, warn
from dialoglue.types import Example, Record, Schema
from dialoglue.types.spellings import label_key


class Evaluation(Score):
    seen_rows: int | None
    """How many of the rows the model had trained on, whether or not they were kept. None if it cannot tell."""
    validated_rows: int
    """How many more had chosen its checkpoint, calibration or threshold."""
    unknown_labels: list[str]


def evaluate(
    model: StrPath | TrainedModel,
    task: TaskLike,
    *,
    split: str = "test",
    setting: Setting | str = "full",
    seed: int = 0,
    limit: int | None = None,
    keep_seen: bool = False,
) -> Record:
    """Score a trained model on any data of its kind. Rows that it has trained or validated on are left out and counted.

    Args:
        model: A run folder, a saved model's folder, or a model from `fit` or `load`.
        task: A task's name, the path of its card or its data, or a `Task`.
        split: The rows to score: `test`, `validation`, `train`, or `all` of them.
        setting: Only a target domain changes the test rows.
        seed: The seed of the setting's sample.
        limit: Score a fixed sample of this many rows or dialogues.
        keep_seen: Score the rows that it has trained or validated on as well.

    Returns:
        What `score` does, with `seen_rows`, `validated_rows` and `unknown_labels`.

    Examples:
        >>> model = dialoglue.fit("demo-intents", "tfidf")
        >>> result = dialoglue.evaluate(model, "demo-intents", split="all")
        >>> result["seen_rows"] == len(dialoglue.export("demo-intents", "train"))
        True
    """
    return evaluation_of(model, Selection.of(task, setting, seed, split, limit), keep_seen=keep_seen).to_json()


def evaluation_of(
    given: StrPath | TrainedModel, selection: Selection, *, keep_seen: bool = False, gates: Sequence[Gate] = ()
) -> Evaluation:
    """The gates are checked to be of metrics that there will be, and are left to the caller to apply."""
    with collect_warnings() as of_loading:
        model, name = (given, given.recipe.name) if isinstance(given, TrainedModel) else (load(given), str(given))
    selection = replace(selection, task=(task := widened_for(selection.task, model.schema)))
    check_kind(model.schema, name, task)
    check_gates(gates, [selection])
    model = with_new_services(model, task.schema)
    selection.check_is_scorable()
    rows, intents_only = Evaluator(selection).gold, model.recipe.family.intents_only
    with collect_warnings() as warnings:
        record = model.seen if isinstance(given, TrainedModel) else rebuilt(model.seen, Path(given), task)
        seen = selection.seen_by(name, [record])
        if not keep_seen:
            selection.check_can_be_new(seen)
        if len(seen.ids) == len(rows) and not keep_seen:
            how = "trained or validated" if seen.validated else "trained"
            raise InputError(
                f"{name} has {how} on all {counted(len(rows), 'row')}. Give it new data, or `keep_seen=True`."
            )
        selection.say_which_copies_are_left_out()
        seen.report(len(rows), keep_seen=keep_seen)
        selection = selection if keep_seen else replace(selection, excluded=seen.ids)
        check_reads(model, name, task, selection.chosen)
        if intents_only:
            warn_of_no_spans(name, task)
        lacking = unknown_labels(model, task, selection.chosen)
        warn_of_unknown_labels(name, lacking)
        evaluator = Evaluator(selection, intents_only=intents_only or has_no_slots(selection))
        evaluator.count_seen_services(model.lineage)
        warn_of_seen_services(name, model.lineage, evaluator)
        score = with_family_tables(model.recipe, evaluator, evaluator.assess(predictions_of(model, selection.chosen)))
    say_if_carved(selection)
    count = len(seen.trained) if seen.is_known else None
    kept = (len(seen.ids) or None) if keep_seen else None
    marks = {"model": model.recipe.name, "recipe": model.recipe.key[:8], "seen": kept if seen.is_known else "unknown"}
    signature = score.signature.adding(**marks)
    own = {
        "signature": signature,
        "warnings": of_loading + warnings,
        "seen_rows": count,
        "validated_rows": len(seen.validated),
        "unknown_labels": list(lacking.labels),
    }
    return Evaluation.model_validate(dict(score) | own)


def say_if_carved(selection: Selection) -> None:
    """Say that these are only the test rows. Whoever gives a model a file of new rows may expect all to be scored."""
    if selection.split == "test" and not selection.task.card.splits:
        inform(f"These are the test rows of {selection.task.name}. `split={ALL!r}` takes all of its rows.")


def with_new_services(model: TrainedModel, schema: Schema) -> TrainedModel:
    """A schema-guided tracker reads their descriptions, as it would at zero shots."""
    new = sorted(schema.services.keys() - model.schema.services.keys())
    if not (new and model.schema.services and model.recipe.is_zero_shot) or model.estimator.is_packaged:
        return model
    inform(f"The model takes up the schema, which has {counted(len(new), 'service')} more: {first_few(new)}.")
    return TrainedModel.fitted(model.recipe, Stage([], [], [], schema, 0), start=copy(model))


def check_kind(schema: Schema, name: str, task: Task) -> None:
    if schema.kind != task.kind.name:
        raise InputError(
            f"{name} is a model of the kind {schema.kind}, and {task.name} is of the kind {task.kind.name}. "
            "Give it data of its own kind."
        )


def has_no_slots(selection: Selection) -> bool:
    """As a small batch of a joint task may, on which the F1 of spans is 0 for every model."""
    return not selection.task.kind.schema(selection.chosen).slots


class UnknownLabels(NamedTuple):
    labels: tuple[str, ...]
    rows: int


def unknown_labels(model: TrainedModel, task: Task, rows: Sequence[Example]) -> UnknownLabels:
    """The rows' labels and slots that the model cannot predict. One of intents alone is not asked about slots."""
    schema, learnt = model.schema, model.estimator.learnt_labels()
    known: set[str | None] = {*schema.labels, *schema.slots} if learnt is None else set(learnt)
    if model.threshold is not None:
        known.add(schema.out_of_scope)
    known |= {task.schema.label_for(label) for label in known}
    asked = task.kind.intents if model.recipe.family.intents_only and task.kind.intent_metric else task.kind.labels
    keys = {label_key(label) for label in known if label}
    lacking = [{label for label in asked(row.target) if label_key(label) not in keys} for row in rows]
    return UnknownLabels(tuple(sorted(set().union(*lacking))), sum(map(bool, lacking)))


def warn_of_unknown_labels(name: str, lacking: UnknownLabels) -> None:
    if lacking.labels:
        warn(
            f"{name} lacks {counted(len(lacking.labels), 'label')}, which it gets wrong in "
            f"{counted(lacking.rows, 'row')}: {first_few(lacking.labels, 20)}."
        )
