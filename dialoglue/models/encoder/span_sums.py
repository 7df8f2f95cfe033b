"""Sums over spans of tokens, added in a fixed order on every device."""

from torch import Tensor
from torch.nn.functional import pad

from dialoglue.models.encoder.hardware import is_cuda

_BLOCK = 128


def span_sums(rows: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """Of the rows from each `first` to its `last`, as differences of running sums.

    CUDA's `cumsum` adds floats in any order. Its batches are also so long that single precision would lose a span.
    """
    sums = _by_products(rows.double()) if is_cuda(rows.device) else pad(rows.cumsum(0), (0, 0, 1, 0))
    return (sums.index_select(0, last + 1) - sums.index_select(0, first)).float()


def _by_products(rows: Tensor) -> Tensor:
    """Row i is the sum of those before i: within each block by a triangular matrix, and so again over the blocks."""
    count = len(rows) // _BLOCK + 1
    blocks = pad(rows, (0, 0, 0, count * _BLOCK - len(rows))).unflatten(0, (count, _BLOCK))
    sums = rows.new_ones(_BLOCK, _BLOCK).tril(-1) @ blocks
    if count > 1:
        sums = sums + _by_products(blocks[:-1].sum(1))[:, None]
    return sums.flatten(0, 1)[: len(rows) + 1]
