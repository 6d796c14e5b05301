"""Which zone a worker is in: on the floor plan by the hips, or on the picture by the feet."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.settings import Zone
from capture.skeleton.joints import LEFT_HIP, RIGHT_HIP

HYSTERESIS = {"floor": 0.15, "picture": 0.015}
"""How far past a border a worker must be to change zone: in metres, or as a share of the picture.

Less makes more short segments.
"""
_PICTURE_EDGE = 0.04
"""Feet that the picture's edge cuts off count as this far inside it, where zones can be drawn."""
_BLOCK = 4096

Floats = NDArray[np.floating]
_Spots = dict[str, tuple[float, float]]
"""Where a worker is on the "floor" and on the "picture", as far as that is known."""


def feet_of(boxes: Floats) -> NDArray[np.float32]:
    """Return `[..., 2]`, the middle of the bottom edge of each of `[..., 4]` boxes."""
    return np.stack([(boxes[..., 0] + boxes[..., 2]) / 2, boxes[..., 3]], -1).astype(np.float32)


class ZoneFollower:
    """Follows one worker, by `[13, 3]` joints in the site frame and `[2]` feet in the picture."""

    def __init__(self, zones: Sequence[Zone]) -> None:
        # Smallest first, so that a bench drawn inside a bay wins over the bay.
        outlines = sorted(map(_Outline, zones), key=lambda outline: outline.rank)
        self._named = [outline for outline in outlines if not outline.zone.exclude]
        self._excluded = [outline for outline in outlines if outline.zone.exclude]
        self._zone: str | None = None
        self._margin = 0

    def update(self, joints: Floats, feet: Floats | None = None) -> str | None:
        return self._move_to(_spots_of_one(joints, feet)) if self._named else None

    def excludes(self, joints: Floats, already: bool = False, feet: Floats | None = None) -> bool:
        """Whether the worker is in an exclusion zone, or near one after being in it `already`."""
        return bool(self._excluded) and self._excludes(_spots_of_one(joints, feet), already)

    def follow(
        self, joints: Floats, feet: Floats | None = None
    ) -> tuple[list[str | None], list[bool]]:
        """Both of those for each of `T` sightings."""
        zones, excluded = [], [False]
        for start in range(0, len(joints), _BLOCK):
            rows = slice(start, start + _BLOCK)
            for spots in _spots(joints[rows], None if feet is None else feet[rows]):
                zones.append(self._move_to(spots))
                excluded.append(self._excludes(spots, excluded[-1]))
        return zones, excluded[1:]

    def _move_to(self, spots: _Spots) -> str | None:
        if not spots:
            return self._zone
        insets = [(outline.zone.name, outline.inset(spots)) for outline in self._named]
        margin, self._margin = self._margin, 1
        firmly = [n for n, inset in insets if inset >= (-margin if n == self._zone else margin)]
        # Stepping from a zone straight into its neighbour must not pass through no zone.
        barely = [name for name, inset in insets if inset >= 0 and self._zone is not None]
        self._zone = next(iter(firmly + barely), None)
        return self._zone

    def _excludes(self, spots: _Spots, already: bool) -> bool:
        def holds(outline: _Outline) -> bool:
            if outline.zone.on in spots:
                return outline.inset(spots) >= -2 * already
            # A sighting without any joint does not show that the worker has come out. One without
            # a place in the picture, as after a cut, could be anywhere.
            return already or outline.zone.on == "picture"

        return any(map(holds, self._excluded))


class _Outline:
    def __init__(self, zone: Zone) -> None:
        self.zone = zone
        self._corners = np.array(zone.polygon, np.float32)
        self.rank = zone.on != "picture", cv2.contourArea(self._corners)

    def inset(self, spots: _Spots) -> float:
        """Return how far inside the worker is, in units of the hysteresis. NaN if unknown."""
        on = self.zone.on
        if on not in spots:
            return math.nan
        inset = cv2.pointPolygonTest(self._corners, spots[on], True)
        if on == "picture" and all(abs(part - 0.5) < 0.5 + _PICTURE_EDGE for part in spots[on]):
            x, y = (min(max(part, _PICTURE_EDGE), 1 - _PICTURE_EDGE) for part in spots[on])
            inset = max(inset, cv2.pointPolygonTest(self._corners, (x, y), True))
        return inset / HYSTERESIS[on]


def _spots_of_one(joints: Floats, feet: Floats | None) -> _Spots:
    return _spots(joints[None], None if feet is None else feet[None])[0]


def _spots(joints: Floats, feet: Floats | None) -> list[_Spots]:
    """On the floor, the spot is under the hips, or else under the middle of the known joints."""
    middles = (joints[:, LEFT_HIP] + joints[:, RIGHT_HIP]) / 2
    if (hipless := ~np.isfinite(middles).all(axis=1)).any():
        known = np.isfinite(rest := joints[hipless]).all(axis=2, keepdims=True)
        with np.errstate(invalid="ignore"):
            middles[hipless] = rest.sum(axis=1, where=known) / known.sum(axis=1)
    spots = [{} if math.isnan(x) else {"floor": (x, z)} for x, z in middles[:, ::2].tolist()]
    if feet is not None:
        for each, (x, y) in zip(spots, feet.tolist(), strict=True):
            if not math.isnan(x):
                each["picture"] = x, y
    return spots
