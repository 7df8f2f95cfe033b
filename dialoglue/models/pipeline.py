"""An estimator with the steps around it: typing errors are corrected first, and the system's turn counts last."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from dialoglue.kinds import KINDS
from dialoglue.models.context import ContextModel
from dialoglue.models.estimator import Embeddings, Estimator
from dialoglue.models.in_scope import unit_rows
from dialoglue.models.options import Options
from dialoglue.models.recipes import Recipe
from dialoglue.models.saved import SavedModel
from dialoglue.models.spelling.corrector import Corrector
from dialoglue.models.spelling.counts import Counts
from dialoglue.splits import Stage
from dialoglue.support.errors import InputError, counted
from dialoglue.support.notices import warn
from dialoglue.support.requirements import require_extra
from dialoglue.types import Example, Record, Schema
from dialoglue.types.synonyms import with_learnt_synonyms, with_values


@dataclass
class Pipeline:
    name: str
    """The recipe's, for messages."""
    estimator: Estimator
    corrector: Corrector | None = None
    context: ContextModel | None = None

    @classmethod
    def around(cls, recipe: Recipe, estimator: Estimator, train: Sequence[Example], source: Self | None = None) -> Self:
        """Fit the steps to the rows that the estimator has just trained on. A source's words stay known."""
        pipeline = cls(recipe.name, estimator)
        if recipe.corrects_typos:
            earlier = source.corrector.counts if source and source.corrector else Counts()
            pipeline.corrector = Corrector.of(earlier, estimator).extended(train, estimator.schema)
        if estimator.schema.has_system:
            pipeline.context = ContextModel.fitted(estimator, train)
        return pipeline

    def __copy__(self) -> Self:
        return replace(self, estimator=copy(self.estimator))

    def predict(self, rows: Sequence[Example], top: int) -> list[Record]:
        """Predict the rows, and give their spans any canonical values."""
        predict, synonyms = partial(self._in_context, top=top), self.estimator.schema.synonyms
        predictions = self.corrector.predict(rows, predict) if self.corrector else predict(rows)
        return [with_values(one, row.text, synonyms) for row, one in zip(rows, predictions, strict=True)]

    def _in_context(self, rows: Sequence[Example], top: int) -> list[Record]:
        if self.context:
            return self.context.predict(self.estimator, rows, top, self._by_estimator)
        return self._by_estimator(_as_learnt(self.estimator, rows), top)

    def _by_estimator(self, rows: Sequence[Example], top: int) -> list[Record]:
        predictions = list(self.estimator.predict(rows, top)) if rows else []
        if len(predictions) != len(rows) or not all(isinstance(prediction, Mapping) for prediction in predictions):
            field = KINDS[self.estimator.schema.kind].target_field
            raise InputError(
                f"{self.name} must predict one record, such as {{{field!r}: ...}}, for each of "
                f"{counted(len(rows), 'example')}. It returned {len(predictions):,}: {predictions[:2]!r:.100}."
            )
        return predictions

    def advance(self, memory: Any, row: Example) -> tuple[Record, Any]:
        return self.estimator.advance(memory, self._corrected(row))

    def encode(self, rows: Sequence[Example]) -> Embeddings:
        """Give a unit vector of each row."""
        rows = list(map(self._corrected, rows))
        if (vectors := self.estimator.encode(_as_learnt(self.estimator, rows))) is None:
            raise InputError(
                f"This {self.name} model cannot encode texts as vectors. "
                "Train an intent model with the recipe `fast`, which can."
            )
        vectors = unit_rows(vectors)
        return self.context.with_turns(self.estimator, rows, vectors) if self.context else vectors

    def _corrected(self, row: Example) -> Example:
        return self.corrector.corrected(row) if self.corrector else row

    def add_examples(self, rows: Sequence[Example]) -> None:
        """Teach every step labelled rows, without training."""
        estimator = self.estimator
        if not estimator.add_examples(_as_learnt(estimator, rows)):
            raise self._needs_training("take new examples")
        if self.context:
            self.context = self.context.extended(estimator, rows)
        if self.corrector:
            self.corrector = self.corrector.extended(rows, KINDS[estimator.schema.kind].schema(rows))

    def remove_label(self, label: str) -> None:
        if not self.estimator.remove_label(label):
            raise self._needs_training("remove an intent")
        if self.context:
            self.context = self.context.without(label)

    def _needs_training(self, action: str) -> InputError:
        return InputError(
            f"This {self.name} model cannot {action} without training. "
            "That needs an encoder with the head `kernel` or `examples`: train `model='fast'`."
        )

    def save(self, folder: Path) -> Record:
        """Write each step's files, and return the state of them all."""
        state = self.estimator.save(folder) or {}
        if self.context:
            state = state | self.context.save(folder)
        if self.corrector:
            state = state | self.corrector.counts.save(folder)
        return state

    @classmethod
    def load(cls, recipe: Recipe, saved: SavedModel, folder: Path) -> Self:
        """Open what `save` wrote. The other steps first take their parts out of the state."""
        context, counts = ContextModel.load(folder, saved.state), Counts.load(folder, saved.state)
        opener = _open_packaged if saved.packaged else recipe.family.load
        estimator = opener(recipe.options, saved.schema, folder, saved.state)
        return cls(recipe.name, estimator, Corrector.of(counts, estimator) if counts else None, context)


def _open_packaged(options: Options, schema: Schema, folder: Path, state: Record) -> Estimator:
    require_extra("onnx", "A packaged model", "onnxruntime")
    from dialoglue.models.encoder.packaged import open_package

    return open_package(options, schema, folder, state)


def prepared(estimator: Estimator, stage: Stage, earlier: Schema | None = None) -> Stage:
    """Give the estimator its schema, and return the stage as it is to see it. `earlier` is that of its source."""
    stage = _with_turns_to_learn(estimator, stage, earlier)
    estimator.schema = with_learnt_synonyms(stage.schema, stage.train)
    return stage


def _with_turns_to_learn(estimator: Estimator, stage: Stage, earlier: Schema | None) -> Stage:
    """Note in the stage's schema that it has the system's turns, or else take off any that can teach nothing.

    One that is the same in every row, such as a chat's instructions, is no turn. The heads that mark text keep what
    they have learnt from a source, whose schema is `earlier`.
    """
    kind = KINDS[stage.schema.kind]
    if not kind.takes_system:
        return stage
    is_inherited = earlier is not None and earlier.has_system and kind.name != "intent"
    if is_inherited or len({row.system for row in stage.train}) > 1:
        return replace(stage, schema=replace(stage.schema, has_system=True))
    if not estimator.learns_system:
        return stage
    parts = stage.train, stage.validation, stage.unlabelled
    train, validation, unlabelled = ([row.without_system() for row in rows] for rows in parts)
    schema = replace(stage.schema, has_system=False)
    return replace(stage, train=train, validation=validation, unlabelled=unlabelled, schema=schema)


def _as_learnt(estimator: Estimator, rows: Sequence[Example]) -> Sequence[Example]:
    """Take the system's turns off the rows, with a warning, if the estimator has not learnt to use them."""
    schema = estimator.schema
    is_unable = estimator.learns_system and KINDS[schema.kind].takes_system and not schema.has_system
    if not (is_unable and any(row.system for row in rows)):
        return rows
    warn(
        "This model does not read `system`, since its training rows had no system turns, or all had the same turn. "
        "To use the system's turn before a text, train on rows that have a column `system`."
    )
    return [row.without_system() for row in rows]
