"""An encoder cut above its frozen layers, which compute a text's states once and not in every epoch."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple, Self

import torch
from torch import Tensor

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.packing import pack
from dialoglue.models.encoder.shortcuts import gives, run_layers, sample
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.models.sharing import shared

MOST_BYTES = 2**29
"""Of the training texts' states. Those of further texts are computed whenever they are drawn."""


class Encoding(NamedTuple):
    """One sequence, after some of the encoder's layers."""

    states: Tensor
    middle: Tensor | None
    """The mean of its states in the middle layer, once it has passed that."""


class CutEncoder:
    def __init__(self, backbone: Backbone) -> None:
        self._backbone, self._cut = backbone, backbone.frozen_layers
        self._layers = backbone.layers
        self._kept: dict[tuple[int, ...], Encoding] = {}

    @classmethod
    def of(cls, backbone: Backbone) -> Self | None:
        """Cut an encoder that has frozen layers, if it gives the same states when they are run one by one."""
        if not (backbone.packs and backbone.frozen_layers):
            return None
        cut, sequences = cls(backbone), sample(backbone.tokenizer)
        with torch.no_grad():
            expected = backbone(sequences)

        def states() -> Tensor:
            return torch.cat([one.states for one in cut.upper(cut._computed(sequences))])

        return cut if gives(states, expected) else None

    def takes(self, sequences: Sequence[Ids]) -> bool:
        return max(map(len, sequences)) <= self._backbone.tokenizer.window

    @torch.no_grad()
    def keep(self, sequences: Sequence[Ids]) -> None:
        """Keep the frozen states of these sequences, in place of any others."""
        self._kept = {}
        distinct = [list(ids) for ids in dict.fromkeys(map(tuple, sequences)) if self.takes([list(ids)])]
        sizes = accumulate(len(ids) * self._backbone.width * torch.float32.itemsize for ids in distinct)
        fitting = [ids for ids, size in zip(distinct, sizes, strict=True) if size <= MOST_BYTES]
        for group in self._backbone.batches([len(ids) for ids in fitting]):
            batch = [fitting[index] for index in group]
            self._kept.update(zip(map(tuple, batch), self.lower(batch), strict=True))

    def lower(self, sequences: Sequence[Ids]) -> list[Encoding]:
        """Run the frozen layers on a batch, but for the sequences that are kept."""
        keys = list(map(tuple, sequences))
        found = {key: self._kept[key] for key in keys if key in self._kept}
        if missing := tuple(key for key in keys if key not in found):
            found.update(zip(missing, self._shared_or_computed(missing), strict=True))
        return [found[key] for key in keys]

    def upper(self, batch: Sequence[Encoding]) -> list[Encoding]:
        """Run the layers that learn."""
        return self._through(batch, self._cut, len(self._layers))

    def _shared_or_computed(self, batch: tuple[tuple[int, ...], ...]) -> list[Encoding]:
        """Share states by whole batches, on which their last digits depend.

        Training magnifies a difference in those, so a seed's result would otherwise depend on the runs before it.
        """
        if (cache := shared()) is None or torch.is_grad_enabled():  # No other run draws a step's batch.
            return self._computed(batch)
        key = self._checksum, batch
        encodings: list[Encoding] | None = cache.states(key)
        if encodings is None:
            encodings = self._computed(batch)
            cache.keep(key, encodings, sum(one.states.nbytes for one in encodings))
        return encodings

    @torch.no_grad()
    def _computed(self, sequences: Sequence[Sequence[int]]) -> list[Encoding]:
        backbone, lengths = self._backbone, [len(ids) for ids in sequences]
        for part in (backbone.encoder.embeddings, *self._layers[: self._cut]):
            part.eval()
        with torch.autocast(backbone.device.type, enabled=False):
            positions = backbone.tensor(list(chain.from_iterable(map(range, lengths)))) + backbone.first_position
            ids = backbone.tensor(list(chain.from_iterable(sequences)))
            states = backbone.encoder.embeddings(input_ids=ids[:, None], position_ids=positions[:, None])[:, 0]
            return self._through([Encoding(own, None) for own in states.split(lengths)], 0, self._cut)

    def _through(self, batch: Sequence[Encoding], start: int, stop: int) -> list[Encoding]:
        backbone, lengths = self._backbone, [len(one.states) for one in batch]
        layout, tokens = pack(lengths), torch.cat([one.states for one in batch])
        cells, mask = backbone.tensor(layout.cells), backbone.mask_of(layout)
        grid = tokens.new_zeros(layout.rows * layout.width, backbone.width).index_copy(0, cells, tokens)
        grid = grid.unflatten(0, (layout.rows, layout.width))
        extras = {}
        if backbone.encoder.config.model_type == "mpnet":
            extras["position_bias"] = backbone.encoder.encoder.compute_position_bias(grid)

        def by_sequence(states: Tensor) -> Sequence[Tensor]:
            return states.flatten(0, 1).index_select(0, cells).float().split(lengths)

        middles = [one.middle for one in batch]
        for depth in range(start, stop):
            grid = run_layers([self._layers[depth]], grid, mask, **extras)
            if depth + 1 == (len(self._layers) + 1) // 2:
                middles = [own.mean(0) for own in by_sequence(grid.detach())]
        return list(map(Encoding, by_sequence(grid), middles))

    @cached_property
    def _checksum(self) -> tuple[int, ...]:
        """Tell these frozen layers from any others."""
        frozen = (weight for weight in self._backbone.encoder.parameters() if not weight.requires_grad)
        return tuple(zlib.crc32(weight.cpu().numpy().data) for weight in frozen)
