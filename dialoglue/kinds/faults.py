"""The ways in which a prediction departs from the gold, and their marks on a text or a tree."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from dialoglue.types.spans import Span
from dialoglue.types.trees import Tree

Verdict = Literal["missed", "wrong", "invented"]
Mark = Literal["right", "expected"] | Verdict
"""`expected` is the gold's side of something that was predicted wrongly."""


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
    slot: str = ""
    note: str = ""
    """What is amiss."""


Sides = list[list[Piece]]
"""The gold and the prediction, each in pieces."""


def verdict_of(gold: object, predicted: object) -> Verdict:
    if predicted is None:
        return "missed"
    return "invented" if gold is None else "wrong"


class _Marked(NamedTuple):
    span: Span
    mark: Mark
    note: str = ""


class _Alignment:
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
            if meant is None:
                self.predicted.append(_Marked(span, "invented", "invented"))
            else:
                self.predicted.append(_Marked(span, "wrong", "wrong name" if renamed else "wrong edges"))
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
    return one.slot == other.slot and _overlap(one, other)


def _overlap(one: Span, other: Span) -> bool:
    return one.start < other.end and other.start < one.end


def mark_spans(text: str, gold: Sequence[Span], predicted: Sequence[Span]) -> tuple[list[Fault], Sides]:
    """Mark where two sets of spans differ."""
    found = _Alignment("slot", gold, predicted)
    sides = [_in_text(text, side) for side in (found.gold, found.predicted)] if gold or predicted else []
    return found.faults, sides


def _in_text(text: str, spans: Sequence[_Marked]) -> list[Piece]:
    """Mark the spans on the text. Those that overlap others go on a further line, so that each keeps its own mark."""
    lines: list[list[_Marked]] = [[]]
    for one in sorted(spans, key=lambda one: (one.mark != "right", one.span.start)):
        if (line := next((line for line in lines if not any(_overlap(one.span, o.span) for o in line)), None)) is None:
            lines.append(line := [])
        line.append(one)
    pieces = []
    for line in lines:
        written = 0
        for (slot, start, end), mark, note in sorted(line, key=lambda one: one.span.start):
            pieces += [Piece(text[written:start]), Piece(text[start:end], mark, slot, note)]
            written = end
        pieces += [Piece(text[written:]), Piece("\n")]
    return [piece for piece in pieces[:-1] if piece.text]


def mark_trees(gold: Tree, predicted: Tree | None) -> tuple[list[Fault], Sides]:
    """Mark where two trees differ. Only the root's label counts as a confused pair."""
    trees = [gold, predicted] if predicted else [gold]
    truth, *given = ([Span(*bracket[:3]) for bracket in tree.brackets] for tree in trees)
    found = _Alignment("bracket", truth, given[0] if given else [])
    faults = [fault._replace(is_confusion=False) for fault in found.faults]
    if predicted and predicted.root != gold.root:
        roots = gold.root, predicted.root
        faults.append(Fault("wrong", "root", *roots, *roots, is_confusion=True, is_marked=True))
    if predicted and predicted.words != gold.words:
        faults.append(Fault("wrong", "words", " ".join(gold.words), " ".join(predicted.words)))
    sides = [_in_tree(gold, found.gold), _in_tree(predicted, found.predicted) if predicted else []]
    return faults, sides


def _in_tree(tree: Tree, marks: Sequence[_Marked]) -> list[Piece]:
    """Write a tree in pieces, of which the brackets are marked and the words are not."""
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
            write(Piece(f"[{marked.span.slot}", marked.mark, note=marked.note), marked.span.start)
            unclosed.append(marked)
    return pieces[1:]
