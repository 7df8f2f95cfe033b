"""What every head builds on: the encoder's states as it reads them, and what training and packaging need of it.

A `Network` is an encoder with a head. A `PortableNetwork` can also be packaged: it maps tensors to tensors, and a
`Predictor` does the rest without torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from random import Random
from typing import Any, ClassVar, Generic, NamedTuple, Self

import torch
from torch import Tensor, nn

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import Inputs, Item, Outputs, Predictor
from dialoglue.models.encoder.heads.table import head_of
from dialoglue.models.encoder.hooks import given_code
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.packing import SLACK
from dialoglue.models.encoder.passages import Passage, Windows
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.estimator import Previous
from dialoglue.models.in_scope import Scope, Vectors
from dialoglue.splits import Stage
from dialoglue.support.errors import Diverged, InputError
from dialoglue.support.processes import numpy_on_one_thread
from dialoglue.types import Example, Record, Schema


@dataclass(frozen=True)
class Reading:
    states: Tensor
    """For each passage: the state before its text, one for each token, and the state after it."""
    embeddings: Tensor
    """The word embedding at each of those places."""
    sizes: Sequence[int]
    """How many of the states each passage has."""
    firsts: Tensor
    """The state of each passage's very first token, such as [CLS]."""
    pooled: Tensor
    """For each passage, the encoder's own pooling of its text's states."""
    middle_means: Tensor | None = None
    """Of the middle layer's states, where they were asked for."""

    @classmethod
    def of(
        cls,
        backbone: Backbone,
        states: Tensor,
        embeddings: Tensor,
        places: Tensor,
        firsts: Sequence[int],
        sizes: Sequence[int],
    ) -> Self:
        """Make it from the states and embeddings of all the tokens of `Windows`.

        States of double width end in the middle's.
        """
        last, halfway = (states, None) if states.shape[1] == backbone.width else states.chunk(2, dim=1)
        text_states = last.index_select(0, places)
        parts = list(by_passage(text_states, sizes))
        if not backbone.pooling.is_plain_mean:  # Then the first tokens count, and not the one next to the text.
            leading = len(backbone.tokenizer.lead([]))
            parts = [torch.cat([last[at : at + leading], part[1:]]) for at, part in zip(firsts, parts, strict=True)]
        return cls(
            states=text_states,
            embeddings=embeddings.index_select(0, places),
            sizes=sizes,
            firsts=last.index_select(0, backbone.tensor(firsts)),
            pooled=torch.stack([backbone.pool(part) for part in parts]),
            middle_means=None if halfway is None else _means(halfway.index_select(0, places), sizes),
        )

    def linear_input(self, backbone: Backbone) -> Tensor:
        """Give what the linear heads read: a sentence encoder's own vector, and otherwise BERT's pooled output."""
        return self.pooled if backbone.pooling.is_declared else backbone.pool_first(self.firsts)


def read(backbone: Backbone, passages: Sequence[Passage], *, middle: bool = False) -> Reading:
    windows = Windows.of(backbone.tokenizer, passages)
    states = backbone(windows.sequences, middle=middle)
    windows.share(states)
    embeddings = backbone.word_embeddings(backbone.tensor(list(chain.from_iterable(windows.sequences))))
    sizes = [passage.places for passage in passages]
    return Reading.of(backbone, states, embeddings, backbone.tensor(windows.places), windows.firsts, sizes)


def by_passage(rows: Tensor, sizes: Sequence[int]) -> Sequence[Tensor]:
    """Split rows by their passage. A trace has one passage, and is plainer without a split."""
    return [rows] if len(sizes) == 1 else rows.split(list(sizes))


def _means(states: Tensor, sizes: Sequence[int]) -> Tensor:
    return torch.stack([part.mean(0) for part in by_passage(states, sizes)])


