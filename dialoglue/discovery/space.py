"""The space in which messages are compared, and the graph of their nearest neighbours in it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from sklearn.neighbors import NearestNeighbors

from dialoglue.models.in_scope import Vectors, unit_rows
from dialoglue.models.kernel import centres_of, points_of

Points = NDArray[np.float32]
"""A unit vector for each text."""
Numbers = NDArray[np.intp]
Floats = NDArray[Any]
NONE = -1
"""In place of the number of an intent or a group."""
_WIDE, _NARROW, _UNLEARNT = 256, 56, 128
"""The dimensions that are kept before whitening, after it, and where no intent has two texts to learn it from.

After whitening there is also at least one for each known intent.
"""
_SHRINKAGE = 0.3
_LEAST_NEIGHBOURS, _MOST_NEIGHBOURS, _POINTS_A_NEIGHBOUR = 8, 16, 300
_LEAST_UNLABELLED, _UNLABELLED_A_NEIGHBOUR = 4, 50
"""Without labelled examples, an intent may have only a handful of points, and further neighbours are another's."""
_FALLOFF = 0.12
"""A neighbour whose cosine is this much below that of the nearest one weighs 1/e as much."""


class Space:
    """A linear map of an encoder's vectors. It shrinks the directions in which the texts of one intent differ.

    Those directions are mostly wording, so that intents without any labelled row are drawn together too.
    """

    def __init__(self, vectors: Vectors, labels: Numbers) -> None:
        self._centres = centres_of(vectors)
        joined = points_of(vectors, self._centres)
        self._map = _main_axes(joined, _WIDE)
        labelled, labels = joined[labels != NONE] @ self._map, labels[labels != NONE]
        differences = labelled - means_of(labelled, labels)[labels]
        variances, axes = np.linalg.eigh(differences.T @ differences)
        self.is_learnt = bool(variances.any())
        if self.is_learnt:
            self._map = self._map @ (axes / np.sqrt(variances / variances.mean() + _SHRINKAGE))
            self._map = self._map @ _main_axes(joined @ self._map, max(_NARROW, labels.max() + 1))
        else:
            self._map = self._map[:, -_UNLEARNT:]

    def points(self, vectors: Vectors) -> Points:
        return unit_rows(points_of(vectors, self._centres) @ self._map)


def _main_axes(rows: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    return np.linalg.eigh(rows.T @ rows)[1][:, -count:]


def one_hot(numbers: Numbers, count: int = 0) -> Any:
    """Make a sparse matrix with a 1 for each row under its number, and with at least `count` columns."""
    rows = np.flatnonzero(numbers != NONE)
    shape = len(numbers), max(count, numbers.max(initial=NONE) + 1)
    return csr_array((np.ones(len(rows), np.float32), (rows, numbers[rows])), shape)


def means_of(rows: Floats, numbers: Numbers) -> NDArray[np.float32]:
    """Average the rows of each number. One without rows gets zeros."""
    members = one_hot(numbers).T
    return (members @ rows / np.maximum(members.sum(1), 1)[:, None]).astype(np.float32)


def neighbours(points: Points, among: Points, least: int = _LEAST_NEIGHBOURS) -> Any:
    """Make a sparse matrix of the weights that each point gives to its nearest ones `among` some."""
    count = min(max(len(among) // _POINTS_A_NEIGHBOUR, least), _MOST_NEIGHBOURS, len(among))
    index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(among)
    weights = index.kneighbors_graph(points, mode="distance")
    cosines = 1 - weights.data.reshape(len(points), -1) ** 2 / 2
    # Among the points themselves, the first neighbour is the point itself.
    nearest = cosines[:, 1:2] if points is among else cosines[:, :1]
    weights.data = np.exp(np.minimum(cosines - nearest, 0) / _FALLOFF).ravel()
    return csr_array(weights, dtype=np.float32)


class Graph:
    """Joins each of two or more points to its nearest neighbours, and to those whose neighbour it is."""

    def __init__(self, points: Points, *, has_labels: bool) -> None:
        least = min(max(len(points) // _UNLABELLED_A_NEIGHBOUR, _LEAST_UNLABELLED), _LEAST_NEIGHBOURS)
        weights = neighbours(points, points, _LEAST_NEIGHBOURS if has_labels else least)
        weights = weights + weights.T
        self._step = diags_array(1 / weights.sum(1)) @ weights

    def averaged(self, values: Floats, steps: int) -> Floats:
        """Replace each point's values by the mean of its neighbours', so many times."""
        for _ in range(steps):
            values = self._step @ values
        return values
