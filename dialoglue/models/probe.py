"""A classifier on a frozen encoder's vectors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.coverage import warn_of_unread
from dialoglue.models.encoder.hardware import choose_device, describe_hardware
from dialoglue.models.encoder.pooling import last_and_middle
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.models.encoder.training.language import pretrain_encoder, texts_of
from dialoglue.models.estimator import ENCODER_FOLDER
from dialoglue.models.in_scope import Folds, Vectors, unit_rows
from dialoglue.models.linear import LinearModel
from dialoglue.models.sharing import shared
from dialoglue.models.wordings import scope_of
from dialoglue.splits import Stage
from dialoglue.types import Example, Record


class FrozenEncoder:
    """From texts to their vectors. Models that share it encode each text once."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone

    @classmethod
    def open(cls, encoder: str | Path, max_tokens: int, *, is_stored: bool = False) -> "FrozenEncoder":
        return cls(Backbone.open(encoder, max_tokens, is_stored=is_stored).to(choose_device()).eval())

    def vectors(self, examples: Sequence[Example]) -> Vectors:
        texts, cache = [row.text for row in examples], shared()
        if cache is None:
            return self._computed(texts)
        found = {text: cache.states((self, text)) for text in texts}
        if new := [text for text, vectors in found.items() if vectors is None]:
            for text, final, middle in zip(new, *self._computed(new), strict=True):
                found[text] = final, middle
                cache.keep((self, text), found[text], final.nbytes + middle.nbytes)
        return Vectors(*map(np.stack, zip(*(found[text] for text in texts), strict=True)))

    @torch.no_grad()
    def _computed(self, texts: Sequence[str]) -> Vectors:
        backbone, sequences = self.backbone, self.backbone.tokenizer.sequences(texts)
        final, middle = (np.empty((len(texts), width), np.float32) for width in (backbone.vector_width, backbone.width))
        for group in backbone.batches([len(ids) for ids in sequences]):
            batch = [sequences[index] for index in group]
            states = backbone(batch, middle=True).split([len(ids) for ids in batch])
            final[group], middle[group] = (part.cpu().numpy() for part in self.pooled(states))
        return Vectors(unit_rows(final), middle)

    def pooled(self, states: Sequence[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        """Pool each text's states in the last layer, and in the middle one."""
        lasts, middles = last_and_middle(states)
        return self.backbone.pool_each(lasts), torch.stack(list(middles))


class Probe(LinearModel):
    """Kernel ridge regression on the examples in its scope, or logistic regression."""

    @property
    def tokenizer(self) -> Tokenizer:
        return self.encoder.backbone.tokenizer

    def fit(self, stage: Stage) -> None:
        options = self.options
        if options.pre:
            first = options.for_language(options.pre_epochs)
            network, outcome = pretrain_encoder(first, texts_of(stage), [], stage.seed, self.scratch)
            self.encoder, self.training = FrozenEncoder(network.backbone), outcome["training"]
        else:
            key, cache = (options.encoder, options.max_tokens), shared()
            self.encoder = cache.encoder(key, lambda: FrozenEncoder.open(*key)) if cache else FrozenEncoder.open(*key)
            self.training = describe_hardware(self.encoder.backbone.device, bf16=False)
        super().fit(stage)

    def _fit_rows(self, train: Sequence[Example], stage: Stage) -> None:
        options = self.options
        if options.is_one_vs_rest or options.head == "linear":
            super()._fit_rows(train, stage)
            return
        scope = scope_of(train, self.schema, self._labels, self.encoder.vectors)
        assert scope  # It has at least the labels' names.
        self._fit_kernel(scope)
        self._folds = Folds.of(stage, self.encoder.vectors)

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        warn_of_unread(self.tokenizer, examples)
        return super().predict(examples, top)

    def _vectors(self, examples: Sequence[Example]) -> Vectors:
        return self.encoder.vectors(examples)

    def save(self, folder: Path) -> Record:
        self.encoder.backbone.save(folder / ENCODER_FOLDER)
        return super().save(folder)

    def load(self, folder: Path, state: Record) -> None:
        self.encoder = FrozenEncoder.open(folder / ENCODER_FOLDER, self.options.max_tokens, is_stored=True)
        super().load(folder, state)
