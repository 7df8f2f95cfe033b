"""What readers give: cells, rows with their place and split, a vocabulary, and faults that a card can vouch for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any, Literal, Self, get_args

from dialoglue.types import Record
from dialoglue.types.example import Canonical

Line = tuple[str, Sequence[str]]
"""A row of cells, after its place for messages."""
Located = tuple[str, Any]
"""A record, after its place for messages."""
NO_LABEL = "(no label)"
"""Stands for a class number of -1, in a column that declares its classes."""


class Shown(str):
    """A number as a sheet shows it."""

    exact: str
    """Without the sheet's rounding and decoration, for a column whose numbers are to be computed with."""

    @classmethod
    def of(cls, shown: str, exact: str) -> Self:
        cell = cls(shown)
        cell.exact = exact
        return cell


class Unreadable(str):
    """A cell whose value is not known. It is an error only in a column that is used."""

    cause: str

    @classmethod
    def of(cls, stored: str, cause: str) -> Self:
        cell = cls(stored)
        cell.cause = cause
        return cell


@dataclass(eq=False)
class Vocabulary:
    synonyms: dict[str, dict[str, Canonical]] = field(default_factory=dict)
    lookups: dict[str, list[str]] = field(default_factory=dict)
    """Both as in a `Schema`."""
    held_out_synonyms: dict[str, Canonical] = field(default_factory=dict)
    """Those beside held-out rows. They give those rows their values, and no model learns them."""
    tools: dict[str, Record] = field(default_factory=dict)
    """Those that an agent's logs declare."""
    descriptions: dict[str, str] = field(default_factory=dict)
    """Of intents, by their names."""
    language: str | None = None
    """That which was read, of an export that can have several."""
    fallback: str | None = None
    """The intent that means "none of the others"."""
    fallback_response: str | None = None
    """Its whole name in the assistant, where rows do not have that as their label, such as out_of_scope/other."""
    joiner: str = ""
    """What may stand between several intents in one label."""
    is_multi_intent: bool = False
    """Whether the assistant itself splits labels there."""


@dataclass(eq=False, slots=True)
class Row:
    """A record fresh from a file, not yet validated. Two rows are equal only if they are the same row."""

    where: str
    """The file and line, for messages."""
    record: Record
    original: str = ""
    """The row as published, where a split rule compares more than the record keeps."""
    vocabulary: Vocabulary | None = None
    """That of its export, if it comes from an assistant or an annotation tool."""
    columns: Sequence[tuple[str, Any]] = ()
    """Of a row to predict, every column of its table with its name."""


def fields_in(rows: Iterable[Row]) -> set[str]:
    """Gather the keys of the records. A step that is for a field which none has can then pass over them all."""
    return set(chain.from_iterable([row.record for row in rows]))


def one_of_each(rows: Iterable[Row], key: str) -> list[Row]:
    """Give the first row with each value of a field, for checks that look at nothing else.

    Only texts count as the same value, since lists have no hash and 1 equals true.
    """
    firsts: dict[object, Row] = {}
    for row in rows:
        value = row.record.get(key, ...)
        if (name := value if type(value) is str or value is ... else row) not in firsts:
            firsts[name] = row
    return list(firsts.values())


def numbered(file_name: object, records: Iterable[Any]) -> Iterator[Located]:
    """Give each record its place, as a row of its file."""
    name = str(file_name)
    return ((f"{name}, row {number}", record) for number, record in enumerate(records, 1))


_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "devel", "development", "eval"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    "train_10": "few",
    "train_5": "few5",
}
_OTHER_MARKS = {"holdout": "test", "heldout": "test", "evaluation": "validation"}
_BETWEEN_WORDS = re.compile(r"[\s_-]+")


def plain_name(name: object) -> str:
    return _BETWEEN_WORDS.sub("_", str(name).strip().casefold())


def parted_name(name: object) -> str:
    """Spell a column's name with _ between its words, also where a capital or a dot parts them."""
    return plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])|[^\w\s]+", " ", str(name)))


def split_named(name: object) -> str | None:
    return _SPLITS.get(plain_name(name))


def split_marked(value: object) -> str | None:
    """Give the split that a cell names. It has more ways to than a file's name, such as `test set` and `holdout`."""
    return _split_marked(str(value))


@lru_cache(maxsize=64)
def _split_marked(value: str) -> str | None:
    name = re.sub(r"_?(set|split|data)$", "", plain_name(value))
    return _SPLITS.get(name) or _OTHER_MARKS.get(name.replace("_", ""))


Fault = Literal["conflicts", "empty_texts", "formulas", "minus_one", "offsets", "quotes", "spellings", "structures"]
FAULTS: tuple[Fault, ...] = get_args(Fault)


def card_to_keep(fault: Fault) -> str:
    """Word the remedy for data that is right as it is."""
    return f'write a card with options = {{ keep = ["{fault}"] }}'
