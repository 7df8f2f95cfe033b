"""Building the best well-formed tree from scored spans."""

import math
from functools import cache, cached_property

from dialoglue.models.encoder.decoding.base import Outputs
from dialoglue.models.encoder.decoding.marking import MarkedItem, mark_tree
from dialoglue.models.encoder.decoding.spans import Candidate, SpanPredictor
from dialoglue.types import Record
from dialoglue.types.trees import MAX_DEPTH, Bracket, Tree

_ROOTS_TRIED = 3
_TINY = 1e-9


class TreePredictor(SpanPredictor):
    by_word = True
    marked = staticmethod(mark_tree)

    @cached_property
    def _grammar(self) -> "Grammar":
        depth = min(self.inventory["depth"] + 2, MAX_DEPTH - 1)
        return Grammar({(parent, child) for parent, child in self.inventory["children"]}, depth)

    def intents(self, outputs: Outputs, top: int) -> list[Record]:
        return super().intents(outputs, _ROOTS_TRIED)

    def decode(self, item: MarkedItem, candidates: list[Candidate], intent: Record) -> Record:
        roots = {entry["label"]: entry["score"] for entry in intent["ranking"]}
        tree, confidence = self._grammar.best_tree(tuple(item.source.text.split()), roots, candidates)
        return {"parse": str(tree), "confidence": round(confidence, 6)}


Placed = tuple[tuple[Candidate, int], ...]
"""Candidates in the order in which they open, each with the depth of its outermost bracket."""


class Grammar:
    """A bracket may stand directly inside another only if it did so in training."""

    def __init__(self, allowed: set[tuple[str, str]], depth: int) -> None:
        self._allowed, self._depth = allowed, depth

    def best_tree(self, words: tuple[str, ...], roots: dict[str, float], found: list[Candidate]) -> tuple[Tree, float]:
        """The likeliest tree, and the probability of its least certain bracket."""
        ending: dict[int, list[Candidate]] = {}
        for candidate in found:
            ending.setdefault(candidate.last, []).append(candidate)

        @cache
        def fill(parent: str, first: int, last: int, depth: int) -> tuple[float, Placed]:
            """The best children for a bracket: weighted interval scheduling, with each child filled in turn."""
            best: list[tuple[float, Placed]] = [(0.0, ())]
            for position in range(first, last + 1):
                best.append(best[-1])
                for child in ending.get(position, ()):
                    below = depth + len(child.labels)
                    # A child as wide as its parent is part of the parent's own class, except under the root.
                    is_same = (child.first, child.last) == (first, last) and depth > 1
                    fits = child.first >= first and below - 1 <= self._depth and not is_same
                    if not fits or (parent, child.labels[0]) not in self._allowed:
                        continue
                    earlier_gain, earlier = best[child.first - first]
                    inner_gain, inner = fill(child.labels[-1], child.first, child.last, below)
                    gain = earlier_gain + inner_gain + math.log(child.probability / (child.nothing + _TINY))
                    if gain > best[-1][0]:
                        best[-1] = gain, (*earlier, (child, depth), *inner)
            return best[-1]

        root = max(roots, key=lambda label: math.log(roots[label] + _TINY) + fill(label, 0, len(words) - 1, 1)[0])
        placed = fill(root, 0, len(words) - 1, 1)[1]
        brackets = [
            Bracket(label, child.first, child.last + 1, depth + level)
            for child, depth in placed
            for level, label in enumerate(child.labels)
        ]
        confidence = min([roots[root], *(child.probability for child, _ in placed)])
        return Tree(words, (Bracket(root, 0, len(words), 0), *brackets)), confidence
