"""One worker's skeleton from sighting to sighting, in camera coordinates."""

import numpy as np

from capture.crew import fit
from capture.crew.body import FLESH_M, TRUNK, Body
from capture.crew.sides import Sides
from capture.site.geometry import Array
from capture.skeleton import JOINT_COUNT

_OTHER_SIDE = [0, 1, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14]
"""For each of the fit's edges, the same one on the other side."""
_STRETCH = np.array(
    [1.05, 0.95, 1, 1, 1.1, 1.1, 1.05, 1.05, 1.1, 1.1, 1.08, 1.08, 1, 1, 1.05, 1.05]
)
"""The network draws limbs short for the trunk that it gives them."""
_MEMORY_S = 0.4
"""After a longer gap the last skeleton says nothing about the next."""
_MOMENTUM = 0.45
"""The share of a joint's last step that it is expected to repeat."""


class Figure:
    def __init__(self) -> None:
        self.t = -np.inf
        self.joints = np.zeros((JOINT_COUNT, 3))
        self.confidence = np.zeros(JOINT_COUNT)
        self.scale = 1.0
        self._swing = np.zeros((JOINT_COUNT, 3))
        self._lengths = np.zeros(len(fit.EDGES))
        self._count = 0
        self._sides = Sides()

    def update(self, t: float, body: Body, velocity: Array) -> None:
        """`velocity` is the trunk's, up to the last sighting."""
        elapsed, self.t = t - self.t, t
        self._count += 1
        gain = max(1 / self._count, 0.02)
        self.scale += gain * (body.scale - self.scale)
        before = past = self.joints
        past_weight = 0.0
        if elapsed < _MEMORY_S:
            past_weight = min(1.5, (1 / 15 / elapsed) ** 0.7)
            before = before + velocity * elapsed
            if body.support is None:
                before += body.centre - before[TRUNK].sum(axis=0) / 4
            past = before + _MOMENTUM * self._swing * min(elapsed, 0.1)
        body = self._sides.correct(body, past if past_weight else None, elapsed, velocity)

        bones = _edges(body.shape)
        drawn = _norms(bones)
        lengths = drawn * self.scale * _STRETCH
        if self._count > 1:
            lengths += 0.7 * (_norms(_edges(self.joints)) - lengths)
        self._lengths += gain * ((lengths + lengths[_OTHER_SIDE]) / 2 - self._lengths)
        bones *= (self._lengths / drawn)[:, None]
        self.joints = fit.fit_skeleton(
            body.joints,
            body.visibility,
            body.heat,
            body.surface_z,
            bones,
            self._lengths,
            past,
            past_weight,
            fit.TRUST,
        )
        self._swing = (self.joints - before) / elapsed * (past_weight > 0)
        self.confidence = self._confidence(body)

    def _confidence(self, body: Body) -> Array:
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
    return joints[fit.EDGES[:, 0]] - joints[fit.EDGES[:, 1]]


def _norms(vectors: Array) -> Array:
    return np.sqrt((vectors * vectors).sum(axis=1)) + 1e-9
