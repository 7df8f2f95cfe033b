"""The values that the schema and the training states hold, and where an exchange mentions them."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.encoder.tracker.turns import Turn
from dialoglue.models.encoder.tracker.words import (
    SHORTEST_INEXACT,
    IsWord,
    exact_key,
    is_mark,
    speller_of,
    value_key,
    word_key,
    word_keys,
)
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import DONTCARE, clock_times

MOST_INFERRED_CHOICES = 30
_LEAST_SIMILARITY = 0.8
_MOST_COMPLETIONS = 2


def collect_slots(train: Sequence[Example], schema: Schema) -> dict[str, Record]:
    """Gather each slot's entry in the schema, and count the training dialogues in which it has each value."""
    seen: dict[str, Counter[str]] = {slot: Counter() for slot in schema.slots}
    for _, slot, value in sorted({(row.context["dialogue"], *pair) for row in train for pair in row.target.items()}):
        seen.setdefault(slot, Counter())[value] += 1
    return {
        slot: {
            "description": schema.slots.get(slot, ""),
            "values": list(schema.values.get(slot, ())),
            "spoken": {value: list(words) for value, words in schema.spoken.get(slot, {}).items()},
            "seen": dict(counts.most_common()),
        }
        for slot, counts in sorted(seen.items())
    }


class Match(IntEnum):
    EXACT = 0
    MISSPELT = 1
    OPENING = 2
    """The first words of a name, such as "Gonville" for "gonville hotel"."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One value, or several with one `value_key`, which several slots may know."""

    spellings: Mapping[int, str]
    """How each of those slots writes it most often, by the slot's number."""
    common: str | None
    """How any other slot would write it. None for a word such as "yes", which stands for a value only in its slot."""
    is_declared: bool
    dialogues: int

    def value_for(self, slot: int) -> str | None:
        return self.spellings.get(slot, self.common)


class Mention(NamedTuple):
    first: int
    last: int
    entry: Entry
    match: Match


