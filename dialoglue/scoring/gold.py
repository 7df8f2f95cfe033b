"""Which rows are scored when the gold is data in memory."""

from collections.abc import Iterator, Sequence, Sized
from os import PathLike
from typing import Any

from dialoglue.data.containers import check_same_index, is_from, is_table
from dialoglue.data.memory import InMemory
from dialoglue.predictions.column_names import may_be_id
from dialoglue.predictions.memory import is_bare
from dialoglue.predictions.records import Reading
from dialoglue.predictions.rows import Predictions
from dialoglue.registry.names import is_in_memory, load_task
from dialoglue.registry.tasks import TaskLike
from dialoglue.scoring.evaluator import fits
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError
from dialoglue.support.notices import silenced


def task_to_score(
    task: TaskLike, split: str, systems: Sequence[Predictions] = (), reading: Reading | None = None
) -> TaskLike:
    """Make test rows of all the rows in memory, if they name no split.

    They are split as a file is only for another `split`, or for predictions that are of just that split's test rows.
    """
    if not is_in_memory(task) or split != "test":
        return task
    task = list(task) if isinstance(task, Iterator) else task
    whole = InMemory(task, is_only_scored=True)
    for predictions in systems:
        _check_order(task, predictions)
    named = [predictions for predictions in systems if _may_name_a_part(predictions, whole.size)]
    return load_task(task if named and _any_fits_a_split(task, named, reading or Reading()) else whole)


def _check_order(gold: TaskLike, predictions: Any) -> None:
    """Refuse pandas objects that would be paired by position, against their indexes or the predictions' ids."""
    if is_from("pandas", predictions, "DataFrame") and not is_bare(predictions):
        if is_table(gold):
            return
        if ids := [column for column in predictions.columns if may_be_id(str(column))]:
            predictions = predictions.set_index(ids[0])
    check_same_index(gold, predictions, "the gold and the predictions")


def _may_name_a_part(predictions: Predictions, rows: int) -> bool:
    if isinstance(predictions, str | PathLike):
        return True
    return isinstance(predictions, Sized) and len(predictions) < rows and not is_bare(predictions)


def _any_fits_a_split(data: TaskLike, systems: Sequence[Predictions], reading: Reading) -> bool:
    """Tell whether some predictions are for the test rows of the automatic split, as those of a run are."""
    try:
        with silenced():
            task = load_task(data)
    except InputError:
        return False
    return "test" in task.origin.held_out and any(fits(Selection(task), given, reading) for given in systems)
