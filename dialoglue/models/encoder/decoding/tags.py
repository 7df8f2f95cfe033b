"""From a tag for each token to spans or a tree."""

from abc import abstractmethod
from collections.abc import Collection, Hashable, Sequence
from typing import Any

from dialoglue.models.encoder.decoding.base import Outputs
from dialoglue.models.encoder.decoding.marking import Head, MarkedItem, MarkingPredictor, mark_slots, mark_tree
from dialoglue.models.encoder.decoding.spans import slots_prediction
from dialoglue.models.encoder.passages import starts_of, touched
from dialoglue.models.encoder.tokenizer import Tokenizer
from dialoglue.types import Record
from dialoglue.types.spans import OUTSIDE, tags_to_spans
from dialoglue.types.trees import WordTag, unflatten


class TagPredictor(MarkingPredictor):
    def __init__(self, tokenizer: Tokenizer, options: Any, inventory: Record) -> None:
        super().__init__(tokenizer, options, inventory)
        self.tags = self.tag_set(inventory)

    @staticmethod
    @abstractmethod
    def tag_set(inventory: Record) -> Sequence[Hashable]: ...

    @abstractmethod
    def decode(self, item: MarkedItem, tags: list[Any], probabilities: list[float], intent: Record) -> Record: ...

    def predict_with(self, head: Head, batch: Sequence[MarkedItem], top: int) -> tuple[list[Record], Outputs]:
        outputs, predictions = head(None), []
        starts = starts_of([item.passage for item in batch])
        for start, item, intent in zip(starts, batch, self.intents(outputs, top), strict=True):
            chances = outputs.tags[[start + unit.first for unit in item.passage.units]]
            tags = [self.tags[number] for number in chances.argmax(1)]
            predictions.append(self.decode(item, tags, chances.max(1).tolist(), intent))
        return predictions, outputs


class SlotTagPredictor(TagPredictor):
    by_word = False
    marked = staticmethod(mark_slots)

    def learnt_labels(self) -> Collection[str] | None:
        return {*self.inventory["labels"], *self.inventory["slots"]}

    @staticmethod
    def tag_set(inventory: Record) -> list[str]:
        return [OUTSIDE, *(f"{part}-{slot}" for slot in inventory["slots"] for part in "BI")]

    def decode(self, item: MarkedItem, tags: list[str], probabilities: list[float], intent: Record) -> Record:
        spans = []
        for span in tags_to_spans(tags, item.offsets):
            first, last = touched(item.passage.units, span.start, span.end)
            spans.append((span, min(probabilities[first : last + 1])))
        return slots_prediction(item.source.text, spans, intent, min(probabilities, default=1.0))


class TreeTagPredictor(TagPredictor):
    by_word = True
    marked = staticmethod(mark_tree)

    @staticmethod
    def tag_set(inventory: Record) -> list[WordTag]:
        return [
            WordTag(False, ()),
            *(WordTag(opens, tuple(path)) for path in inventory["paths"] for opens in (True, False)),
        ]

    def decode(self, item: MarkedItem, tags: list[WordTag], probabilities: list[float], intent: Record) -> Record:
        tree = unflatten(intent["label"], item.source.text.split(), tags)
        return {"parse": str(tree), "confidence": round(min([intent["confidence"], *probabilities]), 6)}
