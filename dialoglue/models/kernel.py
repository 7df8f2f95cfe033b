"""Kernel ridge regression on the vectors of a model's examples. It needs no training, so its examples can change."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialoglue.models.in_scope import MOST_REFERENCES, Scope, Vectors, unit_rows
from dialoglue.support.errors import InputError

COEFFICIENTS = "coefficients"
"""Their name among a stored model's arrays."""
_RIDGE = 0.05
_MOST_EXAMPLES = 2 * MOST_REFERENCES
"""With those that are added, since its time grows with the cube of their number."""
_SHARPNESS = 2.0
"""The kernel is exp(this x (cosine - 1))."""
_MIDDLE_SHARE = 0.4
"""Of a cosine. An encoder's middle layer keeps more of the wording than its last one."""
_MEAN_WEIGHT = 0.5
"""What the cosine to the mean of a label's examples adds to that label's score."""
_SCALE = 9.0
"""From scores to logits."""


class KernelRidge:
    """A classifier on a scope's references. `coefficients` has a row for each, and a column for each label."""

    def __init__(self, scope: Scope, coefficients: NDArray[np.float32] | None = None, *, ridge: float = _RIDGE) -> None:
        """Take up stored coefficients, or else fit them with the ridge."""
        references, labels = scope.references
        names, starts, numbers = np.unique(labels, return_index=True, return_inverse=True)
        self.labels: list[str] = names.tolist()
        self._centres = centres_of(references)
        points = points_of(references, self._centres)
        if coefficients is None:
            coefficients = _solved(points, numbers[:, None] == np.arange(len(names)), ridge)
        self.coefficients = coefficients
        # In single precision, the last digits of a text's scores would depend on the other texts in its batch.
        self._points, self._weights = points.astype(np.float64), coefficients.astype(np.float64)
        self._means = unit_rows(np.add.reduceat(self._points, starts)).astype(np.float64)

    def logits(self, vectors: Vectors) -> NDArray[np.float64]:
        points = points_of(vectors, self._centres).astype(np.float64)
        return _SCALE * (likeness(points, self._points) @ self._weights + _MEAN_WEIGHT * points @ self._means.T)


def _solved(points: NDArray[np.float32], wanted: NDArray[np.bool_], ridge: float) -> NDArray[np.float32]:
    from scipy.linalg import cho_factor, cho_solve  # A packaged model starts without it.

    matrix = likeness(points, points)
    matrix[np.diag_indices_from(matrix)] += ridge
    try:
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)  # Transposed, it is not copied.
    except np.linalg.LinAlgError:
        raise InputError(
            "Ridge regression failed, since the examples are too alike for so small a penalty. "
            "Lower `options['inverse_penalty']`."
        ) from None
    return np.ascontiguousarray(cho_solve(factor, wanted.astype(np.float32), check_finite=False))


def check_has_room(scope: Scope, more: int) -> None:
    if (count := len(scope.references[1]) + more) > _MOST_EXAMPLES:
        raise InputError(
            f"The model would have {count:,} examples, and can take {_MOST_EXAMPLES:,} without training. "
            "Add them to its data, and train again."
        )


def centres_of(references: Vectors) -> Vectors:
    """Find what all examples have in common, which in some encoders is most of a vector."""
    return Vectors(*(unit_rows(part).mean(0) for part in references))


def points_of(vectors: Vectors, centres: Vectors) -> NDArray[np.float32]:
    """Join the vectors of both layers, so that a product is the weighted mean of their cosines."""
    final, middle = (unit_rows(unit_rows(part) - centre) for part, centre in zip(vectors, centres, strict=True))
    return np.hstack([final * (1 - _MIDDLE_SHARE) ** 0.5, middle * _MIDDLE_SHARE**0.5])


def likeness(points: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    matrix = points @ others.T
    matrix -= 1
    matrix *= _SHARPNESS
    return np.exp(matrix, out=matrix)
