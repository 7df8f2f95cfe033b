"""A fine-tuned encoder as an estimator."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, Self, cast

import torch
from safetensors.torch import load_file, save_file

from dialoglue.kinds import KINDS, leading_metric
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.coverage import warn_of_unread
from dialoglue.models.encoder.hardware import choose_device
from dialoglue.models.encoder.heads.base import Network
from dialoglue.models.encoder.heads.table import network_of
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.models.encoder.training.language import texts_of, with_language
from dialoglue.models.encoder.training.loop import Training
from dialoglue.models.encoder.training.multitask import joint_training
from dialoglue.models.encoder.training.plan import TASK, Phase, Plan, WeightedPlan, derive_seed
from dialoglue.models.encoder.training.self_training import SelfTraining
from dialoglue.models.estimator import ENCODER_FOLDER, Embeddings, Estimator, Previous
from dialoglue.models.in_scope import Folds, HeldOut, Scope, Vectors
from dialoglue.models.wordings import scope_of, wording_rows
from dialoglue.splits import Stage
from dialoglue.splits.sampling import about_so_many, favouring_rare
from dialoglue.support import processes
from dialoglue.support.notices import warn
from dialoglue.types import Example, Record

HEAD_FILE = "head.safetensors"


class EncoderModel(Estimator):
    network: Network[Any]
    _folds = Folds()
    learns_system = True

    @property
    def tokenizer(self) -> Tokenizer:
        return self.network.backbone.tokenizer

    def fit(self, stage: Stage) -> None:
        self.options = options = self.options.for_rows(len(stage.train))
        texts, stage = texts_of(stage), self._within_steps(stage)
        earlier = getattr(self, "network", None)
        backbone = Backbone.open(options.encoder, options.max_tokens) if earlier is None else earlier.backbone
        task = self.start(backbone.for_training(options), stage, stage.seed)
        self._warn_of_training(stage, task)
        self._folds = Folds.of(stage, self.network.scope_vectors)
        epochs, pre = task.epochs if stage.train else [], options.pre and earlier is None
        epochs = with_language(epochs, backbone, options, texts, stage.seed, pre=pre)
        self.training = {"steps": 0, "curve": []}
        if epochs:
            self.training = Training(epochs, options.patience).run(self.scratch, is_continued=options.self_trains)
        if not stage.train:
            task.begin()  # Pretraining may have moved the encoder.
        self.finish(stage)
        if options.self_trains:
            SelfTraining(self, stage).run()
        self.training |= self.network.choose_thresholds(stage)
        self.network.end_training()

    @classmethod
    def fit_together(cls, members: Sequence[tuple[Self, Stage]], seed: int, scratch: Path | None) -> None:
        """Train one encoder under a head for each task.

        Each head has its kind's options. The encoder and the optimizer have those of the task with most rows,
        among those that freeze the fewest layers.
        """
        leader, _ = min(members, key=lambda member: (_frozen_rank(member[0].options), -len(member[1].train)))
        options = leader.options
        window = max(model.options.max_tokens for model, _ in members)
        backbone, tasks = Backbone.open(options.encoder, window).for_training(options), []
        for number, (model, stage) in enumerate(members):
            model.options = model.options.model_copy(update={"max_tokens": window})
            tasks.append(model.start(backbone, stage, derive_seed(seed, TASK, number)))
            model._warn_of_training(stage, tasks[-1])
            model._folds = Folds.of(stage, model.network.scope_vectors)
        texts = [text for _, stage in members for text in texts_of(stage)]
        training = joint_training(backbone, tasks, options, texts, seed).run(scratch)
        for model, stage in members:
            model.training = dict(training)
            model.finish(stage)
            model.training |= model.network.choose_thresholds(stage)
            model.network.end_training()

    def _within_steps(self, stage: Stage) -> Stage:
        """Choose the rows of a source that has more than its steps can take, for intents, slots, trees or services.

        The others then need not be read, and where rows stand alone, the steps go less to what nearly every one shows.
        """
        kind, count = KINDS[self.schema.kind], self.options.max_steps * self.options.batch_size
        if stage.role != "source" or not 0 < count < len(stage.train):
            return stage
        if kind.name == "state" and self.schema.services:
            return replace(stage, train=about_so_many(kind, stage.train, count))
        if kind.name in ("intent", "slots", "parse"):
            return replace(stage, train=favouring_rare(kind, stage.train, count, stage.seed))
        return stage

    def finish(self, stage: Stage) -> None:
        """Take the training texts' vectors, and the descriptions'. An intent without examples is known by its name."""
        self.network.refresh()
        kind, schema = KINDS[self.schema.kind], self.schema
        named = set(schema.labels)
        if not (self.network.predicts_from_scope and self.options.label_names):
            named -= {*kind.schema(stage.train).labels}
        if scope := scope_of(stage.train, schema, named, self.network.scope_vectors):
            self.network.take_scope(scope)

    def start(self, backbone: Backbone, stage: Stage, seed: int, *, inventory_rows: Sequence[Example] = ()) -> Phase:
        """Put a head on the encoder, which goes on from any earlier one. Returns the training that it needs.

        The head takes its labels and values from the `inventory_rows` if there are any, and else from the stage's.
        """
        options, earlier = self.options, getattr(self, "network", None)
        head = network_of(options)
        train: Sequence[Example] = [*self._wordings(head, stage), *stage.train]
        inventory = head.inventory_of(inventory_rows or train, self.schema)
        if earlier is not None:
            train, inventory = earlier.hand_over(train, inventory, self.schema)
        torch.manual_seed(derive_seed(seed, "head"))
        self.network = network = head(backbone, options, inventory).to(choose_device()).eval()
        if earlier is not None:
            network.inherit(earlier)
        network.lookups = self.schema.lookups
        items = network.training_items(train)
        initialise = partial(network.initialise, items)
        initialise()
        if options.loss and stage.train:  # A faulty one is refused before any pretraining.
            network.loss(items[-options.batch_size :], Random(seed))
        plan = self.plan_for(items, seed)
        return Phase(TASK, network, plan, items, network.loss, self._validator(stage), begin=initialise)

    def _wordings(self, head: type[Network[Any]], stage: Stage) -> list[Example]:
        """Make the rows that come before the stage's: the intents' descriptions, and their names if wanted."""
        schema = replace(self.schema, descriptions={}) if head.reads_descriptions else self.schema
        if getattr(self.options, "label_names", False) or (schema.kind == "intent" and not stage.train):
            return wording_rows(schema, {*schema.labels, *KINDS[schema.kind].schema(stage.train).labels})
        return wording_rows(schema)

    def plan_for(self, items: Sequence[Any], seed: int) -> Plan:
        emphasis = getattr(self.options, "value_emphasis", 0)
        if emphasis and any(values := list(map(self.network.count_values, items))):
            return WeightedPlan(len(items), self.options, seed, values, emphasis)
        return Plan(len(items), self.options, seed)

    def _warn_of_training(self, stage: Stage, task: Phase) -> None:
        for warning in self.network.training_warnings(stage.train, cast(list[Any], task.items)):
            warn(warning)

    def _checked_items(self, examples: Sequence[Example]) -> list[Any]:
        """Tokenise the examples, and warn of what they lose by it."""
        items = self.network.items(examples)
        for warning in self.network.warnings(examples, items):
            warn(warning)
        return items

    def _validator(self, stage: Stage) -> Callable[[], float] | None:
        """Make the function that scores the weights during training, if that chooses among them."""
        validation = stage.validation
        if not (validation and self.options.chooses_by_validation):
            return None
        if most := self.options.max_validation_rows:
            validation = about_so_many(KINDS[self.schema.kind], validation, most)
        items = self._checked_items([example.without_answers() for example in validation])

        def validate() -> float:
            if self.network.predicts_from_scope:
                self.finish(stage)
            else:
                self.network.refresh()
            return self.score(validation, self.predict_items(items, validation, 1))

        return validate

    def score(self, gold: Sequence[Example], predictions: Sequence[Record]) -> float:
        """Compute the main metric."""
        kind = KINDS[self.schema.kind]
        return kind.compare(gold, predictions, self.schema).metrics[leading_metric(self.schema)]

    def predict_items(self, items: Sequence[Any], examples: Sequence[Example], top: int) -> list[Record]:
        units = list(map(KINDS[self.schema.kind].unit, examples))
        return processes.share_out(lambda part: self.network.predict(part, top), items, units)

    def predict(self, examples: Sequence[Example], top: int) -> list[Record]:
        """Predict in fp32 on every device, so that a copied model gives the same predictions wherever it runs."""
        warn_of_unread(self.tokenizer, examples)
        return self.predict_items(self._checked_items(examples), examples, top)

    def out_of_fold(self) -> Sequence[HeldOut]:
        return self._folds.after_tuning(self.network.scope)

    def learnt_labels(self) -> Collection[str] | None:
        return self.network.learnt_labels()

    def add_examples(self, examples: Sequence[Example]) -> bool:
        return self.network.add_examples(examples)

    def remove_label(self, label: str) -> bool:
        return self.network.remove_label(label)

    def text_vectors(self, examples: Sequence[Example]) -> Vectors | None:
        return self.network.scope_vectors(examples) if self.network.scope else None

    def encode(self, examples: Sequence[Example]) -> Embeddings:
        warn_of_unread(self.tokenizer, examples)
        if self.network.scope:
            return self.network.scope_vectors(examples).final
        return self.network.backbone.embed(self.tokenizer.sequences([row.text for row in examples])).cpu().numpy()

    def advance(self, memory: Any, example: Example) -> tuple[Record, Any]:
        return self.network.advance(memory, example)

    def memory_of(self, previous: Previous) -> Any:
        return self.network.memory_of(previous)

    def save(self, folder: Path) -> Record:
        self.network.backbone.save(folder / ENCODER_FOLDER)
        save_file(
            {name: value.cpu().contiguous() for name, value in self.network.head_state().items()}, folder / HEAD_FILE
        )
        return self.network.inventory | (self.network.scope.save(folder) if self.network.scope else {})

    def load(self, folder: Path, state: Record) -> None:
        options = self.options
        stored = load_file(folder / HEAD_FILE)
        backbone = Backbone.open(folder / ENCODER_FOLDER, options.max_tokens, is_stored=True)
        scope = Scope.load(folder, state, self.schema.out_of_scope)
        self.network = network_of(options)(backbone, options, state)
        self.network.scope = scope
        self.network.load_head(stored)
        self.network.to(choose_device()).eval()


def _frozen_rank(options: Any) -> tuple[bool, float]:
    """Order options by how much they freeze. A share is for tuning only the top, so it comes after any number."""
    return 0 < options.frozen_layers < 1, options.frozen_layers
