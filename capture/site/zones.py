"""Which zone a worker is in: on the floor plan by the hips, or on the picture by the feet."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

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
_THRESHOLDS = (-2, -1, 0, 1, np.inf)
"""The insets at which a decision can change. The last one sets NaN apart."""

Floats = NDArray[np.floating]
_Spots = dict[str, Floats]
"""`[T, 2]` places on the "floor" and on the "picture", NaN where they are not known."""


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
        return self._follow_names(_spots_of_one(joints, feet))[0] if self._named else None

    def excludes(self, joints: Floats, already: bool = False, feet: Floats | None = None) -> bool:
        """Whether the worker is in an exclusion zone, or near one after being in it `already`."""
        return (
            bool(self._excluded) and self._follow_exclusion(_spots_of_one(joints, feet), already)[0]
        )

    def follow(
        self, joints: Floats, feet: Floats | None = None
    ) -> tuple[list[str | None], list[bool]]:
        """Both of those for each of `T` sightings."""
        spots = _spots(joints, feet)
        return self._follow_names(spots), self._follow_exclusion(spots, False)

    def _follow_names(self, spots: _Spots) -> list[str | None]:
        names: list[str | None] = []
        for insets, is_placed, count in _runs(self._named, spots):
            if is_placed:
                self._move_to([(o.zone.name, i) for o, i in zip(self._named, insets, strict=True)])
            names += [self._zone] * count
        return names

    def _move_to(self, insets: list[tuple[str, float]]) -> None:
        margin, self._margin = self._margin, 1
        firmly = [n for n, inset in insets if inset >= (-margin if n == self._zone else margin)]
        # Stepping from a zone straight into its neighbour must not pass through no zone.
        barely = [name for name, inset in insets if inset >= 0 and self._zone is not None]
        self._zone = next(iter(firmly + barely), None)

    def _follow_exclusion(self, spots: _Spots, already: bool) -> list[bool]:
        def holds(outline: _Outline, inset: float) -> bool:
            if not np.isnan(inset):
                return inset >= -2 * already
            # A sighting without any joint does not show that the worker has come out. One without
            # a place in the picture, as after a cut, could be anywhere.
            return already or outline.zone.on == "picture"

        excluded: list[bool] = []
        for insets, _, count in _runs(self._excluded, spots):
            already = any(map(holds, self._excluded, insets))
            excluded += [already] * count
        return excluded


class _Outline:
    def __init__(self, zone: Zone) -> None:
        self.zone = zone
        self._corners = np.array(zone.polygon, np.float32)
        self.rank = zone.on != "picture", cv2.contourArea(self._corners)

    def insets(self, spots: _Spots) -> Floats:
        """Return how far inside each spot is, in units of the hysteresis. NaN if unknown."""
        places = spots[self.zone.on]
        insets = np.full(len(places), np.nan)
        known = ~np.isnan(places[:, 0])
        insets[known] = self._distances(places[known])
        if self.zone.on == "picture":
            from_middle = np.abs(places - 0.5).max(axis=1)
            if (at_edge := np.abs(from_middle - 0.5) < _PICTURE_EDGE).any():
                inside = places[at_edge].clip(_PICTURE_EDGE, 1 - _PICTURE_EDGE)
                insets[at_edge] = np.maximum(insets[at_edge], self._distances(inside))
        return np.asarray(insets / HYSTERESIS[self.zone.on])

    def _distances(self, places: Floats) -> list[float]:
        return [cv2.pointPolygonTest(self._corners, place, True) for place in places.tolist()]


def _runs(outlines: Sequence[_Outline], spots: _Spots) -> Iterator[tuple[list[float], bool, int]]:
    """Group the sightings in a row that are decided alike.

    Yields the first one's insets, whether it has any place, and how many they are.
    """
    is_placed = ~(np.isnan(spots["floor"][:, 0]) & np.isnan(spots["picture"][:, 0]))
    insets = np.column_stack([*(outline.insets(spots) for outline in outlines), is_placed])
    classes = np.searchsorted(_THRESHOLDS, insets, "right")
    firsts = np.flatnonzero(np.diff(classes, axis=0, prepend=-1).any(axis=1)).tolist()
    for first, stop in pairwise([*firsts, len(insets)]):
        yield insets[first, :-1].tolist(), bool(is_placed[first]), stop - first


def _spots_of_one(joints: Floats, feet: Floats | None) -> _Spots:
    return _spots(joints[None], None if feet is None else feet[None])


def _spots(joints: Floats, feet: Floats | None) -> _Spots:
    """On the floor, the spot is under the hips, or else under the middle of the known joints."""
    middles = (joints[:, LEFT_HIP] + joints[:, RIGHT_HIP]) / 2
    if (hipless := ~np.isfinite(middles).all(axis=1)).any():
        known = np.isfinite(rest := joints[hipless]).all(axis=2, keepdims=True)
        with np.errstate(invalid="ignore"):
            middles[hipless] = rest.sum(axis=1, where=known) / known.sum(axis=1)
    picture = np.full((len(joints), 2), np.nan) if feet is None else feet.astype(np.float64)
    return {"floor": middles[:, ::2], "picture": picture}
