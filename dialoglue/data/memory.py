"""Data in memory: records, tables, texts beside their labels, and dicts of those by split.

It is turned into plain records here, which then go through the same reader as those of a file.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from dialoglue.data.containers import (
    check_same_index,
    declared_classes,
    entries_of,
    index_of,
    is_container,
    is_from,
    is_table,
    only_column,
    plain,
)
from dialoglue.data.formats.columns import USUAL_NAMES, Columns
from dialoglue.data.formats.json_shapes import read_document
from dialoglue.data.formats.marks import named_parts
from dialoglue.data.formats.objects import NAME_COLUMNS, read_objects
from dialoglue.data.formats.tagged import TAG
from dialoglue.data.row import Row, split_named
from dialoglue.kinds import KINDS
from dialoglue.support.errors import InputError, counted, first_few, located
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record
from dialoglue.types.calls import TOOL_CALLS
from dialoglue.types.example import LabelSet
from dialoglue.types.spans import Frame
from dialoglue.types.trees import Tree, parse_tree

CARD_MARK = "dialoglue card: "
"""In a Dataset's description, before the keys of its task's card as JSON."""
_RENAME_COLUMNS = (
    "Rename the columns to text and label, or name them to `fit` or `load_task` with `text_column=` and "
    "`label_column=`."
)
"""Most functions that take data in memory have no arguments for its columns."""
_KIND_OF_TARGET = {
    Frame: "slots",
    LabelSet: "multilabel",
    Tree: "parse",
    dict: "state",
    float: "regression",
    tuple: "choice",
    str: "classification",
}


@dataclass(frozen=True)
class Labelled:
    """Inputs and their targets in two containers, as scikit-learn has X and y."""

    inputs: Any
    targets: Any


class InMemory:
    """A copy of a user's data, which stands where the path of a file would."""

    def __init__(self, given: Any, name: str = "The data", *, is_only_scored: bool = False) -> None:
        """Copy the data. If it `is_only_scored`, rows that name no split are test rows, and labels need no texts."""
        self._name, self.is_only_scored = name, is_only_scored
        tables = _by_split(name, given) if is_by_split(given) else {"": given}
        self._parts = {split: _content(self._name_of(split), part) for split, part in tables.items()}
        self.empty_splits = {split_named(split) for split, content in self._parts.items() if not content}
        """Those that were given without rows, which says that none are to be held out for them."""
        first = next(iter(tables.values()))
        self._classes = declared_classes(_targets_in(first))
        self.index = index_of(_targets_in(given))
        self.card = _carried_card(first)
        """The keys of a card that came with the data."""
        if is_only_scored and "" in self._parts:  # A row that was left out would lose its prediction's place.
            self.card["options"] = {"keep": ["empty_texts"]} | self.card.get("options", {})
            if isinstance(targets := self._parts[""], list) and _are_targets(targets):
                self._parts[""], self.card = _without_texts(name, targets), _card_of_targets(targets)

    def __str__(self) -> str:
        return self._name

    @property
    def size(self) -> int:
        """Count its entries, or in a dict, those of all its lists."""
        lists = (own for part in self._parts.values() for own in (part.values() if isinstance(part, dict) else [part]))
        return sum(len(own) for own in lists if isinstance(own, list | dict))

    def _name_of(self, split: str) -> str:
        return f"{self._name}, {split}" if split else self._name

    def class_names(self, label_column: object) -> dict[str, list[str]]:
        """Give the names that a Dataset declares for the numbers of its `label` and of its `tags`."""
        tags = [key for key, names in self._classes.items() if _are_tags(names)]
        labels = [
            key for key in (label_column, *USUAL_NAMES["label"]) if key in list(self._classes) and key not in tags
        ]
        return {field: self._classes[str(keys[0])] for field, keys in (("label", labels), ("tags", tags)) if keys}

    def read(self, columns: Columns) -> list[Row]:
        """Read the rows. A row's record has a `split` if the data says which one it is in."""
        try:
            parts = {split: _rows(self._name_of(split), content, columns) for split, content in self._parts.items()}
        except InputError as error:
            remedy = _RENAME_COLUMNS if columns.labelled else "Name the texts' column with `text_column=`."
            raise InputError(str(error).replace(NAME_COLUMNS, remedy)) from None
        rows = named_parts(self, "split", parts)
        if self.is_only_scored and "" in parts and not any("split" in row.record for row in rows):
            is_numbered = not any(row.record.keys() & {"id", "state"} for row in rows)
            for position, row in enumerate(rows):
                row.record["split"] = "test"
                if is_numbered:  # As a model's `predict` numbers them.
                    row.record["id"] = str(position)
        return rows


