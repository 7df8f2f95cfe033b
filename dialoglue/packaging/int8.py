"""An encoder's graph with 8-bit weights and products.

ONNX Runtime's own dynamic quantisation takes one range from all of a batch, so a text's scores would depend on its
neighbours. Here each token has its own scale, which is also nearer to the unquantised model.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from dialoglue.models.encoder.packaged import IDS

_LARGEST_WEIGHT = 63
"""7 bits. Without VNNI, x86 adds pairs of 8-bit products in 16 bits, where larger weights would saturate."""
_LARGEST = 127
_RUNTIME_DOMAIN = "com.microsoft"
_CONSTANTS = {
    "int8_last_axis": np.array([-1]),
    "int8_step": np.array(1 / _LARGEST, np.float32),
    "int8_least": np.array(1e-12, np.float32),
    "int8_zero_point": np.array(128, np.uint8),
}
_LAST_AXIS, _STEP, _LEAST, _ZERO_POINT = _CONSTANTS


def quantised(model: onnx.ModelProto) -> onnx.ModelProto:
    rewriter = _Rewriter(model.graph)
    nodes = [new for node in model.graph.node for new in rewriter.nodes_for(node)]
    used = {name for node in nodes for name in node.input}
    weights = [numpy_helper.from_array(array, name) for name, array in rewriter.arrays.items() if name in used]
    graph = helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, weights)
    opsets = [*(one for one in model.opset_import if not one.domain), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version)


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.arrays: dict[str, NDArray[Any]] = {one.name: numpy_helper.to_array(one) for one in graph.initializer}
        self.arrays |= _CONSTANTS
        lookups = (node for node in graph.node if node.op_type == "Gather" and node.input[1] == IDS)
        self._vocabulary = {node.input[0] for node in lookups if self._is_matrix(node.input[0])}
        self._done: set[str] = set()
        """The values that have a quantised twin. Queries, keys and values share theirs."""

    def nodes_for(self, node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
        if node.op_type == "MatMul" and self._is_matrix(node.input[1]):
            yield from self._product(*node.input, *node.output)
        elif node.op_type == "Gather" and node.input[0] in self._vocabulary:
            yield from self._lookup(*node.input, *node.output)
        else:
            yield node

    def _is_matrix(self, name: str) -> bool:
        return name in self.arrays and self.arrays[name].ndim == 2 and self.arrays[name].dtype == np.float32

    def _weights(self, name: str, axis: int, largest: int) -> tuple[str, str]:
        """Quantise a matrix, and give the names of its integers and of a scale for each row or column."""
        if f"{name}_int8" not in self.arrays:
            scales = np.maximum(np.abs(self.arrays[name]).max(axis, keepdims=True) / largest, _CONSTANTS[_LEAST])
            self.arrays[f"{name}_int8"] = np.round(self.arrays[name] / scales).astype(np.int8)
            self.arrays[f"{name}_scales"] = scales[0] if axis == 0 else scales
        return f"{name}_int8", f"{name}_scales"

    def _lookup(self, table: str, ids: str, output: str) -> Iterator[onnx.NodeProto]:
        integers, scales = self._weights(table, 1, _LARGEST)
        yield _node("Gather", [integers, ids], f"{output}_rows")
        yield _node("Cast", [f"{output}_rows"], f"{output}_unscaled", to=onnx.TensorProto.FLOAT)
        yield _node("Gather", [scales, ids], f"{output}_row_scales")
        yield _node("Mul", [f"{output}_unscaled", f"{output}_row_scales"], output)

    def _product(self, tokens: str, matrix: str, output: str) -> Iterator[onnx.NodeProto]:
        if tokens not in self._done:
            self._done.add(tokens)
            yield _node("Abs", [tokens], f"{tokens}_sizes")
            yield _node("ReduceMax", [f"{tokens}_sizes", _LAST_AXIS], f"{tokens}_largest")
            yield _node("Clip", [f"{tokens}_largest", _LEAST], f"{tokens}_range")
            yield _node("Div", [tokens, f"{tokens}_range"], f"{tokens}_unit")
            yield _node("QuantizeLinear", [f"{tokens}_unit", _STEP, _ZERO_POINT], f"{tokens}_uint8")
        integers, scales = self._weights(matrix, 0, _LARGEST_WEIGHT)
        factors = [f"{tokens}_uint8", integers, _STEP, scales, _ZERO_POINT]
        yield _node("MatMulIntegerToFloat", factors, f"{output}_unscaled", domain=_RUNTIME_DOMAIN)
        yield _node("Mul", [f"{output}_unscaled", f"{tokens}_range"], output)


def _node(operator: str, inputs: list[str], output: str, **attributes: Any) -> onnx.NodeProto:
    return helper.make_node(operator, inputs, [output], **attributes)
