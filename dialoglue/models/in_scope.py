"""`in_scope`: how much a text is like anything that a model knows, from the vectors of its training texts.

Where validation rows are few, `Folds` gives the scores that training rows would have as new texts.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from dialoglue.kinds import KINDS, Kind
from dialoglue.kinds.base import intent_of
from dialoglue.splits import Stage
from dialoglue.types import Example, Record, Schema, text_key
from dialoglue.types.example import is_blank

SCOPE_FILE = "scope.safetensors"
_KEY = "scope"
"""In an estimator's saved state."""
MOST_REFERENCES = 4_000
_ROWS_AT_ONCE = 1_000
_TINY = 1e-12
SPARSE_PARTS = "data", "indices", "indptr"


class Vectors(NamedTuple):
    """A row for each text."""

    final: Any
    """What the model classifies: dense, or a SciPy sparse matrix."""
    middle: Any = None
    """From an encoder's middle layer. Fine-tuning draws every text towards some label, but hardly moves that layer."""

    def at(self, rows: int | slice | NDArray[Any]) -> "Vectors":
        return Vectors(*(None if part is None else part[rows] for part in self))


def reference_rows(train: Sequence[Example], schema: Schema) -> tuple[list[int], list[str]]:
    """Choose rows to keep, with their labels: rare labels whole, and of the others an equal number, evenly spaced."""
    labels, members = [topic_of(KINDS[schema.kind], row.target) for row in train], defaultdict(list)
    for row, label in enumerate(labels):
        if label is not None:
            members[label].append(row)
    kept: list[int] = []
    for done, rows in enumerate(sorted(members.values(), key=len)):
        count = min(len(rows), max(1, (MOST_REFERENCES - len(kept)) // (len(members) - done)))
        kept += [rows[place * len(rows) // count] for place in range(count)]
    return sorted(kept), [str(labels[row]) for row in sorted(kept)]


def topic_of(kind: Kind, target: Any) -> str | None:
    """Name the group of texts that a row is in when `in_scope` is measured. A row without an intent is in none."""
    return min(kind.intents.of(target), default=None) if kind.intents else None


class Scope:
    """A text's likeness to a label is the mean of its cosines to the label's nearest example, to the mean of its
    examples, and to its nearest example in the middle layer. `in_scope` is the likeness to the likest label.

    Fine-tuning draws every text towards some label, but moves the middle layer less. That layer thus stands in for a
    second, frozen encoder, and costs no second pass. It helps with off-topic traffic, and not with an unknown intent
    that is close to a known one.
    """

    def __init__(self, references: Vectors, labels: Sequence[str], out_of_scope: str | None) -> None:
        order = np.argsort(labels, kind="stable")
        self._labels, self.out_of_scope = [labels[row] for row in order], out_of_scope
        # Rounded as they are stored, so that a loaded model predicts the same.
        self._stored = Vectors(*(None if part is None else _compact(part) for part in references.at(order)))
        self._names, self._starts = np.unique(self._labels, return_index=True)
        self._is_outside = np.array([name == out_of_scope for name in self._names])
        self._final = unit_rows(self._stored.final)
        self._members = [slice(*ends) for ends in pairwise([*self._starts, len(order)])]
        self._centroids = unit_rows(_sums(self._final, self._starts))
        if self._stored.middle is not None:
            # Most of a middle layer's state is the same for every text.
            self._centre = self._stored.middle.mean(0, dtype=np.float32)
            self._middle = unit_rows(self._stored.middle - self._centre)

    @property
    def references(self) -> tuple[Vectors, list[str]]:
        """Give the examples that it compares texts with, and their labels."""
        return self._stored, self._labels

    @property
    def intents(self) -> list[str]:
        """List the labels that are in scope."""
        return self._names[~self._is_outside].tolist()

    def added_to(self, predictions: Sequence[Record], vectors: Vectors) -> list[Record]:
        parts = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(predictions), _ROWS_AT_ONCE))
        scores = (round(score, 6) for rows in parts for score in self._scores(vectors.at(rows)).tolist())
        return [prediction | {"in_scope": score} for prediction, score in zip(predictions, scores, strict=True)]

    def likest(self, vectors: Vectors) -> list[str]:
        """Give the label that each text is most like."""
        return self._names[self._compared(vectors)[1].argmax(1)].tolist()

    def spread(self) -> float:
        """Measure how far apart the labels are: 1 less the mean likeness of an example to the other labels."""
        if len(self._names) < 2:
            return 1.0
        sample = slice(None, None, math.ceil(len(self._labels) / _ROWS_AT_ONCE))
        is_other = np.array(self._labels[sample])[:, None] != self._names
        return max(1 - float(self._compared(self._stored.at(sample))[1][is_other].mean()), _TINY)

    def _compared(self, vectors: Vectors) -> tuple[Vectors, NDArray[Any]]:
        """Give the texts' unit vectors, and their likeness to each label."""
        final, middle = unit_rows(vectors.final), None
        cosines = [self._nearest(final, self._final), _products(final, self._centroids)]
        if self._stored.middle is not None:
            middle = unit_rows(vectors.middle - self._centre)
            cosines.append(self._nearest(middle, self._middle))
        return Vectors(final, middle), np.mean(cosines, axis=0)

    def _scores(self, vectors: Vectors) -> NDArray[Any]:
        (final, middle), likeness = self._compared(vectors)
        best = []
        for part in (~self._is_outside, self._is_outside):
            if not isinstance(final, np.ndarray) or not part.any():
                best.append(likeness[:, part].max(1, initial=0))
            else:
                likest = np.where(part, likeness, -np.inf).argmax(1)
                middles = repeat(None) if middle is None else middle
                best.append(np.array(list(map(self._likeness, final, middles, likest))).clip(min=0))
        inside, outside = best
        # Off-topic examples, if there are any, count against a text that is more like them.
        return np.clip(inside - np.maximum(outside - inside, 0), 0, 1)

    def _likeness(self, final: NDArray[Any], middle: NDArray[Any] | None, label: int) -> float:
        """Compute one text's likeness again, since the last digits of a matrix product depend on the other texts."""
        rows = self._members[label]
        total = (self._final[rows] @ final).max() + self._centroids[label] @ final
        return total / 2 if middle is None else (total + (self._middle[rows] @ middle).max()) / 3

    def _nearest(self, texts: Any, references: Any) -> NDArray[Any]:
        return np.maximum.reduceat(_products(texts, references), self._starts, axis=1)

    def extended(self, vectors: Vectors, labels: Sequence[str]) -> Self:
        joined = Vectors(*map(np.concatenate, zip(self._stored, vectors, strict=True)))
        return type(self)(joined, [*self._labels, *labels], self.out_of_scope)

    def without(self, label: str) -> Self:
        kept = np.flatnonzero(np.array(self._labels) != label)
        outside = None if label == self.out_of_scope else self.out_of_scope
        return type(self)(self._stored.at(kept), [self._labels[row] for row in kept], outside)

    def save(self, folder: Path) -> Record:
        """Write the vectors, and return its part of the estimator's state."""
        final, middle = self._stored
        arrays = {"final": final} if isinstance(final, np.ndarray) else {p: getattr(final, p) for p in SPARSE_PARTS}
        save_file(arrays | ({} if middle is None else {"middle": middle}), folder / SCOPE_FILE)
        names, counts = np.unique(self._labels, return_counts=True)
        return {_KEY: {"rows": dict(zip(names.tolist(), counts.tolist(), strict=True)), "width": final.shape[1]}}

    @classmethod
    def load(cls, folder: Path, state: Record, out_of_scope: str | None) -> Self | None:
        """Take its part out of the state, and read the vectors. A model may have none, as one without intents."""
        if (stored := state.pop(_KEY, None)) is None:
            return None
        labels = [label for label, count in stored["rows"].items() for _ in range(count)]
        arrays, shape = load_file(folder / SCOPE_FILE), (len(labels), stored["width"])
        final = arrays["final"] if "final" in arrays else _sparse(tuple(arrays[p] for p in SPARSE_PARTS), shape)
        if final.shape != shape:
            raise ValueError(f"{SCOPE_FILE} belongs to another model")
        return cls(Vectors(final, arrays.get("middle")), labels, out_of_scope)


def _sparse(parts: tuple[Any, ...], shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array  # A packaged model starts without it.

    return csr_array(parts, shape)


def _sums(rows: Any, starts: NDArray[Any]) -> Any:
    """Add up each run of rows."""
    if isinstance(rows, np.ndarray):
        return np.add.reduceat(rows, starts)
    count = rows.shape[0]
    return _sparse((np.ones(count, np.float32), np.arange(count), [*starts, count]), (len(starts), count)) @ rows


def _compact(matrix: Any) -> Any:
    return np.ascontiguousarray(matrix, np.float16) if isinstance(matrix, np.ndarray) else matrix


def _products(texts: Any, references: Any) -> NDArray[Any]:
    if isinstance(texts, np.ndarray):
        return texts @ references.T
    from sklearn.utils.extmath import safe_sparse_dot

    return safe_sparse_dot(texts, references.T.tocsr(), dense_output=True)  # Nearly all pairs share some n-gram.


def unit_rows(matrix: Any) -> Any:
    if not isinstance(matrix, np.ndarray):
        from sklearn.preprocessing import normalize

        return normalize(matrix)
    matrix = matrix.astype(np.float32)
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), _TINY)


ENOUGH_ROWS = 300
"""Validation rows in scope, of which a threshold may then reject three."""
_FOLDS = 20
_HARMLESS_SPREADING = 1.3
"""Fine-tuning takes a sentence encoder's labels up to this much further apart, and leaves the lowest scores of new
texts where they were. Beyond that, as with BERT or E5, those scores fall too."""


class HeldOut(NamedTuple):
    """What a model makes of a row in scope that it has not trained on."""

    row: Example
    in_scope: float
    is_right: bool


@dataclass(frozen=True)
class Folds:
    """Each training row, compared with the rows of the other folds. No model is trained for it."""

    rows: Sequence[HeldOut] = ()
    spread: float = 1.0
    """That of the labels, in the vectors that were compared."""

    @classmethod
    def of(cls, stage: Stage, embed: Callable[[Sequence[Example]], Vectors]) -> Self:
        """Score the training rows, if the stage has a threshold to choose and few validation rows to choose it by.

        `embed` must not have learnt their labels. Fine-tuning draws them together, and new texts much less.
        """
        kind, outside = KINDS[stage.schema.kind], stage.schema.out_of_scope
        if outside is None or not stage.validation:
            return cls()
        if sum(intent_of(kind, row.target) not in (None, outside) for row in stage.validation) >= ENOUGH_ROWS:
            return cls()
        # A copy in another fold would make a text look familiar.
        distinct = list({text_key(row.text): row for row in stage.train if not is_blank(row.text)}.values())
        places, labels = reference_rows(distinct, stage.schema)
        if len(places) < 2:
            return cls()
        rows = [distinct[place] for place in places]
        vectors = embed(rows)
        uses, found = Counter(labels), []
        by_label = np.argsort(labels, kind="stable")
        for fold in range(min(_FOLDS, len(rows))):
            held = by_label[fold::_FOLDS]
            for place, score, likest in zip(held, *_compared(vectors, labels, held, outside), strict=True):
                # Without its only row, a label would be unknown.
                if labels[place] != outside and uses[labels[place]] > 1:
                    found.append(HeldOut(rows[place], score, likest == labels[place]))
        return cls(found, Scope(vectors, labels, outside).spread())

    def after_tuning(self, scope: Scope | None) -> list[HeldOut]:
        """Put the scores on the scale of the fine-tuned encoder's `scope`."""
        if not self.rows or scope is None:
            return []
        stretch = max(scope.spread() / (self.spread * _HARMLESS_SPREADING), 1)
        return [one._replace(in_scope=round(max(1 - stretch * (1 - one.in_scope), 0), 6)) for one in self.rows]


def _compared(
    vectors: Vectors, labels: Sequence[str], held: NDArray[Any], out_of_scope: str | None
) -> tuple[list[float], list[str]]:
    """Give the `in_scope` and the likest label of the held rows, by all the others."""
    others = np.setdiff1d(np.arange(len(labels)), held)
    known, texts = vectors.at(others), vectors.at(held)
    if not isinstance(texts.final, np.ndarray):
        # The n-grams that only these rows have would not be in the vocabulary.
        texts = Vectors(texts.final.multiply(known.final.sum(0) > 0).tocsr())
    scope = Scope(known, [labels[place] for place in others], out_of_scope)
    return [one["in_scope"] for one in scope.added_to([{}] * len(held), texts)], scope.likest(texts)
