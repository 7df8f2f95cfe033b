"""Faster paths through a transformers model, and the check that they give what the stock one does."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from dialoglue.models.encoder.tokenizer import Ids, Tokenizer

_TOLERANCE = 1e-4
"""As a share of the largest value. Rounding stays well below it."""


def run_layers(layers: Iterable[nn.Module], grid: Tensor, mask: Tensor | None, **extras: Tensor) -> Tensor:
    """Run some of an encoder's layers on rows of states."""
    for layer in layers:
        output = layer(grid, mask, **extras)
        grid = output[0] if isinstance(output, tuple) else output
    return grid


def sample(tokenizer: Tokenizer) -> list[Ids]:
    """Make sequences to try a faster path on, of which the two shorter ones are packed into one row."""
    words = [[tokenizer.size // part for part in parts] for parts in (range(2, 11), (3, 2), (5,))]
    return [tokenizer.opening + ids + tokenizer.closing for ids in words]


@torch.no_grad()
def gives(shortcut: Callable[[], Tensor], expected: Tensor) -> bool:
    """Try a faster path, which rests on how transformers lays out a model, and so on what it does not promise."""
    try:
        found = shortcut()
    except Exception:  # Another layout can fail in any way.
        return False
    return found.shape == expected.shape and bool((found - expected).abs().max() <= _TOLERANCE * expected.abs().max())
