"""What is known of a batch's slots, words and choices before the encoder reads it, as padded arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.encoder.decoding.base import Array
from dialoglue.models.encoder.packing import Indices
from dialoglue.models.encoder.tracker.catalogue import ROLES, intent_slot
from dialoglue.models.encoder.tracker.choices import Choices
from dialoglue.models.encoder.tracker.lexicon import Match
from dialoglue.models.encoder.tracker.turns import AGE_CLASSES, FIRST_TOKEN, age_class
from dialoglue.models.encoder.tracker.words import find_value, word_key
from dialoglue.types.states import DONTCARE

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
    def __init__(self, choices: Choices, kinship: NDArray[np.float32]) -> None:
        """`kinship` says how alike any two slots of the catalogue are."""
        self._choices, self._catalogue, self._kinship = choices, choices.catalogue, kinship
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
        """`starts` has the place of each turn's first token."""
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
            kin = (self._kinship[np.ix_(slots, knowing)] * (domains[slots, None] != domains[knowing])).max(1)
            facts[:, :, _OF_KIN] = np.maximum(facts[:, :, _OF_KIN], kin[:, None])
            facts[:, :, _KNOWN] = 1
            for place, slot in enumerate(slots):
                if slot in entry.spellings and self._choices.knows(row, slot, entry.spellings[slot]):
                    self.mention_types[row, place, number] += 2
                    facts[place, :, _OWN_EXACT if match == Match.EXACT else _OWN_INEXACT] = 1
