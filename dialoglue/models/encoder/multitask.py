"""One encoder under a head for each of several tasks."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from torch import Tensor, nn

from dialoglue.examples import Schema
from dialoglue.models.base import Rows
from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.language.phases import with_language
from dialoglue.models.encoder.loop import Training
from dialoglue.models.encoder.model import EncoderModel
from dialoglue.models.encoder.phase import TASK, Phase
from dialoglue.models.encoder.plan import MixedPlan, derive_seed
from dialoglue.registry.recipes import Recipe


class Member(NamedTuple):
    recipe: Recipe
    schema: Schema
    rows: Rows


def fit_together(members: Sequence[Member], seed: int, scratch: Path | None) -> list[EncoderModel]:
    """Each head has its own kind's keys. The encoder and the optimizer have those of the task with most rows."""
    options = max(members, key=lambda member: len(member.rows.train)).recipe.options
    window = max(member.recipe.options.max_tokens for member in members)
    backbone = Backbone.open(options.encoder, window).for_training(options)
    models, tasks, texts = [], [], []
    for number, (recipe, schema, rows) in enumerate(members):
        models.append(model := EncoderModel(recipe.changed(max_tokens=window)))
        model.schema = schema
        tasks.append(model._start(backbone, rows, derive_seed(seed, TASK, number)))
        texts += model._texts(rows)
    # When to validate and stop goes with the number of epochs, which the longest plan sets.
    longest = max(tasks, key=lambda task: task.plan.epochs).plan.options
    options = options.model_copy(update=longest.model_dump(include={"validations", "patience"}))
    plan = MixedPlan(sum(task.plan.rows for task in tasks), options, seed, tuple(task.plan for task in tasks))
    epochs = with_language(_mixed(backbone, tasks, plan).epochs, backbone, options, texts, seed, pre=options.pre)
    training = Training(epochs, options.patience).run(scratch)
    for model, member in zip(models, members, strict=True):
        model.training = dict(training)
        model._network.settle()
        model._calibrate(member.rows.validation)
    return models


def _mixed(backbone: Backbone, tasks: Sequence[Phase], plan: MixedPlan) -> Phase:
    """Its validation score is the mean of the tasks' main metrics."""

    def loss(batch: Sequence[tuple[Phase, Any]], random: Random) -> Tensor:
        return batch[0][0].loss([item for _, item in batch], random)

    def validate() -> float:
        return fmean(task.validate() for task in tasks if task.validate)

    def begin() -> None:
        for task in tasks:
            task.begin()

    module = nn.ModuleDict({"backbone": backbone, "heads": nn.ModuleList(task.module for task in tasks)})
    items = [(task, task.items[row]) for task in tasks for row in range(task.plan.rows)]
    return Phase(TASK, module, plan, items, loss, validate if any(t.validate for t in tasks) else None, begin=begin)
