"""What a model or an encoder has seen, kept as hashes beside its weights."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from dialoglue.kinds import Kind
from dialoglue.support.errors import InputError
from dialoglue.types import Example, text_key
from dialoglue.types.row_hashes import (
    Trace,
    copied,
    copy_hashes,
    dialogue_trace,
    distinctive_turns,
    hash_of,
    is_telling,
    passages_of,
    replies_in,
    turn_key,
    version_1_hash,
    version_1_row_hashes,
)

SEEN_FILE = "seen-texts.safetensors"
"""A tensor of hashes for each part of a `Seen` and each version of the rule, such as `trained/2`.

`trained/dialogues` and its like have the traces of dialogues, each followed by 0.
"""
VALIDATED_FILE = "validation-texts.safetensors"
"""Beside a `SEEN_FILE` whose one tensor is `hashes`, the same for the validation rows. Both are of version 1."""
_HASH = np.dtype("<u8")
_HAS_SYSTEM = hash_of("rows with the system's turn")
"""Among the hashes of rows of which any had one. A model without it may have trained on a reply after any turn."""
_LAST_PUNCTUATION = regex.compile(r"[\p{P}\s]+$", flags=regex.REVERSE)
_PUNCTUATION = regex.compile(r"\p{P}+")
Hashes = NDArray[np.uint64]
Ways = list[list[int]]
"""Those in which a passage can have been seen, each as the hashes that must all be known."""


def _distinct(hashes: Iterable[int] = ()) -> Hashes:
    return np.unique(np.fromiter(hashes, _HASH))


@dataclass(frozen=True)
class SeenTexts:
    """Rows in their context, and each text in them."""

    hashes: Hashes = field(default_factory=_distinct)
    version_1: Hashes = field(default_factory=_distinct)
    """Those that an older model has stored, whose texts are gone."""
    dialogues: frozenset[Trace] = frozenset()

    @classmethod
    def of(cls, kind: Kind, rows: Iterable[Example]) -> Self:
        passages = passages_of(kind, rows)
        texts = (value for passage in passages for value in _text_hashes(*_texts(kind, passage)))
        if kind.dialogues:
            return cls(_distinct(texts), dialogues=frozenset(map(dialogue_trace, passages)))
        rows = [row for (row,) in passages]
        marks = [_HAS_SYSTEM] if any(turn_key(kind, row) for row in rows) else []
        return cls(_distinct(chain(copy_hashes(kind, rows, replies=replies_in(kind, rows)), texts, marks)))

    @classmethod
    def of_lines(cls, lines: Iterable[Sequence[str]]) -> Self:
        """Hash unlabelled lines, each of which is one text or a dialogue's turns."""
        return cls(_distinct(value for turns in lines for value in _text_hashes(turns, len(turns) > 1)))

    def __or__(self, other: Self) -> Self:
        hashes, version_1 = np.union1d(self.hashes, other.hashes), np.union1d(self.version_1, other.version_1)
        return type(self)(hashes, version_1, self.dialogues | other.dialogues)

    def __len__(self) -> int:
        return len(self.hashes) + len(self.version_1) + len(self.dialogues)

    def within(self, kind: Kind, splits: Sequence[Sequence[Example]]) -> Self:
        """Keep only its record of the dialogues that these splits have."""
        passages = [passage for rows in splits for passage in passages_of(kind, rows)]
        older = (value for one in passages if len(self.version_1) for value in version_1_row_hashes(kind, one))
        return replace(
            self,
            hashes=_distinct(),
            version_1=np.intersect1d(self.version_1, _distinct(older)),
            dialogues=self.dialogues.intersection(map(dialogue_trace, passages)),
        )

    def rows_among(
        self, kind: Kind, rows: Sequence[Example], *, in_any_form: bool = False, beside: Collection[Trace] = ()
    ) -> list[Example]:
        """Find the rows that were seen. A dialogue counts whole.

        `in_any_form`, it is enough that every text of a row was seen, as in pretraining or in a task of another kind.
        The dialogues `beside` these help to tell the common turns.
        """
        passages, seen = passages_of(kind, rows), set[int]()
        if kind.dialogues:
            traces = list(map(dialogue_trace, passages))
            copies, distinctive = copied(traces, self.dialogues, beside), distinctive_turns(traces)
            seen.update(place for place, trace in enumerate(traces) if trace in copies)
            ways: list[Ways] = [[] for _ in passages]
            turns = [_deciding_turn(trace, distinctive) for trace in traces]
        else:
            ways, turns = self._ways_as_rows(kind, rows), [0] * len(rows)
        if in_any_form:
            ways = [own + _as_text(kind, passage) for own, passage in zip(ways, passages, strict=True)]
        seen |= _known(self.hashes, ways)
        if len(self.version_1):
            older = (_version_1_ways(kind, one, turn, in_any_form) for one, turn in zip(passages, turns, strict=True))
            seen |= _known(self.version_1, list(map(list, older)))
        found = {id(row) for place in seen for row in passages[place]}
        return [row for row in rows if id(row) in found]

    def _ways_as_rows(self, kind: Kind, rows: Sequence[Example]) -> list[Ways]:
        """Hash each row. One with the system's turn may also be known as a reply, or from training without turns."""
        hashes = [copy_hashes(kind, rows)]
        if any(turn_key(kind, row) for row in rows):
            hashes.append(copy_hashes(kind, rows, replies={text_key(row.text) for row in rows}))
            if not _known(self.hashes, [[[_HAS_SYSTEM]]]):
                hashes.append(copy_hashes(kind, [row.without_system() for row in rows]))
        return [[[value] for value in own] for own in zip(*hashes, strict=True)]


