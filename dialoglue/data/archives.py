"""Files inside downloaded archives."""

import zipfile
from pathlib import Path

from dialoglue.errors import InputError
from dialoglue.files import atomic, cache_home, digest, file_digest


def unpack(archive: Path, member: str) -> Path:
    """The member as a file in the cache. Its own path never decides where it is written."""
    folder = digest([file_digest(archive), member])[:16]
    path = cache_home() / "unpacked" / folder / Path(member).name
    if not path.exists():
        try:
            with zipfile.ZipFile(archive) as files, atomic(path) as partial:
                partial.write_bytes(files.read(member))
        except (KeyError, zipfile.BadZipFile):
            raise InputError(f"{archive} is not a zip file that holds {member}. Check the card's file names.") from None
    return path
