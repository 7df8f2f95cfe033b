"""The protocols, each of which gives a setting's stages and its scored rows.

A new one overrides what it does otherwise than `Protocol`, and is chosen in `Selection.protocol`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

from dialoglue.registry.loader import declared_schema
from dialoglue.registry.tasks import Task
from dialoglue.splits.folds import Fold, all_rows, folds_of
from dialoglue.splits.names import (
    ALL,
    INNER_SPLITS,
    INNER_VALIDATION,
    OUTSIDE_SOURCE,
    OUTSIDE_SPLITS,
    OUTSIDE_VALIDATION,
    SOURCE,
    SOURCE_VALIDATION,
    TARGET_VALIDATION,
    TRAINING_SPLITS,
    UNLABELLED,
)
from dialoglue.splits.published import FoldedTask, InnerTask, JoinedTask, SubsetTask, is_few_shot
from dialoglue.splits.sampling import shortfalls, within_budget
from dialoglue.splits.setting import Setting
from dialoglue.splits.sources import Source, SourceTask
from dialoglue.splits.stage import Stage
from dialoglue.splits.transfer import ByDomain, FromOutside, Transfer, by_domain
from dialoglue.support.errors import InputError
from dialoglue.types import Example, Schema

Screen = Callable[[str, list[Example]], list[Example]]
"""A function from a split's name and rows to those that a model may get. Shots are drawn from what it leaves."""
Splits = list[list[Example]]


def _unscreened(split: str, rows: list[Example]) -> list[Example]:
    return rows


