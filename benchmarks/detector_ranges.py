"""Measures the ranges to which the person detector's activations are rounded.

Run `python -m benchmarks.detector_ranges`, then raise the recipe in `capture/networks/detr.py`.
The pictures are mosaics of the openly licensed photographs, at three sizes.
"""

import json

import cv2
import numpy as np

from benchmarks.page import DATA
from capture.networks import detr
from capture.networks.hub import fetch_tensors
from capture.networks.onnx_graph import Graph
from capture.networks.onnx_runtime import OnnxNetwork

MOSAICS = 12
SIDE = 384
# Cutting off the rarest values leaves finer steps for the rest.
PERCENTILES = (0.001, 99.999)


def main() -> None:
    graph = Graph(fetch_tensors(detr.DETR))
    activations = detr.build(graph, ranges=None)
    for value in activations.values():
        graph.output(value)
    network = OnnxNetwork(graph.serialised())
    photos = np.random.default_rng(0).permutation(sorted((DATA / "photos" / "crops").iterdir()))
    photos, found = iter(photos), []
    for index in range(MOSAICS):
        across = 1 + index % 3
        rows = [[cv2.imread(str(next(photos))) for _ in range(across)] for _ in range(across)]
        mosaic = cv2.resize(np.vstack([np.hstack(row) for row in rows]), (SIDE, SIDE))
        outputs = network.run(mosaic[None, ..., ::-1].copy(), detr.position_codes(SIDE, SIDE))
        found.append([np.percentile(values, PERCENTILES) for values in outputs[2:]])
    lows, highs = np.min(found, axis=0)[:, 0], np.max(found, axis=0)[:, 1]
    lines = [
        f"{json.dumps(name)}: [{low:.3g}, {high:.3g}]"
        for name, low, high in zip(activations, lows, highs, strict=True)
    ]
    detr.RANGES_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
