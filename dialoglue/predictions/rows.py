"""Which gold row each prediction is for: by its id, or else by its text or its place."""

import os
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dialoglue.kinds.base import label_text
from dialoglue.kinds.fields import Located
from dialoglue.leakage.seen_rows import SEEN_KEY
from dialoglue.predictions.column_names import is_index, key_of, may_be_id
from dialoglue.predictions.files import read_file
from dialoglue.predictions.gold_file import with_task_ids
from dialoglue.predictions.messages import with_calls_found
from dialoglue.predictions.order import OrderInDoubt, OutOfOrder
from dialoglue.predictions.rasa import with_responses
from dialoglue.predictions.table import Table, Wanted, from_python
from dialoglue.predictions.texts import (
    check_texts,
    ids_by_text,
    ids_of_repeats,
    input_columns,
    input_keys,
    letters,
    letters_of,
    named_text_column,
    present_ids,
    quotes_other_rows,
    spaced,
    text_column,
    turn_column,
    with_repeats,
)
from dialoglue.predictions.values import is_tags, tags_in, tokens_tagged
from dialoglue.splits.perturbations.rows import VERSIONS, perturbation_in, versioned
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.files import StrPath
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example

Predictions = StrPath | Iterable[Any]
"""A path, or records, bare predictions, a table or a dict of columns."""
PREDICTIONS_FILE = "predictions.jsonl"


class WrongIds(InputError):
    """The ids that were given are not those of the rows, one each."""

    faults: str


class OtherPerturbation(InputError):
    """By their ids, the predictions are for perturbed rows, and these are not those."""

    name: str | None
    """That of their perturbation, if they have just one, and of today's version."""


def aligned(
    predictions: Predictions,
    wanted: Wanted,
    *,
    allow_missing: bool,
    ids_may_move: bool,
    skips_seen: bool,
    left_out: Container[str],
) -> tuple[Table, list[Example]]:
    """Give the predictions in the gold's order, and the gold rows that have one. Any doubt about a row is an error.

    `left_out` has the ids of rows that the user's files have and the task does not.
    """
    if isinstance(predictions, str | os.PathLike):
        path = Path(predictions, PREDICTIONS_FILE) if Path(predictions).is_dir() else Path(predictions)
        table = read_file(path, wanted)
    else:
        table = from_python(predictions, wanted)
    table = with_responses(with_calls_found(table, wanted), wanted)
    if skips_seen:  # Before rows are found by their texts or their order, in which these would be strays.
        table = replace(table, rows=[(where, own) for where, own in table.rows if not is_seen_mark(own.get(SEEN_KEY))])
    table = _for_these_rows(table, wanted)
    table = with_repeats(with_task_ids(table, wanted), wanted)
    given = row_ids(table, wanted)
    ids: Sequence[str] = wanted.without_aliases(given)
    is_for_handout = ids != given
    text = text_column(table, wanted) or named_text_column(table, wanted)
    has_other_ids = text and not wanted.is_blind and not any(map(wanted.is_id, given))
    if has_other_ids and (matched := ids_by_text(*input_keys(table, str(text), wanted, spaced), wanted.gold)):
        if not skips_seen:  # The reading that found the marks has said so.
            inform(f"{table.file_name} has none of the task's ids, so its predictions are matched by their texts.")
        ids = matched
    elif text and ids_may_move and not is_for_handout:
        ids = present_ids(table.file_name, ids, table.values(text), wanted.gold)
    rows, records = list(wanted.gold), table.rows
    if ids != wanted.ids:
        by_id = dict(zip(ids, table.rows, strict=True))
        if len(by_id) < len(ids) or by_id.keys() != wanted.known_ids:
            ids = [name for name in ids if name not in left_out or wanted.is_id(name)]
            _check_ids(table.file_name, ids, wanted, allow_missing=allow_missing, is_for_handout=is_for_handout)
            rows = [row for row in rows if row.id in by_id]
        records = [by_id[row.id] for row in rows]
    if is_for_handout:
        records = [_with_own_names(one, row, wanted.handout()[row.id]) for one, row in zip(records, rows, strict=True)]
    table = Table(table.file_name, records, customary=table.customary, is_for_handout=is_for_handout)
    check_texts(table, rows, text, turn_column(table, wanted))
    return table, rows


