"""Matching predictions to gold rows by id."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dialoglue.errors import InputError, counted, first_few
from dialoglue.examples import Example, Record
from dialoglue.files import StrPath, read_json_lines

Predictions = StrPath | Iterable[Mapping[str, Any]]
PREDICTIONS_FILE = "predictions.jsonl"


def align(gold: Sequence[Example], predictions: Predictions, field: str) -> list[Record]:
    """One prediction for each gold row, in the gold's order. Anything else is an error."""
    by_id: dict[str, Record] = {}
    repeated: dict[str, None] = {}
    for where, record in _located(predictions):
        for key in ("id", field):
            if key not in record:
                raise InputError(
                    f"{where}: the field {key!r} is missing (found: {first_few(list(map(str, record))) or 'none'}). "
                    f"A prediction needs 'id' and {field!r}."
                )
        row_id = str(record["id"])
        if row_id in by_id:
            repeated[row_id] = None
        by_id[row_id] = dict(record)

    expected = {example.id for example in gold}
    faults = {
        "missing": [example.id for example in gold if example.id not in by_id],
        "repeated": list(repeated),
        "unknown": [row_id for row_id in by_id if row_id not in expected],
    }
    found = [f"{counted(len(ids), f'{fault} id')} ({first_few(ids)})" for fault, ids in faults.items() if ids]
    if found:
        source = predictions if isinstance(predictions, str | os.PathLike) else "The predictions"
        raise InputError(
            f"{source}: {'; '.join(found)}. Give one prediction for each row that `export` writes "
            "with the same --split, setting, --seed and --limit."
        )
    return [by_id[example.id] for example in gold]


def _located(predictions: Predictions) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if isinstance(predictions, str | os.PathLike):
        path = Path(predictions)
        yield from read_json_lines(path / PREDICTIONS_FILE if path.is_dir() else path)
        return
    for number, record in enumerate(predictions, 1):
        if not isinstance(record, Mapping):
            raise InputError(f"Prediction {number} must be a dict with an id and the answer, not {record!r:.60}.")
        yield f"Prediction {number}", record
