"""Everything that each slot could do in each turn of a batch, and the value that each choice gives."""

from collections.abc import Sequence
from itertools import accumulate
from random import Random

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.encoder.first_tracker.unseen import DOMAIN, Hidden
from dialoglue.models.encoder.tracker.following import LEAST_SIZE
from dialoglue.models.encoder.tracker.lexicon import LONGEST_SPAN, Lexicon, Match, Mentions
from dialoglue.models.encoder.tracker.turns import AGE_CLASSES, FIRST_TOKEN, Turn, age_class
from dialoglue.types.states import DONTCARE, domain_of

OPERATIONS = KEEP, REMOVE, SET_DONTCARE = range(3)
WORD_FACTS = _OWN_EXACT, _OWN_INEXACT, _OF_ANOTHER_SLOT, _CURRENT_VALUE = range(4)
MENTION_TYPES = len(Match) * 2 * 2
"""By the match, whether the slot knows the value, and whether it stands inside a longer one."""
SLOT_FACTS = (3, AGE_CLASSES, AGE_CLASSES, 2)
"""Classes of: the slot's value, the turns since it changed, since its domain did, and whether that is the latest."""
_HIDDEN_LEXICON_SHARE = 0.1


class Choices:
    """A slot's choices stand in a row: operations, listed values, other slots, known values mentioned, spans."""

    def __init__(
        self, turns: Sequence[Turn], slots: Sequence[str], lexicon: Lexicon, hidden: Hidden, random: Random | None
    ) -> None:
        """`random` is given in training, where it hides known values so that new ones are learnt too."""
        self._turns, self._slots, self._lexicon, self.hidden = turns, slots, lexicon, hidden
        self._is_open = ~np.array(lexicon.is_categorical)
        self._forgets = hidden[:, :, DOMAIN] & self._is_open
        """For each turn, the slots that know no values."""
        self._said = [Mentions(turn, slots, lexicon) for turn in turns]
        self._mentions = [said.as_if_new(_HIDDEN_LEXICON_SHARE, random) for said in self._said]
        rows, words = len(turns), max(LEAST_SIZE, *(len(turn.words) for turn in turns))
        mentions = max(LEAST_SIZE, *map(len, self._mentions))
        sizes = (len(OPERATIONS), max(1, *map(len, lexicon.choices)), len(slots), mentions, words * LONGEST_SPAN)
        self._listed_at, self._slots_at, self._mentions_at, self._spans_at, total = accumulate(sizes)

        self.allowed = np.zeros((rows, len(slots), total), dtype=bool)
        self.speakers = np.zeros((rows, words), dtype=np.int64)
        """0 for padding, 1 for the system, 2 for the user."""
        self.tokens = np.zeros((rows, words, 2), dtype=np.int64)
        self.word_facts = np.zeros((rows, len(slots), words, len(WORD_FACTS)), dtype=np.float32)
        self.slot_facts = np.array([self._slot_facts(turn) for turn in turns], dtype=np.int64)
        self.mention_words = np.zeros((rows, mentions, 2), dtype=np.int64)
        self.mention_types = np.zeros((rows, len(slots), mentions), dtype=np.int64)
        self.allowed[:, :, : len(OPERATIONS)] = True
        for slot, values in enumerate(lexicon.choices):
            self.allowed[:, slot, self._listed_at : self._listed_at + len(values)] = ~self._forgets[:, [slot]]
        for row, turn in enumerate(turns):
            self.speakers[row, : len(turn.words)] = 1 + (np.arange(len(turn.words)) >= turn.user_word)
            self.tokens[row, : len(turn.words)] = turn.words[:, FIRST_TOKEN:]
            self._allow_other_slots(row)
            self._allow_mentions(row)
            self.allowed[row, self._is_open, self._spans_at :] = self._said[row].possible_spans(words).ravel()

    def value(self, row: int, slot: int, choice: int) -> str | None:
        turn = self._turns[row]
        if choice < self._listed_at:
            return (turn.memory.state.get(self._slots[slot]), None, DONTCARE)[choice]
        if choice < self._slots_at:
            return self._said[row].listed(slot, self._lexicon.choices[slot][choice - self._listed_at])
        if choice < self._mentions_at:
            return self._lexicon.written(slot, turn.memory.state[self._slots[choice - self._slots_at]])
        if choice < self._spans_at:
            return self._said[row].meant(slot, self._mentions[row][choice - self._mentions_at])
        first, extra = divmod(choice - self._spans_at, LONGEST_SPAN)
        return self._lexicon.written(slot, turn.text_of(first, first + extra))

    def right(self) -> NDArray[np.bool_]:
        """The choices that give the target's value. A slot has none if the label has no ground in the exchange."""
        right = np.zeros_like(self.allowed)
        for row, turn in enumerate(self._turns):
            for slot, name in enumerate(self._slots):
                wanted = (turn.target or {}).get(name)
                if wanted is None:
                    right[row, slot, REMOVE if name in turn.memory.state else KEEP] = True
                    continue
                for choice in np.flatnonzero(self.allowed[row, slot, : self._spans_at]).tolist():
                    right[row, slot, choice] = self.value(row, slot, choice) == wanted
                for mention in self._said[row].found:
                    first, last, _, match = mention
                    if match == Match.EXACT and self._said[row].meant(slot, mention) == wanted:
                        article = (
                            wanted.lower().startswith("the ")
                            and first
                            and self._said[row].words[first - 1].lower() == "the"
                        )
                        if (extra := last - first + bool(article)) < LONGEST_SPAN:
                            right[row, slot, self._spans_at + (last - extra) * LONGEST_SPAN + extra] = True
        return right & self.allowed

    def _slot_facts(self, turn: Turn) -> list[tuple[int, ...]]:
        state, ages = turn.memory.state, turn.memory.ages
        domain_ages = turn.memory.domain_ages()
        latest = min(ages.values(), default=0)
        return [
            (
                (slot in state) + (state.get(slot) == DONTCARE),
                age_class(ages.get(slot)),
                age_class(domain_ages.get(domain_of(slot))),
                domain_ages.get(domain_of(slot)) == latest,
            )
            for slot in self._slots
        ]

    def _allow_other_slots(self, row: int) -> None:
        state = self._turns[row].memory.state
        self.allowed[row, :, REMOVE] = [name in state for name in self._slots]
        for source, name in enumerate(self._slots):
            if state.get(name, DONTCARE) != DONTCARE:
                fits = self._is_open | [state[name] in values for values in self._lexicon.choices]
                fits &= ~self._forgets[row]
                fits[source] = False
                self.allowed[row, :, self._slots_at + source] = fits

    def _allow_mentions(self, row: int) -> None:
        mentions, state = self._mentions[row], self._turns[row].memory.state
        longest = np.zeros(self.speakers.shape[1], dtype=np.int64)
        for first, last, _, _ in mentions:
            longest[first : last + 1] = np.maximum(longest[first : last + 1], last - first)
        for number, (first, last, entry, match) in enumerate(mentions):
            if not (knowing := {s: value for s, value in entry.spellings.items() if not self._forgets[row, s]}):
                continue
            facts = self.word_facts[row, :, first : last + 1]
            fits = self._is_open & (entry.common is not None)
            fits &= ~self._forgets[row] | (match == Match.EXACT)  # Its own values may merely resemble known ones.
            facts[fits, :, _OF_ANOTHER_SLOT] = 1
            self.mention_words[row, number] = first, last
            self.mention_types[row, :, number] = 4 * match + (longest[first] > last - first)
            for slot, value in knowing.items():
                if self._is_open[slot] or value in self._lexicon.choices[slot]:
                    fits[slot] = True
                    self.mention_types[row, slot, number] += 2
                    facts[slot, :, _OWN_EXACT if match == Match.EXACT else _OWN_INEXACT] = 1
                    if (name := self._slots[slot]) in state and state[name] == self._said[row].meant(
                        slot, mentions[number]
                    ):
                        facts[slot, :, _CURRENT_VALUE] = 1
            self.allowed[row, :, self._mentions_at + number] = fits
