"""A pretrained encoder that maps sequences of ids to token states, without computing on padding."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging as transformers_logging

from dialoglue.errors import InputError, first_few
from dialoglue.hub import encoder_revision
from dialoglue.models.encoder.dropout import ATTENTION
from dialoglue.models.encoder.packing import Indices, group_by_length, pack, pad
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer

ENCODER_FOLDER = "encoder"
_PACKABLE = {"bert", "distilbert", "mpnet", "roberta", "xlm-roberta"}
"""Architectures tested to give the same states for packed sequences. Others get batches grouped by length."""


class Backbone(nn.Module):
    def __init__(self, encoder: Any, pretrained_tokenizer: Any, max_tokens: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.width: int = encoder.config.hidden_size
        self._packs = encoder.config.model_type in _PACKABLE and not getattr(encoder.config, "is_decoder", False)
        # RoBERTa and MPNet count positions from just after their padding index.
        padding_index = getattr(getattr(encoder, "embeddings", None), "padding_idx", None)
        self._first_position = 0 if padding_index is None else padding_index + 1
        positions = getattr(encoder.config, "max_position_embeddings", max_tokens) - self._first_position
        self.tokenizer = Tokenizer(pretrained_tokenizer, min(max_tokens, positions))
        if self._packs and encoder.config.model_type != "mpnet":  # MPNet has its own attention code.
            encoder.set_attn_implementation(ATTENTION)

    @classmethod
    def open(cls, source: str | Path, max_tokens: int) -> Self:
        """Load a Hub id or a folder, in fp32 and without running any code that comes with it."""
        pinned = {} if Path(source).is_dir() else {"revision": encoder_revision(str(source))}
        try:
            with _quiet_transformers():
                tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False, **pinned)
                encoder, loading = AutoModel.from_pretrained(
                    source, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **pinned
                )
            if encoder.config.is_encoder_decoder:
                raise InputError("it is an encoder-decoder model. Choose an encoder such as BERT")
            if missing := sorted(key for key in loading["missing_keys"] if not key.startswith("pooler.")):
                raise InputError(f"its checkpoint lacks the weights {first_few(missing)}")
            if loading["missing_keys"]:
                encoder.pooler = None  # It would be random, and different on each load.
            return cls(encoder, tokenizer, max_tokens)
        except (OSError, ValueError) as error:
            cause = str(error).strip().split("\n")[0].rstrip(".")
            raise InputError(f"Cannot use the encoder {source}: {cause}.") from None

    def save(self, folder: Path) -> None:
        with _quiet_transformers():
            self.encoder.save_pretrained(folder)
            self.tokenizer.save(folder)

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    def tensor(self, values: Indices | Sequence[int]) -> Tensor:
        return torch.as_tensor(values, dtype=torch.int64, device=self.device)

    def forward(self, sequences: Sequence[Ids]) -> Tensor:
        """The states of all the tokens, sequence after sequence (tokens x width), in fp32."""
        if self._packs:
            return self._packed(sequences).float()
        lengths = [len(ids) for ids in sequences]
        states: dict[int, Tensor] = {}
        for group in group_by_length(lengths):
            joined = self._padded([sequences[index] for index in group])
            states.update(zip(group, joined.split([lengths[index] for index in group]), strict=True))
        return torch.cat([states[index] for index in range(len(sequences))]).float()

    def _packed(self, sequences: Sequence[Ids]) -> Tensor:
        layout = pack([len(ids) for ids in sequences])
        owners = self.tensor(layout.fill(layout.owners, -1))
        apart = owners[:, None, :, None] != owners[:, None, None, :]
        states = self.encoder(
            input_ids=self.tensor(layout.fill(_joined(sequences), self.tokenizer.pad_id)),
            position_ids=self.tensor(layout.fill(layout.positions, 0) + self._first_position),
            # Additive, which every attention backend reads the same way, and finite in bf16.
            attention_mask=apart * -1e30,
        ).last_hidden_state
        return states.flatten(0, 1).index_select(0, self.tensor(layout.cells))

    def _padded(self, sequences: Sequence[Ids]) -> Tensor:
        layout = pad([len(ids) for ids in sequences])
        states = self.encoder(
            input_ids=self.tensor(layout.fill(_joined(sequences), self.tokenizer.pad_id)),
            attention_mask=self.tensor(layout.fill(np.ones_like(layout.cells), 0)),
        ).last_hidden_state
        return states.flatten(0, 1).index_select(0, self.tensor(layout.cells))

    def mean_states(self, sequences: Sequence[Ids]) -> Tensor:
        return torch.stack([states.mean(0) for states in self(sequences).split([len(ids) for ids in sequences])])

    def pool_first(self, first_states: Tensor) -> Tensor:
        """BERT's pooled output from the first token's states, or those states if the encoder has no pooler."""
        pooler = getattr(self.encoder, "pooler", None)
        return first_states if pooler is None else pooler(first_states[:, None]).float()

    @torch.no_grad()
    def embed(self, sequences: Sequence[Ids]) -> Tensor:
        """Mean states of unit length, for any number of sequences."""
        vectors = torch.empty(len(sequences), self.width, device=self.device)
        for group in group_by_length([len(ids) for ids in sequences]):
            vectors[group] = self.mean_states([sequences[index] for index in group])
        return nn.functional.normalize(vectors, dim=1)


def _joined(sequences: Sequence[Ids]) -> Indices:
    return np.fromiter(chain.from_iterable(sequences), dtype=np.int64)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Hide its progress bars and its report of unused weights; `open` checks what matters in that report."""
    verbosity, bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if bars:
            transformers_logging.enable_progress_bar()
