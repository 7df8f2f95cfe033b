"""Logistic regression on a frozen encoder's mean token states."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dialoglue.examples import Example, Record
from dialoglue.models.encoder.backbone import ENCODER_FOLDER, Backbone
from dialoglue.models.encoder.hardware import choose_device, describe_hardware
from dialoglue.models.linear import LinearModel


class Probe(LinearModel):
    def _fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int) -> None:
        self._open(self._recipe.options.encoder)
        super()._fit(train, validation, seed)
        self.training = describe_hardware(self._backbone.device, bf16=False)

    def _features(self, examples: Sequence[Example]) -> Any:
        return self._backbone.embed(self._backbone.tokenizer.truncated(examples)).cpu().numpy()

    def _save(self, folder: Path) -> Record:
        self._backbone.save(folder / ENCODER_FOLDER)
        return super()._save(folder)

    def _load(self, folder: Path, state: Record) -> None:
        self._open(folder / ENCODER_FOLDER)
        super()._load(folder, state)

    def _open(self, encoder: str | Path) -> None:
        self._backbone = Backbone.open(encoder, self._recipe.options.max_tokens).to(choose_device()).eval()
