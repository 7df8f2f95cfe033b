"""The rows of each split and stage under a setting."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

from dialoglue.data.datasets.split_rules import REGIMES
from dialoglue.leakage.screening import CHANCE_OVERLAP, HeldOut, Leak
from dialoglue.leakage.seen import Seen
from dialoglue.leakage.seen_rows import SeenRows, Splits, find_seen_rows
from dialoglue.registry.cards import SPLITS
from dialoglue.registry.loader import declared_schema
from dialoglue.registry.names import load_task
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.splits.folds import ALL, Fold, all_rows, folds_of
from dialoglue.splits.published import (
    INNER_SPLITS,
    INNER_TRAIN,
    INNER_VALIDATION,
    FoldedTask,
    InnerTask,
    SubsetTask,
    check_fold,
)
from dialoglue.splits.sampling import limited, within_budget
from dialoglue.splits.setting import DescribedSetting, Setting, as_setting
from dialoglue.splits.sources import Source, SourceModel
from dialoglue.splits.stage import Stage
from dialoglue.splits.transfer import ByDomain, Transfer, by_domain, transfer_of
from dialoglue.support.errors import InputError, counted, unknown
from dialoglue.support.notices import warn
from dialoglue.types import Example, Schema
from dialoglue.types.row_hashes import dialogue_trace, units_of

UNLABELLED = "unlabelled"
TRANSFER_SPLITS = SOURCE, SOURCE_VALIDATION, TARGET_VALIDATION = "source", "source-validation", "target-validation"
OUTSIDE_SPLITS = OUTSIDE_SOURCE, OUTSIDE_VALIDATION = "outside-source", "outside-source-validation"
"""The rows of `source=`, which beside a target come before the task's other domains."""
TRAINING_SPLITS = ("train", UNLABELLED, INNER_TRAIN, SOURCE, OUTSIDE_SOURCE)
_VALIDATION_SPLITS = ("validation", INNER_VALIDATION, TARGET_VALIDATION, SOURCE_VALIDATION, OUTSIDE_VALIDATION)


