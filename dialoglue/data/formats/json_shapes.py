"""The shapes in which one JSON document holds rows. Every part of it is read, refused or named as unused."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from dialoglue.data.formats.columns import Columns
from dialoglue.data.formats.marks import is_split_flag, named_parts
from dialoglue.data.formats.objects import read_list
from dialoglue.data.row import Row, plain_name, split_named
from dialoglue.support.errors import InputError, counted, first_few
from dialoglue.support.notices import inform, warn

_PLURALS = {f"{name}s": name for name in ("text", "utterance", "sentence", "intent", "id", "split", "domain")}
_MOST_DEPTH = 4
_MOST_COLUMNS = 8
_SPLIT = "(train|val|valid|validation|dev|test)"
_LABEL_COLUMN = re.compile(rf"({_SPLIT}_)?(labels?|intents?|intent_names?)(_{_SPLIT})?")
_MAYBE_LABEL_COLUMN = re.compile(rf"({_SPLIT}_)?(tags?|targets?|y|class(es)?|categor(y|ies)|topics?)(_{_SPLIT})?")


def read_document(file_name: object, content: Any, columns: Columns, depth: int = 0) -> Iterable[Row]:
    if isinstance(content, list):
        return read_list(file_name, content, columns)
    if isinstance(content, dict) and depth < _MOST_DEPTH:
        if isinstance(content.get("columns"), list) and isinstance(content.get("data"), list):  # pandas' "split".
            return read_list(file_name, [content["columns"], *content["data"]], columns)
        if (records := _by_column(file_name, content, columns)) is not None:
            return read_list(file_name, records, columns)
        if content and all(_is_record(entry, columns) for entry in content.values()):
            _warn_of_keys(file_name, content, content.values())
            return read_list(file_name, list(content.values()), columns)
        if content and all(map(_is_texts, content.values())) and not all(map(split_named, content)):
            _refuse_columns(file_name, content)
            columns.refuse_named(file_name, f"an object of each label's texts ({first_few(list(map(repr, content)))})")
            return [
                Row(f"{file_name}, text {number} of {label}", {"text": text, "label": label})
                for label, texts in content.items()
                for number, text in enumerate(texts, 1)
            ]
        if parts := _parts(file_name, content):
            read = {key: list(read_document(f"{file_name}, {key}", content[key], columns, depth + 1)) for key in parts}
            return named_parts(file_name, "list", read)
    raise InputError(f"{file_name}: expected a list of records, or an object of such lists or of each label's texts.")


def _warn_of_keys(file_name: object, keys: Collection[object], records: Iterable[Iterable[str]]) -> None:
    """Warn that an object's keys are not taken as ids.

    Keys other than row numbers are someone's ids. Taking them would change the ids of runs that are stored.
    """
    if list(map(str, keys)) != list(map(str, range(len(keys)))) and any(
        "id" not in map(plain_name, record) for record in records
    ):
        warn(
            f"{file_name}: its keys ({first_few(list(map(str, keys)))}) are not used as ids. "
            "To keep them, give each record an `id`."
        )


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(text, str) for text in value)


def _refuse_columns(file_name: object, content: Mapping[str, list[str]]) -> None:
    """Refuse an object of lists that may be columns.

    Columns under unusual names would pass for labels. One of labels has such a name, or repeats itself.
    """
    if not 1 < len(content) <= _MOST_COLUMNS:
        return
    repeating = [key for key, texts in content.items() if 0 < 2 * len(set(texts)) <= len(texts)]
    is_table = len(content) == 2 or len(set(map(len, content.values()))) == 1
    named = [
        key
        for key, texts in content.items()
        if _LABEL_COLUMN.fullmatch(plain_name(key))
        or (_MAYBE_LABEL_COLUMN.fullmatch(plain_name(key)) and len(set(texts)) < len(texts))
    ]
    if suspects := named or (repeating if is_table and len(repeating) < len(content) else []):
        raise InputError(
            f"{file_name}: is {suspects[0]!r} a column of labels, or a label with its texts? Name the columns with "
            "`text_column=` and `label_column=`, or write a record for each row."
        )


def _is_record(value: object, columns: Columns) -> bool:
    if not isinstance(value, dict) or not (places := columns.places(list(value))):
        return False
    return isinstance(list(value.values())[places["text"][0]], str)


def _holds_rows(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(entry, dict | list) for entry in value)


def _parts(file_name: object, content: Mapping[str, Any]) -> list[str]:
    """Name the splits and the lists of rows, or without either, the objects that may wrap them."""
    parts = [key for key, value in content.items() if split_named(key) or _holds_rows(value)]
    objects = [key for key, value in content.items() if key not in parts and isinstance(value, dict)]
    nested = [key for key in objects if any(isinstance(inner, list | dict) for inner in content[key].values())]
    parts = parts or nested
    if parts and (unused := [key for key in content if key not in parts]):
        tell = warn if set(unused) & set(nested) else inform
        tell(f"{file_name}: not using {first_few(list(map(repr, unused)))}.")
    return parts


def _by_column(file_name: object, content: Mapping[str, Any], columns: Columns) -> list[dict[str, Any]] | None:
    """Give the records, if each key has a column: a list, or as pandas writes it, an object by row number."""
    given = {key: value for key, value in content.items() if isinstance(value, list | dict)}
    if not columns.places(list(given)):
        given = {_PLURALS.get(plain_name(key), key): value for key, value in given.items()}
    keys = list(given)
    if not (places := columns.places(keys)):
        return None
    cells = {key: dict(enumerate(value)) if isinstance(value, list) else value for key, value in given.items()}
    first = keys[places["text"][0]]
    texts, used = cells[first], [keys[place] for group in places.values() for place in group]
    if any(isinstance(text, dict) for text in texts.values()):
        return None
    # Intents may be called question or text, and then each has texts of its own, which hardly repeat.
    is_repetitive = any(2 * len(set(map(str, cells[key].values()))) <= len(cells[key]) for key in keys if key != first)
    is_plain = "label" in places or len(used) == len(keys) or columns.text or not columns.labelled
    if not (is_plain or is_repetitive or not all(map(_is_texts, given.values()))):
        return None
    whole = [key for key in keys if cells[key].keys() == texts.keys()]
    for key in keys:
        is_read = key in used or plain_name(key) in ("spans", "tags", "ner_tags", "slots", "answer")
        if key not in whole and (is_read or is_split_flag(key)):
            sizes = (counted(len(cells[name]), plain_name(name).removesuffix("s")) for name in (first, key))
            raise InputError(
                f"{file_name}: the columns {first!r} and {key!r} do not line up: {' and '.join(sizes)}. "
                "Give each row a value in each column."
            )
    if unused := [repr(key) for key in keys if key not in whole]:
        warn(f"{file_name}: not using {first_few(unused)}, whose length differs from that of {first!r}.")
    _warn_of_keys(file_name, texts, [whole])
    return [{key: cells[key][row] for key in whole} for row in texts]
