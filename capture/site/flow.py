"""Optical flow on small grey copies of the frames."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.site.geometry import Array, cross
from capture.sources.frames import Frame
from capture.sources.pyramid import Grey

THUMBNAIL_PX = 480
"""Across the longer side. More follows smaller people, and costs more on every frame."""
_WINDOW_PX = 13
_LARGEST_ERROR = 14
"""Grey levels by which a window may differ, on average, from where it is found again."""
_LIGHTING_PX = 45
_LOGARITHMS = np.round(106 * np.log1p(np.arange(256) / 25.5)).astype(np.uint8)


@dataclass(frozen=True, slots=True)
class Thumbnail:
    grey: Grey
    scale: float
    """The picture's pixels to one of these."""

    @staticmethod
    def of(frame: Frame) -> "Thumbnail":
        scale = max(1.0, max(frame.color.shape[:2]) / THUMBNAIL_PX)
        height, width = (max(1, round(side / scale)) for side in frame.color.shape[:2])
        return Thumbnail(resized(frame.pyramid.level(scale)[0], width, height), scale)

    def window(self, box: Array) -> tuple[slice, slice]:
        """Return the rows and columns that a box in the picture's pixels covers here."""
        left, top, right, bottom = (max(0, round(edge / self.scale)) for edge in box.tolist())
        return slice(top, bottom + 1), slice(left, right + 1)


def shrunk(image: NDArray[np.uint8], scale: float) -> NDArray[np.uint8]:
    size = [max(1, round(side / scale)) for side in image.shape[1::-1]]
    return resized(image, size[0], size[1])


def resized(image: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    """Averages as `INTER_AREA` does, which is quick only for a factor of two."""
    if image.shape[1] < 2 * width:
        return np.asarray(cv2.resize(image, (width, height)), np.uint8)
    double = cv2.resize(image, (2 * width, 2 * height))
    return np.asarray(cv2.resize(double, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def evenly_lit(grey: Grey) -> Grey:
    """Return the local contrast, which a cloud or a change of exposure leaves as it was.

    Optical flow would take such a change for motion.
    """
    logarithm = cv2.LUT(grey, _LOGARITHMS)
    surroundings = cv2.blur(logarithm, (_LIGHTING_PX, _LIGHTING_PX))
    return np.asarray(cv2.addWeighted(logarithm, 1, surroundings, -1, 128), np.uint8)


def find_corners(grey: Grey, count: int, spacing: float, allowed: Grey | None = None) -> Array:
    """Return `[N, 2]`: the strongest corners, in pixels, where `allowed` is not zero."""
    corners = cv2.goodFeaturesToTrack(grey, count, 0.003, spacing, mask=allowed, blockSize=5)
    return np.zeros((0, 2)) if corners is None else corners.reshape(-1, 2).astype(np.float64)


def follow_points(
    before: Grey, after: Grey, points: Array, expected: Array, levels: int = 3
) -> tuple[Array, NDArray[np.bool_]]:
    """Return where each of `[N, 2]` points went, sought from `expected`, and if it was found."""
    if not len(points) or before.shape != after.shape:
        return expected, np.zeros(len(points), np.bool_)
    moved, found, error = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        points.astype(np.float32),
        expected.astype(np.float32),
        winSize=(_WINDOW_PX, _WINDOW_PX),
        maxLevel=levels,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return moved.astype(np.float64), (found.ravel() == 1) & (error.ravel() < _LARGEST_ERROR)


def warped(homography: Array, points: Array) -> Array:
    """Apply a `[3, 3]` homography to `[..., 2]` points."""
    lifted = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(lifted[..., :2] / lifted[..., 2:])


def rescaled(homography: Array, across: float, down: float) -> Array:
    """Return the same homography for coordinates that are multiplied by these factors."""
    factors = np.array([across, down, 1.0])
    return np.asarray(homography * factors[:, None] / factors)


def inverse(homography: Array) -> Array:
    """Return the inverse up to scale. Unlike NumPy's, it passes NaN on and never raises."""
    first, second, third = homography.T
    return np.array([cross(second, third), cross(third, first), cross(first, second)])
