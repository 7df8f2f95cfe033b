"""Choosing the texts that are most worth labelling."""

import numpy as np

from dialoglue.discovery.grouping import Grouping
from dialoglue.discovery.space import Floats, Numbers

_POOL = 4_000
_REACH = 0.5
"""A label covers a text by exp((cosine - 1) / this)."""


def picked(grouping: Grouping, messages: Numbers, candidates: Numbers, count: int, seed: int) -> Numbers:
    """Pick among some of a grouping's texts, each time the one whose label would cover most of what is not yet covered.

    So the first are the centres of large groups that are far from any labelled row. The least confident texts would
    instead be strays, and many of one intent.
    """
    weights = np.sqrt(messages) * np.exp(-grouping.familiarity)
    size = min(len(candidates), max(_POOL, count))
    chances = weights[candidates] / weights[candidates].sum()
    pool = np.random.default_rng(seed).choice(candidates, size, replace=False, p=chances)
    points, weights = grouping.points[pool], weights[pool].astype(np.float32)
    covers = _cover(points @ points.T)
    covered = _cover((points @ grouping.labelled_points.T).max(1, initial=-1))
    gains, chosen = weights @ np.maximum(covers - covered[:, None], 0), []
    for _ in range(count):
        chosen.append(best := gains.argmax())
        better = np.flatnonzero(covers[best] > covered)
        before, after = covered[better, None], covers[best, better, None]
        gains -= weights[better] @ (np.clip(covers[better], before, after) - before)
        covered[better], gains[best] = after[:, 0], -np.inf
    return pool[chosen]


def _cover(cosines: Floats) -> Floats:
    return np.exp((cosines - 1) / _REACH)
