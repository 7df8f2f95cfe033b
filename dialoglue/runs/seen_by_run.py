"""What a run's model has seen, by the fingerprints in its result, where the model has no record of it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dialoglue.leakage.seen import Seen, SeenTexts
from dialoglue.registry.tasks import Task
from dialoglue.runs.result import RunResult
from dialoglue.splits import Selection
from dialoglue.support.errors import InputError
from dialoglue.support.model_folders import MODEL_FOLDER, RESULT_FILE


def rows_of_run(run: RunResult, task: Task, split: str) -> SeenTexts | None:
    """Hash the task's split, if that is just what the run was given."""
    if split not in run.data or split not in task.card.main_splits:
        return None
    with suppress(InputError):
        for rows in (task.split(split), Selection(task).for_training(split)):
            if task.fingerprint(rows) == run.data[split].sha256:
                return SeenTexts.of(task.kind, rows)
    return None


def rebuilt(seen: Seen, folder: Path, task: Task) -> Seen:
    """Complete the record of a stored model that does not know its training rows, from the run that it is in."""
    path = (folder.parent if folder.name == MODEL_FOLDER else folder) / RESULT_FILE
    if seen.trained is not None or not path.is_file():
        return seen
    run = RunResult.read(path)
    # Then it has trained on other rows too, which no fingerprint tells.
    if run.refit or run.setting.source or run.signature.seen:
        return seen
    validated = rows_of_run(run, task, "validation") or seen.validated
    return replace(seen, trained=rows_of_run(run, task, "train"), validated=validated)