class Protocol:
    """The plain protocol: the task's own splits, or a sample or a published subset of them, after any `source=`."""

    scores_every_row = False
    """Whether each of the task's rows is scored by one of the run's models, so that none is only for training."""

    def __init__(self, task: Task, setting: Setting, seed: int, scored_split: str) -> None:
        self.task, self.setting, self.seed, self.scored_split = task, setting, seed, scored_split

    def check(self) -> None:
        """Refuse a setting that the task cannot serve."""
        task, name = self.task, self.setting.name
        if name != "full" and name not in task.subsets:
            raise InputError(
                f"{task.name} has no published {name!r} split. "
                f"Use `setting=` with {' or '.join(('full', *task.subsets))}, or give `shots=` or `fraction=`."
            )
        if self.transfer:
            self.transfer.check()

    # The task's splits, whatever the budget

    @cached_property
    def _divided(self) -> tuple[Task, Setting]:
        """Divide the task as a published setting or the inner splits do, and give what is left of the setting."""
        task, setting = self.task, self.setting
        if setting.name in task.card.splits:
            task, setting = SubsetTask(task, setting.name), replace(setting, name="full")
        if self.scored_split in INNER_SPLITS:
            task = InnerTask(task)
        if self.scored_split == "test" and is_few_shot(task):  # Its score is to be that of K shots, and not of K - 1.
            task = JoinedTask(task, ["validation"])
        return task, setting

    @property
    def drawn_from(self) -> Task:
        """Give the task with the training split that the setting draws on."""
        return self._divided[0]

    def whole(self, split: str) -> list[Example]:
        """Give one of the task's splits as this protocol divides them, with every domain and before any sample."""
        return self._divided[0].split(split)

    def drawn_on(self) -> tuple[Splits, Splits]:
        """List the task's splits that the stages draw their training rows from, and their validation rows."""
        return [self.whole("train")], [self.whole("validation")]

    def held_back(self) -> list[Example]:
        """Give the training rows that a few-shot setting takes only a part of."""
        return self.whole("train") if self.setting.is_sampled or self.setting.name != "full" else []

    def pools(self) -> dict[str, list[Example]]:
        """Give the rows that samples are drawn from, which unlike the samples are the same for every seed."""
        splits = ("train", "validation") if self.setting.is_sampled else ()
        return {f"{split}_pool": self.task.split(split) for split in splits}

    @property
    def scores_validation(self) -> bool:
        """Tell whether the validation rows stand in for hidden test rows, so that no model may see their labels."""
        return self.task.card.hides("test") and not self.scores_every_row

    # The source

    @cached_property
    def transfer(self) -> Transfer | None:
        return None if self.setting.source is None else FromOutside(*self._divided)

    @property
    def outside(self) -> Source | None:
        """Give the task or the stored model that `source=` names."""
        return self.transfer.outside if self.transfer else None

    @property
    def has_source_rows(self) -> bool:
        """Tell whether a source stage is trained. A stored model has no rows, but a target leaves other domains."""
        return self.setting.target is not None or isinstance(self.outside, SourceTask)

    @property
    def keeps_labels(self) -> bool:
        """Tell whether the target has the source's labels, as another language has. It reads no rows.

        At zero shots the source's model is then scored as it is.
        """
        return self.setting.target is not None and self.task.card.transfer.protocol == "languages"

    @property
    def meets_new_labels(self) -> bool:
        """Tell whether one stage has other labels than the next, which a recipe's keys for transfer are for."""
        return self.setting.source is not None or (self.setting.is_transfer and not self.keeps_labels)

    # The rows of each split under the setting

    def rows(self, split: str, screen: Screen = _unscreened) -> list[Example]:
        """Give the rows of any split, in its order. `screen` only chooses those that the shots are drawn from."""
        self.check()
        if split == ALL:
            return all_rows(self.task)
        if split in OUTSIDE_SPLITS and self.outside:
            return self.outside.rows("train" if split == OUTSIDE_SOURCE else "validation")
        if self.transfer:
            is_borrowed = split == "validation" and self.setting.shots == 0 and self.has_source_rows
            if split == SOURCE:
                return self.transfer.source("train")
            if split == SOURCE_VALIDATION or is_borrowed:
                return self.transfer.source("validation")
            if split == TARGET_VALIDATION:
                return self.transfer.tuning_rows()
        if split == UNLABELLED:
            return [row.without_answers() for row in self._left_out(screen)]
        return self._task_rows(split, screen)

    def for_training(self, split: str, screen: Screen) -> list[Example]:
        """Give a split as a model may get it, to train on or to choose a checkpoint by."""
        return screen(split, self.rows(split, screen))

    def test_rows(self) -> list[Example]:
        """Give the rows that the model of `stage` is tested on."""
        return self.rows("test")

    def scored(self, screen: Screen) -> list[Example]:
        """Give the rows that are scored or exported. If they are training rows, they are those that a model gets."""
        if self.scored_split in TRAINING_SPLITS:
            return self.for_training(self.scored_split, screen)
        return self.rows(self.scored_split)

    def shortfalls(self, screen: Screen) -> list[str]:
        """Describe where the sample of training rows falls short of the setting."""
        if not self.setting.is_sampled:
            return []
        return shortfalls(self.task, self._training_pool(screen), self.setting, self.seed)

    def _task_rows(self, split: str, screen: Screen) -> list[Example]:
        """Give a split of the task within the budget. Rows that are scored in a test are whole."""
        # In transfer, the split target-validation stands in for a hidden test set, and not the validation rows.
        is_replaced = self.transfer is not None and not self.scores_every_row
        is_only_scored = self.task.card.hides("test") or self.is_from_schema
        if split == "test" or (split == "validation" and is_only_scored and not is_replaced):
            return self.whole(split)
        pool = self._training_pool(screen) if split == "train" else self.whole(split)
        return within_budget(self.task, pool, self.setting, self.seed)

    def _training_pool(self, screen: Screen) -> list[Example]:
        name = self._divided[1].name
        rows = self.whole("train" if name == "full" else name)
        return screen("train", rows) if self.setting.is_sampled and self.setting.shots != 0 else rows

    def _left_out(self, screen: Screen) -> list[Example]:
        """Give the training rows that the setting does not take."""
        labelled = {row.id for row in self._task_rows("train", screen)}
        return [row for row in self.whole("train") if row.id not in labelled]

    # The stages

    @property
    def is_from_schema(self) -> bool:
        """Tell whether a model is made from the schema: the task has no training rows, or the setting takes none."""
        takes_none = self.setting.shots == 0 and not self.setting.is_transfer
        return takes_none or not (self.task.has_training_rows or self.scores_every_row)

    @property
    def withholds_validation(self) -> bool:
        """Tell whether the task's own stage has no validation rows."""
        return self.setting.shots == 0 or self.is_from_schema or self.scores_validation

    def stage(self, screen: Screen, *, unlabelled: bool = False) -> Stage:
        """Make the last stage, of the task's own rows."""
        return Stage(
            self.for_training("train", screen),
            [] if self.withholds_validation else self.for_training("validation", screen),
            self.for_training(UNLABELLED, screen) if unlabelled else [],
            self._schema(),
            self.seed,
            task=self.task.name,
        )

    def source_stage(self, screen: Screen, *, unlabelled: bool = False) -> Stage | None:
        """Make the stage just before that, if there is one. It is the same for every budget."""
        if self.transfer is None or not self.has_source_rows:
            return None
        outside = self.outside if self.setting.target is None else None
        # All folds share the source model, so it may read no row of theirs.
        text = self.transfer.target("train") if unlabelled and not self.scores_every_row else []
        return Stage(
            self.for_training(SOURCE, screen),
            self.for_training(SOURCE_VALIDATION, screen),
            [row.without_answers() for row in screen(UNLABELLED, text)],
            self.transfer.source_schema,
            self.seed,
            task=outside.name if outside else self.task.name,
            without=outside.without if outside else (),
            role="source",
        )

    def outside_stage(self, screen: Screen, following: Stage) -> Stage | None:
        """Make the stage before the source's. There is one only if another task comes before a target's source."""
        return None

    def final_stage(self) -> Stage:
        """Make the stage of a refit, which has every labelled row."""
        rows = all_rows(self.task)
        return Stage(rows, [], [], self._schema_of(rows), self.seed, task=self.task.name)

    def _schema(self) -> Schema:
        """Give the labels and slots of the task's own stage."""
        if self.task.schema_split != "train" and self.task.has_training_rows:
            return self._schema_of(self.whole("train"))
        if self.setting.shots == 0 and self.setting.target is None and not self.task.is_shipped:
            return replace(self.task.schema, is_bare=True)
        return self.task.schema if self.transfer is None else self.transfer.target_schema

    def _schema_of(self, rows: list[Example]) -> Schema:
        """Make the task's schema for other training rows than those that it was read from."""
        found, own = self.task.kind.schema(rows), self.task.schema
        declared = declared_schema(self.task.loader, found)
        descriptions = {**declared.descriptions, **own.descriptions}
        return replace(own, labels=declared.labels, descriptions=descriptions, slots={**found.slots, **own.slots})


