"""Optical flow at the hands, which shows fine work that is lost in the skeleton's jitter."""

import math
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.crew import Sighting
from capture.evidence.names import HAND_MOTION
from capture.site.geometry import median
from capture.skeleton import joints as body
from capture.sources.frames import Frame

Floats = NDArray[np.float32]

_PIXELS_PER_M, _WINDOW_PX = 80, 144
_BASELINE_S = (0.075, 0.55)
"""The two frames that are compared lie this far apart."""
_HALF_SPEED = 0.15
"""The speed, in metres a second, that scores a half."""
_WRISTS, _ELBOWS = [body.LEFT_WRIST, body.RIGHT_WRIST], [body.LEFT_ELBOW, body.RIGHT_ELBOW]
_TRUNK = [body.LEFT_SHOULDER, body.RIGHT_SHOULDER, body.LEFT_HIP, body.RIGHT_HIP]
_BONES = np.array(body.BONES).T
_GRID = np.mgrid[-1:1:3j, -1:1:3j].reshape(2, -1).T
_BORDER = _WINDOW_PX / 2 * (1 + 0.85 * np.delete(_GRID, 4, axis=0))


class HandMotionReader:
    names = (HAND_MOTION,)

    def __init__(self) -> None:
        self._recent: deque[Frame] = deque()
        self._scores: dict[int, float] = {}
        self._scored_at = -math.inf

    def read(self, frame: Frame, sightings: Sequence[Sighting]) -> Floats:
        """`[len(sightings), 1]`, NaN where no hand is seen or frames come too seldom."""
        recent, (least_s, most_s) = self._recent, _BASELINE_S
        recent.append(frame)
        while len(recent) > 1 and frame.t - recent[1].t >= least_s:
            recent.popleft()
        if sightings and frame.t - self._scored_at >= least_s:
            self._scored_at, self._scores = frame.t, {}
            if least_s <= frame.t - recent[0].t <= most_s:
                present = (seen for seen in sightings if seen.t == frame.t)
                self._scores = {seen.worker: _score(recent[0], frame, seen) for seen in present}
        scores = [self._scores.get(seen.worker, np.nan) for seen in sightings]
        return np.array(scores, np.float32).reshape(-1, 1)


def _score(earlier: Frame, frame: Frame, seen: Sighting) -> float:
    shown = seen.confidence[_WRISTS] >= body.SEEN_CONFIDENCE
    if not shown.any() or not np.isfinite(seen.pixels).all():
        return np.nan
    # Bones that point at the camera look short, so the scale comes from those that look longest.
    lengths = [
        np.linalg.norm(x[_BONES[0]] - x[_BONES[1]], axis=1) for x in (seen.pixels, seen.joints)
    ]
    zoom = _PIXELS_PER_M / max(float(np.sort(lengths[0] / (lengths[1] + 1e-3))[-3]), 1.0)
    centre = seen.pixels[_TRUNK + _WRISTS].mean(axis=0)
    left, top = centre - _WINDOW_PX / 2 / zoom
    to_picture = np.array([[1 / zoom, 0, left], [0, 1 / zoom, top], [0, 0, 1]])
    now, before = (one.pyramid.window(to_picture, (_WINDOW_PX,) * 2) for one in (frame, earlier))
    pixels = (seen.pixels - centre) * zoom + _WINDOW_PX / 2
    hands = (1.2 * pixels[_WRISTS] - 0.2 * pixels[_ELBOWS])[shown]
    at_hands = (hands[:, None] + 0.06 * _PIXELS_PER_M * _GRID).reshape(-1, 2)
    points = np.vstack([_BORDER, pixels[_TRUNK], at_hands]).astype(np.float32)
    matched, found, _ = cv2.calcOpticalFlowPyrLK(
        now, before, points, points.copy(), winSize=(9, 9), maxLevel=2
    )
    flow = np.where(found, matched - points, 0.0)
    scene, trunk, flow = (
        flow[: len(_BORDER)],
        flow[len(_BORDER) : -len(at_hands)],
        flow[-len(at_hands) :],
    )
    # A point beside a hand moves with the scene or the trunk. Only what neither explains counts.
    own = np.minimum(*(np.hypot(*(flow - median(x)).T) for x in (scene, trunk)))
    speed = np.sort(own)[-3] / _PIXELS_PER_M / (frame.t - earlier.t)
    return float(speed / (speed + _HALF_SPEED))
