"""An ONNX graph and its weights in one file, from which the runtime maps the weights.

That starts in a third of the time, and in half the memory, that reading them in takes. The file
holds a checksum, the weights, the graph without them, and that graph's length.
"""

import os
import struct
from pathlib import Path

from capture.networks.cache import CHECKSUM_BYTES, write_checked
from capture.networks.onnx_graph import Graph

_LENGTH = struct.Struct("<Q")
_SMALLEST_MAPPED_BYTES = 1024
"""Shapes and axes must stay in the graph, which is optimised by them."""
_ALIGNMENT = 64


def write_graph(graph: Graph, path: Path) -> None:
    from onnx import load_from_string
    from onnx.external_data_helper import set_external_data

    model, content = load_from_string(graph.serialised()), bytearray()
    for tensor in model.graph.initializer:
        if len(weights := tensor.raw_data) >= _SMALLEST_MAPPED_BYTES:
            content += bytes(-(CHECKSUM_BYTES + len(content)) % _ALIGNMENT)
            set_external_data(tensor, path.name, CHECKSUM_BYTES + len(content), len(weights))
            tensor.ClearField("raw_data")
            content += weights
    structure = model.SerializeToString()
    content += structure + _LENGTH.pack(len(structure))
    write_checked(path, content)


def read_structure(path: Path) -> bytes:
    """Return the graph, which refers to the file by its name for the weights."""
    with path.open("rb") as file:
        end = file.seek(-_LENGTH.size, os.SEEK_END)
        (length,) = _LENGTH.unpack(file.read())
        file.seek(end - length)
        return file.read(length)
