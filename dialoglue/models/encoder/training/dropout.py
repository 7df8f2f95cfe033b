"""Dropout that is cheap on a CPU, where torch's own spends much of a step on drawing random numbers."""

import re
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

ATTENTION = "dialoglue"
"""The name under which transformers finds `_attention`."""
_LEVELS = 2**16
_RATE, _OF_ATTENTION = re.compile("dropout|pdrop"), re.compile("attention|attn")


def drop(values: Tensor, rate: float) -> Tensor:
    if rate == 0:
        return values
    if values.device.type != "cpu":
        return nn.functional.dropout(values, rate)
    # One 64-bit draw decides four elements.
    draws = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    # Compared into the values' type, since converting booleans costs more than all the rest.
    kept = values.new_empty(values.shape)
    torch.ge(draws[: values.numel()].view(values.shape), round(rate * _LEVELS) - _LEVELS // 2, out=kept)
    return values * kept / (1 - rate)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return drop(input, self.p) if self.training else input


def set_dropout(encoder: Any, hidden: float, attention: float) -> None:
    """Give an encoder our dropout layers, with these rates.

    In BERT's layout, each layer has one dropout beside a query projection, which acts on attention weights.
    """
    places = [
        (parent, name, any(hasattr(parent, query) for query in ("query", "q", "q_lin")))
        for parent in encoder.modules()
        for name, child in parent.named_children()
        if isinstance(child, nn.Dropout)
    ]
    attending = [parent for parent, _, attends in places if attends]
    if not len(attending) == len(set(attending)) == getattr(encoder.config, "num_hidden_layers", None):
        _set_by_config(encoder, hidden, attention)
        return
    for parent, name, attends in places:
        setattr(parent, name, Dropout(attention if attends else hidden))


def _set_by_config(encoder: Any, hidden: float, attention: float) -> None:
    """Set the config's rates, and take over whatever a weightless model that is built from it does with them."""
    for key, rate in encoder.config.to_dict().items():
        if _RATE.search(key) and type(rate) in (int, float):
            setattr(encoder.config, key, attention if _OF_ATTENTION.search(key) else hidden)
    with torch.device("meta"):
        skeleton = type(encoder)(encoder.config)
    modules = dict(encoder.named_modules())
    for path, model in skeleton.named_modules():
        for name, child in model.named_children():
            if path in modules and isinstance(child, nn.Dropout):
                setattr(modules[path], name, Dropout(child.p))
        for name, rate in vars(model).items():
            if path in modules and "drop" in name and type(rate) is float:
                setattr(modules[path], name, rate)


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
    if torch.is_grad_enabled() or torch.compiler.is_compiling():  # An export, too, is simpler so.
        scores = (query @ key.transpose(2, 3)).float() * (scaling or query.shape[-1] ** -0.5)
        weights = (scores if attention_mask is None else scores + attention_mask).softmax(-1)
        attended = drop(weights.to(value.dtype), dropout) @ value
    else:
        attended = nn.functional.scaled_dot_product_attention(query, key, value, attention_mask, dropout, scale=scaling)
    return attended.transpose(1, 2).contiguous(), None


AttentionInterface.register(ATTENTION, _attention)
