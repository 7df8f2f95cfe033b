"""From each slot's chances to the state after a turn."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from dialoglue.examples import Record
from dialoglue.examples.services import NO_INTENT
from dialoglue.examples.values import State, domain_of
from dialoglue.models.encoder.heads.tracking.described.catalogue import INTENT, intent_slot
from dialoglue.models.encoder.heads.tracking.described.choices import KEEP, OFFER, STATE, Choices
from dialoglue.models.encoder.heads.tracking.likeliest import SURELY_KEPT, likeliest_value
from dialoglue.models.encoder.heads.tracking.turns import Memory
from dialoglue.models.encoder.options import StateOptions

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
