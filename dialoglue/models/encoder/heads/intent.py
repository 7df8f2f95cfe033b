"""Heads that give a text one label."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import accumulate
from random import Random
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, one_hot

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.base import Outputs
from dialoglue.models.encoder.decoding.intents import EXAMPLE_VECTORS, Utterance
from dialoglue.models.encoder.frozen import CutEncoder, Encoding
from dialoglue.models.encoder.heads.base import PortableNetwork, StepOutputs, layer_rows
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.pooling import last_and_middle
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.encoder.training.dropout import Dropout
from dialoglue.support import processes
from dialoglue.types import Example, Record, Schema

_ROWS_PER_CLASS_MEAN = 20
"""More would hardly move the starting point, and would cost a third of an epoch."""
_LEAST_CHANCE = 1e-30


class Classifier(PortableNetwork[Utterance]):
    _cut: CutEncoder | None = None
    """While it trains on frozen layers."""

    @property
    def observers(self) -> int:
        return self.options.observers

    @property
    def vector_width(self) -> int:
        return self.backbone.width if self.observers else self.backbone.vector_width

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        return {"labels": sorted({*schema.labels, *(example.target for example in train)})}

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        return {"prototypes": self.inventory["labels"], **layer_rows("output.1", self.inventory["labels"])}

    def initialise(self, items: Sequence[Utterance]) -> None:
        self._cut = None if self.observers else CutEncoder.of(self.backbone)
        if self._cut:
            self._cut.keep([item.ids for item in items])

    def end_training(self) -> None:
        if self._cut:
            self._cut.keep([])

    def classify(self, sequences: Sequence[Ids]) -> Outputs:
        if not (self._cut and self._cut.takes(sequences)):
            return super().classify(sequences)
        lasts, middles = zip(*self._cut.upper(self._cut.lower(sequences)), strict=True)
        return self._outputs(lasts, middles)

    def text_outputs(self, states: Sequence[Tensor]) -> Outputs:
        return self._outputs(*last_and_middle(states, self.observers))

    def _outputs(self, lasts: Sequence[Tensor], middles: Sequence[Tensor]) -> Outputs:
        pooled = self.pooled(lasts)
        return Outputs(pooled, torch.stack(list(middles)), intents=self.logits_from(pooled, lasts))

    def pooled(self, states: Sequence[Tensor]) -> Tensor:
        return self.backbone.pool_each(states, self.observers)

    @torch.no_grad()
    def embed(self, sequences: Sequence[Ids]) -> Tensor:
        """Pool any number of sequences, a batch at a time."""
        vectors = torch.empty(len(sequences), self.vector_width, device=self.backbone.device)
        for group in self.backbone.batches([len(ids) + self.observers for ids in sequences]):
            vectors[group] = self.classify([sequences[index] for index in group]).pooled
        return vectors

    @abstractmethod
    def logits_from(self, pooled: Tensor, states: Sequence[Tensor]) -> Tensor | None:
        """Give the logits of some texts, from their pooled vectors or from each one's states."""

    def training_states(self, batch: Sequence[Utterance], random: Random) -> Sequence[Tensor]:
        """Compute each text's last states without a random share of its tokens, which frozen layers have still read."""
        sequences = [item.ids for item in batch]
        if self._cut and self._cut.takes(sequences):
            lower = [one.states[self.kept_places(len(one.states), random)] for one in self._cut.lower(sequences)]
            return [one.states for one in self._cut.upper([Encoding(own, None) for own in lower])]
        sequences = [self.thinned(ids, random) for ids in sequences]
        return self.backbone(sequences, self.observers).split([len(ids) + self.observers for ids in sequences])

    def vectors_and_logits(self, batch: Sequence[Utterance], random: Random) -> tuple[Tensor, Any]:
        states = self.training_states(batch, random)
        pooled = self.pooled(states)
        return pooled, self.logits_from(pooled, states)

    def step(self, batch: Sequence[Utterance], random: Random) -> StepOutputs:
        vectors, logits = self.vectors_and_logits(batch, random)
        labels = self.backbone.tensor([item.label for item in batch])
        # The margin keeps a gradient alive on the many rows that the starting weights already get right.
        handicap = self.options.margin * self.options.scale * one_hot(labels, logits.shape[1])
        return StepOutputs(cross_entropy(logits - handicap, labels), logits, labels, vectors)

    def thinned(self, ids: Ids, random: Random) -> Ids:
        return [ids[place] for place in self.kept_places(len(ids), random)]

    def kept_places(self, length: int, random: Random) -> list[int]:
        """Drop a random share of a sequence's inner tokens, but never all of them."""
        start = max(self.backbone.tokenizer.prompt_tokens, 1)
        kept = [place for place in range(start, length - 1) if random.random() >= self.options.word_dropout]
        return [*range(start), *kept, length - 1] if kept else list(range(length))


