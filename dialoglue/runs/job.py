"""One recipe on one selection, and the stages that it trains on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

from dialoglue.data.unlabelled import read_logs
from dialoglue.leakage.encoders import seen_by_encoder
from dialoglue.leakage.screening import Leak, Screened, said, screened
from dialoglue.leakage.seen import Seen
from dialoglue.leakage.seen_rows import SeenRows
from dialoglue.models.recipes import Recipe
from dialoglue.models.trained import seen_by_model
from dialoglue.registry.tasks import Task
from dialoglue.splits import ALL, SOURCE_VALIDATION, Selection, Stage
from dialoglue.support.errors import InputError, counted, expect, first_few
from dialoglue.support.files import StrPath
from dialoglue.support.notices import inform
from dialoglue.types import Example

LOGS = "unlabelled_file"
"""Their name among the data of a result."""
Files = StrPath | Iterable[StrPath]


@dataclass(frozen=True, eq=False)
class Logs:
    """They are read once for a task, and all its jobs share them."""

    rows: Sequence[Example]


def log_paths(unlabelled: object, files: Files, column: str | None) -> tuple[Path, ...]:
    """From the arguments of a public function."""
    if isinstance(unlabelled, str | PathLike):
        raise InputError(f"`unlabelled=` is True or False. For a file, give `unlabelled_file={str(unlabelled)!r}`.")
    paths = [files] if isinstance(files, str) or not isinstance(files, Iterable) else list(files)
    paths = [path for path in paths if path is not None]
    for path in paths:
        expect(str | PathLike, "a path, or a list of paths", unlabelled_file=path)
    expect(str, "a column's name", unlabelled_column=column)
    if column and not paths:
        raise InputError("`unlabelled_column=` names a column of an `unlabelled_file=`. Add one, or leave it out.")
    return tuple(dict.fromkeys(map(Path, paths)))


def logs_for(task: Task, paths: Sequence[Path], column: str | None) -> Logs | None:
    if paths and task.kind.dialogues:
        raise InputError(
            f"`unlabelled_file=` holds single texts, and {task.name} is a task of whole dialogues. "
            "Give the file to `pretrain` as `text=`, and its folder to `encoder=`."
        )
    return Logs([row for path in paths for row in read_logs(path, task.kind, column or "")]) if paths else None


def screen(selection: Selection, rows: Sequence[Example], stage: Stage) -> Screened:
    """All validation and test rows are held out, whichever of them this run samples or scores."""
    if selection.folds:  # Each row is scored in some fold.
        return screened(selection.task.kind, rows, stage.train, [], selection.rows(ALL))
    if selection.transfer:
        whole = selection.transfer.target("validation")
    else:
        whole = selection.pools().get("validation_pool") or selection.rows("validation")
    validation = [*whole, *stage.validation, *(selection.chosen if selection.split != "test" else ())]
    return screened(selection.task.kind, rows, stage.train, validation, selection.rows("test"))


def numbered(rows: Sequence[Example]) -> list[Example]:
    """So that a run is the same wherever its file lies."""
    return [replace(row, id=f"unlabelled-{number}") for number, row in enumerate(rows)]


def with_rows(stage: Stage, rows: Sequence[Example]) -> Stage:
    return replace(stage, unlabelled=[*stage.unlabelled, *numbered(rows)])


def report(selection: Selection, found: Screened) -> list[Leak]:
    """Say how many texts are taken, and give those that would have flattered the score."""
    counts = {"validation text": len(found.validation), "repeat": found.repeats, "blank": found.blanks}
    others = ", ".join(counted(count, name) for name, count in counts.items() if count)
    inform(
        f"Taking {counted(len(found.rows), 'unlabelled text')}" + (f", and leaving out {others}." if others else ".")
    )
    kind = selection.task.kind
    splits = [selection.chosen] if selection.folds else selection.held_out.splits
    held_out = {said(kind, row) for rows in splits for row in rows}
    if not (copies := [row for row in (*found.test, *found.validation) if said(kind, row) in held_out]):
        return []
    texts = {said(kind, row) for row in copies}
    originals = [row for rows in splits for row in rows if said(kind, row) in texts]
    return [Leak(f"the unlabelled text ({first_few([row.id for row in copies], 3)})", len(copies), originals)]


@dataclass(frozen=True)
class Job:
    selection: Selection
    recipe: Recipe
    reads_unlabelled: bool = False
    source_seed: int | None = None
    refit: bool = False
    predicts_test: bool = False
    """Where its labels are hidden, and other rows are scored."""
    best_of: int | None = None
    """Among how many trials its options were chosen on the very rows that it is scored on."""
    team: tuple["Job", ...] = ()
    """All the jobs that train one model together, each as it would be alone."""
    logs: Logs | None = None
    is_trial: bool = False
    """Whether its score chooses the options of a model that is then scored on the test rows."""
    fold_recipes: tuple[Recipe, ...] = ()
    """What each fold chose in a sweep. `recipe` is then only that of a refit."""
    swept: int | None = None
    """Among how many trials the folds chose."""

    def __str__(self) -> str:
        model = " ".join([self.recipe.name, *self.recipe.changes])
        return f"{self.task.name}, {model}, {self.selection.setting}, seed {self.selection.seed}"

    @property
    def task(self) -> Task:
        return self.selection.task

    @property
    def scores_source(self) -> bool:
        """Whether the source model itself is scored, which is how options are chosen for zero shots."""
        return self.selection.split == SOURCE_VALIDATION

    @property
    def keeps_source_model(self) -> bool:
        """Whether its model is the source's, which has nothing new to learn of the target."""
        return self.scores_source or (self.selection.keeps_labels and self.selection.setting.shots == 0)

    def in_fold(self, fold: int) -> "Job":
        team = tuple(member.in_fold(fold) for member in self.team)
        recipe = self.fold_recipes[fold] if self.fold_recipes else self.recipe
        selection = replace(self.scored, fold=fold)
        return replace(self, selection=selection, recipe=recipe, team=team, fold_recipes=(), swept=None)

    @cached_property
    def start(self) -> tuple[str, Seen]:
        """Name the stored weights that it starts from, and read what they have seen."""
        if stored := self.selection.source_model:
            return f"the source {stored.name}", seen_by_model(stored.folder)
        if self.recipe.seen:
            return f"the model {self.recipe.name}", self.recipe.seen
        return f"the encoder {self.recipe.encoder}", seen_by_encoder(self.recipe.encoder_folder)

    @cached_property
    def seen(self) -> SeenRows:
        name, seen = self.start
        return self.selection.seen_by(name, [seen])

    @cached_property
    def scored(self) -> Selection:
        """Select the rows that it is scored on, which lack any that it is too late to leave out of training."""
        selection = self.selection
        selection.check_is_scorable()
        if self.is_trial and selection.transfer and (caveat := selection.transfer.caveat(selection.split)):
            raise InputError(f"`sweep=` has no fair rows to choose on. {caveat} Sweep with `setting='full'`.")
        if not (left_out := self.seen.ids):
            return selection
        rows = f"{counted(len(selection.chosen), 'row')} of {self.task.name}"
        if len(left_out) == len(selection.chosen):
            raise InputError(
                f"None of the {rows} can be scored, since {self.seen.name} has seen them. Start from one that has "
                "not. Or give its task as `source=`, and they are left out before it trains."
            )
        return replace(selection, excluded=selection.excluded | left_out)

    @cached_property
    def partners(self) -> list["Job"]:
        """List the jobs of the other tasks that it trains with."""
        return [member for member in self.team if member.task is not self.task]

    @cached_property
    def members(self) -> list["Job"]:
        """List its team as each of them trains in it."""
        return [replace(member, team=self.team) if member.task is not self.task else self for member in self.team]

    @cached_property
    def _plain_stage(self) -> Stage:
        return self.selection.stage(unlabelled=self.reads_unlabelled and self.recipe.reads_unlabelled)

    @cached_property
    def screening(self) -> Screened | None:
        """Of its logs, and of the task's own unlabelled rows if the model is to label them."""
        own = self._plain_stage.unlabelled if self.recipe.self_trains else ()
        rows = [*own, *(self.logs.rows if self.logs else ())]
        return screen(self.selection, rows, self._plain_stage) if rows and self.recipe.reads_unlabelled else None

    @cached_property
    def stage(self) -> Stage:
        stage = self._plain_stage
        if (found := self.screening) is not None:
            stage = with_rows(replace(stage, unlabelled=[]) if self.recipe.self_trains else stage, found.rows)
        for partner in self.partners:
            parts = stage.train, stage.validation, stage.unlabelled
            held_out = partner.selection.held_out
            train, validation, unlabelled = (held_out.removed_from(rows, self.task.kind) for rows in parts)
            stage = replace(stage, train=train, validation=validation, unlabelled=unlabelled)
        return stage

    @cached_property
    def source_stage(self) -> Stage | None:
        reads = self.recipe.with_options(self.recipe.options.for_source()).reads_unlabelled
        stage = self.selection.source_stage(unlabelled=self.reads_unlabelled and reads)
        if stage and not stage.train:  # Every row of another task was a copy of a held-out one.
            return None
        if stage and reads and self.logs:
            stage = with_rows(stage, screen(self.selection, self.logs.rows, stage).rows)
        return stage if stage is None or self.source_seed is None else replace(stage, seed=self.source_seed)

    @cached_property
    def outside_stage(self) -> Stage | None:
        stage = self.source_stage and self.selection.outside_stage(self.source_stage)
        return stage if stage and stage.train else None

    @property
    def source_stages(self) -> list[Stage]:
        """All that it trains on before its own stage, in order."""
        return [stage for stage in (self.outside_stage, self.source_stage) if stage]

    @cached_property
    def final_stage(self) -> Stage:
        stage = self.selection.final_stage()
        return with_rows(stage, screened(self.task.kind, self.logs.rows, stage.train, []).rows) if self.logs else stage

    @cached_property
    def unscored(self) -> list[Example]:
        return self.selection.rows("test") if self.predicts_test else []
