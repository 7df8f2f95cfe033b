"""Logistic regression on fixed features, stored without pickle."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from dialoglue.examples import Example, Record
from dialoglue.kinds import KINDS
from dialoglue.models.estimator import Estimator
from dialoglue.models.in_scope import Scope, Vectors, reference_rows
from dialoglue.models.one_vs_rest import fit_each_label, fit_each_label_sparsely
from dialoglue.models.out_of_fold import Folds, HeldOut
from dialoglue.models.ranking import choose_labels, rank_labels
from dialoglue.settings import Stage
from dialoglue.support.errors import InputError

WEIGHTS_FILE = "linear.safetensors"
_SPARSE_PARTS = "data", "indices", "indptr"
_MOST_LOGITS = 2**22
"""In one batch of predictions."""


class LinearModel(Estimator):
    _weight: Any
    """Features x labels: dense, or where that would be too large, sparse by rows."""
    _folds = Folds()

    @abstractmethod
    def _features(self, examples: Sequence[Example]) -> Any:
        """A dense or sparse matrix with a row for each example."""

    def fit(self, stage: Stage) -> None:
        kind = KINDS[self.schema.kind]
        train = [row for row in stage.train if kind.teaches_intents(row.target)]
        self._labels = list(kind.schema(train).labels)
        if not self._labels:
            raise InputError(
                "No training row has an intent, and this recipe predicts nothing else. Try `model='fast'`."
            )
        features = self._features(train)
        if self.options.is_one_vs_rest:
            fit = fit_each_label_sparsely if self._is_too_large(features) else fit_each_label
            self._weight, self._bias = fit(features, train, self._labels, self.options.inverse_penalty)
        else:
            self._weight, self._bias = self._fit_one_label(features, train)
        rows, labels = reference_rows(train, self.schema)
        self._scope: Scope | None = Scope(Vectors(features[rows]), labels, self.schema.out_of_scope)
        self._folds = Folds.of(stage, lambda rows: Vectors(self._features(rows)))

    def out_of_fold(self) -> Sequence[HeldOut]:
        return self._folds.rows

    def _is_too_large(self, features: Any) -> bool:
        """Tell whether a weight for every label and n-gram would take the process to about 2 GB."""
        if isinstance(features, np.ndarray):
            return False
        (rows, columns), labels = features.shape, len(self._labels)
        if self.options.is_one_vs_rest:
            return bool(labels * columns > 50_000_000)
        # The solver keeps some thirty copies of the weights, and two of the logits. With hundreds of labels,
        # scoring needs more room too, and each label has few of the n-grams.
        return bool(labels * (columns + rows // 16) > (9_000_000 if labels <= 200 else 4_000_000))

    def _fit_one_label(self, features: Any, train: Sequence[Example]) -> tuple[Any, Any]:
        from sklearn.linear_model import LogisticRegression

        from dialoglue.models.many_labels import fit_sparse_softmax

        if len(self._labels) < 2:
            raise InputError(f"Every training row has the label {self._labels[0]!r}. This recipe needs two or more.")
        numbering: dict[str | None, int] = {label: number for number, label in enumerate(self._labels)}
        numbers = np.array([numbering[KINDS[self.schema.kind].intent(example.target)] for example in train])
        if self._is_too_large(features):
            return fit_sparse_softmax(features, numbers, self.options.inverse_penalty)
        regression = LogisticRegression(C=self.options.inverse_penalty, max_iter=1000).fit(features, numbers)
        weight, bias = regression.coef_, regression.intercept_
        if len(self._labels) == 2:  # scikit-learn then keeps only the second label's logit.
            weight, bias = np.vstack([np.zeros_like(weight), weight]), np.hstack([0, bias])
        return np.ascontiguousarray(weight.T, np.float32), bias.astype(np.float32)

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        features, step = self._features(examples), max(_MOST_LOGITS // len(self._labels), 1)
        parts = (features[start : start + step] for start in range(0, len(examples), step))
        predictions = [prediction for part in parts for prediction in self._labelled(part, top)]
        return self._scope.added_to(predictions, Vectors(features)) if self._scope else predictions

    def _labelled(self, features: Any, top: int) -> list[Record]:
        products = features @ self._weight
        logits = (products if isinstance(products, np.ndarray) else products.toarray()) + self._bias
        if self.options.is_one_vs_rest:
            return choose_labels(logits, self._labels, top, self.options.label_threshold)
        return list(map(KINDS[self.schema.kind].from_intent, rank_labels(logits, self._labels, top)))

    def learnt_labels(self) -> Collection[str]:
        return self._labels

    def save(self, folder: Path) -> Record:
        if isinstance(self._weight, np.ndarray):
            arrays = {"weight": self._weight}
        else:
            arrays = {part: getattr(self._weight, part) for part in _SPARSE_PARTS}
        save_file(arrays | {"bias": self._bias}, folder / WEIGHTS_FILE)
        return {"labels": self._labels} | (self._scope.save(folder) if self._scope else {})

    def load(self, folder: Path, state: Record) -> None:
        from scipy.sparse import csr_array

        self._labels, arrays = state["labels"], load_file(folder / WEIGHTS_FILE)
        self._bias = arrays["bias"]
        if "weight" in arrays:
            self._weight = arrays["weight"]
        else:
            shape = len(arrays["indptr"]) - 1, len(self._labels)
            self._weight = csr_array(tuple(arrays[part] for part in _SPARSE_PARTS), shape)
            self._weight.check_format()  # SciPy's products trust the indices.
        self._scope = Scope.load(folder, state, self.schema.out_of_scope)
