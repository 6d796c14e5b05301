"""Edits to a network's LiteRT graph."""

import hashlib
from typing import Any

import numpy as np

from capture.networks.cache import cached

# Change it whenever an edit changes, so that no cached network outlives its recipe.
RECIPE = "2"
# Pointwise layers on grids of these sides are bound by arithmetic, and their errors average out.
# Finer grids are bound by memory, and the coarser ones are the regression head itself.
INTEGER_GRID_SIDES = (8, 16)


def streamlined(network: bytes) -> bytes:
    """The landmark network as our loop runs it: without its mask, and partly in integers."""

    def build() -> bytes:
        model = unpack(network)
        _quantise_pointwise_weights(model)
        _cut_mask(model)
        return pack(model)

    return cached(f"streamlined-{RECIPE}-{hashlib.sha256(network).hexdigest()[:16]}.tflite", build)


def unpack(network: bytes) -> Any:
    from ai_edge_litert import schema_py_generated as schema

    return schema.ModelT.InitFromPackedBuf(network, 0)


def pack(model: Any, identifier: bytes = b"TFL3") -> bytes:
    import flatbuffers

    builder = flatbuffers.Builder(1 << 20)
    builder.Finish(model.Pack(builder), file_identifier=identifier)
    return bytes(builder.Output())


def _quantise_pointwise_weights(model: Any) -> None:
    """Gives each output channel 8-bit weights, so that LiteRT scales the inputs as they come.

    Fixed scales for the activations, as in a wholly 8-bit network, ruin the landmarks.
    """
    from ai_edge_litert import schema_py_generated as schema

    graph = model.subgraphs[0]
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
    # Weights are stored as half floats, which an operator widens.
    widened = {
        operator.outputs[0]: operator.inputs[0]
        for operator in graph.operators
        if codes[operator.opcodeIndex] == schema.BuiltinOperator.DEQUANTIZE
    }

    def floats(index: int) -> Any:
        stored = graph.tensors[widened[index]]
        return model.buffers[stored.buffer].data.view(np.float16).astype(np.float32)

    def constant(values: Any, like: int, kind: int) -> int:
        tensor, buffer = schema.TensorT(), schema.BufferT()
        buffer.data = values.ravel().view(np.uint8)
        tensor.shape, tensor.type = graph.tensors[like].shape, kind
        tensor.buffer = len(model.buffers)
        model.buffers.append(buffer)
        graph.tensors.append(tensor)
        return len(graph.tensors) - 1

    for operator in graph.operators:
        if codes[operator.opcodeIndex] != schema.BuiltinOperator.CONV_2D:
            continue
        image, kernel, bias = operator.inputs
        channels, kernel_side = graph.tensors[kernel].shape[:2]
        coarse = graph.tensors[image].shape[1] in INTEGER_GRID_SIDES
        if not (kernel_side == 1 and coarse and kernel in widened and bias in widened):
            continue
        weights = floats(kernel).reshape(channels, -1)
        scales = schema.QuantizationParametersT()
        scales.scale = np.maximum(np.abs(weights).max(axis=1), 1e-9) / 127
        scales.zeroPoint = np.zeros(channels, np.int64)
        integers = np.round(weights / scales.scale[:, None]).astype(np.int8)
        kernel = constant(integers, kernel, schema.TensorType.INT8)
        graph.tensors[kernel].quantization = scales
        operator.inputs = [image, kernel, constant(floats(bias), bias, schema.TensorType.FLOAT32)]


def _cut_mask(model: Any) -> None:
    """Nothing reads the mask, which costs a quarter of the network. What is unused goes too."""
    graph = model.subgraphs[0]

    def is_mask(index: int) -> bool:
        shape = graph.tensors[index].shape
        return len(shape) == 4 and bool(shape[3] == 1)

    graph.outputs = [index for index in graph.outputs if not is_mask(index)]
    needed = set(graph.outputs)
    kept = []
    for operator in reversed(graph.operators):
        if needed.intersection(operator.outputs):
            needed.update(operator.inputs)
            kept.append(operator)
    graph.operators = kept[::-1]
    model.signatureDefs = None
    for index, tensor in enumerate(graph.tensors):
        if index not in needed:
            tensor.buffer = 0  # the schema's empty one
    used = {entry.buffer for entry in (*graph.tensors, *(model.metadata or ()))}
    for index, buffer in enumerate(model.buffers):
        if index not in used:
            buffer.data = None
