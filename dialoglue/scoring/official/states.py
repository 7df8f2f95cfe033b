"""Dialogue states as the leaderboard file has them: TripPy's change of each slot in each turn."""

from collections.abc import Mapping, Sequence
from typing import Any

from dialoglue.kinds.state import StateKind, dialogues_of
from dialoglue.predictions.table import OFTEN_ABSENT
from dialoglue.support.errors import InputError, counted, first_few, located
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import DONTCARE, State, dialogue_name, spaced

_CLASSES = ("none", DONTCARE, "copy_value", "true", "false", "refer", "inform")
_CONSTANTS = (DONTCARE, "true", "false")
_SAID = "§§"
"""Marks a value that the system said."""
_UNSCORED = (
    "class_label_id",
    "start_pos",
    "end_pos",
    "refer_id",
    "start_prediction",
    "end_prediction",
    "refer_prediction",
)


def official_states(gold: Sequence[Example], states: Sequence[State], schema: Schema) -> list[Record]:
    """Write the entries for predicted states. The gold goes in too, since the original scorer reads it from there."""
    unscored = {f"{field}_{slot}": 0 for slot in schema.slots for field in _UNSCORED}
    entries = {}
    for positions in dialogues_of(gold):
        earlier: State = {}
        for position in positions:
            row, state = gold[position], states[position]
            entry: Record = {"guid": ["test", f"{row.context['dialogue']}.json", str(row.context["turn"])]}
            for slot in schema.slots:
                value = state.get(slot, "none")
                if value == earlier.get(slot, "none"):
                    change = "none"
                elif value in _CONSTANTS:
                    change = value
                else:
                    change = "copy_value"
                entry[f"class_prediction_{slot}"] = _CLASSES.index(change)
                entry[f"slot_prediction_{slot}"] = value
                entry[f"slot_groundtruth_{slot}"] = row.target.get(slot, "none")
            entries[position], earlier = entry | unscored, state
    return [entries[position] for position in range(len(gold))]


def official_joint_accuracy(gold: Sequence[Example], entries: Sequence[Any], schema: Schema) -> float:
    gold, entries = _aligned(gold, entries)
    predictions: dict[int, Record] = {}
    for positions in dialogues_of(gold):
        state: State = {}
        for position in positions:
            with located(f"turn {gold[position].id}"):
                state = state | _changes(entries[position], gold[position].target, schema)
            predictions[position] = {"state": state}
    comparison = StateKind().compare(gold, [predictions[position] for position in range(len(gold))], schema)
    return comparison.metrics["joint_goal_accuracy"]


def _aligned(gold: Sequence[Example], entries: Sequence[Any]) -> tuple[Sequence[Example], list[Record]]:
    by_id = {}
    for number, entry in enumerate(entries, 1):
        guid = entry.get("guid") if isinstance(entry, Mapping) else None
        if not isinstance(guid, list) or len(guid) != 3:
            raise InputError(f'entry {number} needs a guid such as ["test", "SNG0073.json", "0"].')
        by_id[f"{dialogue_name(str(guid[1]))}:{guid[2]}"] = entry
    shorter = [row for row in gold if row.context["dialogue"] != OFTEN_ABSENT]
    if len(entries) == len(shorter) < len(gold) and all(row.id in by_id for row in shorter):
        warn(f"The submission lacks {OFTEN_ABSENT}, as TripPy's data does, so the other {len(shorter):,} turns count.")
        gold = shorter
    if len(entries) != len(gold):
        raise InputError(f"the list has {counted(len(entries), 'turn')}, and the test set has {len(gold):,}.")
    if missing := [row.id for row in gold if row.id not in by_id]:
        raise InputError(f"no entry has the guid of {first_few(missing)}. Give each test turn once.")
    return gold, [by_id[row.id] for row in gold]


def _changes(entry: Record, gold: State, schema: Schema) -> State:
    changes = {}
    for slot in schema.slots:
        number, text = entry.get(f"class_prediction_{slot}", -1), entry.get(f"slot_prediction_{slot}")
        if number not in range(len(_CLASSES)) or not isinstance(text, str):
            raise InputError(f"expected class_prediction_{slot} from 0 to 6, and slot_prediction_{slot} as a string.")
        change = _CLASSES[int(number)]
        if change in _CONSTANTS:
            changes[slot] = change
        elif change in ("refer", "inform") and text.startswith(_SAID):
            if (said := spaced(text.removeprefix(_SAID))) != "none":
                expected = spaced(gold.get(slot, "none"))
                changes[slot] = expected if _stands_for(said, expected, schema.variants) else said
        elif change == "inform":
            raise InputError(f"the class of {slot} is inform, so its text must start with {_SAID}.")
        elif change == "copy_value" or (change == "refer" and text != "none"):
            changes[slot] = text
    return changes


def _stands_for(said: str, gold: str, variants: Mapping[str, Sequence[str]]) -> bool:
    """Tell whether a value that the system said counts as the gold: if the two, or their variants, overlap.

    This leniency is the original scorer's. The files that we write never use it.
    """
    if said in variants:
        return any(_overlap(gold, form) for form in (said, *variants[said]))
    return any(_overlap(said, form) for form in (gold, *variants.get(gold, ())))


def _overlap(one: str, other: str) -> bool:
    """Tell whether either one's tokens occur in a row in the other's."""
    return f" {one} " in f" {other} " or f" {other} " in f" {one} "
