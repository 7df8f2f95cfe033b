"""Made-up texts that show what a predictor asks of its network, and whether an export answers the same."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dialoglue.kinds import KINDS
from dialoglue.models.encoder.decoding.base import Engine, Inputs, Outputs, Predictor, in_words
from dialoglue.models.encoder.packing import SLACK
from dialoglue.models.encoder.passages import Passage
from dialoglue.models.encoder.tokenizer import Ids
from dialoglue.support.errors import InputError
from dialoglue.support.notices import silenced
from dialoglue.types import Schema

_TOLERANCE = 2e-3
"""As a share of an output's largest value, or of 1. Rounding stays well below it."""


class Call(NamedTuple):
    """One to an engine, for a sequence or for a passage."""

    sequence: Ids
    passage: Passage | None
    inputs: Inputs
    outputs: Outputs


class _Recorder:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.calls: list[Call] = []

    def batches(self, lengths: Sequence[int], slack: float = SLACK) -> list[list[int]]:
        return [[position] for position in range(len(lengths))]

    def classify(self, sequences: Sequence[Ids]) -> Outputs:
        self.calls.append(Call(sequences[0], None, None, self._engine.classify(sequences)))
        return self.calls[-1].outputs

    def read(self, passages: Sequence[Passage], *, middle: bool) -> Callable[[Inputs], Outputs]:
        head = self._engine.read(passages, middle=middle)

        def recorded(inputs: Inputs) -> Outputs:
            self.calls.append(Call([], passages[0], inputs, head(inputs)))
            return self.calls[-1].outputs

        return recorded


def probe(predictor: Predictor[Any], engine: Engine, schema: Schema) -> list[Call]:
    """The first is of a usual text. The others are of one word, of none, and of more than a window."""
    kind, recorder = KINDS[schema.kind], _Recorder(engine)
    values = (value for choices in schema.values.values() for value in choices)
    words = " ".join(map(in_words, [*values, *schema.slots, *schema.labels])).split() or ["please"]
    long = " ".join((words * predictor.tokenizer.window)[: predictor.tokenizer.window + 9])
    texts = ["i would like to know more about it", "yes", "", long, "no thanks"]
    rows = [kind.read(record, labelled=False) for record in kind.numbered({"text": text} for text in texts)]
    with silenced():
        predictor.predict(recorder, predictor.items(rows), 1)
    return recorder.calls


def check_same(engine: Engine, calls: Sequence[Call]) -> None:
    """A trace can keep its sample's sizes or branches without saying so."""
    remedy = "Try a newer torch, or an encoder such as BERT."
    for sequence, passage, inputs, expected in calls:
        try:
            found = engine.classify([sequence]) if passage is None else engine.read([passage], middle=True)(inputs)
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise InputError(f"Its export fails on a trial text ({error!s:.200}). {remedy}") from error
        for name, own, theirs in zip(Outputs._fields, found, expected, strict=True):
            if theirs is not None and not _are_close(own, theirs):
                raise InputError(f"Its export gives other outputs ({name}) than it does itself. {remedy}")


def _are_close(found: Any, expected: Any) -> bool:
    allowed = _TOLERANCE * np.abs(expected).max(initial=1)
    return found.shape == expected.shape and bool((np.abs(found - expected) <= allowed).all())