class LinearClassifier(Classifier):
    """The paper's head: a linear layer on BERT's pooled output, a sentence encoder's vector or the observers' mean."""

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.output = nn.Sequential(Dropout(options.dropout), nn.Linear(self.vector_width, len(inventory["labels"])))

    @property
    def _reads_pooled(self) -> bool:
        return bool(self.observers) or self.backbone.pooling.is_declared

    def vectors_and_logits(self, batch: Sequence[Utterance], random: Random) -> tuple[Tensor, Any]:
        if self._reads_pooled or self._cut:
            return super().vectors_and_logits(batch, random)
        sequences = [self.thinned(item.ids, random) for item in batch]
        firsts = self.backbone.tensor([0, *accumulate(len(ids) for ids in sequences[:-1])])
        vectors = self.backbone(sequences, only=firsts)
        return vectors, self._of_firsts(vectors)

    def logits_from(self, pooled: Tensor, states: Sequence[Tensor]) -> Tensor:
        if self._reads_pooled:
            return self.output(pooled).float()
        return self._of_firsts(torch.stack([own[0] for own in states]))

    def _of_firsts(self, states: Tensor) -> Tensor:
        return self.output(self.backbone.pool_first(states)).float()


class CosineClassifier(Classifier):
    """Compares the pooled states with a vector for each label, which starts at the mean of its examples."""

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.prototypes = nn.Parameter(normalize(torch.randn(len(inventory["labels"]), self.vector_width), dim=1))

    @torch.no_grad()
    def initialise(self, items: Sequence[Utterance]) -> None:
        super().initialise(items)
        members: dict[int, list[Ids]] = {}
        for item in items:
            members.setdefault(item.label, []).append(item.ids)
        groups = [group[:_ROWS_PER_CLASS_MEAN] for group in members.values()]
        vectors = normalize(self.embed([ids for group in groups for ids in group]))
        means = torch.stack([part.mean(0) for part in vectors.split([len(group) for group in groups])])
        self.prototypes[list(members)] = normalize(means, dim=1)

    def logits_from(self, pooled: Tensor, states: Sequence[Tensor]) -> Tensor:
        vectors = normalize(pooled, dim=1)
        # bf16 cannot tell close cosines apart.
        with torch.autocast(vectors.device.type, enabled=False):
            return self.options.scale * vectors @ normalize(self.prototypes, dim=1).T


class KernelClassifier(CosineClassifier):
    """The labels' vectors only tune the encoder. The predictor then chooses by the vectors of the examples."""

    predicts_from_scope = True

    def head_state(self) -> dict[str, Tensor]:
        """Leave out the labels' vectors, since labels may come and go."""
        return {name: value for name, value in super().head_state().items() if name != "prototypes"}


class ExampleClassifier(Classifier):
    """No weight belongs to a label, so a new one needs only examples."""

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.dropout = Dropout(options.dropout)

    def initialise(self, items: Sequence[Utterance]) -> None:
        super().initialise(items)
        self._examples, self._by_label = items, defaultdict(list)
        for item in items:
            self._by_label[item.label].append(item)

    def refresh(self) -> None:
        self.inventory["examples"] = [item.label for item in self._examples]
        vectors = self.embed([item.ids for item in self._examples])
        self.predictor.arrays[EXAMPLE_VECTORS] = vectors.cpu().numpy()

    def step(self, batch: Sequence[Utterance], random: Random) -> StepOutputs:
        """Compare the batch with one example of each of its labels, and with random ones.

        Together they are up to twice the batch's size on all processes.
        """
        drawn = [random.choice(self._by_label[label]) for label in sorted({item.label for item in batch})]
        drawn += random.choices(self._examples, k=2 * len(batch) * processes.count() - len(drawn))
        vectors = self.dropout(self.pooled(self.training_states([*batch, *drawn], random)))
        chances = _products(vectors[: len(batch)], vectors[len(batch) :]).log_softmax(1)
        own, theirs = (self.backbone.tensor([item.label for item in items]) for items in (batch, drawn))
        loss = -chances.masked_fill(own[:, None] != theirs, -torch.inf).logsumexp(1).mean()
        by_label = _products(chances.exp(), one_hot(theirs, len(self.inventory["labels"])).T.float())
        return StepOutputs(loss, by_label.clamp(min=_LEAST_CHANCE).log(), own, vectors[: len(batch)])

    def logits_from(self, pooled: Tensor, states: Sequence[Tensor]) -> None:
        """Give no logits. The predictor compares `pooled` with the examples, since it may be given more."""


def _products(texts: Tensor, examples: Tensor) -> Tensor:
    with torch.autocast(texts.device.type, enabled=False):
        return texts @ examples.T
