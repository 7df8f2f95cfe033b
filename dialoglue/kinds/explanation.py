"""What is shown of a gold target and a prediction that differ."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from dialoglue.types import Record
from dialoglue.types.spans import Span
from dialoglue.types.trees import Tree

Verdict = Literal["missed", "wrong", "invented"]
Mark = Literal["right", "expected"] | Verdict
"""`expected` is the gold's side of something that was predicted wrongly."""
Wrong = Collection[str] | None
"""The labels and slots that the scorer held against a row. Older runs did not store them."""


class Fault(NamedTuple):
    """One way in which a prediction departs from the gold."""

    verdict: Verdict
    part: str
    """What it is about, such as `intent` or `slot`."""
    gold: str | None
    predicted: str | None
    """Each in words, or None where that side has nothing."""
    lacks: str | None = None
    """The label whose recall it lowers."""
    adds: str | None = None
    """The label whose precision it lowers."""
    name: str = ""
    """Of the slot or service, where the two sides are its values."""
    is_confusion: bool = False
    """Whether the scorer counts it among the confused pairs."""
    is_marked: bool = False
    """Whether the explanation's `sides` show it."""


class Piece(NamedTuple):
    text: str
    mark: Mark | None = None
    tags: tuple[tuple[str, str], ...] = ()
    """For each span that ends with it, its name and what is amiss. Either may be empty."""


class Line(NamedTuple):
    caption: str
    text: str


@dataclass(frozen=True, slots=True)
class Explanation:
    said: Sequence[Line]
    """The row's own texts, each with its speaker or role if it has one."""
    faults: Sequence[Fault]
    sides: Sequence[Sequence[Piece]] = ()
    """The gold and the prediction as marks on the text, where they have places in it."""
    given: Sequence[Line] = ()
    """The rest of the input, such as the slots that the system had asked for."""
    groups: Sequence[tuple[str, str]] = ()
    """The lines of a score's tables that it counts for, each as the first column's title and value."""


def verdict_of(gold: object, predicted: object) -> Verdict:
    return "missed" if predicted is None else "invented" if gold is None else "wrong"


def in_plain_text(value: object) -> str:
    """Of any part of a prediction, however malformed."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def label_fault(part: str, gold: str | None, predicted: object) -> Fault:
    words = None if predicted is None else in_plain_text(predicted)
    adds = predicted if isinstance(predicted, str) else None
    return Fault(verdict_of(gold, predicted), part, gold, words, gold, adds, is_confusion=None not in (gold, adds))


def spans_of(record: Record) -> list[Record]:
    """A prediction's may be malformed in any way."""
    return record["spans"] if isinstance(record["spans"], list) else [record["spans"]]


def span_in_words(span: Record, text: str) -> str:
    if _has_offsets(span, text):
        return f"{span.get('slot')}={text[span['start'] : span['end']]}"
    return json.dumps(span, ensure_ascii=False)


def _has_offsets(span: object, text: str) -> bool:
    if not isinstance(span, dict) or not all(isinstance(span.get(key), int) for key in ("start", "end")):
        return False
    return bool(0 <= span["start"] < span["end"] <= len(text))


class _Marked(NamedTuple):
    span: Span
    mark: Mark
    note: str = ""


class Alignment:
    """A predicted span is wrong if a gold one has its place, or overlaps it under its name. Any other is invented."""

    def __init__(self, part: str, gold: Sequence[Span], predicted: Sequence[Span]) -> None:
        self.faults: list[Fault] = []
        self.predicted: list[_Marked] = []
        unmet, expected = Counter(gold) - Counter(predicted), set()
        unused = Counter(gold)
        for span in predicted:
            if unused[span]:
                unused[span] -= 1
                self.predicted.append(_Marked(span, "right"))
                continue
            renamed = max((other for other in unmet if other[1:] == span[1:]), default=None)
            meant = renamed or next((other for other in unmet if _is_shifted(span, other)), None)
            note = "invented" if meant is None else "wrong name" if renamed else "wrong edges"
            self.predicted.append(_Marked(span, "wrong" if meant else "invented", note))
            self._add(part, meant, span, is_confusion=renamed is not None)
            expected.add(meant)
        self.gold: list[_Marked] = []
        for span in gold:
            if not unmet[span]:
                self.gold.append(_Marked(span, "right"))
                continue
            unmet[span] -= 1
            self.gold.append(_Marked(span, "expected") if span in expected else _Marked(span, "missed", "missed"))
            if span not in expected:
                self._add(part, span, None)

    def _add(self, part: str, gold: Span | None, predicted: Span | None, *, is_confusion: bool = False) -> None:
        lacks, adds = (span.slot if span else None for span in (gold, predicted))
        verdict = verdict_of(gold, predicted)
        self.faults.append(Fault(verdict, part, lacks, adds, lacks, adds, is_confusion=is_confusion, is_marked=True))


def _is_shifted(one: Span, other: Span) -> bool:
    return one.slot == other.slot and one.start < other.end and other.start < one.end


def explain_spans(text: str, gold: Sequence[Span], predicted: Sequence[Span]) -> Explanation:
    found = Alignment("slot", gold, predicted)
    sides = [_in_text(text, side) for side in (found.gold, found.predicted)] if gold or predicted else []
    return Explanation([Line("", text)], found.faults, sides)


def _in_text(text: str, spans: Sequence[_Marked]) -> list[Piece]:
    pieces = []
    for start, end in pairwise(sorted({0, len(text), *(edge for one in spans for edge in one.span[1:])})):
        around = [one for one in spans if one.span.start <= start and end <= one.span.end]
        tags = tuple((one.span.slot, one.note) for one in around if one.span.end == end)
        mark = min((one.mark for one in around), key=lambda mark: mark == "right", default=None)
        pieces.append(Piece(text[start:end], mark, tags))
    return pieces


def explain_trees(text: str, gold: Tree, predicted: Tree | None) -> Explanation:
    """Only the root's label counts as a confused pair."""
    trees = [gold, predicted] if predicted else [gold]
    truth, *given = ([Span(*bracket[:3]) for bracket in tree.brackets] for tree in trees)
    found = Alignment("bracket", truth, given[0] if given else [])
    faults = [fault._replace(is_confusion=False) for fault in found.faults]
    if predicted and predicted.root != gold.root:
        roots = gold.root, predicted.root
        faults.append(Fault("wrong", "root", *roots, *roots, is_confusion=True, is_marked=True))
    if predicted and predicted.words != gold.words:
        faults.append(Fault("wrong", "words", " ".join(gold.words), " ".join(predicted.words)))
    sides = [_in_tree(gold, found.gold), _in_tree(predicted, found.predicted) if predicted else []]
    return Explanation([Line("", text)], faults, sides)


def _in_tree(tree: Tree, marks: Sequence[_Marked]) -> list[Piece]:
    """The brackets are marked, and the words between them are not."""
    pieces: list[Piece] = []
    unclosed: list[_Marked] = []
    written = 0

    def write(piece: Piece, position: int) -> None:
        nonlocal written
        words, written = tree.words[written:position], position
        pieces.extend([Piece(" ".join(["", *words, ""])), piece])

    for bracket, marked in [*zip(tree.brackets, marks, strict=True), (None, None)]:
        while len(unclosed) > (bracket.depth if bracket else 0):
            closed = unclosed.pop()
            write(Piece("]", closed.mark), closed.span.end)
        if marked:
            write(Piece(f"[{marked.span.slot}", marked.mark, (("", marked.note),)), marked.span.start)
            unclosed.append(marked)
    return pieces[1:]
