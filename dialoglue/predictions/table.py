"""Predictions as rows under their writer's own column names, from Python's containers and JSON's layouts."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from operator import eq
from typing import Any, cast

from dialoglue.data.containers import is_from, plain_cell
from dialoglue.kinds import Kind
from dialoglue.kinds.fields import Field, Located
from dialoglue.kinds.replies import Names, structure_in, unwrapped, written_form
from dialoglue.predictions.column_names import is_gold, is_predicted, is_text, key_of, may_be_id
from dialoglue.predictions.memory import NAME
from dialoglue.predictions.values import Column
from dialoglue.splits.handout import may_be_alias, may_have_alias
from dialoglue.support.errors import InputError
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import dialogue_name, domain_of

INDEX = "index"
OFTEN_ABSENT = "PMUL1455"
"""The test dialogue that TRADE's and TripPy's copies of MultiWOZ lack."""
_RECORDS_TO_TELL_BY = 50
_PLAIN_TYPES = {str, int, float, bool, list, dict, type(None)}


@dataclass(frozen=True)
class Table:
    file_name: str
    rows: list[Located]
    is_in_order: bool = True
    """Whether rows without ids may be taken in the order of `export`."""
    customary: str = "output"
    """The column that by custom has the predictions, if the gold is beside it."""
    is_for_handout: bool = False
    """Whether its ids were those of rows that came without their gold."""

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable([record for _, record in self.rows])))

    def column(self, key: str) -> str | None:
        """Find the column of this name, or else the first that differs from it only in case and separators."""
        alike = (name for name in self.columns if key_of(name) == key_of(key))
        return key if key in self.columns else next(alike, None)

    def values(self, name: str) -> list[Any]:
        return [record.get(name) for _, record in self.rows]


@dataclass(frozen=True)
class Wanted:
    """What is being looked for in a file."""

    kind: Kind
    gold: Sequence[Example]
    schema: Schema
    fields: Sequence[Field]
    """The parts that the gold has, with the needed one first."""
    named: Sequence[str] = ()
    """The columns that the user named."""
    normalize: bool = False
    is_blind: bool = False
    handout: Callable[[], Mapping[str, Example]] = dict
    """Gives the rows as `export` renames them without labels, by their own ids. Most files never need it."""
    order: str | None = "`export`"
    """Whose order the gold is in, or None if predictions without ids could be in another."""
    file_ids: Callable[[], Mapping[str, Mapping[str, str]]] = dict
    """Gives the rows' ids by their values in each column of the user's file that tells them apart."""

    def is_id(self, name: str) -> bool:
        """Tell whether it is a row's own id, or one of the handout."""
        return name in self.known_ids or self.own_id(name) != name

    def own_id(self, name: str) -> str:
        """Turn an id of the handout into its row's own, and leave any other name as it is."""
        return self._own_ids.get(name, name) if may_be_alias(name) else name

    def without_aliases(self, names: list[str]) -> list[str]:
        return list(map(self.own_id, names)) if may_have_alias(names) else names

    @cached_property
    def ids(self) -> list[str]:
        return [row.id for row in self.gold]

    @cached_property
    def known_ids(self) -> set[str]:
        return set(self.ids)

    @cached_property
    def _own_ids(self) -> dict[str, str]:
        return {public.id: own for own, public in self.handout().items()}

    def is_heading(self, cell: str) -> bool:
        """Tell whether this is a name that columns have, and no prediction."""
        if key_of(cell) in map(key_of, self.named):
            return True
        if len(cell.split()) > 4 or any(sign in cell for sign in '"[{,;|\t') or self.is_content(cell):
            return False
        tests = is_predicted, is_gold, is_text, may_be_id
        is_usual = key_of(cell) == "output" or any(key_of(cell) in part.column_names for part in self.fields)
        return is_usual or any(test(cell) for test in tests)

    def is_content(self, cell: str) -> bool:
        row = self.gold[0]
        return self.is_id(cell) or any(part.fits(part.read(cell, row), row) for part in self.fields)


def table_of(file_name: str, rows: Iterable[tuple[str, Mapping[Any, Any]]], *, is_in_order: bool = True) -> Table:
    """Make a table with plain values, and one spelling for keys that differ only in case.

    Within one row, such keys stay apart.
    """
    rows = list(rows)
    if _are_plain([record for _, record in rows]):
        return Table(file_name, cast(list[Located], rows), is_in_order)
    spellings: dict[str, str] = {}
    renamed: dict[tuple[Any, ...], list[str]] = {}
    plain = []
    for where, record in rows:
        if (keys := tuple(record)) not in renamed:
            names = [spellings.setdefault(key_of(str(key)), str(key)) for key in keys]
            renamed[keys] = names if len(set(names)) == len(names) else list(map(str, keys))
        plain.append((where, dict(zip(renamed[keys], map(plain_cell, record.values()), strict=True))))
    return Table(file_name, plain, is_in_order)


