"""A steady distance for a worker on whom there is no depth.

Distance by apparent size jitters, and shifts by a fifth when someone bends or turns, which would
pass for walking. Optical flow measures the change of size independently, with other faults. So the
distance changes only as far as the two agree.
"""

import math

import numpy as np

from capture.crew.detection.boxes import camera_flow
from capture.site.geometry import Array, project, unproject
from capture.sources.frames import Intrinsics

_SMOOTHING_S = 0.4
_FLOW_SLACK = 2.0
"""Flow sees less growth than there is, since some of its points lie on the background."""
_CREEP_M_PER_S, _CREEP_PER_M = 0.03, 0.25
"""The distance also creeps towards that by size: too slowly for a walk, or hidden within one."""


class Odometer:
    def __init__(self, t: float) -> None:
        self.hips = np.zeros(3)
        """Where they were last placed, in this frame's camera coordinates."""
        self._t = self._placed_at = t
        self._log_by_size: float | None = None
        self._flow_rate: float | None = None
        """The growth of the distance's logarithm in a second, by optical flow."""
        self._was_posed = False
        self._best_view = 0

    def predict(self, t: float, lens: Intrinsics, step: Array | None, growth: float | None) -> None:
        """`growth` is the zoom of the worker's image that is not the camera's, if it is known."""
        elapsed, self._t = t - self._t, t
        if growth is None:
            self._flow_rate = None
        else:
            rate = self._flow_rate or 0.0
            self._flow_rate = rate + _gain(elapsed) * (-math.log(growth) / elapsed - rate)
        if self._log_by_size is not None and step is not None:
            pixel = project(self.hips, lens)
            shift, zoom = camera_flow(step, pixel)
            self.hips = unproject(pixel + shift, lens) * self.hips[2] / zoom
            self._log_by_size -= math.log(zoom)

    def advance(self, measured: Array, *, posed: bool, sharp: bool, measured_range: bool) -> Array:
        """Return how far the hips have travelled since the last call, in camera coordinates."""
        elapsed, self._placed_at = self._t - self._placed_at, self._t
        before, distance = self.hips, max(float(measured[2]), 0.3)
        ray, switched, self._was_posed = measured / distance, posed != self._was_posed, posed
        # A pose tells the distance far better than a box, and a sharp one than a blurred one.
        view = posed + (posed and sharp)
        better, self._best_view = view > self._best_view, max(view, self._best_view)
        if self._log_by_size is None or better:
            self.hips, self._log_by_size = ray * distance, math.log(distance)
            return np.zeros(3)
        by_size = _gain(elapsed) * (math.log(distance) - self._log_by_size)
        self._log_by_size += by_size
        if self._flow_rate is not None:
            by_flow = _FLOW_SLACK * self._flow_rate * elapsed
            by_size = sorted((0.0, by_size, by_flow))[1]
        distance = before[2] * math.exp(by_size)
        walked = math.dist((ray * distance)[::2], before[::2])
        creep = _CREEP_M_PER_S * elapsed + _CREEP_PER_M * walked
        distance += min(max(math.exp(self._log_by_size) - distance, -creep), creep)
        self.hips = measured if measured_range else ray * distance
        # A box and a pose put the hips in different places, and the difference is no travel.
        return np.zeros(3) if switched and elapsed < _SMOOTHING_S else self.hips - before


def _gain(elapsed_s: float) -> float:
    return 1 - math.exp(-elapsed_s / _SMOOTHING_S)
