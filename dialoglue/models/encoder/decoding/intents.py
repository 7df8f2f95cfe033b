"""Giving a text one label."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.encoder.decoding.base import Engine, Outputs, Predictor
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer
from dialoglue.models.estimator import rank_labels
from dialoglue.models.in_scope import Scope, Vectors
from dialoglue.models.kernel import COEFFICIENTS, KernelRidge, check_has_room
from dialoglue.types import Example, Record

EXAMPLE_VECTORS = "vectors"
"""One for each entry of the inventory's "examples", which are the numbers of their labels."""


@dataclass(frozen=True)
class Utterance:
    ids: Ids
    label: int
    """-1 where there is no target."""

    def __len__(self) -> int:
        return len(self.ids)


class IntentPredictor(Predictor[Utterance]):
    def items(self, examples: Sequence[Example]) -> list[Utterance]:
        numbers = {label: number for number, label in enumerate(self.inventory["labels"])}
        sequences = self.tokenizer.sequences([row.text for row in examples])
        return [Utterance(ids, numbers.get(row.target, -1)) for ids, row in zip(sequences, examples, strict=True)]

    def batch_vectors(self, engine: Engine, batch: Sequence[Utterance]) -> Outputs:
        return engine.classify([item.ids for item in batch])

    def predict_batch(self, engine: Engine, batch: Sequence[Utterance], top: int) -> list[Record]:
        outputs = self.batch_vectors(engine, batch)
        return self.with_in_scope(rank_labels(self._logits(outputs), self.inventory["labels"], top), outputs)

    def _logits(self, outputs: Outputs) -> NDArray[Any]:
        return outputs.intents


class KernelPredictor(IntentPredictor):
    """Kernel ridge regression on the scope's examples, which can be added to and taken from."""

    scope: Scope

    def __init__(self, tokenizer: Tokenizer, options: Any, inventory: Record) -> None:
        super().__init__(tokenizer, options, inventory)
        self.arrays[COEFFICIENTS] = np.zeros(0, np.float32)

    @cached_property
    def _kernel(self) -> KernelRidge:
        return KernelRidge(self.scope, self.arrays[COEFFICIENTS])

    def take_scope(self, scope: Scope) -> None:
        self._kernel = KernelRidge(scope)
        self.scope, self.arrays[COEFFICIENTS] = scope, self._kernel.coefficients

    def predict_batch(self, engine: Engine, batch: Sequence[Utterance], top: int) -> list[Record]:
        outputs = self.batch_vectors(engine, batch)
        logits = self._kernel.logits(Vectors(outputs.pooled, outputs.middle))
        return self.with_in_scope(rank_labels(logits, self._kernel.labels, top), outputs)

    def add_examples(self, engine: Engine, examples: Sequence[Example]) -> bool:
        labels = [row.target for row in examples]
        check_has_room(self.scope, len(labels))
        self.take_scope(self.scope.extended(self.vectors(engine, self.items(examples)), labels))
        self.inventory["labels"] = sorted({*self.inventory["labels"], *labels})
        return True

    def remove_label(self, label: str) -> bool:
        self.take_scope(self.scope.without(label))
        self.inventory["labels"] = [other for other in self.inventory["labels"] if other != label]
        return True


class ExamplePredictor(IntentPredictor):
    """A text takes the labels of the examples that it resembles, so a new label needs only examples."""

    def __init__(self, tokenizer: Tokenizer, options: Any, inventory: Record) -> None:
        super().__init__(tokenizer, options, inventory)
        inventory.setdefault("examples", [])
        self.arrays[EXAMPLE_VECTORS] = np.zeros(0, np.float32)

    def _logits(self, outputs: Outputs) -> NDArray[Any]:
        # Products lie far apart, and in single precision all but the best label would tie at zero.
        products = outputs.pooled.astype(np.float64) @ self.arrays[EXAMPLE_VECTORS].T
        numbers, weights = np.array(self.inventory["examples"]), np.exp(products - products.max(1, keepdims=True))
        totals = [np.bincount(numbers, own, len(self.inventory["labels"])) for own in weights]
        with np.errstate(divide="ignore"):
            return np.log(totals)

    def add_examples(self, engine: Engine, examples: Sequence[Example]) -> bool:
        labels = [row.target for row in examples]
        self.inventory["labels"] = list(dict.fromkeys([*self.inventory["labels"], *labels]))
        items = self.items(examples)
        vectors = self.vectors(engine, items)
        self.arrays[EXAMPLE_VECTORS] = np.concatenate([self.arrays[EXAMPLE_VECTORS], vectors.final])
        self.inventory["examples"] += [item.label for item in items]
        self.scope = self.scope and self.scope.extended(vectors, labels)
        return True

    def remove_label(self, label: str) -> bool:
        labels = [self.inventory["labels"][number] for number in self.inventory["examples"]]
        self.inventory["labels"] = [other for other in self.inventory["labels"] if other != label]
        numbers = {other: number for number, other in enumerate(self.inventory["labels"])}
        self.inventory["examples"] = [numbers[other] for other in labels if other != label]
        self.arrays[EXAMPLE_VECTORS] = self.arrays[EXAMPLE_VECTORS][np.array(labels) != label]
        self.scope = self.scope and self.scope.without(label)
        return True

    def learnt_labels(self) -> Collection[str] | None:
        return {self.inventory["labels"][number] for number in self.inventory["examples"]}
