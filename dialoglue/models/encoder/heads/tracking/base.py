"""What every tracker's training shares: going on from another's slots."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from dialoglue.examples import Example, Record
from dialoglue.examples.values import State
from dialoglue.models.encoder.heads.portable import PortableNetwork
from dialoglue.models.encoder.heads.tracking.turns import Turn
from dialoglue.support.errors import InputError


class StateTracker(PortableNetwork[Turn]):
    def with_own_slots(self, inventory: Record, kept: Collection[str]) -> Record:
        """The `kept` ones are tracked silently: they claim other domains' values, and new slots copy from them."""
        own: dict[str, Record] = self.inventory["slots"]
        slots = dict(sorted(({name: own[name] for name in kept} | inventory["slots"]).items()))
        for name in own.keys() & inventory["slots"].keys():
            seen = Counter(own[name]["seen"]) + Counter(slots[name]["seen"])
            respellings = own[name].get("respellings", {}) | slots[name]["respellings"]
            slots[name] = slots[name] | {"seen": dict(seen.most_common()), "respellings": respellings}
        return inventory | {"slots": slots, "silent": sorted(kept)}

    def with_own_values(self, train: Sequence[Example], kept: Collection[str]) -> Sequence[Example]:
        """New rows have no labels for the `kept` slots, so they get this tracker's predictions."""
        if not kept:
            return train
        states: list[State] = [prediction["state"] for prediction in self.predict(self.items(train), 1)]
        return [
            replace(row, target={name: value for name, value in state.items() if name in kept} | row.target)
            for row, state in zip(train, states, strict=True)
        ]


def check_has_values(train: Sequence[Example]) -> None:
    if train and not any(example.target for example in train):
        raise InputError("No training turn has a value in its state, so there is nothing to learn.")
