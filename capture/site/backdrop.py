"""Tells whether the camera still sees what it saw, however people and materials come and go."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.site.cloud import Cloud, tolerance
from capture.site.geometry import Array, degrees_between
from capture.sources.frames import Frame

TURNED_DEG = 1.5
"""At 6 m this shifts the floor plan by 16 cm."""
_TILTED_DEG = 3.0
_WIDTH = 212
_CORNERS = 60
_RENEW_S = 20.0


class Backdrop:
    """A thumbnail with its corners, the depth and gravity, as they were. Held in memory only."""

    def __init__(self, frame: Frame, cloud: Cloud, gravity: Array | None) -> None:
        self._gravity = gravity
        self._drift = np.zeros(2)
        self._remember(frame.t, _thumbnail(frame.color), cloud)

    def has_shifted(self, frame: Frame, cloud: Cloud, gravity: Array | None) -> bool:
        if self._gravity is None:
            self._gravity = gravity
        elif gravity is not None and degrees_between(gravity, self._gravity) > _TILTED_DEG:
            return True
        grey = _thumbnail(frame.color)
        if grey.shape != self._grey.shape or cloud.z.shape != self._z.shape:
            self._remember(frame.t, grey, cloud)
            return False
        lens = frame.calibration.color
        limit = math.radians(TURNED_DEG) * lens.fx * _WIDTH / lens.width
        before, after = self._follow_corners(grey)
        steps = after - before
        stayed = np.linalg.norm(steps + self._drift, axis=1) < limit
        if _move_together(before[~stayed], after[~stayed], at_least=2 * int(stayed.sum())):
            return True
        if stayed.sum() < max(4, 0.15 * len(self._corners)) and self._depth_differs(cloud):
            return True
        if frame.t - self._t > _RENEW_S:
            # A mount that sags by degrees must add up to a move.
            if stayed.sum() >= 8 and np.abs(step := np.median(steps[stayed], axis=0)).max() > 0.15:
                self._drift += step
            self._remember(frame.t, grey, cloud)
        return False

    def _remember(self, t: float, grey: NDArray[np.uint8], cloud: Cloud) -> None:
        self._t, self._grey, self._z = t, grey, cloud.z
        corners = cv2.goodFeaturesToTrack(grey, _CORNERS, 0.005, _WIDTH / 16)
        self._corners = np.zeros((0, 1, 2), np.float32) if corners is None else corners

    def _follow_corners(self, grey: NDArray[np.uint8]) -> tuple[Array, Array]:
        """Where the corners that can still be found were, and where they are."""
        if not len(self._corners):
            return np.zeros((0, 2)), np.zeros((0, 2))
        moved, found, error = cv2.calcOpticalFlowPyrLK(
            self._grey, grey, self._corners, self._corners.copy(), winSize=(11, 11), maxLevel=3
        )
        good = (found[:, 0] == 1) & (error[:, 0] < 12)
        return self._corners[good, 0].astype(np.float64), moved[good, 0].astype(np.float64)

    def _depth_differs(self, cloud: Cloud) -> bool:
        both = (self._z > 0) & (cloud.z > 0)
        changed = both & (np.abs(cloud.z - self._z) > tolerance(self._z))
        return bool(changed.sum() > 0.25 * max(both.sum(), both.size / 4))


def _thumbnail(color: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Grey, and of even brightness, so that a change of exposure changes little."""
    size = _WIDTH, max(1, round(_WIDTH * color.shape[0] / color.shape[1]))
    double = cv2.resize(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), (2 * size[0], 2 * size[1]))
    grey = cv2.resize(double, size, interpolation=cv2.INTER_AREA)
    gain = 128 / max(float(np.median(grey[::4, ::4])), 32.0)
    return np.asarray(cv2.convertScaleAbs(grey, alpha=gain), np.uint8)


def _move_together(before: Array, after: Array, at_least: int) -> bool:
    """Whether corners from all across the image make one rigid move, as no crew's would."""
    at_least = max(8, at_least)
    if len(before) < at_least:
        return False
    _, inliers = cv2.estimateAffine2D(before, after, ransacReprojThreshold=1.5)
    agreeing = before[inliers[:, 0] == 1]
    return len(agreeing) >= at_least and bool(np.ptp(agreeing[:, 0]) > 0.45 * _WIDTH)
