"""Intents that depend on the system's turn, for any model that has vectors of texts.

The model reads the text alone, so no turn can drown a reply or make an off-topic one look familiar. Beside it, kernel
ridge regression compares a row with the training rows by the product of how alike their texts and their turns are:
"yes" counts most for the label that it had after the likest question. That has the say only near the training rows
which the turn helps to get right.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from dialoglue.kinds import KINDS
from dialoglue.kinds.intent import ranked_answer
from dialoglue.kinds.multilabel import label_set_prediction
from dialoglue.metrics.confidence import with_label_confidence
from dialoglue.models.estimator import Embeddings, Estimator
from dialoglue.models.in_scope import MOST_REFERENCES, Vectors, reference_rows, unit_rows
from dialoglue.models.kernel import centres_of, likeness, points_of
from dialoglue.types import Example, Record, text_key

CONTEXT_FILE = "context.safetensors"
_KEY = "context_labels"
"""In a model's saved state."""
_RIDGE = 0.02
_TEXT_ALONE = 0.05
"""What a like text counts after an unlike turn, where it counts 1 more after the same one."""
_USE_SHARE, _USE_RIDGE, _LEAST_USE = 0.6, 3.0, 0.05
"""Texts that go with the same labels are alike, as "yes" and "sure" are, and so are such turns. That makes this share
of their likeness. Below the least, what sets a text's labels apart from all others' is taken for chance."""
_WHOLE_TURN = 0.25
"""The weight of a turn beside that of its question."""
_SCALE = 12.0
"""From scores to logits."""
_NEAR = 30.0
"""A training row's weight among a text's neighbours is exp(this x their cosine)."""
_GAINS = 0.1, 0.25
"""The fall in the neighbours' squared error at which the turn begins to count, and that at which it counts in full."""
_LAST_CHARACTERS = 400
_SENTENCE = re.compile(r"\S.*?(?:[.!?\u061f]+(?=\s|$)|[\u3002\uff01\uff1f]+|$)", re.MULTILINE)
_QUESTION_MARKS = ("?", "\u061f", "\uff1f")
_SKETCH_WIDTH = 768
_LEAST_RANKED = 20
_ROWS_AT_ONCE = 1_000
Arrays = dict[str, NDArray[Any]]


