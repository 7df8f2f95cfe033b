"""Data sets of the `datasets` library, on the Hub or saved in a folder."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dialoglue.data.formats.arrow import with_class_names
from dialoglue.data.formats.columns import Columns
from dialoglue.data.formats.marks import named_parts
from dialoglue.data.formats.objects import read_objects
from dialoglue.data.row import Row, split_named
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.limits import ANY_TABLE
from dialoglue.support.notices import inform

HUB_ID = re.compile(
    r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?::(?P<config>[\w.-]+))?(?:@(?P<revision>[\w./-]+))?(?::(?P<last>[\w.-]+))?"
)
"""owner/name, with a :config and an @revision in either order."""
_COMMIT = re.compile(r"[0-9a-f]{40}")


def without_revision(name: str) -> str:
    parts = HUB_ID.fullmatch(name)
    assert parts is not None
    return ":".join(filter(None, [parts["repository"], parts["config"] or parts["last"]]))


def read_saved(folder: Path, columns: Columns) -> Iterator[Row]:
    from datasets import load_from_disk

    try:
        loaded = load_from_disk(str(folder))
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{folder} is not a complete folder as `save_to_disk` writes it ({_cause(error)}).") from None
    return _rows(folder, loaded, columns)


def read_hub(name: str, columns: Columns) -> Iterator[Row]:
    from datasets import load_dataset

    parts = HUB_ID.fullmatch(name)
    assert parts is not None
    repository, config, revision = parts["repository"], parts["config"] or parts["last"], parts["revision"]
    pinned = {"revision": revision} if revision else {}
    try:
        loaded = load_dataset(repository, *filter(None, [config]), **pinned)
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        if isinstance(error, ValueError) and "config" in str(error).lower():
            _ask_for_config(repository, config, pinned)
        raise InputError(
            f"{name} is not a local file or folder, and cannot be downloaded from the Hub ({_cause(error)})."
        ) from None
    if revision:
        _check_revision(repository, revision, loaded)
    return _rows(name, loaded, columns)


def _cause(error: Exception) -> str:
    return str(error).strip().split("\n")[0].rstrip(".")


def _ask_for_config(repository: str, config: str | None, pinned: dict[str, str]) -> None:
    from datasets import get_dataset_config_names

    configs: list[str] = []
    with suppress(Exception):  # The first failure is then reported.
        configs = get_dataset_config_names(repository, **pinned)
    if configs and config not in configs:
        fault = f"has no config {config!r}" if config else "has several configs"
        raise InputError(
            f"{repository} {fault}. Name one, as in {repository}:{configs[0]}. Choose from: {first_few(configs, 100)}."
        )


def _check_revision(repository: str, revision: str, loaded: Any) -> None:
    """Refuse a cached copy that may be of another revision.

    Where the Hub is out of reach, `datasets` takes its latest cached copy, of whichever revision.
    """
    from huggingface_hub import HfApi

    parts = loaded.values() if isinstance(loaded, dict) else [loaded]
    folders = {Path(file["filename"]).parent.name for part in parts for file in part.cache_files}
    for commit in filter(_COMMIT.fullmatch, folders):
        if len(revision) >= 7 and commit.startswith(revision):
            continue
        with suppress(Exception):
            if HfApi().dataset_info(repository, revision=revision, timeout=10).sha == commit:
                continue
        raise InputError(
            f"The Hub does not confirm that the cached copy of {repository} is its revision {revision}. "
            f"Try again with a connection, or ask for that copy: {repository}@{commit}."
        )


def _rows(file_name: object, loaded: Any, columns: Columns) -> Iterator[Row]:
    if not isinstance(loaded, dict):
        yield from _read_dataset(file_name, loaded, columns)
        return
    names = list(map(str, loaded))
    used = list(filter(split_named, names)) or names
    if others := [name for name in names if name not in used]:
        inform(f"{file_name}: not using the splits {', '.join(others)}.")
    yield from named_parts(
        file_name, "split", {name: list(_read_dataset(f"{file_name}, {name}", loaded[name], columns)) for name in used}
    )


def _read_dataset(file_name: object, dataset: Any, columns: Columns) -> Iterator[Row]:
    ANY_TABLE.check(file_name, rows=dataset.num_rows, size=dataset.data.nbytes)
    return read_objects(file_name, with_class_names(file_name, dataset.to_list(), dataset.features.to_dict()), columns)
