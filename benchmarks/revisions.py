"""Installing the project as it was at a commit, to measure it beside today's."""

import os
import subprocess
from pathlib import Path

RELEASE = "88744fb"
"""0.1.0"""
ROOT = Path(__file__).parent.parent


def call(*command: object, **variables: str) -> None:
    subprocess.run(list(map(str, command)), check=True, env=os.environ | variables, stdout=subprocess.DEVNULL)


def install(python: Path | str, revision: str, folder: Path, *flags: object) -> None:
    """Without its dependencies. The archive is left in `folder`, and the flags go to pip."""
    archive = folder / f"{revision}.tar.gz"
    call("git", "-C", ROOT, "archive", "--format=tar.gz", "--prefix=source/", "-o", archive, revision)
    call(python, "-m", "pip", "install", "--quiet", "--no-deps", "--force-reinstall", *flags, archive)
