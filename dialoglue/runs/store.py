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
from dialoglue.scoring.predictions import PREDICTIONS_FILE, RESULT_FILE

RESULT_FORMAT = 1
_KEY_FILE = ".key"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.scratch = path / "unfinished"

    def result(self) -> Record | None:
        return read_json(self.path / RESULT_FILE) if (self.path / RESULT_FILE).exists() else None

    def begin(self) -> None:
        for leftover in (self.path / MODEL_FOLDER, self.scratch / MODEL_FOLDER):
            shutil.rmtree(leftover, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)

    def store_outputs(self, model: Baseline, predictions: Sequence[Record]) -> None:
        write_json_lines(self.path / PREDICTIONS_FILE, predictions)
        model.save(self.scratch / MODEL_FOLDER)
        (self.scratch / MODEL_FOLDER).rename(self.path / MODEL_FOLDER)

    def finish(self, result: Record) -> None:
        write_json(self.path / RESULT_FILE, result)
        shutil.rmtree(self.scratch, ignore_errors=True)


def finished_runs(root: Path) -> list[Record]:
    """The result of each run under a folder, with its `dir`."""
    results = []
    for path in sorted(root.rglob(RESULT_FILE)):
        result = read_json(path)
        if not isinstance(result, dict) or result.get("format") != RESULT_FORMAT:
            raise InputError(f"{path} is not in result format {RESULT_FORMAT}. Move it, or try a newer dialoglue.")
        results.append(result | {"dir": str(path.parent)})
    return results


@contextmanager
def claim(out: Path, job: Job) -> Iterator[RunFolder]:
    """The job's folder, held against other processes."""
    group = [job.recipe.name, str(job.setting), *([job.split] if job.split != "test" else [])]
    parent = out / _safe(job.task.name) / _safe("-".join(group))
    key = job.key
    parent.mkdir(parents=True, exist_ok=True)
    # Locking the job before naming its folder means that whoever waits here finds the folder as it was left.
    working, naming = FileLock(parent / f".{key[:16]}.lock"), FileLock(parent / ".lock")
    try:
        working.acquire(blocking=False)
    except Timeout:
        inform(f"Waiting for another process that is doing the same run in {parent}.")
        working.acquire()
    try:
        with naming:
            path = _folder_for(parent / f"seed-{job.seed}", key)
        try:
            yield RunFolder(path)
        finally:
            with naming:
                if _files_in(path) == [_KEY_FILE]:  # A run that left nothing frees its name.
                    shutil.rmtree(path)
    finally:
        working.release()


def _folder_for(plain: Path, key: str) -> Path:
    """The plain name, unless a different run has it already: no run overwrites another."""
    suffixed = plain.with_name(f"{plain.name}-{key[:8]}")
    for path in (suffixed, plain):
        if (path / _KEY_FILE).is_file() and (path / _KEY_FILE).read_text() == key:
            return path
    path = suffixed if _files_in(plain) else plain
    if _files_in(path):
        raise InputError(f"{path} holds something else. Move it, or choose another --out.")
    if path == suffixed:
        inform(f"{plain} holds a run with other options, data or versions, so this one goes to {path}.")
    with atomic(path / _KEY_FILE) as partial:
        partial.write_text(key)
    return path


def _files_in(path: Path) -> list[str]:
    return [file.name for file in path.rglob("*") if file.is_file()]


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)
