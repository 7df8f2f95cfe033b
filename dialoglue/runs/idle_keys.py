"""Keys that a caller changed to no effect."""

from collections.abc import Collection, Sequence

from dialoglue.runs.job import Job
from dialoglue.settings import Stage
from dialoglue.support.errors import InputError
from dialoglue.support.notices import silenced, warn


def warn_of_idle_keys(jobs: Sequence[Job]) -> None:
    """It is no error, since one list of changes is often given to several recipes."""
    for key, reason in _idle_in_all(jobs).items():
        warn(f"Changing {key} has no effect: {reason}.")


def refuse_idle_sweep(keys: Collection[str], jobs: Sequence[Job]) -> None:
    """`jobs` are those of every trial."""
    for key, reason in _idle_in_all(jobs, keys).items():
        raise InputError(f"Every value of {key} in `sweep=` would train the same model: {reason}.")


def _idle_in_all(jobs: Sequence[Job], keys: Collection[str] | None = None) -> dict[str, str]:
    if not jobs:
        return {}
    if keys is None:
        keys = dict.fromkeys(change.partition("=")[0] for job in jobs for change in job.recipe.changes)
    idle = dict.fromkeys(jobs[0].recipe.options.renamed(dict.fromkeys(keys)), "")
    for job in jobs:
        if not idle:
            break
        # A label's name may be trained on as one more row, and tasks that train together share their epochs.
        rows = max(len(stage.train) + len(stage.schema.labels) for stage in map(_stage, job.team or [job]))
        is_transfer, has_slots = job.selection.setting.is_transfer, bool(_stage(job).schema.slots)
        own = job.recipe.options.idle_keys(rows=rows, is_transfer=is_transfer, has_slots=has_slots)
        if job.selection.setting.shots == 0:
            replaced = (key for key in idle if getattr(job.recipe.options, f"source_{key}", None))
            own |= {key: f"at zero shots only the source is trained, with source_{key}" for key in replaced}
        idle = {key: own[key] for key in idle if key in own}
    return idle


def _stage(job: Job) -> Stage:
    """Not the job's own, whose sample is to be warned of in its run and stored with that."""
    with silenced():
        return job.selection.stage()
