"""The tasks behind a name: one in the registry, a card, a suite, or a user's data in files or in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

from dialoglue.data import schema_files
from dialoglue.data.assistants.vocabulary import complete
from dialoglue.data.containers import is_container
from dialoglue.data.datasets import sgd
from dialoglue.data.folders import data_entries, is_hub_id, sheets_in, task_folders
from dialoglue.data.formats.columns import Columns
from dialoglue.data.formats.hub import without_revision
from dialoglue.data.formats.label_sheets import is_sheet
from dialoglue.data.memory import Data, InMemory, Labelled, is_one_task
from dialoglue.data.recognition import Recognised, recognise
from dialoglue.data.row import Fault, Row, plain_name
from dialoglue.kinds import KINDS
from dialoglue.registry.cards import Card, Suite
from dialoglue.registry.destinations import note_files
from dialoglue.registry.picked import with_picked
from dialoglue.registry.tasks import TASK_PACKAGE, Origin, Task, TaskLike
from dialoglue.support.documents import Document, read_toml, shipped, validate
from dialoglue.support.errors import InputError, expect, first_few, located, unknown
from dialoglue.support.files import list_digest
from dialoglue.support.garbage import collector_paused
from dialoglue.support.notices import inform
from dialoglue.types import Record, Schema


class _NamedColumns(Document):
    text: str = ""
    label: str | list[str] = ""
    domain: str = ""
    label_separator: str = ""
    language: str = ""
    markup: bool | None = None
    slots: str | list[str] = []
    unused: list[str] = []
    keep: list[Fault] = []


def listed(names: TaskLike | Iterable[TaskLike]) -> list[TaskLike]:
    """List one task or several. Data in memory is read here, once."""
    given: Any = list(names) if isinstance(names, Iterator) else names
    each = list(given) if is_container(given) and not is_one_task(given) else [given]
    return [load_task(name) if is_in_memory(name) else name for name in each]


def is_in_memory(name: object) -> TypeGuard[Data]:
    return is_container(name) or isinstance(name, InMemory | Labelled)


def load_task(
    name: TaskLike,
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    card: Mapping[str, Any] | None = None,
    task_name: str | None = None,
) -> Task:
    """Open a task. A built-in task's rows are downloaded only when they are needed.

    Args:
        name: A built-in task's name, the path of a card or of data, or a Hub id. It may also be the data itself
            (records, a data frame, a `Dataset`, a tuple of texts and labels, or a dict of those by split) or a schema
            (a list of tools, or a dict of a card's keys). In a list, any of these may be followed by files from
            `discover` that you have labelled.
        text_column: The column that holds the texts, if it is not recognised by its name.
        label_column: The column that holds the labels, likewise.
        card: Keys of a card for your data, such as `{"kind": "multilabel"}`.
        task_name: The name of data in memory, for runs and tables. The default is a digest of its rows.

    Examples:
        >>> dialoglue.load_task("demo-intents")
        <Task demo-intents: intent>
        >>> dialoglue.load_task([{"text": "Fly to [Bern](city)"}], task_name="trips")
        <Task trips: slots>
    """
    expect(Mapping, "a dict of a card's keys", card=card)
    expect(str, "a name", task_name=task_name)
    if isinstance(name, list) and len(name) > 1 and all(map(_is_sheet_name, name[1:])):
        task = load_task(name[0], text_column=text_column, label_column=label_column, card=card, task_name=task_name)
        return with_picked(task, list(map(Path, name[1:])))
    if task_name is not None and not (is_in_memory(name) and task_name.strip(". ")):
        raise InputError(
            "`task_name` must be a name, and is only for data in memory. Any other task is named after its file."
        )
    if _is_schema_card(name) or schema_files.are_tools(name):
        return _schema_in_memory(name, card or {}, task_name)
    if is_in_memory(name):
        data = name if isinstance(name, InMemory) else InMemory(name)
        return _task_in_memory(data, _with_columns(card, text_column, label_column), task_name)
    entry = open_entry(name, text_column, label_column, card)
    if isinstance(entry, Suite):
        raise InputError(f"{name} is a suite. Name one of its tasks: {', '.join(entry.tasks)}.")
    return entry


def _is_sheet_name(name: object) -> TypeGuard[str | PathLike[str]]:
    return isinstance(name, str | PathLike) and is_sheet(Path(name))


def load_tasks(names: TaskLike | Iterable[TaskLike], *, with_diagnostics: bool = False) -> list[Task]:
    """Open the tasks behind names of tasks and suites, each once. A sheet of `discover` joins the task before it."""
    given: list[tuple[TaskLike, list[Path]]] = []
    for name in listed(names):
        if given and _is_sheet_name(name):
            given[-1][1].append(Path(name))
        else:
            given.append((name, []))
    tasks: dict[Path, Task] = {}
    for name, sheets in given:
        entry = with_picked(load_task(name), sheets) if sheets else open_entry(name)
        members: list[TaskLike] = [entry] if isinstance(entry, Task) else [*entry.tasks]
        if with_diagnostics and isinstance(entry, Suite):
            members += entry.diagnostics
        for task in map(load_task, members):
            tasks.setdefault(task.location, task)
    return list(tasks.values())


def suites_among(names: Sequence[TaskLike]) -> dict[str, list[Task]]:
    """Open the tasks of each suite that is in the registry or among these names."""
    named = [Path(name) for name in names if isinstance(name, str | PathLike) and _is_document(Path(name))]
    paths = [path for path in (*shipped(TASK_PACKAGE).values(), *named) if "tasks" in read_toml(path)]
    return {path.stem: load_tasks(path) for path in paths}


def open_entry(
    name: TaskLike,
    text_column: str | None = None,
    label_column: str | None = None,
    card: Mapping[str, Any] | None = None,
) -> Task | Suite:
    """Open the task or the suite behind a name or a path."""
    if card and isinstance(name, Task):
        raise InputError(f"{name.name} is loaded already. Leave out `card`.")
    if isinstance(name, Task):
        if text_column or label_column:
            raise InputError(f"{name.name} is loaded already. Leave out `text_column=` and `label_column=`.")
        return name
    if not isinstance(name, str | PathLike):
        raise InputError(f"The task must be a name, a path, a Task or data in memory, not {name!r:.60}.")
    known, keys = shipped(TASK_PACKAGE), _with_columns(card, text_column, label_column)
    path = known.get(str(name), Path(name))
    if (beside := _card_in(path)) and not data_entries(path):
        path = beside
    if _is_document(path):
        values = read_toml(path)
        if card:
            raise InputError(f"{name} has a card of its own. Leave out `card`.")
        if text_column or label_column:
            raise InputError(
                f"{name} has a card, which names its columns. Leave out `text_column=` and `label_column=`."
            )
        if "tasks" in values:
            return validate(Suite, values, str(path))
        values = _shared_files(values, path) | values
        task = _user_task(values, path) if "data" in values else Task(_card(values, path, str(path)), path)
        note_files(task)
        return task
    if len(folders := task_folders(path)) > 1:
        return Suite(tasks=list(map(str, folders)))
    if not str(name) or not (path.exists() or is_hub_id(str(name))):
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"Cannot read {name}: there is no such file or folder.")
        raise unknown("task", str(name), known)
    if beside:
        inform(f"{path}: taking the schema from {beside.name}.")
        own = read_toml(beside)
        if "schema_file" in own:
            own["schema_file"] = str(path / str(own["schema_file"]))
        keys = own | keys | {"options": own.get("options", {}) | keys["options"]}
    task = _user_task(keys | {"data": str(name)}, path)
    note_files(task)
    return task


def _card_in(folder: Path) -> Path | None:
    """Find the card in a folder that has a schema and names no rows, and so is the schema of the rows beside it."""
    found = []
    for path in sorted(filter(_is_document, folder.iterdir())) if folder.is_dir() else ():
        with suppress(InputError):  # Another program's file may be there too.
            if _is_schema_card(read_toml(path)):
                found.append(path)
    if len(found) > 1:
        raise InputError(f"{folder} has the schemas {first_few([path.name for path in found])}. Keep one there.")
    return next(iter(found), None)


def _is_schema_card(values: object) -> TypeGuard[Mapping[str, Any]]:
    if not isinstance(values, Mapping) or values.keys() & {"data", "splits"}:
        return False
    has_names = any(isinstance(values.get(key), Mapping | list) for key in ("descriptions", "slots"))
    return isinstance(values.get("schema_file"), str) or (has_names and isinstance(values.get("kind"), str))


def _with_columns(card: Mapping[str, Any] | None, text_column: str | None, label_column: str | None) -> Record:
    """Give the keys of the card that these arguments stand for. A frame without a header numbers its columns."""
    text_column, label_column = (None if name is None else str(name) for name in (text_column, label_column))
    if text_column and label_column and plain_name(text_column) == plain_name(label_column):
        raise InputError(f"`text_column=` and `label_column=` both name {text_column!r}. Give each its own column.")
    keys, columns = dict(card or {}), {"text": text_column, "label": label_column}
    expect(Mapping, "a dict", options=keys.get("options"))
    return keys | {"options": {**keys.get("options", {}), **{key: name for key, name in columns.items() if name}}}


def _shared_files(values: Mapping[str, Any], path: Path) -> dict[str, Any]:
    if "files_of" not in values:
        return {}
    known = shipped(TASK_PACKAGE)
    with located(str(path)):
        if str(values["files_of"]) not in known:
            raise unknown("task for files_of", str(values["files_of"]), known)
    other = read_toml(known[values["files_of"]])
    return {key: other[key] for key in ("base_url", "checksums") if key in other}


def _is_document(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


@collector_paused()
def _user_task(values: Mapping[str, Any], path: Path) -> Task:
    data = path
    if _is_document(path):
        beside = path.parent / str(values["data"])
        data = Path(values["data"]) if not beside.exists() and is_hub_id(str(values["data"])) else beside
    sheets = sheets_in(data) if data.is_dir() else []
    if schema := _schema_alone(data):
        keys = {key: value for key, value in values.items() if key != "data"}
        return with_picked(Task(_card(keys, path, str(path), schema), path), sheets)
    kind, rows, held_out, in_order = _recognised(data, values, str(path))
    vocabulary = complete(rows)
    if vocabulary.fallback and "out_of_scope" in KINDS[kind].card_keys and "out_of_scope" not in values:
        inform(f"{data}: taking the intent {vocabulary.fallback!r} as the out-of-scope label.")
        values = {**values, "out_of_scope": vocabulary.fallback}
    found = {} if "services" in values else sgd.card_keys(data, rows)
    schema = None if rows["train"] or "services" in found else schema_files.schema_in(data)
    task = Task(_card({**found, **values, "kind": kind}, path, str(path), schema), path, rows)
    task.vocabulary, task.origin = vocabulary, Origin(held_out, in_order)
    if not path.exists():  # A revision such as refs/pr/1 would be taken for the file's name.
        task.name = Path(without_revision(path.as_posix())).stem
    return with_picked(task, sheets)


def _schema_alone(data: Path) -> Path | None:
    """Find the schema that a path is, or that is all its folder holds."""
    if not data.is_dir():
        return data if schema_files.is_schema(data) else None
    entries = data_entries(data)
    return schema_files.schema_in(data) if len(entries) == 1 and entries[0].is_file() else None


def _card(values: Mapping[str, Any], path: Path, where: str, schema: Path | None = None) -> Card:
    """Validate a card's keys, over those of its `schema_file`, or else of the schema that came with its data."""
    if "schema_file" in values:
        schema = (path.parent if _is_document(path) else Path()) / str(values["schema_file"])
    if schema is None:
        return validate(Card, values, where)
    return validate(Card, _over(schema_files.card_keys(schema, _kind_in(values)), values), where)


def _kind_in(values: Mapping[str, Any]) -> str | None:
    return str(values["kind"]) if "kind" in values else None


def _over(keys: Mapping[str, Any], values: Mapping[str, Any]) -> Record:
    """Lay a card's values over a schema's keys. Their tables are joined."""
    tables = (key for key in values if isinstance(keys.get(key), dict) and isinstance(values[key], dict))
    return {**keys, **values} | {key: keys[key] | values[key] for key in tables}


def _schema_in_memory(given: Any, values: Mapping[str, Any], name: str | None) -> Task:
    """Make a task with no rows of a card's keys or of tools. Its location is a digest, as that of any data is."""
    keys = given if _is_schema_card(given) else schema_files.keys_of_tools(given, _kind_in(values))
    card = _card(_over(keys, values), Path(), "The schema")
    key = list_digest([name, repr(dict(card))])
    task = Task(card, Path(f"schema-{key[:12]}"))
    task.name, task.origin = name or task.name, Origin(is_in_memory=True)
    return task


def _task_in_memory(data: InMemory, given: Record, name: str | None) -> Task:
    """Read data in memory. Its location is a digest of its rows and its card, so only equal data is the same task."""
    values = {"data": str(data), **data.card, **given, "options": data.card.get("options", {}) | given["options"]}
    kind, rows, held_out, in_order = _recognised(data, values, "`card`")
    labels = (row.record.get("label") for part in rows.values() for row in part)
    if "out_of_scope" not in given and values.get("out_of_scope") not in labels:  # Its rows were filtered out.
        values.pop("out_of_scope", None)
    vocabulary, card = complete(rows), _card(values | {"kind": kind}, Path(), "`card`")
    records = (f"{split} {sorted(row.record.items())}" for split, part in rows.items() for row in part)
    key = list_digest(chain([name, card.model_dump_json()], records))
    task = Task(card, Path(f"data-{key[:12]}"), rows)
    task.name, task.vocabulary = name or task.name, vocabulary
    if data.is_only_scored and not rows["train"]:
        task.schema_split = "test"
    class_names = data.class_names(given["options"].get("label"))
    task.origin = Origin(
        held_out,
        in_order,
        is_in_memory=True,
        is_only_scored=data.is_only_scored,
        class_names=class_names,
        index=data.index,
    )
    return task


def _recognised(data: Path | InMemory, values: Mapping[str, Any], card_name: str) -> Recognised:
    """Read a user's data as the keys of its card say."""
    columns = validate(_NamedColumns, values.get("options", {}), f"{card_name}: options")
    with located(card_name):
        if "kind" in values and str(values["kind"]) not in KINDS:
            raise unknown("kind", str(values["kind"]), KINDS)
    named = Columns(**columns.model_dump(exclude={"label_separator", "markup"}), frames="services" in values)
    return recognise(data, named, values.get("kind"), columns.label_separator, columns.markup)


def may_be_widened(task: Task) -> bool:
    return task.loader.given is not None and task.location.suffix.lower() != ".toml"


def widened_for(task: Task, model: Schema) -> Task:
    """Give the task as one of the model's kind, with the same splits.

    It is the task itself if that has a card, or is no part of the model's kind.
    """
    kind, given = KINDS[model.kind], task.loader.given or {}
    if kind is task.kind or not may_be_widened(task):
        return task
    every_row = task.kind.schema([row for split in given for row in task.as_written(split)])
    found = replace(every_row, out_of_scope=task.card.out_of_scope)
    splits: dict[str, list[Row]] = {split: [] for split in given}
    for split, rows in given.items():
        for row in rows:
            if (record := _widened(row.record, found, model)) is None:
                return task
            splits[split].append(replace(row, record=record))
    outside = found.out_of_scope if "out_of_scope" in kind.card_keys else None
    card = task.card.model_copy(update={"kind": kind.name, "out_of_scope": outside})
    wider = Task(card, task.loader.card_path, splits)
    wider.name, wider.vocabulary, wider.origin = task.name, task.vocabulary, task.origin
    inform(f"Reading {task.name} as {kind.name}, which is the model's kind.")
    return wider


def _widened(record: Record, found: Schema, wanted: Schema) -> Record | None:
    """Rewrite a record that was taken for a simpler kind as one for a model of the `wanted` schema, if it can be."""
    if wanted.kind == "slots" and found.kind == "intent" and wanted.labels:
        return {**record, "spans": []}
    if wanted.kind == "multilabel" and found.kind in ("intent", "slots") and found.labels:
        rest = {key: value for key, value in record.items() if key != "label"}
        return rest | {"labels": [] if record.get("label") in (None, found.out_of_scope) else [record["label"]]}
    return None
