"""What the head `described` does before and after its network."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dialoglue.examples import Example, Record
from dialoglue.examples.services import NO_INTENT
from dialoglue.models.encoder.decoding.engine import Engine
from dialoglue.models.encoder.decoding.names import in_words
from dialoglue.models.encoder.heads.tracking.described.catalogue import Catalogue, intent_slot
from dialoglue.models.encoder.heads.tracking.described.choices import Choices
from dialoglue.models.encoder.heads.tracking.described.decoding import decode
from dialoglue.models.encoder.heads.tracking.described.facts import Facts, TurnFacts
from dialoglue.models.encoder.heads.tracking.described.views import View
from dialoglue.models.encoder.heads.tracking.following import StatePredictor
from dialoglue.models.encoder.heads.tracking.turns import Memory, Turn
from dialoglue.models.encoder.passages import Passage, starts_of
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.models.estimator import Previous
from dialoglue.support.errors import first_few
from dialoglue.support.notices import warn

KINSHIP = "kinship"
"""How alike any two slots of the catalogue are."""


class DescribedPredictor(StatePredictor):
    def __init__(self, tokenizer: Tokenizer, options: Any, inventory: Record) -> None:
        super().__init__(tokenizer, options, inventory)
        self.catalogue = Catalogue(inventory, tokenizer.is_word)
        names = self.catalogue.names
        self._name_ids = dict(zip(names, self.ids_of(list(map(in_words, names))), strict=True))
        self.arrays[KINSHIP] = np.zeros((len(names), len(names)), np.float32)

    def items(self, examples: Sequence[Example]) -> list[Turn]:
        turns = super().items(examples)
        if strange := sorted({name for turn in turns for name in self.catalogue.unknown_services(turn)}):
            self.catalogue.check_known(strange)
            warn(f"No training row or schema has the services {first_few(strange)}, so their frames stay empty.")
        return turns

    def follow(self, engine: Engine, batch: Sequence[Turn]) -> list[tuple[Record, Memory]]:
        choices = Choices(batch, [View.of(turn, self.catalogue) for turn in batch], self.catalogue, None)
        passages, facts = self.inputs(batch, choices)
        outputs = engine.read(passages, middle=False)(facts)
        return [
            decode(choices, row, outputs.choices[row], outputs.requested[row] > 0, self.options)
            for row in range(len(batch))
        ]

    def memory_of(self, previous: Previous) -> Memory:
        active = {intent_slot(service): name for service, name in previous.intents.items() if name != NO_INTENT}
        return super().memory_of(Previous(previous.state | active, {}))

    def inputs(self, batch: Sequence[Turn], choices: Choices) -> tuple[list[Passage], TurnFacts]:
        """A turn that does not name its services is reminded of what the dialogue is about."""
        passages = [
            Passage(
                self.tokenizer.lead([] if view.is_named else turn.memory.recollection(self._name_ids)), turn.ids, []
            )
            for turn, view in zip(batch, choices.views, strict=True)
        ]
        return passages, Facts(choices, self.arrays[KINSHIP]).for_network(starts_of(passages))
