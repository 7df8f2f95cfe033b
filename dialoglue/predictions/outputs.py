"""Predictions beside the columns of the file that they were made from. No column of the user's is lost."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from dialoglue.data.formats.columns import USUAL_NAMES
from dialoglue.data.row import Shown, plain_name
from dialoglue.data.unlabelled import Cells
from dialoglue.kinds import Kind
from dialoglue.kinds.replies import structure_in
from dialoglue.predictions.column_names import is_predicted
from dialoglue.types import Example, Record

_TARGETS = ("label", "labels", "spans", "parse", "state", "intents", "score", "answer", "tool_calls")
_GOLD = {*_TARGETS, *USUAL_NAMES["label"], *USUAL_NAMES["parse"], "tags", "ner_tags", "slots", "slot_tags", "entities"}


def as_records(predictions: Sequence[Record], inputs: Sequence[Cells]) -> list[Record]:
    """Add the user's other columns to each record. One that has the name of a record's key gets `input_` before it."""
    rows = list(map(_by_name, inputs))
    pairs = list(zip(predictions, rows, strict=True))
    theirs = _names(rows)
    ours = {plain_name(key): key for key in _names(predictions)}
    taken, names = {*ours, *map(plain_name, theirs)}, {}
    for name in theirs:
        if (key := ours.get(plain_name(name))) is None:
            names[name] = name
        elif key in _TARGETS or not all(_repeats(row.get(name), record.get(key)) for record, row in pairs):
            names[name] = _free(f"input_{name}", taken)
    copied = _to_be_marked(predictions, rows, names)
    marked = {key: _free(f"predicted_{key}", taken) for key in copied}
    return [
        record
        | {names[name]: row[name] for name in row if name in names}
        | {name: record.get(key) for key, name in marked.items()}
        for record, row in pairs
    ]


def _to_be_marked(predictions: Sequence[Record], rows: Sequence[Record], columns: Collection[str]) -> list[str]:
    """List the targets that need `predicted_` before them, for `score` to tell them from these columns of the user's.

    Labels need it only beside another model's, if their ranking marks them.
    """
    keys = _names(predictions)
    targets = [key for key in keys if key in _TARGETS or (key == "requested" and "state" in keys)]
    texts = [record.get("text") for record in predictions]
    others = [name for name in columns if [row.get(name) for row in rows] != texts]
    is_ranked = set(targets) <= {"label", "labels"} and any(record.get("ranking") for record in predictions)
    if is_ranked:
        others = list(filter(is_predicted, others))
    return targets if others else []


def _repeats(given: object, read: object) -> bool:
    """Tell whether a record's id, text or context says all that the cell does."""
    return given in (None, "") or structure_in(given) == read or str(given).strip() == str(read).strip()


def as_table(
    predictions: Sequence[Record], inputs: Sequence[Cells], examples: Sequence[Example], kind: Kind
) -> list[Record]:
    """Add the model's columns to the user's rows. Beside a column for the gold, they are marked `predicted_`."""
    rows = list(map(_by_name, inputs))
    theirs = set(map(plain_name, _names(rows)))
    context = {key for example in examples for key in kind.write(example)}
    # Spans count in the text as it was read, which is without any markup.
    has_text = all(example.text in row.values() for example, row in zip(examples, rows, strict=True))
    leading = {"id": "id"} if "id" not in theirs else {}
    if not has_text:
        leading["text"] = "plain_text" if "text" in theirs else "text"
    beside = [name for name in _names(rows) if plain_name(name) not in context]
    marked = _to_be_marked(predictions, rows, beside)
    own = {}
    for key in _names(predictions):
        if key not in context:
            has_gold = key in _TARGETS and not theirs.isdisjoint(_GOLD)
            is_marked = key in theirs or has_gold or key in marked
            own[key] = _free(f"predicted_{key}", theirs) if is_marked else key
    return [
        {_free(name, theirs): record[key] for key, name in leading.items()}
        | row
        | {name: record.get(key) for key, name in own.items()}
        for record, row in zip(predictions, rows, strict=True)
    ]


def _by_name(cells: Cells) -> Record:
    """Give blank and repeated columns a name of their own."""
    row: Record = {}
    for number, (name, value) in enumerate(cells, 1):
        row[_free(name if name.strip() else f"column_{number}", row)] = _as_stored(value)
    return row


def _as_stored(cell: Any) -> Any:
    """Give a sheet's number as a number, unless its format is part of it, as in 007."""
    if isinstance(cell, Shown) and cell == cell.exact:
        with suppress(ValueError):
            return int(cell) if cell.lstrip("-").isdigit() else float(cell)
    if isinstance(cell, float) and math.isnan(cell):  # A data frame's empty cell, which JSON cannot hold.
        return None
    return str(cell) if isinstance(cell, str) else cell


def _names(records: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def _free(name: str, taken: Collection[str]) -> str:
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free