def _for_these_rows(table: Table, wanted: Wanted) -> Table:
    """Keep the predictions whose ids have the gold's perturbation, or like the gold none. Refuse if all have others."""
    if not table.rows or not wanted.gold:
        return table
    ends = [record for _, record in (table.rows[0], table.rows[-1])]
    names = [
        name for record in ends for name, value in record.items() if isinstance(value, str) and perturbation_in(value)
    ]
    if not names:
        return table
    marks = [perturbation_in(str(value)) for value in table.values(names[0])]
    if not (own := set(map(perturbation_in, wanted.ids))).isdisjoint(marks):
        return replace(table, rows=[row for row, mark in zip(table.rows, marks, strict=True) if mark in own])
    found, todays = list(dict.fromkeys(filter(None, marks))), {versioned(name): name for name in VERSIONS}
    remedy = "`score` takes the predictions for one perturbation at a time. Choose it with `perturb=`."
    if not todays.keys() >= set(found):
        remedy = "This version of dialoglue perturbs texts differently, so `export` the rows and predict them again."
    error = OtherPerturbation(
        f"{table.file_name} has predictions for rows with {first_few(found)}, and these rows have "
        f"{perturbation_in(wanted.ids[0]) or 'no noise'}. {remedy}"
    )
    error.name = todays.get(found[0]) if len(found) == 1 else None
    raise error


def is_seen_mark(value: Any) -> bool:
    """Tell whether a value under `SEEN_KEY` says that the model has trained on the row."""
    return str(value).lower() in ("true", "1", "1.0")


def _check_ids(
    file_name: str, ids: Sequence[str], wanted: Wanted, *, allow_missing: bool, is_for_handout: bool
) -> None:
    def shown(names: Sequence[str]) -> str:
        """List ids as the file's writer knows them. The holder of a handout knows no others, and should learn none."""
        aliases = wanted.handout() if is_for_handout else {}
        return first_few([aliases[name].id if name in aliases else name for name in names])

    counts, known = Counter(ids), wanted.known_ids
    missing = [row.id for row in wanted.gold if row.id not in counts]
    faults = {
        "missing": [] if allow_missing else missing,
        "repeated": [row_id for row_id, count in counts.items() if count > 1],
        "unknown": [row_id for row_id in counts if row_id not in known],
    }
    if found := [f"{counted(len(own), f'{fault} id')} ({shown(own)})" for fault, own in faults.items() if own]:
        error = WrongIds(
            f"{file_name}: {'; '.join(found)}. Give one prediction for each row that `export` writes "
            "with the same `split=`, setting, `seed=` and `limit=`."
            + (" `allow_missing=True` counts absent rows as wrong." if faults["missing"] else "")
        )
        error.faults = "; ".join(found)
        raise error
    if missing:
        warn(
            f"{counted(len(missing), 'row')} of {len(wanted.gold):,} without a prediction, counted as wrong: "
            f"{shown(missing)}."
        )


def _with_own_names(located: Located, row: Example, public: Example) -> Located:
    """Replace the aliases of a row and of its dialogue or group, under whatever key they stand."""
    names = {alias: row.context[key] for key, alias in public.context.items() if isinstance(alias, str)}
    names[public.id] = row.id
    where, record = located
    return where, {key: names.get(value, value) if isinstance(value, str) else value for key, value in record.items()}


def row_ids(table: Table, wanted: Wanted) -> list[str]:
    """Take the ids from the column `id` or another that has them, or else from the rows' texts or their order."""
    if not table.rows:
        return []
    if name := table.column("id"):
        if (values := table.values(name)) == wanted.ids:
            return wanted.ids
        for (where, record), value in zip(table.rows, values, strict=True):
            if value in (None, ""):
                raise missing_field(where, "id", list(record), wanted)
        return _as_ids(values, wanted)
    if name := _id_column(table, wanted):
        inform(f"{table.file_name}: taking the ids from {name!r}.")
        return _as_ids(table.values(name), wanted)
    turns = wanted.kind.dialogues
    composed = [
        turns.turn_id({key_of(key): value for key, value in row.items()}) if turns else None for _, row in table.rows
    ]
    if all(composed):
        return list(map(str, composed))
    return _without_ids(table, wanted)


def missing_field(where: str, key: str, found: Sequence[str], wanted: Wanted, remedy: str = "") -> InputError:
    return InputError(
        f"{where}: the field {key!r} is missing (found: {first_few(found, 12) or 'none'}). "
        f"A prediction needs 'id' and {wanted.fields[0].name!r}.{remedy}"
    )


def _as_ids(values: Sequence[Any], wanted: Wanted) -> list[str]:
    if wanted.known_ids.issuperset(as_given := list(map(str, values))):
        return as_given
    texts = (str(value) if wanted.is_id(str(value)) else str(label_text(value)) for value in values)
    return [text if wanted.is_id(text) else re.sub(r"^(\d+)\.0$", r"\1", text.strip()) for text in texts]


def _known(ids: Sequence[str], wanted: Wanted) -> int:
    return sum(map(wanted.is_id, set(ids)))


def _id_column(table: Table, wanted: Wanted) -> str | None:
    """Find a column with a different id in each row. Row numbers and classes can look like ids that are numbers."""
    found = {}
    for name in input_columns(table, wanted):
        ids = _as_ids(table.values(name), wanted)
        if _known(ids, wanted) == len(ids) and (may_be_id(name) or not all(map(str.isdigit, ids))):
            found[name] = tuple(map(wanted.own_id, ids))
    if len(set(found.values())) > 1:
        raise InputError(
            f"{table.file_name} has different ids in {first_few(list(map(repr, found)))}. "
            "Rename the column that has the ids of the task's rows to 'id'."
        )
    return next(iter(found), None)


