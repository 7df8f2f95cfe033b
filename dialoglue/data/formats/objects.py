"""Records under a user's own keys, as JSON and the `datasets` library hold them."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import Any

from dialoglue.data.formats import chat_logs
from dialoglue.data.formats.annotations import parse_cells
from dialoglue.data.formats.columns import OWN_ID, Columns, Places
from dialoglue.data.row import Row, numbered, plain_name
from dialoglue.kinds.base import label_text
from dialoglue.support.errors import InputError
from dialoglue.support.notices import inform
from dialoglue.types import Record

NAME_COLUMNS = "Name them with `text_column=` and `label_column=`."
_OUR_FIELDS = ("spans", "requested", "state", "dialogue", "turn")
_FRAME_FIELDS = ("services", "intents", "wording")
_CHOICE_FIELDS = ("choices", "question", "answer", "other_answers")
_MOST_ANNOUNCED = 5
JSON_FIELDS: dict[str, type] = {
    **dict.fromkeys(("spans", "requested", "choices", "other_answers", "services"), list),
    **dict.fromkeys(("state", "intents"), dict),
}
"""The fields of our own records that a cell may hold as JSON."""
ENCODED_FIELDS = frozenset([*JSON_FIELDS, "turn", "wording", "question"])
"""Those that `decoded` may change."""


def read_objects(file_name: object, objects: Iterable[tuple[str, Any]], columns: Columns) -> Iterator[Row]:
    """Read records under a user's keys. Objects with the same keys share one choice of columns."""
    objects = list(objects)
    for where, given in objects:
        if not isinstance(given, (dict, Mapping)):
            raise InputError(f"{where}: expected an object with a text and its label, not {given!r:.60}.")
    if chat_logs.fits(objects, columns):
        yield from chat_logs.read(file_name, objects, columns)
        return
    chosen: dict[tuple[str, ...], dict[str, str]] = {}
    column = cache(lambda key: [given[key] for _, given in objects if key in given])
    sampled = _sampled_keys(file_name, objects, columns) if columns.labelled else {}
    rows = []
    for where, given in objects:
        if (keys := tuple(given)) not in chosen:
            announces = len(chosen) < _MOST_ANNOUNCED and not any(set(keys) <= set(seen) for seen in chosen)
            place = where if chosen else file_name
            chosen[keys] = _keys_by_field(place, keys, columns, column, sampled, announces=announces)
        row = _row(where, given, chosen[keys], labelled=columns.labelled)
        rows.append(row)
        if columns.frames and "services" in row.record:  # Without `intents`, a state would be taken as a plain one.
            row.record.setdefault("intents", {})
    names = {field: key for keys in chosen.values() for field, key in keys.items()}
    yield from parse_cells(file_name, rows, names, columns)


def _row(where: str, given: Mapping[str, Any], keys: Mapping[str, str], *, labelled: bool) -> Row:
    record = {}
    for field, key in keys.items():
        if (value := given[key]) is not None or field == "label_text":
            record[field] = value
    if not ENCODED_FIELDS.isdisjoint(record):
        record = decoded(record)
        if "state" in record and "turn" not in record and not isinstance(record["state"], Mapping):
            del record["state"]  # A ticket's state is none of ours.
    if not isinstance(record.get("label", ""), str):
        record["label"] = label_text(record["label"])
    return Row(where, record) if labelled else Row(where, record, columns=list(given.items()))


def _places(keys: Sequence[str], columns: Columns) -> Places:
    """Find the fields that the keys' names alone tell. There are none without the text."""
    if not (places := columns.places(keys)):
        return {}
    has_choices = "choices" in keys and not places.keys() & {"label", "parse"}
    our_fields = set(_OUR_FIELDS)
    if columns.frames or not columns.labelled:
        our_fields.update(_FRAME_FIELDS)
    for place, name in enumerate(map(plain_name, keys)):
        if (
            name in our_fields
            or (name in _CHOICE_FIELDS and has_choices and places["text"] != [place])
            or (name == "system" and columns.is_system_turn(place, places))
        ):
            places[name] = [place]
    return places


def _sampled_keys(file_name: object, objects: Sequence[tuple[str, Any]], columns: Columns) -> dict[str, str]:
    """Give by their fields the keys that a sample of the values tells, such as that of the slots, once for all rows."""
    keys = list(dict.fromkeys(chain.from_iterable(map(itemgetter(1), objects))))
    if not (places := _places(keys, columns)):
        return {}

    def values(place: int) -> Iterator[Any]:
        return (given.get(keys[place]) for _, given in objects)

    found = columns.with_slots(file_name, keys, places, values)
    found |= columns.own_ids(keys, found, values)
    return {field: keys[group[0]] for field, group in found.items() if group != places.get(field)}


def _keys_by_field(
    file_name: object,
    keys: tuple[str, ...],
    columns: Columns,
    column: Callable[[str], list[Any]],
    sampled: Mapping[str, str],
    *,
    announces: bool,
) -> dict[str, str]:
    if not (places := _places(keys, columns)):
        raise InputError(
            f"{file_name}: the text or a named column is not among the keys {', '.join(map(repr, keys))}. "
            f"{NAME_COLUMNS}"
        )
    own_ids = {field: key for field, key in sampled.items() if key in keys and field.startswith(OWN_ID)}
    found = {field: [keys.index(key)] for field, key in sampled.items() if key in keys and field not in own_ids}
    if places.get("label") in found.values():
        del places["label"]
    places |= found
    if announces and "services" not in places and {"state", "services", "intents"} <= set(map(plain_name, keys)):
        inform(
            f"{file_name}: reading only the slot values of each state. "
            "For SGD's frames and metrics, name a schema as `services` in a card."
        )
    places = columns.by_content(file_name, keys, places, lambda place: column(keys[place]), warns=announces)
    if announces:
        columns.announce(file_name, keys, places)
    return {field: keys[place] for field, (place, *_) in places.items()} | own_ids


def read_list(file_name: object, entries: list[Any], columns: Columns) -> Iterator[Row]:
    """Read objects, [text, label] pairs, or lists under a header. Inputs may be bare texts."""
    header: list[Any] = ["text", "label"]
    if entries and isinstance(entries[0], list) and _is_header(entries[0], columns):
        header, entries = list(map(str, entries[0])), entries[1:]

    def as_object(entry: Any) -> Any:
        if isinstance(entry, str) and not columns.labelled:
            return {"text": entry}
        return dict(zip(header, entry, strict=True)) if isinstance(entry, list) and len(entry) == len(header) else entry

    return read_objects(file_name, numbered(file_name, map(as_object, entries)), columns)


def _is_header(cells: list[Any], columns: Columns) -> bool:
    found = replace(columns, labelled=True).places(cells)
    return len(found) > 1 or bool(found and (len(cells) != 2 or columns.text))


def decoded(record: Mapping[str, Any]) -> Record:
    """Turn the cells of `JSON_FIELDS` into their values. An empty one is no value."""
    fields = dict(record)
    for key in ENCODED_FIELDS.intersection(record):
        if not isinstance(cell := record[key], str):
            continue
        if not cell:
            del fields[key]
        elif key in JSON_FIELDS:
            fields[key] = decoded_cell(key, cell)
        elif key == "turn" and cell.strip().isdecimal():
            fields[key] = int(cell)
    return fields


def decoded_cell(name: str, cell: Any) -> Any:
    """Give the list or object in a cell of one of the `JSON_FIELDS`, or else the cell as it is."""
    if isinstance(cell, str):
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(cell), JSON_FIELDS[name]):
                return value
    return cell
