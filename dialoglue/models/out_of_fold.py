"""The `in_scope` that training rows would have as new texts, which stands in for missing validation rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dialoglue.kinds import KINDS
from dialoglue.models.in_scope import Scope, Vectors, reference_rows
from dialoglue.splits import Stage
from dialoglue.support.notices import silenced
from dialoglue.types import Example, text_key
from dialoglue.types.example import is_blank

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
        if sum(kind.intent(row.target) not in (None, outside) for row in stage.validation) >= ENOUGH_ROWS:
            return cls()
        # A copy in another fold would make a text look familiar.
        distinct = list({text_key(row.text): row for row in stage.train if not is_blank(row.text)}.values())
        places, labels = reference_rows(distinct, stage.schema)
        if len(places) < 2:
            return cls()
        rows = [distinct[place] for place in places]
        with silenced():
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
