"""A fine-tuned encoder as a packaged model, in memory."""

from copy import copy
from typing import Any

from dialoglue.models.encoder.heads.portable import PortableNetwork, TorchEngine
from dialoglue.models.encoder.packaged.model import PackagedModel
from dialoglue.models.trained import TrainedModel
from dialoglue.packaging.export import encoder_graph, head_graph
from dialoglue.packaging.int8 import quantised
from dialoglue.packaging.probes import check_same, probe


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
