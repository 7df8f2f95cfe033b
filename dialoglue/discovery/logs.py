"""A log's messages, with their repeats folded together."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dialoglue.data.containers import is_container
from dialoglue.data.memory import InMemory
from dialoglue.data.unlabelled import logged_text, typed_rows, with_column_argument
from dialoglue.kinds import KINDS
from dialoglue.support.errors import InputError, counted, located
from dialoglue.support.garbage import collector_paused
from dialoglue.support.notices import inform
from dialoglue.types import Example
from dialoglue.types.example import is_blank
from dialoglue.types.same_text import text_keys

MOST_MESSAGES = 1_000_000


@dataclass(frozen=True)
class Log:
    name: str
    ids: list[str]
    """Of each message that is not blank."""
    places: NDArray[np.intp]
    """Of each message's text among `texts`."""
    texts: list[str]
    """The distinct ones, as each was first written."""
    keys: list[str]
    """The `text_key` of each of those."""
    firsts: list[str]
    """The id of each one's first message."""
    messages: NDArray[np.intp]
    """How many messages have each of them."""

    @classmethod
    @collector_paused()
    def read(cls, given: Any, column: str | None) -> Self:
        """Read a file or texts in memory. As in `predict`, messages without ids are numbered from 0."""
        name = Path(given).name if isinstance(given, str | PathLike) else "the log"
        every = _messages(given, column)
        rows = [row for row in every if not is_blank(row.text)]
        if not rows:
            raise InputError(f"{name} is empty: it has no texts to group.")
        if len(rows) < len(every):
            inform(f"{name}: leaving out {counted(len(every) - len(rows), 'blank message')}.")
        ids = [row.id for row in rows]
        if len(set(ids)) < len(ids):
            inform(f"{name}: some ids are repeated, so the messages are numbered from 0 instead.")
            ids = [str(number) for number, row in enumerate(every) if not is_blank(row.text)]
        distinct: dict[str, int] = {}
        places = np.array([distinct.setdefault(key, len(distinct)) for key in text_keys([row.text for row in rows])])
        if len(distinct) == 1:
            what = "has only one message" if len(rows) == 1 else f"is {len(rows):,} repeats of one text"
            raise InputError(f"{name} {what}, {rows[0].text!r:.60}, so there is nothing to group.")
        _, firsts, messages = np.unique(places, return_index=True, return_counts=True)
        texts = [rows[first].text for first in firsts]
        return cls(name, ids, places, texts, list(distinct), [ids[first] for first in firsts], messages)


def _messages(given: Any, column: str | None) -> list[Example]:
    """Read the messages as they were typed. Nobody has annotated a log, so nothing in it is markup."""
    if not (isinstance(given, str | PathLike) or is_container(given)):
        raise InputError(f"The log must be a file, texts, records or a data frame, not {given!r:.60}.")
    source = Path(given) if isinstance(given, str | PathLike) else InMemory(given, "The log")
    try:
        rows = typed_rows(source, None if column is None else str(column))
    except InputError as error:
        raise InputError(with_column_argument(str(error), "log_column")) from None
    if len(rows) > MOST_MESSAGES:
        raise InputError(
            f"The log has {len(rows):,} messages, and the limit is {MOST_MESSAGES:,}. Give a sample of it."
        )
    messages = []
    for number, row in enumerate(rows):
        with located(row.where):
            own = row.record.get("id")
            record = {"id": number if own in (None, "") else own, "text": logged_text(row.record)}
            messages.append(KINDS["intent"].read(record, labelled=False))
    return messages
