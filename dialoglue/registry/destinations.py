"""Keeping outputs away from a task's data, and out of the places where they would become some."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dialoglue.data.assistants.detection import is_project
from dialoglue.data.datasets import sgd
from dialoglue.data.files import SUFFIXES
from dialoglue.data.folders import data_entries, split_files, splits_in_name, task_folders
from dialoglue.data.formats.unread import is_unread
from dialoglue.data.row import split_named
from dialoglue.data.tables import suffix_of
from dialoglue.registry.tasks import Task
from dialoglue.support import outputs
from dialoglue.support.errors import InputError
from dialoglue.support.model_folders import holds_runs

_WRITE_ROWS = ("export", "predict", "audit", "discover")
_PROJECT_FOLDERS = ("data", "intents", "entities")
"""Where Rasa and Dialogflow keep JSON."""


def check_file(
    path: Path, verb: str, *, tasks: Sequence[Task] = (), inputs: Iterable[Path] = (), argument: str = "path"
) -> None:
    """Refuse an output that would replace a user's file, or change the rows of a task."""
    outputs.check_replaceable(path, verb, [*inputs, *(file for task in tasks for file in _files_of(task))], argument)
    if not path.exists():
        _check_new(path, tasks, argument, is_folder=False)


def check_folder(path: Path, argument: str, *, tasks: Sequence[Task] = ()) -> None:
    """Refuse a folder for outputs that a task would take for one of its splits."""
    outputs.check_parents(path, argument)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give `{argument}=` a folder.")
    if not path.exists() or not any(path.iterdir()):
        _check_new(path, tasks, argument, is_folder=True)


def note_files(task: Task) -> None:
    """Record a user's task, so that later commands leave its data alone even if they do not name it."""
    files = _files_of(task)
    for file in files:
        if any(outputs.written(file, verb) for verb in _WRITE_ROWS):  # Any other file is the user's already.
            outputs.note_data(file, [file])
    if (data := _data_of(task)).is_dir():
        outputs.note_data(data, files)


def _data_of(task: Task) -> Path:
    if task.card.data is not None and task.location.suffix.lower() == ".toml":
        return (task.location.parent / task.card.data).resolve()
    return task.location


def _files_of(task: Task) -> list[Path]:
    if task.is_shipped:
        return []
    listed = (task.location.parent / name for split in task.card.splits.values() for name in split.files)
    return [file for file in (task.location, *_files_under(_data_of(task)), *listed) if file.is_file()]


def _files_under(path: Path) -> Iterator[Path]:
    """Give the files that a path is read as, going by their names."""
    if not path.is_dir():
        yield path
    elif is_project(path):
        yield from (file for name in _PROJECT_FOLDERS for file in (path / name).rglob("*") if file.is_file())
    elif sgd.is_folder(path):
        yield from sgd.dialogue_files(path)
    else:
        splits = [entry for group in split_files(path).values() for entry in group]
        for entry in splits or task_folders(path) or filter(Path.is_file, data_entries(path)):
            yield from _files_under(entry)


def _check_new(path: Path, tasks: Sequence[Task], argument: str, *, is_folder: bool) -> None:
    named = [_data_of(task) for task in tasks]
    # A link to a new file is read under its own name, and that file under its own.
    for place in dict.fromkeys([path.resolve(), path.parent.resolve() / path.name]):
        for folder in filter(Path.is_dir, place.parents):
            is_task = any(data.is_dir() and folder.samefile(data) for data in named) or outputs.is_data(folder)
            is_task = is_task or (folder == place.parent and _has_users_splits(folder))
            if is_task and _would_be_read(folder, place.relative_to(folder).parts, is_folder=is_folder):
                raise InputError(
                    f"{path} would be read as data of the task in {folder}. "
                    f"Give `{argument}=` a place outside that folder."
                )


def _has_users_splits(folder: Path) -> bool:
    """Tell a task that no command has read yet by its files `train` and `test`, unless `export` is making it."""
    if not os.access(folder, os.R_OK):
        return False
    splits = split_files(folder)
    files = [splits[split][0] for split in ("train", "test") if split in splits]
    plain = [file for file in files if file.is_file() and _is_named_exactly(file)]
    return len(plain) == 2 and not all(outputs.written(file, "export") for file in plain)


def _is_named_exactly(entry: Path) -> bool:
    return split_named(entry.name.partition(".")[0]) is not None


def _would_be_read(folder: Path, parts: Sequence[str], *, is_folder: bool) -> bool:
    """Tell whether something new, at these parts below a task's folder, would change its rows."""
    entry, inner = folder / parts[0], parts[1:]
    is_file = not (inner or is_folder)
    if entry.name.startswith(".") or holds_runs(entry):
        return False
    if is_project(folder):
        return entry.name in _PROJECT_FOLDERS and not is_folder and suffix_of(Path(*parts)) == ".json"
    if sgd.is_folder(folder):
        return is_file and entry.name.lower().startswith(("dialogues", "schema.")) and suffix_of(entry) == ".json"
    splits, tasks = split_files(folder), task_folders(folder)
    if entry in tasks or any(entry in group for group in splits.values()):
        return not inner or _would_be_read(entry, inner, is_folder=is_folder)
    if is_file and suffix_of(entry) not in SUFFIXES:  # A split in a format that is not read stops the task.
        return is_unread(entry) and bool(splits_in_name(entry).difference(splits))
    if _is_named_exactly(entry):
        return True
    if len(found := splits_in_name(entry)) == 1:  # It gives way only to a name that is the split's.
        return not any(map(_is_named_exactly, splits.get(found.pop(), ())))
    if splits:
        return False
    if is_file:
        return not tasks
    return any(splits_in_name(Path(part)) for part in inner)
