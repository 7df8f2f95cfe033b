"""The check of a package against its original model, on validation rows."""

from collections.abc import Collection, Sequence

from dialoglue.kinds import KINDS, leading_metric
from dialoglue.kinds.explanation import target_phrases
from dialoglue.leakage.seen_rows import trained_or_read
from dialoglue.metrics.measures import percent
from dialoglue.models.trained import TrainedModel
from dialoglue.registry.names import load_task, widened_for
from dialoglue.registry.tasks import TaskLike
from dialoglue.runs.evaluation import check_kind, unknown_labels, warn_of_unknown_labels
from dialoglue.runs.folder import RunFolder, rows_to_keep
from dialoglue.runs.result import RunResult
from dialoglue.runs.training import predictions_of
from dialoglue.support.documents import Result
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import silenced, warn
from dialoglue.types import Example

_NOTABLE_LOSS = 1.0


class Check(Result):
    data: str | None
    """The task whose validation rows they were, if not the run's own."""
    rows: int
    agreement: float
    """The percentage of rows with the same labels, spans, tree or state."""
    metric: str
    before: float | None
    after: float | None
    """Both are of the rows that the model was not trained on, and None if there are none."""
    seen_rows: int | None = None

    optional_keys = ("seen_rows",)


def rows_to_check(
    model: TrainedModel, run: RunFolder, result: RunResult | None, data: TaskLike | None
) -> tuple[list[Example], str | None]:
    """Choose the validation rows, and give their task's name unless they are those that the run kept."""
    if data is None and result is not None:
        if (rows := run.validation_rows(KINDS[model.schema.kind])) is not None:
            return rows, None
        is_whole_task = result.setting.target is None
        data = result.task if result.registered and is_whole_task else None  # Not every stored run has its rows.
    if data is None:
        return [], None
    task = widened_for(load_task(data), model.schema)
    check_kind(model.schema, model.recipe.name, task)
    if not (rows := rows_to_keep(task, task.split("validation"))):
        raise InputError(
            f"{task.name} has no validation rows. Give `data=` a task that has some, or leave it out and score the "
            "package with `evaluate`."
        )
    warn_of_unknown_labels(model.recipe.name, unknown_labels(model, task, rows))
    return rows, task.name


def without_removed_intents(model: TrainedModel, rows: list[Example]) -> list[Example]:
    removed = {stage.removed for stage in model.history or () if stage.removed}.difference(model.schema.labels)
    return [row for row in rows if row.target not in removed] if removed else rows


def seen_ids(model: TrainedModel, rows: list[Example], *, is_refitted: bool) -> set[str]:
    """Find the rows that the model was trained on, whose score would flatter it."""
    if is_refitted:
        return {row.id for row in rows}
    return {row.id for row in trained_or_read(KINDS[model.schema.kind], rows, model.seen)}


def check_package(
    original: TrainedModel, packaged: TrainedModel, rows: Sequence[Example], data: str | None, seen: Collection[str]
) -> Check:
    """Compare the two on all rows, and score them on those whose ids are not among the `seen`."""
    schema = original.schema
    kind = KINDS[schema.kind]
    metric = leading_metric(schema)
    with silenced():  # A warning about these rows would come twice, and is not about the package.
        both = [predictions_of(model, rows) for model in (original, packaged)]
    said = [[target_phrases(kind, one, row.text) for row, one in zip(rows, own, strict=True)] for own in both]
    same = sum(one == other for one, other in zip(*said, strict=True))
    before = after = None
    if unseen := [place for place, row in enumerate(rows) if row.id not in seen]:
        gold = [rows[place] for place in unseen]
        before, after = (kind.compare(gold, [own[place] for place in unseen], schema).metrics[metric] for own in both)
    return Check(
        data=data,
        rows=len(rows),
        agreement=percent(same, len(rows)),
        metric=metric,
        before=before,
        after=after,
        seen_rows=len(rows) - len(unseen) or None,
    )


def warn_of_loss(check: Check | None, *, int8: bool) -> None:
    if check is None:
        warn("The model came with no validation rows, so the package is not scored. Name a task with `data=`.")
    elif check.before is not None and check.after is not None and check.before - check.after > _NOTABLE_LOSS:
        remedy = " Without `int8=True` it should lose none." if int8 else ""
        rows = counted(check.rows - (check.seen_rows or 0), "row")
        warn(f"The package loses {check.before - check.after:.2f} points on {rows}.{remedy}")
