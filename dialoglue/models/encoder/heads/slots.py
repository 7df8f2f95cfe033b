"""The span scorer for slots."""

from collections.abc import Sequence
from itertools import permutations
from random import Random

from dialoglue.examples import Example, Record, Schema
from dialoglue.models.encoder.decoding.marking import MarkedItem
from dialoglue.models.encoder.decoding.marks import Labels, mark_slots, shuffle_parts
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

    def augmented(self, batch: Sequence[MarkedItem], random: Random) -> Sequence[MarkedItem]:
        """Other languages put the same parts in another order."""
        if rate := self.options.shuffle_rate:
            sources = [shuffle_parts(item.source, random) if random.random() < rate else item.source for item in batch]
            batch = self.predictor.tokenised(sources)
        return super().augmented(batch, random)
