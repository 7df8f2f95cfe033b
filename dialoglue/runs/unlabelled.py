"""A job's unlabelled text: the files of a user's logs, and what is left out of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from dialoglue.data.logs import read_logs
from dialoglue.examples import Example
from dialoglue.leakage.screening import Leak, Screened, said, screened
from dialoglue.registry.tasks import Task
from dialoglue.settings import ALL, Selection, Stage
from dialoglue.support.errors import InputError, counted, expect, first_few
from dialoglue.support.files import StrPath
from dialoglue.support.notices import inform

LOGS = "unlabelled_file"
"""Their name among the data of a result."""
Files = StrPath | Iterable[StrPath]


@dataclass(frozen=True, eq=False)
class Logs:
    """They are read once for a task, and all its jobs share them."""

    rows: Sequence[Example]


def log_paths(unlabelled: object, files: Files, column: str | None) -> tuple[Path, ...]:
    """From the arguments of a public function."""
    if isinstance(unlabelled, str | PathLike):
        raise InputError(f"`unlabelled=` is True or False. For a file, give `unlabelled_file={str(unlabelled)!r}`.")
    paths = [files] if isinstance(files, str) or not isinstance(files, Iterable) else list(files)
    paths = [path for path in paths if path is not None]
    for path in paths:
        expect(str | PathLike, "a path, or a list of paths", unlabelled_file=path)
    expect(str, "a column's name", unlabelled_column=column)
    if column and not paths:
        raise InputError("`unlabelled_column=` names a column of an `unlabelled_file=`. Add one, or leave it out.")
    return tuple(dict.fromkeys(map(Path, paths)))


def logs_for(task: Task, paths: Sequence[Path], column: str | None) -> Logs | None:
    if paths and task.kind.is_sequential:
        raise InputError(
            f"`unlabelled_file=` holds single texts, and {task.name} is a task of whole dialogues. "
            "Give the file to `pretrain` as `text=`, and its folder to `encoder=`."
        )
    return Logs([row for path in paths for row in read_logs(path, task.kind, column or "")]) if paths else None


def screen(selection: Selection, rows: Sequence[Example], stage: Stage) -> Screened:
    """All validation and test rows are held out, whichever of them this run samples or scores."""
    if selection.folds:  # Each row is scored in some fold.
        return screened(selection.task.kind, rows, stage.train, [], selection.rows(ALL))
    if selection.transfer:
        whole = selection.transfer.target("validation")
    else:
        whole = selection.pools().get("validation_pool") or selection.rows("validation")
    validation = [*whole, *stage.validation, *(selection.chosen if selection.split != "test" else ())]
    return screened(selection.task.kind, rows, stage.train, validation, selection.rows("test"))


def numbered(rows: Sequence[Example]) -> list[Example]:
    """So that a run is the same wherever its file lies."""
    return [replace(row, id=f"unlabelled-{number}") for number, row in enumerate(rows)]


def with_rows(stage: Stage, rows: Sequence[Example]) -> Stage:
    return replace(stage, unlabelled=[*stage.unlabelled, *numbered(rows)])


def report(selection: Selection, found: Screened) -> list[Leak]:
    """Say how many texts are taken, and give those that would have flattered the score."""
    counts = {"validation text": len(found.validation), "repeat": found.repeats, "blank": found.blanks}
    others = ", ".join(counted(count, name) for name, count in counts.items() if count)
    inform(
        f"Taking {counted(len(found.rows), 'unlabelled text')}" + (f", and leaving out {others}." if others else ".")
    )
    kind = selection.task.kind
    splits = [selection.chosen] if selection.folds else selection.held_out.splits
    held_out = {said(kind, row) for rows in splits for row in rows}
    if not (copies := [row for row in (*found.test, *found.validation) if said(kind, row) in held_out]):
        return []
    texts = {said(kind, row) for row in copies}
    originals = [row for rows in splits for row in rows if said(kind, row) in texts]
    return [Leak(f"the unlabelled text ({first_few([row.id for row in copies], 3)})", len(copies), originals)]
