"""What the training loop needs of an encoder with a head."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from random import Random
from typing import Any, Generic, Self

import torch
from torch import Tensor, nn

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import Item
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.estimator import Previous
from dialoglue.models.in_scope import Scope, Vectors
from dialoglue.types import Example, Record, Schema


class Network(nn.Module, ABC, Generic[Item]):
    scope: Scope | None = None
    """Once it is trained, a head with intents adds `in_scope` by it."""

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__()
        self.backbone, self.inventory = backbone, inventory
        self.options: Any = options
        """The subclass of `EncoderOptions` for the head's kind."""
        self.lookups: Mapping[str, Sequence[str]] = {}
        """The schema's, while it trains."""

    @classmethod
    @abstractmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        """What the head can predict, as JSON that is saved with it."""

    @abstractmethod
    def items(self, examples: Sequence[Example]) -> list[Item]:
        """Tokenise examples, with their targets where they have any."""

    def training_items(self, examples: Sequence[Example]) -> list[Item]:
        return self.items(examples)

    def hand_over(
        self, train: Sequence[Example], inventory: Record, schema: Schema
    ) -> tuple[Sequence[Example], Record]:
        """The rows and the inventory of a network that goes on from this one, with whatever this one adds."""
        return train, inventory

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        """For each weight whose rows belong to labels, those labels."""
        return {}

    @torch.no_grad()
    def inherit(self, earlier: Self) -> None:
        """Take the head's weights from a network that was trained on other labels."""
        theirs, own_rows, their_rows = dict(earlier.named_parameters()), self.row_names(), earlier.row_names()
        for name, weight in self.named_parameters():
            if name.startswith("backbone.") or name not in theirs:
                continue
            if name not in own_rows:
                weight.copy_(theirs[name])
                continue
            known = dict(zip(their_rows[name], theirs[name], strict=True))
            for row, label in zip(weight, own_rows[name], strict=True):
                row.copy_(known.get(label, row))

    def initialise(self, items: Sequence[Item]) -> None:
        """Start the head's weights from the training items, where that helps."""

    def settle(self) -> None:
        """Bring up to date whatever follows from the weights, before a trained network predicts."""

    @abstractmethod
    def loss(self, batch: Sequence[Item], random: Random) -> Tensor: ...

    @abstractmethod
    def predict(self, items: Sequence[Item], top: int) -> list[Record]:
        """The predictions for any number of items, in their order."""

    def scope_vectors(self, examples: Sequence[Example]) -> Vectors:
        """Those that `scope` compares. Only a head with intents is asked for them."""
        raise NotImplementedError

    def head_state(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.state_dict().items() if not name.startswith("backbone.")}

    def load_head(self, stored: Mapping[str, Tensor]) -> None:
        self.load_state_dict({name: stored[name] for name in self.head_state()}, strict=False)

    def blanked(self, ids: Ids, random: Random) -> Ids:
        blank, rate = self.backbone.tokenizer.blank_id, self.options.word_dropout
        return [blank if random.random() < rate else token for token in ids]

    def learnt_labels(self) -> Collection[str] | None:
        """Those that it can predict, if they may be fewer than the schema's."""
        return None

    def add_examples(self, examples: Sequence[Example]) -> bool:
        """Whether the head can learn them without training, in which case it has."""
        return False

    def advance(self, memory: Any, example: Example) -> tuple[Record, Any]:
        """The prediction for a turn of a live dialogue, and what to remember for the next. `memory` starts as None."""
        return self.predict(self.items([example]), 1)[0], None

    def memory_of(self, previous: Previous) -> Any:
        """Only a tracker is asked for one."""
        raise NotImplementedError


def layer_rows(layer: str, labels: Sequence[Hashable]) -> dict[str, Sequence[Hashable]]:
    return {f"{layer}.weight": labels, f"{layer}.bias": labels}
