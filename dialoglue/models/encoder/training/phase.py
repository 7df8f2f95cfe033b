"""One objective of a training."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Protocol

from torch import Tensor, nn

from dialoglue.models.encoder.training.plan import Plan

TASK = "task"


class Items(Protocol):
    def __getitem__(self, index: int, /) -> object: ...


@dataclass(frozen=True, eq=False)
class Phase:
    """It has its own optimizer, and its epochs may alternate with those of another."""

    name: str
    module: nn.Module
    plan: Plan
    items: Items
    loss: Callable[..., Tensor]
    """From a list of items and a `Random`."""
    validate: Callable[[], float] | None = None
    moves_encoder: bool = True
    begin: Callable[[], None] = lambda: None
    """Called before its first step, if earlier phases have changed the weights."""

    @property
    def weights(self) -> dict[str, nn.Parameter]:
        return {
            name: weight
            for name, weight in self.module.named_parameters()
            if weight.requires_grad and (self.moves_encoder or not name.startswith("backbone."))
        }

    @property
    def epochs(self) -> list["Phase"]:
        """The phase once for each of its epochs, which is how a training lists them."""
        return [self] * self.plan.epochs

    def loss_of(self, indices: list[int], seed: int) -> Tensor:
        return self.loss([self.items[index] for index in indices], Random(seed))
