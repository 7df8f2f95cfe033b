"""What the head `tracker` does before and after its network."""

from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np

from dialoglue.models.encoder.decoding.base import Array, Engine, in_words
from dialoglue.models.encoder.first_tracker.choices import Choices
from dialoglue.models.encoder.first_tracker.decoding import Decoder
from dialoglue.models.encoder.first_tracker.unseen import UnseenSlots
from dialoglue.models.encoder.passages import Passage, starts_of
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.models.encoder.tracker.following import StatePredictor
from dialoglue.models.encoder.tracker.lexicon import Lexicon
from dialoglue.models.encoder.tracker.turns import Memory, Turn
from dialoglue.types import Record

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


class ReleasedPredictor(StatePredictor):
    def __init__(self, tokenizer: Tokenizer, options: Any, inventory: Record) -> None:
        super().__init__(tokenizer, options, inventory)
        slots: dict[str, Record] = inventory["slots"]
        expects_unseen = bool(inventory.setdefault(EXPECTS_UNSEEN, options.domain_dropout > 0))
        self.slots, self.lexicon = list(slots), Lexicon(list(slots.values()), tokenizer.is_word)
        self.unseen = UnseenSlots(slots, options.domain_dropout, are_expected=expects_unseen)
        self._decoder = Decoder(slots, self.unseen, options)
        self._name_ids = dict(zip(slots, self.ids_of([in_words(name) for name in slots]), strict=True))

    def follow(self, engine: Engine, batch: Sequence[Turn]) -> list[tuple[Record, Memory]]:
        choices = self.choices(batch, None)
        passages, facts = self.inputs(batch, choices)
        predicted = self._decoder.predictions(batch, choices, engine.read(passages, middle=False)(facts).choices)
        return [(one, turn.memory.after(turn, one["state"])) for turn, one in zip(batch, predicted, strict=True)]

    def choices(self, batch: Sequence[Turn], random: Random | None) -> Choices:
        return Choices(batch, self.slots, self.lexicon, self.unseen.hidden(batch, random), random)

    def inputs(self, batch: Sequence[Turn], choices: Choices) -> tuple[list[Passage], TurnFacts]:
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
