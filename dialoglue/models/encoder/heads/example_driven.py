"""Example-driven intents (arXiv:2010.08684): a text takes the labels of the training examples that it resembles."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor

from dialoglue.examples import Record
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.decoding.intents import EXAMPLE_VECTORS, Utterance
from dialoglue.models.encoder.dropout import Dropout
from dialoglue.models.encoder.heads.intent import Classifier
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.support import processes


class ExampleClassifier(Classifier):
    """No weight belongs to a label, so a new one needs only examples."""

    def __init__(self, backbone: Backbone, options: EncoderOptions, inventory: Record) -> None:
        super().__init__(backbone, options, inventory)
        self.dropout = Dropout(options.dropout)

    def initialise(self, items: Sequence[Utterance]) -> None:
        self._examples, self._by_label = items, defaultdict(list)
        for item in items:
            self._by_label[item.label].append(item)

    def settle(self) -> None:
        self.inventory["examples"] = [item.label for item in self._examples]
        vectors = self.backbone.embed([item.ids for item in self._examples], self.observers)
        self.predictor.arrays[EXAMPLE_VECTORS] = vectors.cpu().numpy()

    def loss(self, batch: Sequence[Utterance], random: Random) -> Tensor:
        """Against one example of each label in the batch, and random ones up to twice its size on all processes."""
        drawn = [random.choice(self._by_label[label]) for label in sorted({item.label for item in batch})]
        drawn += random.choices(self._examples, k=2 * len(batch) * processes.count() - len(drawn))
        sequences = [self.thinned(item.ids, random) for item in (*batch, *drawn)]
        vectors = self.dropout(self.backbone.pooled(sequences, self.observers))
        chances = _products(vectors[: len(batch)], vectors[len(batch) :]).log_softmax(1)
        own, theirs = (self.backbone.tensor([item.label for item in items]) for items in (batch, drawn))
        return -chances.masked_fill(own[:, None] != theirs, -torch.inf).logsumexp(1).mean()

    def logits_from(self, pooled: Tensor, states: Sequence[Tensor]) -> None:
        """The predictor compares `pooled` with the examples, since it may be given more."""


def _products(texts: Tensor, examples: Tensor) -> Tensor:
    with torch.autocast(texts.device.type, enabled=False):
        return texts @ examples.T
