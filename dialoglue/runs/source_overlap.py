"""What a source from outside has in common with the task that it serves."""

from collections.abc import Sequence

from dialoglue.examples import Example
from dialoglue.kinds import Kind
from dialoglue.models.estimator import ENCODER_FOLDER
from dialoglue.runs.job import Job
from dialoglue.runs.seen_text import CHANCE_OVERLAP, texts_of
from dialoglue.settings import Stage
from dialoglue.settings.domains import family_of
from dialoglue.settings.overlap import SEEN_FILE, VALIDATED_FILE, SeenTexts
from dialoglue.settings.sources import SourceModel
from dialoglue.support.notices import warn


def outside_rows(job: Job) -> Stage | None:
    """The stage of the other task, if the source is one."""
    return job.outside_stage if job.selection.setting.target else job.source_stage


def holds_own_text(job: Job) -> bool:
    """Whether the source has training texts of the task, or of its target, that the setting holds back. It warns."""
    selection, task = job.selection, job.task
    if selection.outside is None or selection.transfer is None:
        return False
    pool = selection.transfer.target("train") if selection.setting.target else selection.training_pool()
    if stored := selection.source_model:
        is_held = _has_trained_on(stored, job, pool)
    else:
        own, source = texts_of(task, pool), outside_rows(job)
        is_held = len(own & texts_of(task, source.train if source else ())) > CHANCE_OVERLAP * len(own)
    if is_held:
        share = "has trained on" if stored else "holds most of the"
        warn(f"The source {share} training texts of {task.name}, so this is no few-shot result.")
    return is_held


def _has_trained_on(stored: SourceModel, job: Job, pool: Sequence[Example]) -> bool:
    own = [stage for stage in stored.stored.trained_on or () if stage.task == job.task.name]
    setting = job.selection.setting
    allowed = job.source_stage if setting.target and job.source_stage else job.stage
    if setting.name != "full" and any(stage.rows > len(allowed.train) for stage in own):
        return True
    if setting.target and own:  # It was refused if it had the target's labels.
        return any(stage.unlabelled for stage in own)
    if own:
        return len(job.stage.train) < len(pool)
    seen = SeenTexts.read(stored.folder)
    return seen is not None and len(seen.rows_among(job.task.kind, pool)) > CHANCE_OVERLAP * len(pool)


def rows_met_by(stored: SourceModel, kind: Kind, scored: Sequence[Example]) -> list[Example]:
    """In training, in validation, or in its encoder's pretraining."""
    trained, validated = (SeenTexts.read(stored.folder, name) for name in (SEEN_FILE, VALIDATED_FILE))
    if trained is None:
        warn(f"The source {stored.name} keeps no record of its training texts, so a leak cannot be counted.")
    labelled = (trained or SeenTexts()) | (validated or SeenTexts())
    others = (SeenTexts.read(stored.folder / ENCODER_FOLDER) or SeenTexts()) - labelled
    met = {row.id for row in (*labelled.rows_among(kind, scored), *others.rows_among(kind, scored, in_any_form=True))}
    return [row for row in scored if row.id in met]


def warn_of_kindred_domains(job: Job) -> None:
    """A domain that is held out of the task is not new to a model if the source has one by its name."""
    outside, target = job.selection.outside, job.selection.setting.target
    if outside is None or target is None:
        return
    singular = family_of(target).removesuffix("s")
    if kin := [domain for domain in outside.domains if family_of(domain).removesuffix("s") == singular]:
        warn(
            f"The source {outside.name} has {', '.join(kin)}, so the domain {target} is not new to the model. "
            "`source_without=` leaves domains out of a task that is a source."
        )