def _known(known: Hashes, asked: Sequence[Ways]) -> set[int]:
    """Find the places of the passages that have been seen in any way."""
    wanted = _distinct(value for ways in asked for way in ways for value in way)
    found = set(wanted[np.searchsorted(known, wanted) < np.searchsorted(known, wanted, "right")].tolist())
    return {place for place, ways in enumerate(asked) if any(map(found.issuperset, ways))}


def _texts(kind: Kind, passage: Sequence[Example]) -> tuple[list[str], bool]:
    """Give all that is said, and whether each text is only a part of the input."""
    texts = [text for row in passage for text in kind.utterances(row) if text.strip()]
    is_reply = bool(passage[0].context.get("requested") or passage[0].conversation or turn_key(kind, passage[0]))
    return texts, kind.dialogues is not None or len(texts) > 1 or is_reply


def _text_hashes(texts: Iterable[str], have_context: bool) -> Iterator[int]:
    """Hash each text as a part of some input, and as a row by itself too unless it is a short turn such as "yes"."""
    for text in texts:
        yield hash_of("a part", key := text_key(text))
        if not have_context or is_telling(text):
            yield hash_of("a text", key)


def _as_text(kind: Kind, passage: Sequence[Example]) -> Ways:
    texts, have_context = _texts(kind, passage)
    if not texts or (have_context and not is_telling(" ".join(texts))):
        return []
    return [[hash_of("a part" if have_context else "a text", text_key(text)) for text in texts]]


def _ending_in(mark: str, text: str) -> str:
    return _LAST_PUNCTUATION.sub("", text) + mark if any(map(str.isalnum, text)) else text


def _without_punctuation(text: str) -> str:
    return _PUNCTUATION.sub("", text) if any(map(str.isalnum, text)) else text


_RETYPINGS: tuple[Callable[[str], str], ...] = (
    str,
    _without_punctuation,
    *(partial(_ending_in, mark) for mark in ("", ".", "?", "!")),
)
"""Punctuation counts in version 1, so a text is also looked up as it is most often typed otherwise."""


