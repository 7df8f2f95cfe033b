"""What the head `described` does before and after its network."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.encoder.decoding.base import Engine, in_words
from dialoglue.models.encoder.options import StateOptions
from dialoglue.models.encoder.passages import Passage, starts_of
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.models.encoder.tracker.catalogue import INTENT, Catalogue, View, intent_slot
from dialoglue.models.encoder.tracker.choices import KEEP, OFFER, STATE, Choices
from dialoglue.models.encoder.tracker.facts import Facts, TurnFacts
from dialoglue.models.encoder.tracker.following import SURELY_KEPT, StatePredictor, likeliest_value
from dialoglue.models.encoder.tracker.turns import Memory, Turn
from dialoglue.models.estimator import Previous
from dialoglue.support.errors import first_few
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record
from dialoglue.types.states import NO_INTENT, State, domain_of

_OFFER_THRESHOLD = 0.15
"""Low, since an offer changes nothing until the user accepts it, and training knows only some of them."""


def decode(
    choices: Choices, row: int, chances: NDArray[np.float32], is_requested: NDArray[np.bool_], options: StateOptions
) -> tuple[Record, Memory]:
    """`chances` are one turn's: slots x outputs x choices."""
    turn, slots, catalogue = choices.turns[row], choices.views[row].slots, choices.catalogue
    found: list[State] = [dict(turn.memory.state), {}]
    confidences = chances[: len(slots), :, KEEP].copy()
    for place, output in np.argwhere(confidences < SURELY_KEPT).tolist():
        slot, value_of = slots[place], partial(choices.value, row, place, output)
        is_trained = catalogue.is_taught[slot] and catalogue.domains[slot] in catalogue.trained
        threshold = options.change_threshold if is_trained else options.unseen_slot_threshold
        value, confidences[place, output] = likeliest_value(
            chances[place, output], value_of, value_of(KEEP), threshold if output == STATE else _OFFER_THRESHOLD
        )
        found[output].pop(catalogue.names[slot], None)
        found[output] |= {} if value is None else {catalogue.names[slot]: value}

    state, named = found[STATE], catalogue.named_services(turn)
    values = {
        name: value
        for name, value in sorted(state.items())
        if catalogue.roles[catalogue.numbers[name]] != INTENT and (named is None or domain_of(name) in named)
    }
    prediction: Record = {"state": values}
    if catalogue.services:
        active = (
            [service for service in catalogue.services if intent_slot(service) in state] if named is None else named
        )
        prediction["intents"] = {service: state.get(intent_slot(service), NO_INTENT) for service in active}
        prediction["requested"] = [
            catalogue.names[slot]
            for slot, is_asked in zip(slots, is_requested, strict=False)
            if is_asked and catalogue.roles[slot] != INTENT
        ]
    prediction["confidence"] = round(float(confidences[:, STATE].min(initial=1.0)), 6)
    return prediction, turn.memory.after(turn, state, found[OFFER])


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
