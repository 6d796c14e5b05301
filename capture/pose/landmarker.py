"""BlazePose's landmark network, on one region."""

import math

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from capture.networks.litert import LiteRTNetwork, sigmoid
from capture.pose.landmarks import LANDMARK_COUNT, Landmarks, Region
from capture.pose.regions import crop, region_around, rotation, to_image

SIDE = 256
HEAT_SIDE = 64
OUTPUT_LANDMARKS = 39
# Two extra landmarks give the next region.
HIPS, ABOVE_HEAD = 33, 34
USED = ABOVE_HEAD + 1
# Heat counts this many cells to each side of a point.
REACH = 3


class Landmarker:
    def __init__(self, content: bytes) -> None:
        count = OUTPUT_LANDMARKS
        self._network = LiteRTNetwork(content, (count * 5, 1, HEAT_SIDE**2 * count, count * 3))

    def estimate(self, image: NDArray[np.uint8], region: Region) -> Landmarks:
        seen = crop(image, region, SIDE, cv2.BORDER_REPLICATE)
        raw, score, heat, metric = self._network.run(seen, lowest=0)
        raw = raw.reshape(OUTPUT_LANDMARKS, 5)[:USED]
        pixels = np.empty((USED, 3), np.float32)
        points, peaks = raw[:, :2] / np.float32(SIDE), np.zeros(USED, np.float32)
        _refine(points, heat[0], peaks)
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


@njit(cache=True, nogil=True)
def _refine(
    points: NDArray[np.float32], heat: NDArray[np.float32], peaks: NDArray[np.float32]
) -> None:
    """Moves each point to the centre of the heat around it, if its peak is convincing."""
    for point in range(len(points)):
        x, y = math.floor(points[point, 0] * HEAT_SIDE), math.floor(points[point, 1] * HEAT_SIDE)
        mass = across = down = 0.0
        for row in range(y - REACH, y + REACH + 1):
            for column in range(x - REACH, x + REACH + 1):
                if 0 <= row < HEAT_SIDE and 0 <= column < HEAT_SIDE:
                    weight = 1 / (1 + math.exp(-heat[row, column, point]))
                    mass, across, down = (
                        mass + weight,
                        across + weight * column,
                        down + weight * row,
                    )
                    if weight > peaks[point]:
                        peaks[point] = weight
        if peaks[point] >= 0.5 and 0 <= x < HEAT_SIDE and 0 <= y < HEAT_SIDE:
            points[point, 0], points[point, 1] = across / mass / HEAT_SIDE, down / mass / HEAT_SIDE
