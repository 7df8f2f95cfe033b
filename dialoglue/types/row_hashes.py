"""Hashes that are equal for rows which are the same, and the rule for when two dialogues are copies.

Texts are compared by `text_key`, and a short one with its context.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import accumulate
from typing import Protocol

from dialoglue.types import Example, plain_words, text_key

Trace = tuple[int, ...]
"""A dialogue as a hash for each turn, which is odd if the turn is telling, and never 0."""
_TELLING_WORDS = 4
_TELLING_BYTES = 20
"""For scripts without spaces."""
_MANY_DIALOGUES = 5


class RowKind(Protocol):
    """What the hashes need to know of a task's kind."""

    @property
    def dialogues(self) -> object: ...

    def unit(self, example: Example, /) -> str: ...

    def utterances(self, example: Example, /) -> Sequence[str]: ...


def hash_of(*parts: str) -> int:
    joined = "\n".join(filter(None, parts))
    return int.from_bytes(hashlib.blake2b(joined.encode(errors="replace"), digest_size=8).digest(), "little")


def is_telling(text: str) -> bool:
    """Tell whether a text is long enough to be known without its context, as "yes" or "thank you" is not."""
    return len(text.split()) >= _TELLING_WORDS or len(text_key(text).encode(errors="replace")) >= _TELLING_BYTES


def text_hash(*texts: str) -> int:
    return hash_of(*map(text_key, texts))


def units_of(kind: RowKind, rows: Iterable[Example]) -> list[list[Example]]:
    """Gather each dialogue in the order of its turns, or each row by itself."""
    units = defaultdict(list)
    for row in rows:
        units[kind.unit(row)].append(row)
    return [sorted(unit, key=lambda row: row.context.get("turn", 0)) for unit in units.values()]


def passages_of(kind: RowKind, rows: Iterable[Example]) -> list[list[Example]]:
    """Gather the rows that are copies or new together: a dialogue's turns, or else each row alone."""
    return units_of(kind, rows) if kind.dialogues else [[row] for row in rows]


def row_hashes(kind: RowKind, unit: Sequence[Example], *, with_requested: bool = True) -> list[int]:
    """Hash each row with its context: a turn with its dialogue so far, and a reply with the slots that it answers."""
    hashes: list[int] = []
    for row in unit:
        keys = _keys(kind, row)
        before = f"after {hashes[-1] if hashes else 0}" if kind.dialogues else "a row"
        requested = sorted(row.context.get("requested", ())) if with_requested else []
        hashes.append(hash_of(before, *keys, *(f"for {slot}" for slot in requested)))
    return hashes


def _keys(kind: RowKind, row: Example) -> list[str]:
    keys = list(map(text_key, kind.utterances(row)))
    if choices := len(row.context.get("choices", ())):  # They come last, and their order makes no new question.
        keys[-choices:] = sorted(keys[-choices:])
    return keys


def copy_hashes(kind: RowKind, rows: Sequence[Example], *, with_requested: bool = True) -> list[int]:
    """Hash rows that are scored one by one, so that copies are equal. Context tells only short replies apart."""
    places, hashes = _places_in_conversations(rows), []
    for row in rows:
        context = []
        if not is_telling(" ".join(kind.utterances(row))):
            context += [f"for {slot}" for slot in sorted(row.context.get("requested", ())) if with_requested]
            context += [f"after {places[id(row)]}"] if id(row) in places else []
        hashes.append(hash_of("a row", *_keys(kind, row), *context))
    return hashes


def _places_in_conversations(rows: Sequence[Example]) -> dict[int, int]:
    """Hash, by `id()`, the last telling text before each row in its conversation, or else the first.

    Without any, as in a small sample of it, a conversation is known by its name and its texts.
    """
    conversations, places = defaultdict(list), {}
    for row in rows:
        if row.conversation is not None:
            conversations[row.conversation].append(row)
    for name, turns in conversations.items():
        texts = [row.text for row in turns]
        place = text_hash(*([text for text in texts if is_telling(text)][:1] or [name, *texts]))
        for row in turns:
            places[id(row)] = place
            if is_telling(row.text):
                place = text_hash(row.text)
    return places


def trace_of(turns: Iterable[tuple[str, str]]) -> Trace:
    """Hash a dialogue, given what the system and the user say in each turn. The system's counts for a short reply."""
    return tuple(
        hash_of(text_key(user)) | 1 if is_telling(user) else (hash_of(text_key(system), ">", text_key(user)) | 3) - 1
        for system, user in turns
    )


def dialogue_trace(turns: Sequence[Example]) -> Trace:
    return trace_of((row.context["system"], row.text) for row in turns)


def distinctive_turns(traces: Collection[Trace]) -> set[int]:
    """Find the telling turns that few dialogues share. A dialogue's repeats and its beginnings count as that one."""
    histories = {trace: list(accumulate(trace, lambda before, turn: hash((before, turn)))) for trace in set(traces)}
    continued = {history for own in histories.values() for history in own[:-1]}
    uses = Counter(turn for trace, own in histories.items() if own[-1] not in continued for turn in set(trace))
    return {turn for turn, count in uses.items() if turn % 2 and count < _MANY_DIALOGUES}


def copy_marks(traces: Collection[Trace]) -> dict[Trace, list[Trace]]:
    """Give each dialogue its own mark, and then the marks of its copies.

    Two are copies if they are wholly the same, have the same first distinctive turn, or share most of either's.
    """
    distinctive = distinctive_turns(traces)
    marks = {trace: tuple(turn for turn in dict.fromkeys(trace) if turn in distinctive) for trace in traces}
    copies = {mark: [mark] for mark in marks.values() if mark}
    holders = defaultdict(list)
    for mark in copies:
        for turn in mark:
            holders[turn].append(mark)
    for mark, found in copies.items():
        shared = Counter(other for turn in mark for other in holders[turn] if other is not mark)
        for other, count in shared.items():
            if mark[0] == other[0] or 2 * count > min(len(mark), len(other)):
                found.append(other)
    return {trace: copies[mark] if mark else [trace] for trace, mark in marks.items()}


def copied(traces: Collection[Trace], others: Collection[Trace], beside: Collection[Trace] = ()) -> set[Trace]:
    """Find the dialogues that have a copy among the others. Those `beside` them help to tell the common turns."""
    marks = copy_marks({*traces, *others, *beside})
    theirs = {marks[other][0] for other in others}
    return {trace for trace in traces if not theirs.isdisjoint(marks[trace])}


def version_1_hash(*texts: str) -> int:
    """Hash texts by the rule under which punctuation counts. Older models store these, and they rank the folds."""
    return hash_of(*("".join(plain_words(text).split()) for text in texts))


def version_1_row_hashes(kind: RowKind, unit: Sequence[Example], retyped: Callable[[str], str] = str) -> list[int]:
    hashes: list[int] = []
    for row in unit:
        earlier = [str(hashes[-1])] if kind.dialogues and hashes else []
        hashes.append(version_1_hash(*earlier, *map(retyped, kind.utterances(row))))
    return hashes
