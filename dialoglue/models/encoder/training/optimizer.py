"""Fused AdamW, with a learning rate for each depth of the network."""

import re
from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import nn

from dialoglue.models.encoder.options import TrainingOptions

_LAYER = re.compile(r"\.layers?\.(\d+)\.")


def depth_of(name: str) -> int | None:
    """The layer that a weight is in, counted from 1. The embeddings are at 0, and what follows the layers has none."""
    if match := _LAYER.search(name):
        return int(match[1]) + 1
    return 0 if "embeddings" in name else None


def make_optimizer(weights: Mapping[str, nn.Parameter], options: TrainingOptions) -> torch.optim.AdamW:
    """Each group keeps its full rate under "peak", for the schedule to scale."""
    depths = {name: depth for name in weights if (depth := depth_of(name)) is not None}
    top = max(depths.values(), default=0)
    groups = defaultdict(list)
    for name, weight in weights.items():
        if name.startswith("backbone."):
            depth = depths.get(name, top)
            rate = options.learning_rate * options.layer_decay ** (top - depth)
        else:
            rate = options.head_learning_rate or options.learning_rate
        groups[rate, options.weight_decay if weight.dim() > 1 else 0.0].append(weight)
    return torch.optim.AdamW(
        [{"params": members, "peak": rate, "weight_decay": decay} for (rate, decay), members in groups.items()],
        fused=True,
    )
