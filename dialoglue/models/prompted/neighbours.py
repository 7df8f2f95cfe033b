"""Finding the training rows that are most like a text."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import load_file, save_file

from dialoglue.models.estimator import ENCODER_FOLDER
from dialoglue.models.shared_encoders import Embeddings

if TYPE_CHECKING:
    from dialoglue.models.encoder.backbone import Backbone

VECTORS_FILE = "vectors.safetensors"
_WINDOW = 128


class Neighbours:
    """Nothing is opened or embedded before it is needed, so a prompt without examples needs no torch."""

    def __init__(self, encoder: str | Path, texts: Sequence[str]) -> None:
        self._encoder, self._texts = encoder, texts
        self._is_stored = False
        self._opened: Backbone | None = None
        self._vectors: Embeddings | None = None

    def embed(self, texts: Sequence[str]) -> Embeddings:
        from torch.nn.functional import normalize

        ids = self._backbone.tokenizer.sequences(texts)
        return normalize(self._backbone.embed(ids)).cpu().numpy()

    def by_likeness(self, vector: Embeddings) -> list[int]:
        """The positions of all the texts, nearest first."""
        if self._vectors is None:
            self._vectors = self.embed(self._texts)
        return np.argsort(-(self._vectors @ vector), kind="stable").tolist()

    def save(self, folder: Path) -> None:
        self._backbone.save(folder / ENCODER_FOLDER)
        (folder / VECTORS_FILE).unlink(missing_ok=True)
        if self._vectors is not None:
            save_file({"vectors": self._vectors}, folder / VECTORS_FILE)

    def load(self, folder: Path) -> None:
        self._encoder, self._is_stored = folder / ENCODER_FOLDER, True
        if (folder / VECTORS_FILE).exists():
            self._vectors = load_file(folder / VECTORS_FILE)["vectors"]

    @property
    def _backbone(self) -> "Backbone":
        from dialoglue.models.encoder.backbone import Backbone
        from dialoglue.models.encoder.hardware import choose_device

        if self._opened is None:
            self._opened = Backbone.open(self._encoder, _WINDOW, is_stored=self._is_stored).to(choose_device()).eval()
        return self._opened