class Lexicon:
    def __init__(self, slots: Sequence[Record], is_word: IsWord = lambda _: True, *, is_verbatim: bool = False) -> None:
        """Index the slots' values.

        `is_word` tells a real word from a slip of the keyboard, and verbatim values stay as said.
        """
        self.is_verbatim = is_verbatim
        self.is_categorical = [bool(slot["values"]) for slot in slots]
        self.choices = [_choices(slot) for slot in slots]
        """For each slot, the values that it can take without their being in the text."""
        self._entries = _entries(slots)
        self._spellers = [
            None if is_verbatim else speller_of(slot, own, slots, is_word)
            for slot, own in zip(slots, self.choices, strict=True)
        ]
        known = {value for entry in self._entries.values() for value in entry.spellings.values()}
        self._is_lower_case = sum(value != value.lower() for value in known) <= len(known) / 20
        self._has_clock_times = [any(re.fullmatch(r"[012]\d:\d\d", value) for value in slot["seen"]) for slot in slots]
        self._words = sorted({word for value in known for word in word_keys(value) if _may_be_inexact(word)})
        self._phrases = _phrases(self._entries, slots, has_openings=not is_verbatim)
        self._beginnings = {phrase[:end] for phrase in self._phrases for end in range(1, len(phrase) + 1)}
        self._corrected = lru_cache(maxsize=2**16)(self._nearest_word)

    def written(self, slot: int, text: str) -> str:
        """Write the value that these words stand for as the training data would."""
        if text == DONTCARE or text in self.choices[slot] or (self.is_verbatim and not self.is_categorical[slot]):
            return text
        if (entry := self.entry_of(text)) is not None:
            return self.meant(slot, entry, text) or text
        return self._as_said(slot, text)

    def tells_apart(self, slot: int) -> bool:
        return self._spellers[slot] is not None

    def entry_of(self, value: str) -> Entry | None:
        return self._entries.get(value_key(value))

    def meant(self, slot: int, entry: Entry, said: str, following: str = "", *, is_topic: bool = False) -> str | None:
        """Give the value that a mention of the entry stands for, which is a new one if its words only resemble it."""
        value, speller = entry.value_for(slot), self._spellers[slot]
        if speller is None or value is None or entry.common is None:
            return value
        whole = speller.extended(said, following, value)
        if (known := speller.known(whole)) is not None:
            return known
        # Another slot that knows the value may have shown how it gets written.
        spellers = filter(None, (speller, *(self._spellers[other] for other in entry.spellings)))
        if self.is_categorical[slot] or any(one.may_mean(whole, value, is_topic=is_topic) for one in spellers):
            return value
        return self._as_said(slot, whole)

    def _as_said(self, slot: int, text: str) -> str:
        text = text.lower() if self._is_lower_case else text
        return clock_times(text) if self._has_clock_times[slot] else text

    def mentions(self, keys: Sequence[str]) -> list[Mention]:
        """Find the known values among one speaker's words. Of a value's overlapping mentions, the best one stays."""
        found = list(self._scan(keys))
        if not self.is_verbatim and (corrected := list(map(self._corrected, keys))) != keys:
            found += [mention._replace(match=max(mention.match, Match.MISSPELT)) for mention in self._scan(corrected)]
        kept: list[Mention] = []
        covered: set[tuple[int, Entry]] = set()
        for mention in sorted(found, key=lambda mention: (mention.match, mention.first - mention.last)):
            places = {(position, mention.entry) for position in range(mention.first, mention.last + 1)}
            if covered.isdisjoint(places):
                covered |= places
                kept.append(mention)
        return kept

    def _scan(self, keys: Sequence[str]) -> Iterator[Mention]:
        for first in filter(keys.__getitem__, range(len(keys))):
            phrase = ""
            for last in filter(keys.__getitem__, range(first, len(keys))):
                phrase += keys[last]
                if phrase not in self._beginnings:
                    break
                yield from (Mention(first, last, *meaning) for meaning in self._phrases.get(phrase, ()))

    def _nearest_word(self, key: str) -> str:
        nearest = difflib.get_close_matches(key, self._words, 1, _LEAST_SIMILARITY) if _may_be_inexact(key) else []
        return nearest[0] if nearest else key


def _may_be_inexact(key: str) -> bool:
    return SHORTEST_INEXACT <= len(key) <= 30 and key.isalpha()


def _choices(slot: Record) -> list[str]:
    """List the declared values, and those that texts imply, as "true".

    Where those have not been worked out, any few that recur stand in for them.
    """
    return list(dict.fromkeys([*slot["values"], *(slot["implied"] if "implied" in slot else recurring_values(slot))]))


def recurring_values(slot: Record) -> list[str]:
    """List the values that several training dialogues have, if they are few."""
    recurring = [value for value, dialogues in slot["seen"].items() if dialogues > 1 and value != DONTCARE]
    return recurring if len(recurring) <= MOST_INFERRED_CHOICES else []


def _entries(slots: Sequence[Record]) -> dict[str, Entry]:
    spellings: dict[str, dict[int, str]] = defaultdict(dict)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for number, slot in enumerate(slots):
        for value in (*slot["values"], *slot["seen"]):
            if value != DONTCARE and value not in slot["spoken"]:
                spellings[value_key(value)].setdefault(number, value)
                counts[value_key(value)][value] += slot["seen"].get(value, 0)
    declared = {value_key(value) for slot in slots for value in slot["values"]}
    return {
        key: Entry(spellings[key], counts[key].most_common(1)[0][0], key in declared, counts[key].total())
        for key in spellings
    }


