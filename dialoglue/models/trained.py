"""A model of any family as its user holds it: inputs, out-of-scope predictions and live dialogues."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

from dialoglue.data.inputs import as_examples, as_records, input_records, refuse_misspelt
from dialoglue.data.memory import Data, Labelled
from dialoglue.kinds import KINDS, Kind
from dialoglue.kinds.base import label_text
from dialoglue.kinds.parameters import with_calls
from dialoglue.leakage.encoders import history_of_encoder, mark_fine_tuned, seen_by_encoder
from dialoglue.leakage.seen import Seen, SeenTexts
from dialoglue.leakage.seen_rows import SEEN_KEY, trained_or_read
from dialoglue.models.card import without_paths
from dialoglue.models.confidence import Calibration, abstaining, apply_threshold, calibrate, for_blank_text
from dialoglue.models.estimator import ENCODER_FOLDER, Embeddings, Estimator
from dialoglue.models.hub import find_model, push
from dialoglue.models.pipeline import Pipeline, prepared
from dialoglue.models.recipes import Recipe, with_named_head
from dialoglue.models.saved import SavedModel, opening, saving
from dialoglue.models.wordings import wording_rows
from dialoglue.splits import Stage
from dialoglue.splits.history import History, TrainedOn, extended, read_history, write_history
from dialoglue.support.errors import InputError, expect, unknown
from dialoglue.support.files import StrPath, filling
from dialoglue.types import Example, Record, Schema
from dialoglue.types.choices import with_choices
from dialoglue.types.example import is_blank
from dialoglue.types.states import State

DEFAULT_RANKING = 5

Input = str | Example | Mapping[str, Any]


class TrainedModel:
    """What `fit` and `load` return.

    Attributes:
        schema: The labels and slots that it predicts.
        training: How training went, such as the learning curve.
    """

    def __init__(self, recipe: Recipe, pipeline: Pipeline, threshold: float | None = None) -> None:
        self.recipe, self.pipeline = recipe, pipeline
        self.threshold = threshold
        """The `in_scope` below which a text is out of scope, or in a model without that, the confidence."""
        self.calibration: Calibration | None = None
        self.seen = Seen()
        """The rows that it has trained or validated on, and those of its source or encoder."""
        self.history: History | None = None
        """The tasks and domains that it has trained on, if those are known."""
        self._memory: Any = None
        """Of the live dialogue. It is replaced and never changed, so a shallow copy follows a dialogue of its own."""

    @classmethod
    def fitted(cls, recipe: Recipe, stage: Stage, scratch: Path | None = None, start: Self | None = None) -> Self:
        """Train a new model, or one that goes on from `start` and uses it up. Without rows, it takes up the schema."""
        if not stage.train and not recipe.is_zero_shot:
            raise InputError("There are no training rows.")
        if not (stage.train or stage.schema.labels or stage.schema.slots) and recipe.is_fine_tuned:
            raise InputError("There are no training rows, and the schema names no intent and no slot.")
        if start is None:
            estimator = recipe.family.create(recipe.options, scratch)
            history = history_of_encoder(recipe.encoder_folder)
        else:
            estimator, history = start.estimator, start.history
        history = extended(history, stage.trained_on)
        stage = stage.without_domains()
        estimator.options, estimator.scratch = recipe.options, scratch
        estimator.fit(prepared(estimator, stage, start.schema if start else None))
        model = cls(recipe, Pipeline.around(recipe, estimator, stage.train, start.pipeline if start else None))
        model.history = history
        model.seen = seen_by_encoder(recipe.encoder_folder) if start is None else start.seen
        model._calibrate(stage)
        model.seen |= _seen_in(stage, recipe)
        return model

    @classmethod
    def fitted_together(cls, members: Sequence[tuple[Recipe, Stage]], seed: int, scratch: Path | None) -> list[Self]:
        """Train a multitask group jointly, and give a model for each task."""
        parts = [(recipe.family.create(recipe.options), stage.without_domains()) for recipe, stage in members]
        ready = [(estimator, prepared(estimator, stage)) for estimator, stage in parts]
        type(parts[0][0]).fit_together(ready, seed, scratch)
        models = []
        for (recipe, _), (estimator, stage) in zip(members, parts, strict=True):
            model = cls(recipe.with_options(estimator.options), Pipeline.around(recipe, estimator, stage.train))
            model.history = extended(
                history_of_encoder(recipe.encoder_folder), *(other.trained_on for _, other in members)
            )
            model.seen = seen_by_encoder(recipe.encoder_folder)
            model._calibrate(stage)
            for _, other in members:
                model.seen |= _seen_in(other, recipe)
                if other.schema.kind != stage.schema.kind:
                    model.seen |= Seen.of_text(SeenTexts.of(KINDS[other.schema.kind], other.train))
            models.append(model)
        return models

    def __repr__(self) -> str:
        return f"<Model {self.recipe.name}: {self.schema.kind}>"

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        twin.__dict__ |= self.__dict__ | {"pipeline": copy(self.pipeline)}
        return twin

    @property
    def estimator(self) -> Estimator:
        return self.pipeline.estimator

    @property
    def schema(self) -> Schema:
        return self.estimator.schema

    @property
    def training(self) -> Record:
        return self.estimator.training

    def fit(
        self,
        train: Sequence[Example],
        validation: Sequence[Example],
        *,
        schema: Schema,
        unlabelled: Sequence[Example] = (),
        seed: int = 0,
    ) -> None:
        """Train again, as the `Model` protocol has it. A fine-tuned encoder goes on from its weights."""
        self.recipe.check_trainable("This model")
        start = self if self.recipe.family.carries_over else None
        again = self.fitted(self.recipe, Stage(train, validation, unlabelled, schema, seed), start=start)
        self.__dict__ = again.__dict__

    def predict(
        self,
        examples: Input | Data,
        *,
        top: int = DEFAULT_RANKING,
        threshold: float | None = None,
        text_column: str | None = None,
    ) -> list[Record]:
        """Predict a record for each input, in order. An input that the model has trained on gets `seen_in_training`.

        Args:
            examples: Texts, records or examples, or one of them; or a data frame or a `Dataset`.
            top: The length of each ranking of labels.
            threshold: A prediction of lower confidence is marked `abstained`, and its label is None. For a model of
                intents and slots, the intent's confidence counts.
            text_column: The column that holds the texts, if its name is not a usual one.

        Examples:
            >>> dialoglue.fit("demo-intents", "tfidf").predict("Where can I park?")[0]["label"]
            'find_dock'
        """
        rows = self._examples(examples, text_column=text_column)
        predictions = with_calls(self._answers(rows, top, threshold), self.schema)
        seen = set(map(id, trained_or_read(KINDS[self.schema.kind], rows, self.seen)))
        return [one | {SEEN_KEY: True} if id(row) in seen else one for row, one in zip(rows, predictions, strict=True)]

    def predict_unmarked(
        self, examples: Iterable[Input], *, top: int = DEFAULT_RANKING, threshold: float | None = None
    ) -> list[Record]:
        """Predict without telling which rows were trained on, which a server's clients should not know."""
        return with_calls(self.predict_targets(examples, top=top, threshold=threshold), self.schema)

    def predict_targets(
        self, examples: Iterable[Input], *, top: int = DEFAULT_RANKING, threshold: float | None = None
    ) -> list[Record]:
        """Predict only what is scored."""
        return self._answers(self._read(as_records(examples, KINDS[self.schema.kind])), top, threshold)

    def _answers(self, rows: Sequence[Example], top: int, threshold: float | None) -> list[Record]:
        expect(Real, "a number", threshold=threshold, top=top)
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"`threshold=` is a confidence from 0 to 1, not {threshold}.")
        if top < 1:
            raise InputError(f"`top=` must be 1 or more, not {top}.")
        predictions = self.pipeline.predict(rows, top)
        if self.schema.is_bare and self.recipe.is_fine_tuned:
            predictions = [with_choices(one, row.text, self.schema) for row, one in zip(rows, predictions, strict=True)]
        if self.calibration is not None:
            predictions = list(map(self.calibration.applied, predictions))
        if self.threshold is not None and self.schema.out_of_scope is not None:
            predictions = [apply_threshold(one, self.threshold, self.schema.out_of_scope) for one in predictions]
        kind = KINDS[self.schema.kind]
        predictions = [
            for_blank_text(kind, prediction) if is_blank(row.text) else prediction
            for row, prediction in zip(rows, predictions, strict=True)
        ]
        predictions = abstaining(kind, predictions, threshold)
        return [kind.write(row) | dict(prediction) for row, prediction in zip(rows, predictions, strict=True)]

    def encode(self, texts: Input | Iterable[Input]) -> Embeddings:
        """Embed texts with the model, as an array with one unit vector for each text.

        Args:
            texts: Texts, records or examples, or one of them.

        Examples:
            >>> len(dialoglue.fit("demo-intents", "tfidf").encode(["Where can I park?", "My chain is broken"]))
            2
        """
        if not (rows := self._examples(texts)):
            raise InputError("There are no texts to encode.")
        return self.pipeline.encode(rows)

    def add_examples(
        self,
        examples: Input | Data = (),
        labels: Iterable[Any] | None = None,
        *,
        descriptions: Mapping[str, str] | None = None,
    ) -> None:
        """Add examples of new or known intents to an intent model, without training.

        Args:
            examples: Records with `text` and `label`, or any data that `fit` takes.
            labels: Their labels, if the examples are bare texts.
            descriptions: Descriptions of intents, by name. A description is enough to add a new intent.

        Examples:
            >>> model.add_examples([{"text": "I lost my helmet", "label": "lost_item"}])  # doctest: +SKIP
        """
        kind = self._intent_kind("take new examples")
        rows = self._examples(examples if labels is None else Labelled(examples, labels), labelled=True)
        described = _read_descriptions(descriptions or {}, kind)
        if not (added := [*rows, *wording_rows(replace(self.schema, descriptions=described), described)]):
            return
        self.pipeline.add_examples(added)
        known = tuple(sorted({*self.schema.labels, *kind.schema(added).labels}))
        schema = replace(self.schema, labels=known, descriptions={**self.schema.descriptions, **described})
        self._changed(schema, rows=len(rows), added=True)
        self.seen |= Seen(trained=SeenTexts.of(kind, rows))

    def remove_intent(self, label: str | int) -> None:
        """Make an intent model forget an intent and its examples, without training.

        Args:
            label: The intent, which the model then never predicts.

        Examples:
            >>> model.remove_intent("find_dock")  # doctest: +SKIP
        """
        self._intent_kind("remove an intent")
        if (label := str(label_text(label))) not in self.schema.labels:
            raise unknown("intent", label, self.schema.labels)
        if not {*(self.estimator.learnt_labels() or self.schema.labels)} - {label, self.schema.out_of_scope}:
            raise InputError(f"{label} is this model's last intent, and cannot be removed.")
        self.pipeline.remove_label(label)
        self._changed(self.schema.narrowed(set(self.schema.labels) - {label}, ()), rows=0, removed=label)
        if self.schema.out_of_scope is None:
            self.threshold = None

    def _intent_kind(self, action: str) -> Kind:
        if self.schema.kind != "intent":
            raise InputError(
                f"Only a model of the kind intent can {action}, and this one is of the kind {self.schema.kind}. "
                "Change its data, and train again."
            )
        return KINDS[self.schema.kind]

    def _changed(self, schema: Schema, **change: Any) -> None:
        """Take the schema that has other labels now, and record why."""
        self.estimator.schema = schema
        self.history = extended(self.history, TrainedOn(task=None, domains=(), **change))
        self.calibration = self.calibration and self.calibration.for_labels(len(schema.labels))

    def update(self, system: str, user: str, *, services: Sequence[str] | None = None) -> State:
        """Give a state tracker the next exchange of a live dialogue, and return the state after it.

        Args:
            system: What the system said, which is empty in the first exchange.
            user: What the user then said.
            services: In a schema-guided dialogue, the services that the exchange is about. The state then has only
                their slots.

        Examples:
            >>> dialoglue.fit("demo-state", "majority").update("", "I need a bike")
            {}
        """
        if not (kind := KINDS[self.schema.kind]).dialogues:
            raise InputError(f"update follows a dialogue's state, and this is a model for {kind.name}. Use predict.")
        (example,) = as_examples([{"system": system, "text": user, "services": services}], kind)
        prediction, self._memory = self.advance(self._memory, example)
        return dict(prediction[kind.target_field])

    def advance(self, memory: Any, example: Example) -> tuple[Record, Any]:
        """Predict a turn of a dialogue from the estimator's memory of it, and give the next memory."""
        return self.pipeline.advance(memory, example)

    def reset(self) -> None:
        """Make the next `update` the start of a new dialogue."""
        self._memory = None

    def save(self, folder: StrPath) -> None:
        """Write files that `dialoglue.load` opens without a network.

        Args:
            folder: The folder to write. A model that was saved there earlier is replaced, and other files are kept.

        Examples:
            >>> dialoglue.fit("demo-intents", "tfidf").save("my-model")
        """
        if not self.recipe.family.saves:
            raise InputError(
                f"{self.recipe.name} cannot be saved by dialoglue. "
                "To save it, register it as a dialoglue.ModelFamily that can save and load."
            )
        with saving(Path(folder)) as draft:
            with filling(draft):
                state = self.pipeline.save(draft)
            self.seen.write(draft)
            write_history(draft, self.history)
            for encoder in draft.rglob(ENCODER_FOLDER):
                mark_fine_tuned(encoder, self.seen)
            SavedModel(
                self.recipe.stored(), self.schema, self.threshold, state, self.calibration, self.estimator.is_packaged
            ).write(draft)

    def push_to_hub(
        self, name: str, *, private: bool = True, scores: Record | None = None, token: str | None = None
    ) -> str:
        """Put the model and a card on the Hugging Face Hub, for `load` to open, and return the commit's address.

        Args:
            name: A new repository as `owner/name`, or one with an earlier model, whose files and card are replaced.
            private: A public repository needs False. A model's files give away much of its training texts.
            scores: What `evaluate` returned for it, or one of the `runs` of `run`, to show on the card.
            token: One that may write there. The default is that of `hf auth login` or HF_TOKEN.

        Examples:
            >>> model.push_to_hub("my-lab/bike-intents")  # doctest: +SKIP
        """
        shared = copy(self)
        shared.recipe = without_paths(self.recipe)
        return push(shared.save, name, private=private, scores=scores, token=token)

    def _calibrate(self, stage: Stage) -> None:
        """Learn the calibration and the threshold, while `seen` has only what came before."""
        found = calibrate(self.recipe, self.estimator, stage, self.pipeline.predict, self.seen.trained)
        self.calibration, self.threshold = found

    def _examples(
        self, inputs: Input | Data, *, labelled: bool = False, text_column: str | None = None
    ) -> list[Example]:
        records = input_records(inputs, KINDS[self.schema.kind], text_column, labelled=labelled)
        return self._read(records, labelled=labelled)

    def _read(self, records: Sequence[Mapping[str, Any]], *, labelled: bool = False) -> list[Example]:
        if self.schema.has_system:
            refuse_misspelt(records, ["system"])
        return as_examples(records, KINDS[self.schema.kind], labelled=labelled)


