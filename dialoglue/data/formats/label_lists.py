"""Several labels in a user's row: as a list, in one cell, or in a column each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from dialoglue.data.formats.columns import USUAL_NAMES, Columns
from dialoglue.data.row import Row, fields_in, one_of_each
from dialoglue.kinds import Kind
from dialoglue.kinds.base import SECOND_TEXT, label_text
from dialoglue.kinds.replies import structure_in
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import inform
from dialoglue.types.spellings import label_key

LIST_FIELD = "labels"
_ONE_OF_SEVERAL = "label:"
_SEPARATORS = ("|", ";", ",", "\n")
_PLAIN_SEPARATORS = ("|", ";", "\n")
_RARE_SEPARATORS = {"+": 1, "&": 2, "/": 2, " and ": 2, " ": 3}
"""Names often hold these. Each has the number of labels that must be made up of others before it is suspect."""
_LEAST_JOINED_SHARE = 0.25
_NUMPY_NUMBERS = re.compile(r"\[[\d.\s]+\]")
_TUPLE_OR_SET = re.compile(r"""[({]\s*(['"].*)[)}]|\(\)|set\(\)""", re.DOTALL)
_TICKS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x"), True) | dict.fromkeys(
    ("", "0", "0.0", "false", "no", "n"), False
)
_NUMBER = re.compile(r"-?\d*\.?\d+")
_SEPARATOR_ADVICE = "write a card with `label_separator = {!r}` under [options]"


@dataclass(frozen=True)
class _ColumnForEachLabel(Columns):
    usual: ClassVar[Mapping[str, tuple[str, ...]]] = {
        key: names for key, names in USUAL_NAMES.items() if key not in ("label", "score")
    }

    @property
    def _named(self) -> dict[str, list[str]]:
        named = super()._named
        return {_ONE_OF_SEVERAL + name: [name] for name in named.pop("label")} | named


def label_columns(columns: Columns, kind: Kind | None) -> Columns:
    """Keep the columns of labels apart, if a row may have several. Where it has one label, they are joined to it."""
    if isinstance(columns.label, str) or kind is None or kind.name != "multilabel":
        return columns
    return _ColumnForEachLabel(**vars(columns))


def parse_label_lists(path: object, rows: Sequence[Row], kind: Kind | None, separator: str) -> bool:
    """Give the records `labels` in place of `label` if a row may have several. `kind` is the card's, if it has one.

    Tell whether cells were parted at a separator that nobody named.
    """
    is_declared = bool(separator) or (kind is not None and kind.name == "multilabel")
    if separator and kind is not None and kind.name != "multilabel":
        raise InputError(
            f"{path}: label_separator is only for multilabel tasks, and this task is of kind {kind.name}. "
            "Remove label_separator."
        )
    if is_declared and any(field.startswith(_ONE_OF_SEVERAL) for field in fields_in(rows)):
        _gather_columns(rows)
    distinct = one_of_each(rows, "label")
    found_in = {row: _list_in(row.record.get("label")) for row in distinct}
    if not separator and (kind is None or is_declared) and _are_joined_by_hash(rows, distinct):
        inform(
            f"{path}: splitting labels at #, as in MixATIS. "
            "If # is part of a label's name, write a card that names the `kind`."
        )
        parse_label_lists(path, rows, kind, "#")
        return not is_declared
    cells, lists = {}, {}
    if is_declared or any(found is not None for found in found_in.values()):
        cells = {row: row.record["label"] for row in rows if "label" in row.record}
        in_text = {cells[row]: found for row, found in found_in.items() if isinstance(cells.get(row), str)}
        for row, cell in cells.items():
            if (found := in_text[cell] if isinstance(cell, str) else found_in[row]) is not None:
                lists[row] = list(found)
    if not is_declared:
        is_broken = bool(lists) and any(str(cells[row]).lstrip().startswith("[") for row in cells.keys() - lists)
        # Annotation tools write a list even where a row can have only one label.
        if not is_broken and all(len(found) == 1 for found in lists.values()):
            for row, (label,) in lists.items():
                row.record["label"] = label_text(label)
            if kind is None and (mark := _separator_of_joined_labels(rows)):
                parse_label_lists(path, rows, None, mark)
                return True
            return False
        if kind is not None or not any(lists.values()):
            return False
    _refuse_other_lists(rows, lists)
    labelled = {row.record.get("split") for row in cells}
    for row in rows:
        if row.record.get("split") in labelled:
            found = lists[row] if row in lists else _from_cell(row, separator, is_declared=is_declared)
            row.record.pop("label", None)
            row.record[LIST_FIELD] = found
    if not is_declared and max(map(len, lists.values())) == 1:
        bare = [row for row, found in lists.items() if not found]
        raise InputError(
            f"{path}: no row has two labels, and the labels of {counted(len(bare), 'row')} are empty, first "
            f"{bare[0].where}. If those rows are yet to be labelled, remove them. If no label applies to them, write a "
            'card with kind = "multilabel".'
        )
    return False


def _are_joined_by_hash(rows: Sequence[Row], distinct: Sequence[Row]) -> bool:
    """Tell whether many rows have intents between #, as in MixATIS. The few in ATIS are scored as labels of their own.

    An intent stands first in one label and later in another, unlike the parts of a name such as order#2.
    """
    labels = [label.split("#") for row in distinct if isinstance(label := row.record.get("label"), str)]
    later = {part for parts in labels for part in parts[1:]}
    if "" in later or later.isdisjoint(parts[0] for parts in labels):
        return False
    return sum("#" in str(row.record.get("label")) for row in rows) >= _LEAST_JOINED_SHARE * len(rows)


def _list_in(cell: object) -> list[Any] | None:
    """Read a list, or one that JSON, Python or NumPy has printed."""
    if isinstance(cell, str) and _NUMPY_NUMBERS.fullmatch(cell.strip()):
        return [number.removesuffix(".") for number in cell.strip()[1:-1].split()]
    if isinstance(cell, str) and (other := _TUPLE_OR_SET.fullmatch(cell.strip())):
        cell = f"[{other[1] or ''}]"
    return found if isinstance(found := structure_in(cell), list) else None


def _gather_columns(rows: Sequence[Row]) -> None:
    """Make one list of the labels in several columns.

    Each of the card's columns either ticks the label that it is named after, or holds a label's name.
    """
    cells = {
        row: {
            key.removeprefix(_ONE_OF_SEVERAL): str(label_text(row.record.pop(key)) or "").strip()
            for key in list(row.record)
            if key.startswith(_ONE_OF_SEVERAL)
        }
        for row in rows
    }
    filled = [(row, name, cell) for row, by_column in cells.items() for name, cell in by_column.items() if cell]
    are_ticks = any(cell.casefold() in _TICKS or _NUMBER.fullmatch(cell) for *_, cell in filled)
    for row, name, cell in filled:
        if are_ticks and cell.casefold() not in _TICKS:
            raise InputError(f"{row.where}: the column {name!r} has {cell!r:.60}. Write 1 if the label applies, or 0.")
    for row, by_column in cells.items():
        if by_column:
            ticked = (name for name, cell in by_column.items() if _TICKS.get(cell.casefold()))
            row.record["label"] = list(ticked if are_ticks else filter(None, by_column.values()))


def _from_cell(row: Row, separator: str, *, is_declared: bool) -> Any:
    """Part a cell into its labels. Whatever is no text is left for the kind to refuse."""
    cell = label_text(row.record.get("label"))
    if cell is None:
        cell = ""
    if not isinstance(cell, str):
        return cell
    if not cell.strip() and not is_declared:
        raise InputError(
            f"{row.where}: the labels are missing. Write [] for a row with none, "
            'or a card with kind = "multilabel" if an empty cell means that.'
        )
    if cell.strip().startswith(("[", "{")):
        raise InputError(f"""{row.where}: {cell!r:.60} cannot be read as a list. Write it as ["one", "other"].""")
    if not separator and (found := next((mark for mark in _SEPARATORS if mark in cell.strip()), None)):
        raise InputError(
            f"{row.where}: is {cell!r:.60} one label or several? Write it as a list, or "
            f"{_SEPARATOR_ADVICE.format(found)}."
        )
    return [part.strip() for part in (cell.split(separator) if separator else [cell]) if part.strip()]


def _refuse_other_lists(rows: Sequence[Row], lists: dict[Row, list[Any]]) -> None:
    """Refuse lists that would pass for labels, and are none."""
    if paired := next((row for row in rows if SECOND_TEXT in row.record), None):
        raise InputError(f"{paired.where}: a pair of texts can have only one label. Join the two texts into one.")
    names = (str(label_text(entry)) for found in lists.values() for entry in found)
    if not any(lists.values()) or not all(_NUMBER.fullmatch(name) or name in _TICKS for name in names):
        return
    texts = {row: [str(label_text(entry)) for entry in found] for row, found in lists.items()}
    first, sizes = next(iter(texts)), set(map(len, texts.values()))
    is_vector = all(x in _TICKS or 0 <= float(x) <= 1 for entries in texts.values() for x in entries)
    if is_vector and len(sizes) == 1 and min(sizes) > 1:
        raise InputError(
            f"{first.where}: {lists[first]!r:.60} looks like a vector with a number for each label, and the file lacks "
            "the labels' names. List the names of the labels that apply, or give each label a column of its own."
        )
    if max(sizes) > 1 and all(
        len(entries) == len(str(row.record.get("text")).split()) for row, entries in texts.items()
    ):
        raise InputError(
            f"{first.where}: the tags are numbers, and the file lacks their names. Write O, B-slot, I-slot."
        )


def _separator_of_joined_labels(rows: Sequence[Row]) -> str | None:
    """Give the mark that plainly parts several labels in a cell, and refuse one that only may.

    A label may have any character in its name, so only parts that recur apart from each other are suspect.
    """
    firsts = {label.strip(): row for row in reversed(rows) if isinstance(label := row.record.get("label"), str)}
    for mark in (*_SEPARATORS, *_RARE_SEPARATORS):
        parts = {label: [label_key(part.strip(" []{}")) for part in label.split(mark)] for label in firsts}
        alone = {keys[0] for keys in parts.values() if len(keys) == 1}
        joined = {label: keys for label, keys in parts.items() if len(keys) > 1 and all(keys)}
        plain = [label for label, keys in joined.items() if alone.issuperset(keys)]
        known = alone | {keys[0] for keys in joined.values()}
        if mark in _RARE_SEPARATORS:
            suspects = plain if len(plain) >= _RARE_SEPARATORS[mark] else []
        else:  # A topic alone and with its subtopic is no sign, unless the mark is one that names seldom hold.
            start = 0 if mark in _PLAIN_SEPARATORS else 1
            suspects = [label for label, keys in joined.items() if alone & {*keys[start:]} or known & {*keys[1:]}]
        if not suspects:
            continue
        where, example = firsts[suspects[0]].where, f"{suspects[0]!r:.60}"
        is_plain = mark in _PLAIN_SEPARATORS and plain == [label for label in firsts if mark in label]
        # An empty cell may be a row that is yet to be labelled, and brackets a list that was cut short.
        cells = (str(row.record.get("label", "")).strip() for row in rows)
        is_plain = is_plain and all(cell and not cell.startswith(("[", "{")) for cell in cells)
        if is_plain and SECOND_TEXT not in rows[0].record:
            inform(
                f"{where}: taking {example} as several labels. If it is one label, write a card that names the `kind`."
            )
            return mark
        raise InputError(
            f"{where}: is {example} one label or several? If several, {_SEPARATOR_ADVICE.format(mark)}. "
            'If one, write a card that names the kind, such as kind = "intent".'
        )
    return None
