"""What the heads that label spans of text share when they predict."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from dialoglue.examples import Example, Record
from dialoglue.examples.spans import Offsets
from dialoglue.models.encoder.decoding.base import Predictor
from dialoglue.models.encoder.decoding.engine import Engine, Inputs, Outputs
from dialoglue.models.encoder.decoding.marks import Marked
from dialoglue.models.encoder.decoding.names import in_words
from dialoglue.models.encoder.passages import Passage, tokenise
from dialoglue.models.ranking import rank_labels
from dialoglue.support.errors import counted, first_few
from dialoglue.support.notices import warn

FOLLOWS_REQUESTS = "follows_requests"
"""In the inventory of a head that is told which slots the system asked for."""
Head = Callable[[Inputs], Outputs]


@dataclass(frozen=True)
class MarkedItem:
    source: Marked
    passage: Passage

    def __len__(self) -> int:
        return len(self.passage.opening) + len(self.passage.ids)

    @property
    def offsets(self) -> list[Offsets]:
        return [(unit.start, unit.end) for unit in self.passage.units]


class MarkingPredictor(Predictor[MarkedItem]):
    by_word: ClassVar[bool]
    """Whether spans are made of white-space words instead of tokens."""

    @staticmethod
    @abstractmethod
    def marked(example: Example) -> Marked: ...

    @abstractmethod
    def predict_with(self, head: Head, batch: Sequence[MarkedItem], top: int) -> tuple[list[Record], Outputs]:
        """The predictions, and outputs that have the texts' vectors."""

    def predict_batch(self, engine: Engine, batch: Sequence[MarkedItem], top: int) -> list[Record]:
        head = engine.read([item.passage for item in batch], middle=self.scope is not None)
        return self.with_in_scope(*self.predict_with(head, batch, top))

    def batch_vectors(self, engine: Engine, batch: Sequence[MarkedItem]) -> Outputs:
        return engine.read([item.passage for item in batch], middle=True)(None)

    def intents(self, outputs: Outputs, top: int) -> list[Record]:
        """Empty records if the task has none."""
        if outputs.intents is None:
            return [{} for _ in outputs.pooled]
        return rank_labels(outputs.intents, self.inventory["labels"], top)

    def items(self, examples: Sequence[Example]) -> list[MarkedItem]:
        items = self.tokenised([self.marked(example) for example in examples])
        half = self.tokenizer.window // 2
        if cut := [row.id for row, item in zip(examples, items, strict=True) if len(item.passage.opening) > half + 1]:
            warn(
                f"The requested slots fill half of the window in {counted(len(cut), 'row')}, and any more are "
                f"truncated: {first_few(cut)}. To read them all, train with a higher `options['max_tokens']`."
            )
        return items

    def slot_in_words(self, slot: str) -> str:
        """A head that follows requests from one schema to another leaves out a numbered service such as Buses_1."""
        return in_words(re.sub(r"^[A-Za-z]+_\d+-", "", slot) if self.inventory.get(FOLLOWS_REQUESTS) else slot)

    def tokenised(self, sources: Sequence[Marked]) -> list[MarkedItem]:
        contexts = [", ".join(map(self.slot_in_words, source.requested)) for source in sources]
        passages = tokenise(self.tokenizer, [source.text for source in sources], contexts, by_word=self.by_word)
        return [MarkedItem(source, passage) for source, passage in zip(sources, passages, strict=True)]
