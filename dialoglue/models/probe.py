"""Logistic regression on a frozen encoder's pooled states."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch.nn.functional import normalize

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.coverage import warn_of_unread
from dialoglue.models.encoder.hardware import choose_device, describe_hardware
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.models.encoder.training.language import pretrain_encoder, texts_of
from dialoglue.models.estimator import ENCODER_FOLDER
from dialoglue.models.linear import LinearModel
from dialoglue.models.shared_encoders import Embeddings, SharedEncoder, shared_encoder
from dialoglue.splits import Stage
from dialoglue.types import Example, Record


class Probe(LinearModel):
    _shared: SharedEncoder | None = None

    @property
    def tokenizer(self) -> Tokenizer:
        return self._backbone.tokenizer

    def fit(self, stage: Stage) -> None:
        options = self.options
        if options.pre:
            first = options.for_language(options.pre_epochs)
            network, outcome = pretrain_encoder(first, texts_of(stage), [], stage.seed, self.scratch)
            self._backbone, self.training = network.backbone, outcome["training"]
        else:
            self._shared = shared_encoder((options.encoder, options.max_tokens), lambda: self._open(options.encoder))
            self._backbone = self._open(options.encoder) if self._shared is None else self._shared.backbone
            self.training = describe_hardware(self._backbone.device, bf16=False)
        super().fit(stage)

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        warn_of_unread(self.tokenizer, examples)
        return super().predict(examples, top)

    def _features(self, examples: Sequence[Example]) -> Any:
        return self._embedded(examples) if self._shared is None else self._shared.vectors(examples, self._embedded)

    def _embedded(self, examples: Sequence[Example]) -> Embeddings:
        return normalize(self._backbone.embed(self.tokenizer.sequences([row.text for row in examples]))).cpu().numpy()

    def save(self, folder: Path) -> Record:
        self._backbone.save(folder / ENCODER_FOLDER)
        return super().save(folder)

    def load(self, folder: Path, state: Record) -> None:
        self._backbone = self._open(folder / ENCODER_FOLDER, is_stored=True)
        super().load(folder, state)

    def _open(self, encoder: str | Path, *, is_stored: bool = False) -> Backbone:
        return Backbone.open(encoder, self.options.max_tokens, is_stored=is_stored).to(choose_device()).eval()
