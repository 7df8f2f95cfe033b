"""The gold rows as their owner knows them: in the order of the file, and by its own column of ids."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dialoglue.data.formats.columns import OWN_ID
from dialoglue.data.row import Row, fields_in
from dialoglue.kinds.base import label_text
from dialoglue.predictions.column_names import is_index, is_text, key_of
from dialoglue.predictions.table import Table, Wanted
from dialoglue.registry.tasks import Task
from dialoglue.support.notices import inform
from dialoglue.types import Example


def _as_given(task: Task, gold: Sequence[Example]) -> dict[Row, Example]:
    """Pair the gold with the rows that it was read from, in their order. Ids that splits share have a prefix."""
    by_id, found = {row.id: row for row in gold}, {}
    for split, rows in (task.loader.given or {}).items():
        if split in task.card.main_splits and rows:
            for row, read in zip(rows, task.as_written(split), strict=True):
                scored = by_id.get(f"{split}-{read.id}") or by_id.get(read.id)
                if scored is not None and scored.text == read.text:
                    found[scored.id] = row, scored
    by_row = dict(found.values())
    return {row: by_row[row] for row in task.origin.rows if row in by_row}


def in_file_order(task: Task, gold: Sequence[Example]) -> list[Example] | None:
    """Give the gold in the order of the user's file, if a split has changed that."""
    rows = list(_as_given(task, gold).values())
    is_other = len(rows) == len(gold) and any(row is not own for row, own in zip(rows, gold, strict=True))
    return rows if is_other else None


def file_ids(task: Task, gold: Sequence[Example]) -> dict[str, dict[str, str]]:
    """Give each gold row's id by its value in a column that tells them apart, for each such column of the file."""
    if not any(field.startswith(OWN_ID) for field in fields_in(task.origin.rows)):
        return {}
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for row, scored in _as_given(task, gold).items():
        for field, value in row.record.items():
            if field.startswith(OWN_ID):
                found[key_of(field.removeprefix(OWN_ID))][_as_text(value)] = scored.id
    return {name: ids for name, ids in found.items() if len(ids) == len(gold) and not is_index(name)}


def with_task_ids(table: Table, wanted: Wanted) -> Table:
    """Put the task's ids in place of a column that has those of the user's file, under their name there or as `id`."""
    named = table.column("id")
    if named and (any(map(is_text, table.columns)) or table.rows[0][1].get(named) == wanted.gold[0].id):
        return table
    if named and any(wanted.is_id(str(one)) for one in table.values(named)):
        return table
    found: dict[str, Mapping[str, str]] = {}
    for name, ids in wanted.file_ids().items():
        column = named or table.column(name)
        if column and 2 * sum(_as_text(value) in ids for value in table.values(column)) > len(table.rows):
            found[name] = ids
    if not found or (named and len(found) > 1):
        return table
    name, known = next(iter(found.items()))
    column = named or str(table.column(name))
    inform(
        f"{table.file_name}: matching rows by the ids in its column {column!r}, which are those of the task's column "
        f"{name!r}."
    )
    rows = []
    for where, record in table.rows:
        given = _as_text(record.get(column))
        rows.append((where, {key: record[key] for key in record if key != column} | {"id": known.get(given, given)}))
    return replace(table, rows=rows)


def _as_text(value: object) -> str:
    return str(label_text(value) or "").strip()
