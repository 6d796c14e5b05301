"""BlazePose's detector, which finds a person by the head."""

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.networks.litert import LiteRTNetwork, sigmoid
from capture.pose.landmarks import Region
from capture.pose.regions import crop, region_around, to_image

SIDE = 224
# Cells across, and anchors in each cell, of the three output grids.
GRIDS = ((28, 2), (14, 2), (7, 6))
# Heads that overlap more than this are one person.
SAME_HEAD_OVERLAP = 0.3

ANCHORS = np.array(
    [
        ((column + 0.5) / cells, (row + 0.5) / cells)
        for cells, repeats in GRIDS
        for row in range(cells)
        for column in range(cells)
        for _ in range(repeats)
    ],
    np.float32,
)


class Detector:
    def __init__(self, content: bytes) -> None:
        self._network = LiteRTNetwork(content, (len(ANCHORS) * 12, len(ANCHORS)))

    def detect(self, image: NDArray[np.uint8], within: Region) -> list[Region]:
        """The most certain first."""
        raw, logits = self._network.run(crop(image, within, SIDE, cv2.BORDER_CONSTANT), lowest=-1)
        found = np.flatnonzero(logits > 0)
        scores = sigmoid(logits.ravel()[found])
        # Rows: the head's centre, its size, the hips, and a point on the circle round the body.
        shapes = raw.reshape(-1, 6, 2)[found, :4] / np.float32(SIDE)
        shapes[:, (0, 2, 3)] += ANCHORS[found, None]
        regions = []
        while len(scores):
            best = int(scores.argmax())
            same = _overlaps(shapes[:, 0], shapes[:, 1], best) > SAME_HEAD_OVERLAP
            same[best] = True
            merged = np.average(shapes[same, 2:], axis=0, weights=scores[same])
            regions.append(region_around(*to_image(merged, within)))
            shapes, scores = shapes[~same], scores[~same]
        return regions


def _overlaps(
    centres: NDArray[np.float32], sizes: NDArray[np.float32], index: int
) -> NDArray[np.float32]:
    low, high = centres - sizes / 2, centres + sizes / 2
    shared = (np.minimum(high, high[index]) - np.maximum(low, low[index])).clip(0).prod(axis=1)
    areas = sizes.prod(axis=1)
    return np.asarray(shared / np.maximum(areas + areas[index] - shared, 1e-9))
