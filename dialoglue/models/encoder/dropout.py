"""Dropout that is cheap on a CPU, where torch's own spends much of a step on drawing random numbers."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

ATTENTION = "dialoglue"
"""The name under which transformers finds `_attention`."""
_LEVELS = 2**16


def drop(values: Tensor, rate: float) -> Tensor:
    if rate == 0:
        return values
    if values.device.type != "cpu":
        return nn.functional.dropout(values, rate)
    # One 64-bit draw decides four elements.
    draws = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    kept = draws[: values.numel()].view(values.shape) >= round(rate * _LEVELS) - _LEVELS // 2
    return values * kept.to(values.dtype) / (1 - rate)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return drop(input, self.p) if self.training else input


def set_dropout(model: nn.Module, hidden: float, attention: float) -> None:
    """Replace every dropout layer. One that sits beside a query projection acts on attention weights."""
    for parent in list(model.modules()):
        attends = any(hasattr(parent, name) for name in ("query", "q", "q_lin"))
        for name, child in parent.named_children():
            if isinstance(child, nn.Dropout):
                setattr(parent, name, Dropout(attention if attends else hidden))


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    dropout: float = 0.0,
    **_: Any,
) -> tuple[Tensor, None]:
    # For training, spelled out: the fused kernels draw slowly on a CPU, and add gradients in any order on a GPU.
    if torch.is_grad_enabled():
        scores = (query @ key.transpose(2, 3)).float() * (scaling or query.shape[-1] ** -0.5)
        weights = (scores if attention_mask is None else scores + attention_mask).softmax(-1)
        attended = drop(weights.to(value.dtype), dropout) @ value
    else:
        attended = nn.functional.scaled_dot_product_attention(query, key, value, attention_mask, dropout, scale=scaling)
    return attended.transpose(1, 2).contiguous(), None


AttentionInterface.register(ATTENTION, _attention)
