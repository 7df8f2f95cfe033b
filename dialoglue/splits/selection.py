"""A task, a setting, a seed and a split, and the choice of the protocol that gives their rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from dialoglue.data.datasets.split_rules import REGIMES
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.splits.episodes import Episodes, TargetEpisodes
from dialoglue.splits.names import (
    ALL,
    INNER_SPLITS,
    KNOWN_SPLITS,
    OUTSIDE_SPLITS,
    SOURCE,
    SOURCE_VALIDATION,
    TRANSFER_SPLITS,
)
from dialoglue.splits.perturbations.rows import check_perturbation, marked, perturbed
from dialoglue.splits.protocols import CrossValidation, Protocol, PublishedFolds, TargetDomain
from dialoglue.splits.published import check_fold
from dialoglue.splits.setting import DescribedSetting, Setting, as_setting
from dialoglue.splits.sources import Source, SourceModel
from dialoglue.splits.transfer import Transfer, by_domain
from dialoglue.support.errors import InputError, unknown
from dialoglue.types import Example


@dataclass(frozen=True)
class Selection:
    """A task under a setting and a seed, and the part of it that is scored or exported.

    It only names rows. `leakage.screening` gives them, without the copies that would flatter a score.
    """

    task: Task
    setting: Setting = field(default_factory=Setting)
    seed: int = 0
    split: str = "test"
    limit: int | None = None
    """How many rows or dialogues are scored. They are the same for every seed."""
    folds: int | None = None
    """In how many folds all the rows are cross-validated."""
    fold: int | None = None
    """The one of them whose rows are scored. Without it, all are, and the first fold's stage stands for the others."""
    excluded: frozenset[str] = frozenset()
    """The ids of rows that are left out of the scored ones."""
    perturbation: str | None = None
    """The name of the noise in the scored rows."""
    has_public_source: bool = False
    """Whether its source is the one that a recipe takes for any schema, and not the user's choice."""

    def __post_init__(self) -> None:
        if self.split not in KNOWN_SPLITS:
            raise unknown("split", self.split, KNOWN_SPLITS)
        if self.limit is not None and self.limit < 1:
            raise InputError(f"`limit=` must be 1 or more, not {self.limit}.")
        if self.split == ALL and self.setting.target is not None:
            raise InputError(
                "`target=` chooses the test rows, so it cannot be combined with `folds=` or `split='all'`."
            )
        if self.folds is not None and (
            self.setting.name != "full" or self.limit is not None or self.setting.shots == 0
        ):
            raise InputError(
                "`folds=` trains on and scores every row, so it takes no `setting=`, `limit=` or `shots=0`."
            )
        if self.split in TRANSFER_SPLITS and not self.setting.is_transfer:
            raise InputError(f"The split {self.split} exists only in transfer. Add `target=DOMAIN` or `source=TASK`.")
        if self.split in OUTSIDE_SPLITS and self.setting.source is None:
            raise InputError(f"The split {self.split} has the rows of another task. Name that task with `source=`.")
        if self.split in INNER_SPLITS and not (self.setting.is_folded or self.task.card.hides("test")):
            raise InputError(
                f"The split {self.split} exists only where test labels are hidden, or `setting=` is one of "
                f"{', '.join(REGIMES)}."
            )
        if self.setting.episodes and (self.folds is not None or self.limit is not None):
            raise InputError("Each episode is scored on all the rows of its intents. Leave out `folds=` and `limit=`.")
        if self.setting.episodes and self.protocol.keeps_labels:
            raise InputError(
                f"Episodes need intents that the source has not seen, and every language of {self.task.name} has the "
                "same intents. Leave out `target=`, or `ways=` and `episodes=`."
            )
        check_fold(self.setting, self.seed)
        if self.perturbation is not None:
            check_perturbation(self.perturbation, self.task)

    @classmethod
    def of(
        cls, task: TaskLike, setting: Setting | str, seed: int, split: str = "test", limit: int | None = None
    ) -> Self:
        """Make one from the arguments of a public function."""
        return cls(load_task(task), as_setting(setting), seed, split, limit)

    @cached_property
    def protocol(self) -> Protocol:
        """Choose the protocol that gives its stages and its scored rows."""
        given = self.task, self.setting, self.seed, self.split
        if self.folds is not None:
            return CrossValidation(*given, count=self.folds, number=self.fold)
        if self.setting.episodes:
            return Episodes(*given) if self.setting.target is None else TargetEpisodes(*given)
        if self.setting.is_folded:
            return PublishedFolds(*given)
        if self.setting.target is not None:
            return TargetDomain(*given)
        return Protocol(*given)

    def check(self) -> None:
        """Refuse a setting that the task cannot serve. Unlike the checks of a new selection, it reads rows."""
        self.protocol.check()

    def perturbed(self, rows: Sequence[Example]) -> list[Example]:
        """Give some of the split's rows with the selection's perturbation, if it has one, and its mark in their ids."""
        if (name := self.perturbation) is None:
            return list(rows)
        changed = perturbed(self.task, rows, name, self.protocol.rows(self.split))
        return [marked(self.task.kind, row, name) for row in changed]

    @property
    def transfer(self) -> Transfer | None:
        return self.protocol.transfer

    @property
    def outside(self) -> Source | None:
        """Give the task or the stored model that `source=` names."""
        return self.protocol.outside

    @property
    def source_model(self) -> SourceModel | None:
        return self.outside if isinstance(self.outside, SourceModel) else None

    @property
    def is_from_schema(self) -> bool:
        return self.has_public_source or self.protocol.is_from_schema

    @property
    def is_zero_shot(self) -> bool:
        """Tell whether the model gets no row of the task or its target, by the setting or since there are none."""
        return self.setting.shots == 0 or self.is_from_schema

    @property
    def is_in_source(self) -> bool:
        """Tell whether the scored rows are the source's. At zero shots, so are the validation rows."""
        is_borrowed = self.split == "validation" and self.setting.shots == 0 and self.setting.is_transfer
        return is_borrowed or self.split in (SOURCE, SOURCE_VALIDATION, *OUTSIDE_SPLITS)

    @cached_property
    def described_setting(self) -> DescribedSetting:
        setting, outside = self.setting, self.outside
        return DescribedSetting(
            name=setting.budget.partition("-")[0] if setting.target is None and setting.is_sampled else setting.name,
            shots=setting.shots,
            unit=None if setting.shots is None else (self.transfer or self.task.kind).shot_unit,
            fraction=setting.fraction,
            target=None if setting.target is None else by_domain(self.task, setting).domain,
            source=outside.name if outside else None,
            source_without=outside.without if outside and outside.without else None,
            ways=setting.ways,
            episodes=setting.episodes,
        )
