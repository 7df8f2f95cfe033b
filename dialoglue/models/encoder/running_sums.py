"""Sums over spans of tokens, added in a fixed order on every device."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from dialoglue.models.encoder.hardware import is_cuda

_BLOCK = 128


def running_sums(rows: Tensor) -> Tensor:
    """Row i is the sum of the rows before i, so there is one more. CUDA's `cumsum` adds floats in any order."""
    if not is_cuda(rows.device):
        return pad(rows.cumsum(0), (0, 0, 1, 0))
    with torch.autocast(rows.device.type, enabled=False):
        return _by_products(rows.float())


def _by_products(rows: Tensor) -> Tensor:
    """Within each block by a triangular matrix, and then in the same way over the blocks' totals."""
    count = len(rows) // _BLOCK + 1
    blocks = pad(rows, (0, 0, 0, count * _BLOCK - len(rows))).unflatten(0, (count, _BLOCK))
    sums = rows.new_ones(_BLOCK, _BLOCK).tril(-1) @ blocks
    if count > 1:
        sums = sums + _by_products(blocks[:-1].sum(1))[:, None]
    return sums.flatten(0, 1)[: len(rows) + 1]
