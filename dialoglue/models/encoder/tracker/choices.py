"""Everything that each slot could do in each turn of a batch, and the facts that the network scores it by."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.encoder.decoding.base import Array
from dialoglue.models.encoder.packing import Indices
from dialoglue.models.encoder.tracker.catalogue import INTENT, ROLES, Catalogue, View, intent_slot
from dialoglue.models.encoder.tracker.lexicon import LONGEST_SPAN, Entry, Match, Mentions
from dialoglue.models.encoder.tracker.turns import AGE_CLASSES, FIRST_TOKEN, LEAST_SIZE, Turn, age_class
from dialoglue.models.encoder.tracker.words import find_value, word_key
from dialoglue.types.states import DONTCARE, variants_of

OPERATIONS = KEEP, REMOVE, SET_DONTCARE = range(3)
OUTPUTS = STATE, OFFER = range(2)
"""A slot chooses twice: its value, and the one that the system offers for it. To keep the offer is to find none."""
_HIDDEN_LEXICON_SHARE = 0.25


class Sizes(NamedTuple):
    """The most that any turn of a batch has."""

    slots: int
    words: int
    listed: int
    sources: int
    mentions: int


class EarlierValue(NamedTuple):
    """A value from an earlier turn."""

    slot: int
    value: str
    is_offer: bool
    age: int


class Choices:
    """A slot's choices stand in a row: operations, listed values, earlier values, known values mentioned, spans."""

    def __init__(
        self, turns: Sequence[Turn], views: Sequence[View], catalogue: Catalogue, random: Random | None
    ) -> None:
        """Work out what each slot may do in each turn. `random` is given in training, where it hides known values."""
        self.turns, self.views, self.catalogue, self._lexicon = turns, views, catalogue, catalogue.lexicon
        self._said = [Mentions(turn, catalogue.names, self._lexicon) for turn in turns]
        self.mentions = [
            [one for one in said.as_if_new(_HIDDEN_LEXICON_SHARE, random) if self._is_known(one.entry, view)]
            for said, view in zip(self._said, views, strict=True)
        ]
        self.sources = [list(self._earlier_values(turn)) for turn in turns]
        self.sizes = Sizes(
            slots=max(LEAST_SIZE, *(len(view.slots) for view in views)),
            words=max(LEAST_SIZE, *(len(turn.words) for turn in turns)),
            listed=max([LEAST_SIZE, *(len(self._lexicon.choices[slot]) for view in views for slot in view.slots)]),
            sources=max(LEAST_SIZE, *map(len, self.sources)),
            mentions=max(LEAST_SIZE, *map(len, self.mentions)),
        )
        _, words, listed, sources, mentions = self.sizes
        parts = (len(OPERATIONS), listed, sources, mentions, words * LONGEST_SPAN)
        self._listed_at, self._sources_at, self._mentions_at, self._spans_at, total = accumulate(parts)
        self.allowed = np.zeros((len(turns), self.sizes.slots, len(OUTPUTS), total), dtype=bool)
        self.allowed[..., KEEP] = True
        for row in range(len(turns)):
            self._allow(row)

    def _is_known(self, entry: Entry, view: View) -> bool:
        """Tell whether the view knows a value.

        Of an unfamiliar domain only the declared ones count, and how far to trust `spoken` words has to be learnt.
        """
        is_listed = entry.is_declared and entry.common is not None
        return is_listed or any(self.catalogue.domains[slot] in view.familiar for slot in entry.spellings)

    def _earlier_values(self, turn: Turn) -> Iterator[EarlierValue]:
        memory, numbers = turn.memory, self.catalogue.numbers
        for name, value in memory.state.items():
            if value != DONTCARE and self.catalogue.roles[numbers[name]] != INTENT:
                yield EarlierValue(numbers[name], value, False, memory.ages[name])
        for name, (value, age) in memory.offers.items():
            if value != memory.state.get(name):
                yield EarlierValue(numbers[name], value, True, age)

    def knows(self, row: int, slot: int, value: str) -> bool:
        """Tell whether the slot lists the value, or is familiar with it from training."""
        is_familiar = self.catalogue.domains[slot] in self.views[row].familiar
        return value in self._lexicon.choices[slot] or (is_familiar and self.catalogue.is_open[slot])

    def _allow(self, row: int) -> None:
        turn, catalogue, slots = self.turns[row], self.catalogue, self.views[row].slots
        allowed, is_open = self.allowed[row, : len(slots), STATE], catalogue.is_open[slots]
        allowed[is_open, self._spans_at :] = self._said[row].possible_spans(self.sizes.words).ravel()
        for place, slot in enumerate(slots):
            listed, is_intent = self._lexicon.choices[slot], catalogue.roles[slot] == INTENT
            allowed[place, [REMOVE, SET_DONTCARE]] = catalogue.names[slot] in turn.memory.state, not is_intent
            allowed[place, self._listed_at : self._listed_at + len(listed)] = True
            for choice, source in enumerate(self.sources[row], self._sources_at):
                fits = is_open[place] or source.value in listed
                allowed[place, choice] = fits and (source.is_offer or source.slot != slot)
            for choice, mention in enumerate(self.mentions[row], self._mentions_at):
                own = mention.entry.spellings.get(slot)
                is_any = is_open[place] and mention.entry.common is not None and mention.match == Match.EXACT
                allowed[place, choice] = is_any or (own is not None and self.knows(row, slot, own))
        of_system = np.zeros(allowed.shape[1], dtype=bool)
        of_system[
            [KEEP, *(at for at, one in enumerate(self.mentions[row], self._mentions_at) if one.last < turn.user_word)]
        ] = True
        of_system[self._spans_at : self._spans_at + turn.user_word * LONGEST_SPAN] = True
        self.allowed[row, : len(slots), OFFER] = allowed & of_system

    def value(self, row: int, place: int, output: int, choice: int) -> str | None:
        """Give the value that a choice stands for. `place` counts within the turn's view."""
        turn, slot, said = self.turns[row], self.views[row].slots[place], self._said[row]
        if choice < self._listed_at:
            current = turn.memory.state.get(self.catalogue.names[slot]) if output == STATE else None
            return (current, None, DONTCARE)[choice]
        if choice < self._sources_at:
            return said.listed(slot, self._lexicon.choices[slot][choice - self._listed_at])
        if choice < self._mentions_at:
            return self._lexicon.written(slot, self.sources[row][choice - self._sources_at].value)
        if choice < self._spans_at:
            return said.meant(slot, self.mentions[row][choice - self._mentions_at])
        first, extra = divmod(choice - self._spans_at, LONGEST_SPAN)
        return self._lexicon.written(slot, turn.text_of(first, first + extra))

    def right(self) -> NDArray[np.bool_]:
        """Mark the choices that give the target's value. A slot has none if its label has no ground in the exchange."""
        right = np.zeros_like(self.allowed)
        for row, turn in enumerate(self.turns):
            keys = list(map(word_key, self._said[row].words))
            for place, slot in enumerate(self.views[row].slots):
                name = self.catalogue.names[slot]
                for output, wanted in zip(
                    OUTPUTS, ((turn.target or {}).get(name), turn.offered.get(name)), strict=True
                ):
                    if wanted is None:
                        right[row, place, output, REMOVE if output == STATE and name in turn.memory.state else KEEP] = (
                            True
                        )
                        continue
                    forms, allowed = variants_of(wanted), self.allowed[row, place, output]
                    for choice in (*np.flatnonzero(allowed[: self._spans_at]).tolist(), *self._spans(keys, forms)):
                        right[row, place, output, choice] = (
                            allowed[choice] and self.value(row, place, output, choice) in forms
                        )
        return right

    def _spans(self, keys: Sequence[str], forms: Sequence[str]) -> Iterator[int]:
        """Find the spans that may spell a form. An article has no key, so the word in front is tried too."""
        for form in forms:
            for first, last in find_value(keys, form):
                start = first - (first > 0 and form.lower().startswith("the ") and not keys[first - 1])
                if last - start < LONGEST_SPAN:
                    yield self._spans_at + start * LONGEST_SPAN + last - start