class CrossValidation(Protocol):
    """One of `count` folds of all the task's rows. Without a `number`, all rows are scored, with the first's stage."""

    scores_every_row = True

    def __init__(
        self, task: Task, setting: Setting, seed: int, scored_split: str, *, count: int, number: int | None
    ) -> None:
        super().__init__(task, setting, seed, scored_split)
        self._count, self._number = count, number

    @property
    def _fold(self) -> Fold:
        return folds_of(self.task, self._count, self.seed)[self._number or 0]

    def check(self) -> None:
        super().check()
        folds_of(self.task, self._count, self.seed)  # It refuses too few folds, and too many.

    def whole(self, split: str) -> list[Example]:
        if split == "train":
            return self._fold.train
        return self._fold.validation if split == "validation" else super().whole(split)

    def held_back(self) -> list[Example]:
        return []

    def pools(self) -> dict[str, list[Example]]:
        return dict.fromkeys(("train_pool", "validation_pool"), all_rows(self.task))

    def test_rows(self) -> list[Example]:
        return self._fold.scored

    def scored(self, screen: Screen) -> list[Example]:
        if self._number is not None and self.scored_split == ALL:
            return self._fold.scored
        return super().scored(screen)

    def _schema(self) -> Schema:
        return self._schema_of(self._fold.train)


class PublishedFolds(Protocol):
    """A benchmark's own folds, of which the seed picks the ones to train on. All other rows are test rows."""

    @cached_property
    def _divided(self) -> tuple[Task, Setting]:
        task = FoldedTask(self.task, self.setting.name, self.seed, is_tuning=self.scored_split == INNER_VALIDATION)
        return task, replace(self.setting, name="full")

    @property
    def drawn_from(self) -> Task:
        return self.task

    def held_back(self) -> list[Example]:
        return []

    def pools(self) -> dict[str, list[Example]]:
        return {"fold_pool": all_rows(self.task)}


class TargetDomain(Protocol):
    """A held-out domain or language, after the task's other ones. `transfer.py` has the rules that tell them apart."""

    @cached_property
    def transfer(self) -> ByDomain:
        return by_domain(*self._divided)

    def drawn_on(self) -> tuple[Splits, Splits]:
        sides = self.transfer.source, self.transfer.target
        return [side("train") for side in sides], [side("validation") for side in sides]

    def held_back(self) -> list[Example]:
        return self.transfer.target("train")

    def pools(self) -> dict[str, list[Example]]:
        if not self.keeps_labels:
            return super().pools()
        return {f"{split}_pool": self.transfer.target(split) for split in ("train", "validation")}

    def shortfalls(self, screen: Screen) -> list[str]:
        if self.setting.shots == 0 or not self.transfer.draws_shots:
            return []
        return shortfalls(self.task, screen("train", self.transfer.target("train")), self.setting, self.seed)

    def _task_rows(self, split: str, screen: Screen) -> list[Example]:
        if split == "test":
            return self.transfer.target(split)
        if split == "train" and self.setting.shots != 0:
            return self.transfer.budget(split, self.seed, partial(screen, split))
        return self.transfer.budget(split, self.seed)

    def _left_out(self, screen: Screen) -> list[Example]:
        return self.transfer.left_out(self.seed, partial(screen, UNLABELLED))

    def stage(self, screen: Screen, *, unlabelled: bool = False) -> Stage:
        stage = super().stage(screen, unlabelled=unlabelled)
        return stage if self.setting.shots == 0 else replace(stage, target=self.transfer.domain)

    def outside_stage(self, screen: Screen, following: Stage) -> Stage | None:
        """Make the stage of another task, which has the seed and the unlabelled text of the `following` one."""
        outside = self.outside
        if not isinstance(outside, SourceTask):
            return None
        return Stage(
            self.for_training(OUTSIDE_SOURCE, screen),
            self.for_training(OUTSIDE_VALIDATION, screen),
            following.unlabelled,
            outside.schema,
            following.seed,
            task=outside.name,
            without=outside.without,
            role="source",
        )
