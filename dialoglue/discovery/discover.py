"""The verb `discover`, from its arguments to its result."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from dialoglue.data.formats.label_sheets import SHEET_FORMATS, Pick, as_cell, write_sheet
from dialoglue.data.table_writing import LONGEST_CELL
from dialoglue.data.tables import DELIMITED, suffix_of
from dialoglue.discovery.logs import Log
from dialoglue.models.encoder_choice import encoder_for_texts
from dialoglue.registry.destinations import check_file
from dialoglue.registry.names import listed, load_tasks
from dialoglue.registry.picked import held_out_keys
from dialoglue.registry.tasks import Task, TaskLike
from dialoglue.report.discoveries import Discovery
from dialoglue.report.page import PAGE_FORMATS, discovery_page
from dialoglue.support import processes
from dialoglue.support.errors import InputError, counted, expect
from dialoglue.support.files import StrPath, read_text
from dialoglue.support.garbage import import_heavy
from dialoglue.support.notices import collect_warnings
from dialoglue.support.outputs import format_of, write_output, writing
from dialoglue.types import Example, Record, Schema, text_key

MOST_GROUPS, MOST_PICKS = 1_000, 5_000
_FORMATS = (*SHEET_FORMATS, *PAGE_FORMATS)


def discover(
    task: TaskLike | Sequence[TaskLike] | None,
    log: Any,
    *,
    groups: int | None = None,
    pick: int | None = None,
    path: StrPath | None = None,
    log_column: str | None = None,
    encoder: StrPath | None = None,
    seed: int = 0,
) -> Record:
    """Find the groups of messages in a log that no intent of a task covers, and the rows most worth labelling.

    Args:
        task: The task whose training rows show the known intents, or None if nothing is labelled yet. In a list, the
            task may be followed by files of picked rows that you have labelled since.
        log: A file with one message a line, a table or JSON Lines; or the texts, records or data frame themselves.
        groups: Put every message in one of this many groups, the known intents included. By default the number is
            chosen for you, only new groups are listed, and messages that fit no group are left out.
        pick: Choose this many messages to label.
        path: Write the picked rows to this .xlsx, .csv or .tsv file, or the groups and their map to an .html page.
        log_column: The log's column that holds the messages, if its name is not a usual one.
        encoder: A Hub id or folder to replace the default sentence encoder.
        seed: The seed of the sample and of the clustering.

    Returns:
        What `dialoglue discover` prints as JSON. `groups` lists the largest first, each with its `rows`, its known
        `intent` or None, `words`, `examples`, `share` and `nearest` intent. `known` counts each known intent's
        messages, and `strays` are in no group. `rows`, `strays` and `picked` hold the log's ids, or places from 0.

    Examples:
        >>> log = ["Do you sell helmets?", "Where is the nearest bike?", "Do you sell helmets?"]
        >>> dialoglue.discover("demo-intents", log, groups=2)["groups"][0]["rows"]
        ['0', '2']
    """
    return discovery_of(
        task, log, groups=groups, pick=pick, path=path, log_column=log_column, encoder=encoder, seed=seed
    ).to_json()


def discovery_of(
    task: TaskLike | Sequence[TaskLike] | None,
    log: Any,
    *,
    groups: int | None,
    pick: int | None,
    path: StrPath | None,
    log_column: str | None,
    encoder: StrPath | None,
    seed: int,
) -> Discovery:
    """Do what `discover` does, with a typed result."""
    _check_numbers(groups, pick, seed)
    with collect_warnings() as warnings:
        known = _task_of(task)
        if path is not None:
            _check_output(Path(path), pick, known, log)
        messages = Log.read(log, log_column)
        if groups is not None and groups > len(messages.texts):
            texts = counted(len(messages.texts), "distinct text")
            raise InputError(f"{messages.name} has {texts}, too few for `groups={groups}`. Ask for fewer.")
        train, schema = (known.split("train"), known.schema) if known else ([], Schema("intent"))
        candidates = pickable(messages, known, train, pick) if pick else []
        samples = {messages.name: messages.texts, known.name if known else "": [row.text for row in train]}
        encoder = encoder_for_texts(samples, None if encoder is None else str(encoder))

        reader = import_heavy("dialoglue.discovery.survey:Reader")(encoder)
        survey = import_heavy("dialoglue.discovery.survey:Survey")(
            reader, train, schema, messages, groups, seed, candidates[:pick]
        )
        picks = survey.picks(candidates, pick) if pick else []
    result = Discovery(
        task=known.name if known else None,
        log=messages.name,
        encoder=encoder,
        seed=seed,
        messages=len(messages.ids),
        texts=len(messages.texts),
        groups=survey.groups,
        known=survey.known(),
        strays=survey.strays(),
        picked=[row.id for row in picks],
        map=survey.bubbles(),
        warnings=list(dict.fromkeys(warnings)),
    )
    if path is not None:
        _write(result, picks, Path(path))
    return result


def _check_numbers(groups: int | None, pick: int | None, seed: int) -> None:
    expect(int, "a whole number", groups=groups, pick=pick, seed=seed)
    for name, number, most in (("groups", groups, MOST_GROUPS), ("pick", pick, MOST_PICKS)):
        if number is not None and not 1 <= number <= most:
            raise InputError(f"`{name}=` must be from 1 to {most:,}, and no more than the log's rows, not {number:,}.")
    if seed < 0:
        raise InputError(f"`seed=` must be 0 or more, not {seed}.")


def _task_of(given: TaskLike | Sequence[TaskLike] | None) -> Task | None:
    tasks = [] if given is None else load_tasks([name for name in listed(given) if not _is_only_header(name)])
    if len(tasks) > 1:
        raise InputError(
            f"A log is compared with one task, and not with {len(tasks)}. Name one task, and then the log."
        )
    if tasks and not (tasks[0].kind.intents and tasks[0].schema.labels):
        raise InputError(
            f"{tasks[0].name} has no intents to compare the log with. Leave it out to group the log alone."
        )
    return tasks[0] if tasks else None


def _is_only_header(task: TaskLike) -> bool:
    """Tell a table in which nothing is labelled yet."""
    if not (
        isinstance(task, str | PathLike) and suffix_of(path := Path(task)) in DELIMITED.suffixes and path.is_file()
    ):
        return False
    return len(read_text(path).strip().splitlines()) < 2


def _check_output(path: Path, pick: int | None, task: Task | None, log: Any) -> None:
    if format_of(path, _FORMATS) in SHEET_FORMATS and pick is None:
        raise InputError(f"{path} would hold the rows to label. Say how many with `pick=N`, or name an .html page.")
    inputs = [Path(log)] if isinstance(log, str | PathLike) else []
    check_file(path, "discover", tasks=[task] if task else [], inputs=inputs)


def pickable(log: Log, task: Task | None, train: Sequence[Example], pick: int) -> list[int]:
    """List the places of the texts that may be picked. One that the task has would be wasted, or leak into a score."""
    labelled = {text_key(row.text) for row in train} | (held_out_keys(task) if task else set())
    places = [
        place
        for place, (key, text) in enumerate(zip(log.keys, log.texts, strict=True))
        if key not in labelled
        and 2 * len(text) < LONGEST_CELL
        and (text.isprintable() or text_key(as_cell(text)) not in labelled)
    ]
    if pick > len(places):
        which = " left to label" if len(places) < len(log.texts) else ""
        texts = counted(len(places), "distinct text")
        raise InputError(f"{log.name} has {texts}{which}, too few for `pick={pick}`. Ask for fewer.")
    return places


@processes.main_only
def _write(result: Discovery, picks: Sequence[Pick], path: Path) -> None:
    if (form := format_of(path, _FORMATS)) in PAGE_FORMATS:
        write_output(path, discovery_page(result), "discover")
        return
    with writing(path, "discover") as draft:
        write_sheet(picks, draft, form)
