"""One worker's skeleton from sighting to sighting, in camera coordinates."""

import numpy as np

from capture.crew.detection.lifting import FLESH_M, TRUNK, LiftedPose
from capture.crew.tracking import fit
from capture.crew.tracking.sides import Sides
from capture.site.geometry import Array
from capture.skeleton.joints import JOINT_COUNT

_OTHER_SIDE = [0, 1, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14]
"""For each of the fit's edges, the same one on the other side."""
_USUAL_LENGTHS_M = np.array(
    [
        0.33,
        0.2,
        0.49,
        0.49,
        0.27,
        0.27,
        0.4,
        0.4,
        0.245,
        0.245,
        0.385,
        0.385,
        0.55,
        0.55,
        0.245,
        0.245,
    ]
)
"""The fit's edges in a body of the network's size. The network itself draws limbs too short."""
_MEMORY_S = 0.4
"""After a longer gap the last skeleton says nothing about the next."""
_MOMENTUM = 0.45
"""The share of a joint's last step that it is expected to repeat."""


class SkeletonFilter:
    def __init__(self) -> None:
        self.t = -np.inf
        self.joints = np.zeros((JOINT_COUNT, 3))
        self.confidence = np.zeros(JOINT_COUNT)
        self.scale = 1.0
        self._swing = np.zeros((JOINT_COUNT, 3))
        self._lengths = _USUAL_LENGTHS_M.copy()
        self._count = 0
        self._sides = Sides()

    def update(self, t: float, body: LiftedPose, velocity: Array) -> None:
        """`velocity` is the trunk's, up to the last sighting."""
        elapsed, self.t = t - self.t, t
        self._count += 1
        self.scale += (body.scale - self.scale) * max(1 / self._count, 0.02)
        before = past = self.joints
        past_weight = 0.0
        if elapsed < _MEMORY_S:
            past_weight = min(1.5, (1 / 15 / elapsed) ** 0.7)
            before = before + velocity * elapsed
            if body.support is None:
                before += body.centre - before[TRUNK].sum(axis=0) / 4
            past = before + _MOMENTUM * self._swing * min(elapsed, 0.1)
        body = self._sides.correct(body, past if past_weight else None, elapsed)

        lengths = self._lengths * self.scale
        bones = _edges(body.shape)
        bones *= (lengths / _norms(bones))[:, None]
        self.joints = fit.fit_skeleton(
            body.joints,
            body.visibility,
            body.heat,
            body.surface_z,
            bones,
            lengths,
            past,
            past_weight,
        )
        self._swing = (self.joints - before) / elapsed * (past_weight > 0)
        self.confidence = self._confidence(body)
        if body.support is not None:
            self._measure_bones()

    def _measure_bones(self) -> None:
        """Moves the lengths slowly towards those of the bones in plain sight, on both sides."""
        seen = self.confidence[fit.EDGES].min(axis=1) ** 2
        excess = _norms(_edges(self.joints)) / self.scale - self._lengths
        pull = seen * excess + 0.15 * (_USUAL_LENGTHS_M - self._lengths)
        self._lengths += 0.04 * (pull + pull[_OTHER_SIDE])

    def _confidence(self, body: LiftedPose) -> Array:
        """The chance that a joint was really seen, by the network's word and by geometry."""
        behind_self = np.minimum(fit.burial(self.joints) - FLESH_M, 0.2)
        behind_surface = self.joints[:, 2] - FLESH_M - body.surface_z
        behind_surface = np.where(
            np.isnan(behind_surface), behind_self / 2, behind_surface.clip(0, 0.2)
        )
        odds = (
            2.5 * body.visibility + 3.8 * body.heat - 3.0 - 10 * behind_self - 13 * behind_surface
        )
        return np.where(body.visibility > 0, 1 / (1 + np.exp(-1.5 * odds)), 0.0)


def _edges(joints: Array) -> Array:
    return np.asarray(joints[fit.EDGES[:, 0]] - joints[fit.EDGES[:, 1]])


def _norms(vectors: Array) -> Array:
    return np.asarray(np.sqrt((vectors * vectors).sum(axis=1)) + 1e-9)
