"""What a model or an encoder has seen, kept as hashes beside its weights."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from dialoglue.examples import Example, text_key
from dialoglue.kinds import Kind
from dialoglue.leakage.hashes import (
    hash_of,
    is_telling,
    passages_of,
    row_hashes,
    telling_hash,
    version_1_hash,
    version_1_row_hashes,
)
from dialoglue.support.errors import InputError

SEEN_FILE = "seen-texts.safetensors"
"""A tensor of hashes for each part of a `Seen` and each version of the rule, such as `trained/2`."""
VALIDATED_FILE = "validation-texts.safetensors"
"""Beside a `SEEN_FILE` whose one tensor is `hashes`, the same for the validation rows. Both are of version 1."""
_HASH = np.dtype("<u8")
_LAST_PUNCTUATION = regex.compile(r"[\p{P}\s]+$", flags=regex.REVERSE)
_PUNCTUATION = regex.compile(r"\p{P}+")
Hashes = NDArray[np.uint64]


def _distinct(hashes: Iterable[int] = ()) -> Hashes:
    return np.unique(np.fromiter(hashes, _HASH))


@dataclass(frozen=True)
class SeenTexts:
    """Rows in their context, and each text in them."""

    hashes: Hashes = field(default_factory=_distinct)
    version_1: Hashes = field(default_factory=_distinct)
    """Those that an older model has stored, whose texts are gone."""

    @classmethod
    def of(cls, kind: Kind, rows: Iterable[Example]) -> Self:
        passages = passages_of(kind, rows)
        whole = (value for passage in passages for value in row_hashes(kind, passage))
        texts = (value for passage in passages for value in _text_hashes(*_texts(kind, passage)))
        return cls(_distinct(chain(whole, texts)))

    @classmethod
    def of_lines(cls, lines: Iterable[Sequence[str]]) -> Self:
        """Hash unlabelled lines, each of which is one text or a dialogue's turns."""
        return cls(_distinct(value for turns in lines for value in _text_hashes(turns, len(turns) > 1)))

    def __or__(self, other: Self) -> Self:
        return type(self)(np.union1d(self.hashes, other.hashes), np.union1d(self.version_1, other.version_1))

    def __len__(self) -> int:
        return len(self.hashes) + len(self.version_1)

    def rows_among(self, kind: Kind, rows: Sequence[Example], *, in_any_form: bool = False) -> list[Example]:
        """Find the rows that were seen. A dialogue counts whole.

        `in_any_form`, it is enough that every text of a row was seen, as in pretraining or in a task of another kind.
        """
        passages, seen = passages_of(kind, rows), set[int]()
        for known, ways in ((self.hashes, _ways), (self.version_1, _version_1_ways)):
            if len(known):
                asked = [list(ways(kind, passage, in_any_form)) for passage in passages]
                wanted = _distinct(value for own in asked for way in own for value in way)
                found = set(np.intersect1d(known, wanted, assume_unique=True).tolist())
                for passage, own in zip(passages, asked, strict=True):
                    if any(map(found.issuperset, own)):
                        seen.update(map(id, passage))
        return [row for row in rows if id(row) in seen]


def _texts(kind: Kind, passage: Sequence[Example]) -> tuple[list[str], bool]:
    """Give all that is said, and whether each text is only a part of the input."""
    texts = [text for row in passage for text in kind.utterances(row) if text.strip()]
    return texts, kind.is_sequential or len(texts) > 1 or bool(passage[0].context.get("requested"))


def _text_hashes(texts: Iterable[str], have_context: bool) -> Iterator[int]:
    """Hash each text as a part of some input, and as a row by itself too unless it is a short turn such as "yes"."""
    for text in texts:
        yield hash_of("a part", key := text_key(text))
        if not have_context or is_telling(text):
            yield hash_of("a text", key)


def _ways(kind: Kind, passage: Sequence[Example], in_any_form: bool) -> Iterator[list[int]]:
    """List the ways in which a passage can have been seen, each as the hashes that must all be known."""
    yield [telling_hash(row_hashes(kind, passage))]
    texts, have_context = _texts(kind, passage)
    if in_any_form and texts and (not have_context or is_telling(" ".join(texts))):
        yield [hash_of("a part" if have_context else "a text", text_key(text)) for text in texts]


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


def _version_1_ways(kind: Kind, passage: Sequence[Example], in_any_form: bool) -> Iterator[list[int]]:
    texts, have_context = _texts(kind, passage)
    for retyped in _RETYPINGS:
        yield [telling_hash(version_1_row_hashes(kind, passage, retyped))]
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
            return SeenTexts(tensors[f"{part}/2"], tensors[f"{part}/1"])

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
