"""Hashes that are equal for rows which are the same: their texts by `text_key`, in the same context."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from dialoglue.examples import Example, plain_words, text_key
from dialoglue.kinds import Kind

_TELLING_WORDS = 4
_TELLING_BYTES = 20
"""For scripts without spaces."""
_TELLING_TURNS = 3


def hash_of(*parts: str) -> int:
    joined = "\n".join(filter(None, parts))
    return int.from_bytes(hashlib.blake2b(joined.encode(errors="replace"), digest_size=8).digest(), "little")


def text_hash(*texts: str) -> int:
    return hash_of(*map(text_key, texts))


def units_of(kind: Kind, rows: Iterable[Example]) -> list[list[Example]]:
    """Gather each dialogue in the order of its turns, or each row by itself."""
    units = defaultdict(list)
    for row in rows:
        units[kind.unit(row)].append(row)
    return [sorted(unit, key=lambda row: row.context.get("turn", 0)) for unit in units.values()]


def passages_of(kind: Kind, rows: Iterable[Example]) -> list[list[Example]]:
    """Gather the rows that are copies or new together: a dialogue's turns, or else each row alone."""
    return units_of(kind, rows) if kind.is_sequential else [[row] for row in rows]


def row_hashes(kind: Kind, unit: Sequence[Example], *, with_requested: bool = True) -> list[int]:
    """Hash each row with its context: a turn with its dialogue so far, and a reply with the slots that it answers."""
    hashes: list[int] = []
    for row in unit:
        keys = list(map(text_key, kind.utterances(row)))
        if choices := len(row.context.get("choices", ())):  # They come last, and their order makes no new question.
            keys[-choices:] = sorted(keys[-choices:])
        before = f"after {hashes[-1] if hashes else 0}" if kind.is_sequential else "a row"
        requested = sorted(row.context.get("requested", ())) if with_requested else []
        hashes.append(hash_of(before, *keys, *(f"for {slot}" for slot in requested)))
    return hashes


def telling_hash(hashes: Sequence[int]) -> int:
    """Pick the hash that makes a copy of a dialogue: that of its third turn, or of over half of a shorter one.

    Any two dialogues may open with the same greeting.
    """
    return hashes[min(len(hashes) // 2, _TELLING_TURNS - 1)]


def is_telling(text: str) -> bool:
    """Tell whether a text is long enough to be known without its context, as "yes" or "thank you" is not."""
    return len(text.split()) >= _TELLING_WORDS or len(text_key(text).encode(errors="replace")) >= _TELLING_BYTES


def version_1_hash(*texts: str) -> int:
    """Hash texts by the rule under which punctuation counts. Older models store these, and they rank the folds."""
    return hash_of(*("".join(plain_words(text).split()) for text in texts))


def version_1_row_hashes(kind: Kind, unit: Sequence[Example], retyped: Callable[[str], str] = str) -> list[int]:
    hashes: list[int] = []
    for row in unit:
        earlier = [str(hashes[-1])] if kind.is_sequential and hashes else []
        hashes.append(version_1_hash(*earlier, *map(retyped, kind.utterances(row))))
    return hashes
