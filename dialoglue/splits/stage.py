"""The rows of one training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from dialoglue.splits.history import TrainedOn
from dialoglue.splits.sources import domains_in
from dialoglue.types import Example, Schema


@dataclass(frozen=True)
class Stage:
    """All that one call of `Estimator.fit` may see. A transfer has two stages: the source's, and then the target's.

    Args:
        train: The labelled rows. There are none at zero shots.
        validation: Labelled rows to choose a checkpoint by. There may be none.
        unlabelled: Rows without targets, under `unlabelled=True`.
        schema: The labels and slots to predict.
        seed: The seed of all randomness.
        task: The name of the task that the rows are from, which a stored model keeps on record.
        without: The domains that were left out of the rows.
        target: The held-out domain or language that the rows are from.
        role: In a transfer, `source`, `target`, or `control` for the target without the source. Otherwise `target`.

    Examples:
        >>> task = dialoglue.load_task("demo-intents")
        >>> stage = dialoglue.Stage(task.split("train"), [], [], task.schema, seed=0)
    """

    train: Sequence[Example]
    validation: Sequence[Example]
    unlabelled: Sequence[Example]
    schema: Schema
    seed: int
    task: str | None = field(default=None, kw_only=True)
    without: tuple[str, ...] = field(default=(), kw_only=True)
    target: str | None = field(default=None, kw_only=True)
    role: Literal["source", "target", "control"] = field(default="target", kw_only=True)

    @property
    def trained_on(self) -> TrainedOn:
        """Describe it for a model's history."""
        domains = set(domains_in(self.train, self.schema))
        if self.target:
            domains.add(self.target)
        return TrainedOn(
            task=self.task,
            rows=len(self.train),
            domains=tuple(sorted(domains)),
            without=self.without,
            unlabelled=len(self.unlabelled),
        )

    def without_domains(self) -> Self:
        """Take the domains off its rows, as a model gets them."""
        parts = self.train, self.validation, self.unlabelled
        train, validation, unlabelled = ([row.without_domain() for row in rows] for rows in parts)
        return replace(self, train=train, validation=validation, unlabelled=unlabelled)
