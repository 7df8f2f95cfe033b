"""Label Studio's exports of a text project: JSON, and the flat JSON-MIN and CSV."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from pydantic import AliasChoices, Field

from dialoglue.data.assistants.export import Annotation, Export, Part, add_agreed, text_of
from dialoglue.data.formats.columns import USUAL_NAMES, Columns
from dialoglue.data.row import Located, Row, plain_name
from dialoglue.support.errors import InputError, located
from dialoglue.support.notices import inform
from dialoglue.types import Record

_FLAT_KEYS = {"annotation_id", "annotator"}
_BOOKKEEPING = {
    *_FLAT_KEYS,
    "id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "was_cancelled",
    "split",
    "domain",
}
_NAME = "Label Studio export"


class _Value(Part):
    start: int | str | None = None
    """In HTML, a path to an element."""
    end: int | str | None = None
    text: str | list[str] | None = None
    labels: Sequence[str] = ()
    choices: Sequence[str] = ()
    taxonomy: Sequence[list[str]] = ()


class _Result(Part):
    type: str = ""
    from_name: str = ""
    value: _Value = _Value()


class _Annotation(Part):
    result: list[_Result]
    is_skipped: bool | None = Field(False, validation_alias=AliasChoices("was_cancelled", "skipped"))
    ground_truth: bool | None = False


class _Task(Part):
    id: str | None = None
    data: Record
    annotations: Sequence[_Annotation] = Field((), validation_alias=AliasChoices("annotations", "completions"))
    predictions: Sequence[Any] = ()
    drafts: Sequence[Any] = ()


def fits(sample: Sequence[Record]) -> bool:
    return any(
        _is_flat(task) or (isinstance(task.get("data"), dict) and task.keys() & {"annotations", "completions"})
        for task in sample
    )


def fits_table(names: Sequence[str]) -> bool:
    return set(names) >= {*_FLAT_KEYS, "lead_time"}


def column_as_exported(name: str) -> str:
    """Spell one of Label Studio's columns as it does, whatever its case is now."""
    plain = re.sub(r"[\s_]+", "_", name.lower())
    usual = ("id", "text", "annotator", "annotation_id", "lead_time", "created_at", "updated_at")
    return plain if plain in usual else name


def _is_flat(row: Record) -> bool:
    """Tell whether a row is of a flat export.

    Older versions name no annotator, but no other tool gives a span a list of labels.
    """
    firsts = (cell[0] for cell in row.values() if isinstance(cell, list) and cell and isinstance(cell[0], dict))
    return row.keys() >= _FLAT_KEYS or any(first.keys() >= {"start", "end", "labels"} for first in firsts)


def read(file_name: object, records: Iterable[Located], columns: Columns) -> list[Row]:
    export = Export(file_name, _NAME)
    given = [(where, export.checked(Record, record, where)) for where, record in records]
    is_flat = any(_is_flat(record) for _, record in given)
    if is_flat:
        given = _nested(given, columns)
    tasks = [(where, export.checked(_Task, record, where)) for where, record in given]
    question = _question(export, [task for _, task in tasks], columns)
    texts = []
    for where, task in tasks:
        strings = [key for key, value in task.data.items() if isinstance(value, str)]
        if is_flat and strings == [question]:  # One column cannot be both the text and its label.
            strings = []
        one = text_of(where, task.data, columns, strings[0] if len(strings) == 1 else None)
        one.fields = ({"id": task.id} if task.id else {}) | one.fields
        done = [annotation for annotation in task.annotations if not annotation.is_skipped]
        export.unused["cancelled annotations"] += len(task.annotations) - len(done)
        export.unused["predictions"] += len(task.predictions)
        export.unused["drafts"] += len(task.drafts)
        with located(where):
            for annotation in [annotation for annotation in done if annotation.ground_truth] or done:
                one.annotations.append(_annotation(export, annotation.result, question))
        if done:
            texts.append(one)
        else:
            export.left_out["that nobody has annotated"].append(where)
    add_agreed(export, texts, columns.keep)
    return export.finish()


def _is_choice(result: _Result) -> bool:
    """Tell whether a result is a choice about the whole text. One with offsets is about a span."""
    return bool(result.value.choices or result.value.taxonomy) and result.value.start is None


def _question(export: Export, tasks: list[_Task], columns: Columns) -> str | None:
    """Find the name of the control that gives the intents."""
    results = (result for task in tasks for one in task.annotations if not one.is_skipped for result in one.result)
    names = list(dict.fromkeys(result.from_name for result in results if _is_choice(result)))
    wanted = [plain_name(columns.label)] if columns.label else USUAL_NAMES["label"]
    chosen = next((name for usual in wanted for name in names if plain_name(name) == usual), None)
    if chosen is None and (len(names) > 1 or columns.label):
        choices = ", ".join(map(repr, names)) or "there is none"
        raise InputError(
            f"{export.file_name}: it is not clear which set of choices holds the label: {choices}. "
            "Name it with `label_column=`."
        )
    if chosen is None and names:
        inform(f"{export.file_name}: taking the labels from {names[0]!r}.")
    export.unused_names["the choices"] = [name for name in names if chosen not in (None, name)]
    return next(iter(names), None) if chosen is None else chosen


def _annotation(export: Export, results: list[_Result], question: str | None) -> Annotation:
    labels, spans = [], []
    for result in results:
        value = result.value
        if _is_choice(result):
            if result.from_name == question:
                labels += [*value.choices, *map("/".join, value.taxonomy)]
        elif value.labels and isinstance(value.start, int) and isinstance(value.end, int):
            quoted = value.text if isinstance(value.text, str) else None
            spans += [{"slot": slot, "start": value.start, "end": value.end, "text": quoted} for slot in value.labels]
        elif value.labels and result.type == "labels" and None in (value.start, value.end):
            raise InputError(f"a span of {value.labels[0]} has no offsets. Mend it, or export the project again.")
        else:
            export.unused[f"results of the type {result.type or 'unknown'}"] += 1
    return Annotation(labels, spans)


def _nested(rows: list[Located], columns: Columns) -> list[Located]:
    """Turn the rows of a flat export into tasks.

    A flat export has a row for each annotation, with the task's data and each control's result side by side.
    """
    tasks: dict[object, Located] = {}
    are_numbered = any("annotation_id" in row for _, row in rows)
    for where, row in rows:
        keys = [key for key in row if key not in _BOOKKEEPING]
        places = Columns(text=columns.text).places(keys)
        text_key = keys[places["text"][0]] if places else None
        results = [result for key in keys if key != text_key for result in _results(key, row[key])]
        data = {key: row[key] for key in ([text_key, "split", "domain"] if text_key else keys) if key in row}
        task = {"id": row.get("id"), "data": data, "annotations": []}
        _, task = tasks.setdefault(str(row.get("id", where)), (where, task))
        if not are_numbered or row.get("annotation_id") not in (None, ""):
            task["annotations"].append({"result": results, "was_cancelled": row.get("was_cancelled") or False})
    return list(tasks.values())


def _results(name: str, cell: Any) -> list[Record]:
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    values = [part for part in (cell if isinstance(cell, list) else [cell]) if part and isinstance(part, str | dict)]
    return [{"from_name": name, "value": {"choices": [value]} if isinstance(value, str) else value} for value in values]
