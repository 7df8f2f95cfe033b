"""Giving a text any number of labels, and filling its slots where the task has some."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dialoglue.kinds.multilabel import with_spans_alone
from dialoglue.models.encoder.decoding.base import Inputs, Outputs
from dialoglue.models.encoder.decoding.marking import Head, Marked, MarkedItem, MarkingPredictor, mark_slots
from dialoglue.models.encoder.decoding.spans import SlotPredictor
from dialoglue.models.encoder.decoding.tags import SlotTagPredictor
from dialoglue.models.estimator import choose_labels
from dialoglue.types import Example, Record
from dialoglue.types.example import LabelSet


@dataclass(frozen=True)
class _Labelled(Marked):
    labels: tuple[str, ...] = ()


def mark_label_set(example: Example) -> Marked:
    labels = example.target.labels if isinstance(example.target, LabelSet) else ()
    return _Labelled(example.text, marks=mark_slots(with_spans_alone(example)).marks, labels=labels)


class _LabelSetPredictor(MarkingPredictor):
    marked = staticmethod(mark_label_set)

    def learnt_labels(self) -> Collection[str] | None:
        return {*self.inventory["intents"], *(super().learnt_labels() or ())}

    def empty_inputs(self, batch: Sequence[MarkedItem]) -> Inputs:
        return super().empty_inputs(batch) if self.inventory["has_slots"] else None

    def predict_with(self, head: Head, batch: Sequence[MarkedItem], top: int) -> tuple[list[Record], Outputs]:
        """Predict the labels and any spans. The confidence is that of the labels: each span has its own."""
        spans: list[Record] = [{} for _ in batch]
        if self.inventory["has_slots"]:
            filled, outputs = super().predict_with(head, batch, top)  # type: ignore[safe-super]
            spans = [{"spans": slots["spans"]} for slots in filled]
        else:
            outputs = head(None)
        chosen = choose_labels(outputs.labels, self.inventory["intents"], top, self.options.label_threshold)
        return [labels | own for labels, own in zip(chosen, spans, strict=True)], outputs


class LabelsAndSpans(_LabelSetPredictor, SlotPredictor):
    pass


class LabelsAndTags(_LabelSetPredictor, SlotTagPredictor):
    pass