def _are_plain(records: Sequence[Any]) -> bool:
    """Tell whether records can stay as they are, as those of most files can."""
    if not set(map(type, records)) <= {dict}:
        return False
    keys, values = set(chain.from_iterable(records)), list(chain.from_iterable(map(dict.values, records)))
    if not set(map(type, keys)) <= {str} or len(set(map(key_of, keys))) < len(keys):
        return False
    types = set(map(type, values))
    return types <= _PLAIN_TYPES and (float not in types or all(map(eq, values, values)))  # NaN is not equal to itself.


def without_nulls(value: Any) -> Any:
    """Arrow gives every object in a column the keys of all, with null for those that it lacked."""
    if isinstance(value, dict):
        return {key: without_nulls(part) for key, part in value.items() if part is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def from_python(given: Any, wanted: Wanted) -> Table:
    """Make a table of records, bare predictions, a data frame or its column, or a dict in any of JSON's layouts."""
    file_name = NAME
    if is_from("pandas", given, "DataFrame", "Series"):
        frame = given if is_from("pandas", given, "DataFrame") else given.to_frame(given.name or wanted.fields[0].name)
        index = frame.index.name if frame.index.name not in (None, *frame.columns) else INDEX
        return _from_cells(file_name, list(frame.columns), frame.astype(object).to_numpy().tolist(), frame.index, index)
    if isinstance(given, Mapping):
        return from_document(file_name, given, wanted)
    rows, entries = [], list(given)
    if not any(isinstance(entry, Mapping) and _has_id(entry) for entry in entries):
        return from_document(file_name, entries, wanted)
    for number, record in enumerate(entries, 1):
        if not isinstance(record, Mapping):
            raise InputError(
                f"Prediction {number} must be a dict with an id and what is predicted, not {record!r:.60}."
            )
        rows.append((f"Prediction {number}", record))
    return table_of(file_name, rows, is_in_order=False)


def from_document(file_name: str, document: Any, wanted: Wanted) -> Table:
    """Make a table of a list, one record, each id's prediction, or any of the layouts of pandas' `to_json`."""
    if isinstance(document, list):
        return _numbered(file_name, (_as_record(entry, wanted) for entry in document))
    if wanted.kind.dialogues:
        known = [*wanted.gold, *wanted.handout().values()]
        if is_by_dialogue(document, known):
            return Table(file_name, list(read_dialogues(document, file_name, known, wanted.schema)))
    if {"columns", "data"} <= document.keys() <= {"columns", "index", "data"}:
        return _from_cells(file_name, document["columns"], document["data"], document.get("index"), INDEX)
    values = list(document.values())
    are_objects = all(isinstance(value, Mapping) for value in values)
    is_numbered = all(str(key).isdigit() for key in document)
    if is_numbered and are_objects and all(map(_has_id, values)):
        return _numbered(file_name, values)
    if is_numbered or any(map(wanted.is_id, map(str, document))):
        return _numbered(file_name, ({"id": key, **_as_record(entry, wanted)} for key, entry in document.items()))
    if are_objects:
        index = list(dict.fromkeys(key for column in values for key in column))
        return _from_cells(file_name, list(document), [[column.get(key) for column in values] for key in index], index)
    lists = {key: column for key, value in document.items() if isinstance(column := plain_cell(value), list)}
    nested = [entries for entries in lists.values() if entries and all(_is_record(entry, wanted) for entry in entries)]
    is_one_record = any(key_of(str(key)) == "id" for key in document.keys() - lists.keys())
    if is_one_record or not lists:
        return table_of(file_name, [(file_name, document)], is_in_order=False)
    if len(lists) == len(nested) == 1:
        return _numbered(file_name, nested[0])
    if len(set(map(len, lists.values()))) > 1:
        lengths = ", ".join(f"{key!r} has {len(column):,}" for key, column in lists.items())
        raise InputError(
            f"{file_name}: its lists differ in length ({lengths}). Give each column a value for every row."
        )
    return _from_cells(file_name, list(lists), list(zip(*lists.values(), strict=True)))


def _is_record(entry: Any, wanted: Wanted) -> bool:
    return isinstance(entry, Mapping) and any(wanted.is_heading(str(key)) for key in entry)


def _as_record(entry: Any, wanted: Wanted) -> Record:
    """Put a bare prediction, which may itself be an object, into a record."""
    first = wanted.fields[0]
    is_bare = not isinstance(entry, Mapping) or (first.fits(entry, wanted.gold[0]) and not _has_id(entry))
    return {first.name: entry} if is_bare else dict(entry)


def _has_id(entry: Mapping[Any, Any]) -> bool:
    return any(key_of(str(key)) == "id" for key in entry)


def _numbered(file_name: str, records: Iterable[Mapping[Any, Any]]) -> Table:
    return table_of(file_name, ((f"{file_name}, row {number}", record) for number, record in enumerate(records, 1)))


def _from_cells(file_name: str, header: Any, cells: Any, index: Any = None, index_name: str = INDEX) -> Table:
    try:
        names = distinct_names(list(map(str, header)))
        records = [dict(zip(names, row, strict=True)) for row in cells]
        if index is not None and index_name not in names:
            records = [{index_name: key, **record} for key, record in zip(index, records, strict=True)]
    except (TypeError, ValueError):
        raise InputError(f"{file_name}: its rows do not each have one value for every column.") from None
    return _numbered(file_name, records)


def distinct_names(header: Sequence[str]) -> list[str]:
    """Name blank and repeated columns as pandas does."""
    names = [name.strip() or f"Unnamed: {place}" for place, name in enumerate(header)]
    return [f"{name}.{seen}" if (seen := names[:place].count(name)) else name for place, name in enumerate(names)]


def columns_of(table: Table, rows: Sequence[Example], wanted: Wanted) -> list[Column]:
    """List the columns. One of whole records, such as {"intent": ..., "slots": ...}, gives one for each key."""
    columns = []
    for name in table.columns:
        values = table.values(name)
        found = (value for value in _bare(values, wanted) if not isinstance(value, str))
        objects = list(islice((one for one in found if isinstance(one, Mapping | list) and one), _RECORDS_TO_TELL_BY))
        if 2 * sum(_is_whole_record(value, rows[0], wanted) for value in objects) <= len(objects):
            columns.append(Column(name, rows, values))
            continue
        parsed, bare = map(structure_in, values), list(_bare(values, wanted))
        records = [{key_of(str(k)): v for k, v in own.items()} if isinstance(own, Mapping) else own for own in bare]
        unwrappings = sum(isinstance(new, Mapping) and new != old for new, old in zip(bare, parsed, strict=True))
        usual = {key for field in wanted.fields for key in field.column_names}
        for key in dict.fromkeys(key for record in records if isinstance(record, dict) for key in record):
            parts = [_part(record, key, usual) for record in records]
            columns.append(Column(f"{name}.{key}", rows, parts, holder=name, unwrappings=unwrappings * (key in usual)))
    return columns


def _bare(values: Iterable[Any], wanted: Wanted) -> Iterator[Any]:
    parsed = map(structure_in, values)
    return (unwrapped(value, ()) for value in parsed) if wanted.normalize else parsed


def _part(record: Any, key: str, usual: Container[str]) -> Any:
    """Take one key of a record.

    A reply that is no such record stays as it is, since as None it would be right wherever the gold is empty.
    """
    if isinstance(record, dict) and any(own in usual for own in record):
        return record.get(key)
    return record if key in usual else None


def _is_whole_record(value: Any, row: Example, wanted: Wanted) -> bool:
    if not isinstance(value, Mapping) or wanted.fields[0].fits(value, row):
        return False
    return any(key_of(str(key)) in field.column_names for key in value for field in wanted.fields)


# The layout of github.com/Tomiinek/MultiWOZ_Evaluation: for each dialogue, a list of its turns.


def is_by_dialogue(document: Mapping[str, Any], gold: Sequence[Example]) -> bool:
    return not {dialogue_name(row.context["dialogue"]) for row in gold}.isdisjoint(map(dialogue_name, document))


def read_dialogues(
    dialogues: Mapping[str, Any], file_name: str, gold: Sequence[Example], schema: Schema
) -> Iterator[tuple[str, Record]]:
    """Turn MultiWOZ_Evaluation's lists of turns into records.

    They get the task's slot names, and its way of writing yes, no and dontcare.
    """
    names = {dialogue_name(row.context["dialogue"]): row.context["dialogue"] for row in gold}
    slots = Names(schema.slots)
    for given, turns in dialogues.items():
        name = dialogue_name(given)
        if not isinstance(turns, list) or not all(isinstance(turn, Mapping) and "state" in turn for turn in turns):
            raise InputError(f"{file_name}, dialogue {given}: expected a list of turns, each an object with a 'state'.")
        if name == OFTEN_ABSENT and name not in names:
            warn(f"{name} is not in this task, so its predictions are not scored.")
            continue
        for number, turn in enumerate(turns):
            record = {"id": f"{names.get(name, given)}:{number}", "state": _state(turn["state"], slots, schema)}
            yield f"{file_name}, dialogue {given}", record


def _state(given: Any, slots: Names, schema: Schema) -> Any:
    if not isinstance(given, Mapping):
        return given
    domains = set(map(domain_of, schema.slots))
    return {
        slot: written_form(slot, value, schema) if isinstance(value, str) else value
        for key, slot, value in slots.slot_values(given)
        if not (key in domains and value is None)
    }
