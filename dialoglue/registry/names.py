"""The tasks behind a name: one in the registry, a card, a suite, or a user's data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from dialoglue.data.assistants.vocabulary import complete
from dialoglue.data.datasets import sgd
from dialoglue.data.folders import is_hub_id, task_folders
from dialoglue.data.formats.columns import Columns
from dialoglue.data.formats.hub import without_revision
from dialoglue.data.recognition import recognise
from dialoglue.data.row import Fault, Row, plain_name
from dialoglue.kinds import KINDS
from dialoglue.registry.cards import Card, Suite
from dialoglue.registry.destinations import note_files
from dialoglue.registry.tasks import TASK_PACKAGE, Task, TaskLike
from dialoglue.support.documents import Document, read_toml, shipped, validate
from dialoglue.support.errors import InputError, expect, located, unknown
from dialoglue.support.notices import inform
from dialoglue.types import Record, Schema


class _NamedColumns(Document):
    text: str = ""
    label: str | list[str] = ""
    domain: str = ""
    label_separator: str = ""
    language: str = ""
    markup: bool | None = None
    unused: list[str] = []
    keep: list[Fault] = []


def listed(names: TaskLike | Iterable[TaskLike]) -> list[TaskLike]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def load_task(name: TaskLike, *, text_column: str | None = None, label_column: str | None = None) -> Task:
    """Open a task. A registry task's rows are fetched only when they are needed.

    Args:
        name: A name in the registry, the path of a card or of data, or a Hub id.
        text_column: The column of your own data that holds the texts, if its name is not a usual one.
        label_column: The same for the labels.

    Examples:
        >>> dialoglue.load_task("demo-intents")
        <Task demo-intents: intent>
    """
    entry = open_entry(name, text_column, label_column)
    if isinstance(entry, Suite):
        raise InputError(f"{name} is a suite. Name one of its tasks: {', '.join(entry.tasks)}.")
    return entry


def load_tasks(names: TaskLike | Iterable[TaskLike], *, with_diagnostics: bool = False) -> list[Task]:
    """Open the tasks behind names of tasks and suites, each once."""
    tasks: dict[Path, Task] = {}
    for entry in map(open_entry, listed(names)):
        members: list[TaskLike] = [entry] if isinstance(entry, Task) else [*entry.tasks]
        if with_diagnostics and isinstance(entry, Suite):
            members += entry.diagnostics
        for task in map(load_task, members):
            tasks.setdefault(task.location, task)
    return list(tasks.values())


def suites_among(names: Sequence[TaskLike]) -> dict[str, list[Task]]:
    """Open the tasks of each suite that is in the registry or among these names."""
    named = [Path(name) for name in names if not isinstance(name, Task) and _is_document(Path(name))]
    paths = [path for path in (*shipped(TASK_PACKAGE).values(), *named) if "tasks" in read_toml(path)]
    return {path.stem: load_tasks(path) for path in paths}


def open_entry(name: TaskLike, text_column: str | None = None, label_column: str | None = None) -> Task | Suite:
    if isinstance(name, Task):
        if text_column or label_column:
            raise InputError(f"{name.name} is loaded already. Leave out `text_column=` and `label_column=`.")
        return name
    expect(str | PathLike, "a name, a path or a Task", task=name)
    if text_column and label_column and plain_name(text_column) == plain_name(label_column):
        raise InputError(f"`text_column=` and `label_column=` both name {text_column!r}. Give each its own column.")
    known, columns = shipped(TASK_PACKAGE), {"text": text_column, "label": label_column}
    path, named = known.get(str(name), Path(name)), {key: value for key, value in columns.items() if value}
    if _is_document(path):
        values = read_toml(path)
        if named:
            raise InputError(
                f"{name} has a card, which names its columns. Leave out `text_column=` and `label_column=`."
            )
        if "tasks" in values:
            return validate(Suite, values, str(path))
        values = _shared_files(values, path) | values
        task = _user_task(values, path) if "data" in values else Task(validate(Card, values, str(path)), path)
        note_files(task)
        return task
    if len(folders := task_folders(path)) > 1:
        return Suite(tasks=list(map(str, folders)))
    if not str(name) or not (path.exists() or is_hub_id(str(name))):
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"Cannot read {name}: there is no such file or folder.")
        raise unknown("task", str(name), known)
    task = _user_task({"data": str(name), "options": named}, path)
    note_files(task)
    return task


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


def _user_task(values: Mapping[str, Any], path: Path) -> Task:
    columns = validate(_NamedColumns, values.get("options", {}), f"{path}: options")
    with located(str(path)):
        if "kind" in values and str(values["kind"]) not in KINDS:
            raise unknown("kind", str(values["kind"]), KINDS)
    data = path
    if _is_document(path):
        beside = path.parent / str(values["data"])
        data = Path(values["data"]) if not beside.exists() and is_hub_id(str(values["data"])) else beside
    named = Columns(**columns.model_dump(exclude={"label_separator", "markup"}), frames="services" in values)
    kind, rows = recognise(data, named, values.get("kind"), columns.label_separator, columns.markup)
    vocabulary = complete(rows)
    if vocabulary.fallback and "out_of_scope" in KINDS[kind].card_keys and "out_of_scope" not in values:
        inform(f"{data}: taking the intent {vocabulary.fallback!r} as the out-of-scope label.")
        values = {**values, "out_of_scope": vocabulary.fallback}
    found = {} if "services" in values else sgd.card_keys(data, rows)
    task = Task(validate(Card, {**found, **values, "kind": kind}, str(path)), path, rows)
    task.vocabulary = vocabulary
    if not path.exists():  # A revision such as refs/pr/1 would be taken for the file's name.
        task.name = Path(without_revision(path.as_posix())).stem
    return task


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
    wider.name, wider.vocabulary = task.name, task.vocabulary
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