class ContextModel:
    """The regression on some training rows. It is never changed, since copies of a model share it.

    Its arrays are `text_centre` and `turn_centre`, which are taken from all vectors, and with a row for each example:
    the points `texts` and `turns`; `wanted`, its labels; the regression's `coefficients`; `gains`, how much its turn
    helps; and `text_uses` and `turn_uses`, the coefficients that give the labels which a text or a turn goes with.
    """

    def __init__(self, labels: Sequence[str], arrays: Arrays) -> None:
        self._labels, self._arrays = list(labels), arrays
        # In single precision, the last digits of a text's scores would depend on the other texts in its batch.
        self._texts, self._turns = (arrays[name].astype(np.float64) for name in ("texts", "turns"))

    @classmethod
    def fitted(cls, estimator: Estimator, train: Sequence[Example]) -> Self | None:
        """Fit it to a trained estimator's rows, if they have intents and the estimator has vectors."""
        kind = KINDS[estimator.schema.kind]
        if not (intents := kind.intents) or not estimator.schema.labels:
            return None
        taught = (row for row in train if intents.are_taught(row.target))
        by_content = {(text_key(row.text), row.system, *intents.of(row.target)): row for row in taught}
        distinct = list(by_content.values())
        places, _ = reference_rows(distinct, estimator.schema)
        without_labels = [row for row in distinct if not intents.of(row.target)]
        rows = [distinct[place] for place in places] + without_labels[: MOST_REFERENCES // 10]
        turns = list(dict.fromkeys(row.system for row in rows if row.system))
        if not turns or estimator.text_vectors([Example("", turns[0])]) is None:
            return None
        centres = {
            "text_centre": _centre(_vectors(estimator, [row.text for row in rows])),
            "turn_centre": _centre(_turn_vectors(estimator, turns)),
        }
        nothing = {name: np.zeros((0, len(centres["text_centre"])), np.float16) for name in ("texts", "turns")}
        empty = cls([], centres | nothing | {"wanted": np.zeros((0, 0), bool)})
        return empty.extended(estimator, rows)

    def extended(self, estimator: Estimator, rows: Sequence[Example]) -> Self:
        """Fit it again with more examples."""
        intents, old = KINDS[estimator.schema.kind].intents, self._arrays
        assert intents
        given = [intents.of(row.target) for row in rows]
        labels = list(dict.fromkeys([*self._labels, *(label for own in given for label in own)]))
        earlier = np.pad(old["wanted"], ((0, 0), (0, len(labels) - len(self._labels))))
        examples = {
            "texts": np.vstack([old["texts"], self._text_points(estimator, rows)], dtype=np.float16),
            "turns": np.vstack([old["turns"], self._turn_points(estimator, rows)], dtype=np.float16),
            "wanted": np.vstack([earlier, [[label in own for label in labels] for own in given]]),
        }
        return type(self)(labels, old | examples | _solved(**examples))

    def without(self, label: str) -> Self:
        """Fit it again without a label's examples."""
        if label not in self._labels:
            return self
        column, old = self._labels.index(label), self._arrays
        examples = {name: old[name][~old["wanted"][:, column]] for name in ("texts", "turns", "wanted")}
        examples["wanted"] = np.delete(examples["wanted"], column, axis=1)
        return type(self)([other for other in self._labels if other != label], old | examples | _solved(**examples))

    def predict(
        self,
        estimator: Estimator,
        rows: Sequence[Example],
        top: int,
        by_estimator: Callable[[Sequence[Example], int], list[Record]],
    ) -> list[Record]:
        """Predict the rows as the estimator does, and revise the intents of those that depend on their turns."""
        revised: dict[int, Record] = {}
        places = [place for place, row in enumerate(rows) if row.system]
        for start in range(0, len(places), _ROWS_AT_ONCE):
            batch = np.array(places[start : start + _ROWS_AT_ONCE])
            texts = self._text_points(estimator, [rows[place] for place in batch])
            shares = self._shares(texts)
            batch, texts, shares = (part[shares > 0] for part in (batch, texts, shares))
            if not (replies := [rows[place] for place in batch]):
                continue
            kernel = _kernel(*self._with_uses(texts, self._turn_points(estimator, replies)), *self._examples)
            scores = kernel @ self._arrays["coefficients"].astype(np.float64)
            by_text = by_estimator(replies, max(top, _LEAST_RANKED))
            for place, one, own, share in zip(batch.tolist(), by_text, scores, shares.tolist(), strict=True):
                revised[place] = self._revised(estimator, one, own, share, top)
        others = iter(by_estimator([row for place, row in enumerate(rows) if place not in revised], top))
        return [revised[place] if place in revised else next(others) for place in range(len(rows))]

    def with_turns(self, estimator: Estimator, rows: Sequence[Example], vectors: Embeddings) -> Embeddings:
        """Add to each text's unit vector that of its turn, as far as its intent depends on that."""
        if not (places := [place for place, row in enumerate(rows) if row.system]):
            return vectors
        replies = [rows[place] for place in places]
        turns = unit_rows(estimator.encode([Example("", question_in(row.system)) for row in replies]))
        vectors[places] += self._shares(self._text_points(estimator, replies))[:, None] * turns
        return unit_rows(vectors)

    @cached_property
    def _examples(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return self._with_uses(self._texts, self._turns)

    def _with_uses(self, texts: NDArray[Any], turns: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return (
            _with_use(texts, self._texts, self._arrays["text_uses"]),
            _with_use(turns, self._turns, self._arrays["turn_uses"]),
        )

    def _shares(self, texts: NDArray[Any]) -> NDArray[np.float64]:
        """Give the share of each text's prediction that goes by the turn."""
        weights = np.exp(_NEAR * (texts @ self._texts.T - 1))
        return np.interp(weights @ self._arrays["gains"] / weights.sum(1), _GAINS, (0, 1))

    def _revised(
        self, estimator: Estimator, prediction: Record, scores: NDArray[Any], share: float, top: int
    ) -> Record:
        """Mix the regression's probabilities, by their share, into the estimator's ranking, and choose again."""
        is_set = estimator.schema.kind == "multilabel"
        if is_set:
            odds = np.exp(_SCALE * (scores - 0.5))
            own = odds / (1 + odds)
        else:
            odds = np.exp(_SCALE * (scores - scores.max()))
            own = odds / odds.sum()
        chances = defaultdict(float, zip(self._labels, (share * own).tolist(), strict=True))
        for entry in prediction["ranking"]:
            chances[entry["label"]] += (1 - share) * entry["score"]
        ranking = sorted(((label, round(chance, 6)) for label, chance in chances.items()), key=lambda pair: -pair[1])
        if is_set:
            count = sum(chance >= estimator.options.label_threshold for _, chance in ranking)
            return prediction | label_set_prediction(ranking, count, top)
        answer = ranked_answer(ranking[:top])
        return with_label_confidence(prediction, answer.pop("confidence")) | answer

    def _text_points(self, estimator: Estimator, rows: Sequence[Example]) -> NDArray[np.float64]:
        return _points(_vectors(estimator, [row.text for row in rows]), self._arrays["text_centre"])

    def _turn_points(self, estimator: Estimator, rows: Sequence[Example]) -> NDArray[np.float64]:
        """Give a point for each row's turn, which is all zeros where it has none."""
        points = np.zeros((len(rows), self._turns.shape[1]))
        if places := [place for place, row in enumerate(rows) if row.system]:
            vectors = _turn_vectors(estimator, [rows[place].system for place in places])
            points[places] = _points(vectors, self._arrays["turn_centre"])
        return points

    def save(self, folder: Path) -> Record:
        """Write the arrays, and return its part of the model's state."""
        save_file({name: np.ascontiguousarray(array) for name, array in self._arrays.items()}, folder / CONTEXT_FILE)
        return {_KEY: self._labels}

    @classmethod
    def load(cls, folder: Path, state: Record) -> Self | None:
        """Take its part out of the state, if it has one, and read the arrays."""
        labels = state.pop(_KEY, None)
        return None if labels is None else cls(labels, load_file(folder / CONTEXT_FILE))


def _solved(texts: NDArray[Any], turns: NDArray[Any], wanted: NDArray[Any]) -> Arrays:
    """Fit the regression, and find for each example how much its turn lowers its error when it is left out."""
    texts, turns = texts.astype(np.float32), turns.astype(np.float32)
    gains = _errors(likeness(texts, texts), wanted) - _errors(_kernel(texts, turns, texts, turns), wanted)
    # Where each label has one row, none is right when left out. But one text under several labels needs its turn.
    _, same_text = np.unique(texts, axis=0, return_inverse=True)
    labellings = np.unique(np.column_stack([same_text, wanted]), axis=0)[:, 0]
    gains[np.bincount(labellings)[same_text] > 1] = 1
    # An example's use has its own label in it, so the gains go without.
    text_uses, turn_uses = _uses(texts, wanted), _uses(turns, wanted)
    examples = _with_use(texts, texts, text_uses), _with_use(turns, turns, turn_uses)
    coefficients = _inverse(_kernel(*examples, *examples), _RIDGE) @ wanted
    return {"coefficients": coefficients, "gains": gains, "text_uses": text_uses, "turn_uses": turn_uses}


def _inverse(kernel: NDArray[Any], ridge: float) -> NDArray[Any]:
    from scipy.linalg import inv  # A packaged model starts without it.

    kernel[np.diag_indices_from(kernel)] += ridge
    return inv(kernel.T, overwrite_a=True, check_finite=False)  # Transposed, it is not copied.


def _errors(kernel: NDArray[Any], wanted: NDArray[Any]) -> NDArray[Any]:
    """Give each example's squared error by all the others, up to 1."""
    inverse = _inverse(kernel, _RIDGE)
    return np.square(inverse @ wanted / inverse.diagonal()[:, None]).sum(1).clip(max=1)


def _uses(points: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.float32]:
    """Fit the coefficients that say which labels a text, or a turn, goes with more than others do."""
    coefficients = np.zeros(wanted.shape, np.float32)
    if (given := points.any(1)).any():
        inverse = _inverse(likeness(points[given], points[given]), _USE_RIDGE)
        coefficients[given] = inverse @ (wanted[given] - wanted[given].mean(0, dtype=np.float32))
    return coefficients


def _with_use(points: NDArray[Any], examples: NDArray[Any], coefficients: NDArray[Any]) -> NDArray[Any]:
    """Join to each point the labels that it goes with. One that stands for no turn stays all zeros."""
    uses = (likeness(points, examples) @ coefficients) * points.any(1, keepdims=True)
    uses /= np.maximum(np.linalg.norm(uses, axis=1, keepdims=True), _LEAST_USE)
    return np.hstack([points * (1 - _USE_SHARE) ** 0.5, uses * _USE_SHARE**0.5])


def _kernel(texts: NDArray[Any], turns: NDArray[Any], other_texts: NDArray[Any], other_turns: NDArray[Any]) -> Any:
    """Compare rows with others. One without a turn is compared by its text, in full only with others like it."""
    by_turn, is_alone, is_other_alone = likeness(turns, other_turns), ~turns.any(1), ~other_turns.any(1)
    by_turn[is_alone], by_turn[:, is_other_alone] = 0, 0
    by_turn[np.ix_(is_alone, is_other_alone)] = 1
    by_turn += _TEXT_ALONE
    by_turn *= likeness(texts, other_texts)
    return by_turn


def question_in(turn: str) -> str:
    """Find what a reply answers: a turn's last question, or else its last sentence."""
    sentences = _SENTENCE.findall(turn[-_LAST_CHARACTERS:]) or [turn[:_LAST_CHARACTERS]]
    return next((one for one in reversed(sentences) if one.endswith(_QUESTION_MARKS)), sentences[-1])


def _turn_vectors(estimator: Estimator, turns: Sequence[str]) -> Vectors:
    """Add the vectors of each turn and of its question, which a long turn would otherwise drown."""
    vectors = _vectors(estimator, [*(turn[-_LAST_CHARACTERS:] for turn in turns), *map(question_in, turns)])
    halves = (np.split(unit_rows(part), 2) for part in vectors)
    return Vectors(*(_WHOLE_TURN * whole + question for whole, question in halves))


def _vectors(estimator: Estimator, texts: Sequence[str]) -> Vectors:
    """Give dense vectors, and compute each distinct text's once."""
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    vectors = estimator.text_vectors([Example("", text) for text in numbers])
    assert vectors
    if not isinstance(vectors.final, np.ndarray):
        vectors = Vectors(*np.hsplit(_sketch(vectors.final), 2))
    return vectors.at(np.array([numbers[text] for text in texts]))


def _sketch(matrix: Any) -> NDArray[np.float32]:
    """Add each column of a sparse matrix to a random one of a few, twice over. That nearly keeps the cosines."""
    from scipy.sparse import csr_array

    random, columns = np.random.RandomState(0), matrix.shape[1]  # Its numbers are the same in every NumPy.
    places = random.randint(_SKETCH_WIDTH, size=(columns, 2)) + np.array([0, _SKETCH_WIDTH])
    signs = random.choice(np.array([-1, 1], np.float32), 2 * columns)
    projection = csr_array((signs, places.ravel(), 2 * np.arange(columns + 1)), (columns, 2 * _SKETCH_WIDTH))
    return (matrix @ projection).toarray()


def _centre(vectors: Vectors) -> NDArray[np.float32]:
    """Find what the vectors have in common. Of a few, less is known to be common."""
    count = len(vectors.final)
    return np.hstack(centres_of(vectors)) * (count / (count + 1))


def _points(vectors: Vectors, centre: NDArray[Any]) -> NDArray[np.float64]:
    return points_of(vectors, Vectors(*np.split(centre, [vectors.final.shape[1]]))).astype(np.float64)
