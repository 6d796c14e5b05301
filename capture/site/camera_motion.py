"""Measures how the camera pans, shakes and zooms, and notices cuts.

Corners of the scene are followed from a keyframe, not from frame to frame, so that a camera that
only sways gathers no drift. The homography that most of them agree on is the camera's motion.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from capture.site.flow import (
    Thumbnail,
    evenly_lit,
    find_corners,
    follow_points,
    rescaled,
    shrunk,
    warped,
)
from capture.site.geometry import Array, unproject
from capture.sources.frames import Intrinsics
from capture.sources.pyramid import Grey

_CORNERS, _SPACING_PX = 120, 16
_FEWEST_CORNERS = 10
_STILL_PX = 0.35
_STILL_SHARE = 0.35
"""If this share of the corners stays put, the camera did too, whatever the others do."""
_INLIER_PX = 1.5
_WIDE_SHARE = 0.3
"""Corners that span less of the picture cannot fix its perspective, only shift, turn and zoom."""
_NARROW_SHARE = 0.08
"""Corners that span less are some moving thing, not the scene."""
_KEYFRAME_SHARE = 0.6
"""A new keyframe is taken when less of the old one's corners can still be used."""
_CUT_SIMILARITY = 0.6
"""Two frames that share no corners, and correlate less than this, are of different shots."""
_CHANGE_LEVELS = 10
_SAME_SHARE, _CUT_SHARE = 0.002, 0.4
"""If less of the scene has changed, the camera stood. A cut changes more than the second."""
_LEVELLING_S = 3.0


class CameraMotion:
    def __init__(self) -> None:
        self.step: Array | None = None
        """The homography from the last frame's pixels to this one's. None if the camera stood."""
        self.cut = False
        """This frame begins a new shot."""
        self.yaw = 0.0
        """Radians by which the camera has turned to its left since the shot began."""
        self.sway = np.zeros(3)
        """The rest of its recent turning, as a rotation vector in its own coordinates."""
        self._t = -math.inf
        self._last = self._keyframe = np.zeros((0, 0), np.uint8)
        self._corners = np.zeros((0, 2))
        self._keyed_at = -math.inf
        self._from_keyframe = np.eye(3)

    def update(
        self, t: float, thumbnail: Thumbnail, people: Sequence[Array], lens: Intrinsics, up: Array
    ) -> None:
        """`people` holds the boxes, in pixels, of all who are known to be in the picture."""
        grey, before = thumbnail.grey, self._from_keyframe
        scene = np.ones_like(grey)
        for box in people:
            scene[thumbnail.window(box + 0.15 * (box[2] - box[0]) * np.array([-1, -1, 1, 1]))] = 0
        # A camera is held roughly level, so tilt that lasts is more likely its travel than a turn.
        self.sway = self.sway * math.exp((self._t - t) / _LEVELLING_S)
        self._t, self.step, self.cut = t, None, False
        if (changed := _changed_share(self._last, grey, scene)) < _SAME_SHARE:
            return
        even = evenly_lit(grey)
        usable = self._register(even, scene)
        if usable < _FEWEST_CORNERS and changed > _CUT_SHARE:
            self.cut = _similarity(self._last, grey) < _CUT_SIMILARITY
        self._last = grey
        if self.cut:
            self.yaw, self.sway = 0.0, np.zeros(3)
        elif self._from_keyframe is not before:
            step = self._from_keyframe @ np.linalg.inv(before)
            self.step = rescaled(step / step[2, 2], thumbnail.scale, thumbnail.scale)
            turn = _rotation(self.step, lens)
            self.yaw += float(turn @ up)
            self.sway += turn - (turn @ up) * up
        worn = usable < _KEYFRAME_SHARE * len(self._corners)
        if self.cut or worn or (usable < _FEWEST_CORNERS and t - self._keyed_at > 0.5):
            self._keyframe, self._from_keyframe, self._keyed_at = even, np.eye(3), t
            self._corners = find_corners(even, _CORNERS, _SPACING_PX, scene)

    def _register(self, grey: Grey, scene: Grey) -> int:
        """Find the keyframe in this frame, and return how many corners bear the result out."""
        expected = warped(self._from_keyframe, self._corners)
        moved, found = follow_points(self._keyframe, grey, self._corners, expected)
        x, y = moved.astype(np.intp).clip(0, np.array(grey.shape[::-1]) - 1).T
        found &= scene[y, x] > 0
        if found.sum() < _FEWEST_CORNERS:
            return 0
        corners, moved = self._corners[found], moved[found]
        misses = np.hypot(*(moved - expected[found]).T)
        if (misses < _STILL_PX).mean() >= _STILL_SHARE:
            return int((misses < _INLIER_PX).sum())
        similarity, agreeing = cv2.estimateAffinePartial2D(
            corners, moved, ransacReprojThreshold=2 * _INLIER_PX
        )
        if similarity is None or _span(moved[agreeing.ravel() > 0]) < _NARROW_SHARE * grey.size:
            return 0
        homography, inliers = cv2.findHomography(corners, moved, cv2.RANSAC, _INLIER_PX, None, 200)
        if homography is None or _span(moved[inliers.ravel() > 0]) < _WIDE_SHARE * grey.size:
            homography, inliers = np.vstack([similarity, [0, 0, 1]]), agreeing
        self._from_keyframe = np.asarray(homography, np.float64)
        return int(inliers.sum())


def _changed_share(before: Grey, after: Grey, scene: Grey) -> float:
    if before.shape != after.shape:
        return 1.0
    changed = np.count_nonzero(cv2.absdiff(before, after) * scene > _CHANGE_LEVELS)
    return int(changed) / max(int(np.count_nonzero(scene)), 1)


def _span(points: Array) -> float:
    """Return the area that the points enclose, or zero if they are too few to trust."""
    if len(points) < _FEWEST_CORNERS:
        return 0.0
    return cv2.contourArea(cv2.convexHull(points.astype(np.float32)))


def _similarity(before: Grey, after: Grey) -> float:
    """Return the best correlation of one frame's middle with any part of the other."""
    if before.shape != after.shape:
        return float(not before.size)
    before, after = shrunk(before, 10), shrunk(after, 10)
    rows, columns = (side // 8 for side in before.shape)
    middle = before[rows : len(before) - rows, columns : before.shape[1] - columns]
    # Two plain pictures, as of a bare wall, have only their noise to correlate.
    if max(middle.std(), after.std()) < 8:
        return 1.0
    return float(cv2.matchTemplate(after, middle, cv2.TM_CCOEFF_NORMED).max())


def _rotation(step: Array, lens: Intrinsics) -> Array:
    """Return the camera's turn that best explains a step, as a rotation vector."""
    pixels = np.array([[1, 1], [1, 3], [3, 1], [3, 3]]) * (lens.width / 4, lens.height / 4)
    before, after = (unproject(each, lens) for each in (pixels, warped(step, pixels)))
    left, _, right = np.linalg.svd(before.T @ after)
    return np.asarray(cv2.Rodrigues(left @ right)[0].ravel(), np.float64)
