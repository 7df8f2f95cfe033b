"""Finding the texts whose letters or emoji an encoder's vocabulary lacks."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from dialoglue.data.scripts import LATIN, is_emoji, main_scripts, script_of
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer
from dialoglue.support.errors import counted, first_few
from dialoglue.support.notices import warn
from dialoglue.types import Example

_SYLLABIC = ("Chinese", "Hangul", "Hiragana", "Katakana", "Ethiopic")
"""A token for each character is usual in these."""
_MOST_UNKNOWN_SHARE = 0.1
_LEAST_SHARE = 0.05
_LEAST_WORDLESS_SHARE = 1 / 3
_FEWEST_TEXTS, _FEWEST_TO_COMPARE = 3, 10


@runtime_checkable
class HasTokenizer(Protocol):
    """An estimator that reads its texts with an encoder."""

    @property
    def tokenizer(self) -> Tokenizer: ...


class _Text(NamedTuple):
    ids: Ids
    read: str
    """Its letters, digits and emoji that are in a known token."""
    unread: str
    pieces: list[str]
    """The script of each token that has letters."""


def unread_parts(tokenizer: Tokenizer, texts: Sequence[str], labels: Sequence[Hashable] = ()) -> list[str]:
    """Say what the encoder cannot read of these texts, if that matters. Their labels show whether emoji do."""
    tokenised = _tokenised(tokenizer, texts)
    if faults := _script_faults(texts, tokenised):
        return faults
    lost = _wholly_unread(tokenised)
    if labels and not lost:
        lost = _told_apart_by_unread(tokenised, labels) or _labelled_by_unread(tokenised, labels)
    if not lost:
        return []
    characters = Counter(character for text in lost for character in text.unread)
    shown = " ".join(character for character, _ in characters.most_common(5))
    return [
        f"{len(lost) / len(texts):.0%} of them depend on emoji or symbols that its vocabulary lacks, such as {shown}"
    ]


def warn_of_unread(tokenizer: Tokenizer, examples: Sequence[Example]) -> None:
    """Name the texts of which the encoder reads less than half."""
    rows = [row for row in examples if not row.text.isascii()]
    tokenised = _tokenised(tokenizer, [row.text for row in rows])
    if lost := [row.id for row, text in zip(rows, tokenised, strict=True) if len(text.unread) > len(text.read)]:
        warn(
            f"The encoder's vocabulary lacks most letters or emoji of {counted(len(lost), 'text')}, so their "
            f"predictions are guesses: {first_few(lost)}."
        )


def _tokenised(tokenizer: Tokenizer, texts: Sequence[str]) -> list[_Text]:
    # SentencePiece's mark for a space takes the offsets of the next letter, and is no piece of it.
    space_id = tokenizer.backend.token_to_id("\u2581")
    tokenised = []
    for text, ids, offsets in zip(texts, *tokenizer.encode(texts), strict=True):
        known = [
            place
            for token, place in zip(ids, offsets, strict=True)
            if token not in (space_id, tokenizer.special.unknown)
        ]
        covered = {position for start, end in known for position in range(start, end)}
        signs = [(position, sign) for position, sign in enumerate(text) if sign.isalnum() or is_emoji(sign)]
        read = "".join(sign for position, sign in signs if position in covered)
        unread = "".join(sign for position, sign in signs if position not in covered)
        scripts = (next(filter(None, map(script_of, text[start:end])), None) for start, end in known)
        tokenised.append(_Text(ids, read, unread, list(filter(None, scripts))))
    return tokenised


def _script_faults(texts: Sequence[str], tokenised: Sequence[_Text]) -> list[str]:
    letters = Counter(script_of(character) for text in texts for character in text)
    unknown = Counter(script_of(character) for text in tokenised for character in text.unread)
    known = Counter(script_of(character) for text in tokenised for character in text.read)
    pieces = Counter(script for text in tokenised for script in text.pieces)
    faults = []
    for script in main_scripts(texts):
        if (share := unknown[script] / max(unknown[script] + known[script], 1)) >= _MOST_UNKNOWN_SHARE:
            faults.append(f"{share:.0%} of the {script} letters become the unknown token")
        elif script != LATIN and pieces[script] / letters[script] >= (1.5 if script in _SYLLABIC else 0.9):
            faults.append(f"{script} words fall apart into single letters or bytes")
    return faults


def _wholly_unread(tokenised: Sequence[_Text]) -> list[_Text]:
    lost = [text for text in tokenised if text.unread and not text.read]
    return lost if len(lost) >= max(_FEWEST_TEXTS, _LEAST_WORDLESS_SHARE * len(tokenised)) else []


def _told_apart_by_unread(tokenised: Sequence[_Text], labels: Sequence[Hashable]) -> list[_Text]:
    """Find the texts that the encoder takes for another with another label, as "my bike 👍" for "my bike 👎"."""
    groups = defaultdict(list)
    for text, label in zip(tokenised, labels, strict=True):
        groups[tuple(token for token, _ in groupby(text.ids))].append((text, label))
    confused = [
        text
        for group in groups.values()
        if len({text.unread for text, _ in group}) > 1 and len({label for _, label in group}) > 1
        for text, _ in group
    ]
    return confused if len(confused) >= max(_FEWEST_TEXTS, _LEAST_SHARE * len(tokenised)) else []


def _labelled_by_unread(tokenised: Sequence[_Text], labels: Sequence[Hashable]) -> list[_Text]:
    """Find the texts with unread signs, if those tell their labels and their known tokens do little over chance."""
    rows = [row for row, text in enumerate(tokenised) if text.unread]
    if len(rows) < max(_FEWEST_TO_COMPARE, _LEAST_SHARE * len(tokenised)):
        return []
    numbering = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    numbers = np.array([numbering[label] for label in labels])
    chance = (numbers[rows, None] == numbers).mean()
    by_unread = _accuracy([text.unread for text in tokenised], numbers, rows) - chance
    by_tokens = _accuracy([text.ids for text in tokenised], numbers, rows) - chance
    return [tokenised[row] for row in rows] if by_unread > (1 - chance) / 2 and by_tokens < by_unread / 4 else []


def _accuracy(bags: Sequence[Sequence[Hashable]], numbers: NDArray[np.int64], rows: list[int]) -> float:
    """Measure how often each of these rows is, on average, most like the other rows of its own label."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectors = TfidfVectorizer(analyzer=set).fit_transform(bags)
    cosines = (vectors[rows] @ vectors.T).toarray()
    cosines[range(len(rows)), rows] = 0
    members = numbers[:, None] == np.arange(numbers.max() + 1)
    means = (cosines @ members / np.maximum(members.sum(0) - members[rows], 1)).round(6)
    likest = means == means.max(1, keepdims=True)
    return float(((likest & members[rows]).sum(1) / likest.sum(1)).mean())
