"""Blanks the part of an image in which someone in an exclusion zone could appear."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.settings import Zone
from capture.site.geometry import Array, camera_matrix, project, transform
from capture.sources.frames import Frame, Intrinsics

GREY = 96
_TALLEST_M = 2.6
_ARM_M = 0.5
_NEAREST_M = 0.06
_PICTURE_MARGIN = 0.05
"""An arm's length around a zone on the picture, as a share of the picture's width."""


class Masks:
    """Masks the frames of one camera. The arguments are those of `exclusion_mask`."""

    def __init__(self, zones: Sequence[Zone]) -> None:
        self._zones = zones
        self._latest: dict[str, tuple[object, NDArray[np.bool_]]] = {}

    def color(
        self, frame: Frame, camera_to_site: Array | None, motion: Array | None = None
    ) -> NDArray[np.uint8]:
        image = np.full_like(frame.color, GREY)
        shown = ~self._mask("color", camera_to_site, frame.calibration.color, motion)
        cv2.copyTo(frame.color, shown.view(np.uint8), image)
        return image

    def depth(
        self, frame: Frame, camera_to_site: Array | None, motion: Array | None = None
    ) -> NDArray[np.uint16] | None:
        calibration = frame.calibration.depth
        if frame.depth is None or calibration is None:
            return None
        to_site = None if camera_to_site is None else camera_to_site @ calibration.to_color
        # Depth has a view of its own. The margin covers the parallax between the two.
        to_depth = _to_fractions(calibration.intrinsics) @ calibration.to_color[:3, :3].T
        to_depth = to_depth @ np.linalg.inv(_to_fractions(frame.calibration.color))
        motion = to_depth if motion is None else to_depth @ motion
        return frame.depth * ~self._mask("depth", to_site, calibration.intrinsics, motion)

    def _mask(
        self, stream: str, to_site: Array | None, lens: Intrinsics, motion: Array | None
    ) -> NDArray[np.bool_]:
        key = lens, [None if matrix is None else matrix.tobytes() for matrix in (to_site, motion)]
        if stream not in self._latest or self._latest[stream][0] != key:
            self._latest[stream] = key, exclusion_mask(self._zones, to_site, lens, motion)
        return self._latest[stream][1]


def _to_fractions(lens: Intrinsics) -> Array:
    return np.diag([1 / lens.width, 1 / lens.height, 1]) @ camera_matrix(lens)


def exclusion_mask(
    zones: Sequence[Zone],
    camera_to_site: Array | None,
    lens: Intrinsics,
    motion: Array | None = None,
) -> NDArray[np.bool_]:
    """Return `[height, width]`: True wherever someone in an exclusion zone could appear.

    Nobody need be found first. `motion` is the homography from the first picture to this one, in
    fractions: None for a still camera, NaN if unknown. A zone that cannot be placed masks all.
    """
    mask = np.zeros((lens.height, lens.width), np.uint8)
    for zone in (zone for zone in zones if zone.exclude):
        if zone.on == "floor" and camera_to_site is not None:
            _fill_volume(mask, np.array(zone.polygon), camera_to_site, lens)
        elif zone.on == "picture" and (motion is None or np.isfinite(motion).all()):
            _fill_upwards(mask, np.array(zone.polygon), np.eye(3) if motion is None else motion)
        else:
            mask[:] = 1
    return mask > 0


def _fill_upwards(mask: NDArray[np.uint8], corners: Array, motion: Array) -> None:
    """The zone holds the feet. How tall its people look is unknown, so all above it goes too."""
    height, width = mask.shape
    margin = _PICTURE_MARGIN * width
    outline = _in_front(np.insert(corners, 2, 1, axis=1) @ motion.T)
    outline = (outline[:, :2] / outline[:, 2:] * (width, height)).clip(-1e5, 1e5)
    for edge in zip(outline, np.roll(outline, 1, axis=0), strict=True):
        slab = [
            (x + dx, level)
            for x, y in edge
            for dx in (-margin, margin)
            for level in (y + margin / 2, min(y, 0) - 1)
        ]
        cv2.fillConvexPoly(mask, cv2.convexHull(np.array(slab, np.int32)), 1)


def _fill_volume(
    mask: NDArray[np.uint8], corners: Array, camera_to_site: Array, lens: Intrinsics
) -> None:
    """The zone's whole volume, and an arm's length round it."""
    to_camera = np.linalg.inv(camera_to_site).astype(np.float64)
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
