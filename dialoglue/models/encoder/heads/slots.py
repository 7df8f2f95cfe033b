"""The span scorer for slots."""

from collections.abc import Sequence
from itertools import permutations

from dialoglue.examples import Example, Record, Schema
from dialoglue.models.encoder.decoding.marks import Labels, mark_slots
from dialoglue.models.encoder.heads.span_scorer import SpanScorer


class SlotFiller(SpanScorer):
    marked = staticmethod(mark_slots)

    @staticmethod
    def class_key(labels: Labels) -> Labels:
        return tuple(sorted(labels))

    @classmethod
    def inventory_of(cls, train: Sequence[Example], schema: Schema) -> Record:
        overlapping = {
            (one.slot, other.slot)
            for example in train
            for one, other in permutations(example.target.spans, 2)
            if one.slot != other.slot and one.start < other.end and other.start < one.end
        }
        return super().inventory_of(train, schema) | {"overlapping": [list(pair) for pair in sorted(overlapping)]}