class StepOutputs(NamedTuple):
    """What a head computes for a training batch, and what a custom loss is given.

    The tensors have a row for each text. For slots and trees a row is a span or a token, and for state a turn.
    """

    loss: Tensor
    """The head's built-in loss, a scalar."""
    logits: Tensor
    """The scores of the classes."""
    labels: Tensor
    """The index of the right class, or -100 to skip the row. Where several can be right, it has the shape of
    `logits`."""
    vectors: Tensor
    """The vectors from which the logits are computed."""


class Network(nn.Module, ABC, Generic[Item]):
    scope: Scope | None = None
    """Once it is trained, a head with intents adds `in_scope` by it."""
    predicts_from_scope: ClassVar[bool] = False
    """Whether the scope's examples are also what it chooses a label by."""
    reads_descriptions: ClassVar[bool] = False
    """Whether it has its own use for the intents' descriptions. Any other head gets them as training rows."""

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
        """List what the head can predict, as JSON that is saved with it."""

    @abstractmethod
    def items(self, examples: Sequence[Example]) -> list[Item]:
        """Tokenise examples, with their targets where they have any."""

    def training_items(self, examples: Sequence[Example]) -> list[Item]:
        """Tokenise the training rows, which start with any names and descriptions of intents."""
        return self.items(examples)

    def count_values(self, item: Item) -> int:
        """Count the values that a training item teaches. Only a head of a kind with `value_emphasis` is asked."""
        raise NotImplementedError

    def warnings(self, examples: Sequence[Example], items: Sequence[Item]) -> list[str]:
        """Say what the items have lost of their examples."""
        return []

    def training_warnings(self, examples: Sequence[Example], items: Sequence[Item]) -> list[str]:
        """Say what cannot be learnt from these rows, given all of their `training_items`."""
        return []

    def hand_over(
        self, train: Sequence[Example], inventory: Record, schema: Schema
    ) -> tuple[Sequence[Example], Record]:
        """Give the rows and the inventory of a network that goes on from this one, with whatever this one adds."""
        return train, inventory

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        """Name the labels of the rows of each weight that has a row for each label."""
        return {}

    @torch.no_grad()
    def inherit(self, earlier: Self) -> None:
        """Take the head's weights from a network that was trained on other labels, as far as that would store them."""
        theirs, our_rows, their_rows = earlier.head_state(), self.row_names(), earlier.row_names()
        for name, weight in self.named_parameters():
            if name not in theirs:
                continue
            if name not in our_rows:
                if weight.shape == theirs[name].shape:  # A user's head may have rows for labels, and not say so.
                    weight.copy_(theirs[name])
                continue
            known = dict(zip(their_rows[name], theirs[name], strict=True))
            for row, label in zip(weight, our_rows[name], strict=True):
                row.copy_(known.get(label, row))

    def initialise(self, items: Sequence[Item]) -> None:
        """Start the head's weights from the training items, where that helps."""

    def refresh(self) -> None:
        """Bring up to date whatever follows from the weights, before a trained network predicts."""

    def take_scope(self, scope: Scope) -> None:
        """Take the vectors of the training texts, as the present weights give them."""
        self.scope = scope

    def choose_thresholds(self, stage: Stage) -> Record:
        """Fit the decoding of a trained network to the validation rows, and give what the run records of that."""
        return {}

    def end_training(self) -> None:
        """Drop what was kept only for training."""

    @abstractmethod
    def step(self, batch: Sequence[Item], random: Random) -> StepOutputs:
        """Run a training batch, with whatever noise the options add to it."""

    def loss(self, batch: Sequence[Item], random: Random) -> Tensor:
        """Compute the loss of a batch: the head's, or what the user's function makes of its outputs."""
        outputs = self.step(batch, random)
        if self.options.loss is None:
            return outputs.loss
        # So that the user's products of close vectors are not rounded to bf16.
        with torch.autocast(self.backbone.device.type, enabled=False):
            loss = given_code("loss", self.options.loss)(outputs)
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            found = f"a tensor of shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"{loss!r:.60}"
            raise InputError(f"The loss must return a tensor of one number, such as a mean, and it gave {found}.")
        if not loss.requires_grad:
            raise InputError("The loss has no gradient. Compute it from the outputs by torch's operations alone.")
        if not loss.isfinite() and outputs.loss.isfinite():
            raise Diverged(f"The loss gave {loss.item()}. Look in it for a division by 0, or the logarithm of 0.")
        return loss.reshape(())

    @abstractmethod
    def predict(self, items: Sequence[Item], top: int) -> list[Record]:
        """Predict any number of items, in their order."""

    def scope_vectors(self, examples: Sequence[Example]) -> Vectors:
        """Give the vectors that `scope` compares. Only a head with intents is asked for them."""
        raise NotImplementedError

    def head_state(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.state_dict().items() if not name.startswith("backbone.")}

    def load_head(self, stored: Mapping[str, Tensor]) -> None:
        self.load_state_dict({name: stored[name] for name in self.head_state()}, strict=False)

    def blanked(self, ids: Ids, random: Random) -> Ids:
        blank, rate = self.backbone.tokenizer.blank_id, self.options.word_dropout
        return [blank if random.random() < rate else token for token in ids]

    def learnt_labels(self) -> Collection[str] | None:
        """Name the labels that it can predict, if they may be fewer than the schema's."""
        return None

    def add_examples(self, examples: Sequence[Example]) -> bool:
        """Learn the examples without training if the head can, and tell whether it has."""
        return False

    def remove_label(self, label: str) -> bool:
        """Forget a label without training if the head can, and tell whether it has."""
        return False

    def advance(self, memory: Any, example: Example) -> tuple[Record, Any]:
        """Predict a turn of a live dialogue, and give what to remember for the next. `memory` starts as None."""
        return self.predict(self.items([example]), 1)[0], None

    def memory_of(self, previous: Previous) -> Any:
        """Make a memory of a given state. Only a tracker is asked for one."""
        raise NotImplementedError


