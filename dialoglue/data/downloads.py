"""Verified downloads into the cache, from the internet or from DIALOGLUE_MIRROR, and the files in archives."""

import fnmatch
import io
import logging
import lzma
import os
import shutil
import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from dialoglue.support.errors import InputError
from dialoglue.support.files import atomic, cache_home, digest, file_digest
from dialoglue.support.limits import check_size
from dialoglue.support.notices import inform
from dialoglue.support.retries import with_retries

TIMEOUT_SECONDS = 30
MIRROR_HELP = "Without access to it, set DIALOGLUE_MIRROR to a folder or URL that holds the file as <host>/<path>."


def fetch(url: str, sha256: str, copy_of: Path | None = None) -> Path:
    """Give the cached file with this checksum, taken from `copy_of`, the mirror or `url` if it is not there yet.

    A file whose checksum is empty, because it is not known, is cached by its address.
    """
    import pooch

    pooch.get_logger().setLevel(logging.ERROR)
    folder = cache_home() / "downloads"
    folder.mkdir(parents=True, exist_ok=True)
    name = f"{(sha256 or digest(url))[:16]}-{urlsplit(url).path.rpartition('/')[2]}"
    source, path = copy_of or _mirrored(url), folder / name
    known_hash = f"sha256:{sha256}" if sha256 else None
    address = url if source == url else f"{url} (read from {source})"
    try:
        if sha256 and copy_of and copy_of.is_file() and file_digest(copy_of) != sha256.lower():  # Even if it is cached.
            raise InputError(f"{copy_of} does not have the expected SHA-256, {sha256}. It is damaged or has changed.")
        if _is_cached(path, sha256):  # A shared cache may be read-only.
            return path
        with FileLock(folder / f"{name}.lock", mode=folder.stat().st_mode & 0o666):
            if not _is_cached(path, sha256):  # Another process may have fetched it meanwhile.
                downloader = _copy if isinstance(source, Path) else _download
                with atomic(path) as draft:
                    pooch.retrieve(str(source), known_hash, draft.name, draft.parent, downloader=downloader)
        return path
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot download {address}: {_cause(error)}. {MIRROR_HELP}") from None
    except ValueError:
        raise InputError(
            f"{address} does not have the expected SHA-256, {sha256}, and was discarded. "
            f"The copy is damaged or has changed. {MIRROR_HELP}"
        ) from None


def _is_cached(path: Path, sha256: str) -> bool:
    return path.is_file() and (not sha256 or file_digest(path) == sha256.lower())


def _mirrored(url: str) -> str | Path:
    mirror = os.environ.get("DIALOGLUE_MIRROR")
    if not mirror:
        return url
    host_and_path = url.partition("://")[2]
    if mirror.startswith(("http://", "https://")):
        return f"{mirror.rstrip('/')}/{host_and_path}"
    folder = url2pathname(urlsplit(mirror).path) if mirror.startswith("file://") else mirror
    return Path(folder).expanduser() / unquote(host_and_path)


def _copy(source: str, destination: str, _: object) -> None:
    shutil.copyfile(source, destination)


def _download(url: str, destination: str, _: object) -> None:
    import pooch

    def announce(error: OSError, seconds: float) -> None:
        inform(f"{url}: {_cause(error)}. Trying again in {seconds:.0f} s.")

    with_retries(lambda: pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, destination, None), announce)


def _cause(error: OSError) -> str:
    """Give the reason in a few words: requests wraps it in several lines about connection pools."""
    response = getattr(error, "response", None)
    if response is not None:
        wait = f" with Retry-After: {response.headers['Retry-After']:.40}" if "Retry-After" in response.headers else ""
        return f"the server answered {response.status_code} {response.reason}{wait}"
    return error.strerror or f"the connection failed ({type(error).__name__})"


_UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
"""A password and an unknown compression both raise a RuntimeError."""


def check_archive(path: Path, files: zipfile.ZipFile) -> None:
    check_size(path, sum(member.file_size for member in files.infolist()))


def open_archive(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except _UNREADABLE as error:
        raise InputError(f"{path} is damaged, or is no zip file ({error}). Export it again.") from None


def member_names(path: Path, files: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """List the files of a user's archive. Some Windows programs write backslashes between folders."""
    check_archive(path, files)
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
            check_archive(archive, files)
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
