"""The rows of a selection without their leaks: which copies of held-out rows each split loses."""

from dataclasses import replace
from functools import cached_property, lru_cache

from dialoglue.leakage.held_out import CHANCE_OVERLAP, HeldOut, Leak
from dialoglue.splits import Selection, Stage
from dialoglue.splits.names import (
    ALL,
    INNER_SPLITS,
    OUTSIDE_SPLITS,
    SOURCE,
    SOURCE_VALIDATION,
    TRAINING_SPLITS,
    VALIDATION_SPLITS,
)
from dialoglue.splits.protocols import Protocol, Splits
from dialoglue.splits.sampling import limited
from dialoglue.support.errors import InputError, counted
from dialoglue.types import Example
from dialoglue.types.row_hashes import dialogue_trace, units_of


def scored_rows(selection: Selection) -> list[Example]:
    """Give the rows that a selection scores or exports."""
    return screening_of(selection).scored


def screening_of(selection: Selection) -> "Screening":
    """Give a selection's screening, and keep it for the next calls, since it hashes every row."""
    return _screening(selection, selection.protocol)


@lru_cache(maxsize=8)
def _screening(selection: Selection, protocol: Protocol) -> "Screening":
    """Keep one for each protocol object, since an equal selection may be made after a source's files have changed."""
    return Screening(selection)


