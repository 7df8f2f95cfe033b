"""Which gold row each prediction is for."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from dialoglue.examples import Example
from dialoglue.kinds.base import label_text
from dialoglue.scoring import column_names
from dialoglue.scoring.column_names import key_of
from dialoglue.scoring.prediction_table import Table, Wanted
from dialoglue.scoring.row_order import OrderInDoubt, OutOfOrder
from dialoglue.scoring.row_texts import input_columns, letters, quotes_other_rows, spaced, text_column
from dialoglue.scoring.tag_predictions import is_tags, tags_in
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform


def row_ids(table: Table, wanted: Wanted) -> list[str]:
    """From the column `id`, or another that has the ids, or else from the rows' texts or their order."""
    if not table.rows:
        return []
    if name := table.column("id"):
        for where, record in table.rows:
            if record.get(name) in (None, ""):
                raise missing_field(where, "id", list(record), wanted)
        return _as_ids(table.values(name), wanted)
    if name := _id_column(table, wanted):
        inform(f"{table.source}: taking the ids from {name!r}.")
        return _as_ids(table.values(name), wanted)
    composed = [wanted.form.id_of({key_of(key): value for key, value in row.items()}) for _, row in table.rows]
    if all(composed):
        return list(map(str, composed))
    return _without_ids(table, wanted)


def missing_field(where: str, key: str, found: Sequence[str], wanted: Wanted, remedy: str = "") -> InputError:
    return InputError(
        f"{where}: the field {key!r} is missing (found: {first_few(found, 12) or 'none'}). "
        f"A prediction needs 'id' and {wanted.fields[0].name!r}.{remedy}"
    )


def _as_ids(values: Sequence[Any], wanted: Wanted) -> list[str]:
    texts = (str(value) if str(value) in wanted.ids else str(label_text(value)) for value in values)
    return [text if text in wanted.ids else re.sub(r"^(\d+)\.0$", r"\1", text.strip()) for text in texts]


def _known(ids: Sequence[str], wanted: Wanted) -> int:
    return len(wanted.ids.intersection(ids))


def _id_column(table: Table, wanted: Wanted) -> str | None:
    """One with a different id in each row. Row numbers and classes can look like ids that are numbers."""
    found = {}
    for name in input_columns(table, wanted):
        ids = _as_ids(table.values(name), wanted)
        if _known(ids, wanted) == len(ids) and (column_names.may_be_id(name) or not all(map(str.isdigit, ids))):
            found[name] = tuple(wanted.own_ids.get(given, given) for given in ids)
    if len(set(found.values())) > 1:
        raise InputError(
            f"{table.source} has different ids in {first_few(list(map(repr, found)))}. Call the rows' own 'id'."
        )
    return next(iter(found), None)


def _without_ids(table: Table, wanted: Wanted) -> list[str]:
    gold, (where, first) = wanted.gold, table.rows[0]
    if name := text_column(table, wanted):
        for spelling in (spaced, letters):
            texts, own = list(map(spelling, table.values(name))), [spelling(row.text) for row in gold]
            if not set(texts) <= set(own):
                continue
            if len(set(own)) == len(own):
                inform(f"{table.source} has no ids, so its predictions are matched by their texts.")
                return list(map({text: row.id for text, row in zip(own, gold, strict=True)}.__getitem__, texts))
            if texts == own or wanted.order is None:
                return _in_order(table, wanted)
            raise OutOfOrder(
                f"{table.source} has no ids, its texts are not those of `export` in that order, and some texts of "
                "the task are alike. Give each prediction its id."
            )
    if not table.is_in_order or wanted.is_blind:
        raise missing_field(where, "id", list(first), wanted)
    if len(table.rows) != len(gold):
        raise InputError(
            f"{table.source} has {counted(len(table.rows), 'prediction')} without ids, for "
            f"{counted(len(gold), 'row')}. Give one for each row in the order of `export`, or give each its id."
        )
    if wanted.order is not None:
        _check_order(table, wanted, texts_in=name)
    return _in_order(table, wanted)


def _in_order(table: Table, wanted: Wanted) -> list[str]:
    if wanted.order is None:
        raise OrderInDoubt(
            f"{table.source} has no ids, and its order is in doubt: `export` shuffles the rows when it leaves out the "
            "labels, and splitting a file changes their order too. Give each prediction its id or its text."
        )
    inform(f"{table.source} has no ids, so its predictions are taken in the order of {wanted.order}.")
    return [row.id for row in wanted.gold]


def _check_order(table: Table, wanted: Wanted, *, texts_in: str | None) -> None:
    remedy = "Put them in the order of `export`, or give each prediction its own id in a column 'id'."
    for column in input_columns(table, wanted):
        if _is_out_of_order(column, table.values(column), wanted, texts_in=texts_in):
            raise OutOfOrder(
                f"{table.source} has no column 'id', and by {column!r} its rows are out of order. {remedy}"
            )
    for column in table.columns if wanted.fields[0].takes_tags else ():
        if _are_tags_of_other_rows(table.values(column), wanted.gold):
            raise OutOfOrder(
                f"{table.source} has no column 'id', and most rows of {column!r} do not have one tag for each word of "
                f"the text in their place, so they may be out of order. {remedy}"
            )


def _are_tags_of_other_rows(values: Sequence[Any], gold: Sequence[Example]) -> bool:
    """Tell whether their numbers would fit the texts far better in another order."""
    tags = [len(tags_in(value) or ()) if is_tags(value) else None for value in values]
    words: list[int | None] = [len(row.text.split()) for row in gold]
    fitting = sum(given == own for given, own in zip(tags, words, strict=True))
    return 2 * fitting < (Counter(tags) & Counter(words)).total()


def _is_out_of_order(name: str, values: Sequence[Any], wanted: Wanted, *, texts_in: str | None) -> bool:
    """Whether a column of texts, ids or row numbers says that some prediction is for another row than its place's."""
    if name == texts_in:
        return _has_strays(list(map(letters, values)), [letters(row.text) for row in wanted.gold])
    ids, own = _as_ids(values, wanted), [row.id for row in wanted.gold]
    are_ids = 2 * _known(ids, wanted) > len(ids)
    if all(map(str.isdecimal, ids)):
        numbers = list(map(int, ids))
        if numbers == list(range(numbers[0], numbers[0] + len(ids))):  # It only counts the file's rows.
            return False
        if column_names.is_index(name) and not texts_in:
            return ids != own and numbers != sorted(numbers)
        # In a short file, classes and counts are ids by chance.
        are_ids = are_ids and (column_names.may_be_id(name) or _known(ids, wanted) == len(ids))
    if are_ids:
        return _has_strays([wanted.own_ids.get(given, given) for given in ids], own)
    return not texts_in and quotes_other_rows(values, wanted)


def _has_strays(given: Sequence[str], own: Sequence[str]) -> bool:
    return not {found for found, expected in zip(given, own, strict=True) if found != expected}.isdisjoint(own)
