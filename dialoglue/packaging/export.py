"""Tracing a network's encoder and head into ONNX graphs."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from dialoglue.models.encoder.decoding.base import Outputs
from dialoglue.models.encoder.graphs import EMBEDDINGS, IDS, OWN_INPUT, PLACES, STATES
from dialoglue.models.encoder.heads.portable import PortableNetwork, TorchEngine
from dialoglue.models.encoder.packaged import PackagedModel, named_inputs
from dialoglue.models.encoder.passages import Windows
from dialoglue.models.encoder.reading import Reading
from dialoglue.models.trained import TrainedModel
from dialoglue.packaging.int8 import quantised
from dialoglue.packaging.probes import Call, check_same, probe
from dialoglue.support.errors import InputError
from dialoglue.support.files import scratch_folder

_OPSET = 20
_LARGEST_GRAPH = 2**31
"""Protocol Buffers' limit."""


class _Traced(nn.Module):
    """The weights that a function does not touch stay out of its graph."""

    def __init__(self, weights: nn.Module, function: Callable[..., Sequence[Tensor]]) -> None:
        super().__init__()
        self.weights, self._function = weights, function

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        return tuple(self._function(*inputs))


def encoder_graph(network: PortableNetwork[Any]) -> onnx.ModelProto:
    backbone, tokenizer = network.backbone, network.backbone.tokenizer
    if sum(weight.nbytes for weight in backbone.parameters()) >= _LARGEST_GRAPH:
        raise InputError("Its encoder has over 2 GiB of weights, the limit for one ONNX file. Train a smaller one.")

    def encode(ids: Tensor) -> list[Tensor]:
        return [backbone.of_equal_length(ids, network.observers), backbone.word_embeddings(ids)]

    sample = backbone.tensor([tokenizer.blank_id] * 21).view(3, 7)
    return _export(_Traced(backbone, encode), {IDS: sample}, [STATES, EMBEDDINGS])


@torch.no_grad()
def head_graph(network: PortableNetwork[Any], call: Call) -> onnx.ModelProto:
    """`call` is a sample of what its predictor asks of it."""
    backbone, constants = network.backbone, network.constants()
    sample: dict[str, Tensor]

    def of_sequence(states: Tensor) -> Outputs:
        return network.text_outputs([states])

    def of_passage(states: Tensor, embeddings: Tensor, places: Tensor, *own: Tensor) -> Outputs:
        names = [name.removeprefix(OWN_INPUT) for name in named_inputs(call.inputs)]
        inputs = call.inputs and call.inputs._replace(**dict(zip(names, own, strict=True)))
        return network.outputs(
            Reading.of(backbone, states, embeddings, places, [0], [places.shape[0]]), inputs, constants
        )

    if call.passage is None:
        sample = {STATES: backbone([call.sequence], network.observers, middle=True)}
    else:
        windows = Windows.of(backbone.tokenizer, [call.passage])
        sample = {
            STATES: backbone(windows.sequences, middle=True),
            EMBEDDINGS: backbone.word_embeddings(
                backbone.tensor([token for ids in windows.sequences for token in ids])
            ),
            PLACES: backbone.tensor(windows.places),
            **{name: torch.tensor(array) for name, array in named_inputs(call.inputs).items()},
        }
    head: Callable[..., Outputs] = of_sequence if call.passage is None else of_passage
    wanted = [name for name, value in call.outputs._asdict().items() if value is not None]
    return _export(_Traced(network, lambda *inputs: _chosen(head(*inputs), wanted)), sample, wanted)


def _chosen(outputs: Outputs, names: Sequence[str]) -> list[Tensor]:
    return [getattr(outputs, name) for name in names]


@torch.no_grad()
def _export(module: _Traced, sample: Mapping[str, Tensor], outputs: Sequence[str]) -> onnx.ModelProto:
    """An axis may have any size, unless the network fixes it or it is that of the one text."""
    free = torch.export.Dim.AUTO
    axes = [
        {axis: free for axis, size in enumerate(one.shape[: 1 if name in (STATES, EMBEDDINGS) else None]) if size > 1}
        for name, one in sample.items()
    ]
    try:
        with _quiet():
            program = torch.onnx.export(
                module.eval(),
                (list(sample.values()),),
                dynamo=True,
                dynamic_shapes=(axes,),
                input_names=list(sample),
                output_names=list(outputs),
                opset_version=_OPSET,
                optimize=False,  # ONNX Runtime does that in a fraction of the time.
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"torch cannot export it ({cause:.200}). Try a newer torch, or an encoder such as BERT."
        ) from error
    assert program is not None
    return _without_origins(_simplified(program.model_proto))


def _simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """Constants are folded and idle nodes dropped. At this level the graph stays fit for any machine."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = (
        onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
        3,
    )
    with scratch_folder() as folder:
        options.optimized_model_filepath = str(folder / "graph.onnx")
        # A product and its bias would become a Gemm between two reshapes, which is no faster and hides the product.
        onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["MatMulAddFusion"],
        )
        return onnx.load(options.optimized_model_filepath)


def _without_origins(model: onnx.ModelProto) -> onnx.ModelProto:
    """The exporter notes each node's stack trace, with the paths of this machine."""
    graph = model.graph
    parts: tuple[Any, ...] = (
        model,
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.initializer,
        *graph.value_info,
    )
    for part in parts:
        del part.metadata_props[:]
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own deprecations, and of libraries that it does not need here."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def converted(model: TrainedModel, *, int8: bool) -> TrainedModel:
    """Only the encoder is quantised. It has nearly all the weights and the work."""
    network: PortableNetwork[Any] = model.estimator.network  # type: ignore[attr-defined]
    device, predictor = network.backbone.device, network.predictor
    try:
        calls = probe(predictor, TorchEngine(network.cpu()), model.schema)
        encoder, head = encoder_graph(network), head_graph(network, calls[0]).SerializeToString()
    finally:
        network.to(device)
    estimator = PackagedModel(predictor, model.schema, encoder.SerializeToString(), head)
    check_same(estimator.engine, calls)
    if int8:
        estimator = PackagedModel(predictor, model.schema, quantised(encoder).SerializeToString(), head)
        probe(predictor, estimator.engine, model.schema)  # Its outputs differ by design, but it has to run.
    packaged = copy(model)
    packaged.estimator = estimator
    return packaged
