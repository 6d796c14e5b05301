"""Writes an ONNX graph, layer by layer, from a network's named weights.

A value in the graph is known by its name, a `str`. Matrix products run in 8-bit integers.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from onnx import NodeProto, TensorProto, ValueInfoProto

Floats = NDArray[np.float32]
Operand = str | NDArray[np.generic] | float | list[int]
"""A value's name, or a constant. A list becomes 64-bit integers, as shapes and axes must be."""

_OPSET, _IR_VERSION = 20, 9
_RUNTIME_DOMAIN = "com.microsoft"
# With the full 127, the 16-bit sums of processors that lack VNNI would overflow.
_LARGEST_WEIGHT = 64


class Graph:
    def __init__(self, weights: dict[str, Floats]) -> None:
        self.weights = weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def input(self, name: str, dtype: type[np.generic], shape: list[int | str]) -> str:
        """Declare an input. A `str` in `shape` names an axis whose length may vary."""
        from onnx import helper

        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, value: str) -> None:
        from onnx import helper

        self._outputs.append(helper.make_empty_tensor_value_info(value))

    def op(self, kind: str, *operands: Operand, **attributes: float | str | list[int]) -> str:
        """Add an operator with one result. ONNX Runtime's own are named `com.microsoft.Kind`."""
        from onnx import helper

        domain, _, kind = kind.rpartition(".")
        result = f"{kind}{len(self._nodes)}"
        node = helper.make_node(kind, [self._name(o) for o in operands], [result], domain=domain)
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self._nodes.append(node)
        return result

    def linear(self, x: str, layer: str, *, exact: bool = False) -> str:
        """Apply the layer whose weights are `LAYER.weight` and `LAYER.bias`."""
        weight = self.weights[f"{layer}.weight"]
        return self.affine(x, weight, self.weights[f"{layer}.bias"], exact=exact)

    def affine(self, x: str, weight: Floats, bias: Floats, *, exact: bool = False) -> str:
        """Compute `x @ weight.T + bias`: in 8 bits, scaled to each `x`, unless `exact`."""
        weight = weight.reshape(len(weight), -1)
        if exact:
            return self.op("Add", self.op("MatMul", x, weight.T), bias)
        integers, scales = quantised(weight)
        return self.op(f"{_RUNTIME_DOMAIN}.DynamicQuantizeMatMul", x, integers.T, scales, "", bias)

    def layer_norm(self, x: str, layer: str, epsilon: float = 1e-5) -> str:
        gain, bias = self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]
        return self.op("LayerNormalization", x, gain, bias, epsilon=epsilon)

    def attention(self, queries: str, keys: str, values: str, heads: int) -> str:
        """Scaled dot-product attention over `[batch, tokens, channels]`, without projections."""
        kind = f"{_RUNTIME_DOMAIN}.MultiHeadAttention"
        return self.op(kind, queries, keys, values, num_heads=heads)

    def serialised(self) -> bytes:
        from onnx import helper

        graph = helper.make_graph(
            self._nodes, "workface", self._inputs, self._outputs, self._constants
        )
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _name(self, operand: Operand) -> str:
        from onnx import numpy_helper

        if isinstance(operand, str):
            return operand
        if not isinstance(operand, np.ndarray):
            operand = np.array(operand, np.int64 if isinstance(operand, list) else np.float32)
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(operand, name))
        return name


def quantised(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return integer weights, and the scale of each output channel, which is the first axis."""
    rows = weight.reshape(len(weight), -1)
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-9) / np.float32(_LARGEST_WEIGHT)
    return np.round(rows / scales[:, None]).astype(np.int8).reshape(weight.shape), scales
