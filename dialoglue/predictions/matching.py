"""Matching predictions to gold rows, and finding each one's parts."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from dialoglue.kinds.forms.base import Located
from dialoglue.kinds.replies import structure_in, unwrapped
from dialoglue.predictions.column import Column
from dialoglue.predictions.column_names import key_of
from dialoglue.predictions.files import read_file
from dialoglue.predictions.row_ids import check_texts, ids_by_text, named_text_column, present_ids, row_ids, text_column
from dialoglue.predictions.table import Table, Wanted, from_python
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.files import StrPath
from dialoglue.support.notices import inform, warn
from dialoglue.types import Example

Predictions = StrPath | Iterable[Mapping[str, Any]]
"""At run time also a data frame, or a dict of columns."""
PREDICTIONS_FILE = "predictions.jsonl"
_RECORDS_TO_TELL_BY = 50


class WrongIds(InputError):
    """The ids that were given are not those of the rows, one each."""

    faults: str


def aligned(
    predictions: Predictions, wanted: Wanted, *, allow_missing: bool, ids_may_move: bool, left_out: Container[str]
) -> tuple[Table, list[Example]]:
    """Give the predictions in the gold's order, and the gold rows that have one. Any doubt about a row is an error.

    `left_out` has the ids of rows that the user's files have and the task does not.
    """
    if isinstance(predictions, str | os.PathLike):
        path = Path(predictions, PREDICTIONS_FILE) if Path(predictions).is_dir() else Path(predictions)
        table = read_file(path, wanted)
    else:
        table = from_python(predictions, wanted)
    given = row_ids(table, wanted)
    is_for_handout = not wanted.own_ids.keys().isdisjoint(given)
    ids: Sequence[str] = [wanted.own_ids.get(name, name) for name in given]
    text = text_column(table, wanted) or named_text_column(table, wanted)
    has_other_ids = text and not wanted.is_blind and wanted.ids.isdisjoint(given)
    if has_other_ids and (matched := ids_by_text(table.values(str(text)), wanted.gold)):
        inform(f"{table.source} has none of the task's ids, so its predictions are matched by their texts.")
        ids = matched
    elif text and ids_may_move and not is_for_handout:
        ids = present_ids(table.source, ids, table.values(text), wanted.gold)
    by_id = dict(zip(ids, table.rows, strict=True))
    ids = [name for name in ids if name in wanted.ids or name not in left_out]
    _check_ids(table.source, ids, wanted, allow_missing=allow_missing, is_for_handout=is_for_handout)
    rows = [row for row in wanted.gold if row.id in by_id]
    records = [by_id[row.id] for row in rows]
    if is_for_handout:
        records = [_with_own_names(one, row, wanted.handout[row.id]) for one, row in zip(records, rows, strict=True)]
    table = Table(table.source, records, customary=table.customary, is_for_handout=is_for_handout)
    check_texts(table, rows, text)
    return table, rows


def _check_ids(source: str, ids: Sequence[str], wanted: Wanted, *, allow_missing: bool, is_for_handout: bool) -> None:
    def shown(names: Sequence[str]) -> str:
        """A message may go back to the holder of a handout, who knows no other ids and should learn none."""
        aliases = wanted.handout if is_for_handout else {}
        return first_few([aliases[name].id if name in aliases else name for name in names])

    counts, known = Counter(ids), {row.id for row in wanted.gold}
    missing = [row.id for row in wanted.gold if row.id not in counts]
    faults = {
        "missing": [] if allow_missing else missing,
        "repeated": [row_id for row_id, count in counts.items() if count > 1],
        "unknown": [row_id for row_id in counts if row_id not in known],
    }
    if found := [f"{counted(len(own), f'{fault} id')} ({shown(own)})" for fault, own in faults.items() if own]:
        error = WrongIds(
            f"{source}: {'; '.join(found)}. Give one prediction for each row that `export` writes "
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


def columns_of(table: Table, rows: Sequence[Example], wanted: Wanted) -> list[Column]:
    """A column of whole records, such as {"intent": ..., "slots": ...}, gives one for each of their keys."""
    columns = []
    for name in table.columns:
        values = table.values(name)
        parsed = list(map(structure_in, values))
        bare = [unwrapped(value, ()) for value in parsed] if wanted.normalize else parsed
        objects = [value for value in bare if isinstance(value, Mapping | list) and value][:_RECORDS_TO_TELL_BY]
        if 2 * sum(_is_whole_record(value, rows[0], wanted) for value in objects) <= len(objects):
            columns.append(Column(name, rows, values))
            continue
        records = [{key_of(str(k)): v for k, v in own.items()} if isinstance(own, Mapping) else own for own in bare]
        unwrappings = sum(isinstance(new, Mapping) and new != old for new, old in zip(bare, parsed, strict=True))
        usual = {key for field in wanted.fields for key in field.column_names}
        for key in dict.fromkeys(key for record in records if isinstance(record, dict) for key in record):
            parts = [_part(record, key, usual) for record in records]
            columns.append(Column(f"{name}.{key}", rows, parts, holder=name, unwrappings=unwrappings * (key in usual)))
    return columns


def _part(record: Any, key: str, usual: Container[str]) -> Any:
    """A reply that is no such record stays as it is. As None it would be right wherever the gold is empty."""
    if isinstance(record, dict) and any(own in usual for own in record):
        return record.get(key)
    return record if key in usual else None


def _is_whole_record(value: Any, row: Example, wanted: Wanted) -> bool:
    if not isinstance(value, Mapping) or wanted.fields[0].fits(value, row):
        return False
    return any(key_of(str(key)) in field.column_names for key in value for field in wanted.fields)
