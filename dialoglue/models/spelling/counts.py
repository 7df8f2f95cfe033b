"""The words of a model's training texts, with their neighbours, and the names among them.

A model is handed on, so these counts spell out no name, and nothing from which a text could be put together.
"""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Self

from dialoglue.models.encoder.decoding.base import in_words
from dialoglue.models.spelling.vocabulary import LETTER, Vocabulary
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
EDGE, NAME, WITHHELD = "|", "*", "?"
"""They stand for an end of the text, for any word of a name, and for a word that is counted but not spelt out."""
_TEXTS_FOR_WORD = 3
"""So many distinct texts must have a word that the encoder's vocabulary lacks, before it is spelt out."""
_TEXTS_FOR_PAIR, _TEXTS_FOR_FREQUENT = 2, 10
"""So many must have a pair, and so many one of its words. A first name and a surname are seldom such a pair."""
_HASHES = 2**20
_MOST_ROWS = 20_000
"""Of more rows, all the words are counted, and the pairs in an even sample."""
_LEAST_NEW_SHARE = 0.1
"""A slot's values are names if at least this share of their words occurs only once."""
_MOST_CHOICES = 30
"""A tracker can give a value that it knows in place of the typed one, so a slot with more values has names too."""

Text = tuple[str, ...]
"""A row's words."""


def folded(text: str) -> str:
    return text.lower().replace("\u2019", "'")


def words_in(text: str) -> list[str]:
    return WORD.findall(folded(text))


def name_hash(word: str) -> str:
    """Hash a word, so briefly that countless others have the same hash."""
    return f"{zlib.crc32(word.encode()) % _HASHES:05x}"


def listed_names(schema: Schema) -> set[str]:
    """Collect the words of a schema's lookup lists and synonyms."""
    lists = (*schema.lookups.values(), *schema.synonyms.values())
    return set(words_in(" ".join(value for listed in lists for value in listed)))


@dataclass(frozen=True)
class Counts:
    words: Counter[str] = field(default_factory=Counter)
    """Outside names."""
    pairs: Counter[str] = field(default_factory=Counter)
    """Two neighbours, with a space between."""
    name_hashes: frozenset[str] = frozenset()
    """Of the names and the withheld words that have to be told from slips."""

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.words + other.words, self.pairs + other.pairs, self.name_hashes | other.name_hashes)

    def save(self, folder: Path) -> Record:
        """Write the counts, and return their part of the model's state. Unsorted, they would read as the texts."""
        words, pairs = dict(sorted(self.words.items())), dict(sorted(self.pairs.items()))
        write_json(folder / WORDS_FILE, {"words": words, "pairs": pairs, "names": sorted(self.name_hashes)})
        return {WORDS_KEY: True}

    @classmethod
    def load(cls, folder: Path, state: Record) -> Self | None:
        """Take their part out of the state, if it has one, and read the counts."""
        if not state.pop(WORDS_KEY, False):
            return None
        stored = read_json(folder / WORDS_FILE)
        return cls(Counter(stored["words"]), Counter(stored["pairs"]), frozenset(stored["names"]))


def count_words(rows: Sequence[Example], schema: Schema, vocabulary: Vocabulary) -> tuple[Counts, set[str]]:
    """Count the words of labelled rows and of the schema. Return too the names and other words that are left out.

    A model without a vocabulary has only these words to go by, and stores them as its features anyway.
    """
    texts, names = _without_names(rows, schema)
    step = math.ceil(len(rows) / _MOST_ROWS) or 1
    words = Counter(word for text in texts for word in text)
    pairs = Counter(pair for text in texts[::step] for pair in _pairs_in(text))
    wordings = Counter(words_in(" ".join(_wordings(schema))))
    if not vocabulary.ranks:
        return Counts(words + wordings, pairs), names
    withheld = _strange_words(_distinct(rows, texts), vocabulary) - wordings.keys()
    words[WITHHELD] = sum(words.pop(word) for word in withheld)
    pairs = _recurring(pairs, _distinct(rows[::step], texts[::step]), withheld)
    return Counts(words + wordings, pairs), names | withheld


def _without_names(rows: Sequence[Example], schema: Schema) -> tuple[list[Text], set[str]]:
    """Give the words of each row with NAME for those of its names, and all the words that were replaced so."""
    values = [list(_values(row)) for row in rows]
    named, texts, names = _slots_of_names(rows, values, schema), [], set()
    for row, own in zip(rows, values, strict=True):
        hidden = {word for slot, value in own if slot in named for word in words_in(value)}
        texts.append(tuple(NAME if word in hidden else word for word in words_in(row.text)))
        names |= hidden
    return texts, names


def _pairs_in(text: Text) -> Iterator[str]:
    return map(" ".join, pairwise([EDGE, *text, EDGE]))


def _distinct(rows: Sequence[Example], texts: Sequence[Text]) -> list[Text]:
    """Drop the texts of the rows that repeat another."""
    return list({folded(row.text): text for row, text in zip(rows, texts, strict=True)}.values())


def _texts_with(terms: Iterable[Iterable[str]]) -> Counter[str]:
    """Count for each term the texts that have it."""
    return Counter(term for of_text in terms for term in set(of_text))


def _strange_words(distinct: Sequence[Text], vocabulary: Vocabulary) -> set[str]:
    """Find the words that few texts have and the vocabulary lacks, as it does most surnames."""
    rare = (word for word, count in _texts_with(distinct).items() if count < _TEXTS_FOR_WORD and word != NAME)
    return {word for word in rare if word.partition("'")[0] not in vocabulary.ranks}


def _recurring(pairs: Counter[str], distinct: Sequence[Text], withheld: set[str]) -> Counter[str]:
    """Withhold the second word of each pair that could show a whole name, or lead through a single text."""
    frequent = {EDGE, NAME} | {word for word, count in _texts_with(distinct).items() if count >= _TEXTS_FOR_FREQUENT}
    texts_with, kept = _texts_with(map(_pairs_in, distinct)), Counter[str]()
    for pair, count in pairs.items():
        before, after = pair.split()
        if before in withheld:
            continue
        is_common = texts_with[pair] >= _TEXTS_FOR_PAIR and (before in frequent or after in frequent)
        kept[pair if is_common and after not in withheld else f"{before} {WITHHELD}"] += count
    return kept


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
