"""Choosing slot values among scored spans."""

from collections.abc import Collection, Iterable

from dialoglue.examples import Record
from dialoglue.examples.spans import Span
from dialoglue.examples.word_edges import to_whole_words
from dialoglue.kinds.confidence import LABEL_CONFIDENCE
from dialoglue.models.encoder.decoding.marking import MarkedItem
from dialoglue.models.encoder.decoding.marks import mark_slots
from dialoglue.models.encoder.decoding.spans import Candidate, SpanPredictor
from dialoglue.models.encoder.passages import touched


class SlotPredictor(SpanPredictor):
    by_word = False
    marked = staticmethod(mark_slots)

    def learnt_labels(self) -> Collection[str] | None:
        return set(self.inventory["labels"]).union(*self.inventory["classes"])

    def decode(self, item: MarkedItem, candidates: list[Candidate], intent: Record) -> Record:
        """The likeliest first. Values overlap only if their slots have overlapped in training."""
        chosen: list[Candidate] = []
        covering: dict[int, list[Candidate]] = {}
        doubt = 0.0
        if self.options.whole_words:
            candidates = [_in_whole_words(item, candidate) for candidate in candidates]
        for candidate in sorted(candidates, key=lambda candidate: (candidate.nothing, -candidate.probability)):
            positions = range(candidate.first, candidate.last + 1)
            if any(self._clash(candidate, other) for position in positions for other in covering.get(position, ())):
                continue
            if 1 - candidate.nothing < self.options.span_threshold:
                doubt = 1 - candidate.nothing
                break
            chosen.append(candidate)
            for position in positions:
                covering.setdefault(position, []).append(candidate)
        units = item.passage.units
        spans = [
            (Span(slot, units[found.first].start, units[found.last].end), found.probability)
            for found in sorted(chosen)
            for slot in found.labels
        ]
        return slots_prediction(item.source.text, spans, intent, 1 - doubt)

    def _clash(self, one: Candidate, other: Candidate) -> bool:
        if (one.first, one.last) == (other.first, other.last):
            return True
        return any([a, b] not in self.inventory["overlapping"] for a in one.labels for b in other.labels)


def _in_whole_words(item: MarkedItem, candidate: Candidate) -> Candidate:
    """A head that has trained on short English words stops halfway through the long ones of other languages."""
    units = item.passage.units
    start, end = to_whole_words(item.source.text, units[candidate.first].start, units[candidate.last].end)
    first, last = touched(units, start, end)
    return candidate._replace(first=first, last=last)


def slots_prediction(text: str, spans: Iterable[tuple[Span, float]], intent: Record, rest_confidence: float) -> Record:
    """Its confidence is that of its least certain part: a span, the intent, or leaving the rest unmarked."""
    records = [
        {**span._asdict(), "text": text[span.start : span.end], "confidence": round(probability, 6)}
        for span, probability in spans
    ]
    parts = [round(rest_confidence, 6), intent.get("confidence", 1.0), *(record["confidence"] for record in records)]
    own = {LABEL_CONFIDENCE: intent["confidence"]} if intent else {}
    return {"spans": records, **intent, "confidence": min(parts), **own}
