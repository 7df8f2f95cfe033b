"""What the training loop needs of an encoder with a head."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence, Sized
from random import Random
from typing import Any, Generic, TypeVar

from torch import Tensor, nn

from dialoglue.examples import Example, Record, Schema
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.registry.options import EncoderOptions

Item = TypeVar("Item", bound=Sized)
"""A tokenised example. Its length is its number of tokens."""


class Network(nn.Module, ABC, Generic[Item]):
    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__()
        self.backbone, self.inventory = backbone, inventory
        self.options: Any = options
        """The subclass of `EncoderOptions` for the head's kind."""

    @classmethod
    @abstractmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        """What the head can answer, as JSON that is saved with it."""

    @abstractmethod
    def items(self, examples: Sequence[Example]) -> list[Item]:
        """Tokenise examples, with their targets where they have any."""

    def training_items(self, examples: Sequence[Example]) -> list[Item]:
        return self.items(examples)

    def initialise(self, items: Sequence[Item]) -> None:
        """Start the head's weights from the training items, where that helps."""

    @abstractmethod
    def loss(self, batch: Sequence[Item], random: Random) -> Tensor: ...

    @abstractmethod
    def answer(self, batch: Sequence[Item], top: int) -> list[Record]: ...


def in_words(name: str) -> str:
    """A label as an encoder reads it best: "card_arrival" and "CardArrival" become "card arrival"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().split())
