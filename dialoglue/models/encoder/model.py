"""A fine-tuned encoder as a Model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from dialoglue.examples import Example, Record
from dialoglue.kinds import KINDS
from dialoglue.models.base import Baseline
from dialoglue.models.encoder.backbone import ENCODER_FOLDER, Backbone
from dialoglue.models.encoder.dropout import set_dropout
from dialoglue.models.encoder.hardware import choose_device
from dialoglue.models.encoder.heads import HEADS
from dialoglue.models.encoder.loop import Training
from dialoglue.models.encoder.plan import derive_seed

HEAD_FILE = "head.safetensors"


class EncoderModel(Baseline):
    def _fit(self, train: Sequence[Example], validation: Sequence[Example], seed: int) -> None:
        options = self._recipe.options
        head = HEADS[self.schema.kind][options.head]
        backbone = Backbone.open(options.encoder, options.max_tokens)
        set_dropout(backbone, options.dropout, options.attention_dropout)
        backbone.encoder.get_input_embeddings().requires_grad_(not options.freeze_embeddings)
        torch.manual_seed(derive_seed(seed, "head"))
        self._network = head(backbone, options, head.inventory_of(train, self.schema)).to(choose_device()).eval()
        items = self._network.training_items(train)
        self._network.initialise(items)
        self.training = Training(self._network, items, seed).run(self._validator(validation), self._scratch)

    def _validator(self, validation: Sequence[Example]) -> Callable[[], float] | None:
        if not validation:
            return None
        kind = KINDS[self.schema.kind]
        items = self._network.items([example.without_answers() for example in validation])
        return lambda: kind.compare(validation, self._network.predict(items, 1), self.schema).metrics[kind.main_metric]

    def _answer(self, examples: Sequence[Example], top: int) -> list[Record]:
        """In fp32 on every device, so that a copied model gives the same answers wherever it runs."""
        return self._network.predict(self._network.items(examples), top)

    def _advance(self, memory: Any, example: Example) -> tuple[Record, Any]:
        return self._network.advance(memory, example)

    def _save(self, folder: Path) -> Record:
        self._network.backbone.save(folder / ENCODER_FOLDER)
        save_file({name: value.cpu().contiguous() for name, value in self._head_state().items()}, folder / HEAD_FILE)
        return self._network.inventory

    def _load(self, folder: Path, state: Record) -> None:
        options = self._recipe.options
        stored = load_file(folder / HEAD_FILE)
        backbone = Backbone.open(folder / ENCODER_FOLDER, options.max_tokens)
        self._network = HEADS[self.schema.kind][options.head](backbone, options, state)
        self._network.load_state_dict({name: stored[name] for name in self._head_state()}, strict=False)
        self._network.to(choose_device()).eval()

    def _head_state(self) -> dict[str, torch.Tensor]:
        return {name: value for name, value in self._network.state_dict().items() if not name.startswith("backbone.")}
