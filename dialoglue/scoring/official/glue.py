"""The zip files that the leaderboards of GLUE and SuperGLUE take."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dialoglue.kinds.choice import chosen
from dialoglue.metrics.measures import finite_number
from dialoglue.predictions.records import stored_predictions
from dialoglue.predictions.rows import Predictions
from dialoglue.registry.tasks import Task
from dialoglue.support.errors import InputError, counted
from dialoglue.support.files import atomic
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record

Entries = list[tuple[Example, str]]
_SIMILARITIES = 0.0, 5.0
"""GLUE's server refuses a score outside them."""
_FILES = {
    "cola": "CoLA",
    "sst2": "SST-2",
    "stsb": "STS-B",
    "boolq": "BoolQ",
    "multirc": "MultiRC",
    "record": "ReCoRD",
    "superglue-rte": "RTE",
    "wic": "WiC",
    "ax-b": "AX-b",
    "ax-g": "AX-g",
}
"""Any other task's file has its name in capitals."""
_SUBSETS = {"": "", "matched": "-m", "mismatched": "-mm"}


def write_zip(suite: str, predictions: Mapping[Task, Predictions], path: Path) -> None:
    files: dict[str, list[str]] = {}
    for task, given in predictions.items():
        files |= ZIPPED[suite].files(_FILES.get(task.name, task.name.upper()), _entries(task, given))
    with atomic(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, lines in files.items():
            archive.writestr(name, "".join(f"{line}\n" for line in lines))


def _entries(task: Task, predictions: Predictions) -> Entries:
    rows, entries = task.split("test"), []
    if len(rows) != (official := task.card.splits["test"].rows):
        warn(f"{task.name} has {counted(len(rows), 'test row')}, and the leaderboard wants {official:,}.")
    for row, record in zip(rows, stored_predictions(task, rows, predictions), strict=True):
        given = (record or {}).get(task.kind.target_field)
        if (entry := _entry(given, row, task)) is None:
            raise InputError(f"{task.name}, {row.id}: the leaderboard would not take the prediction {given!r:.60}.")
        entries.append((row, entry))
    return entries


def _entry(value: Any, row: Example, task: Task) -> str | None:
    """Write a prediction as the leaderboards take it, or give None if they would not."""
    if task.kind.name == "regression":
        number = finite_number(value)
        return None if number is None else f"{min(max(number, _SIMILARITIES[0]), _SIMILARITIES[1]):.3f}"
    if task.kind.name == "choice":
        choice = chosen(value, row.context["choices"])
        return choice if choice in row.context["choices"] else None
    return task.schema.label_for(value)


def _tables(name: str, entries: Entries) -> dict[str, list[str]]:
    files: dict[str, list[str]] = defaultdict(lambda: ["index\tprediction"])
    for row, entry in entries:
        lines = files[f"{name}{_SUBSETS[row.context.get('subset', '')]}.tsv"]
        lines.append(f"{len(lines) - 1}\t{entry}")
    return files


def _json_lines(name: str, entries: Entries) -> dict[str, list[str]]:
    if name == "MultiRC":
        records = _by_passage(entries)
    else:
        records = [{"idx": _indices(row)[0], "label": _spelt(name, row, entry)} for row, entry in entries]
    return {f"{name}.jsonl": list(map(json.dumps, records))}


def _spelt(name: str, row: Example, entry: str) -> str | int:
    if name == "COPA":
        return row.context["choices"].index(entry)
    return entry.title() if name == "WSC" else entry


def _by_passage(entries: Entries) -> list[Record]:
    passages: dict[int, dict[int, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for row, label in entries:
        passage, question, answer = _indices(row)
        passages[passage][question].append({"idx": answer, "label": int(label)})
    return [
        {"idx": idx, "passage": {"questions": [{"idx": key, "answers": own} for key, own in questions.items()]}}
        for idx, questions in passages.items()
    ]


def _indices(row: Example) -> list[int]:
    """Give the published indices, which follow the split's name in an id."""
    return list(map(int, row.id.split("-")[1:]))


class Layout(NamedTuple):
    files: Callable[[str, Entries], dict[str, list[str]]]
    inference: str
    """The task whose model predicts the diagnostics."""


ZIPPED = {"glue": Layout(_tables, "mnli"), "superglue": Layout(_json_lines, "superglue-rte")}