def layer_rows(layer: str, labels: Sequence[Hashable]) -> dict[str, Sequence[Hashable]]:
    return {f"{layer}.weight": labels, f"{layer}.bias": labels}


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
        """Compute what `outputs` needs that follows from the weights alone, such as the vectors of descriptions."""
        return None

    def text_outputs(self, states: Sequence[Tensor]) -> Outputs:
        """Run a head that classifies whole sequences. Each has its tokens' last states, followed by the middle ones."""
        raise NotImplementedError

    def classify(self, sequences: Sequence[Ids]) -> Outputs:
        """Run the encoder and such a head."""
        states = self.backbone(sequences, self.observers, middle=True)
        return self.text_outputs(states.split([len(ids) + self.observers for ids in sequences]))

    def outputs(self, reading: Reading, inputs: Inputs, constants: Any) -> Outputs:
        """Run a head that reads passages."""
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

    def take_scope(self, scope: Scope) -> None:
        self.predictor.take_scope(scope)

    def items(self, examples: Sequence[Example]) -> list[Item]:
        return self.predictor.items(examples)

    def warnings(self, examples: Sequence[Example], items: Sequence[Item]) -> list[str]:
        return self.predictor.warnings(examples, items)

    def predict(self, items: Sequence[Item], top: int) -> list[Record]:
        with numpy_on_one_thread():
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

    def remove_label(self, label: str) -> bool:
        return self.predictor.remove_label(label)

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
        return _on_host(self._network.classify(sequences))

    @torch.no_grad()
    def read(self, passages: Sequence[Passage], *, middle: bool) -> Callable[[Inputs], Outputs]:
        network, reading = self._network, read(self._backbone, passages, middle=middle)

        @torch.no_grad()
        def head(inputs: Inputs) -> Outputs:
            return _on_host(network.outputs(reading, network.on_device(inputs), self._constants))

        return head


def _on_host(outputs: Outputs) -> Outputs:
    return Outputs._make(None if part is None else part.float().cpu().numpy() for part in outputs)
