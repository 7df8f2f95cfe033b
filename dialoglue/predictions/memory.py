"""Predictions in Python's containers, made ready for the reader of predictions."""

from collections.abc import Mapping, Sequence
from itertools import islice
from numbers import Real
from os import PathLike
from typing import Any

from dialoglue.data.containers import entries_of, index_of, is_from, is_table
from dialoglue.kinds.base import label_text, whole_number
from dialoglue.metrics.measures import finite_number
from dialoglue.predictions.column_names import is_text, may_be_id
from dialoglue.registry.tasks import Task
from dialoglue.support.errors import InputError

NAME = "The list of predictions"
_ONE_LABEL = ("intent", "classification")


def is_bare(given: Any) -> bool:
    """Tell whether predictions in memory have nothing but their order to say which rows they are for."""
    if is_from("pandas", given, "DataFrame"):
        keys = [*given.columns, given.index.name]
    elif is_from("pandas", given, "Series"):
        keys = [given.index.name]
    elif isinstance(given, Mapping):
        return False
    else:
        keys = [key for entry in islice(given, 1) if isinstance(entry, Mapping) for key in entry]
    return not any(is_text(str(key)) or may_be_id(str(key)) for key in keys)


def in_plain_form(given: Any, task: Task) -> Any:
    """Give another system's predictions as a list, a dict, a data frame or a path, with names for their classes."""
    if isinstance(given, str | PathLike | Mapping):
        return given
    if is_from("pandas", given, "DataFrame", "Series"):
        if not _is_by_position(given, task):
            return given
        if is_table(given):
            ids = [column for column in given.columns if may_be_id(str(column))] if _has_no_ids(task) else []
            return given.drop(columns=ids).reset_index(drop=True)
    entries = entries_of(NAME, given)
    if any(isinstance(entry, dict) for entry in entries):
        check_are_written_alike([entry.get("label") for entry in entries if isinstance(entry, dict)], task)
        if _has_no_ids(task):
            return [
                entry | {"id": str(place)} if isinstance(entry, dict) else entry for place, entry in enumerate(entries)
            ]
        return entries
    entries = [_named(entry, task.origin.class_names) for entry in entries]
    _check_are_names(entries, task)
    entries = _as_the_gold_has_truth(entries, task)
    check_are_written_alike(entries, task)
    return entries


def _is_by_position(given: Any, task: Task) -> bool:
    """Tell whether a pandas object's index names no rows: it is the gold's own, or that of a larger frame."""
    origin = task.origin
    if origin.is_only_scored and (index_of(given) == origin.index or _has_no_ids(task)):
        return True
    return origin.is_in_memory and given.index.name is None and given.index.dtype.kind in "iu"


def _has_no_ids(task: Task) -> bool:
    """Tell whether the gold is bare labels, which only their order can pair with predictions."""
    return task.origin.is_only_scored and not any(row.text for row in task.split("test"))


def _labels_of(task: Task) -> Sequence[str]:
    return task.schema.labels or task.kind.schema(task.split("test")).labels


def _as_the_gold_has_truth(entries: list[Any], task: Task) -> list[Any]:
    """Write True and False as 1 and 0, or those as True and False, if the gold does. In Python they are equal."""
    if task.kind.name not in _ONE_LABEL or not all(entry in (0, 1, None) for entry in entries):
        return entries
    for form, names in ((int, {"0", "1"}), (bool, {"false", "true"})):
        if set(_labels_of(task)) <= names:
            return [None if entry is None else form(entry) for entry in entries]
    return entries


def check_are_written_alike(predicted: Sequence[Any], task: Task) -> None:
    """Refuse class names for a gold of class numbers, and the reverse, as when a Dataset's names were lost."""
    if not task.origin.is_only_scored or task.kind.name not in _ONE_LABEL:
        return
    gold, given = _labels_of(task), [label for label in map(label_text, predicted) if isinstance(label, str)]
    for numbers, names in ((gold, given), (given, gold)):
        if numbers and names and all(map(str.isdigit, numbers)) and not any(map(str.isdigit, "".join(names))):
            raise InputError(
                f"The gold has labels such as {gold[0]!r}, and the predictions such as {given[0]!r:.60}. "
                "Use the classes' names in both, or their numbers in both."
            )


def _named(entry: Any, class_names: Mapping[str, Sequence[str]]) -> Any:
    """Turn the number of a class, or a list of them, into the names that the task's Dataset declares."""
    names = class_names.get("label", ())
    if isinstance(entry, list):
        return [_named(part, {"label": class_names.get("tags", names)}) for part in entry]
    number = whole_number(entry)
    return names[number] if number is not None and 0 <= number < len(names) else entry


def _check_are_names(entries: Sequence[Any], task: Task) -> None:
    """Refuse numbers where names are needed. All would be wrong, and that would say nothing of the model."""
    if not task.kind.has_labels or not _are_numbers(entries):
        return
    labels = _labels_of(task)
    are_scores = task.kind.name in _ONE_LABEL and any(_is_score(entry, labels) for entry in entries)
    if are_scores or not any(label in ("true", "false") or finite_number(label) is not None for label in labels):
        raise InputError(
            f"The predictions are scores or the numbers of classes, such as {entries[0]!r:.60}. "
            "Give each row's label or tags by name."
        )


def _is_score(entry: Any, labels: Sequence[str]) -> bool:
    if isinstance(entry, list):
        return len(entry) > 1
    return isinstance(entry, float) and not entry.is_integer() and label_text(entry) not in labels


def _are_numbers(values: Sequence[Any]) -> bool:
    filled = [value for value in values if value not in (None, [])]
    return bool(filled) and all(_are_numbers(one) if isinstance(one, list) else isinstance(one, Real) for one in filled)
