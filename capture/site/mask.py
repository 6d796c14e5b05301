"""Blanks the part of an image in which someone in an exclusion zone could appear."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.settings import Zone
from capture.site.geometry import Array, project, transform
from capture.sources.frames import Frame, Intrinsics

GREY = 96
_TALLEST_M = 2.6
_ARM_M = 0.5
_NEAREST_M = 0.06


class Masks:
    """Without a site frame to go by, all of an image is masked."""

    def __init__(self, zones: Sequence[Zone]) -> None:
        self._zones = zones
        self._masks: dict[tuple[bytes, Intrinsics], NDArray[np.bool_]] = {}

    def color(self, frame: Frame, camera_to_site: Array | None) -> NDArray[np.uint8]:
        image = np.full_like(frame.color, GREY)
        if camera_to_site is not None:
            shown = ~self._mask(camera_to_site, frame.calibration.color)
            cv2.copyTo(frame.color, shown.view(np.uint8), image)
        return image

    def depth(self, frame: Frame, camera_to_site: Array | None) -> NDArray[np.uint16] | None:
        calibration = frame.calibration.depth
        if frame.depth is None or calibration is None:
            return None
        if camera_to_site is None:
            return np.zeros_like(frame.depth)
        return frame.depth * ~self._mask(
            camera_to_site @ calibration.to_color, calibration.intrinsics
        )

    def _mask(self, to_site: Array, lens: Intrinsics) -> NDArray[np.bool_]:
        key = to_site.tobytes(), lens
        if key not in self._masks:
            self._masks[key] = exclusion_mask(self._zones, to_site, lens)
        return self._masks[key]


def exclusion_mask(
    zones: Sequence[Zone], camera_to_site: Array, lens: Intrinsics
) -> NDArray[np.bool_]:
    """The zones' whole volume and an arm's length round it, so that nobody need be found first."""
    mask = np.zeros((lens.height, lens.width), np.uint8)
    to_camera = np.linalg.inv(camera_to_site).astype(np.float64)
    for zone in zones:
        if not zone.exclude:
            continue
        corners = np.array(zone.polygon)
        # Seen from outside, the walls and lid cover the volume; from inside, the floor is needed.
        faces = [np.insert(corners, 1, y, axis=1) for y in (0.0, _TALLEST_M)]
        for face in faces:
            _fill(mask, _in_front(transform(to_camera, face)), lens, convex=False)
        for edge in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            slab = [
                (x + dx, y, z + dz)
                for x, z in edge
                for y in (0.0, _TALLEST_M)
                for dx in (-_ARM_M, _ARM_M)
                for dz in (-_ARM_M, _ARM_M)
            ]
            points = transform(to_camera, np.array(slab))
            pairs = [_in_front(np.array([a, b])) for i, a in enumerate(points) for b in points[:i]]
            _fill(mask, np.concatenate(pairs), lens, convex=True)
    return mask > 0


def _in_front(outline: Array) -> Array:
    """Cuts off the part of a closed outline that lies behind the camera."""
    kept = []
    for start, end in zip(np.roll(outline, 1, axis=0), outline, strict=True):
        if (start[2] < _NEAREST_M) != (end[2] < _NEAREST_M):
            kept.append(start + (end - start) * (_NEAREST_M - start[2]) / (end[2] - start[2]))
        if end[2] >= _NEAREST_M:
            kept.append(end)
    return np.array(kept).reshape(-1, 3)


def _fill(mask: NDArray[np.uint8], points: Array, lens: Intrinsics, *, convex: bool) -> None:
    if len(points) >= 3:
        pixels = project(points, lens).clip(-1e6, 1e6).astype(np.int32)
        cv2.fillPoly(mask, [cv2.convexHull(pixels) if convex else pixels], 1)
