"""Hashes that are equal for rows which are the same, and the rule for when two dialogues are copies.

Texts are compared by `text_key`, and a short one with its context. A text is telling if it is long enough to need no
context. A turn is distinctive if it is telling and few dialogues have it, so a greeting or a scripted opening makes no
copy, and changing one hides none.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Mapping, Sequence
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

    @property
    def takes_system(self) -> bool: ...

    def unit(self, example: Example, /) -> str: ...

    def meaning(self, example: Example, /) -> Hashable: ...

    def utterances(self, example: Example, /) -> Sequence[str]: ...


def hash_of(*parts: str) -> int:
    joined = "\n".join(filter(None, parts))
    return int.from_bytes(hashlib.blake2b(joined.encode(errors="replace"), digest_size=8).digest(), "little")


def is_telling(text: str) -> bool:
    """Tell whether a text is long enough to be known without its context, as "yes" or "thank you" is not."""
    words = text.split(maxsplit=_TELLING_WORDS)
    return len(words) >= _TELLING_WORDS or len(text_key(text).encode(errors="replace")) >= _TELLING_BYTES


def text_hash(*texts: str) -> int:
    return hash_of(*map(text_key, texts))


def units_of(kind: RowKind, rows: Iterable[Example]) -> list[list[Example]]:
    """Gather each dialogue in the order of its turns, or each row by itself."""
    units = defaultdict(list)
    for row in rows:
        units[kind.unit(row)].append(row)
    return [unit if len(unit) == 1 else sorted(unit, key=_turn) for unit in units.values()]


def _turn(row: Example) -> int:
    return row.context.get("turn", 0)


def passages_of(kind: RowKind, rows: Iterable[Example]) -> list[list[Example]]:
    """Gather the rows that are copies or new together: a dialogue's turns, or else each row alone."""
    return units_of(kind, rows) if kind.dialogues else [[row] for row in rows]


def row_hashes(kind: RowKind, unit: Sequence[Example], *, with_requested: bool = True) -> list[int]:
    """Hash each row with its context: a turn with its dialogue so far, and a reply with what it answers."""
    hashes: list[int] = []
    for row in unit:
        keys = _keys(kind, row)
        before = f"after {hashes[-1] if hashes else 0}" if kind.dialogues else "a row"
        requested = sorted(row.context.get("requested", ())) if with_requested else []
        hashes.append(hash_of(before, *keys, *(f"for {slot}" for slot in requested), turn_key(kind, row)))
    return hashes


def turn_key(kind: RowKind, row: Example) -> str:
    """Give a key for the system's turn that is a row's context. It is empty without one, and then changes no hash."""
    return f"to {text_key(row.system)}" if "system" in row.context and kind.takes_system else ""


def replies_in(kind: RowKind, rows: Iterable[Example]) -> set[str]:
    """Find the keys of the texts that are labelled differently after different turns, and so are replies."""
    turns, meanings = defaultdict(set), defaultdict(set)
    for row in rows:
        if (turn := turn_key(kind, row)) and row.target is not None:
            turns[key := text_key(row.text)].add(turn)
            meanings[key].add(kind.meaning(row))
    return {key for key in turns if len(turns[key]) > 1 and len(meanings[key]) > 1}


def _keys(kind: RowKind, row: Example) -> list[str]:
    keys = list(map(text_key, kind.utterances(row)))
    if choices := len(row.context.get("choices", ())):  # They come last, and their order makes no new question.
        keys[-choices:] = sorted(keys[-choices:])
    return keys


def copy_hashes(
    kind: RowKind, rows: Sequence[Example], *, with_requested: bool = True, replies: Collection[str] = ()
) -> list[int]:
    """Hash rows that are scored one by one, so that copies are equal.

    Context tells apart only short texts, the `replies`, and the stock phrases of the conversations among these rows.
    """
    conversations = _conversations(rows)
    stock = _stock_phrases(conversations.values())
    places, hashes = _places_in_conversations(conversations, stock), []
    for row in rows:
        context = []
        is_stock = id(row) in places and text_key(row.text) in stock
        if is_stock or (replies and text_key(row.text) in replies) or not is_telling(" ".join(kind.utterances(row))):
            context += [f"for {slot}" for slot in sorted(row.context.get("requested", ())) if with_requested]
            context += [f"after {places[id(row)]}"] if id(row) in places else []
            context.append(turn_key(kind, row))
        hashes.append(hash_of("a row", *_keys(kind, row), *context))
    return hashes


def _conversations(rows: Sequence[Example]) -> dict[str, list[Example]]:
    conversations = defaultdict(list)
    for row in rows:
        if row.conversation is not None:
            conversations[row.conversation].append(row)
    return conversations


def _stock_phrases(conversations: Iterable[Sequence[Example]]) -> set[str]:
    """Find the keys of the texts that many conversations have. A conversation's repeats count as that one."""
    different = {frozenset(text_key(row.text) for row in turns) for turns in conversations}
    uses = Counter(key for keys in different for key in keys)
    return {key for key, count in uses.items() if count >= _MANY_DIALOGUES}


def _places_in_conversations(conversations: Mapping[str, Sequence[Example]], stock: Container[str]) -> dict[int, int]:
    """Hash, by `id()`, the last distinctive text before each row in its conversation, or else the first.

    Without any, as in a small sample of it, a conversation is known by its name and its texts.
    """
    places = {}
    for name, turns in conversations.items():
        texts = [row.text for row in turns]
        distinctive = [text for text in texts if is_telling(text) and text_key(text) not in stock]
        place = text_hash(*(distinctive[:1] or [name, *texts]))
        for row in turns:
            places[id(row)] = place
            if row.text in distinctive:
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
    """List for each dialogue its own trace, and then those of its copies.

    Two are copies if they are wholly the same, or share most of either's distinctive turns. If that is only one, such
    as an opening line, the turns after it must not differ. The start of a dialogue is thus its copy, unless it has
    no distinctive turn: a call that ends within the script would join all others.
    """
    distinctive = distinctive_turns(traces)
    own = {trace: distinctive.intersection(trace) for trace in traces}
    holders = defaultdict(list)
    for trace, turns in own.items():
        for turn in turns:
            holders[turn].append(trace)
    marks = {trace: [trace] for trace in own}
    for trace, turns in own.items():
        for other in dict.fromkeys(other for turn in turns for other in holders[turn] if other != trace):
            shared = turns & own[other]
            is_most = 2 * len(shared) > min(len(turns), len(own[other]))
            if is_most and (len(shared) > 1 or _go_on_alike(trace, other, shared.pop())):
                marks[trace].append(other)
    return marks


def _go_on_alike(one: Trace, other: Trace, turn: int) -> bool:
    """Tell whether two dialogues are the same from a turn that both have, until either ends."""
    pairs = zip(one[one.index(turn) :], other[other.index(turn) :], strict=False)
    return all(ours == theirs for ours, theirs in pairs)


def copied(traces: Collection[Trace], others: Collection[Trace], beside: Collection[Trace] = ()) -> set[Trace]:
    """Find the dialogues that have a copy among the others. Those `beside` them help to tell the common turns."""
    marks, theirs = copy_marks({*traces, *others, *beside}), set(others)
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
