"""Intents and slots by a model each, for a head whose encoder makes poor vectors of whole texts."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from dialoglue.kinds.multilabel import with_spans_alone
from dialoglue.models.encoder.decoding.questions import ASKED_SLOTS
from dialoglue.models.encoder.decoding.spans import with_intent
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.models.estimator import Embeddings, Estimator
from dialoglue.models.families import ENCODER
from dialoglue.models.in_scope import HeldOut, Vectors
from dialoglue.models.recipes import Recipe, StoredRecipe, resolve_recipe
from dialoglue.splits import Stage
from dialoglue.types import Example, Record, Schema
from dialoglue.types.example import LabelSet
from dialoglue.types.spans import Frame

INTENTS_FOLDER = "intents"
_KEY = "intent_model"
"""In a model's saved state."""
Opener = Callable[[Any, Schema, Path, Record], Estimator]


class JointModel(Estimator):
    """The intent, or several, comes first. Where the schema lists their slots, only those are then looked for."""

    learns_system = True

    def __init__(self, options: Any, scratch: Path | None = None) -> None:
        super().__init__(options, scratch)
        self.slots: Any = None
        self.intents: Estimator | None = None

    @classmethod
    def of(cls, schema: Schema, slots: Estimator, intents: Estimator | None) -> Self:
        """Join two trained estimators."""
        joint = cls(slots.options)
        joint.schema, joint.slots, joint.intents = schema, slots, intents
        return joint

    @property
    def tokenizer(self) -> Tokenizer:
        return self.slots.tokenizer

    def fit(self, stage: Stage) -> None:
        """Go on training the slots' model. The intents' starts anew, so a source's rows would be lost on it."""
        slots = self.slots = self.slots or ENCODER.estimator_class(self.options)
        slots.options, slots.scratch, slots.schema = self.options, self.scratch, _of_slots(self.schema)
        train, validation = (list(map(with_spans_alone, rows)) for rows in (stage.train, stage.validation))
        slots.fit(replace(stage, train=train, validation=validation, schema=slots.schema))
        self.training, self.intents = slots.training, None
        if self.schema.labels:
            schema = _of_intents(self.schema)
            recipe = resolve_recipe(self.options.intent_recipe, schema.kind)
            self.intents = ENCODER.create(recipe.options, self.scratch and self.scratch / INTENTS_FOLDER)
            self.intents.schema = schema
            train, validation = (
                [] if stage.role == "source" else _with_intents_alone(rows) for rows in (stage.train, stage.validation)
            )
            self.intents.fit(replace(stage, train=train, validation=validation, schema=schema))

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        if self.intents is None:
            return self.slots.predict(examples, top)
        intents = self.intents.predict(examples, top)
        rows = [
            replace(row, context={**row.context, ASKED_SLOTS: self._slots_for(row, intent)})
            for row, intent in zip(examples, intents, strict=True)
        ]
        filled = self.slots.predict(rows, top)
        if self.schema.kind == "multilabel":  # Its confidence is that of the labels: each span has its own.
            return [intent | {"spans": slots["spans"]} for slots, intent in zip(filled, intents, strict=True)]
        return list(map(with_intent, filled, intents))

    def _slots_for(self, row: Example, intent: Record) -> list[str] | None:
        """List the predicted intent's slots and the requested ones, or give None for all.

        Where there were training rows, a later step may still change the intent by the system's turn.
        """
        if row.system and not self.schema.is_bare:
            return None
        return [*self.schema.slots_for(intent), *row.context.get("requested", ())]

    def out_of_fold(self) -> Sequence[HeldOut]:
        held_out = self.intents.out_of_fold() if self.intents and self.schema.kind == "slots" else ()
        return [one._replace(row=replace(one.row, target=Frame((), one.row.target))) for one in held_out]

    def learnt_labels(self) -> Collection[str] | None:
        return {*self.schema.labels, *self.slots.learnt_labels()}

    def encode(self, examples: Sequence[Example]) -> Embeddings | None:
        return self.intents.encode(examples) if self.intents else None

    def text_vectors(self, examples: Sequence[Example]) -> Vectors | None:
        return self.intents.text_vectors(examples) if self.intents else None

    def save(self, folder: Path) -> Record:
        state: Record = self.slots.save(folder)
        if self.intents is None:
            return state
        (folder / INTENTS_FOLDER).mkdir()
        recipe = Recipe(self.options.intent_recipe, ENCODER, self.intents.options).stored()
        return state | {_KEY: {"recipe": recipe.to_json(), "state": self.intents.save(folder / INTENTS_FOLDER)}}

    def load(self, folder: Path, state: Record) -> None:
        self.slots, self.intents = open_parts(_open_trained, self.options, self.schema, folder, state)


def open_parts(
    opener: Opener, options: Any, schema: Schema, folder: Path, state: Record
) -> tuple[Estimator, Estimator | None]:
    """Open the slots' estimator of a stored joint model, and the intents' if it has one."""
    stored = state.pop(_KEY, None)
    slots = opener(options, _of_slots(schema), folder, state)
    if stored is None:
        return slots, None
    schema = _of_intents(schema)
    recipe = Recipe.from_stored(StoredRecipe.model_validate(stored["recipe"]), schema.kind)
    return slots, opener(recipe.options, schema, folder / INTENTS_FOLDER, stored["state"])


def intent_encoder(state: Record) -> str | None:
    """Name the encoder of the intents' model, if this is the saved state of a joint model that has one."""
    return state[_KEY]["recipe"]["options"]["encoder"] if _KEY in state else None


def _open_trained(options: Any, schema: Schema, folder: Path, state: Record) -> Estimator:
    estimator = ENCODER.estimator_class(options)
    estimator.schema = schema
    estimator.load(folder, state)
    return estimator


def _of_slots(schema: Schema) -> Schema:
    return replace(schema, kind="slots", labels=(), descriptions={}, out_of_scope=None, metrics=())


def _of_intents(schema: Schema) -> Schema:
    kind = "intent" if schema.kind == "slots" else schema.kind
    return Schema(kind, schema.labels, out_of_scope=schema.out_of_scope, descriptions=schema.descriptions)


def _with_intents_alone(rows: Sequence[Example]) -> list[Example]:
    targets = (LabelSet(row.target.labels) if isinstance(row.target, LabelSet) else row.target.label for row in rows)
    return [replace(row, target=target) for row, target in zip(rows, targets, strict=True) if target is not None]
