"""Which zone of the floor plan a worker is in."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.settings import Zone
from capture.skeleton.joints import LEFT_HIP, RIGHT_HIP

HYSTERESIS_M = 0.15
"""How far past a border a worker must be to change zone. Less makes more short segments."""
_BLOCK = 4096

Spot = tuple[float, float] | None
"""x and z on the floor, if any joint is known."""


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
        return self._move_to(_spots(joints[None])[0]) if self._named else None

    def excludes(self, joints: NDArray[np.floating], already: bool = False) -> bool:
        """Whether the worker is in an exclusion zone, or near one after being in it `already`."""
        return bool(self._excluded) and self._excludes(_spots(joints[None])[0], already)

    def follow(self, joints: NDArray[np.floating]) -> tuple[list[str | None], list[bool]]:
        """Both of those for each of `[T, 13, 3]` sightings."""
        zones, excluded = [], [False]
        for start in range(0, len(joints), _BLOCK):
            for spot in _spots(joints[start : start + _BLOCK]):
                zones.append(self._move_to(spot))
                excluded.append(self._excludes(spot, excluded[-1]))
        return zones, excluded[1:]

    def _move_to(self, spot: Spot) -> str | None:
        if spot is None:
            return self._zone
        insets = [(name, cv2.pointPolygonTest(edge, spot, True)) for name, edge in self._named]
        margin, self._margin_m = self._margin_m, HYSTERESIS_M
        firmly = [n for n, inset in insets if inset >= (-margin if n == self._zone else margin)]
        # Stepping from a zone straight into its neighbour must not pass through no zone.
        barely = [name for name, inset in insets if inset >= 0 and self._zone is not None]
        self._zone = next(iter(firmly + barely), None)
        return self._zone

    def _excludes(self, spot: Spot, already: bool) -> bool:
        # A sighting without any joint does not show that the worker has come out.
        if spot is None:
            return already
        margin = 2 * HYSTERESIS_M * already
        return any(cv2.pointPolygonTest(edge, spot, True) >= -margin for edge in self._excluded)


def _spots(joints: NDArray[np.floating]) -> list[Spot]:
    """Under the hips, or else under the middle of the joints that are known."""
    middles = (joints[:, LEFT_HIP] + joints[:, RIGHT_HIP]) / 2
    if (hipless := ~np.isfinite(middles).all(axis=1)).any():
        known = np.isfinite(rest := joints[hipless]).all(axis=2, keepdims=True)
        with np.errstate(invalid="ignore"):
            middles[hipless] = rest.sum(axis=1, where=known) / known.sum(axis=1)
    return [None if math.isnan(x) else (x, z) for x, z in middles[:, ::2].tolist()]
