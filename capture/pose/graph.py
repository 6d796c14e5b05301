"""Edits to a network's LiteRT graph."""

import contextlib
import hashlib
from typing import Any

from capture.pose.weights import cache_folder, write_atomically


def without_segmentation(network: bytes) -> bytes:
    """The landmark network less its mask, which nothing reads and which costs a quarter of it."""
    cached = cache_folder() / f"unmasked-{hashlib.sha256(network).hexdigest()[:16]}.tflite"
    with contextlib.suppress(OSError):
        digest, content = (stored := cached.read_bytes())[:32], stored[32:]
        if hashlib.sha256(content).digest() == digest:
            return content
    content = _cut_mask(network)
    # A read-only home folder only makes each start slower.
    with contextlib.suppress(OSError):
        write_atomically(cached, hashlib.sha256(content).digest() + content)
    return content


def unpack(network: bytes) -> Any:
    from ai_edge_litert import schema_py_generated as schema

    return schema.ModelT.InitFromPackedBuf(network, 0)


def pack(model: Any, identifier: bytes = b"TFL3") -> bytes:
    import flatbuffers

    builder = flatbuffers.Builder(1 << 20)
    builder.Finish(model.Pack(builder), file_identifier=identifier)
    return bytes(builder.Output())


def _cut_mask(network: bytes) -> bytes:
    model = unpack(network)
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
    return pack(model)
