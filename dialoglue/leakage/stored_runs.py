"""What a stored run says of its model's leaks: the rows that it left out, and those that it trained on."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from dialoglue import migrations
from dialoglue.leakage.screening import screening_of
from dialoglue.leakage.seen import Seen, SeenTexts
from dialoglue.registry.tasks import Task
from dialoglue.splits import DescribedSetting, Selection
from dialoglue.splits.history import History, read_history
from dialoglue.support.documents import Result, validate
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_json
from dialoglue.support.model_folders import KEY_FILE, MODEL_FOLDER, RESULT_FILE

Part = TypeVar("Part", bound=Result)


def read_result_part(run: Path, part: type[Part]) -> Part:
    """Read some keys of a run's result.json, in today's format, for the packages below `RunResult`'s."""
    path = run / RESULT_FILE
    stored = read_json(path)
    if not isinstance(stored, dict):
        raise InputError(f"{path} is damaged: it holds no result.")
    return validate(part, migrations.run_result(stored), f"{path} is damaged")


class _Run(Result):
    left_out_ids: list[str] | None = None
    refit: object = None


def _run_of(predictions: Path) -> tuple[Path, _Run]:
    is_in_run = predictions.is_file() and (predictions.parent / KEY_FILE).is_file()
    folder = predictions.parent if is_in_run else predictions
    if (folder / RESULT_FILE).is_file():
        with suppress(InputError):  # The predictions are of use even if the result is damaged.
            return folder, read_result_part(folder, _Run)
    return folder, _Run()


def left_out_by_run(predictions: Path) -> frozenset[str]:
    """Read the ids that a run left out of its score, given its folder or a file in that."""
    return frozenset(_run_of(predictions)[1].left_out_ids or ())


def history_of_run(predictions: Path) -> History | None:
    """Read what the model that made a run's predictions was trained on. After a refit, another one is stored."""
    folder, run = _run_of(predictions)
    return None if run.refit else read_history(folder / MODEL_FOLDER)


class Fingerprint(Result):
    rows: int
    sha256: str


class _Signature(Result):
    seen: int | str | None = None


class _Training(Result):
    """The part of a result that tells which rows its model was given."""

    data: dict[str, Fingerprint]
    setting: DescribedSetting
    signature_fields: _Signature
    refit: object = None


def seen_by_fingerprints(run: Path, task: Task) -> Seen:
    """Find what the model behind a run's predictions has seen of a task, where it has no record of its own."""
    training = read_result_part(run, _Training)
    trained, validated = (_texts_of(training, task, split) or SeenTexts() for split in ("train", "validation"))
    return Seen(trained, validated)


def completed_by_run(seen: Seen, folder: Path, task: Task) -> Seen:
    """Complete the record of a stored model that does not know its training rows, from the run that it is in."""
    run = folder.parent if folder.name == MODEL_FOLDER else folder
    if seen.trained is not None or not (run / RESULT_FILE).is_file():
        return seen
    training = read_result_part(run, _Training)
    # Then it has trained on other rows too, which no fingerprint tells.
    if training.refit or training.setting.source or training.signature_fields.seen:
        return seen
    validated = _texts_of(training, task, "validation") or seen.validated
    return replace(seen, trained=_texts_of(training, task, "train"), validated=validated)


def _texts_of(training: _Training, task: Task, split: str) -> SeenTexts | None:
    """Hash the task's split, if that is just what the run was given."""
    if split not in training.data or split not in task.card.main_splits:
        return None
    with suppress(InputError):
        for rows in (task.split(split), screening_of(Selection(task)).for_training(split)):
            if task.fingerprint(rows) == training.data[split].sha256:
                return SeenTexts.of(task.kind, rows)
    return None
