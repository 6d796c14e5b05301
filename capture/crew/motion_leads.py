"""Places in the colour image where something has appeared. Serves when there is no depth."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.crew.leads import Lead
from capture.pose.landmarks import Region
from capture.site.geometry import Array
from capture.skeleton import BONES

_WIDTH = 128
_CHANGE = 22
"""Levels of 255 by which a colour must change. Less finds fainter people, and more shadows."""
_BACKGROUND_S = 8.0
_LEAST_SHARE = 0.003


class MotionLeads:
    def __init__(self) -> None:
        self._background: NDArray[np.float32] | None = None
        self._before = np.zeros((0, 0, 3), np.float32)
        self._t = 0.0
        self.stirring = False
        """Something moved that is no known worker."""

    def find(self, t: float, image: NDArray[np.uint8], skeletons: Sequence[Array]) -> list[Lead]:
        """`skeletons` holds the `[13, 2]` pixels of each known worker."""
        shrink = max(image.shape[:2]) / _WIDTH
        size = max(1, round(image.shape[1] / shrink)), max(1, round(image.shape[0] / shrink))
        double = cv2.resize(image, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
        small = cv2.resize(double, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        if self._background is None or self._background.shape != small.shape:
            self._background, self._before = small.copy(), small
        free = np.ones(small.shape[:2], np.uint8)
        for pixels in skeletons:
            _cover(free, pixels / shrink)
        foreground = _differs(small, self._background) & free
        moving = _differs(small, self._before) & free
        rate = min(1.0, (t - self._t) / _BACKGROUND_S)
        cv2.accumulateWeighted(small, self._background, rate, free)
        self._before, self._t = small, t
        self.stirring = bool(moving.mean() > _LEAST_SHARE / 3)

        solid = cv2.morphologyEx(foreground, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        solid = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, np.ones((7, 3), np.uint8))
        _, _, boxes, centres = cv2.connectedComponentsWithStats(solid)
        leads = []
        for (x, y, width, height, area), centre in zip(boxes[1:], centres[1:], strict=True):
            if area < _LEAST_SHARE * solid.size or area > solid.size / 2 or height < 8:
                continue
            # Feet below the image put the hips lower than the middle of what is seen.
            span = max(height, 2.6 * width) if y + height >= size[1] else max(height, width)
            span = min(span, 2 * height)
            region = Region(centre[0] * shrink, (y + span / 2) * shrink, 1.35 * span * shrink)
            stirring = moving[y : y + height, x : x + width].sum() > 0.03 * area
            leads.append(Lead(region, None, bool(stirring), float(area)))
        return leads


def _differs(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.uint8]:
    # Taking out the mean change keeps automatic exposure from looking like motion.
    change = first - second
    red, green, blue = cv2.split(np.abs(change - np.median(change[::4, ::4, 1])))
    return (np.maximum(np.maximum(red, green), blue) > _CHANGE).astype(np.uint8)


def _cover(free: NDArray[np.uint8], pixels: Array) -> None:
    points = pixels.clip(-1000, 1000).astype(np.int32)
    trunk = np.linalg.norm(pixels[1] + pixels[2] - pixels[7] - pixels[8]) / 2
    lines = list(points[np.array([*BONES, (0, 1), (0, 2), (1, 8)])])
    cv2.polylines(free, lines, False, 0, int(min(max(2, 0.65 * trunk), 200)))
