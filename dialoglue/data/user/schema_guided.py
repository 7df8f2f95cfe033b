"""A user's dialogues in SGD's layout: files of dialogues, with a schema.json beside them or in the folder above."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dialoglue.data.datasets import sgd
from dialoglue.data.row import Row, split_named
from dialoglue.metrics.frames import BY_TURN
from dialoglue.support.errors import InputError
from dialoglue.support.files import read_json
from dialoglue.support.notices import inform
from dialoglue.types import Record

SCHEMA_FILE = "schema.json"
_SCHEMA_IN_ANY_CASE = "".join(f"[{letter}{letter.upper()}]" for letter in SCHEMA_FILE)


def dialogue_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name.lower().startswith("dialogues") and _is_json(path))


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json" and path.is_file()


def without_schema(entries: Sequence[Path]) -> list[Path]:
    """Of a folder's files and folders. A schema stays among them unless it is that of dialogues there."""
    others = [entry for entry in entries if entry.name.lower() != SCHEMA_FILE]
    has_dialogues = (is_folder(one) if one.is_dir() else _is_json(one) and _holds_dialogues(one) for one in others)
    return others if len(others) < len(entries) and any(has_dialogues) else list(entries)


def _holds_dialogues(path: Path) -> bool:
    with suppress(InputError):  # JSON Lines may be named .json.
        return sgd.fits(read_json(path))
    return False


def _schema_for(folder: Path) -> Path | None:
    places = folder.resolve(), folder.resolve().parent
    paths = (path for place in places for path in sorted(place.glob(_SCHEMA_IN_ANY_CASE)))
    return next(filter(Path.is_file, paths), None)


def is_folder(folder: Path) -> bool:
    files = dialogue_files(folder)
    return bool(files) and (_schema_for(folder) is not None or files[0].stem[-1].isdigit())


def read_folder(folder: Path) -> Iterator[Row]:
    files = dialogue_files(folder)
    used = [*files, *folder.glob(_SCHEMA_IN_ANY_CASE)]
    if unused := sorted(path.name for path in folder.iterdir() if _is_json(path) and path not in used):
        inform(f"{folder}: not using {', '.join(unused)}. The names of files of dialogues begin with `dialogues`.")
    for path in files:
        yield from sgd.read(path)


def card_keys(data: Path, splits: Mapping[str, Sequence[Row]]) -> Record:
    """What a card would say of such dialogues. It is empty for any other data."""
    rows = [row for part in splits.values() for row in part]
    if not data.exists() or not all(row.record.get("services") and "state" in row.record for row in rows):
        return {}
    top = data if data.is_dir() else data.parent
    folders = {split_named(folder.name): folder for folder in sorted(top.iterdir()) if folder.is_dir() and data == top}
    schemas = {split: _schema_for(folder) for split, folder in folders.items() if split} or {"": _schema_for(top)}
    files = sorted({str(path) for path in schemas.values() if path})
    own = schemas.get("train")
    seen = [str(own)] if own and own.parent == folders["train"].resolve() else []
    keys: Record = {"services": {"files": files, "seen_files": seen}} if files else {}
    if len(services := {tuple(row.record["services"]) for row in rows}) == 1 and len(services.pop()) > 1:
        inform(f"{data}: every turn has a frame for every service, so the main metric is {BY_TURN}.")
        keys["metrics"] = [BY_TURN]
    return keys
