"""Which zone of the floor plan a worker is in."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.settings import Zone
from capture.skeleton import LEFT_HIP, RIGHT_HIP

HYSTERESIS_M = 0.15
"""How far past a border a worker must be to change zone. Less makes more short segments."""


class ZoneFollower:
    """Follows one worker, by the spot under the hips of `[13, 3]` joints in the site frame."""

    def __init__(self, zones: Sequence[Zone]) -> None:
        outlines = [(zone, np.array(zone.polygon, np.float32)) for zone in zones]
        # Smallest first, so that a bench drawn inside a bay wins over the bay.
        outlines.sort(key=lambda pair: cv2.contourArea(pair[1]))
        self._named = [(zone.name, outline) for zone, outline in outlines if not zone.exclude]
        self._excluded = [outline for zone, outline in outlines if zone.exclude]
        self._zone: str | None = None
        self._margin_m = 0.0

    def update(self, joints: NDArray[np.floating]) -> str | None:
        if not self._named or (spot := _spot(joints)) is None:
            return self._zone
        insets = [(name, cv2.pointPolygonTest(edge, spot, True)) for name, edge in self._named]
        margin, self._margin_m = self._margin_m, HYSTERESIS_M
        firmly = [n for n, inset in insets if inset >= (-margin if n == self._zone else margin)]
        # Stepping from a zone straight into its neighbour must not pass through no zone.
        barely = [name for name, inset in insets if inset >= 0 and self._zone is not None]
        self._zone = next(iter(firmly + barely), None)
        return self._zone

    def excludes(self, joints: NDArray[np.floating], margin_m: float = 0.0) -> bool:
        """Whether the worker is in an exclusion zone, or within `margin_m` of one."""
        if not self._excluded or (spot := _spot(joints)) is None:
            return False
        return any(cv2.pointPolygonTest(edge, spot, True) >= -margin_m for edge in self._excluded)


def _spot(joints: NDArray[np.floating]) -> tuple[float, float] | None:
    known = np.isfinite(joints).all(axis=1)
    if not known.any():
        return None
    hips = [LEFT_HIP, RIGHT_HIP]
    x, _, z = joints[hips if known[hips].all() else known].mean(axis=0)
    return float(x), float(z)
