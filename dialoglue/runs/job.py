"""One recipe on one selection, and the stages that it trains on."""

from dataclasses import dataclass, replace
from functools import cached_property

from dialoglue.examples import Example
from dialoglue.models.recipes import Recipe
from dialoglue.registry.tasks import Task
from dialoglue.runs.unlabelled import Logs, screen, with_rows
from dialoglue.settings import SOURCE_VALIDATION, Selection, Stage
from dialoglue.settings.screening import Screened, screened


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
        return replace(self, selection=replace(self.selection, fold=fold), team=team)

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
        if (found := self.screening) is None:
            return self._plain_stage
        stage = replace(self._plain_stage, unlabelled=[]) if self.recipe.self_trains else self._plain_stage
        return with_rows(stage, found.rows)

    @cached_property
    def source_stage(self) -> Stage | None:
        reads = self.recipe.with_options(self.recipe.options.for_source()).reads_unlabelled
        stage = self.selection.source_stage(unlabelled=self.reads_unlabelled and reads)
        if stage and reads and self.logs:
            stage = with_rows(stage, screen(self.selection, self.logs.rows, stage).rows)
        return stage if stage is None or self.source_seed is None else replace(stage, seed=self.source_seed)

    @cached_property
    def outside_stage(self) -> Stage | None:
        return self.source_stage and self.selection.outside_stage(self.source_stage)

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
