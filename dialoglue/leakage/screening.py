"""Leaving the copies of held-out rows out of what a model is given: labelled rows, logs and text files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dialoglue.examples import Example, text_key
from dialoglue.examples.example import is_blank
from dialoglue.kinds import Kind
from dialoglue.leakage.hashes import hash_of, is_telling, passages_of, row_hashes, telling_hash, text_hash
from dialoglue.leakage.seen import SeenTexts
from dialoglue.registry.tasks import Task
from dialoglue.support.errors import counted, first_few
from dialoglue.support.notices import warn

CHANCE_OVERLAP = 0.5
"""Data sets share short texts such as "yes" by chance, but never this share of them."""


def is_published(task: Task) -> bool:
    """Tell whether its splits are a benchmark's. Those stay as they are, and what they repeat is no leak."""
    return task.is_shipped or task.card.published


class Leak(NamedTuple):
    """Copies of held-out rows that were left out of training."""

    place: str
    """Where they were, such as "the training rows of tickets"."""
    copies: int
    originals: list[Example]

    def report(self, task: Task) -> None:
        ids = [row.id for row in self.originals]
        warn(
            f"Left {counted(self.copies, 'row')} out of {self.place}, for having the text of "
            f"{counted(len(ids), 'held-out row')} of {task.name}: {first_few(ids, 3)}."
        )


@dataclass(frozen=True)
class HeldOut:
    """Rows that no training may see."""

    kind: Kind
    splits: Sequence[Sequence[Example]]
    """They are kept apart, since two splits may use the same ids."""

    def removed_from(self, rows: Sequence[Example], kind: Kind | None = None) -> list[Example]:
        """Give the rows without the copies of the held-out ones. `kind` is theirs, if it is another."""
        copies, _ = self._matches(rows, kind or self.kind)
        return [row for row in rows if id(row) not in copies]

    def leaks_in(self, place: str, splits: Iterable[Sequence[Example]], kind: Kind | None = None) -> list[Leak]:
        """Describe what `removed_from` takes out of these splits, if anything."""
        matches = [self._matches(rows, kind or self.kind) for rows in splits]
        copied = {id(row) for _, originals in matches for row in originals}
        originals = [row for split in self.splits for row in split if id(row) in copied]
        return [Leak(place, sum(len(copies) for copies, _ in matches), originals)] if originals else []

    def _matches(self, rows: Sequence[Example], kind: Kind) -> tuple[set[int], list[Example]]:
        """Find the `id()` of each copy among the rows, and the held-out rows that they copy."""
        if not rows or not any(self.splits):
            return set(), []
        if kind is not self.kind:
            return self._matches_across_kinds(rows, kind)
        given = _hashed(kind, rows)
        held_out = [passage for split in self.splits for passage in _hashed(kind, split)]
        return set(map(id, _copies(given, held_out))), _copies(held_out, given)

    def _matches_across_kinds(self, rows: Sequence[Example], kind: Kind) -> tuple[set[int], list[Example]]:
        """Compare texts alone, since the contexts have other shapes."""
        given = SeenTexts.of(kind, rows)
        originals = [row for split in self.splits for row in given.rows_among(self.kind, split, in_any_form=True)]
        keys = {text_key(text) for row in originals for text in self.kind.utterances(row)} - {""}
        copies: set[int] = set()
        for passage in passages_of(kind, rows) if keys else ():
            texts = [text for row in passage for text in kind.utterances(row)]
            shared = [text for text in texts if text_key(text) in keys]
            if shared and (len(shared) == len(texts) or is_telling(" ".join(shared))):
                copies.update(map(id, passage))
        return copies, originals if copies else []


class _Passage(NamedTuple):
    rows: list[Example]
    hashes: list[int]


def _hashed(kind: Kind, rows: Sequence[Example]) -> list[_Passage]:
    passages = []
    for passage in passages_of(kind, rows):
        hashes = row_hashes(kind, passage)
        if kind.is_sequential and len(passage) == 1 and not is_telling(passage[0].text):
            hashes = [hash_of("alone", str(hashes[0]))]  # A lone greeting is no copy of all that open with it.
        passages.append(_Passage(passage, hashes))
    return passages


def _copies(passages: Sequence[_Passage], others: Sequence[_Passage]) -> list[Example]:
    """Find the rows of the passages that hold enough of another one to copy it, or of which another holds enough."""
    theirs = {value for other in others for value in other.hashes}
    telling = {telling_hash(other.hashes) for other in others}
    return [
        row
        for rows, hashes in passages
        if telling_hash(hashes) in theirs or not telling.isdisjoint(hashes)
        for row in rows
    ]


class Screened(NamedTuple):
    rows: list[Example]
    """Without any answers."""
    test: list[Example]
    """Those that were left out for having the text of a test row."""
    validation: list[Example]
    repeats: int
    """Of a labelled row, or of an earlier text."""
    blanks: int


def screened(
    kind: Kind,
    rows: Iterable[Example],
    labelled: Sequence[Example],
    validation: Sequence[Example],
    test: Sequence[Example] = (),
) -> Screened:
    """Sort out unlabelled rows.

    A held-out text is left out in any context, which logs seldom record. Any other is new if its context is.
    """

    def asked(row: Example) -> tuple[int, str]:
        return said(kind, row), repr(kind.write_context(row))

    tested, validated = ({said(kind, row) for row in part} for part in (test, validation))
    known = set(map(asked, labelled))
    kept, in_test, in_validation, repeats, blanks = [], [], [], 0, 0
    for row in rows:
        key = asked(row)
        if is_blank(row.text):
            blanks += 1
        elif key[0] in tested:
            in_test.append(row)
        elif key[0] in validated:
            in_validation.append(row)
        elif key in known:
            repeats += 1
        else:
            known.add(key)
            kept.append(row.without_answers())
    return Screened(kept, in_test, in_validation, repeats, blanks)


def said(kind: Kind, row: Example) -> int:
    """Hash a row's texts without their context."""
    return text_hash(*kind.utterances(row))


def line_screen(held_out: Iterable[Example]) -> Callable[[str], bool]:
    """Make the test of whether a line of a text file is a held-out text, or has one as a turn that is not short."""
    keys = {text_key(row.text) for row in held_out}

    def is_held_out(line: str) -> bool:
        return any(text_key(text) in keys for text in (line, *filter(is_telling, line.split("\t"))))

    return is_held_out
