"""A tracker's inputs, which bring their dialogue or its previous state, since the server remembers nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from dialoglue.data.inputs import refuse_misspelt
from dialoglue.kinds import KINDS
from dialoglue.kinds.state import BARE_TURN, PREVIOUS_STATE
from dialoglue.models.confidence import abstaining
from dialoglue.models.estimator import Previous
from dialoglue.models.trained import TrainedModel
from dialoglue.support.documents import validate
from dialoglue.support.errors import InputError, first_few, located, unknown
from dialoglue.support.notices import warn
from dialoglue.types import Record, Schema
from dialoglue.types.states import NO_INTENT

_KEYS = ("text", "system", "dialogue", "turn", "id", "services", PREVIOUS_STATE, "previous_intents")


class _Exchange(BaseModel):
    model_config = ConfigDict(strict=True)

    previous_state: dict[str, str | None]
    previous_intents: dict[str, str] = {}


def check_turns(inputs: Sequence[Any]) -> None:
    """Refuse turns with a misspelt key, or without their dialogue or its start.

    A slip here would start a dialogue from an empty state, or from another's, and look like any other reply.
    """
    records = [one if isinstance(one, Mapping) else {} for one in inputs]
    if strange := sorted({key for record in records for key in record}.difference(_KEYS)):
        refuse_misspelt(records, _KEYS)
        warn(f"A tracker does not read {first_few(list(map(repr, strange)))}. It reads {', '.join(_KEYS)}.")
    if bring_states(inputs):
        return
    turns, names_dialogues = defaultdict(list), any("dialogue" in record for record in records)
    for position, record in enumerate(records):
        if "dialogue" not in record and (record.keys() - BARE_TURN or names_dialogues):
            raise InputError(
                f"Input {position} needs a 'dialogue' id. Only plain turns of a single dialogue may go without one."
            )
        turns[str(record.get("dialogue", 0))].append(record.get("turn", 0))
    for dialogue, numbers in turns.items():
        if all(isinstance(number, int) and number > 1 for number in numbers):
            raise InputError(
                f"The dialogue {dialogue!r:.60} starts at turn {min(numbers)}, and the server remembers nothing. "
                f"Send its earlier turns too, or a {PREVIOUS_STATE}."
            )


def bring_states(inputs: Sequence[Any]) -> bool:
    bringing = [isinstance(one, Mapping) and PREVIOUS_STATE in one for one in inputs]
    if any(bringing) and not all(bringing):
        raise InputError(
            f"Input {bringing.index(False)} has no {PREVIOUS_STATE}, and others have. Give it to all, with {{}} for a "
            "first turn."
        )
    return any(bringing)


def follow(model: TrainedModel, inputs: Sequence[Record], threshold: float | None) -> list[Record]:
    """Predict each input from the previous state that it brings, as one exchange of a dialogue of its own."""
    kind, predictions = KINDS[model.schema.kind], []
    if not kind.dialogues:
        raise InputError(f"{PREVIOUS_STATE} is for a tracker, and this is a model for {kind.name}. Leave it out.")
    for position, record in enumerate(inputs):
        with located(f"Input {position}"):
            memory = model.estimator.memory_of(_previous(record, model.schema))
            example = kind.read({"dialogue": str(position), "turn": 0} | record, labelled=False).without_domain()
            prediction = kind.write(example) | model.advance(memory, example)[0]
        predictions.append(prediction)
    return abstaining(kind, predictions, threshold)


def _previous(record: Record, schema: Schema) -> Previous:
    exchange = validate(_Exchange, record, "its previous turn")
    for slot in exchange.previous_state:
        if slot not in schema.slots:
            raise unknown("slot", slot, schema.slots)
    for service, intent in exchange.previous_intents.items():
        if service not in schema.services:
            raise unknown("service", service, schema.services)
        if intent not in (known := (NO_INTENT, *schema.services[service].intents)):
            raise unknown("intent", intent, known)
    return Previous(KINDS[schema.kind].read_target({"state": exchange.previous_state}, ""), exchange.previous_intents)
