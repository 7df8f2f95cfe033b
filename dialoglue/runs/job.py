"""A job, which is one recipe on one selection, and the logs that it may be given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

from dialoglue.data.containers import is_container
from dialoglue.data.inputs import texts_or_paths
from dialoglue.data.memory import Data, InMemory
from dialoglue.data.unlabelled import read_logs
from dialoglue.leakage.account import Leakage, LeftOut, leakage_of, left_out_of
from dialoglue.leakage.encoders import seen_by_encoder
from dialoglue.leakage.seen_rows import SeenRows, seen_by
from dialoglue.leakage.stages import Stages, TextUse
from dialoglue.leakage.weights import Start, check_few_shot, read_beyond_setting, without_met_services, without_seen
from dialoglue.models.prompted.family import PROMPTED
from dialoglue.models.recipes import PublicSource, Recipe
from dialoglue.models.trained import seen_by_model
from dialoglue.registry.tasks import Task
from dialoglue.scoring.score import Score
from dialoglue.splits import SOURCE_VALIDATION, Selection, Stage
from dialoglue.support.errors import InputError, counted, expect
from dialoglue.support.files import StrPath
from dialoglue.types import Example

LOGS = "unlabelled_file"
"""Their name among the data of a result."""
Files = StrPath | Data
"""A path, a list of paths, or the texts themselves."""
Log = Path | InMemory


@dataclass(frozen=True, eq=False)
class Logs:
    """The rows of `unlabelled_file=`. They are read once for a task, and all its jobs share them."""

    rows: Sequence[Example]


def logs_given(unlabelled: object, files: Files, column: str | None) -> tuple[Log, ...]:
    """Check the arguments of a public function that name or hold logs, and list those."""
    if isinstance(unlabelled, str | PathLike):
        raise InputError(
            f"`unlabelled=` is True or False, or the texts. For a file, give `unlabelled_file={str(unlabelled)!r}`."
        )
    logs = texts_or_paths(files, "unlabelled_file")
    if is_container(unlabelled):
        logs.append(InMemory(unlabelled, "`unlabelled=`"))
    expect(str, "a column's name", unlabelled_column=column)
    if column and not logs:
        raise InputError("`unlabelled_column=` names a column of an `unlabelled_file=`. Add one, or leave it out.")
    return tuple(logs)


def logs_for(task: Task, paths: Sequence[Log], column: str | None) -> Logs | None:
    """Read the logs for a task, or give None if there are none."""
    return Logs([row for path in paths for row in read_logs(path, task.kind, column or "")]) if paths else None


@dataclass(frozen=True)
class Job:
    """What one run trains and scores. None of its getters warns: `leakage` and `left_out` hold the notes."""

    selection: Selection
    recipe: Recipe
    reads_unlabelled: bool = False
    source_seed: int | None = None
    refit: bool = False
    predicts_test: bool = False
    """Where its labels are hidden, and other rows are scored."""
    best_of: int | None = None
    """Among how many trials its options were chosen on the very rows that it is scored on."""
    group: tuple["Job", ...] = ()
    """Its multitask group: all the jobs that train one model together, each as it would be alone."""
    logs: Logs | None = None
    is_trial: bool = False
    """Whether its score chooses the options of a model that is then scored on the test rows."""
    fold_recipes: tuple[Recipe, ...] = ()
    """What each fold chose in a sweep. `recipe` is then only that of a refit."""
    swept: int | None = None
    """Among how many trials the folds chose."""

    def __str__(self) -> str:
        model = " ".join([self.recipe.name, *self.recipe.changes])
        name = f"{self.task.name}, {model}, {self.selection.setting}, seed {self.selection.seed}"
        return f"{name}, trial" if self.is_trial else name

    @property
    def task(self) -> Task:
        return self.selection.task

    @property
    def activity(self) -> str:
        """Name in a message what is done to the model. A prompted model is not trained."""
        return "preparing" if self.recipe.family is PROMPTED else "training"

    def use_of_rows(self) -> str:
        """Say in a message what the training rows serve for."""
        if not self.stage.train:
            return "zero-shot, with no training rows"
        rows = counted(len(self.stage.train), "row")
        return f"preparing prompts from {rows}" if self.recipe.family is PROMPTED else f"training on {rows}"

    @property
    def scores_source(self) -> bool:
        """Tell whether the source model itself is scored, which is how options are chosen for zero shots."""
        return self.selection.split == SOURCE_VALIDATION

    @property
    def keeps_source_model(self) -> bool:
        """Tell whether its model is the source's, which has nothing new to learn of the target."""
        return self.scores_source or (self.selection.protocol.keeps_labels and self.selection.setting.shots == 0)

    @property
    def public_source(self) -> PublicSource | None:
        """Give the recipe's source, if the job is still to get it."""
        if self.recipe.source is None or self.selection.setting.source is not None:
            return None
        return self.recipe.source if self.task.schema.slots or self.recipe.needs_first_stage else None

    @property
    def is_scored(self) -> bool:
        """Tell whether it has a score. A schema may come with no row at all."""
        selection = self.selection
        return not selection.is_from_schema or selection.split != "test" or bool(self.task.split("test"))

    @cached_property
    def members(self) -> list["Job"]:
        """List its multitask group as each of them trains in it."""
        return [self if member.task is self.task else replace(member, group=self.group) for member in self.group]

    def in_fold(self, fold: int) -> "Job":
        """Narrow a cross-validation to one fold, with the recipe that the fold chose."""
        group = tuple(member.in_fold(fold) for member in self.group)
        recipe = self.fold_recipes[fold] if self.fold_recipes else self.recipe
        selection = replace(self.scored, fold=fold)
        return replace(self, selection=selection, recipe=recipe, group=group, fold_recipes=(), swept=None)

    # What it trains on

    @cached_property
    def stages(self) -> Stages:
        recipe = self.recipe
        for_source = recipe.with_options(recipe.options.for_source())
        return Stages(
            self.selection,
            TextUse(reads=recipe.reads_unlabelled, source_reads=for_source.reads_unlabelled, labels=recipe.self_trains),
            unlabelled=self.reads_unlabelled,
            logs=self.logs.rows if self.logs else None,
            source_seed=self.source_seed,
            group=[member.stages for member in self.group],
        )

    @property
    def stage(self) -> Stage:
        """Give the last stage, which has the task's or the target's rows."""
        return self.stages.main

    @cached_property
    def start(self) -> Start:
        """Name the stored weights that it starts from, and read what they have seen."""
        recipe, encoder = self.recipe, self.recipe.encoder_folder
        if stored := self.selection.source_model:
            return Start(f"the source {stored.name}", seen_by_model(stored.folder), encoder)
        if recipe.seen:
            return Start(f"the model {recipe.name}", recipe.seen, encoder)
        return Start(f"the encoder {recipe.encoder}", seen_by_encoder(encoder), encoder)

    @cached_property
    def left_out(self) -> LeftOut:
        """Describe what its stages lack, and refuse if that leaves a task nothing to train on."""
        left_out = left_out_of(self.stages, trains_source=self.recipe.family.carries_over or self.scores_source)
        for member in self.members:
            if not member.stage.train and not member.recipe.is_zero_shot:
                raise InputError(
                    f"Every training row of {member.task.name} is a copy of a row that another of these tasks is "
                    "scored on, so none is left to train on. Run it alone, without `multitask=True`."
                )
        return left_out

    # What it is scored on

    @cached_property
    def seen(self) -> SeenRows:
        """Find the rows of its selection that the weights which it starts from have seen."""
        return seen_by(self.selection, self.start.name, [self.start.seen])

    @cached_property
    def scored(self) -> Selection:
        """Select the rows that it is scored on, which lack those."""
        selection = self.selection
        self.stages.screening.check_is_scorable()
        warning = selection.transfer.warning(selection.split) if self.is_trial and selection.transfer else None
        if warning:
            raise InputError(f"`sweep=` has no fair rows to choose on. {warning} Sweep with `setting='full'`.")
        return without_met_services(without_seen(selection, self.seen))

    def marked(self, score: Score) -> Score:
        """Note in its score's signature where its model's labels are from, and if it is unknown what its start saw."""
        transfer = self.selection.transfer
        signature = score.signature.adding(descriptions=bool(transfer and transfer.descriptions))
        if self.task.schema.is_of_test_rows:
            signature = signature.adding(labels="test")
        if not self.seen.is_known:
            signature = signature.adding(seen="unknown")
        return score.model_copy(update={"signature": signature})

    @cached_property
    def unscored(self) -> list[Example]:
        """Give the test rows that it only predicts."""
        return self.selection.protocol.rows("test") if self.predicts_test else []

    @cached_property
    def leakage(self) -> Leakage:
        """Count its leaks, and refuse if they would belie its setting or leave no row to score."""
        beyond = read_beyond_setting(self.stages, self.start.encoder)
        check_few_shot(self.stages, self.start)
        _ = self.scored
        return leakage_of(self.stages, self.left_out, self.start, self.seen, beyond)
