"""Following dialogues from the tracker's own predictions."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from dialoglue.kinds.state import dialogues_of
from dialoglue.models.encoder.decoding.base import Engine, Predictor
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.encoder.tracker.turns import Memory, Turn, tokenise_turns
from dialoglue.models.estimator import Previous
from dialoglue.support.notices import track
from dialoglue.types import Example, Record

LEAST_SIZE = 2
"""Of a padded axis of a head's inputs. A trace would take an axis of 1 to be always that."""


class StatePredictor(Predictor[Turn]):
    @abstractmethod
    def follow(self, engine: Engine, batch: Sequence[Turn]) -> list[tuple[Record, Memory]]:
        """Each turn's prediction, and what the next turn starts from."""

    def items(self, examples: Sequence[Example]) -> list[Turn]:
        return tokenise_turns(self.tokenizer, examples)

    def predict(self, engine: Engine, items: Sequence[Turn], top: int) -> list[Record]:
        """The dialogues advance together, each from the state that was predicted for it."""
        dialogues = dialogues_of([turn.example for turn in items])
        memories = [Memory()] * len(dialogues)
        predictions: dict[int, Record] = {}
        with track("Predicting", len(items)) as update:
            for positions in zip_longest(*dialogues):
                going = [(number, position) for number, position in enumerate(positions) if position is not None]
                for group in engine.batches([len(items[position]) for _, position in going], slack=0.5):
                    members = [going[index] for index in group]
                    turns = [replace(items[position], memory=memories[number]) for number, position in members]
                    for (number, position), followed in zip(members, self.follow(engine, turns), strict=True):
                        predictions[position], memories[number] = followed
                    update(len(predictions), "")
        return [self._spoken(predictions[position]) for position in range(len(items))]

    def advance(self, engine: Engine, memory: Memory | None, example: Example) -> tuple[Record, Memory]:
        ((prediction, after),) = self.follow(engine, [replace(self.items([example])[0], memory=memory or Memory())])
        return self._spoken(prediction), after

    def memory_of(self, previous: Previous) -> Memory:
        """When each slot changed is not known, so none counts as having changed in the last turn."""
        return Memory(previous.state, dict.fromkeys(previous.state, 1))

    def _spoken(self, prediction: Record) -> Record:
        silent = self.inventory.get("silent", ())
        state = {slot: value for slot, value in prediction["state"].items() if slot not in silent}
        return prediction | {"state": state}

    def ids_of(self, texts: Sequence[str]) -> list[Ids]:
        """A space in front gives the tokens that a word has inside a sentence."""
        return self.tokenizer.encode([f" {text}".rstrip() for text in texts]).ids


SURELY_KEPT = 0.98
"""A slot that is this likely to keep its value needs no closer look."""
_CHOICES_WEIGHED = 12


def likeliest_value(
    chances: NDArray[np.float32],
    value_of: Callable[[int], str | None],
    current: str | None,
    threshold: float,
    may_take: Callable[[str | None], bool] = lambda _: True,
) -> tuple[str | None, float]:
    """With its chance. Choices that give one value count together, and a change has to pass `threshold`."""
    totals: dict[str | None, float] = defaultdict(float, {current: 0.0})
    for choice in np.argsort(-chances, kind="stable")[:_CHOICES_WEIGHED].tolist():
        if chances[choice] > 0 and may_take(value := value_of(choice)):
            totals[value] += float(chances[choice])
    best = max(totals, key=lambda value: totals[value] * (threshold if value == current else 1 - threshold))
    return best, totals[best]
