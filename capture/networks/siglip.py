"""SigLIP (Zhai et al. 2023), which embeds pictures and captions in one space.

Only the picture side runs in capture. The caption side is used to build the appearance head.
"""

import numpy as np
from numpy.typing import NDArray

from capture.networks.hub import HubNetwork, Tail
from capture.networks.onnx_graph import Graph

PATCH = 16
CAPTION_TOKENS = 64
_GRID, _LAYERS, _HEADS, _EPSILON = 14, 12, 12, 1e-6
_REGISTERS = np.ravel_multi_index(([2, 3, 10, 11], [13] * 4), (_GRID, _GRID))
"""The network learned to use these four positions as scratch space, and fails without them."""


def patches_of(image: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return the network's two inputs for an RGB image whose sides are multiples of `PATCH`.

    It was trained on 14 x 14 patches. Fewer cost less, and are spread over the same positions.
    """
    rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
    patches = image.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3)
    ys, xs = (np.rint(np.linspace(0, _GRID - 1, n)).astype(np.int64) for n in (rows, columns))
    positions = (ys[:, None] * _GRID + xs).ravel()
    positions -= np.isin(positions, _REGISTERS)
    grey = np.full((len(_REGISTERS), 3 * PATCH * PATCH), 127, np.uint8)
    return np.vstack([patches.reshape(rows * columns, -1), grey])[None], np.r_[
        positions, _REGISTERS
    ]


def _build_pictures(graph: Graph) -> None:
    weights, op = graph.weights, graph.op
    patches = graph.input("patches", np.uint8, [1, "tokens", 3 * PATCH * PATCH])
    positions = graph.input("positions", np.int64, ["tokens"])
    x = op("Sub", op("Div", op("Cast", patches, to=1), 127.5), 1.0)
    x = graph.linear(x, "vision_model.embeddings.patch_embedding", exact=True)
    table = weights["vision_model.embeddings.position_embedding.weight"]
    x = _encoder(graph, op("Add", x, op("Gather", table, positions)), "vision_model", exact=False)
    x = graph.layer_norm(x, "vision_model.post_layernorm", _EPSILON)

    # One learned query pools the tokens.
    head = "vision_model.head"
    matrices = np.split(weights[f"{head}.attention.in_proj_weight"], 3)
    biases = np.split(weights[f"{head}.attention.in_proj_bias"], 3)
    query = op("Identity", weights[f"{head}.probe"] @ matrices[0].T + biases[0])
    keys, values = (graph.affine(x, matrices[n], biases[n]) for n in (1, 2))
    x = graph.linear(graph.attention(query, keys, values, _HEADS), f"{head}.attention.out_proj")
    normed = graph.layer_norm(x, f"{head}.layernorm", _EPSILON)
    graph.output(op("Add", x, _perceptron(graph, normed, f"{head}.mlp", exact=False)))


def build_captions(graph: Graph) -> None:
    """From `[captions, CAPTION_TOKENS]` token ids to embeddings, in full precision."""
    weights, op = graph.weights, graph.op
    ids = graph.input("ids", np.int64, ["captions", CAPTION_TOKENS])
    x = op("Gather", weights["text_model.embeddings.token_embedding.weight"], ids)
    x = op("Add", x, weights["text_model.embeddings.position_embedding.weight"])
    x = _encoder(graph, x, "text_model", exact=True)
    x = graph.layer_norm(op("Gather", x, [-1], axis=1), "text_model.final_layer_norm", _EPSILON)
    graph.output(graph.linear(x, "text_model.head", exact=True))


def _encoder(graph: Graph, x: str, tower: str, *, exact: bool) -> str:
    for number in range(_LAYERS):
        layer = f"{tower}.encoder.layers.{number}"
        normed = graph.layer_norm(x, f"{layer}.layer_norm1", _EPSILON)
        queries, keys, values = (
            graph.linear(normed, f"{layer}.self_attn.{part}_proj", exact=exact) for part in "qkv"
        )
        attended = graph.attention(queries, keys, values, _HEADS)
        x = graph.op("Add", x, graph.linear(attended, f"{layer}.self_attn.out_proj", exact=exact))
        normed = graph.layer_norm(x, f"{layer}.layer_norm2", _EPSILON)
        x = graph.op("Add", x, _perceptron(graph, normed, f"{layer}.mlp", exact=exact))
    return x


def _perceptron(graph: Graph, x: str, layer: str, *, exact: bool) -> str:
    op = graph.op
    hidden = op("Gelu", graph.linear(x, f"{layer}.fc1", exact=exact), approximate="tanh")
    # The registers' values dwarf the others here, so each token gets its own 8-bit scale.
    scale = op("Add", op("ReduceMax", hidden, [-1]), 1.0)
    weight, bias = graph.weights[f"{layer}.fc2.weight"], graph.weights[f"{layer}.fc2.bias"]
    product = graph.affine(op("Div", hidden, scale), weight, np.zeros_like(bias), exact=exact)
    return op("Add", op("Mul", product, scale), bias)


SIGLIP = HubNetwork(
    repository="google/siglip-base-patch16-224",
    revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    sha256="2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    terms="372 MB, Apache-2.0",
    recipe=2,
    build=_build_pictures,
    # The caption side comes first, and is over half of the file.
    tail=Tail(
        48_440, 441_135_424, "7a3f735ec6fbcd13e8692385668ca17ef1c64852245c14b629e357adb95e598a"
    ),
)
