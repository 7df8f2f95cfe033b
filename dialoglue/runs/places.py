"""Which folder a run gets, and holding it against other processes."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from dialoglue.registry.destinations import check_folder
from dialoglue.runs.identity import Identity
from dialoglue.runs.job import Job
from dialoglue.runs.store import RunFolder
from dialoglue.settings import UNLABELLED, Setting, Stage
from dialoglue.settings.setting import without_in_words
from dialoglue.support import processes
from dialoglue.support.errors import InputError
from dialoglue.support.files import atomic
from dialoglue.support.model_folders import KEY_FILE, RESULT_FILE
from dialoglue.support.notices import inform
from dialoglue.support.scratch import remove_abandoned


def claim(out: Path, job: Job, identity: Identity) -> AbstractContextManager[RunFolder]:
    return claim_run(out, job.task.name, _group(job), job.selection.seed, identity.key)


def usual_folder(out: Path, job: Job) -> Path:
    """It is the job's unless another run had the name first."""
    return _parent(out, job.task.name, _group(job)) / f"seed-{job.selection.seed}"


def find_folder(out: Path, job: Job, identity: Identity) -> RunFolder | None:
    """The folder that some process has claimed for the job, without waiting for it."""
    path = processes.from_main(lambda: _known_folder(usual_folder(out, job), identity.key))
    return None if path is None else RunFolder(path)


def claim_source(out: Path, job: Job, stage: Stage, key: str, *, is_outside: bool) -> AbstractContextManager[RunFolder]:
    """Another task's model lies under that task's name, where every task that starts from it finds it."""
    setting = job.selection.setting
    if is_outside:
        origin = without_in_words(stage.without)
    elif job.task.card.transfer.targets or job.selection.keeps_labels:  # No target is another's source.
        origin = [*filter(None, [Setting(source=setting.source).origin]), setting.name]
    else:
        origin = [setting.origin]
    group = [job.recipe.name, *origin, *[UNLABELLED] * bool(stage.unlabelled), "source"]
    return claim_run(out, stage.task or job.task.name, group, stage.seed, key)


@contextmanager
def claim_run(out: Path, task: str, group: Sequence[str], seed: int, key: str) -> Iterator[RunFolder]:
    """The folder of the work with this key, held against other jobs' processes."""
    parent = _parent(out, task, group)
    check_folder(out, "out")
    with _held(parent, key, lambda: _folder_for(parent / f"seed-{seed}", key)) as path:
        yield (folder := RunFolder(path))
        if (path / RESULT_FILE).exists():  # An earlier process may have been killed between finishing and tidying.
            folder.tidy()


@contextmanager
def claim_exactly(folder: Path, key: str) -> Iterator[None]:
    """The folder that the user named, unless other work is in it."""

    def take() -> Path:
        return folder if _is_for(folder, key) else _taken(folder, key)

    check_folder(folder, "out")
    with _held(folder.resolve().parent, key, take):
        yield


@contextmanager
def _held(parent: Path, key: str, take: Callable[[], Path]) -> Iterator[Path]:
    with _locked(parent, key, take) if processes.is_main() else nullcontext(parent) as path:
        yield processes.from_main(lambda: path)


@contextmanager
def _locked(parent: Path, key: str, take: Callable[[], Path]) -> Iterator[Path]:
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
            path = take()
        try:
            yield path
        finally:
            with naming:
                if _files_in(path) == [KEY_FILE]:  # A run that left nothing frees its name.
                    shutil.rmtree(path)
    finally:
        working.release()


def _folder_for(plain: Path, key: str) -> Path:
    """The plain name, unless a different run has it already: no run overwrites another."""
    if path := _known_folder(plain, key):
        return path
    suffixed = _suffixed(plain, key)
    if not _files_in(plain):
        return _taken(plain, key)
    inform(f"{plain} holds a run with other options, data or versions, so this one goes to {suffixed}.")
    return _taken(suffixed, key)


def _known_folder(plain: Path, key: str) -> Path | None:
    return next((path for path in (_suffixed(plain, key), plain) if _is_for(path, key)), None)


def _suffixed(plain: Path, key: str) -> Path:
    return plain.with_name(f"{plain.name}-{key[:8]}")


def _group(job: Job) -> list[str]:
    split = job.selection.split
    group = [job.recipe.name, str(job.selection.setting), *[UNLABELLED] * bool(job.stage.unlabelled)]
    folds = job.selection.folds
    group += [f"folds-{folds}"] if folds else [split] * (split != "test" and not job.predicts_test)
    return group + ["refit"] * job.refit + ["multitask"] * bool(job.team)


def _parent(out: Path, task: str, group: Sequence[str]) -> Path:
    return out / _safe(task) / _safe("-".join(group))


def _is_for(path: Path, key: str) -> bool:
    return (path / KEY_FILE).is_file() and (path / KEY_FILE).read_text() == key


def _taken(path: Path, key: str) -> Path:
    if _files_in(path):
        other = "work with other options, data or versions" if (path / KEY_FILE).exists() else "something else"
        raise InputError(f"{path} holds {other}. Move it, or choose another `out=`.")
    with atomic(path / KEY_FILE) as partial:
        partial.write_text(key)
    return path


def _files_in(path: Path) -> list[str]:
    remove_abandoned(path)
    return [file.name for file in path.rglob("*") if file.is_file()]


def _safe(name: str) -> str:
    return re.sub(r"[^\w.@-]+", "_", name)