def _without_ids(table: Table, wanted: Wanted) -> list[str]:
    gold, (where, first) = wanted.gold, table.rows[0]
    if name := text_column(table, wanted):
        for spelling in (spaced, letters):
            texts, own = input_keys(table, name, wanted, spelling)
            if not set(texts) <= set(own):
                continue
            if len(set(own)) == len(own):
                inform(f"{table.file_name} has no ids, so its predictions are matched by their texts.")
                return list(map({text: row.id for text, row in zip(own, gold, strict=True)}.__getitem__, texts))
            if ids := ids_of_repeats(table, texts, own, wanted):
                inform(f"{table.file_name} has no ids, so its predictions are matched by their texts.")
                return ids
            if texts == own or wanted.order is None:
                return _in_order(table, wanted)
            raise OutOfOrder(
                f"{table.file_name} has no ids, its texts are not those of `export` in that order, and some texts of "
                "the task are alike. Give each prediction its id."
            )
    if not table.is_in_order or wanted.is_blind:
        raise missing_field(where, "id", list(first), wanted)
    if len(table.rows) != len(gold):
        raise InputError(
            f"{table.file_name} has {counted(len(table.rows), 'prediction')} without ids, for "
            f"{counted(len(gold), 'row')}. Give one for each row in the order of `export`, or give each its id."
        )
    if wanted.order is not None:
        _check_order(table, wanted, texts_in=name)
    return _in_order(table, wanted)


def _in_order(table: Table, wanted: Wanted) -> list[str]:
    if wanted.order is None:
        raise OrderInDoubt(
            f"{table.file_name} has no ids, and its order is in doubt: `export` shuffles the rows when it leaves "
            "out the labels, and splitting a file changes their order too. Give each prediction its id or its text."
        )
    inform(f"{table.file_name} has no ids, so its predictions are taken in the order of {wanted.order}.")
    return [row.id for row in wanted.gold]


def _check_order(table: Table, wanted: Wanted, *, texts_in: str | None) -> None:
    remedy = "Put them in the order of `export`, or give each prediction its own id in a column 'id'."
    for column in input_columns(table, wanted):
        if _is_out_of_order(column, table.values(column), wanted, texts_in=texts_in):
            raise OutOfOrder(
                f"{table.file_name} has no column 'id', and the column {column!r} shows that its rows are out of "
                f"order. {remedy}"
            )
    if not wanted.fields[0].takes_tags:
        return
    for column in table.columns:
        if _are_tags_of_other_rows(table.values(column), wanted.gold):
            raise OutOfOrder(
                f"{table.file_name} has no column 'id', and most rows of {column!r} do not have one tag for each word "
                f"of the task's row at the same position, so the rows may be out of order. {remedy}"
            )


def _are_tags_of_other_rows(values: Sequence[Any], gold: Sequence[Example]) -> bool:
    """Tell whether their numbers would fit the texts far better in another order."""
    sequences = [tags_in(value) if is_tags(value) else None for value in values]
    tags, offsets = [None if own is None else len(own) for own in sequences], tokens_tagged(gold, sequences)
    words: list[int | None] = [len(offsets(row.text)) for row in gold]
    fitting = sum(given == own for given, own in zip(tags, words, strict=True))
    return 2 * fitting < (Counter(tags) & Counter(words)).total()


def _is_out_of_order(name: str, values: Sequence[Any], wanted: Wanted, *, texts_in: str | None) -> bool:
    """Tell whether a column of texts, ids or row numbers puts some prediction at another row than its place's."""
    if name == texts_in:
        return _has_strays(list(map(letters, values)), letters_of(wanted.gold))
    ids, own = _as_ids(values, wanted), [row.id for row in wanted.gold]
    are_ids = 2 * _known(ids, wanted) > len(ids)
    if all(map(str.isdecimal, ids)):
        numbers = list(map(int, ids))
        if numbers == list(range(numbers[0], numbers[0] + len(ids))):  # It only counts the file's rows.
            return False
        if is_index(name) and not texts_in:
            return ids != own and numbers != sorted(numbers)
        # In a short file, classes and counts are ids by chance.
        are_ids = are_ids and (may_be_id(name) or _known(ids, wanted) == len(ids))
    if are_ids:
        return _has_strays(list(map(wanted.own_id, ids)), own)
    return not texts_in and quotes_other_rows(values, wanted)


def _has_strays(given: Sequence[str], own: Sequence[str]) -> bool:
    return not {found for found, expected in zip(given, own, strict=True) if found != expected}.isdisjoint(own)
