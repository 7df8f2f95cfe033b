"""Hashes that are equal for rows which are the same: their texts by `text_key`, and a short text's context."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from dialoglue.types import Example, plain_words, text_key
from dialoglue.types.same_rows import Trace, hash_of, is_telling, trace_of


class RowKind(Protocol):
    """What the hashes need to know of a task's kind."""

    @property
    def dialogues(self) -> object: ...

    def unit(self, example: Example, /) -> str: ...

    def utterances(self, example: Example, /) -> Sequence[str]: ...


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


def dialogue_trace(turns: Sequence[Example]) -> Trace:
    return trace_of((row.context["system"], row.text) for row in turns)


def version_1_hash(*texts: str) -> int:
    """Hash texts by the rule under which punctuation counts. Older models store these, and they rank the folds."""
    return hash_of(*("".join(plain_words(text).split()) for text in texts))


def version_1_row_hashes(kind: RowKind, unit: Sequence[Example], retyped: Callable[[str], str] = str) -> list[int]:
    hashes: list[int] = []
    for row in unit:
        earlier = [str(hashes[-1])] if kind.dialogues and hashes else []
        hashes.append(version_1_hash(*earlier, *map(retyped, kind.utterances(row))))
    return hashes
