"""A classifier on fixed features, stored without pickle. On dense ones it predicts with NumPy alone."""

import warnings
from abc import abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from dialoglue.kinds import KINDS
from dialoglue.kinds.base import intent_of
from dialoglue.metrics.confidence import LABEL_CONFIDENCE
from dialoglue.models.estimator import Embeddings, Estimator, choose_labels, rank_labels
from dialoglue.models.in_scope import SPARSE_PARTS, Folds, HeldOut, Scope, Vectors, reference_rows
from dialoglue.models.kernel import COEFFICIENTS, KernelRidge, check_has_room
from dialoglue.models.wordings import wording_rows
from dialoglue.splits import Stage
from dialoglue.support.errors import InputError
from dialoglue.types import Example, Record

WEIGHTS_FILE = "linear.safetensors"
_MOST_LOGITS, _MOST_ROWS = 2**22, 2_000
"""In one batch of predictions."""
_MOST_ENCODED = 2**28
"""The numbers that `encode` gives at once."""


class LinearModel(Estimator):
    _weight: Any
    """Features x labels: dense, or where that would be too large, sparse by rows."""
    _kernel: KernelRidge | None = None
    """In place of the weights."""
    _folds = Folds()
    learns_system = True

    @abstractmethod
    def _vectors(self, examples: Sequence[Example]) -> Vectors:
        """Make each example's vectors, dense or sparse. The regression reads the final ones."""

    def fit(self, stage: Stage) -> None:
        kind = KINDS[self.schema.kind]
        train = [row for row in stage.train if kind.intents and kind.intents.are_taught(row.target)]
        self._labels = list(kind.schema([*train, *self._wordings(stage)]).labels)
        if not self._labels:
            raise InputError(
                "No training row has an intent, and this recipe predicts nothing else. Try `model='fast'`."
            )
        if len(self._labels) < 2 and not self.options.is_one_vs_rest:
            raise InputError(f"Every training row has the label {self._labels[0]!r}. This recipe needs two or more.")
        self._fit_rows(train, stage)

    def _wordings(self, stage: Stage) -> list[Example]:
        """Make rows of the described intents, and where the stage has no rows, of the others' names too."""
        return wording_rows(self.schema, () if stage.train else self.schema.labels)

    def _fit_rows(self, train: Sequence[Example], stage: Stage) -> None:
        from dialoglue.models.regression import fit_each_label, fit_each_label_sparsely

        train = [*train, *self._wordings(stage)]
        features = self._vectors(train).final
        if self.options.is_one_vs_rest:
            fit = fit_each_label_sparsely if self._is_too_large(features) else fit_each_label
            self._weight, self._bias = fit(features, train, self._labels, self.options.inverse_penalty)
        else:
            self._weight, self._bias = self._fit_one_label(features, train)
        rows, labels = reference_rows(train, self.schema)
        self._scope: Scope | None = Scope(Vectors(features[rows]), labels, self.schema.out_of_scope)
        self._folds = Folds.of(stage, lambda rows: Vectors(self._vectors(rows).final))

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

        from dialoglue.models.regression import fit_sparse_softmax

        numbering: dict[str | None, int] = {label: number for number, label in enumerate(self._labels)}
        numbers = np.array([numbering[intent_of(KINDS[self.schema.kind], example.target)] for example in train])
        if self._is_too_large(features):
            return fit_sparse_softmax(features, numbers, self.options.inverse_penalty)
        # With a weight for each n-gram and label, L-BFGS spends most of its time on its own history.
        solver = "lbfgs" if isinstance(features, np.ndarray) else "newton-cg"
        regression = LogisticRegression(C=self.options.inverse_penalty, solver=solver, max_iter=1000)
        with warnings.catch_warnings():  # With one text for each label, it suspects numbers and not classes.
            warnings.filterwarnings("ignore", "The number of unique classes")
            regression.fit(features, numbers)
        weight, bias = regression.coef_, regression.intercept_
        if len(self._labels) == 2:  # scikit-learn then keeps only the second label's logit.
            weight, bias = np.vstack([np.zeros_like(weight), weight]), np.hstack([0, bias])
        return np.ascontiguousarray(weight.T, np.float32), bias.astype(np.float32)

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        vectors, step = self._vectors(examples), min(max(_MOST_LOGITS // len(self._labels), 1), _MOST_ROWS)
        parts = (vectors.at(slice(start, start + step)) for start in range(0, len(examples), step))
        predictions = [prediction for part in parts for prediction in self._labelled(self._logits(part), top)]
        return self._scope.added_to(predictions, vectors) if self._scope else predictions

    def _logits(self, vectors: Vectors) -> Any:
        if self._kernel:
            return self._kernel.logits(vectors)
        if isinstance(vectors.final, np.ndarray):  # In single precision, a text's last digits depend on its batch.
            return vectors.final.astype(np.float64) @ self._weight + self._bias
        products = vectors.final @ self._weight
        return (products if isinstance(products, np.ndarray) else products.toarray()) + self._bias

    def _labelled(self, logits: Any, top: int) -> list[Record]:
        if self.options.is_one_vs_rest:
            return choose_labels(logits, self._labels, top, self.options.label_threshold)
        ranked = rank_labels(logits, self._labels, top)
        if self.schema.kind == "slots":
            return [{"spans": [], **one, LABEL_CONFIDENCE: one["confidence"]} for one in ranked]
        return ranked

    def text_vectors(self, examples: Sequence[Example]) -> Vectors:
        return self._vectors(examples)

    def encode(self, examples: Sequence[Example]) -> Embeddings:
        features = self._vectors(examples).final
        if isinstance(features, np.ndarray):
            return features
        if len(examples) > (most := _MOST_ENCODED // features.shape[1]):
            raise InputError(
                f"This model's vectors have {features.shape[1]:,} dimensions, so these would take too much memory. "
                f"Encode at most {most:,} texts at a time."
            )
        return features.toarray()

    def learnt_labels(self) -> Collection[str]:
        return self._labels

    def add_examples(self, examples: Sequence[Example]) -> bool:
        if not (self._kernel and self._scope):
            return False
        check_has_room(self._scope, len(examples))
        self._fit_kernel(self._scope.extended(self._vectors(examples), [row.target for row in examples]))
        return True

    def remove_label(self, label: str) -> bool:
        if not (self._kernel and self._scope):
            return False
        self._fit_kernel(self._scope.without(label))
        return True

    def _fit_kernel(self, scope: Scope) -> None:
        self._kernel = KernelRidge(scope, ridge=1 / self.options.inverse_penalty)
        self._scope, self._labels = scope, self._kernel.labels

    def save(self, folder: Path) -> Record:
        save_file(self._arrays(), folder / WEIGHTS_FILE)
        return {"labels": self._labels} | (self._scope.save(folder) if self._scope else {})

    def _arrays(self) -> dict[str, Any]:
        if self._kernel:
            return {COEFFICIENTS: self._kernel.coefficients}
        if isinstance(self._weight, np.ndarray):
            return {"weight": self._weight, "bias": self._bias}
        return {part: getattr(self._weight, part) for part in SPARSE_PARTS} | {"bias": self._bias}

    def load(self, folder: Path, state: Record) -> None:
        self._labels, self._scope = state["labels"], Scope.load(folder, state, self.schema.out_of_scope)
        self._take_arrays(load_file(folder / WEIGHTS_FILE))

    def take_classifier(self, other: "LinearModel") -> None:
        """Classify as another model does, whose vectors are the same."""
        self._labels, self._scope = other._labels, other._scope
        self._take_arrays(other._arrays())

    def _take_arrays(self, arrays: dict[str, Any]) -> None:
        if self._scope and COEFFICIENTS in arrays:
            self._kernel = KernelRidge(self._scope, arrays[COEFFICIENTS])
        elif "weight" in arrays:
            self._weight, self._bias = arrays["weight"], arrays["bias"]
        else:
            from scipy.sparse import csr_array

            self._bias = arrays["bias"]
            shape = len(arrays["indptr"]) - 1, len(self._labels)
            self._weight = csr_array(tuple(arrays[part] for part in SPARSE_PARTS), shape)
            self._weight.check_format()  # SciPy's products trust the indices.
