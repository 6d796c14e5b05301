"""Keeps track of where the view that the zones were drawn on lies in the present picture.

That view is recognised by the positions of its corners alone, so remembering it stores no image.
"""

import math

import cv2
import numpy as np

from capture.site.camera_motion import CameraMotion
from capture.site.flow import Thumbnail, evenly_lit, find_corners, rescaled
from capture.site.geometry import Array
from capture.sources.frames import Intrinsics

_CORNERS, _SPACING_PX = 200, 10
_FEWEST_CORNERS = 25
_SAME_CORNER_PX = 5
"""The side of the square within which a corner counts as found again."""
_SAME_VIEW_SHARE = 0.18
"""Of the corners, the share that must be found again. Chance finds about 0.05."""
_SAME_VIEW_PX = 9
"""The largest shift at which the view is the same: a turn of about 1.5 degrees."""
_SEEK_EVERY_S = 0.5
_RENEW_EVERY_S = 60.0
_OPENING_S = 3.0


class HomeView:
    def __init__(self, stored: Array) -> None:
        """`stored` is an earlier run's `corners`. Without any, the first picture is home."""
        self.corners = stored
        """`[N, 2]` in fractions of the picture. It changes at most once a minute."""
        self.motion: Array | None = None
        """The homography from that view to this picture, in fractions. None if they are one."""
        self.turned = len(self.corners) >= _FEWEST_CORNERS
        """The earlier run's view has not been recognised in this one."""
        self._sought_at = self._renewed_at = -math.inf

    @property
    def lost(self) -> bool:
        """There was a cut to another view, and `motion` is NaN."""
        return self.motion is not None and not np.isfinite(self.motion).all()

    def update(
        self, t: float, thumbnail: Thumbnail, camera: CameraMotion, lens: Intrinsics
    ) -> None:
        # A recording that opens on a black frame, or a camera's first exposure, is no view yet.
        if camera.cut and t < _OPENING_S and len(self.corners) < _FEWEST_CORNERS:
            self.adopt()
        elif camera.cut:
            self.motion, self._sought_at = np.full((3, 3), np.nan), -math.inf
        elif camera.step is not None:
            step = rescaled(camera.step, 1 / lens.width, 1 / lens.height)
            motion = step if self.motion is None else step @ self.motion
            self.motion = motion / np.linalg.norm(motion)
        size = np.array(thumbnail.grey.shape[::-1])
        away = self.turned or self.motion is not None
        urgent = self.turned or self.lost or (t < _OPENING_S and not away)
        wait_s = _SEEK_EVERY_S if urgent else 10 * _SEEK_EVERY_S
        if t - self._sought_at < wait_s or not (away or t - self._renewed_at >= _RENEW_EVERY_S):
            return
        self._sought_at = t
        corners = find_corners(evenly_lit(thumbnail.grey), _CORNERS, _SPACING_PX)
        if away:
            if (shift := _shift_between(self.corners * size, corners)) is None:
                return
            # This also undoes any drift, as after a lorry that filled the view passed for a pan.
            self.turned, self.motion = False, np.eye(3)
            self.motion[:2, 2] = shift / size
            if np.abs(shift).max() > 1:
                corners -= shift
            else:
                self.motion = None
        # The night must not replace the day's corners.
        if t - self._renewed_at >= _RENEW_EVERY_S and 2 * len(corners) >= len(self.corners):
            self.corners = (corners / size).round(4)
            if len(corners) >= _FEWEST_CORNERS or t > _OPENING_S:
                self._renewed_at = t

    def adopt(self) -> None:
        """Make the present view home, whatever the earlier run saw."""
        self.corners, self.turned, self.motion = np.zeros((0, 2)), False, None
        self._sought_at = self._renewed_at = -math.inf


def _shift_between(before: Array, after: Array) -> Array | None:
    """Return the shift on which most pairs of corners agree, or None if the views differ."""
    if min(len(before), len(after)) < _FEWEST_CORNERS:
        return None
    shifts = (after[:, None] - before).reshape(-1, 2)
    reach = 10 * _SAME_VIEW_PX
    cells = np.round(shifts[np.abs(shifts).max(axis=1) < reach] + reach).astype(np.intp)
    votes = np.zeros((2 * reach + 1,) * 2, np.float32)
    np.add.at(votes, (cells[:, 1], cells[:, 0]), 1)
    pooled = cv2.boxFilter(votes, -1, (_SAME_CORNER_PX,) * 2, normalize=False)
    _, most, _, peak = cv2.minMaxLoc(pooled)
    agreeing = np.abs(shifts + reach - peak).max(axis=1) <= _SAME_CORNER_PX / 2
    if most < max(_SAME_VIEW_SHARE * min(len(before), len(after)), _FEWEST_CORNERS / 2):
        return None
    shift = np.asarray(np.median(shifts[agreeing], axis=0))
    return shift if math.hypot(*shift) <= _SAME_VIEW_PX else None
