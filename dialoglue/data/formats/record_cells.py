"""The fields of our own records in a table, whose cells hold lists and objects as JSON."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from dialoglue.data.row import plain_name
from dialoglue.types import Record

_SHAPES: dict[str, type] = {
    **dict.fromkeys(("spans", "requested", "choices", "other_answers", "services"), list),
    **dict.fromkeys(("state", "intents"), dict),
}


def record_places(
    header: Sequence[object],
    places: Mapping[str, Sequence[int]],
    values: Callable[[int], Iterable[object]],
    *,
    with_frames: bool,
) -> dict[str, list[int]]:
    """Find the columns that hold such fields. A name alone is not enough: a ticket has a `state` too."""
    used = {place for group in places.values() for place in group}
    free = {name: place for place, name in enumerate(map(plain_name, header)) if place not in used}

    def has_shape(name: str) -> bool:
        cells = (cell for cell in values(free[name]) if str(cell).strip())
        return isinstance(_structure(name, next(cells, "")), _SHAPES[name])

    found = [name for name in _SHAPES if name in free and has_shape(name)]
    if "dialogue" in places and ("state" in found or "label" not in places):
        found += ["turn", "system"]
    if "choices" in found and not places.keys() & {"label", "parse"}:
        found += ["question", "answer"]
    else:
        found = [name for name in found if name not in ("choices", "other_answers")]
    if with_frames and "services" in found:
        found.append("wording")
    else:
        found = [name for name in found if name not in ("services", "intents")]
    return {name: [free[name]] for name in found if name in free}


def decoded(record: Mapping[str, Any]) -> Record:
    """Turn those cells into their values. An empty one is no value."""
    fields = {key: _structure(key, value) if key in _SHAPES else value for key, value in record.items()}
    if isinstance(turn := fields.get("turn"), str) and turn.strip().isdecimal():
        fields["turn"] = int(turn)
    optional = (*_SHAPES, "turn", "wording", "question")
    return {key: value for key, value in fields.items() if key not in optional or value != ""}


def _structure(name: str, cell: Any) -> Any:
    if isinstance(cell, str):
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(cell), _SHAPES[name]):
                return value
    return cell
