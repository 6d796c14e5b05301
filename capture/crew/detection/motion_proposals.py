"""Places in the colour image where something has appeared. Serves when there is no depth."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.proposals import Proposal
from capture.pose.landmarks import Region
from capture.site.geometry import Array
from capture.skeleton.joints import BONES

_WIDTH = 128
_CHANGE = 22
"""Levels of 255 by which a colour must change. Less finds fainter people, and more shadows."""
_BACKGROUND_S = 8.0
_LEAST_SHARE = 0.003


class MotionLeads:
    def __init__(self) -> None:
        self._background: NDArray[np.float32] | None = None
        self._before = np.zeros((0, 0, 3), np.float32)
        self._foreground = np.zeros((1, 1), np.uint8)
        self._shrink = 1.0
        self._t = 0.0
        self.stirring = False
        """Something moved that is no known worker."""

    def find(
        self, t: float, image: NDArray[np.uint8], skeletons: Sequence[Array]
    ) -> list[Proposal]:
        """`skeletons` holds the `[13, 2]` pixels of each known worker."""
        shrink = max(image.shape[:2]) / _WIDTH
        size = max(1, round(image.shape[1] / shrink)), max(1, round(image.shape[0] / shrink))
        double = cv2.resize(image, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
        small = cv2.resize(double, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        if self._background is None or self._background.shape != small.shape:
            self._background, self._before = small.copy(), small
        free = np.ones(small.shape[:2], np.uint8)
        for pixels in skeletons:
            draw_silhouette(free, pixels / shrink, (0,), girth=0.65)
        self._foreground, self._shrink = _differs(small, self._background), shrink
        foreground = self._foreground & free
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
            leads.append(Proposal(region, None, bool(stirring), float(area)))
        return leads

    def is_foreground(self, pixels: Array) -> bool:
        """Whether a body at these `[13, 2]` pixels covers something that was not there before."""
        rows, columns = self._foreground.shape
        x, y = (pixels[:9] / self._shrink).astype(np.intp).clip(0, (columns - 1, rows - 1)).T
        return bool(self._foreground[y, x].mean() > 0.4)


def sweep(width: int, height: int) -> list[Region]:
    """Tiles of falling size, one of which roughly frames anybody who stands in the image."""
    tiles = []
    for share in (1.3, 0.85, 0.55):
        size = share * min(width, height)
        columns, rows = math.ceil(width / (0.3 * size)), max(1, round(height / (0.4 * size)) - 1)
        tiles += [
            Region((column + 0.5) * width / columns, (row + 1) * height / (rows + 1), size)
            for row in range(rows)
            for column in range(columns)
        ]
    return tiles


def _differs(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.uint8]:
    # Taking out the mean change keeps automatic exposure from looking like motion.
    change = first - second
    red, green, blue = cv2.split(np.abs(change - np.median(change[::4, ::4, 1])))
    return (np.maximum(np.maximum(red, green), blue) > _CHANGE).astype(np.uint8)


def draw_silhouette(
    image: NDArray[np.uint8], pixels: Array, color: Sequence[float], girth: float
) -> None:
    """Covers a skeleton with strokes `girth` times as wide as its trunk is long."""
    points = pixels.clip(-1000, 1000).astype(np.int32)
    trunk = np.linalg.norm(pixels[1] + pixels[2] - pixels[7] - pixels[8]) / 2
    lines = list(points[np.array([*BONES, (0, 1), (0, 2), (1, 8), (2, 7)])])
    cv2.polylines(image, lines, False, color, int(min(max(2, girth * trunk), 200)))
