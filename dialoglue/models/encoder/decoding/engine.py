"""What computes a network's outputs for a predictor: torch, or ONNX Runtime."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from dialoglue.models.encoder.packing import SLACK
from dialoglue.models.encoder.passages import Passage
from dialoglue.models.encoder.tokenizer import Ids

Array = Any
"""NumPy's for a predictor, and a tensor inside a network."""
Inputs = Any
"""A head's own named tuple of arrays, or None if it reads only the encoder's states."""


class Outputs(NamedTuple):
    """Those that a head has not are None."""

    pooled: Array = None
    middle: Array = None
    """With `pooled`, the vectors behind `in_scope`."""
    intents: Array = None
    """Logits of labels that compete."""
    labels: Array = None
    """Logits of labels that each get a yes or a no."""
    spans: Array = None
    """Each span's probability of each class."""
    tags: Array = None
    """Each state's probability of each tag."""
    choices: Array = None
    """Each slot's probability of each choice."""
    requested: Array = None
    """Each slot's logit."""


class Engine(Protocol):
    def batches(self, lengths: Sequence[int], slack: float = SLACK) -> list[list[int]]:
        """The positions of the items that it wants together. `slack` is the share of padding that they can bear."""

    def classify(self, sequences: Sequence[Ids]) -> Outputs: ...

    def read(self, passages: Sequence[Passage], *, middle: bool) -> Callable[[Inputs], Outputs]:
        """Runs the encoder once, and gives the head to be run on its states."""
