"""BlazePose's landmark network, on one region."""

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.pose.landmarks import LANDMARK_COUNT, Landmarks, Region
from capture.pose.network import Network, sigmoid
from capture.pose.regions import crop, region_around, rotation, to_image

SIDE = 256
HEAT_SIDE = 64
OUTPUT_LANDMARKS = 39
# Two extra landmarks give the next region.
HIPS, ABOVE_HEAD = 33, 34
USED = np.arange(ABOVE_HEAD + 1)
WINDOW = np.arange(-3, 4)


class Landmarker:
    def __init__(self, content: bytes) -> None:
        count = OUTPUT_LANDMARKS
        self._network = Network(content, (count * 5, 1, HEAT_SIDE**2 * count, count * 3))

    def estimate(self, image: NDArray[np.uint8], region: Region) -> Landmarks:
        seen = crop(image, region, SIDE, cv2.BORDER_REPLICATE)
        raw, score, heat, metric = self._network.run(seen, lowest=0)
        raw = raw.reshape(OUTPUT_LANDMARKS, 5)[: len(USED)]
        pixels = np.empty((len(USED), 3), np.float32)
        points, peaks = _refine(raw[:, :2] / np.float32(SIDE), heat[0])
        pixels[:, :2] = to_image(points, region)
        pixels[:, 2] = raw[:, 2] * (region.size / SIDE)
        world = metric.reshape(OUTPUT_LANDMARKS, 3)[:LANDMARK_COUNT].copy()
        world[:, :2] = world[:, :2] @ rotation(region)
        return Landmarks(
            pixels=pixels[:LANDMARK_COUNT],
            world=world,
            visibility=sigmoid(raw[:LANDMARK_COUNT, 3]),
            heat=peaks[:LANDMARK_COUNT],
            score=score.item(),
            next_region=region_around(pixels[HIPS], pixels[ABOVE_HEAD]),
        )


def _refine(
    points: NDArray[np.float32], heat: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Moves each point to the centre of the heat around it, if convincing; also gives the peaks."""
    cells = np.floor(points * HEAT_SIDE).astype(np.intp)[:, :, None] + WINDOW
    inside = (cells >= 0) & (cells < HEAT_SIDE)
    safe = cells * inside
    weights = sigmoid(heat[safe[:, 1, :, None], safe[:, 0, None, :], USED[:, None, None]])
    weights *= inside[:, 1, :, None] & inside[:, 0, None, :]
    marginals = np.stack([weights.sum(axis=1), weights.sum(axis=2)], axis=1)
    centres = (marginals * cells).sum(axis=2) / np.maximum(marginals.sum(axis=2), 1e-9)
    peaks = weights.max(axis=(1, 2))
    convincing = (peaks >= 0.5) & inside[:, :, len(WINDOW) // 2].all(axis=1)
    return np.where(convincing[:, None], centres / HEAT_SIDE, points), peaks
