"""The files of an export, in a folder or in a zip file, which is read where it is and never unpacked."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

from dialoglue.data.archives import member_names, read_member
from dialoglue.support.errors import InputError
from dialoglue.support.files import parse_json, read_text

_NO_DATA_IN = {"__MACOSX", "__pycache__", "node_modules", "site-packages", "venv"}


@dataclass(frozen=True)
class Files:
    path: Path
    names: list[PurePosixPath]
    """Below `top`, in order."""
    read: Callable[[PurePosixPath], str]
    top: PurePosixPath = field(default_factory=PurePosixPath)
    """A zipped folder is often wrapped in its name."""

    @classmethod
    def of_folder(cls, folder: Path, *, deep: bool = True) -> Self:
        names = _walk(folder) if deep else (PurePosixPath(path.name) for path in folder.iterdir() if path.is_file())
        return cls(folder, sorted(names), lambda name: read_text(folder / name))

    @classmethod
    def of_archive(cls, path: Path, archive: zipfile.ZipFile) -> Self:
        members = {
            name: member for name, member in member_names(path, archive).items() if all(map(_is_seen, name.parts))
        }
        return cls(path, sorted(members), lambda name: read_member(path, archive, members[name]))

    def unwrapped(self) -> Self | None:
        """Give the folder inside, if it is all that there is."""
        if len({name.parts[0] for name in self.names}) != 1 or len(self.names[0].parts) == 1:
            return None
        inner = self.names[0].parts[0]
        return replace(self, names=[name.relative_to(inner) for name in self.names], top=self.top / inner)

    def where(self, name: PurePosixPath) -> str:
        return str(self.path / self.top / name)

    def text(self, name: PurePosixPath) -> str:
        return self.read(self.top / name)

    def json(self, name: PurePosixPath) -> Any:
        try:
            return parse_json(self.text(name), self.where(name))
        except RecursionError:
            raise InputError(f"{self.where(name)}: this JSON is nested too deeply to be an export.") from None


@contextmanager
def parsing_yaml(where: str) -> Iterator[None]:
    import yaml

    try:
        yield
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{where}: this is not valid YAML ({' '.join(str(error).split())}).") from None


def _is_seen(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in _NO_DATA_IN


def _walk(folder: Path) -> Iterator[PurePosixPath]:
    """Yield the names of all the files below a folder. Links to folders are followed, as Rasa does, but none twice."""
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited or "pyvenv.cfg" in files:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(_is_seen, folders))
        yield from (PurePosixPath(*Path(parent, name).relative_to(folder).parts) for name in filter(_is_seen, files))
