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
from dialoglue.models.encoder.decoding.base import Outputs, in_words
from dialoglue.models.encoder.decoding.intents import EXAMPLE_VECTORS, Utterance
from dialoglue.models.encoder.heads.base import PortableNetwork, layer_rows
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.encoder.training.dropout import Dropout
from dialoglue.support import processes
from dialoglue.types import Example, Record, Schema

_ROWS_PER_CLASS_MEAN = 20
"""More would hardly move the starting point, and would cost a third of an epoch."""


class Classifier(PortableNetwork[Utterance]):
    @property
    def observers(self) -> int:
        return self.options.observers

    @property
    def vector_width(self) -> int:
        return self.backbone.pooled_width(self.observers)

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        return {
            "labels": sorted({*schema.labels, *(example.target for example in train)}),
            "out_of_scope": schema.out_of_scope,
        }

    def training_items(self, examples: Sequence[Example]) -> list[Utterance]:
        named = [label for label in self.inventory["labels"] if label != self.inventory["out_of_scope"]]
        names = [Example(label, in_words(label), target=label) for label in named]
        if not examples:
            return self.items(names)
        return (self.items(names) if self.options.label_names and names else []) + self.items(examples)

    def row_names(self) -> dict[str, Sequence[Hashable]]:
        return {"prototypes": self.inventory["labels"], **layer_rows("output.1", self.inventory["labels"])}

    def text_outputs(self, states: Sequence[Tensor]) -> Outputs:
        lasts, middles = zip(*(own.chunk(2, dim=1) for own in states), strict=True)
        pooled = torch.stack([self.backbone.pool(own, self.observers) for own in lasts])
        middle = torch.stack([own[: -self.observers or None].mean(0) for own in middles])
        return Outputs(pooled, middle, intents=self.logits_from(pooled, lasts))

    @abstractmethod
    def logits_from(self, pooled: Tensor, states: Sequence[Tensor]) -> Tensor | None: ...

    def logits(self, sequences: Sequence[Ids]) -> Any:
        states = self.backbone(sequences, self.observers).split([len(ids) + self.observers for ids in sequences])
        return self.logits_from(torch.stack([self.backbone.pool(own, self.observers) for own in states]), states)

    def loss(self, batch: Sequence[Utterance], random: Random) -> Tensor:
        logits = self.logits([self.thinned(item.ids, random) for item in batch])
        labels = self.backbone.tensor([item.label for item in batch])
        # The margin keeps a gradient alive on the many rows that the starting weights already get right.
        handicap = self.options.margin * self.options.scale * one_hot(labels, logits.shape[1])
        return cross_entropy(logits - handicap, labels)

    def thinned(self, ids: Ids, random: Random) -> Ids:
        """Drop a random share of a sequence's inner tokens, but never all of them."""
        start = max(self.backbone.tokenizer.prompt_tokens, 1)
        kept = [token for token in ids[start:-1] if random.random() >= self.options.word_dropout]
        return [*ids[:start], *kept, ids[-1]] if kept else ids


class LinearClassifier(Classifier):
    """The paper's head: a linear layer on BERT's pooled output, a sentence encoder's vector or the observers' mean."""

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.output = nn.Sequential(Dropout(options.dropout), nn.Linear(self.vector_width, len(inventory["labels"])))

    @property
    def _reads_pooled(self) -> bool:
        return bool(self.observers) or self.backbone.pooling.is_declared

    def logits(self, sequences: Sequence[Ids]) -> Tensor:
        if self._reads_pooled:
            return super().logits(sequences)
        firsts = self.backbone.tensor([0, *accumulate(len(ids) for ids in sequences[:-1])])
        return self._of_firsts(self.backbone(sequences, only=firsts))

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
        members: dict[int, list[Ids]] = {}
        for item in items:
            members.setdefault(item.label, []).append(item.ids)
        groups = [group[:_ROWS_PER_CLASS_MEAN] for group in members.values()]
        vectors = normalize(self.backbone.embed([ids for group in groups for ids in group], self.observers))
        means = torch.stack([part.mean(0) for part in vectors.split([len(group) for group in groups])])
        self.prototypes[list(members)] = normalize(means, dim=1)

    def logits_from(self, pooled: Tensor, states: Sequence[Tensor]) -> Tensor:
        vectors = normalize(pooled, dim=1)
        # bf16 cannot tell close cosines apart.
        with torch.autocast(vectors.device.type, enabled=False):
            return self.options.scale * vectors @ normalize(self.prototypes, dim=1).T


class ExampleClassifier(Classifier):
    """No weight belongs to a label, so a new one needs only examples."""

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.dropout = Dropout(options.dropout)

    def initialise(self, items: Sequence[Utterance]) -> None:
        self._examples, self._by_label = items, defaultdict(list)
        for item in items:
            self._by_label[item.label].append(item)

    def refresh(self) -> None:
        self.inventory["examples"] = [item.label for item in self._examples]
        vectors = self.backbone.embed([item.ids for item in self._examples], self.observers)
        self.predictor.arrays[EXAMPLE_VECTORS] = vectors.cpu().numpy()

    def loss(self, batch: Sequence[Utterance], random: Random) -> Tensor:
        """Compare the batch with one example of each of its labels, and with random ones.

        Together they are up to twice the batch's size on all processes.
        """
        drawn = [random.choice(self._by_label[label]) for label in sorted({item.label for item in batch})]
        drawn += random.choices(self._examples, k=2 * len(batch) * processes.count() - len(drawn))
        sequences = [self.thinned(item.ids, random) for item in (*batch, *drawn)]
        vectors = self.dropout(self.backbone.pooled(sequences, self.observers))
        chances = _products(vectors[: len(batch)], vectors[len(batch) :]).log_softmax(1)
        own, theirs = (self.backbone.tensor([item.label for item in items]) for items in (batch, drawn))
        return -chances.masked_fill(own[:, None] != theirs, -torch.inf).logsumexp(1).mean()

    def logits_from(self, pooled: Tensor, states: Sequence[Tensor]) -> None:
        """Give no logits. The predictor compares `pooled` with the examples, since it may be given more."""


def _products(texts: Tensor, examples: Tensor) -> Tensor:
    with torch.autocast(texts.device.type, enabled=False):
        return texts @ examples.T
