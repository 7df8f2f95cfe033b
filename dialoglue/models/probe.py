"""Logistic regression on a frozen encoder's mean token states."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch.nn.functional import normalize

from dialoglue.examples import Example, Record
from dialoglue.models.base import ENCODER_FOLDER, Rows
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.hardware import choose_device, describe_hardware
from dialoglue.models.encoder.language.phases import pretrain_encoder
from dialoglue.models.linear import LinearModel


class Probe(LinearModel):
    def _fit(self, rows: Rows, seed: int) -> None:
        options = self._recipe.options
        if options.pre:
            first = options.for_language(options.pre_epochs)
            network, outcome = pretrain_encoder(first, self._texts(rows), [], seed, self._scratch)
            self._backbone, self.training = network.backbone, outcome["training"]
        else:
            self._open(options.encoder)
            self.training = describe_hardware(self._backbone.device, bf16=False)
        super()._fit(rows, seed)

    def _features(self, examples: Sequence[Example]) -> Any:
        return normalize(self._backbone.embed(self._backbone.tokenizer.truncated(examples))).cpu().numpy()

    def _save(self, folder: Path) -> Record:
        self._backbone.save(folder / ENCODER_FOLDER)
        return super()._save(folder)

    def _load(self, folder: Path, state: Record) -> None:
        self._open(folder / ENCODER_FOLDER)
        super()._load(folder, state)

    def _open(self, encoder: str | Path) -> None:
        self._backbone = Backbone.open(encoder, self._recipe.options.max_tokens).to(choose_device()).eval()
