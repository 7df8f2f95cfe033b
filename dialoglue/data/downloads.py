"""Verified downloads into the cache, from the internet or from DIALOGLUE_MIRROR."""

import logging
import os
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from dialoglue.support.errors import InputError
from dialoglue.support.files import atomic, cache_home, digest, file_digest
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
    origin, path = copy_of or _mirrored(url), folder / name
    known_hash = f"sha256:{sha256}" if sha256 else None
    address = url if origin == url else f"{url} (read from {origin})"
    try:
        if sha256 and copy_of and copy_of.is_file() and file_digest(copy_of) != sha256.lower():  # Even if it is cached.
            raise InputError(f"{copy_of} does not have the expected SHA-256, {sha256}. It is damaged or has changed.")
        if _is_cached(path, sha256):  # A shared cache may be read-only.
            return path
        with FileLock(folder / f"{name}.lock", mode=folder.stat().st_mode & 0o666):
            if not _is_cached(path, sha256):  # Another process may have fetched it meanwhile.
                downloader = _copy if isinstance(origin, Path) else _download
                with atomic(path) as draft:
                    pooch.retrieve(str(origin), known_hash, draft.name, draft.parent, downloader=downloader)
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


def _copy(origin: str, destination: str, _: object) -> None:
    shutil.copyfile(origin, destination)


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