WORD_FACTS = _OWN_EXACT, _OWN_INEXACT, _KNOWN, _OF_KIN, _CURRENT, _OFFERED = range(6)
"""A word is in a value that the slot knows, that any slot does, that a like slot of another domain does, and so on."""
SLOT_FACTS = (3, AGE_CLASSES, AGE_CLASSES, 2, AGE_CLASSES, len(ROLES), 2, 2, 2, 2)
MENTION_TYPES = len(Match) * 2 * 2
"""By the match, whether the slot knows the value, and whether it stands inside a longer one."""
SOURCE_TYPES = 2 * AGE_CLASSES


class TurnFacts(NamedTuple):
    """As the network takes them. Sizes are turns (B), slots (S) and words (T)."""

    places: Array
    """Of each word's first and last token among the batch's states."""
    first_places: Array
    speakers: Array
    cases: Array
    slots: Array
    is_slot: Array
    is_familiar: Array
    slot_facts: Array
    word_facts: Array
    values: Array
    is_current: Array
    mention_words: Array
    mention_types: Array
    source_slots: Array
    source_types: Array
    allowed: Array


class Facts:
    def __init__(self, choices: Choices, similarity: NDArray[np.float32]) -> None:
        """Gather the facts of a batch. `similarity` says how alike any two slots of the catalogue are."""
        self._choices, self._catalogue, self._similarity = choices, choices.catalogue, similarity
        rows, (slots, words, listed, sources, mentions) = len(choices.turns), choices.sizes
        self.slots = np.zeros((rows, slots), dtype=np.int64)
        self.is_slot = np.zeros((rows, slots), dtype=bool)
        self.is_familiar = np.zeros((rows, slots), dtype=bool)
        self.slot_facts = np.zeros((rows, slots, len(SLOT_FACTS)), dtype=np.int64)
        self.values = np.zeros((rows, slots, listed), dtype=np.int64)
        """Each listed value's number among all, counted from 1."""
        self.is_current = np.zeros((rows, slots, listed), dtype=np.float32)
        self.speakers = np.zeros((rows, words), dtype=np.int64)
        """0 for padding, 1 for the system, 2 for the user."""
        self.cases = np.zeros((rows, words), dtype=np.int64)
        self.tokens = np.zeros((rows, words, 2), dtype=np.int64)
        self.word_facts = np.zeros((rows, slots, words, len(WORD_FACTS)), dtype=np.float32)
        self.mention_words = np.zeros((rows, mentions, 2), dtype=np.int64)
        self.mention_types = np.zeros((rows, slots, mentions), dtype=np.int64)
        self.source_slots = np.zeros((rows, sources), dtype=np.int64)
        self.source_types = np.zeros((rows, sources), dtype=np.int64)
        for row, turn in enumerate(choices.turns):
            count = len(turn.words)
            self.speakers[row, :count] = 1 + (np.arange(count) >= turn.user_word)
            self.cases[row, :count] = turn.word_cases()
            self.tokens[row, :count] = turn.words[:, FIRST_TOKEN:]
            for number, source in enumerate(choices.sources[row]):
                self.source_slots[row, number] = source.slot
                self.source_types[row, number] = 2 * age_class(source.age) + source.is_offer
            self._note_slots(row)
            self._note_mentions(row)

    def for_network(self, starts: Indices) -> TurnFacts:
        """Arrange the facts as the network's inputs. `starts` has the place of each turn's first token."""
        lasts = np.array([[len(turn) - 1] for turn in self._choices.turns])
        return TurnFacts(
            places=self.tokens + starts[:, None, None],
            first_places=np.minimum(self.tokens[:, :, 0], lasts) + starts[:, None],
            allowed=self._choices.allowed,
            **{name: array for name, array in vars(self).items() if name in TurnFacts._fields},
        )

    def _note_slots(self, row: int) -> None:
        turn, view, catalogue = self._choices.turns[row], self._choices.views[row], self._catalogue
        state, ages, domain_ages = turn.memory.state, turn.memory.ages, turn.memory.domain_ages()
        latest, keys = min(ages.values(), default=0), list(map(word_key, turn.word_texts()))
        for place, slot in enumerate(view.slots):
            name, domain, listed = catalogue.names[slot], catalogue.domains[slot], catalogue.lexicon.choices[slot]
            value, offer = state.get(name), turn.memory.offers.get(name)
            self.slots[row, place], self.is_slot[row, place] = slot, True
            self.is_familiar[row, place] = domain in view.familiar
            self.slot_facts[row, place] = (
                (value is not None) + (value == DONTCARE),
                age_class(ages.get(name)),
                age_class(domain_ages.get(domain)),
                domain_ages.get(domain) == latest,
                age_class(offer.age if offer and offer.value != value else None),
                catalogue.roles[slot],
                catalogue.is_argument(slot, state.get(intent_slot(domain))),
                catalogue.is_open[slot],
                domain in view.familiar,
                view.is_named,
            )
            self.values[row, place, : len(listed)] = catalogue.first_values[slot] + 1 + np.arange(len(listed))
            self.is_current[row, place, : len(listed)] = [one == value for one in listed]
            for fact, earlier in ((_CURRENT, value), (_OFFERED, offer and offer.value)):
                for first, last in find_value(keys, earlier) if earlier else ():
                    self.word_facts[row, place, first : last + 1, fact] = 1

    def _note_mentions(self, row: int) -> None:
        mentions, slots, domains = (
            self._choices.mentions[row],
            self._choices.views[row].slots,
            self._catalogue.domain_numbers,
        )
        longest = np.zeros(self.speakers.shape[1], dtype=np.int64)
        for first, last, _, _ in mentions:
            longest[first : last + 1] = np.maximum(longest[first : last + 1], last - first)
        for number, (first, last, entry, match) in enumerate(mentions):
            self.mention_words[row, number] = first, last
            self.mention_types[row, :, number] = 4 * match + (longest[first] > last - first)
            facts, knowing = self.word_facts[row, : len(slots), first : last + 1], list(entry.spellings)
            kin = (self._similarity[np.ix_(slots, knowing)] * (domains[slots, None] != domains[knowing])).max(1)
            facts[:, :, _OF_KIN] = np.maximum(facts[:, :, _OF_KIN], kin[:, None])
            facts[:, :, _KNOWN] = 1
            for place, slot in enumerate(slots):
                if slot in entry.spellings and self._choices.knows(row, slot, entry.spellings[slot]):
                    self.mention_types[row, place, number] += 2
                    facts[place, :, _OWN_EXACT if match == Match.EXACT else _OWN_INEXACT] = 1
