"""Run folders. A folder is finished once it has a result.json, which is written last."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from dialoglue.errors import InputError
from dialoglue.examples import Record
from dialoglue.files import atomic, read_json, write_json, write_json_lines
from dialoglue.models.base import Baseline
from dialoglue.models.factory import MODEL_FOLDER
from dialoglue.notices import inform
from dialoglue.runs.job import Job
from dialoglue.scoring.predictions import PREDICTIONS_FILE

RESULT_FILE = "result.json"
RESULT_FORMAT = 1
_KEY_FILE = ".key"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.scratch = path / "unfinished"

    def result(self) -> Record | None:
        """The stored result, if the run is finished and none of its parts has been deleted."""
        parts = (RESULT_FILE, PREDICTIONS_FILE, MODEL_FOLDER)
        return read_json(self.path / RESULT_FILE) if all((self.path / part).exists() for part in parts) else None

    def begin(self) -> None:
        (self.path / RESULT_FILE).unlink(missing_ok=True)
        for leftover in (self.path / MODEL_FOLDER, self.scratch / MODEL_FOLDER):
            shutil.rmtree(leftover, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)

    def store_outputs(self, model: Baseline, predictions: Sequence[Record]) -> None:
        write_json_lines(self.path / PREDICTIONS_FILE, predictions)
        model.save(self.scratch / MODEL_FOLDER)
        (self.scratch / MODEL_FOLDER).rename(self.path / MODEL_FOLDER)

    def finish(self, result: Record) -> None:
        write_json(self.path / RESULT_FILE, result)
        shutil.rmtree(self.scratch)


@contextmanager
def claim(out: Path, job: Job) -> Iterator[RunFolder]:
    """The job's folder, held against other processes.

    It has a name that can be typed, unless a different run has that name already: no run overwrites another.
    """
    group = [job.recipe.name, str(job.setting), *([job.split] if job.split != "test" else [])]
    parent = out / _safe(job.task.name) / _safe("-".join(group))
    parent.mkdir(parents=True, exist_ok=True)
    plain = parent / f"seed-{job.seed}"
    suffixed = parent / f"{plain.name}-{job.key[:8]}"
    with FileLock(parent / ".lock"):
        path = next((path for path in (suffixed, plain) if _key_of(path) == job.key), None)
        if path is None:
            path = suffixed if _is_taken(plain) else plain
            if _is_taken(path):
                raise InputError(f"{path} holds something else. Move it, or choose another --out.")
            if path == suffixed:
                inform(f"{plain} holds a run with other options, data or versions, so this one goes to {path}.")
            with atomic(path / _KEY_FILE) as partial:
                partial.write_text(job.key)
    lock = FileLock(parent / f".{path.name}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        inform(f"Waiting for another process that is working on {path}.")
        lock.acquire()
    try:
        yield RunFolder(path)
    finally:
        if path.is_dir() and not _is_taken(path, by_key=False):  # A run that failed at once frees its name.
            shutil.rmtree(path)
        lock.release()


def _key_of(path: Path) -> str | None:
    if (path / _KEY_FILE).is_file():
        return (path / _KEY_FILE).read_text()
    return None


def _is_taken(path: Path, *, by_key: bool = True) -> bool:
    return any(file.is_file() and (by_key or file.name != _KEY_FILE) for file in path.rglob("*"))


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)
