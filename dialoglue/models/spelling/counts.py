"""The words of a model's training texts, with their neighbours, and the names among them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Self

from dialoglue.models.encoder.decoding.base import in_words
from dialoglue.models.spelling.vocabulary import LETTER
from dialoglue.support.files import read_json, write_json
from dialoglue.types import Example, Record, Schema
from dialoglue.types.trees import Tree

WORDS_FILE = "words.json"
WORDS_KEY = "corrects_typos"
"""In a model's saved state."""
WORD = re.compile(
    rf"(?<![\w@#/\\\u0300-\u036f])(?<!\w\.)[{LETTER}]++(?:['\u2019][{LETTER}]++)?+(?![\w@/\\\u0300-\u036f]|\.\w)"
)
"""A run of letters that is no part of a code, an address or a file's name."""
EDGE, NAME = "|", "*"
"""They stand in pairs for an end of the text, and for any word of a name."""
_MOST_ROWS = 20_000
"""Of more rows, all the words are counted, and the pairs in an even sample."""
_LEAST_NEW_SHARE = 0.1
"""A slot's values are names if at least this share of their words occurs only once."""
_MOST_CHOICES = 30
"""A tracker can give a value that it knows in place of the typed one, so a slot with more values has names too."""


def folded(text: str) -> str:
    return text.lower().replace("\u2019", "'")


def words_in(text: str) -> list[str]:
    return WORD.findall(folded(text))


@dataclass(frozen=True)
class Counts:
    words: Counter[str] = field(default_factory=Counter)
    """Outside names."""
    pairs: Counter[str] = field(default_factory=Counter)
    """Two neighbours, with a space between."""
    names: frozenset[str] = frozenset()

    @classmethod
    def of(cls, rows: Sequence[Example], schema: Schema) -> Self:
        """Count the words of labelled rows, and those that the schema has."""
        values = [list(_values(row)) for row in rows]
        named = _slots_of_names(rows, values, schema)
        names = set(words_in(" ".join(_listed_names(schema))))
        words, pairs = Counter(words_in(" ".join(_wordings(schema)))), Counter[str]()
        step = math.ceil(len(rows) / _MOST_ROWS)
        for number, (row, own) in enumerate(zip(rows, values, strict=True)):
            said = words_in(row.text)
            if hidden := {word for slot, value in own if slot in named for word in words_in(value)}:
                names |= hidden
                said = [NAME if word in hidden else word for word in said]
            words.update(said)
            if not number % step:
                pairs.update(map(" ".join, pairwise([EDGE, *said, EDGE])))
        return cls(words, pairs, frozenset(names))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.words + other.words, self.pairs + other.pairs, self.names | other.names)

    def save(self, folder: Path) -> Record:
        """Write the counts, and return their part of the model's state."""
        write_json(folder / WORDS_FILE, {"words": self.words, "pairs": self.pairs, "names": sorted(self.names)})
        return {WORDS_KEY: True}

    @classmethod
    def load(cls, folder: Path, state: Record) -> Self | None:
        """Take their part out of the state, if it has one, and read the counts."""
        if not state.pop(WORDS_KEY, False):
            return None
        stored = read_json(folder / WORDS_FILE)
        return cls(Counter(stored["words"]), Counter(stored["pairs"]), frozenset(stored["names"]))


def _values(row: Example) -> Iterator[tuple[str, str]]:
    """List the slots that a row fills, each with its value. Of a tree, those are the brackets that hold no other."""
    target = row.target
    if isinstance(target, dict):
        yield from target.items()
    elif isinstance(target, Tree):
        yield from ((one.label, " ".join(target.words[one.start : one.end])) for one in target.leaves())
    else:
        yield from ((slot, row.text[start:end]) for slot, start, end in getattr(target, "spans", ()))


def _slots_of_names(rows: Sequence[Example], values: Sequence[list[tuple[str, str]]], schema: Schema) -> set[str]:
    """Find the slots whose next value may well have a new word, as a surname may and a weekday will not."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    mentions = {
        (row.context.get("dialogue", number), *one)
        for number, (row, own) in enumerate(zip(rows, values, strict=True))
        for one in own
    }
    for _, slot, value in mentions:
        counts[slot].update(words_in(value))
    named = {slot for slot, own in counts.items() if list(own.values()).count(1) >= _LEAST_NEW_SHARE * own.total()}
    if schema.kind == "state":
        distinct = Counter(slot for slot, _ in {mention[1:] for mention in mentions})
        named |= {slot for slot, count in distinct.items() if count > _MOST_CHOICES}
    return named - schema.values.keys()


def _wordings(schema: Schema) -> Iterator[str]:
    yield from map(in_words, [*schema.labels, *schema.slots])
    yield from (*schema.descriptions.values(), *schema.slots.values())
    yield from (value for choices in schema.values.values() for value in choices)
    yield from (words for slot in schema.spoken.values() for ways in slot.values() for words in ways)


def _listed_names(schema: Schema) -> Iterator[str]:
    return (value for listed in (*schema.lookups.values(), *schema.synonyms.values()) for value in listed)