Data = Iterable[Any] | Labelled | InMemory
"""Records, a data frame, a Dataset, a pair of texts and their labels, or a dict of those by split."""


def is_by_split(given: object) -> bool:
    """Tell whether it is a dict of data by split, and not a record or a dict of columns."""
    if is_from("datasets", given, "DatasetDict", "IterableDatasetDict"):
        return True
    return isinstance(given, Mapping) and any(split_named(key) and _holds_rows(part) for key, part in given.items())


def _holds_rows(part: Any) -> bool:
    """Tell a split's rows from a column called `test`, and from the texts of an intent called `train`."""
    if isinstance(part, list | tuple):
        return not part or is_container(part[0]) or isinstance(part[0], Example)
    return is_container(part) and not hasattr(part, "dtype")


def is_one_task(given: object) -> bool:
    """Tell the rows of one task from a list of tasks."""
    if is_table(given) or isinstance(given, Mapping | Labelled) or _is_pair(given):
        return True
    if not isinstance(given, Sequence) or isinstance(given, str) or not given or _is_pair(given[0]):
        return False
    first = given[0]
    if isinstance(first, Mapping):
        return not is_by_split(first)
    return isinstance(first, Example) or (isinstance(first, list | tuple) and _starts_with_text(first))


def _is_pair(given: object) -> bool:
    """Tell whether it is a tuple of texts and their labels, and not one of two rows or of two tasks."""
    if not isinstance(given, tuple) or len(given) != 2 or not all(map(is_container, given)):
        return False
    first = given[0]
    is_row = isinstance(first, Mapping) or (isinstance(first, tuple) and len(first) == 2)
    return not (is_row or is_table(first) or _are_tags(first)) and _starts_with_text(first)


def _targets_in(given: Any) -> Any:
    """Give the labels of a pair, and any other data whole."""
    if isinstance(given, Labelled):
        return given.targets
    return given[1] if _is_pair(given) else given


def _starts_with_text(entries: Any) -> bool:
    return hasattr(entries, "__len__") and isinstance(next(iter(entries), None), str)


def _by_split(name: str, given: Mapping[Any, Any]) -> dict[str, Any]:
    used = {str(key): part for key, part in given.items() if split_named(key)}
    if not used and len(given) != 1:
        raise InputError(
            f"{name} has the splits {first_few(list(map(str, given)))}. Name them train, validation and test."
        )
    if used and (others := [repr(key) for key in given if not split_named(key)]):
        warn(f"{name}: not using {first_few(others)}. The splits are train, validation and test.")
    return used or {"": next(iter(given.values()))}


def _carried_card(given: Any) -> Record:
    """Read the card that `to_datasets` has left in a Dataset, unless the column of its targets is gone."""
    description = given.info.description if is_from("datasets", given, "Dataset") else ""
    if not description.startswith(CARD_MARK):
        return {}
    card, _ = json.JSONDecoder().raw_decode(description.removeprefix(CARD_MARK))  # Joined Datasets join theirs.
    return card if KINDS[card["kind"]].target_field in given.column_names else {}


def _content(name: str, given: Any) -> list[Any] | dict[str, Any]:
    """Copy one split as a plain list, or as a dict in any of the shapes that a JSON file may have."""
    if _is_pair(given):
        given = Labelled(*given)
    if isinstance(given, Labelled):
        return _joined(name, given)
    if isinstance(given, Mapping):
        is_column = {key: is_container(part) and not isinstance(part, Mapping) for key, part in given.items()}
        return {str(key): entries_of(name, part) if is_column[key] else plain(part) for key, part in given.items()}
    return [_as_record(entry) if isinstance(entry, Example) else entry for entry in entries_of(name, given)]


def _as_record(example: Example) -> Record:
    """Write an example as the kind that its target is of."""
    kind = next((name for shape, name in _KIND_OF_TARGET.items() if isinstance(example.target, shape)), None)
    if kind == "choice" and "choices" not in example.context:  # Answers and calls are both tuples.
        kind = "calls"
    if kind is None:
        return {"id": example.id, "text": example.text, "label": example.target, **plain(example.context)}
    return KINDS[kind].write(example)


def _rows(name: str, content: list[Any] | dict[str, Any], columns: Columns) -> list[Row]:
    if isinstance(content, dict) or (columns.labelled and content and isinstance(content[0], list)):
        return list(read_document(name, content, columns))
    records = list(map(_as_input, content))
    _blank_missing_cells(records, columns)
    places = (f"{name}, position {position}" for position in range(len(records)))
    return list(read_objects(name, zip(places, records, strict=True), columns))


def _as_input(entry: Any) -> Any:
    """Give a text as a record, also from an array's only column. The reader refuses whatever else is no record."""
    if isinstance(entry, list) and len(entry) == 1:
        return {"text": entry[0]}
    return {"text": entry} if entry is None or isinstance(entry, str) else entry


