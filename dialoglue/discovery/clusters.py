"""Clustering two or more unit vectors, which come in a random order. Clusters are numbered from 0."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import euclidean_distances

from dialoglue.discovery.space import Floats, Numbers, Points, means_of
from dialoglue.models.in_scope import unit_rows

_MOST_IN_TREE = 4_000
"""A tree takes the square of its points in time and memory, so it has only the first ones."""
_ROUNDS = 5


def by_distance(points: Points, widest: float) -> Numbers:
    """Join clusters while their points' mean cosine distance is within `widest`."""
    firsts, others = points[:_MOST_IN_TREE], points[_MOST_IN_TREE:]
    tree = linkage(squareform(np.maximum(1 - firsts @ firsts.T, 0), checks=False), "average")
    numbers = fcluster(tree, widest, "distance") - 1
    return np.concatenate([numbers, _closeness(others, firsts, numbers).argmax(1)])


def ward(points: Points, count: int) -> Numbers:
    """Divide the first points into exactly so many clusters, by Ward's method."""
    tree = linkage(squareform(euclidean_distances(points[:_MOST_IN_TREE]), checks=False), "ward")
    tree[:, 2] = 1 + np.arange(len(tree))  # Each join's height becomes its turn, since equal ones cannot be cut apart.
    return fcluster(tree, len(tree) + 1 - count, "distance") - 1


def k_means(points: Points, numbers: Numbers) -> Numbers:
    """Cluster all the points, starting from the clusters of the first ones. No cluster becomes empty."""
    for _ in range(_ROUNDS):
        closeness = _closeness(points, points[: len(numbers)], numbers)
        numbers = with_none_empty(closeness.argmax(1), closeness)
    return numbers


def _closeness(points: Points, members: Points, numbers: Numbers) -> Floats:
    return points @ unit_rows(means_of(members, numbers)).T


def with_none_empty(chosen: Numbers, scores: Floats) -> Numbers:
    """Give each column that no row has chosen its best row, among those that are not alone in theirs."""
    for empty in np.setdiff1d(np.arange(scores.shape[1]), chosen):
        can_move = np.bincount(chosen)[chosen] > 1
        chosen[np.where(can_move, scores[:, empty], -np.inf).argmax()] = empty
    return chosen