def _deciding_turn(trace: Trace, distinctive: Collection[int]) -> int:
    """Find the turn by whose history version 1 knows a dialogue: that by which most of its distinctive ones are said.

    One alone may be a shared opening, so it is then the last turn.
    """
    own = [turn for turn in dict.fromkeys(trace) if turn in distinctive]
    return trace.index(own[len(own) // 2]) if len(own) > 1 else -1


def _version_1_ways(kind: Kind, passage: Sequence[Example], turn: int, in_any_form: bool) -> Iterator[list[int]]:
    texts, have_context = _texts(kind, passage)
    for retyped in _RETYPINGS:
        yield [version_1_row_hashes(kind, passage, retyped)[turn]]
        if in_any_form and have_context and is_telling(" ".join(texts)):
            yield [version_1_hash(retyped(text)) for text in texts]


@dataclass(frozen=True)
class Seen:
    """All that has shaped a model's weights, in its own training and in that of its source or encoder."""

    trained: SeenTexts | None = field(default_factory=SeenTexts)
    """The labelled rows. None if it goes back to a model that kept no record, as none of version 0.1.0 did."""
    validated: SeenTexts = field(default_factory=SeenTexts)
    """The rows that chose a checkpoint, a calibration or a threshold."""
    unlabelled: SeenTexts = field(default_factory=SeenTexts)
    """What it has read without labels, or with those of another task."""
    benchmarks: frozenset[str] | None = frozenset()
    """The built-in tasks whose training text is all of `unlabelled`. None if that has any other text."""

    def __or__(self, other: Self) -> Self:
        trained = None if self.trained is None or other.trained is None else self.trained | other.trained
        names = None if self.benchmarks is None or other.benchmarks is None else self.benchmarks | other.benchmarks
        return type(self)(trained, self.validated | other.validated, self.unlabelled | other.unlabelled, names)

    @classmethod
    def of_text(cls, texts: SeenTexts) -> Self:
        return cls(unlabelled=texts, benchmarks=None) if texts else cls()

    @classmethod
    def read(cls, folder: Path, encoder: Path | None = None) -> Self:
        """Read a folder's record. An older model's leaves what it was pretrained on to the record of its `encoder`."""
        tensors, metadata = _read_file(folder / SEEN_FILE)

        def texts(part: str) -> SeenTexts:
            runs = groupby(tensors.get(f"{part}/dialogues", _distinct()).tolist(), key=bool)
            dialogues = frozenset(tuple(turns) for is_dialogue, turns in runs if is_dialogue)
            return SeenTexts(tensors[f"{part}/2"], tensors[f"{part}/1"], dialogues)

        if "validated/2" in tensors:
            names = frozenset(metadata["benchmarks"].split()) if "benchmarks" in metadata else None
            trained = texts("trained") if "trained/2" in tensors else None
            return cls(trained, texts("validated"), texts("unlabelled"), names)
        validated = SeenTexts(version_1=_read_file(folder / VALIDATED_FILE)[0].get("hashes", _distinct()))
        if "hashes" not in tensors:
            return cls(None, validated)
        in_encoder = _read_file(encoder / SEEN_FILE)[0].get("hashes", _distinct()) if encoder else _distinct()
        pretrained = SeenTexts(version_1=np.setdiff1d(in_encoder, tensors["hashes"]))
        return cls(SeenTexts(version_1=tensors["hashes"]), validated) | cls.of_text(pretrained)

    def write(self, folder: Path) -> None:
        parts = {"trained": self.trained, "validated": self.validated, "unlabelled": self.unlabelled}
        tensors: dict[str, Hashes] = {}
        for part, texts in parts.items():
            if texts is not None:
                tensors |= {f"{part}/2": texts.hashes, f"{part}/1": texts.version_1}
                turns = (turn for trace in sorted(texts.dialogues) for turn in (*trace, 0))
                tensors[f"{part}/dialogues"] = np.fromiter(turns, _HASH)
        metadata = None if self.benchmarks is None else {"benchmarks": " ".join(sorted(self.benchmarks))}
        (folder / SEEN_FILE).write_bytes(save(tensors, metadata))  # save_file would ignore the umask.


def _read_file(path: Path) -> tuple[dict[str, Hashes], dict[str, str]]:
    if not path.is_file():
        return {}, {}
    try:
        with safe_open(path, "numpy") as file:
            tensors, metadata = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118
    except SafetensorError:
        tensors = {}
    if tensors.keys().isdisjoint(("hashes", "validated/2")):
        raise InputError(f"{path} is damaged, or of a newer dialoglue. Copy the whole folder again.")
    return tensors, metadata or {}