class Screening:
    """The rows that a selection's protocol gives, less those that would flatter its score.

    Training rows lose their copies of test rows, and validation rows their copies of both. A benchmark's splits stay
    as they were published, and only another task that is its source is screened.
    """

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self._task, self._protocol, self._split = selection.task, selection.protocol, selection.split

    # The rows

    @cached_property
    def scored(self) -> list[Example]:
        """Give the rows of the selection's split, within its limit. Validation rows are those that a model gets."""
        selection = self.selection
        rows = [row for row in self._protocol.scored(self.screen) if row.id not in self.copies]
        if selection.limit is not None:
            rows = limited(self._task, rows, 0, selection.limit)
        # Leaks are found by the texts as they are, and so are named by the ids that the clean rows have.
        pairs = zip(rows, selection.perturbed(rows), strict=True)
        return [row for clean, row in pairs if clean.id not in selection.excluded and row.id not in selection.excluded]

    @cached_property
    def copies(self) -> frozenset[str]:
        """Find the ids of the validation rows that are not scored, since they copy training or test rows."""
        if self._split not in VALIDATION_SPLITS or self._stands_in_for_test:
            return frozenset()
        if self.selection.outside is None and self._task.is_published:
            return frozenset()
        rows = self._protocol.rows(self._split)
        is_borrowed = self._split == "validation" and self.selection.is_in_source
        kept = self.screen(SOURCE_VALIDATION if is_borrowed else self._split, rows)
        return frozenset(row.id for row in rows) - {row.id for row in kept}

    def check_is_scorable(self) -> None:
        """Refuse validation rows that are all copies."""
        if self.copies and not self.scored and not self.selection.excluded:
            raise InputError(
                f"The validation rows of {self._task.name} are all training or test rows too, so none can be scored. "
                "Give the validation split its own texts."
            )

    def for_training(self, split: str) -> list[Example]:
        """Give a split as a model may get it, to train on or to choose a checkpoint by."""
        return self._protocol.for_training(split, self.screen)

    def stage(self) -> Stage:
        """Make the task's own stage, with no unlabelled text. `Stages` has all that a job adds."""
        return self._protocol.stage(self.screen)

    def allowed(self) -> Splits:
        """List what the task itself lets a model see that is scored on the selection."""
        if self._split in (ALL, *TRAINING_SPLITS) or self.selection.is_in_source or self._task.card.diagnostic:
            return []
        training, validation = self._protocol.drawn_on()
        splits = [*training, *validation] if self._split == "test" else training
        return splits if self._task.is_published else list(map(self._kept_from_training.removed_from, splits))

    # The rules

    def screen(self, split: str, rows: list[Example]) -> list[Example]:
        """Leave out of a split's rows those that a model may not get."""
        if self._is_outside(split):
            return self._screen_outside(split, rows)
        if not rows or self._task.is_published:
            return rows
        if split in VALIDATION_SPLITS:
            return self._trained.removed_from(self._test.removed_from(rows))
        kept = self._kept_from_training.removed_from(rows)
        if not kept and split in ("train", SOURCE):
            raise InputError(
                f"Every training row of {self._task.name} has the text of a row that is scored, so none is left to "
                "train on. Give each split its own texts, or give all the rows as one file, which is then split."
            )
        return kept

    def _is_outside(self, split: str) -> bool:
        """Tell whether a split has the rows of another task."""
        is_source = split in (SOURCE, SOURCE_VALIDATION)
        return split in OUTSIDE_SPLITS or (is_source and self.selection.setting.target is None)

    def _screen_outside(self, split: str, rows: list[Example]) -> list[Example]:
        if split not in VALIDATION_SPLITS:
            return self._kept_from_source.removed_from(rows)
        held_out = self._test if self.selection.is_in_source else self._kept_from_source
        rows, outside = held_out.removed_from(rows), self.selection.outside
        if not rows or outside is None or outside.is_published:
            return rows
        return HeldOut(self._task.kind, [outside.rows("train")]).removed_from(rows)

    @property
    def _stands_in_for_test(self) -> bool:
        """Tell whether validation rows are scored in the place of test rows."""
        return self._split in INNER_SPLITS or self._protocol.scores_validation

    @cached_property
    def _test(self) -> HeldOut:
        """Gather the test rows."""
        kind, splits = self._task.kind, [self._protocol.test_rows()]
        if self._split in INNER_SPLITS:  # Where there are validation rows, they stand in for hidden test rows.
            splits.append(self._protocol.whole("validation"))
        dialogues = []
        if kind.dialogues and not self._task.is_published:
            dialogues = units_of(kind, self._protocol.whole("train"))
        return HeldOut(kind, splits, set(map(dialogue_trace, dialogues)))

    @cached_property
    def held_out(self) -> HeldOut:
        """Gather the test rows, and the validation rows too where those are scored."""
        protocol, splits = self._protocol, list(self._test.splits)
        if self.selection.is_in_source:  # Its validation rows lose their copies of its training rows.
            return self._test
        if self._split in VALIDATION_SPLITS and self._split != "validation":
            splits.append(protocol.rows(self._split))
        elif self._split == "validation" or protocol.scores_validation:
            splits.append(protocol.transfer.tuning_rows() if protocol.transfer else protocol.whole("validation"))
        return replace(self._test, splits=splits)

    @cached_property
    def _kept_from_training(self) -> HeldOut:
        """Gather the rows whose copies the task's own training rows lose, whichever split is scored.

        Validation rows lose their copies of training rows. Only if none would be left is it the other way round.
        """
        if self._stands_in_for_test:
            return self.held_out
        kind = self._task.kind
        training, validation = (list(map(self._test.removed_from, splits)) for splits in self._protocol.drawn_on())
        is_within_training = not any(map(HeldOut(kind, training).removed_from, validation))
        if is_within_training and any(map(HeldOut(kind, validation).removed_from, training)):
            return HeldOut(kind, [*self._test.splits, *validation])
        return self._test

    @cached_property
    def _trained(self) -> HeldOut:
        """Gather the task's own rows that a model may train on, which no validation row may copy."""
        training, _ = self._protocol.drawn_on()
        return HeldOut(self._task.kind, list(map(self._kept_from_training.removed_from, training)))

    @cached_property
    def _kept_from_source(self) -> HeldOut:
        """Gather the held-out rows, and the training rows that would make a few-shot result none."""
        kind, pool, outside = self._task.kind, self._protocol.held_back(), self.selection.outside
        if self._protocol.scores_every_row:  # All folds share the source model.
            return HeldOut(kind, [self._protocol.rows(ALL)])
        if pool and outside and self._task.is_published:
            leaks = HeldOut(kind, [pool]).leaks_in("", [outside.rows("train")])
            if sum(len(leak.originals) for leak in leaks) <= CHANCE_OVERLAP * len(pool):
                return self.held_out
        return HeldOut(kind, [*self.held_out.splits, pool])

    # What was left out

    def leaks(self, *, with_outside: bool = True) -> list[Leak]:
        """Describe the copies of held-out rows that the stages lack, and with `with_outside` those of `source=` too."""
        found = [leak for part in self._parts for leak in part._leaks_in_task()]
        outside = self.selection.outside
        if with_outside and outside and not self.selection.source_model:
            splits = [outside.rows("train")]
            if not self.selection.is_in_source:
                splits.append(outside.rows("validation"))
            found += self._kept_from_source.leaks_in(f"the source {outside.name}", splits)
        return found

    def shortfalls(self) -> list[str]:
        """Describe where the sample of training rows falls short of the setting, in any fold."""
        return list(dict.fromkeys(note for part in self._parts for note in part._protocol.shortfalls(part.screen)))

    def notes_on_scored(self) -> list[str]:
        """Describe what the scored rows lack, for whoever scores them."""
        notes = self.shortfalls() if self._split == "train" else []
        if self.copies:
            notes.append(f"Left {counted(len(self.copies), 'validation row')} out, for copying a training or test row.")
        return notes

    def notes_on_export(self) -> list[str]:
        """Describe what the scored rows lack, for whoever takes them elsewhere to train on."""
        leaks = self.leaks(with_outside=self._is_outside(self._split)) if self._split in TRAINING_SPLITS else []
        return [*self.notes_on_scored(), *(leak.note(self._task) for leak in leaks)]

    @property
    def _parts(self) -> list["Screening"]:
        """List a screening for each model that is trained, which is one for each fold."""
        selection = self.selection
        if not selection.folds or selection.fold is not None:
            return [self]
        return [Screening(replace(selection, fold=fold)) for fold in range(selection.folds)]

    def _leaks_in_task(self) -> list[Leak]:
        if self._task.is_published:
            return []
        training, validation = self._protocol.drawn_on()
        place = f"the training rows of {self._task.name}"
        found = self._kept_from_training.leaks_in_training(place, training, self._task.kind)
        if self._protocol.withholds_validation:
            return found
        place = f"the validation rows of {self._task.name}"
        found += self._test.leaks_in(place, validation)
        repeats = self._trained.leaks_in(place, map(self._test.removed_from, validation))
        return found + [leak._replace(original="training row") for leak in repeats]
