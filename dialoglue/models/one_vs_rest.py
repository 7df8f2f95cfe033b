"""A logistic regression for each label, for texts that may have several."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialoglue.examples import Example


def fit_each_label(
    features: Any, train: Sequence[Example], labels: Sequence[str], inverse_penalty: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Fit the weights (features x labels) and the biases."""
    weight, bias = np.zeros((features.shape[1], len(labels)), np.float32), np.zeros(len(labels), np.float32)
    for number, wanted in enumerate(_rows_of_each(train, labels)):
        weight[:, number], bias[number] = _fit_label(features, wanted, inverse_penalty)
    return weight, bias


def fit_each_label_sparsely(
    features: Any, train: Sequence[Example], labels: Sequence[str], inverse_penalty: float
) -> tuple[Any, NDArray[np.float32]]:
    """Fit each label on the features of its own rows alone, so that the weights are a sparse matrix."""
    from scipy.sparse import csc_array

    by_column, bias = features.tocsc(), np.zeros(len(labels), np.float32)
    kept, weights = [], []
    for number, wanted in enumerate(_rows_of_each(train, labels)):
        kept.append(np.unique(features[wanted].indices))
        own, bias[number] = _fit_label(by_column[:, kept[-1]], wanted, inverse_penalty)
        weights.append(own)
    parts = np.concatenate(weights), np.concatenate(kept), np.cumsum([0, *map(len, kept)])
    return csc_array(parts, (features.shape[1], len(labels)), dtype=np.float32).tocsr(), bias


def _rows_of_each(train: Sequence[Example], labels: Sequence[str]) -> Iterator[NDArray[np.bool_]]:
    for label in labels:
        yield np.array([label in example.target.labels for example in train])


def _fit_label(features: Any, wanted: NDArray[np.bool_], inverse_penalty: float) -> tuple[NDArray[np.float64], float]:
    from sklearn.linear_model import LogisticRegression

    if wanted.all() or not features.shape[1]:  # scikit-learn needs both classes and a feature. This is Laplace's rule.
        return np.zeros(features.shape[1]), np.log((wanted.sum() + 1) / ((~wanted).sum() + 1))
    # Balanced, since a label is absent from most rows, and would otherwise seldom be chosen.
    regression = LogisticRegression(C=inverse_penalty, class_weight="balanced", solver="liblinear", random_state=0)
    regression.fit(features, wanted)
    return regression.coef_[0], regression.intercept_[0]
