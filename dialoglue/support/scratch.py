"""Temporary folders that do not outlast their process, even if it is killed."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_NAME = ".dialoglue-{}.partial"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Give a new private folder in `parent`, or among the system's temporary files, and remove it afterwards.

    A lock tells whether its process lives. A process id would not, on a disk that several machines share.
    """
    parent = parent or Path(tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(parent)
    folder = parent / _NAME.format(secrets.token_hex(8))
    with _held(folder):
        folder.mkdir(mode=0o700)
        yield folder


def remove_abandoned(parent: Path | None = None) -> None:
    """Remove the scratch folders that killed processes have left in `parent`, or among the temporary files."""
    for folder in list((parent or Path(tempfile.gettempdir())).glob(_NAME.format("*"))):
        with suppress(OSError), _held(folder):  # It may be a live process's, or another user's.
            pass


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, or raise an OSError at once. Then remove both."""
    path = folder.with_suffix(".lock")
    lock = FileLock(path, thread_local=False)
    lock.acquire(blocking=False)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        path.unlink(missing_ok=True)
