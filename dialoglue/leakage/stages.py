"""The stages that a job trains on. Logs, a multitask group and the source's seed enter them here, and nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from dialoglue.leakage.held_out import HeldOut, Leak
from dialoglue.leakage.logs import Screened, numbered, screened, screened_for
from dialoglue.leakage.screening import Screening, screening_of
from dialoglue.splits import Selection, Stage
from dialoglue.types import Example


class TextUse(NamedTuple):
    """What a model does with unlabelled text."""

    reads: bool
    """Whether the task's own stage takes any."""
    source_reads: bool
    labels: bool
    """Whether it gives the text labels and trains on those. The task's own text is then screened as logs are."""


@dataclass(frozen=True)
class Stages:
    """The stages of a selection's protocol, with the text that a run adds and without the rows that would leak."""

    selection: Selection
    use: TextUse
    unlabelled: bool = False
    """Whether the model is offered the text of the training rows that the setting leaves out."""
    logs: Sequence[Example] | None = None
    source_seed: int | None = None
    group: Sequence["Stages"] = ()
    """Those of all the tasks that train one model together, each as it would be alone."""

    @cached_property
    def screening(self) -> Screening:
        return screening_of(self.selection)

    @property
    def partners(self) -> list["Stages"]:
        """List the stages of the group's other tasks."""
        return [member for member in self.group if member.selection.task is not self.selection.task]

    @cached_property
    def main(self) -> Stage:
        """Make the last stage, which has the task's or the target's rows, and none that a partner is scored on."""
        stage = self._without_logs
        if self.texts is not None:
            stage = _with_text(replace(stage, unlabelled=[]) if self.use.labels else stage, self.texts.rows)
        for partner in self.partners:
            parts = stage.train, stage.validation, stage.unlabelled
            held_out = partner.screening.held_out
            train, validation, unlabelled = (held_out.removed_from(rows, self.selection.task.kind) for rows in parts)
            stage = replace(stage, train=train, validation=validation, unlabelled=unlabelled)
        return stage

    @cached_property
    def source(self) -> Stage | None:
        """Make the stage before that, unless there is none, or every row of it was a copy of a held-out one."""
        unlabelled = self.unlabelled and self.use.source_reads
        stage = self.selection.protocol.source_stage(self.screening.screen, unlabelled=unlabelled)
        if stage is None or not stage.train:
            return None
        if self.use.source_reads and self.logs:
            stage = _with_text(stage, screened_for(self.screening, self.logs, stage).rows)
        return stage if self.source_seed is None else replace(stage, seed=self.source_seed)

    @cached_property
    def outside(self) -> Stage | None:
        """Make the stage of another task that comes before a target's other domains, if there is one."""
        if self.source is None:
            return None
        stage = self.selection.protocol.outside_stage(self.screening.screen, self.source)
        return stage if stage and stage.train else None

    @property
    def earlier(self) -> list[Stage]:
        """List all that comes before the task's own stage, in order."""
        return [stage for stage in (self.outside, self.source) if stage]

    @cached_property
    def final(self) -> Stage:
        """Make the stage of a refit, from which nothing is held out."""
        stage = self.selection.protocol.final_stage()
        if not self.logs:
            return stage
        return _with_text(stage, screened(self.selection.task.kind, self.logs, stage.train, []).rows)

    @cached_property
    def texts(self) -> Screened | None:
        """Screen the logs for the task's own stage, and the task's unlabelled rows if the model is to label them."""
        stage = self._without_logs
        rows = [*(stage.unlabelled if self.use.labels else ()), *(self.logs or ())]
        return screened_for(self.screening, rows, stage) if rows and self.use.reads else None

    @cached_property
    def _without_logs(self) -> Stage:
        return self.selection.protocol.stage(self.screening.screen, unlabelled=self.unlabelled and self.use.reads)

    def leaks_in_partners(self) -> list[Leak]:
        """Describe the copies of this task's held-out rows that its partners lack."""
        in_every_fold, leaks = self.selection.protocol.scores_every_row, []
        for partner in self.partners:
            if in_every_fold:
                stage, held_out = partner.final, HeldOut(self.selection.task.kind, [self.screening.scored])
            else:
                stage, held_out = partner.main, self.screening.held_out
            task, splits = partner.selection.task, (stage.train, stage.validation, stage.unlabelled)
            leaks += held_out.leaks_in(f"the jointly trained task {task.name}", splits, task.kind)
        return leaks

    def leaks_of_partner(self, partner: "Stages") -> list[Leak]:
        """Describe the copies of a partner's held-out rows that this task's training rows lack in turn."""
        task = self.selection.task
        alone = next(member for member in self.group if member.selection.task is task).main
        place = f"the training rows of {task.name}"
        return partner.screening.held_out.leaks_in_training(place, [alone.train], task.kind)


def _with_text(stage: Stage, rows: Sequence[Example]) -> Stage:
    return replace(stage, unlabelled=[*stage.unlabelled, *numbered(rows)])
