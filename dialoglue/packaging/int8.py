"""An encoder's graph with 8-bit weights and products.

ONNX Runtime's own dynamic quantisation takes one range from all of a batch, so a text's scores would depend on its
neighbours. Here the states that a layer norm keeps in bounds get fixed scales, and any others a scale for each token.
The products use an operator that only ONNX Runtime has.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from dialoglue.models.encoder.onnx_engine import IDS, open_session
from dialoglue.models.encoder.tokenizer import Ids, Tokenizer
from dialoglue.packaging.graphs import RUNTIME_DOMAIN, rebuilt
from dialoglue.support import processes

_LARGEST_WEIGHT = 63
"""7 bits. Without VNNI, x86 adds pairs of 8-bit products in 16 bits, where larger weights would saturate."""
_LARGEST = 127
_TINY = 1e-12
_BOUNDED = ("LayerNormalization", "Attention")
"""The operators whose outputs have about the same range for any text."""
_HEADROOM = 1.2
"""For real texts, over the range that the sample has reached."""
_SAMPLE = ((1, 32), (4, 24), (12, 16), (48, 4))
"""The lengths of the random texts that ranges are measured on, and how many there are of each."""
_CONSTANTS: dict[str, NDArray[Any]] = {
    "int8_last_axis": np.array([-1]),
    "int8_one": np.array(1, np.float32),
    "int8_step": np.array(1 / _LARGEST, np.float32),
    "int8_gelu_depth": np.array(0.171, np.float32),
    "int8_zero_point": np.array(128, np.uint8),
}
_LAST_AXIS, _ONE, _STEP, _GELU_DEPTH, _ZERO_POINT = _CONSTANTS


def quantised(model: onnx.ModelProto, tokenizer: Tokenizer | None = None) -> onnx.ModelProto:
    """Quantise a graph. Only one that reads a tokenizer's ids can be measured for fixed scales."""
    rewriter = _Rewriter(model, _random_texts(tokenizer) if tokenizer else [])
    nodes = [new for node in model.graph.node for new in rewriter.nodes_for(node)]
    return rebuilt(model, nodes, (numpy_helper.from_array(array, name) for name, array in rewriter.arrays.items()))


def _random_texts(tokenizer: Tokenizer) -> list[list[Ids]]:
    """Make batches of random tokens, so that the scales suit any language and say nothing of the user's data.

    Low ids are drawn more often, as vocabularies start with punctuation and common words.
    """
    random, lead, closing = np.random.default_rng(0), tokenizer.lead([]), tokenizer.closing
    room = tokenizer.window - len(lead) - len(closing)
    batches = (tokenizer.size * random.random((count, min(length, room))) ** 2 for length, count in _SAMPLE)
    return [[lead + ids + closing for ids in batch.astype(int).tolist()] for batch in batches]


def _ranges(model: onnx.ModelProto, names: Collection[str], batches: Sequence[Sequence[Ids]]) -> dict[str, Any]:
    """Measure the largest size that each feature of these values has."""
    probed = deepcopy(model)
    probed.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = open_session(probed.SerializeToString(), processes.threads())
    ranges: dict[str, Any] = dict.fromkeys(names, _TINY)
    for batch in batches:
        for name, states in zip(names, session.run(list(names), {IDS: np.array(batch, np.int64)}), strict=False):
            ranges[name] = np.maximum(ranges[name], np.abs(states).reshape(-1, states.shape[-1]).max(0))
    return ranges


