"""Getting tasks ready ahead of their use."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from dialoglue.data.readers import RELEASES
from dialoglue.registry.cards import SPLITS
from dialoglue.registry.names import load_tasks
from dialoglue.registry.tasks import Task, TaskLike, UserCopy
from dialoglue.support.errors import InputError, first_few
from dialoglue.support.files import StrPath
from dialoglue.types import Record


def prepare(
    tasks: TaskLike | Iterable[TaskLike],
    *,
    split: str | None = None,
    from_folder: StrPath | None = None,
    reset: bool = False,
) -> Record:
    """Download, verify and convert tasks, and count their rows. One split that fails does not hold up the others.

    Args:
        tasks: Names of tasks or suites, or paths of cards; or one of these.
        split: Only this split.
        from_folder: A folder with files that you downloaded yourself. Unpacked files, or the authors' release of a data
            set, replace the usual download until a `reset`.
        reset: Go back to the usual download.

    Returns:
        What `dialoglue prepare` prints as JSON: each task's `rows` by split.

    Examples:
        >>> list(dialoglue.prepare("demo-intents", split="test")["tasks"][0]["rows"])
        ['test']
    """
    prepared, failures, pinned = [], [], []
    loaded = load_tasks(tasks, with_diagnostics=True)
    for task in loaded:
        if reset:
            UserCopy(task.name).remove()
            task.forget_rows()
        if from_folder is not None:
            try:
                if not _take_from(task, Path(from_folder)):
                    pinned.append(task)
            except InputError as error:
                failures.append(str(error))
                continue
        rows = {}
        for name in [split] if split else (*task.card.main_splits, *task.subsets):
            try:
                rows[name] = len(task.as_written(name))
            except InputError as error:
                failures.append(str(error))
        for name in task.card.other_files:
            try:
                task.loader.path(name)
            except InputError as error:
                failures.append(str(error))
        prepared.append({"task": task.name, "rows": rows})
    if failures:
        ready = "; ".join(f"{entry['task']} {', '.join(entry['rows'])}" for entry in prepared if entry["rows"])
        raise InputError("\n".join(dict.fromkeys(failures)) + (f"\nThese are ready: {ready}." if ready else ""))
    if pinned:
        _check_folder(str(from_folder), pinned, is_used=len(pinned) < len(loaded))
    return {"tasks": prepared}


def _check_folder(folder: str, tasks: list[Task], *, is_used: bool) -> None:
    """Refuse a folder that has no effect.

    Tasks that are in the cache are ready without a look at the folder, whatever it holds.
    """
    files = [path for task in tasks for path in task.loader.files_at_hand()]
    if not files and not is_used:
        wanted = [name.rpartition("/")[2] if "://" in name else name for task in tasks for name in task.card.checksums]
        names = first_few([task.name for task in tasks])
        cause = f"{folder} holds none of {first_few(wanted)}" if wanted else "there is nothing to download"
        raise InputError(f"`from_folder=` has no effect on {names}: {cause}. Leave it out, or name the right folder.")


def _take_from(task: Task, folder: Path) -> bool:
    """Take a task's files from a folder, and tell whether its rows took the place of the pinned ones."""
    rows = RELEASES[task.card.release](folder) if task.card.release else None
    task.loader = loader = replace(task.loader, downloaded_to=folder)
    if rows is not None:
        loader, found = replace(loader, given=rows), list(SPLITS)
    else:
        found = [split for split in task.card.splits if task.can_be_replaced and loader.is_unpacked(split)]
    if not found and task.user_copy is not None:
        raise InputError(
            f"{folder} does not hold a release of {task.name}, so your copy from {task.user_copy['from']} stays in "
            "use. Give another folder, or add `reset=True` to go back to the pinned files."
        )
    if found:
        earlier = [split for split in task.card.splits if split not in found and UserCopy(task.name).has(split)]
        splits = {split: task.as_written(split) for split in earlier}
        splits |= {name: examples for split in found for name, examples in loader.build(split).items()}
        for name in task.card.other_files:
            loader.path(name)
        UserCopy(task.name).store(folder, {name: map(task.kind.write, examples) for name, examples in splits.items()})
        task.forget_rows()
    return bool(found)
