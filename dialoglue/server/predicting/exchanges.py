"""Turns that bring their dialogue's previous state, since the server remembers nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from dialoglue.examples import Record, Schema
from dialoglue.examples.services import NO_INTENT
from dialoglue.kinds import KINDS
from dialoglue.models.estimator import Previous
from dialoglue.models.out_of_scope import abstaining
from dialoglue.models.trained import TrainedModel
from dialoglue.registry.documents import validate
from dialoglue.support.errors import InputError, located, unknown

_STATE = "previous_state"


class _Exchange(BaseModel):
    model_config = ConfigDict(strict=True)

    previous_state: dict[str, str]
    previous_intents: dict[str, str] = {}


def bring_states(inputs: Sequence[Any]) -> bool:
    bringing = [isinstance(one, Mapping) and _STATE in one for one in inputs]
    if any(bringing) and not all(bringing):
        raise InputError(f"Input {bringing.index(False)} has no {_STATE}, and others have. Give {{}} in a first turn.")
    return any(bringing)


def follow(model: TrainedModel, inputs: Sequence[Record], threshold: float | None) -> list[Record]:
    """Each input is one exchange of a dialogue of its own."""
    kind, predictions = KINDS[model.schema.kind], []
    if not kind.is_sequential:
        raise InputError(f"{_STATE} is for a tracker, and this is a model for {kind.name}. Leave it out.")
    for position, record in enumerate(inputs):
        with located(f"Input {position}"):
            memory = model.estimator.memory_of(_previous(record, model.schema))
            example = kind.read({"dialogue": str(position), "turn": 0} | record, labelled=False).without_domain()
            prediction = kind.write(example) | model.estimator.advance(memory, example)[0]
        predictions.append(prediction)
    return abstaining(kind, predictions, threshold)


def _previous(record: Record, schema: Schema) -> Previous:
    exchange = validate(_Exchange, record, "the turn before")
    for slot in exchange.previous_state.keys() - schema.slots.keys():
        raise unknown("slot", slot, schema.slots)
    for service, intent in exchange.previous_intents.items():
        if service not in schema.services:
            raise unknown("service", service, schema.services)
        if intent not in (known := (NO_INTENT, *schema.services[service].intents)):
            raise unknown("intent", intent, known)
    return Previous(KINDS[schema.kind].read_target({"state": exchange.previous_state}, ""), exchange.previous_intents)
