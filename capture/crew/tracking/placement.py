"""Puts one worker's joints into the site frame, whatever the camera does."""

import math

import numpy as np

from capture.crew.detection.lifting import TRUNK
from capture.crew.tracking.worker import Worker
from capture.site.geometry import Array, transform
from capture.site.viewpoint import Viewpoint
from capture.skeleton.joints import (
    JOINT_COUNT,
    LEFT_ANKLE,
    LEFT_HIP,
    LEFT_KNEE,
    RIGHT_HIP,
    SEEN_CONFIDENCE,
)

HIPS = [LEFT_HIP, RIGHT_HIP]
_ANKLE_M, _KNEE_M = 0.08, 0.06
"""Their height when they rest on the floor."""
_STANDING_HIPS_M = 0.9
"""Until the legs have been seen, a worker is taken to be standing."""
_HIPS_BELOW_CENTRE_M = 0.2
_CREEP_M_PER_S = 0.03
"""A better idea of up shifts the whole plan. That is let in too slowly to pass for walking."""


class Placement:
    def __init__(self) -> None:
        self.ranged = False
        """Depth has given this worker's distance at some time."""
        self._spot: Array | None = None
        self._hips_m = _STANDING_HIPS_M
        self._t = -math.inf

    def place(self, worker: Worker, view: Viewpoint) -> Array:
        """Return `[13, 3]` joints. Without a pose they are NaN, but for the hips."""
        to_site = view.frame_to_site
        turn, elapsed, self._t = to_site[:3, :3], worker.t - self._t, worker.t
        if worker.posed:
            joints = worker.skeleton.joints
            if not worker.ranged and self.ranged:
                joints = joints - joints[TRUNK].sum(axis=0) / 4 + worker.centre
        else:
            joints = np.full((JOINT_COUNT, 3), np.nan)
            joints[HIPS] = worker.centre - _HIPS_BELOW_CENTRE_M * turn[1]
        self.ranged |= worker.ranged
        hips = joints[HIPS].sum(axis=0) / 2
        if self.ranged and view.camera_to_site is not None:
            self._spot = None
            return transform(to_site, joints)

        travel = worker.odometer.advance(
            hips, posed=worker.posed, sharp=worker.sharp, measured_range=worker.ranged
        )
        seen_at = turn @ worker.odometer.hips
        spot = seen_at if self._spot is None else self._spot + turn @ travel
        lag = seen_at - spot
        spot = spot + lag * min(1.0, _CREEP_M_PER_S * elapsed / (math.hypot(*lag[::2]) + 1e-9))
        self._spot, shape = spot, (joints - hips) @ turn.T
        if worker.posed:
            self._stand(shape, worker.skeleton.confidence, elapsed)
        return np.asarray(shape + np.array([spot[0], self._hips_m, spot[2]]))

    def _stand(self, shape: Array, confidence: Array, elapsed: float) -> None:
        """Without a measured floor, the feet say how high the hips are."""
        ankles, knees = shape[LEFT_ANKLE:, 1], shape[LEFT_KNEE:LEFT_ANKLE, 1]
        if confidence[LEFT_ANKLE:].max() >= SEEN_CONFIDENCE:
            height, smoothing_s = max(_ANKLE_M - ankles.min(), _KNEE_M - knees.min()), 0.1
        elif confidence[LEFT_KNEE:LEFT_ANKLE].min() >= 0.85:
            height, smoothing_s = _ANKLE_M - min(ankles.min(), knees.min()), 0.5
        else:
            return
        self._hips_m += (height - self._hips_m) * (1 - math.exp(-elapsed / smoothing_s))
