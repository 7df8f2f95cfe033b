"""A network that can be packaged: it maps tensors to tensors, and a `Predictor` does the rest without torch."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import Inputs, Item, Outputs, Predictor
from dialoglue.models.encoder.heads.base import Network
from dialoglue.models.encoder.heads.table import head_of
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.packing import SLACK
from dialoglue.models.encoder.passages import Passage
from dialoglue.models.encoder.reading import Reading, read
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.estimator import Previous
from dialoglue.models.in_scope import Scope, Vectors
from dialoglue.types import Example, Record


class PortableNetwork(Network[Item]):
    """`text_outputs` or `outputs` is traced for one text. It may not branch on a tensor's values or take its `len`."""

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        if self.observers:
            backbone.leave_room_for(self.observers)
        self.predictor: Predictor[Item] = head_of(options).predictor_class()(backbone.tokenizer, options, inventory)

    @property
    def observers(self) -> int:
        return 0

    def constants(self) -> Any:
        """What `outputs` needs that follows from the weights alone, such as the vectors of descriptions."""
        return None

    def text_outputs(self, states: Sequence[Tensor]) -> Outputs:
        """Of a head that classifies whole sequences. Each has its tokens' last states, followed by the middle ones."""
        raise NotImplementedError

    def outputs(self, reading: Reading, inputs: Inputs, constants: Any) -> Outputs:
        """Of a head that reads passages."""
        raise NotImplementedError

    def on_device(self, inputs: Inputs) -> Inputs:
        device = self.backbone.device
        return inputs and inputs._make(None if one is None else torch.as_tensor(one, device=device) for one in inputs)

    @property
    def scope(self) -> Scope | None:
        return self.predictor.scope

    @scope.setter
    def scope(self, scope: Scope | None) -> None:
        self.predictor.scope = scope

    def items(self, examples: Sequence[Example]) -> list[Item]:
        return self.predictor.items(examples)

    def predict(self, items: Sequence[Item], top: int) -> list[Record]:
        return self.predictor.predict(TorchEngine(self), items, top)

    def advance(self, memory: Any, example: Example) -> tuple[Record, Any]:
        return self.predictor.advance(TorchEngine(self), memory, example)

    def memory_of(self, previous: Previous) -> Any:
        return self.predictor.memory_of(previous)

    def scope_vectors(self, examples: Sequence[Example]) -> Vectors:
        return self.predictor.vectors(TorchEngine(self), self.items([row.without_answers() for row in examples]))

    def learnt_labels(self) -> Collection[str] | None:
        return self.predictor.learnt_labels()

    def add_examples(self, examples: Sequence[Example]) -> bool:
        return self.predictor.add_examples(TorchEngine(self), examples)

    def head_state(self) -> dict[str, Tensor]:
        return super().head_state() | {name: torch.as_tensor(array) for name, array in self.predictor.arrays.items()}

    def load_head(self, stored: Mapping[str, Tensor]) -> None:
        super().load_head(stored)
        self.predictor.arrays = {name: stored[name].numpy() for name in self.predictor.arrays}


class TorchEngine:
    """For as long as the weights stay as they are. A batch's outputs leave the device together, and not by row."""

    @torch.no_grad()
    def __init__(self, network: PortableNetwork[Any]) -> None:
        self._network, self._backbone, self._constants = network, network.backbone, network.constants()

    def batches(self, lengths: Sequence[int], slack: float = SLACK) -> list[list[int]]:
        return self._backbone.batches(lengths, slack)

    @torch.no_grad()
    def classify(self, sequences: Sequence[Ids]) -> Outputs:
        observers = self._network.observers
        states = self._backbone(sequences, observers, middle=True)
        return _on_host(self._network.text_outputs(states.split([len(ids) + observers for ids in sequences])))

    @torch.no_grad()
    def read(self, passages: Sequence[Passage], *, middle: bool) -> Callable[[Inputs], Outputs]:
        network, reading = self._network, read(self._backbone, passages, middle=middle)

        @torch.no_grad()
        def head(inputs: Inputs) -> Outputs:
            return _on_host(network.outputs(reading, network.on_device(inputs), self._constants))

        return head


def _on_host(outputs: Outputs) -> Outputs:
    return Outputs._make(None if part is None else part.float().cpu().numpy() for part in outputs)
