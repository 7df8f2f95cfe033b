"""Turning a model into graphs, and checking with made-up texts that they answer as it does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from torch import nn

from dialoglue.kinds import KINDS
from dialoglue.models.card import without_paths
from dialoglue.models.encoder.decoding.base import Engine, Inputs, Outputs, Predictor, in_words
from dialoglue.models.encoder.heads.base import PortableNetwork, TorchEngine
from dialoglue.models.encoder.packaged import Graphs, PackagedJoint, PackagedModel, PackagedProbe
from dialoglue.models.encoder.packing import SLACK
from dialoglue.models.encoder.passages import Passage
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer
from dialoglue.models.estimator import Estimator
from dialoglue.models.joint import JointModel
from dialoglue.models.probe import Probe
from dialoglue.models.trained import TrainedModel
from dialoglue.packaging.export import REMEDY, encoder_graph, head_graph, pooling_graph
from dialoglue.packaging.int8 import quantised
from dialoglue.support.errors import InputError
from dialoglue.support.notices import silenced
from dialoglue.types import Schema

_TOLERANCE = 2e-3
"""As a share of an output's largest value, or of 1. Rounding stays well below it."""


def converted(model: TrainedModel, *, int8: bool) -> TrainedModel:
    """Copy the model with ONNX graphs in place of its network.

    Only the encoder's layers are quantised, since they have nearly all the weights and the work.
    """
    packaged = copy(model)
    packaged.recipe = without_paths(model.recipe)
    packaged.pipeline.estimator = _of_estimator(model.estimator, int8=int8)
    return packaged


def _of_estimator(original: Any, *, int8: bool) -> Estimator:
    schema = original.schema
    if isinstance(original, JointModel):
        intents = original.intents and _of_estimator(original.intents, int8=int8)
        return PackagedJoint.of(schema, _of_estimator(original.slots, int8=int8), intents)
    if isinstance(original, Probe):
        probe = PackagedProbe(original.options, schema, _of_probe(original, int8=int8))
        probe.take_classifier(original)
        return probe
    return PackagedModel(original.network.predictor, schema, _of_network(original.network, schema, int8=int8))


def _of_network(network: PortableNetwork[Any], schema: Schema, *, int8: bool) -> Graphs:
    with _on_cpu(network):
        if not (calls := trial_calls(network.predictor, TorchEngine(network), schema)):
            raise InputError("It is a model for slots, and its schema has none. Train it on a task of the kind intent.")
        encoder, head = encoder_graph(network.backbone, network.observers), head_graph(network, *calls[0])
    return _checked(encoder, head, network.predictor.tokenizer, calls, int8=int8, is_cut=network.backbone.is_cut)


@torch.no_grad()
def _of_probe(probe: Probe, *, int8: bool) -> Graphs:
    frozen, backbone = probe.encoder, probe.encoder.backbone
    with _on_cpu(backbone), silenced():
        sequences = backbone.tokenizer.sequences(_trial_texts(backbone.tokenizer, probe.schema))
        states = [backbone([ids], middle=True) for ids in sequences]
        outputs = [Outputs(*(part.numpy() for part in frozen.pooled([own]))) for own in states]
        head = pooling_graph(frozen, states[0])
        encoder = encoder_graph(backbone, 0)
    calls = [Call(ids, None, None, own) for ids, own in zip(sequences, outputs, strict=True)]
    return _checked(encoder, head, backbone.tokenizer, calls, int8=int8)


@contextmanager
def _on_cpu(module: nn.Module) -> Iterator[None]:
    device = next(module.parameters()).device
    try:
        module.cpu()
        yield
    finally:
        module.to(device)


def _checked(
    encoder: onnx.ModelProto,
    head: onnx.ModelProto,
    tokenizer: Tokenizer,
    calls: Sequence["Call"],
    *,
    int8: bool,
    is_cut: bool = False,
) -> Graphs:
    """Check the graphs, and quantise them if wanted. The head's has some of the layers of an encoder that `is_cut`."""
    graphs = Graphs(encoder.SerializeToString(), head.SerializeToString(), tokenizer)
    check_same(graphs.engine, calls)
    if int8:
        head = quantised(head) if is_cut else head
        graphs = Graphs(quantised(encoder, tokenizer).SerializeToString(), head.SerializeToString(), tokenizer)
        for call in calls:  # Its outputs differ by design, but it has to run.
            call.outputs_of(graphs.engine)
    return graphs


class Call(NamedTuple):
    """A call to an engine, for a sequence or for a passage."""

    sequence: Ids
    passage: Passage | None
    inputs: Inputs
    outputs: Outputs

    def outputs_of(self, engine: Engine) -> Outputs:
        """Make the same call to another engine."""
        try:
            if self.passage is None:
                return engine.classify([self.sequence])
            return engine.read([self.passage], middle=True)(self.inputs)
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise InputError(f"Its ONNX export fails on a trial text ({error!s:.200}). {REMEDY}") from error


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


def _trial_texts(tokenizer: Tokenizer, schema: Schema) -> list[str]:
    """Make up texts. The first is a usual one, and the others have one word, none, and more than a window."""
    values = (value for choices in schema.values.values() for value in choices)
    words = " ".join(map(in_words, [*values, *schema.slots, *schema.labels])).split() or ["please"]
    long = " ".join((words * tokenizer.window)[: tokenizer.window + 9])
    return ["i would like to know more about it", "yes", "", long, "no thanks"]


def trial_calls(predictor: Predictor[Any], engine: Engine, schema: Schema) -> list[Call]:
    """Record what the predictor asks of the engine for made-up texts."""
    kind, recorder = KINDS[schema.kind], _Recorder(engine)
    records = kind.numbered({"text": text} for text in _trial_texts(predictor.tokenizer, schema))
    rows = [kind.read(record, labelled=False) for record in records]
    with silenced():  # That a made-up text is truncated is nothing to warn of.
        predictor.predict(recorder, predictor.items(rows), 1)
    return recorder.calls


def check_same(engine: Engine, calls: Sequence[Call]) -> None:
    """Refuse an export that answers the calls differently.

    A trace can keep its sample's sizes or branches without saying so.
    """
    for call in calls:
        found = call.outputs_of(engine)
        for name, own, theirs in zip(Outputs._fields, found, call.outputs, strict=True):
            if theirs is not None and not _are_close(own, theirs):
                raise InputError(f"Its ONNX export gives other outputs ({name}) than the original model. {REMEDY}")


def _are_close(found: Any, expected: Any) -> bool:
    allowed = _TOLERANCE * np.abs(expected).max(initial=1)
    return found.shape == expected.shape and bool((np.abs(found - expected) <= allowed).all())
