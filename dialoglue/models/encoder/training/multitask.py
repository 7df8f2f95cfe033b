"""One encoder under a head for each of several tasks."""

from collections.abc import Sequence
from random import Random
from statistics import fmean
from typing import Any

from torch import Tensor, nn

from dialoglue.models.encoder.backbone import Backbone
from dialoglue.models.encoder.options import EncoderOptions
from dialoglue.models.encoder.training.language import with_language
from dialoglue.models.encoder.training.loop import Training
from dialoglue.models.encoder.training.plan import TASK, MixedPlan, Phase


def joint_training(
    backbone: Backbone, tasks: Sequence[Phase], options: EncoderOptions, texts: Sequence[Sequence[str]], seed: int
) -> Training:
    # When to validate and stop goes with the number of epochs, which the longest plan sets.
    longest = max(tasks, key=lambda task: task.plan.epochs).plan.options
    options = options.model_copy(update=longest.model_dump(include={"validations", "patience"}))
    plan = MixedPlan(sum(task.plan.rows for task in tasks), options, seed, tuple(task.plan for task in tasks))
    epochs = with_language(_mixed(backbone, tasks, plan).epochs, backbone, options, texts, seed, pre=options.pre)
    return Training(epochs, options.patience)


def _mixed(backbone: Backbone, tasks: Sequence[Phase], plan: MixedPlan) -> Phase:
    """Join the tasks into one phase, whose validation score is the mean of their main metrics.

    A task whose validation rows stand in for hidden test rows is not validated, and so stays out of the mean.
    """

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