def _blank_missing_cells(records: Sequence[Any], columns: Columns) -> None:
    """Take None for a text or a label as an empty cell, which is what a data frame has read as NaN."""
    used: dict[tuple[str, ...], list[str]] = {}
    for record in records:
        if isinstance(record, dict) and None in record.values():
            if (keys := tuple(record)) not in used:
                places = columns.places(keys)
                used[keys] = [keys[place] for field in ("text", "label") for place in places.get(field, ())]
            record.update({key: "" for key in used[keys] if record[key] is None})


def _joined(name: str, given: Labelled) -> list[Record]:
    """Make a record of each input and its target."""
    check_same_index(given.inputs, given.targets, "the texts and the labels")
    if isinstance(given.inputs, Mapping) or not is_container(given.inputs):
        raise InputError(
            "When the labels are given separately, the texts must be a list, an array or a table, not "
            f"{given.inputs!r:.60}."
        )
    inputs, targets = _content(name, only_column(given.inputs)), targets_of(name, given.targets)
    if len(inputs) != len(targets):
        raise InputError(
            f"{name} has {counted(len(inputs), 'text')} and {counted(len(targets), 'label')}. Give each text one label."
        )
    field, records = _target_field(targets), []
    for position, (entry, target) in enumerate(zip(inputs, targets, strict=True)):
        record = {"text": entry} if isinstance(entry, list) and isinstance(target, list) else _as_input(entry)
        if not isinstance(record, dict):
            raise InputError(f"{name}, position {position}: expected a text or a record, not {entry!r:.60}.")
        records.append(record | {"answer" if "choices" in record else field: target})
    return records


def targets_of(name: str, given: Any) -> list[Any]:
    """List the targets, and refuse any that is missing."""
    if isinstance(given, Mapping):
        raise InputError(f"{name}: the labels are a dict. Give a list, in the order of the texts.")
    if is_table(given := only_column(given)):
        raise InputError(f"{name}: the labels are a table of several columns. Give one column.")
    targets = entries_of(name, given)
    if missing := [position for position, target in enumerate(targets) if target is None]:
        raise InputError(
            f"{name} has None or NaN for {counted(len(missing), 'label')}, first at position {missing[0]}. "
            "Label those rows, or remove them."
        )
    return targets


def _target_field(targets: Sequence[Any]) -> str:
    """Name the field that holds such targets. The reader itself tells tags, spans and lists from a plain label."""
    if all(isinstance(target, Real) for target in targets) and any(target % 1 for target in targets):
        return "score"
    if all(isinstance(target, str) and target.lstrip().startswith("[IN:") for target in targets):
        return "parse"
    if all(isinstance(target, dict) and list(target) != ["entities"] for target in targets):
        return "state"
    calls = (call for target in targets if isinstance(target, list) for call in target if isinstance(call, dict))
    return TOOL_CALLS if any(call.keys() & {"function", "arguments"} for call in calls) else "label"


def _are_targets(entries: Sequence[Any]) -> bool:
    """Tell the gold alone from records, and from pairs of a text and its label."""
    if not entries or any(isinstance(entry, dict) for entry in entries):
        return False
    if not all(isinstance(entry, list) and len(entry) == 2 and not _are_tags(entry) for entry in entries):
        return True
    firsts = {str(first) for first, _ in entries}
    are_texts = 2 * len(firsts) > len(entries) and any(" " in first for first in firsts)
    return not (are_texts and firsts.isdisjoint(str(second) for _, second in entries))


def _are_tags(target: object) -> bool:
    return isinstance(target, list) and all(isinstance(tag, str) and TAG.fullmatch(tag) for tag in target)


def _card_of_targets(targets: Sequence[Any]) -> Record:
    """Say what the gold alone is, so that no label is taken for several or for none."""
    card: Record = {"options": {"keep": ["empty_texts", "minus_one"]}}
    if _target_field(targets) != "label" or all(map(_are_tags, targets)):
        return card
    return card | {"kind": "multilabel" if any(isinstance(target, list) for target in targets) else "intent"}


def _without_texts(name: str, given: Sequence[Any]) -> list[Record]:
    """Make records of the gold alone. A text is blank, unless tags or a tree need words to stand over."""
    targets = targets_of(name, given)
    field, records = _target_field(targets), []
    for position, target in enumerate(targets):
        text = ""
        if field == "parse":
            with located(f"{name}, position {position}"):
                text = " ".join(parse_tree(target).words)
        elif _are_tags(target):
            text = " ".join(["word"] * len(target))
        records.append({"text": text, field: target})
    return records
