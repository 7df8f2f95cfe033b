"""What a model is given in Python, besides a task: inputs to predict, new examples and unlabelled texts."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from dialoglue.data.containers import is_container, is_from, is_table, plain
from dialoglue.data.formats.columns import Columns
from dialoglue.data.memory import InMemory, Labelled, is_by_split, is_one_task
from dialoglue.data.unlabelled import input_rows, labelled_rows
from dialoglue.kinds import Kind
from dialoglue.kinds.state import PREVIOUS_STATE
from dialoglue.support.errors import InputError, expect, located
from dialoglue.types import Example, Record

_NAME = "The inputs"
_MOST_COLUMNS = 1_000
_FILE_ENDING = re.compile(r"\w\.[a-z]\w{1,6}$", re.IGNORECASE)
_TOLD_BY = 100
_MISSPELT = 0.8
"""The likeness, by difflib, of `prev_state` to `previous_state`, rounded down."""


def input_records(
    given: Any, kind: Kind, text_column: str | None = None, *, labelled: bool = False
) -> list[Mapping[str, Any]]:
    """Give a record for each input, in order. All but texts and our own records are read as a file would be."""
    if is_by_split(given):
        raise InputError(f"{_NAME} are several splits. Give one of them, such as `data[{next(iter(given))!r}]`.")
    text_column = None if text_column is None else str(text_column)  # A frame without a header numbers its columns.
    columns = Columns(text_column or "", labelled=False)
    if is_from("pandas", given, "Series") and columns.places(given.index[:_MOST_COLUMNS].tolist()):
        given = given.to_dict()  # It is a frame's row.
    is_one = not _has_columns(given, columns) if isinstance(given, Mapping) else not is_container(given)
    if is_one and not isinstance(given, Labelled):
        given = [given]
    if isinstance(given, Iterator):
        given = list(given)
    if isinstance(given, list | tuple) and not (labelled and _has_pairs(given)):
        given = as_records(given, kind, text_column or "text")
        if not text_column and all(_is_ours(record, kind, labelled=labelled) for record in given):
            return given
    data = InMemory(given, _NAME)
    rows = labelled_rows(data, kind) if labelled else input_rows(data, kind, text_column)
    return [row.record for row in rows]


def _has_columns(given: Mapping[Any, Any], columns: Columns) -> bool:
    """Tell a dict of columns, such as a Dataset's batch, from one record, which may list its tokens."""
    keys = list(given)
    if not (places := columns.places(keys)) or not is_container(texts := given[key := keys[places["text"][0]]]):
        return False
    return key != "tokens" or any(map(is_container, texts))


def _has_pairs(entries: list[Any] | tuple[Any, ...]) -> bool:
    return is_one_task(entries) and not isinstance(entries[0], Mapping | Example)


def as_records(inputs: Iterable[Any], kind: Kind, text_key: str = "text") -> list[Mapping[str, Any]]:
    """Give a record for each text, record or example, with no search for columns."""
    records: list[Mapping[str, Any]] = []
    for position, given in enumerate(inputs):
        if isinstance(given, Example):
            records.append(kind.write(given))
        elif isinstance(given, str | Mapping):
            records.append({text_key: given} if isinstance(given, str) else plain(given))
        else:
            raise InputError(f"Input {position}: expected a text, a record or an Example, not {given!r:.60}.")
    return records


def as_examples(records: Sequence[Mapping[str, Any]], kind: Kind, *, labelled: bool = False) -> list[Example]:
    """Read a model's input records, which in a dialogue are numbered by their turns."""
    if kind.dialogues:
        _check_previous_states(list(kind.numbered(records)))
    examples = []
    for position, record in enumerate(kind.numbered(records)):
        with located(f"Input {position}"):
            examples.append(kind.read(record, labelled=labelled).without_domain())
    return examples


def refuse_misspelt(records: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> None:
    """Refuse a key that resembles one of those that a model reads, in a record that lacks that one."""
    strange = {key for record in records for key in record}.difference(keys)
    meant = {key: near[0] for key in strange if (near := get_close_matches(str(key).lower(), keys, 1, _MISSPELT))}
    for position, record in enumerate(records if meant else ()):
        for key in record:
            if key in meant and meant[key] not in record:
                raise InputError(
                    f"Input {position} has {key!r:.60}, which this model does not read. Call it {meant[key]!r}, "
                    "or leave it out."
                )


def _check_previous_states(turns: Sequence[Record]) -> None:
    """Refuse a dialogue that starts from a state, since a tracker would go by its given turns alone."""
    first_turns = {str(turn.get("dialogue")): turn for turn in reversed(turns)}
    if any(turn.get(PREVIOUS_STATE) for turn in first_turns.values()):
        raise InputError(
            f"Only `serve` can continue a dialogue from a {PREVIOUS_STATE}. "
            "Give each dialogue from its first turn, in order."
        )


def _is_ours(record: Mapping[str, Any], kind: Kind, *, labelled: bool) -> bool:
    return record.get("text") is not None and (not labelled or isinstance(record.get(kind.target_field), str))


def texts_or_paths(given: Any, argument: str) -> list[Path | InMemory]:
    """Read an argument that is a path, a list of paths, or texts in memory."""
    given = list(given) if isinstance(given, Iterator) else given
    if _are_texts(given):
        return [InMemory(given, f"`{argument}=`")]
    paths = [path for path in (given if is_container(given) else [given]) if path is not None]
    for path in paths:
        expect(str | os.PathLike, "a path, or a list of paths", **{argument: path})
    return list(dict.fromkeys(map(Path, paths)))


def _are_texts(given: object) -> bool:
    """Tell texts in memory from a path or a list of paths."""
    if not is_container(given):
        return False
    if not isinstance(given, list | tuple):
        return (
            is_table(given) or isinstance(given, Mapping) or hasattr(given, "__array__") or hasattr(given, "features")
        )
    sample = given[:_TOLD_BY]
    return 2 * sum(map(_may_be_path, sample)) < len(sample)


def _may_be_path(entry: object) -> bool:
    if isinstance(entry, str):
        is_one_word = entry.isascii() and len(entry.split()) == 1
        return is_one_word or bool(_FILE_ENDING.search(entry)) or os.path.exists(entry)  # noqa: PTH110
    return not isinstance(entry, Mapping | Example)
