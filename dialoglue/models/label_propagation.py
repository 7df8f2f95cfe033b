"""What a text's neighbours say of it: its intent (label propagation, arXiv:1904.04717), or that it has a new one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.in_scope import Vectors, unit_rows

Matrix = NDArray[np.float32]
_NEIGHBOURS = 10
_TEMPERATURE = 0.1
_MIDDLE_SHARE = 0.4
"""Of a cosine. The middle layer has not learnt the model's errors, so it is a second opinion."""
_FROM_NEIGHBOURS = 0.9
_STEPS = 10
_PASSES = 2
_BALANCE = 0.5
"""1 would force the labelled rows' proportions on the texts, which real traffic does not have."""
_BALANCING_STEPS = 5
_WALK_STEPS = 20
_USUAL_LINKS = 0.1
"""The weight of all labels' usual distance in that of one label, in links to labelled rows."""
_ROWS_AT_ONCE = 1_000
_TINY = 1e-12


def propagated(known: Vectors, labels: NDArray[Any], texts: Vectors, chances: Matrix) -> Matrix:
    """Better `chances` (texts x labels), given the `known` rows and the number of each one's label."""
    fixed = np.zeros((len(labels), chances.shape[1]), np.float32)
    fixed[np.arange(len(labels)), labels] = 1
    to_known, among_texts = _links(known, texts)
    from_known = to_known @ fixed
    for _ in range(_PASSES):
        spread = chances
        for _ in range(_STEPS):
            spread = _FROM_NEIGHBOURS * (from_known + among_texts @ spread) + (1 - _FROM_NEIGHBOURS) * chances
        spread = _balanced(spread, np.maximum(fixed.sum(0), 1))
        chances = _shares(spread**2)
    return spread


def remoteness(known: Vectors, texts: Vectors, in_scope: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    """Measure how far each text's neighbourhood is from the `known` rows, where 1 is usual for its predicted label.

    One text of a new intent may look familiar. But its neighbours, and theirs, have no labelled row among them.
    """
    to_known, among_texts = _links(known, texts)
    distance = own = 1 - in_scope
    for _ in range(_WALK_STEPS):
        distance = _FROM_NEIGHBOURS * (among_texts @ distance) + (1 - _FROM_NEIGHBOURS) * own
    # What is usual is told by the texts next to labelled rows, however many others are of new intents.
    links = to_known.sum(1)
    usual = max(links @ distance / max(links.sum(), _TINY), _TINY)
    # An intent that is frequent in the logs has its labelled rows further between.
    weights = np.bincount(labels, links) + _USUAL_LINKS
    by_label = (np.bincount(labels, links * distance) + _USUAL_LINKS * usual) / weights
    return distance / np.maximum(by_label, usual)[labels]


def _links(known: Vectors, texts: Vectors) -> tuple[Any, Any]:
    """Give each text's links to the known rows, and to the other texts."""
    count = len(known.final)
    graph = _neighbour_graph(Vectors(*map(np.concatenate, zip(known, texts, strict=True))))[count:]
    return graph[:, :count], graph[:, count:]


def _neighbour_graph(vectors: Vectors) -> Any:
    """Sparse, with links in both directions, and each row's weights summing to 1."""
    from scipy.sparse import csr_array, diags_array

    middle = unit_rows(vectors.middle - vectors.middle.mean(0, dtype=np.float32))
    points = np.hstack([unit_rows(vectors.final) * (1 - _MIDDLE_SHARE) ** 0.5, middle * _MIDDLE_SHARE**0.5])
    size, count = len(points), min(_NEIGHBOURS, len(points) - 1)
    neighbours, weights = [], []
    for start in range(0, size, _ROWS_AT_ONCE):
        cosines = points[start : start + _ROWS_AT_ONCE] @ points.T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        neighbours.append(np.argpartition(cosines, -count, axis=1)[:, -count:].copy())
        nearest = np.take_along_axis(cosines, neighbours[-1], axis=1)
        weights.append(np.exp((nearest - nearest.max(1, keepdims=True)) / _TEMPERATURE))
    links = np.concatenate(weights).ravel(), np.concatenate(neighbours).ravel(), np.arange(size + 1) * count
    graph = csr_array(links, (size, size))
    graph = graph + graph.T
    return csr_array(diags_array(1 / graph.sum(1)) @ graph)


def _balanced(chances: Matrix, counts: Matrix) -> Matrix:
    """Sinkhorn's scaling with a soft constraint, so that a label does not swallow its neighbour's texts."""
    factors = np.ones_like(counts)
    for _ in range(_BALANCING_STEPS):
        # As if each label had one text more, or a label that no text has would be scaled up without bound.
        totals = chances.T @ (1 / np.maximum(chances @ factors, _TINY)) + 1
        factors = (counts / totals) ** _BALANCE
        factors /= factors.mean()
    return _shares(chances * factors)


def _shares(weights: Matrix) -> Matrix:
    return weights / np.maximum(weights.sum(1, keepdims=True), _TINY)
