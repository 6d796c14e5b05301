"""One worker's skeleton from sighting to sighting, in camera coordinates."""

import numpy as np

from capture.crew import fit
from capture.crew.body import FLESH_M, TRUNK, Body
from capture.site.geometry import Array
from capture.skeleton import JOINT_COUNT, MIRRORED, SEEN_CONFIDENCE

_SWAPPED = list(MIRRORED)
_LEGS_SWAPPED = [*range(9), *MIRRORED[9:]]
_OTHER_SIDE = [0, 1, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14]
"""For each of the fit's edges, the same one on the other side."""
_DISSENT_S = 0.5
"""How long the network may call left right before it is believed."""
_MEMORY_S = 0.4
"""After a longer gap the last skeleton says nothing about the next."""
_HIDDEN_BEYOND_M = 0.1


class Figure:
    def __init__(self) -> None:
        self.t = -np.inf
        self.joints = np.zeros((JOINT_COUNT, 3))
        self.confidence = np.zeros(JOINT_COUNT)
        self.scale = 1.0
        self._lengths = np.zeros(len(fit.EDGES))
        self._count = 0
        self._dissent_s = 0.0

    def update(self, t: float, body: Body, drift: Array) -> None:
        """`drift` is how far the trunk is thought to have moved since the last sighting."""
        elapsed, self.t = t - self.t, t
        self._count += 1
        gain = max(1 / self._count, 0.02)
        self.scale += gain * (body.scale - self.scale)
        past = self.joints + drift
        past_weight = 0.0
        if elapsed < _MEMORY_S:
            past_weight = min(1.5, (1 / 15 / elapsed) ** 0.7)
            body = self._unflipped(body, elapsed)
            if body.support is None:
                past += body.centre - past[TRUNK].sum(axis=0) / 4
        shape = body.shape * self.scale
        lengths = np.linalg.norm(shape[fit.EDGES[:, 0]] - shape[fit.EDGES[:, 1]], axis=1)
        self._lengths += gain * ((lengths + lengths[_OTHER_SIDE]) / 2 - self._lengths)
        self.joints = fit.fit_skeleton(
            body.joints,
            body.visibility,
            body.surface_z,
            shape,
            self._lengths,
            past,
            past_weight,
            fit.TRUST,
        )
        self.confidence = self._confidence(body)

    def _unflipped(self, body: Body, elapsed: float) -> Body:
        """Undoes the network's brief swaps of left and right."""
        before = (self.joints - self.joints[TRUNK].sum(axis=0) / 4)[:, :2]
        now = (body.joints - body.centre)[:, :2]

        def jump(order: list[int] | slice) -> float:
            return float(np.sqrt(((now[order] - before) ** 2).sum(axis=1)).sum())

        straight, swapped, legs = jump(slice(None)), jump(_SWAPPED), jump(_LEGS_SWAPPED)
        if min(swapped, legs) > 0.7 * straight - 0.2 or self._dissent_s > _DISSENT_S:
            self._dissent_s = 0.0
            return body
        self._dissent_s += elapsed
        return body.reordered(_SWAPPED if swapped < legs else _LEGS_SWAPPED)

    def _confidence(self, body: Body) -> Array:
        behind_self = fit.burial(self.joints) - FLESH_M
        behind_surface = self.joints[:, 2] - FLESH_M - body.surface_z
        hidden = np.fmin(behind_self, behind_surface) > _HIDDEN_BEYOND_M
        hidden |= behind_surface > 2 * _HIDDEN_BEYOND_M
        return np.where(hidden, body.visibility * 0.6 * SEEN_CONFIDENCE, body.visibility)
