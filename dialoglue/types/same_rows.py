"""When the same text makes the same row, and when two dialogues are copies."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import accumulate

from dialoglue.types.same_text import text_key

Trace = tuple[int, ...]
"""A dialogue as a hash for each turn, which is odd if the turn is telling, and never 0."""
_TELLING_WORDS = 4
_TELLING_BYTES = 20
"""For scripts without spaces."""
_MANY_DIALOGUES = 5


def hash_of(*parts: str) -> int:
    joined = "\n".join(filter(None, parts))
    return int.from_bytes(hashlib.blake2b(joined.encode(errors="replace"), digest_size=8).digest(), "little")


def is_telling(text: str) -> bool:
    """Tell whether a text is long enough to be known without its context, as "yes" or "thank you" is not."""
    return len(text.split()) >= _TELLING_WORDS or len(text_key(text).encode(errors="replace")) >= _TELLING_BYTES


def trace_of(turns: Iterable[tuple[str, str]]) -> Trace:
    """Hash a dialogue, given what the system and the user say in each turn. The system's counts for a short reply."""
    return tuple(
        hash_of(text_key(user)) | 1 if is_telling(user) else (hash_of(text_key(system), ">", text_key(user)) | 3) - 1
        for system, user in turns
    )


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
