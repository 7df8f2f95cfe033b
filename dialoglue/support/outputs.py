"""The rule for every file that a user names as an output: a verb replaces only what it wrote itself.

The cache keeps the digest of each output under its path and verb. A file that differs from it is the user's, and so is
one that a task has since been read from.
"""

import filecmp
import json
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dialoglue.support.errors import InputError
from dialoglue.support.files import atomic, cache_home, digest, file_digest, scratch_folder

_DESCRIPTORS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
_SUFFIX = re.compile(r"\.[a-z\d]{1,8}(\.gz)?$")
"""The longer endings of `mktemp` name no format."""
_AS_DATA = "data"


def format_of(path: Path, known: Sequence[str], argument: str = "path") -> str:
    """Give the ending that decides an output's format. A name without one, such as a pipe's, takes the first."""
    if not (found := _SUFFIX.search(path.name.lower())):
        return known[0]
    suffix = f"{known[0]}.gz" if found[0] == ".gz" else found[0]
    if suffix not in known:
        raise InputError(
            f"Cannot write {path}: this output has no format {found[0]}. `{argument}=` must end in {', '.join(known)}."
        )
    return suffix


def is_stream(path: Path) -> bool:
    """Tell whether it is a pipe, a device, or a name such as /dev/stdout for a file that is open already."""
    if path.absolute().parent in _DESCRIPTORS:
        return path.exists() and not path.is_dir()
    return path.exists() and not (path.is_file() or path.is_dir())


def check_replaceable(path: Path, verb: str, inputs: Iterable[Path] = (), argument: str = "path") -> None:
    """Refuse an input, and any file but this verb's own unedited output. An empty one holds nothing to lose."""
    if is_stream(path):
        return
    check_parents(path, argument)
    if not path.exists():
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give `{argument}=` the name of a file.")
    if any(given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path} is an input of this command, so it is not replaced. Give another `{argument}=`.")
    if path.stat().st_size and file_digest(path) not in written(path, verb).get("", ()):
        raise InputError(f"{_whose(path, written(path, verb), verb)} Remove it, or give another `{argument}=`.")


def check_parents(path: Path, argument: str) -> None:
    if not (nearest := next(folder for folder in (*path.resolve().parents, Path()) if folder.exists())).is_dir():
        raise InputError(f"Cannot write {path}: {nearest} is not a folder. Give another `{argument}=`.")


def _whose(path: Path, was_written: object, verb: str) -> str:
    if was_written:
        return f"{path} has changed since `{verb}` wrote it, so it is not replaced."
    return f"{path} exists, and `{verb}` did not write it, so it is not replaced."


@contextmanager
def writing(path: Path, verb: str, argument: str = "path") -> Iterator[Path]:
    """Give a draft that becomes the output once the block ends. A stream is written to, and a link followed."""
    if is_stream(path):
        with scratch_folder() as scratch:
            yield (draft := scratch / path.name)
            with draft.open("rb") as source, path.open("ab") as stream:
                shutil.copyfileobj(source, stream)
        return
    with atomic(path.resolve()) as draft:
        yield draft
        check_replaceable(path, verb, argument=argument)  # Again, since the work took time.
        was_data = is_data(path)
        if was_data and not filecmp.cmp(path, draft, shallow=False):
            raise InputError(
                f"{path} has since been used as a task's data, so it is not replaced. Remove it, or give another "
                f"`{argument}=`."
            )
        earlier, own = written(path, verb).get("", [])[:1], file_digest(draft)
        _store(path, verb, {"": [own, *earlier]})  # A kill may leave either.
    _store(path, verb, {"": [own]})
    if was_data:
        note_data(path, [path])


def write_output(path: Path, text: str, verb: str, argument: str = "path") -> None:
    with writing(path, verb, argument) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def written(path: Path, verb: str) -> dict[str, list[str]]:
    """Give the digests of what the verb wrote there: of a folder by each file's name, and of a file under no name."""
    return _stored(path, verb)


def is_users(folder: Path, name: str, verb: str) -> bool:
    """Tell whether a file of this name is in the folder, and is not as the verb left it."""
    path = folder / name
    if path.is_file():
        return file_digest(path) not in written(folder, verb).get(name, ())
    return path.exists()


def check_files(folder: Path, names: Iterable[str], verb: str, argument: str) -> None:
    """Refuse to write these files into a folder where the user has one of them."""
    for name in names:
        check_parents(folder / name, argument)
        if is_users(folder, name, verb):
            cause = _whose(folder / name, name in written(folder, verb), verb)
            raise InputError(f"{cause} Move it, or give another `{argument}=`.")


def names_in(folder: Path) -> list[str]:
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())


def move_files(draft: Path, folder: Path, verb: str, *, last: str, stale: Collection[str] = ()) -> None:
    """Put the draft's files in the place of the verb's earlier ones, and of the `stale` ones. All others stay.

    The file named `last` marks the folder as whole, so it goes first and comes last.
    """
    earlier = written(folder, verb)
    own = {name: [file_digest(draft / name)] for name in names_in(draft)}
    stale = [*stale, *(name for name in earlier.keys() - own.keys() if not is_users(folder, name, verb))]
    _store(folder, verb, earlier | {name: [*found, *earlier.get(name, ())] for name, found in own.items()})
    for name in (last, *stale):
        (folder / name).unlink(missing_ok=True)
    for name in sorted(own, key=lambda name: name == last):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    for name in stale:
        for inner in Path(name).parents[:-1]:
            with suppress(OSError):  # It is not empty.
                (folder / inner).rmdir()
    _store(folder, verb, own)


def note_data(path: Path, files: Iterable[Path]) -> None:
    """Record that a file or folder is a task's data, for as long as any of these files stays as it is."""
    stamps = {str(file.resolve()): _stamp(file) for file in files}
    if stamps != _stored(path, _AS_DATA):
        _store(path, _AS_DATA, stamps)


def is_data(path: Path) -> bool:
    return any(stamp and stamp == _stamp(Path(file)) for file, stamp in _stored(path, _AS_DATA).items())


def _stamp(file: Path) -> list[int] | None:
    return [file.stat().st_size, file.stat().st_mtime_ns] if file.is_file() else None


def _record(path: Path, role: str) -> Path:
    return cache_home() / "outputs" / f"{digest([role, str(path.resolve())])[:32]}.json"


def _stored(path: Path, role: str) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return dict(json.loads(_record(path, role).read_bytes()))
    return {}


def _store(path: Path, role: str, record: Mapping[str, Any]) -> None:
    with suppress(OSError):  # A shared cache may be read-only. Without its record, an output counts as the user's.
        _record(path, role).parent.mkdir(parents=True, exist_ok=True)
        _record(path, role).write_text(json.dumps(record))