def _phrases(
    entries: Mapping[str, Entry], slots: Sequence[Record], *, has_openings: bool
) -> dict[str, list[tuple[Entry, Match]]]:
    phrases: dict[str, list[tuple[Entry, Match]]] = defaultdict(list)
    completions = defaultdict(list)
    for key, entry in entries.items():
        phrases[key].append((entry, Match.EXACT))
        words = word_keys(entry.common or "")
        for count in range(1, len(words)):
            completions["".join(words[:count])].append(entry)
    for opening, candidates in completions.items():
        if has_openings and len(opening) >= SHORTEST_INEXACT and len(candidates) <= _MOST_COMPLETIONS:
            phrases[opening] += [(entry, Match.OPENING) for entry in candidates]
    for number, slot in enumerate(slots):
        for value, words in slot["spoken"].items():
            entry = Entry({number: value}, None, True, 0)
            for key in dict.fromkeys(map(value_key, words)):
                phrases[key].append((entry, Match.EXACT))
    return dict(phrases)


LONGEST_SPAN = 10
"""In words. A known value is found at any length."""


class Mentions:
    def __init__(self, turn: Turn, slots: Sequence[str], lexicon: Lexicon) -> None:
        self._turn, self._slots, self._lexicon = turn, slots, lexicon
        self.words = turn.word_texts()
        keys, offset = list(map(word_key, self.words)), turn.user_word
        self.found = lexicon.mentions(keys[:offset]) + [
            mention._replace(first=mention.first + offset, last=mention.last + offset)
            for mention in lexicon.mentions(keys[offset:])
        ]

    def as_if_new(self, all_hidden_share: float, random: Random | None) -> list[Mention]:
        """Hide the values of a single dialogue, and at times all, since in training every value is known.

        Only training gives `random`.
        """
        if random is None:
            return self.found
        hides_all = random.random() < all_hidden_share
        return [one for one in self.found if one.entry.is_declared or (one.entry.dialogues > 1 and not hides_all)]

    def meant(self, slot: int, mention: Mention) -> str | None:
        turn, (first, last, entry, match) = self._turn, mention
        if match == Match.OPENING and self._lexicon.tells_apart(slot):
            for other in self.found:  # The words go on as another value, which is then the one meant.
                goes_on = other.match == Match.EXACT and other.first == first and other.last > last
                if goes_on and slot in other.entry.spellings:
                    return self.meant(slot, other)
        if self._lexicon.is_verbatim and entry.common is not None and not self._lexicon.is_categorical[slot]:
            return turn.text_around(first, last, entry.spellings.get(slot, entry.common))
        is_topic = match == Match.OPENING and (
            turn.memory.state.get(self._slots[slot]) == entry.value_for(slot)
            or any(other.entry is entry and other.match == Match.EXACT for other in self.found)
        )
        return self._lexicon.meant(slot, entry, turn.text_of(first, last), turn.text_after(last), is_topic=is_topic)

    def listed(self, slot: int, value: str) -> str:
        """Tell a listed value from words that resemble it, which a scorer cannot. The user's words decide first."""
        entry = self._lexicon.entry_of(value)
        mentions = sorted((one for one in self.found if one.entry is entry), key=lambda one: one.first)
        if not mentions or not self._lexicon.tells_apart(slot):
            return value
        mentions = [one for one in mentions if one.first >= self._turn.user_word] or mentions
        meanings = [self.meant(slot, mention) or value for mention in mentions]
        return value if exact_key(value) in map(exact_key, meanings) else meanings[-1]

    def possible_spans(self, width: int) -> NDArray[np.bool_]:
        """Mark the spans that run from a word to a word of the same speaker, by first word and length.

        Punctuation can only stand inside.
        """
        edges = np.zeros(width + LONGEST_SPAN, dtype=np.int64)
        edges[: len(self.words)] = [not is_mark(word) for word in self.words]
        edges[self._turn.user_word :] *= 2
        lasts = edges[np.arange(width)[:, None] + np.arange(LONGEST_SPAN)]
        return (lasts == lasts[:, :1]) & (lasts > 0)
