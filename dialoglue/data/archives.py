"""Zip files: a user's, which are read where they are, and a member of a downloaded one, which is unpacked."""

import fnmatch
import io
import lzma
import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath

from dialoglue.support.errors import InputError
from dialoglue.support.files import atomic, cache_home, digest, file_digest
from dialoglue.support.limits import check_size

_UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
"""A password and an unknown compression both raise a RuntimeError."""


def _check_unpacked_size(path: Path, files: zipfile.ZipFile) -> None:
    check_size(path, sum(member.file_size for member in files.infolist()))


def open_archive(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except _UNREADABLE as error:
        raise InputError(f"{path} is damaged, or is not a zip file ({error}). Export it again.") from None


def member_names(path: Path, files: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """List the files of a user's archive. Some Windows programs write backslashes between folders."""
    _check_unpacked_size(path, files)
    members = {}
    for member in files.infolist():
        name = PureWindowsPath(member.filename)
        if name.anchor or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(
                f"{path} holds {member.filename!r:.100}, which is a link or leads outside its folder. Export it again."
            )
        if name.parts and not member.filename.endswith(("/", "\\")):
            if PurePosixPath(*name.parts) in members:
                raise InputError(f"{path} holds two files named {member.filename!r:.100}. Export it again.")
            members[PurePosixPath(*name.parts)] = member
    return members


def read_member(path: Path, files: zipfile.ZipFile, member: zipfile.ZipInfo) -> str:
    try:
        with io.TextIOWrapper(files.open(member), encoding="utf-8-sig") as file:
            # In pieces, since one read of it all would unpack whatever is there before it looks at the stated size.
            return "".join(iter(lambda: file.read(2**20), ""))
    except UnicodeDecodeError:
        raise InputError(f"{path}/{member.filename}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except _UNREADABLE as error:
        raise InputError(f"{path}: cannot unpack {member.filename} ({error}). Export it again.") from None


def unpack(archive: Path, pattern: str) -> Path:
    """Give the one member that matches, as a file in the cache. Its own path never decides where it is written."""
    try:
        with zipfile.ZipFile(archive) as files:
            _check_unpacked_size(archive, files)
            (member,) = [name for name in fnmatch.filter(files.namelist(), pattern) if not name.startswith("__MACOSX/")]
            path = cache_home() / "unpacked" / digest([file_digest(archive), member])[:16] / Path(member).name
            if not path.exists():
                with atomic(path) as partial:
                    partial.write_bytes(files.read(member))
    except InputError:
        raise
    except (ValueError, zipfile.BadZipFile):
        raise InputError(
            f"{archive} is not a zip file that holds one {pattern}. Check the card's file names, "
            "or delete the file if its download went wrong."
        ) from None
    return path
