"""Held-out rows, and the search for their copies among other rows."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dialoglue.kinds import Kind
from dialoglue.leakage.seen import SeenTexts
from dialoglue.registry.tasks import Task
from dialoglue.support.errors import counted, first_few
from dialoglue.types import Example, text_key
from dialoglue.types.row_hashes import Trace, copied, copy_hashes, dialogue_trace, is_telling, passages_of, replies_in

CHANCE_OVERLAP = 0.5
"""Data sets share short texts such as "yes" by chance, but never this share of them."""


class Leak(NamedTuple):
    """Copies of held-out rows that were left out of training."""

    place: str
    """Where they were, such as "the training rows of tickets"."""
    copies: int
    originals: list[Example]
    original: str = "held-out row"
    lost_labels: Sequence[str] = ()
    """Those whose every training row is among the copies."""

    def note(self, task: Task) -> str:
        """Describe it to the user. `task` is that of the held-out rows."""
        ids = [row.id for row in self.originals]
        note = (
            f"Left {counted(self.copies, 'row')} out of {self.place}, for having the text of "
            f"{counted(len(ids), self.original)} of {task.name}: {first_few(ids, 3)}."
        )
        if self.lost_labels:
            note += (
                f" That leaves no training row of {first_few(self.lost_labels)}, which the model thus does not learn. "
                "A run with `refit=True` stores a model that is trained on all rows."
            )
        return note


@dataclass(frozen=True)
class HeldOut:
    """Rows that no training may see."""

    kind: Kind
    splits: Sequence[Sequence[Example]]
    """They are kept apart, since two splits may use the same ids."""
    beside: Collection[Trace] = ()
    """More of the task's dialogues, since a few alone do not show which turns are common."""

    def removed_from(self, rows: Sequence[Example], kind: Kind | None = None) -> list[Example]:
        """Give the rows without the copies of the held-out ones. `kind` is theirs, if it is another."""
        copies, _ = self._matches(rows, kind or self.kind)
        return [row for row in rows if id(row) not in copies]

    def leaks_in(self, place: str, splits: Iterable[Sequence[Example]], kind: Kind | None = None) -> list[Leak]:
        """Describe what `removed_from` takes out of these splits, if anything."""
        matches = [self._matches(rows, kind or self.kind) for rows in splits]
        found = {id(row) for _, originals in matches for row in originals}
        originals = [row for split in self.splits for row in split if id(row) in found]
        return [Leak(place, sum(len(copies) for copies, _ in matches), originals)] if originals else []

    def leaks_in_training(self, place: str, splits: Sequence[Sequence[Example]], kind: Kind) -> list[Leak]:
        """Describe the same for a task's own training rows, with the labels that lose their last row."""
        leaks = self.leaks_in(place, splits, kind)
        if not leaks:
            return []
        kept = [self.removed_from(rows, kind) for rows in splits]
        lost = sorted(_labels(kind, splits) - _labels(kind, kept))
        return [leak._replace(lost_labels=lost) for leak in leaks]

    def _matches(self, rows: Sequence[Example], kind: Kind) -> tuple[set[int], list[Example]]:
        """Find the `id()` of each copy among the rows, and the held-out rows that they copy."""
        if not rows or not any(self.splits):
            return set(), []
        if kind is not self.kind:
            return self._matches_across_kinds(rows, kind)
        if not kind.dialogues and self._texts.isdisjoint(text_key(row.text) for row in rows):
            return set(), []
        replies = replies_in(kind, rows)
        given = _hashed(kind, rows, replies)
        held_out = [passage for split in self.splits for passage in _hashed(kind, split, replies)]
        return set(map(id, self._copies(given, held_out))), self._copies(held_out, given)

    @cached_property
    def _texts(self) -> set[str]:
        """Gather the keys of the held-out texts. Most tasks share none, and that is quicker to see than hashes are."""
        return {text_key(row.text) for split in self.splits for row in split}

    def _copies(self, passages: Sequence["_Passage"], others: Sequence["_Passage"]) -> list[Example]:
        """Find the rows of the passages that have a copy among the others."""
        ours, theirs = ({passage.hashes for passage in side} for side in (passages, others))
        found = copied(ours, theirs, self.beside) if self.kind.dialogues else theirs
        return [row for rows, hashes in passages if hashes in found for row in rows]

    def _matches_across_kinds(self, rows: Sequence[Example], kind: Kind) -> tuple[set[int], list[Example]]:
        """Compare texts alone, since the contexts have other shapes."""
        given = SeenTexts.of(kind, rows)
        originals = [row for split in self.splits for row in given.rows_among(self.kind, split, in_any_form=True)]
        keys = {text_key(text) for row in originals for text in self.kind.utterances(row)} - {""}
        if not keys:
            return set(), []
        copies: set[int] = set()
        for passage in passages_of(kind, rows):
            texts = [text for row in passage for text in kind.utterances(row)]
            shared = [text for text in texts if text_key(text) in keys]
            if shared and (len(shared) == len(texts) or is_telling(" ".join(shared))):
                copies.update(map(id, passage))
        return copies, originals if copies else []


def _labels(kind: Kind, splits: Iterable[Sequence[Example]]) -> set[str]:
    """Gather the labels that the rows use, with the intents beside any slots."""
    targets = [row.target for rows in splits for row in rows if row.target is not None]
    labels = {label for target in targets for label in kind.labels(target)}
    if kind.intents:
        labels.update(intent for target in targets for intent in kind.intents.of(target))
    return labels


class _Passage(NamedTuple):
    rows: list[Example]
    hashes: Trace


def _hashed(kind: Kind, rows: Sequence[Example], replies: Collection[str]) -> list[_Passage]:
    if kind.dialogues:
        return [_Passage(turns, dialogue_trace(turns)) for turns in passages_of(kind, rows)]
    return [
        _Passage([row], (value,)) for row, value in zip(rows, copy_hashes(kind, rows, replies=replies), strict=True)
    ]
