"""Predictions in the format of github.com/Tomiinek/MultiWOZ_Evaluation: for each dialogue, a list of its turns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dialoglue.kinds.replies import Names, written_form
from dialoglue.support.errors import InputError
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import dialogue_name, domain_of

OFTEN_ABSENT = "PMUL1455"
"""The test dialogue that TRADE's and TripPy's copies of MultiWOZ lack."""


def is_by_dialogue(document: Mapping[str, Any], gold: Sequence[Example]) -> bool:
    return not {dialogue_name(row.context["dialogue"]) for row in gold}.isdisjoint(map(dialogue_name, document))


def read_dialogues(
    dialogues: Mapping[str, Any], source: str, gold: Sequence[Example], schema: Schema
) -> Iterator[tuple[str, Record]]:
    """Our records, with the task's slot names and its way of writing yes, no and dontcare."""
    names = {dialogue_name(row.context["dialogue"]): row.context["dialogue"] for row in gold}
    slots = Names(schema.slots)
    for given, turns in dialogues.items():
        name = dialogue_name(given)
        if not isinstance(turns, list) or not all(isinstance(turn, Mapping) and "state" in turn for turn in turns):
            raise InputError(f"{source}, dialogue {given}: expected a list of turns, each an object with a 'state'.")
        if name == OFTEN_ABSENT and name not in names:
            warn(f"{name} is not in this task, so its predictions are not scored.")
            continue
        for number, turn in enumerate(turns):
            record = {"id": f"{names.get(name, given)}:{number}", "state": _state(turn["state"], slots, schema)}
            yield f"{source}, dialogue {given}", record


def _state(given: Any, slots: Names, schema: Schema) -> Any:
    if not isinstance(given, Mapping):
        return given
    domains = set(map(domain_of, schema.slots))
    return {
        slot: written_form(slot, value, schema) if isinstance(value, str) else value
        for key, slot, value in slots.slot_values(given)
        if not (key in domains and value is None)
    }
