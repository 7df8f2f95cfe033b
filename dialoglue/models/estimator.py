"""What a model family implements, and the ways from its logits to ranked labels."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dialoglue.kinds.intent import ranked_answer
from dialoglue.kinds.multilabel import label_set_prediction
from dialoglue.models.in_scope import HeldOut, Vectors
from dialoglue.splits import Stage
from dialoglue.support.errors import InputError
from dialoglue.types import Example, Record, Schema
from dialoglue.types.states import State

ENCODER_FOLDER = "encoder"
"""Where in its folder a model keeps its Hugging Face encoder, if it has one."""
Embeddings = NDArray[np.float32]


class Previous(NamedTuple):
    """What a tracker predicted for the turn before."""

    state: State
    intents: Mapping[str, str]
    """Each service's, in a schema-guided dialogue."""


class Estimator(ABC):
    """The base class of a family's models. Implement `fit` and `predict`, and `save` and `load` to store them.

    Args:
        options: An instance of the family's `Options` for the task's kind.
        scratch: A folder for checkpoints that survives an interrupted run, or None.

    Attributes:
        schema: The labels and slots to predict. It is set before `fit` and before `load`.
        training: Any JSON about the training, which a run stores after predicting. Reports plot its `curve`, a list of
            `{epoch, step, loss, validation}`.

    Examples:
        >>> class FirstLabel(dialoglue.Estimator):
        ...     def fit(self, stage):
        ...         pass
        ...
        ...     def predict(self, examples, top):
        ...         return [{"label": self.schema.labels[0]} for _ in examples]
    """

    schema: Schema
    is_packaged: ClassVar[bool] = False
    learns_system: ClassVar[bool] = False
    """Whether it can use the system's turn only if it has trained on some. If it has not, it is then given none."""

    def __init__(self, options: Any, scratch: Path | None = None) -> None:
        self.options, self.scratch = options, scratch
        self.training: Record = {}

    @abstractmethod
    def fit(self, stage: Stage) -> None:
        """Train on the stage.

        In a family with `carries_over`, a second call continues from the first, with the target's schema and options.
        """

    @abstractmethod
    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        """Give the predicted fields for each example, in order. `top` is the most labels that a `ranking` may have."""

    def save(self, folder: Path) -> Record:
        """Write any weights into the folder, and return the rest of the state as JSON."""
        return {}

    def load(self, folder: Path, state: Record) -> None:  # noqa: B027
        """Restore the model from what `save` wrote and returned."""

    def learnt_labels(self) -> Collection[str] | None:
        """Name the labels and slots that it can predict, if those may be fewer than the schema's."""
        return None

    def out_of_fold(self) -> Sequence[HeldOut]:
        """Score the rows that it was just fitted on as if they were new, where validation rows are few."""
        return ()

    def add_examples(self, examples: Sequence[Example]) -> bool:
        """Learn labelled examples without training, and say whether the model can."""
        return False

    def remove_label(self, label: str) -> bool:
        """Forget a label without training, and say whether the model can."""
        return False

    def encode(self, examples: Sequence[Example]) -> Embeddings | None:
        """Give a vector of each example's text, if the model has such vectors."""
        return None

    def text_vectors(self, examples: Sequence[Example]) -> Vectors | None:
        """Give the vectors that `in_scope` compares. With them, its intents can depend on the system's turn."""
        return None

    def advance(self, memory: Any, example: Example) -> tuple[Record, Any]:
        """Predict one turn of a live dialogue, and give what to remember. `memory` starts as None."""
        turns = [*(memory or ()), example]
        numbered = [
            Example(f"0:{turn}", row.text, {**row.context, "dialogue": "0", "turn": turn})
            for turn, row in enumerate(turns)
        ]
        return self.predict(numbered, 1)[-1], turns

    def memory_of(self, previous: Previous) -> Any:
        """Build the memory for `advance` from a dialogue's last prediction, so that `serve` can continue it."""
        raise InputError(
            "This model cannot continue a dialogue from its previous state alone. "
            "Give it all the turns of the dialogue."
        )

    @classmethod
    def fit_together(cls, members: Sequence[tuple[Self, Stage]], seed: int, scratch: Path | None) -> None:
        """Train one model for each of several tasks jointly. Only a family with `multitask` is asked to."""
        raise NotImplementedError


def rank_labels(logits: ArrayLike, labels: Sequence[str], top: int) -> list[Record]:
    scores = np.asarray(logits, dtype=np.float64)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    return [
        ranked_answer([(labels[index], round(float(row[index]), 6)) for index in indices])
        for row, indices in zip(probabilities, best, strict=True)
    ]


def choose_labels(logits: ArrayLike, labels: Sequence[str], top: int, threshold: float) -> list[Record]:
    """Choose each label whose probability reaches the threshold. A ranking has at least the chosen ones."""
    predictions = []
    for row in np.exp(-np.logaddexp(0, -np.asarray(logits, dtype=np.float64))).round(6):
        count = int((row >= threshold).sum())
        best = np.argsort(-row, kind="stable")[: max(top, count + 1)]
        predictions.append(label_set_prediction([(labels[index], float(row[index])) for index in best], count, top))
    return predictions
