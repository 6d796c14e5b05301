"""DETR with a ResNet-50 (Carion et al., 2020), as an 8-bit graph that finds people.

Inputs: an RGB picture `[1, height, width, 3]` in whole cells, and `position_codes` for that size.
Outputs, for each of 100 queries: the probability of a person, and a box as centre and size in
fractions of the picture.
"""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from capture.networks.hub import HubNetwork
from capture.networks.onnx_graph import Floats, Graph, quantised

STRIDE = 32
RANGES_FILE = Path(__file__).with_name("detr_ranges.json")
"""The range of each activation in the backbone, as `benchmarks/detector_ranges.py` measures it."""

_BACKBONE = "model.backbone.conv_encoder.model"
_BLOCKS = (3, 4, 6, 3)
_WIDTH, _HEADS, _LAYERS = 256, 8, 6
_PERSON_CLASS = 1
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)

Ranges = Mapping[str, tuple[float, float]]


@lru_cache(maxsize=8)
def position_codes(height: int, width: int) -> Floats:
    """Return `[1, cells, 256]`: the sines and cosines that tell each cell where it lies."""
    rows, columns = -(-height // STRIDE), -(-width // STRIDE)
    periods = 10_000 ** (np.arange(_WIDTH // 4) / (_WIDTH // 4))

    def along(count: int) -> Floats:
        angles = 2 * np.pi * np.arange(1, count + 1)[:, None] / count / periods
        return np.dstack([np.sin(angles), np.cos(angles)]).reshape(count, -1).astype(np.float32)

    return np.hstack([along(rows).repeat(columns, 0), np.tile(along(columns), (rows, 1))])[None]


def build(graph: Graph, ranges: Ranges | None) -> dict[str, str]:
    """Write the graph, and return the backbone's activations. Without `ranges` they are floats."""
    picture = graph.input("picture", np.uint8, [1, "height", "width", 3])
    places = graph.input("places", np.float32, [1, "cells", _WIDTH])
    backbone = _Backbone(graph, ranges)
    cells = graph.op("Reshape", backbone.features(picture), [1, -1, 2048])
    memory = graph.linear(cells, "model.input_projection")
    for index in range(_LAYERS):
        layer = f"model.encoder.layers.{index}"
        placed = graph.op("Add", memory, places)
        memory = _attend(graph, f"{layer}.self_attn", memory, placed, placed, memory)
        memory = _feed_forward(graph, layer, memory)

    placed = graph.op("Add", memory, places)
    queries = graph.weights["model.query_position_embeddings.weight"][None]
    x = graph.op("Identity", np.zeros_like(queries))
    for index in range(_LAYERS):
        layer = f"model.decoder.layers.{index}"
        asking = graph.op("Add", x, queries)
        x = _attend(graph, f"{layer}.self_attn", x, asking, asking, x)
        x = _attend(graph, f"{layer}.encoder_attn", x, graph.op("Add", x, queries), placed, memory)
        x = _feed_forward(graph, layer, x)
    x = graph.layer_norm(x, "model.decoder.layernorm")

    classes = graph.op("Softmax", graph.linear(x, "class_labels_classifier", exact=True))
    graph.output(graph.op("Gather", classes, np.array(_PERSON_CLASS, np.int64), axis=2))
    for index, activation in enumerate(("Relu", "Relu", "Sigmoid")):
        x = graph.op(activation, graph.linear(x, f"bbox_predictor.layers.{index}", exact=True))
    graph.output(x)
    return backbone.activations


def _attend(graph: Graph, layer: str, x: str, queries: str, keys: str, values: str) -> str:
    mixed = graph.attention(
        graph.linear(queries, f"{layer}.q_proj"),
        graph.linear(keys, f"{layer}.k_proj"),
        graph.linear(values, f"{layer}.v_proj"),
        _HEADS,
    )
    x = graph.op("Add", x, graph.linear(mixed, f"{layer}.out_proj"))
    return graph.layer_norm(x, f"{layer}_layer_norm")


def _feed_forward(graph: Graph, layer: str, x: str) -> str:
    hidden = graph.op("Relu", graph.linear(x, f"{layer}.fc1"))
    x = graph.op("Add", x, graph.linear(hidden, f"{layer}.fc2"))
    return graph.layer_norm(x, f"{layer}.final_layer_norm")


class _Backbone:
    """ResNet-50. Each activation is rounded to 8 bits, so that the runtime computes in integers."""

    def __init__(self, graph: Graph, ranges: Ranges | None) -> None:
        self._graph, self._ranges = graph, ranges
        self.activations: dict[str, str] = {}
        self._steps: dict[str, float] = {}

    def features(self, picture: str) -> str:
        """Return `[1, rows, columns, 2048]`."""
        op = self._graph.op
        # Pixel by pixel, three channels at a time, this would take a tenth of the whole run.
        mean, deviation = (np.tile(255 * each, STRIDE) for each in (_MEAN, _DEVIATION))
        x = op("Cast", op("Reshape", picture, [-1, 3 * STRIDE]), to=1)
        x = op("Reshape", op("Div", op("Sub", x, mean), deviation), op("Shape", picture))
        x = self._rounded(op("Transpose", x, perm=[0, 3, 1, 2]), "picture")
        x = self._rounded(op("Relu", self._convolve(x, "conv1", "bn1", 2)), "conv1")
        x = op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        x = self._rounded(x, "conv1")
        for stage, blocks in enumerate(_BLOCKS, 1):
            for block in range(blocks):
                x = self._bottleneck(x, f"layer{stage}.{block}", 1 + (stage > 1 and block == 0))
        return op("Transpose", x, perm=[0, 2, 3, 1])

    def _bottleneck(self, x: str, block: str, stride: int) -> str:
        op, y = self._graph.op, x
        for index, step in ((1, 1), (2, stride), (3, 1)):
            y = self._convolve(y, f"{block}.conv{index}", f"{block}.bn{index}", step)
            y = self._rounded(y if index == 3 else op("Relu", y), f"{block}.conv{index}")
        if block.endswith(".0"):
            x = self._convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = self._rounded(x, f"{block}.downsample")
        return self._rounded(op("Relu", op("Add", x, y)), block)

    def _convolve(self, x: str, layer: str, norm: str, stride: int) -> str:
        """A convolution with its batch normalisation folded in."""
        op, weights = self._graph.op, self._graph.weights
        gain, shift, mean, variance = (
            weights[f"{_BACKBONE}.{norm}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + np.float32(1e-5))
        kernel = weights[f"{_BACKBONE}.{layer}.weight"] * gain[:, None, None, None]
        bias, strides, pads = shift - mean * gain, [stride] * 2, [kernel.shape[-1] // 2] * 4
        if self._ranges is None:
            return op("Conv", x, kernel, bias, strides=strides, pads=pads)
        integers, scales = quantised(kernel)
        # A channel that training switched off has a scale too small to hold its bias.
        scales = np.maximum(scales, np.abs(bias) / np.float32(self._steps[x] * 2**30))
        steps = scales * np.float32(self._steps[x])
        return op(
            "Conv",
            x,
            op("DequantizeLinear", integers, scales, np.zeros(len(scales), np.int8), axis=0),
            op("DequantizeLinear", np.round(bias / steps).astype(np.int32), steps, axis=0),
            strides=strides,
            pads=pads,
        )

    def _rounded(self, x: str, name: str) -> str:
        self.activations.setdefault(name, x)
        if self._ranges is None:
            return x
        low, high = self._ranges[name]
        step = (high - low) / 255
        zero = np.array(round(-low / step), np.uint8)
        op = self._graph.op
        x = op("DequantizeLinear", op("QuantizeLinear", x, step, zero), step, zero)
        self._steps[x] = step
        return x


def _build_in_integers(graph: Graph) -> None:
    build(graph, json.loads(RANGES_FILE.read_text()))


DETR = HubNetwork(
    repository="facebook/detr-resnet-50",
    revision="1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    sha256="830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    terms="167 MB, Apache-2.0",
    recipe=2,
    build=_build_in_integers,
)