def _read_descriptions(given: Mapping[str, str], kind: Kind) -> dict[str, str]:
    """Check a caller's descriptions, and spell their intents as those of rows are."""
    if not isinstance(given, Mapping) or not all(isinstance(words, str) for words in given.values()):
        raise InputError(f"The descriptions must be a dict with a text for each intent's name, not {given!r:.60}.")
    return {kind.read_target({"label": label_text(label)}, ""): words for label, words in given.items()}


def _seen_in(stage: Stage, recipe: Recipe) -> Seen:
    kind = KINDS[stage.schema.kind]
    seen = Seen(SeenTexts.of(kind, stage.train), SeenTexts.of(kind, stage.validation))
    unlabelled = SeenTexts.of(kind, stage.unlabelled)
    return seen | (Seen(trained=unlabelled) if recipe.self_trains else Seen.of_text(unlabelled))


def seen_by_model(folder: Path) -> Seen:
    """Read what a stored model has seen, without opening its weights."""
    return Seen.read(folder, folder / ENCODER_FOLDER)


def load(folder: StrPath, *, head: type | str | None = None) -> TrainedModel:
    """Open a stored model. That needs no data set, and no network unless the model is on the Hub.

    Args:
        folder: A run folder, one written by `package` or by a model's `save`, or a model on the Hugging Face Hub
            as `owner/name` or `owner/name@revision`.
        head: If the model has a head that you wrote, its class or "module:Class".

    Examples:
        >>> run = dialoglue.run("demo-intents", "tfidf")["runs"][0]
        >>> dialoglue.load(run["dir"]).schema.kind
        'intent'
    """
    expect(str | PathLike, "a path", folder=folder)
    path = find_model(Path(folder))
    saved = SavedModel.read(path)
    with opening(path):
        recipe = Recipe.from_stored(saved.recipe, saved.schema.kind)
        if not saved.packaged:
            recipe = with_named_head(recipe, head)
        model = TrainedModel(recipe, Pipeline.load(recipe, saved, path), saved.threshold)
    model.calibration, model.seen = saved.calibration, seen_by_model(path)
    model.history = read_history(path)
    return model
