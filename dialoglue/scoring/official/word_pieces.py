"""DialoGLUE's entries for slots and trees, which count BERT's word pieces, and its official slot F1.

The original's faults are kept, so that scores compare with papers. See docs/reference/scoring.md.
"""

from collections.abc import Callable, Container, Sequence
from statistics import fmean

from dialoglue.types import Example
from dialoglue.types.spans import Span
from dialoglue.types.trees import Tree, flatten

Pieces = Callable[[str], list[str]]
DROPPED_PIECES = ("[UNK]", "user")
_SMOOTHING = 1e-5


def official_spans(example: Example, spans: Sequence[Span], pieces: Pieces) -> list[str]:
    """Write spans as the leaderboard does: `slot:first-end`, in word pieces."""
    # The damage is here: a word is found by its spelling, so "Philly." misses and every other "to" matches.
    slot_of = {word: span.slot for span in spans for word in example.text[span.start : span.end].split()}
    words = " ".join([*reversed(example.context.get("requested", ())), example.text]).split()

    tags: list[tuple[str | None, bool]] = []
    previous = None
    for word in words:
        slot = slot_of.get(word)
        tags += [
            (slot, index == 0 and slot != previous)
            for index, piece in enumerate(pieces(word))
            if piece not in DROPPED_PIECES
        ]
        previous = slot

    found: list[Span] = []
    for position, (slot, begins) in enumerate(tags):
        if slot is not None and begins:
            found.append(Span(slot, position, position + 1))
        elif found and (found[-1].slot, found[-1].end) == (slot, position):
            found[-1] = found[-1]._replace(end=position + 1)
    return [f"{slot}:{first}-{end}" for slot, first, end in found]


def official_f1(gold: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> float:
    scores = []
    for slot in sorted({span.rpartition(":")[0] for row in gold for span in row}):
        # By substring, as the original does: `date` also takes `leaving_date`.
        expected, given = ([[span for span in row if slot in span] for row in rows] for rows in (gold, predicted))
        hits = sum(bool(spans) and spans == truth for truth, spans in zip(expected, given, strict=True))
        precision = hits / (sum(map(bool, given)) + _SMOOTHING)
        recall = hits / (sum(map(bool, expected)) + _SMOOTHING)
        scores.append(2 * precision * recall / (precision + recall + _SMOOTHING))
    return 100 * fmean(scores) if scores else 0.0


def official_tags(tree: Tree, pieces: Pieces, known_tags: Container[str]) -> list[str | list[str]]:
    tags: list[str] = []
    for word, (opens, path) in zip(tree.words, flatten(tree), strict=True):
        count = 0 if word == ":" else len(pieces(word))
        name = "_".join(path).replace(":", "_")
        first = f"{'B' if opens else 'I'}-{name}" if path else "O"
        later = f"I-{name}" if f"I-{name}" in known_tags else first
        tags += [first, *[later] * (count - 1)][:count]
    return [tree.root.replace(":", "_"), tags]
