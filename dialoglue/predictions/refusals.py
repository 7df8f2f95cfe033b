"""Refusing a column of predictions whose score would tell how the file was written, and not how good its model is."""

from collections.abc import Iterator, Sequence
from typing import Any

from dialoglue.kinds.fields import Field
from dialoglue.kinds.replies import structure_in
from dialoglue.predictions.values import Column, is_blank
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.types import Example

_FEWEST_FOR_A_HABIT = 3


def check_habits(file_name: str, column: Column, field: Field) -> None:
    """Refuse a flaw that most rows have. It comes from how the file was written, and is no error of the model."""
    filled = sum(not is_blank(value) for value in column.values) if field.flaws else 0
    for flaw, ids in field.flaws.items():
        if len(ids) >= _FEWEST_FOR_A_HABIT and 2 * len(ids) > filled:
            raise InputError(
                f"{file_name}: {column.name!r} has {counted(len(ids), 'row')} {flaw.what}: {first_few(ids)}. "
                f"{flaw.remedy}"
            )


def must_be_readable(column: Column, *, is_file: bool, is_needed: bool) -> bool:
    """Tell whether it needs a readable prediction. Records made in Python may all be wrong, but not all blank."""
    if is_file:
        return is_needed or not column.is_empty
    return is_needed and column.is_blank and len(column.rows) > 1


def check_readable(
    file_name: str, column: Column, values: Sequence[Any], field: Field, warnings: str, *, normalize: bool
) -> None:
    """Refuse a column in which no prediction can be read.

    A score of 0 would say that the model is bad, when the file is. Some [] among the rest prove nothing.
    """
    is_told = not all(map(is_blank, values))

    def telling() -> Iterator[tuple[Any, Example]]:
        return (pair for pair in zip(values, column.rows, strict=True) if not (is_told and is_blank(pair[0])))

    if not column.is_blank and any(field.is_readable(value, row) for value, row in telling()):
        return
    found = "the column is empty" if column.is_blank else f"the first prediction is {next(telling())[0]!r:.80}"
    would_help = not (normalize or column.is_blank) and any(
        field.is_readable(field.normalised(*p), p[1]) for p in telling()
    )
    remedy = "`normalize=True` reads them." if would_help else "Correct them, or give `prediction_column=`."
    raise InputError(
        f"{file_name}: no prediction can be read from {column.name!r}. Each must be {field.expected_form}, "
        f"but {found}. {warnings or remedy}"
    )


def check_not_a_ranking(file_name: str, chosen: Column, labels: Sequence[Any], beside: Sequence[Column]) -> None:
    """Refuse lists of labels with low scores beside them. A zero-shot pipeline lists all that it was offered."""
    lists = {place: own for place, own in enumerate(labels) if isinstance(own, list)}
    if all(len(own) < 2 for own in lists.values()):
        return
    for column in beside:
        scores = [structure_in(column.values[place]) for place in lists]
        if all(map(_are_scores_of, scores, lists.values())) and any(score < 0.5 for own in scores for score in own):
            raise InputError(
                f"{file_name}: every label in {chosen.name!r} would count as predicted, however low its score is in "
                f"{column.name!r}. Keep only the labels above your threshold. If you have done so already, name their "
                "column with `prediction_column=`."
            )


def _are_scores_of(scores: Any, labels: Sequence[Any]) -> bool:
    return isinstance(scores, list) and len(scores) == len(labels) and all(isinstance(x, int | float) for x in scores)
