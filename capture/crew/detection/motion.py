"""Finds where the picture changes, apart from the camera's motion and the known workers'."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.boxes import padded, size_of
from capture.crew.detection.lifting import LiftedPose
from capture.site.flow import Thumbnail, follow_points, rescaled
from capture.site.geometry import Array, median
from capture.skeleton.joints import SEEN_CONFIDENCE
from capture.sources.frames import Intrinsics

_CELL_PX = 24
_CHANGE = 18
"""Grey levels by which a pixel must change. Less finds fainter people, and more shadows."""
_MOVING_SHARE = 0.02
_LARGE_PX = 110
"""On a figure this tall, an edge that shifts by one pixel has moved by under 2 cm."""
_REACH = 0.2
"""Tools, loads and shadows move this far around a worker, as a share of the box's height."""
_CARRIED_M, _FEWEST_JOINTS = 0.05, 3
"""Within this, a carried wrist lies a median of 1.4 cm from where the network would put it."""


def changed_pixels(before: Thumbnail, after: Thumbnail, box: Array) -> float:
    """Return the share of a box's pixels that differ between two frames."""
    first, second = before.grey[before.window(box)], after.grey[after.window(box)]
    if first.shape != second.shape or not first.size:
        return 1.0
    changed = (cv2.absdiff(first, second) > _CHANGE * 2 // 3).view(np.uint8)
    if max(first.shape) >= _LARGE_PX:
        changed = np.asarray(cv2.erode(changed, np.ones((2, 2), np.uint8)))
    return np.count_nonzero(changed) / first.size


def carried_pose(
    body: LiftedPose, before: Thumbnail, after: Thumbnail, expected: Array, lens: Intrinsics
) -> LiftedPose | None:
    """Follow a pose's joints by optical flow, from the pixels `expected`.

    Return None if one that was seen is lost, or has moved so far against the rest that its
    distance may have changed too.
    """
    seen = body.visibility > SEEN_CONFIDENCE
    if seen.sum() < _FEWEST_JOINTS:
        return None
    starts = body.pixels[seen] / before.scale
    ends, found = follow_points(before.grey, after.grey, starts, expected[seen] / after.scale, 2)
    steps = (ends - starts) * after.scale
    shift = median(steps)
    if (
        not found.all()
        or np.hypot(*(steps - shift).T).max() * body.centre[2] > _CARRIED_M * lens.fx
    ):
        return None
    pixels = body.pixels + shift
    pixels[seen] += steps - shift
    return body.moved_to(pixels, lens)


def unexplained_motion(
    before: Thumbnail, after: Thumbnail, step: Array | None, people: Sequence[Array]
) -> NDArray[np.bool_]:
    """Return a coarse grid over the picture, True where something moved outside these boxes."""
    earlier, (height, width) = before.grey, after.grey.shape
    if step is not None:
        step = rescaled(step, 1 / after.scale, 1 / after.scale)
        earlier = after.grey.copy()
        cv2.warpPerspective(
            before.grey, step, (width, height), earlier, borderMode=cv2.BORDER_TRANSPARENT
        )
    changed = (cv2.absdiff(earlier, after.grey) > _CHANGE).view(np.uint8) * np.uint8(255)
    for box in people:
        changed[after.window(padded(box, _REACH * size_of(box)[1]))] = 0
    # Noise and badly aligned edges are thinner than this.
    solid = cv2.erode(changed, np.ones((2, 2) if step is None else (3, 3), np.uint8))
    grid = max(1, width // _CELL_PX), max(1, height // _CELL_PX)
    whole = solid[: grid[1] * _CELL_PX, : grid[0] * _CELL_PX]
    return np.asarray(cv2.resize(whole, grid, interpolation=cv2.INTER_AREA) > 255 * _MOVING_SHARE)