@dataclass(frozen=True)
class Selection:
    """A task under a setting and a seed, and the part of it that is scored or exported."""

    task: Task
    setting: Setting = field(default_factory=Setting)
    seed: int = 0
    split: str = "test"
    limit: int | None = None
    folds: int | None = None
    """In how many folds all the rows are cross-validated."""
    fold: int | None = None
    """The one of them whose rows are chosen. Without it, all are, and the first fold's stage stands for the others."""
    excluded: frozenset[str] = frozenset()
    """The ids of rows that are left out of the chosen ones."""
    limit_seed: int = 0
    """What draws the limit's rows. It is the same for every seed, but in version 0.1.0 it was the seed."""

    def __post_init__(self) -> None:
        if self.split not in (known := (*SPLITS, ALL, UNLABELLED, *TRANSFER_SPLITS, *OUTSIDE_SPLITS, *INNER_SPLITS)):
            raise unknown("split", self.split, known)
        if self.limit is not None and self.limit < 1:
            raise InputError(f"`limit=` must be 1 or more, not {self.limit}.")
        if self.split == ALL and self.setting.target is not None:
            raise InputError("`target=` has its own test rows, so it goes with neither `folds=` nor `split='all'`.")
        if self.folds is not None and (
            self.setting.name != "full" or self.limit is not None or self.setting.shots == 0
        ):
            raise InputError(
                "`folds=` trains on and scores every row, so it takes no `setting=`, `limit=` or `shots=0`."
            )
        if self.split in TRANSFER_SPLITS and not self.setting.is_transfer:
            raise InputError(f"The split {self.split} exists only in transfer. Add `target=DOMAIN` or `source=TASK`.")
        if self.split in OUTSIDE_SPLITS and self.setting.source is None:
            raise InputError(f"The split {self.split} has the rows of another task. Name that with `source=`.")
        if self.split in INNER_SPLITS and not (self.setting.is_folded or self.task.card.hides("test")):
            raise InputError(
                f"The split {self.split} exists only where test labels are hidden, or `setting=` is one of "
                f"{', '.join(REGIMES)}."
            )
        check_fold(self.setting, self.seed)

    @classmethod
    def of(
        cls, task: TaskLike, setting: Setting | str, seed: int, split: str = "test", limit: int | None = None
    ) -> Self:
        """From the arguments of a public function."""
        return cls(load_task(task), as_setting(setting), seed, split, limit)

    @cached_property
    def _divided(self) -> tuple[Task, Setting]:
        """With published folds, the task as this seed divides it, all of which is then used."""
        if not self.setting.is_folded:
            task, setting = self.task, self.setting
            if setting.name in task.card.splits:
                task, setting = SubsetTask(task, setting.name), replace(setting, name="full")
            return (InnerTask(task) if self.split in INNER_SPLITS else task), setting
        folded = FoldedTask(self.task, self.setting.name, self.seed, is_tuning=self.split == INNER_VALIDATION)
        return folded, replace(self.setting, name="full")

    @cached_property
    def transfer(self) -> Transfer | None:
        return transfer_of(*self._divided)

    @property
    def outside(self) -> Source | None:
        return self.transfer.outside if self.transfer else None

    @property
    def keeps_labels(self) -> bool:
        return self.transfer is not None and self.transfer.keeps_labels

    @property
    def meets_new_labels(self) -> bool:
        """Whether one stage has other labels than the next, which is what a recipe's keys for transfer are for."""
        return self.setting.source is not None or (self.setting.is_transfer and not self.keeps_labels)

    @property
    def drawn_from(self) -> Task:
        """The task with the training split that the setting draws on."""
        return self.task if self.setting.is_folded else self._divided[0]

    @property
    def source_model(self) -> SourceModel | None:
        return self.outside if isinstance(self.outside, SourceModel) else None

    @property
    def has_source_rows(self) -> bool:
        """A stored model has none, but a target leaves the task's other domains."""
        return self.setting.target is not None or (self.outside is not None and self.source_model is None)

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
            source_without=outside.without or None if outside else None,
        )

    @cached_property
    def chosen(self) -> list[Example]:
        """The rows of `split`, within the limit. Validation rows are those that a model would get."""
        rows = self._fold.scored if self.fold is not None and self.split == ALL else self.rows(self.split)
        rows = [row for row in rows if row.id not in self.copies]
        rows = rows if self.limit is None else limited(self.task, rows, self.limit_seed, self.limit)
        return [row for row in rows if row.id not in self.excluded]

    @property
    def is_in_source(self) -> bool:
        """Whether the chosen rows are the source's. At zero shots, so are the validation rows."""
        is_borrowed = self.split == "validation" and self.setting.shots == 0
        return is_borrowed or self.split in (SOURCE, SOURCE_VALIDATION, *OUTSIDE_SPLITS)

    def check(self) -> None:
        task, name = self.task, self.setting.name
        if name != "full" and name not in task.subsets:
            raise InputError(
                f"{task.name} has no published {name!r} split. "
                f"Use `setting=` with {' or '.join(('full', *task.subsets))}, or give `shots=` or `fraction=`."
            )
        if self.transfer:
            self.transfer.check()
        if self.folds is not None:
            folds_of(task, self.folds, self.seed)

    def rows(self, split: str) -> list[Example]:
        """Give all the rows of any split, in its order. Only a target domain or a fold changes the test rows.

        Training rows come without the copies of held-out ones. The others are whole.
        """
        return self.for_training(split) if split in TRAINING_SPLITS else self._unscreened(split)

    def for_training(self, split: str) -> list[Example]:
        """Give a split as a model may get it, to train on or to choose a checkpoint by."""
        return self._screened(split, self._unscreened(split))

    @cached_property
    def held_out(self) -> HeldOut:
        """Gather the test rows, and the validation rows too where those are scored."""
        splits = list(self._test.splits)
        if self.is_in_source:  # Its validation rows lose their copies of its training rows.
            return self._test
        if self.split in _VALIDATION_SPLITS and self.split != "validation":
            splits.append(self._unscreened(self.split))
        elif self.split == "validation" or (self.task.card.hides("test") and not self.folds):
            splits.append(self.transfer.tuning_rows() if self.transfer else self._split("validation"))
        return replace(self._test, splits=splits)

    @cached_property
    def copies(self) -> frozenset[str]:
        """Find the ids of the validation rows that are not chosen, since they copy training or test rows."""
        if self.split not in _VALIDATION_SPLITS or self._stands_in_for_test:
            return frozenset()
        if self.outside is None and self.task.is_published:
            return frozenset()
        rows = self._unscreened(self.split)
        kept = self._screened(
            SOURCE_VALIDATION if self.split == "validation" and self.is_in_source else self.split, rows
        )
        return frozenset(row.id for row in rows) - {row.id for row in kept}

    def leaks(self, *, with_outside: bool = True) -> list[Leak]:
        """Describe the copies of held-out rows that its stages lack."""
        found, name = [], self.task.name
        if self.folds and self.fold is None:
            folds = (replace(self, fold=fold) for fold in range(self.folds))
            found += [leak for fold in folds for leak in fold.leaks(with_outside=False)]
        elif not self.task.is_published:
            training, validation = self._own_splits()
            found += self._kept_from_training.leaks_in(f"the training rows of {name}", training)
            found += self._leaks_in_validation(validation) if not self._withholds_validation else []
        if with_outside and self.outside and not self.source_model:
            splits = [self.outside.rows("train"), self.outside.rows("validation")]
            place = f"the source {self.outside.name}"
            found += self._kept_from_source.leaks_in(place, splits[:1] if self.is_in_source else splits)
        return found

    def check_is_scorable(self) -> None:
        if self.copies and not self.chosen and not self.excluded:
            raise InputError(
                f"The validation rows of {self.task.name} are all training or test rows too, so none can be scored. "
                "Give the validation split its own texts."
            )

    def _leaks_in_validation(self, splits: list[list[Example]]) -> list[Leak]:
        place = f"the validation rows of {self.task.name}"
        repeats = self._trained.leaks_in(place, map(self._test.removed_from, splits))
        return [*self._test.leaks_in(place, splits), *(leak._replace(original="training row") for leak in repeats)]

    def say_what_is_left_out(self) -> None:
        """Report the leaks to whoever takes its training or validation rows elsewhere."""
        if self.split in TRAINING_SPLITS:
            for leak in self.leaks(with_outside=self._is_outside(self.split)):
                leak.report(self.task)
        self.say_which_copies_are_left_out()

    def say_which_copies_are_left_out(self) -> None:
        """Report the validation rows that are not chosen."""
        if self.copies:
            warn(f"Left {counted(len(self.copies), 'validation row')} out, for copying a training or test row.")

    def seen_by(self, name: str, seeds: Iterable[Seen]) -> SeenRows:
        """Find the chosen rows that a stored system has seen. Validation rows that are asked for are what they say."""
        # The rows around a sample tell which turns are distinctive, and what a short reply follows.
        seen = find_seen_rows(
            name, self.task, replace(self, limit=None).chosen if self.limit else self.chosen, seeds, self._allowed
        )
        ids = {row.id for row in self.chosen}
        seen = replace(seen, trained=seen.trained & ids, validated=seen.validated & ids)
        is_asked_for = self.split in _VALIDATION_SPLITS and not self.task.card.hides("test")
        return replace(seen, validated=frozenset()) if is_asked_for else seen

    def check_can_be_new(self, seen: SeenRows) -> None:
        """Refuse to score training rows where it cannot be known which of them a model has seen."""
        if not seen.is_known and self.split in (ALL, *TRAINING_SPLITS):
            raise InputError(
                f"It is not known which rows {seen.name} has trained on, and `split={self.split!r}` may have them. "
                "If the rows are new to it, give `keep_seen=True`."
            )

    def held_back(self) -> list[Example]:
        """Give the training rows, of the task or of its target, that a few-shot setting takes only a part of."""
        if self.folds or self.setting.is_folded or not (self.setting.is_sampled or self.setting.name != "full"):
            return []
        return self.transfer.target("train") if self.transfer and self.setting.target else self.training_pool()

    @cached_property
    def _test(self) -> HeldOut:
        splits = [self._fold.scored if self.folds else self._unscreened("test")]
        if self.split in INNER_SPLITS:  # Where there are validation rows, they stand in for hidden test rows.
            splits.append(self._split("validation"))
        kind = self.task.kind
        dialogues = units_of(kind, self._split("train")) if kind.dialogues and not self.task.is_published else []
        return HeldOut(kind, splits, set(map(dialogue_trace, dialogues)))

    @property
    def _stands_in_for_test(self) -> bool:
        """Whether the validation rows are scored in the place of test rows."""
        return self.split in INNER_SPLITS or (self.task.card.hides("test") and not self.folds)

    @cached_property
    def _kept_from_training(self) -> HeldOut:
        """Gather the rows whose copies the task's own training rows lose, whichever split is scored.

        Validation rows lose their copies of training rows. Only if none would be left is it the other way round.
        """
        if self._stands_in_for_test:
            return self.held_out
        kind = self.task.kind
        training, validation = (list(map(self._test.removed_from, splits)) for splits in self._own_splits())
        is_within_training = not any(map(HeldOut(kind, training).removed_from, validation))
        if is_within_training and any(map(HeldOut(kind, validation).removed_from, training)):
            return HeldOut(kind, [*self._test.splits, *validation])
        return self._test

    @cached_property
    def _trained(self) -> HeldOut:
        """Gather the task's own rows that a model may train on, which no validation row may copy."""
        return HeldOut(self.task.kind, list(map(self._kept_from_training.removed_from, self._own_splits()[0])))

    @cached_property
    def _kept_from_source(self) -> HeldOut:
        """Gather the held-out rows, and the training rows that would make a few-shot result none."""
        kind, pool = self.task.kind, self.held_back()
        if self.folds:  # All folds share the source model.
            return HeldOut(kind, [all_rows(self.task)])
        if pool and self.outside and self.task.is_published:
            leaks = HeldOut(kind, [pool]).leaks_in("", [self.outside.rows("train")])
            if sum(len(leak.originals) for leak in leaks) <= CHANCE_OVERLAP * len(pool):
                return self.held_out
        return HeldOut(kind, [*self.held_out.splits, pool])

    def _is_outside(self, split: str) -> bool:
        return split in OUTSIDE_SPLITS or (split in (SOURCE, SOURCE_VALIDATION) and self.setting.target is None)

    def _screened(self, split: str, rows: list[Example]) -> list[Example]:
        if self._is_outside(split):
            return self._screened_outside(split, rows)
        if not rows or self.task.is_published:
            return rows
        if split in _VALIDATION_SPLITS:
            return self._trained.removed_from(self._test.removed_from(rows))
        kept = self._kept_from_training.removed_from(rows)
        if not kept and split in ("train", SOURCE):
            raise InputError(
                f"Every training row of {self.task.name} has the text of a row that is scored, so none is left to "
                "train on. Give each split its own texts, or give all the rows as one file, which is then split."
            )
        return kept

    def _screened_outside(self, split: str, rows: list[Example]) -> list[Example]:
        if split not in _VALIDATION_SPLITS:
            return self._kept_from_source.removed_from(rows)
        rows = (self._test if self.is_in_source else self._kept_from_source).removed_from(rows)
        if not rows or self.outside is None or self.outside.is_published:
            return rows
        return HeldOut(self.task.kind, [self.outside.rows("train")]).removed_from(rows)

    def _own_splits(self) -> tuple[list[list[Example]], list[list[Example]]]:
        """List the task's splits that the stages draw their training and their validation rows from, as given."""
        if self.transfer and self.setting.target:
            sides = self.transfer.source, self.transfer.target
            return [side("train") for side in sides], [side("validation") for side in sides]
        return [self._split("train")], [self._split("validation")]

    def _allowed(self) -> Splits:
        """List what the task itself lets a model see that is scored on the chosen rows."""
        if self.split in (ALL, *TRAINING_SPLITS) or self.is_in_source or self.task.card.diagnostic:
            return []
        training, validation = self._own_splits()
        splits = [*training, *validation] if self.split == "test" else training
        return splits if self.task.is_published else list(map(self._kept_from_training.removed_from, splits))

    def _unscreened(self, split: str) -> list[Example]:
        self.check()
        if split == ALL:
            return all_rows(self.task)
        if split in OUTSIDE_SPLITS and self.outside:
            return self.outside.rows("train" if split == OUTSIDE_SOURCE else "validation")
        if self.transfer is None or (self.folds and split not in TRANSFER_SPLITS):
            rows = self._plain(split)
        else:
            rows = self._in_transfer(self.transfer, split)
        return [row.without_answers() for row in rows] if split == UNLABELLED else rows

    def pools(self) -> dict[str, list[Example]]:
        """The rows that samples are drawn from, which unlike the samples are the same for every seed."""
        if self.folds:
            return dict.fromkeys(("train_pool", "validation_pool"), all_rows(self.task))
        if self.setting.is_folded:
            return {"fold_pool": all_rows(self.task)}
        splits = ("train", "validation") if self.setting.is_sampled else ()
        rows = self.transfer.target if self.transfer and self.keeps_labels else self.task.split
        return {f"{split}_pool": rows(split) for split in splits}

    def training_pool(self) -> list[Example]:
        """All that the task has for training, of which the setting may take a part. Under folds, none is only that."""
        return [] if self.folds else self._divided[0].split("train")

    def stage(self, *, unlabelled: bool = False) -> Stage:
        """The task's own rows, or those of its target domain."""
        schema = self.task.schema if self.transfer is None else self.transfer.target_schema
        if self.task.schema_split != "train" and not self.folds:
            schema = self._schema_of(self.training_pool())
        return Stage(
            self.rows("train"),
            [] if self._withholds_validation else self.for_training("validation"),
            self.rows(UNLABELLED) if unlabelled else [],
            self._schema_of(self._fold.train) if self.folds else schema,
            self.seed,
            task=self.task.name,
            target=self.transfer.domain if isinstance(self.transfer, ByDomain) and self.setting.shots != 0 else None,
        )

    def source_stage(self, *, unlabelled: bool = False) -> Stage | None:
        """The same for every budget."""
        if (transfer := self.transfer) is None or not self.has_source_rows:
            return None
        outside = self.outside if self.setting.target is None else None
        # All folds share the source model, so it may read no row of theirs.
        text = transfer.target("train") if unlabelled and not self.folds else []
        return Stage(
            self.for_training(SOURCE),
            self.for_training(SOURCE_VALIDATION),
            [row.without_answers() for row in self._screened(UNLABELLED, text)],
            transfer.source_schema,
            self.seed,
            task=outside.name if outside else self.task.name,
            without=outside.without if outside else (),
        )

    def outside_stage(self, following: Stage) -> Stage | None:
        """Another task before the task's other domains, whose stage it shares the seed and unlabelled text of."""
        if (outside := self.outside) is None or self.source_model or self.setting.target is None:
            return None
        rows = self.for_training(OUTSIDE_SOURCE), self.for_training(OUTSIDE_VALIDATION), following.unlabelled
        return Stage(*rows, outside.schema, following.seed, task=outside.name, without=outside.without)

    def final_stage(self) -> Stage:
        """Every labelled row, for a refit."""
        rows = all_rows(self.task)
        return Stage(rows, [], [], self._schema_of(rows), self.seed, task=self.task.name)

    @property
    def _withholds_validation(self) -> bool:
        # Validation rows that stand in for a hidden test set are scored, so no model may see their labels.
        return self.setting.shots == 0 or (self.task.card.hides("test") and not self.folds)

    @property
    def _fold(self) -> Fold:
        return folds_of(self.task, self.folds or 0, self.seed)[self.fold or 0]

    def _schema_of(self, rows: list[Example]) -> Schema:
        """For other training rows than the task's own."""
        found, own = self.task.kind.schema(rows), self.task.schema
        declared = declared_schema(self.task.loader, found)
        descriptions = {**declared.descriptions, **own.descriptions}
        return replace(own, labels=declared.labels, descriptions=descriptions, slots={**found.slots, **own.slots})

    def _split(self, name: str) -> list[Example]:
        return getattr(self._fold, name) if self.folds and name in Fold._fields else self._divided[0].split(name)

    def _plain(self, split: str, *, warns: bool = True) -> list[Example]:
        task, setting = self._divided
        if split == UNLABELLED:
            labelled = {row.id for row in self._plain("train", warns=False)}
            return [row for row in self._split("train") if row.id not in labelled]
        rows = self._split(setting.name if split == "train" and setting.name != "full" else split)
        is_whole = split == "test" or (split == "validation" and task.card.hides("test"))  # It stands in for the test.
        if split == "train" and setting.is_sampled:
            rows = self._screened(split, rows)
        return rows if is_whole else within_budget(task, rows, setting, self.seed, warns=warns and split == "train")

    def _in_transfer(self, transfer: Transfer, split: str) -> list[Example]:
        if split == UNLABELLED:
            return transfer.unlabelled(self.seed, partial(self._screened, UNLABELLED))
        if split == SOURCE:
            return transfer.source("train")
        if split == SOURCE_VALIDATION or (split == "validation" and self.setting.shots == 0 and self.has_source_rows):
            return transfer.source("validation")
        if split == TARGET_VALIDATION:
            return transfer.tuning_rows()
        if split == "test":
            return transfer.target(split)
        if split == "train" and self.setting.shots != 0:
            return transfer.budget(split, self.seed, partial(self._screened, split), warns=True)
        return transfer.budget(split, self.seed, warns=False)