class _Rewriter:
    def __init__(self, model: onnx.ModelProto, sample: Sequence[Sequence[Ids]]) -> None:
        nodes = model.graph.node
        self.arrays = {one.name: numpy_helper.to_array(one) for one in model.graph.initializer} | _CONSTANTS
        self._operators = {name: node.op_type for node in nodes for name in node.output}
        lookups = (node for node in nodes if node.op_type == "Gather" and node.input[1] == IDS)
        self._vocabulary = {node.input[0] for node in lookups if self._is_array(node.input[0], 2)}
        products = [node for node in nodes if node.op_type == "MatMul" and self._is_array(node.input[1], 2)]
        uses = Counter(node.input[1] for node in products)
        self._fixed = {
            node.output[0]: (node.input[0], node.input[1])
            for node in products
            if sample and self._operators.get(node.input[0]) in _BOUNDED and uses[node.input[1]] == 1
        }
        """The factors of each product with fixed scales. Those enter its matrix, which layers thus may not share."""
        self._ranges = _ranges(model, dict.fromkeys(tokens for tokens, _ in self._fixed.values()), sample)
        self._done: set[str] = set()
        """The quantised values so far. Queries, keys and values share theirs."""

    def nodes_for(self, node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
        inputs, output = node.input, node.output[0]
        if output in self._fixed:
            yield from self._fixed_product(inputs[0], inputs[1], output=output)
        elif node.op_type == "Add" and inputs[0] in self._fixed and self._is_array(inputs[1], 1):
            yield from self._fixed_product(*self._fixed[inputs[0]], inputs[1], output=output)
        elif node.op_type == "MatMul" and self._is_array(inputs[1], 2):
            yield from self._product_by_token(*inputs, output=output)
        elif node.op_type == "Gather" and inputs[0] in self._vocabulary:
            yield from self._lookup(*inputs, output=output)
        else:
            yield node

    def _is_array(self, name: str, axes: int) -> bool:
        return name in self.arrays and self.arrays[name].ndim == axes and self.arrays[name].dtype == np.float32

    def _weights(self, name: str, axis: int, largest: int, factors: Any = 1) -> tuple[str, str]:
        """Quantise a matrix, and give the names of its integers and of a scale for each row or column."""
        if f"{name}_int8" not in self.arrays:
            matrix = self.arrays[name] * factors
            scales = np.maximum(np.abs(matrix).max(axis, keepdims=True) / largest, _TINY)
            self.arrays[f"{name}_int8"] = np.round(matrix / scales).astype(np.int8)
            self.arrays[f"{name}_scales"] = scales[0] if axis == 0 else scales
        return f"{name}_int8", f"{name}_scales"

    def _lookup(self, table: str, ids: str, *, output: str) -> Iterator[onnx.NodeProto]:
        integers, scales = self._weights(table, 1, _LARGEST)
        yield _node("Gather", [integers, ids], f"{output}_rows")
        yield _node("Cast", [f"{output}_rows"], f"{output}_unscaled", to=onnx.TensorProto.FLOAT)
        yield _node("Gather", [scales, ids], f"{output}_row_scales")
        yield _node("Mul", [f"{output}_unscaled", f"{output}_row_scales"], output)

    def _fixed_product(self, tokens: str, matrix: str, bias: str = "", *, output: str) -> Iterator[onnx.NodeProto]:
        """Multiply with fixed scales, which lets one operator add the bias too.

        A few features are far larger than the rest, so each gives the root of its range to the matrix.
        """
        roots, integers, step = np.sqrt(self._ranges[tokens]), f"{tokens}_fixed", f"{tokens}_step"
        if integers not in self._done:
            self._done.add(integers)
            self.arrays[f"{tokens}_factors"] = 1 / roots
            self.arrays[step] = np.array(roots.max() * _HEADROOM / _LARGEST, np.float32)
            yield _node("Mul", [tokens, f"{tokens}_factors"], f"{tokens}_even")
            yield _node("QuantizeLinear", [f"{tokens}_even", step, _ZERO_POINT], integers)
        weights, scales = self._weights(matrix, 0, _LARGEST_WEIGHT, roots[:, None])
        inputs = [integers, weights, step, scales, _ZERO_POINT, "", bias]
        yield _node("MatMulIntegerToFloat", inputs, output, domain=RUNTIME_DOMAIN)

    def _product_by_token(self, tokens: str, matrix: str, *, output: str) -> Iterator[onnx.NodeProto]:
        """Multiply with a scale for each token. One of zeros has the scale 0, and so gives zeros."""
        integers, steps = f"{tokens}_by_token", f"{tokens}_steps"
        if integers not in self._done:
            self._done.add(integers)
            yield from self._range_by_token(tokens, f"{tokens}_range")
            yield _node("Mul", [f"{tokens}_range", _STEP], steps)
            yield _node("Shape", [steps], f"{tokens}_shape")
            zero_point = numpy_helper.from_array(_CONSTANTS[_ZERO_POINT].reshape(1))
            yield _node("ConstantOfShape", [f"{tokens}_shape"], f"{tokens}_zero_points", value=zero_point)
            inputs = [tokens, steps, f"{tokens}_zero_points"]
            yield _node("QuantizeLinear", inputs, integers, axis=-1, block_size=len(self.arrays[matrix]))
        weights, scales = self._weights(matrix, 0, _LARGEST_WEIGHT)
        inputs = [integers, weights, _ONE, scales, _ZERO_POINT]
        yield _node("MatMulIntegerToFloat", inputs, f"{output}_unscaled", domain=RUNTIME_DOMAIN)
        yield _node("Mul", [f"{output}_unscaled", steps], output)

    def _range_by_token(self, tokens: str, output: str) -> Iterator[onnx.NodeProto]:
        if self._operators.get(tokens) == "Gelu":  # It is never far below zero, which saves a pass over wide states.
            yield _node("ReduceMax", [tokens, _LAST_AXIS], f"{tokens}_highest")
            yield _node("Clip", [f"{tokens}_highest", _GELU_DEPTH], output)
        else:
            yield _node("Abs", [tokens], f"{tokens}_sizes")
            yield _node("ReduceMax", [f"{tokens}_sizes", _LAST_AXIS], output)


def _node(operator: str, inputs: list[str], output: str, **attributes: Any) -> onnx.NodeProto:
    return helper.make_node(operator, inputs, [output], **attributes)
