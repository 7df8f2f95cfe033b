"""What the head `tracker` does before and after its network: each slot's choices, and the state that they give.

Slots without a training value are hidden from its first scorer. A second one fills them as if they were the topic,
in turns where no other domain is.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.encoder.decoding.base import Array, Engine, in_words
from dialoglue.models.encoder.options import StateOptions
from dialoglue.models.encoder.passages import Passage, starts_of
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.models.encoder.tracker.lexicon import LONGEST_SPAN, Lexicon, Match, Mentions
from dialoglue.models.encoder.tracker.predictor import SURELY_KEPT, StatePredictor, value_chances
from dialoglue.models.encoder.tracker.turns import AGE_CLASSES, FIRST_TOKEN, LEAST_SIZE, Memory, Turn, age_class
from dialoglue.types import Record
from dialoglue.types.states import DONTCARE, domain_of

Hidden = NDArray[np.bool_]
"""Turns x slots x 3: whether the slot's domain, own name and description are kept from the scorer."""
DOMAIN, NAME, DESCRIPTION = range(3)
_SURELY_ELSEWHERE = 0.5
_DIALOGUES_TO_OWN_A_NAME = 3
"""A value that is rarer may be a slip of the labels, as a town for a taxi's destination."""


class UnseenSlots:
    def __init__(self, slots: Mapping[str, Record], *, are_expected: bool) -> None:
        """Find the slots without a training value. Unless training has prepared for those, they are like any other."""
        self._domains = np.array([domain_of(name) for name in slots])
        self.mask = np.array([are_expected and not slot["seen"] for slot in slots.values()])
        endings = [in_words(name).rpartition(" ")[2] for name in slots]
        trained = {endings[number]: number for number, slot in enumerate(slots.values()) if slot["seen"]}
        self.namesakes = [trained.get(end, place) if self.mask[place] else place for place, end in enumerate(endings)]
        """An unseen slot goes by the name of a trained slot that ends in the same word, as "day" by "book day"."""
        self._is_nameless = self.mask & [ending not in trained for ending in endings]
        self._cues = {domain: _cues(domain, slots) for domain in set(self._domains[self.mask])}
        known: dict[str, set[str]] = defaultdict(set)
        for ending, slot in zip(endings, slots.values(), strict=True):
            known[ending] |= _names_of(slot)
        # A slot without a domain belongs to a task with one topic, which no other domain competes for.
        self._have_rivals = self.mask & (self._domains != "")
        self._foreign_values = [
            known[ending] if has_rivals and not slot["values"] else set()
            for ending, slot, has_rivals in zip(endings, slots.values(), self._have_rivals, strict=True)
        ]

    def hidden(self, turns: int) -> Hidden:
        return np.tile(np.column_stack([self.mask, self._is_nameless, self.mask]), (turns, 1, 1))

    def is_topic(self, turn: Turn, slot: int) -> bool:
        """Tell whether the slot's domain changed last, or the exchange names it or a choice that only it has."""
        domain, ages = self._domains[slot], turn.memory.ages
        latest = {domain_of(name) for name, age in ages.items() if age == min(ages.values())}
        return not domain or domain in latest or bool(self._cues[domain].search(" ".join(turn.word_texts())))

    def may_take(self, slot: int, value: str | None) -> bool:
        """Refuse a name that another domain's slot of this sort knows: a hotel's is no attraction's."""
        return value not in self._foreign_values[slot]

    def held_back(self, kept: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Mark unseen slots in other domains' turns, by each slot's chance of keeping its value (turns x slots)."""
        changes = (kept < _SURELY_ELSEWHERE) & ~self.mask
        return self._have_rivals & (changes @ (self._domains[:, None] != self._domains))


def _names_of(slot: Record) -> set[str]:
    usual = [value for value, dialogues in slot["seen"].items() if dialogues >= _DIALOGUES_TO_OWN_A_NAME]
    return {value for value in usual if value != DONTCARE and not value[:1].isdigit()}


def _cues(domain: str, slots: Mapping[str, Record]) -> re.Pattern[str]:
    declared = [(domain_of(name), value) for name, slot in slots.items() for value in slot["values"]]
    others = {value for owner, value in declared if owner != domain}
    telling = [value for _, value in declared if value not in others and not value.isdigit()]
    return re.compile(rf"\b({'|'.join(map(re.escape, [in_words(domain), *telling]))})s?\b", re.IGNORECASE)


OPERATIONS = KEEP, REMOVE, SET_DONTCARE = range(3)
WORD_FACTS = _OWN_EXACT, _OWN_INEXACT, _OF_ANOTHER_SLOT, _CURRENT_VALUE = range(4)
MENTION_TYPES = len(Match) * 2 * 2
"""By the match, whether the slot knows the value, and whether it stands inside a longer one."""
SLOT_FACTS = (3, AGE_CLASSES, AGE_CLASSES, 2)
"""Classes of: the slot's value, the turns since it changed, since its domain did, and whether that is the latest."""


class Choices:
    """A slot's choices stand in a row: operations, listed values, other slots, known values mentioned, spans."""

    def __init__(self, turns: Sequence[Turn], slots: Sequence[str], lexicon: Lexicon, hidden: Hidden) -> None:
        self._turns, self._slots, self._lexicon, self.hidden = turns, slots, lexicon, hidden
        self._is_open = ~np.array(lexicon.is_categorical)
        self._forgets = hidden[:, :, DOMAIN] & self._is_open
        """For each turn, the slots that know no values."""
        self._said = [Mentions(turn, slots, lexicon) for turn in turns]
        self._mentions = [said.found for said in self._said]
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
                    name = self._slots[slot]
                    if name in state and state[name] == self._said[row].meant(slot, mentions[number]):
                        facts[slot, :, _CURRENT_VALUE] = 1
            self.allowed[row, :, self._mentions_at + number] = fits


_OFF_TOPIC_THRESHOLD = 0.85


class Decoder:
    def __init__(self, slots: Mapping[str, Record], unseen: UnseenSlots, options: StateOptions) -> None:
        self._slots, self._unseen, self._options = list(slots), unseen, options
        self._wordless = [{None, DONTCARE, *slot["spoken"]} for slot in slots.values()]
        """Values such as "true", which several slots can take at once, since they use up no word of the text."""

    def predictions(self, batch: Sequence[Turn], choices: Choices, chances: NDArray[np.float32]) -> list[Record]:
        confidences = chances[:, :, KEEP].copy()
        confidences[self._unseen.held_back(confidences)] = 1
        states = [dict(turn.memory.state) for turn in batch]
        changes = []
        for row, slot in np.argwhere(confidences < SURELY_KEPT).tolist():
            threshold = self._threshold(batch[row], slot)
            value_of, may_take = partial(choices.value, row, slot), partial(self._unseen.may_take, slot)
            totals = value_chances(chances[row, slot], value_of, current := value_of(KEEP), may_take)
            weighed = {one: total * (threshold if one == current else 1 - threshold) for one, total in totals.items()}
            value = max(weighed, key=weighed.__getitem__)
            confidences[row, slot] = totals[value]
            changes.append((-float(confidences[row, slot]), row, slot, value))
        taken = set()
        for _, row, slot, value in sorted(changes):
            if self._unseen.mask[slot] and value not in (choices.value(row, slot, KEEP), *self._wordless[slot]):
                if (row, value) in taken:  # Unseen slots are easily mixed up, so only the surest takes a value.
                    confidences[row, slot] = chances[row, slot, KEEP]
                    continue
                taken.add((row, value))
            states[row].pop(self._slots[slot], None)
            if value is not None:
                states[row][self._slots[slot]] = value
        return [
            {"state": dict(sorted(state.items())), "confidence": round(min(confidence, 1.0), 6)}
            for state, confidence in zip(states, confidences.min(1).tolist(), strict=True)
        ]

    def _threshold(self, turn: Turn, slot: int) -> float:
        if not self._unseen.mask[slot]:
            return self._options.change_threshold
        return self._options.unseen_slot_threshold if self._unseen.is_topic(turn, slot) else _OFF_TOPIC_THRESHOLD


EXPECTS_UNSEEN = "strangers"
"""The inventory's key, as stored models have it."""


class TurnFacts(NamedTuple):
    """The arrays of `Choices`, as the network takes them."""

    places: Array
    """Of each word's first and last token among the batch's states."""
    first_places: Array
    speakers: Array
    word_facts: Array
    slot_facts: Array
    mention_words: Array
    mention_types: Array
    allowed: Array
    shown: Array
    """None if nothing is hidden."""


class FirstPredictor(StatePredictor):
    def __init__(self, tokenizer: Tokenizer, options: Any, inventory: Record) -> None:
        super().__init__(tokenizer, options, inventory)
        slots: dict[str, Record] = inventory["slots"]
        expects_unseen = bool(inventory.setdefault(EXPECTS_UNSEEN, options.domain_dropout > 0))
        self.slots, self.lexicon = list(slots), Lexicon(list(slots.values()), tokenizer.is_word)
        self.unseen = UnseenSlots(slots, are_expected=expects_unseen)
        self._decoder = Decoder(slots, self.unseen, options)
        self._name_ids = dict(zip(slots, self.ids_of([in_words(name) for name in slots]), strict=True))

    def follow(self, engine: Engine, batch: Sequence[Turn]) -> list[tuple[Record, Memory]]:
        choices = Choices(batch, self.slots, self.lexicon, self.unseen.hidden(len(batch)))
        passages, facts = self._inputs(batch, choices)
        predicted = self._decoder.predictions(batch, choices, engine.read(passages, middle=False)(facts).choices)
        return [(one, turn.memory.after(turn, one["state"])) for turn, one in zip(batch, predicted, strict=True)]

    def _inputs(self, batch: Sequence[Turn], choices: Choices) -> tuple[list[Passage], TurnFacts]:
        passages = [
            Passage(self.tokenizer.lead(turn.memory.recollection(self._name_ids)), turn.ids, []) for turn in batch
        ]
        starts, lasts = starts_of(passages)[:, None], np.array([[len(turn) - 1] for turn in batch])
        return passages, TurnFacts(
            places=choices.tokens + starts[..., None],
            first_places=np.minimum(choices.tokens[:, :, 0], lasts) + starts,
            speakers=choices.speakers,
            word_facts=choices.word_facts,
            slot_facts=choices.slot_facts,
            mention_words=choices.mention_words,
            mention_types=choices.mention_types,
            allowed=choices.allowed,
            shown=~choices.hidden if choices.hidden.any() else None,
        )
