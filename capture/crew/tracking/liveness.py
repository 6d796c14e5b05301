"""Tells a person from a poster or a mannequin: a person cannot keep quite still.

Corners on the figure are followed from a reference crop. It is alive when several of them are found
again, unmistakably, 8 mm or more from where both the camera and the surroundings put them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.boxes import holds, padded, share_within, size_of
from capture.site.flow import evenly_lit, find_corners, follow_points, warped
from capture.site.geometry import Array
from capture.sources.pyramid import Grey, Pyramid

_CROP_PX = 200
"""Across the longer side, with the surroundings."""
_SURROUNDINGS = 0.15
_LEAST_MOVE_PX = 0.7
"""In the crop, where it is about 8 mm. Less finds life sooner, and also in noise."""
_PARALLAX = 0.03
"""A still thing shifts against its background by up to this share of the camera's motion."""
_MOVED_CORNERS, _MOVED_SHARE = 3, 0.1
_SAME_PATCH = 0.9
"""The correlation at which a corner is unmistakable. What passes in front of it scores less."""
_PATCH = np.stack(np.meshgrid(*[np.arange(-5, 6)] * 2), -1).reshape(-1, 2)
_CREDIT_S, _MOST_CREDIT_S = 20.0, 180.0
"""Each sign of life excuses this much stillness, up to the second figure."""
_SECOND_SIGN_S = 0.3
_PATIENCE_S, _LONGEST_PATIENCE_S = 2.5, 15.0
"""Nearly everyone shows life within the first time in plain view, or the second in all."""
_EAGER_S, _TEST_EVERY_S = 2.0, 0.5
_RENEW_S, _UNCOVERED_SHARE = 10.0, 0.15
_OUTGROWN = 1.5
"""A figure that has grown by this factor shows far more than its reference does."""


@dataclass(frozen=True, slots=True)
class _Reference:
    t: float
    crop: Grey
    to_picture: Array
    corners: Array
    on_figure: NDArray[np.bool_]
    covered: float
    """The share of the figure that others covered."""
    size_px: float


class Liveness:
    def __init__(self, t: float) -> None:
        self._born, self._tested_at, self._alive_until = t, -math.inf, -math.inf
        self._first_sign_at = -math.inf
        self._watched_at, self._clear_s = t, 0.0
        self._reference: _Reference | None = None
        self._to_picture = np.eye(3)
        """Takes the reference crop's pixels to the same places in the present picture."""

    def is_alive(self, t: float) -> bool:
        return t < self._alive_until

    def is_lifeless(self, t: float) -> bool:
        """It has been watched for long enough without a sign of life, and may be a poster."""
        watched = self._clear_s > _PATIENCE_S or t - self._born > _LONGEST_PATIENCE_S
        return watched and not self.is_alive(t)

    def credit(self, t: float, *, doubtful: bool = False) -> None:
        """Count a sign of life. A doubtful one, which a passer-by could cause, needs a second."""
        borne_out = _SECOND_SIGN_S <= t - self._first_sign_at < _CREDIT_S
        if not doubtful or borne_out or self.is_alive(t):
            self._alive_until = min(max(self._alive_until, t) + _CREDIT_S, t + _MOST_CREDIT_S)
        elif t - self._first_sign_at >= _CREDIT_S:
            self._first_sign_at = t
        self._reference = None

    def lose_sight(self) -> None:
        self._reference = None

    def follow_camera(self, step: Array) -> None:
        self._to_picture = step @ self._to_picture

    def watch(
        self,
        t: float,
        image: Pyramid,
        box: Array,
        in_front: Sequence[Array],
        *,
        doubtful: bool,
    ) -> None:
        """Look for a sign of life in the box, except within the boxes `in_front` of it."""
        elapsed, self._watched_at = min(t - self._watched_at, _TEST_EVERY_S), t
        self._clear_s += elapsed * (_covered(box, in_front) < _UNCOVERED_SHARE)
        eager = not self.is_alive(t) and t - self._born < _EAGER_S
        if self._alive_until - t > _MOST_CREDIT_S / 2:
            return
        if t - self._tested_at < _TEST_EVERY_S and not eager:
            return
        self._tested_at, reference = t, self._reference
        if reference is not None and self._has_moved(reference, image, in_front):
            self.credit(t, doubtful=doubtful)
        if (
            (reference := self._reference) is None
            or t - reference.t > _RENEW_S
            or _covered(box, in_front) < reference.covered - _UNCOVERED_SHARE
            or self._camera_travel(reference) > _CROP_PX
            or size_of(box).max() > _OUTGROWN * reference.size_px
            or not holds(box, warped(self._to_picture, np.array(reference.crop.shape[::-1]) / 2))
        ):
            self._remember(t, image, box, in_front)

    def _remember(self, t: float, image: Pyramid, box: Array, in_front: Sequence[Array]) -> None:
        around = padded(box, _SURROUNDINGS * size_of(box).max())
        scale = max(1.0, size_of(around).max() / _CROP_PX)
        self._to_picture = np.array([[scale, 0, around[0]], [0, scale, around[1]], [0, 0, 1]])
        width, height = (size_of(around) / scale).astype(int).clip(16)
        crop = self._crop(image, (height, width))
        corners = find_corners(crop, 120, 5)
        pixels = warped(self._to_picture, corners)
        picture = padded(np.array([0, 0, *image.size]), -6 * scale)
        usable = _within(pixels, [picture]) & ~_within(pixels, in_front)
        on_figure = _within(pixels[usable], [box])
        self._reference = _Reference(
            t,
            crop,
            self._to_picture,
            corners[usable],
            on_figure,
            _covered(box, in_front),
            size_of(box).max(),
        )

    def _has_moved(self, reference: _Reference, image: Pyramid, in_front: Sequence[Array]) -> bool:
        crop, corners = self._crop(image, reference.crop.shape), reference.corners
        ends, found = follow_points(reference.crop, crop, corners, corners, levels=2)
        if not found.any():
            return False
        found &= ~_within(warped(self._to_picture, ends), in_front)
        before = _patches(reference.crop, corners)
        alike, alike_in_place = ((before * _patches(crop, at)).sum(1) for at in (ends, corners))
        found &= alike > _SAME_PATCH
        # A corner that slid along an edge fits no better there than where it was.
        moved = found & reference.on_figure & (1 - alike < 0.5 * (1 - alike_in_place))
        steps, around = ends - corners, found & ~reference.on_figure
        travel = self._camera_travel(reference)
        least = _LEAST_MOVE_PX + _PARALLAX * travel
        moved &= np.hypot(*steps.T) > least
        if around.sum() >= _MOVED_CORNERS:
            moved &= np.hypot(*(steps - np.median(steps[around], axis=0)).T) > least
        # The camera's measured motion drifts, which shifts and stretches a whole figure alike.
        if travel and moved.sum() >= _MOVED_CORNERS:
            drift, _ = cv2.estimateAffine2D(corners[found], ends[found], method=cv2.LMEDS)
            if drift is not None:
                moved &= np.hypot(*(ends - corners @ drift[:, :2].T - drift[:, 2]).T) > least
        return bool(
            moved.sum() >= max(_MOVED_CORNERS, _MOVED_SHARE * (found & reference.on_figure).sum())
        )

    def _camera_travel(self, reference: _Reference) -> float:
        """Return how far the camera's motion has shifted the crop, in the crop's pixels."""
        middle = np.array(reference.crop.shape[::-1]) / 2
        then, now = (warped(each, middle) for each in (reference.to_picture, self._to_picture))
        return math.dist(then, now) / float(reference.to_picture[0, 0])

    def _crop(self, image: Pyramid, shape: tuple[int, ...]) -> Grey:
        # Cut at twice the size and then averaged, since aliasing would look like motion.
        double = image.window(
            self._to_picture @ np.diag([0.5, 0.5, 1]), (2 * shape[0], 2 * shape[1])
        )
        return evenly_lit(np.asarray(cv2.pyrDown(double)))


def _covered(box: Array, in_front: Sequence[Array]) -> float:
    return min(1.0, float(share_within(box, np.array(in_front).reshape(-1, 4)).sum()))


def _within(points: Array, boxes: Sequence[Array]) -> NDArray[np.bool_]:
    return np.asarray(holds(np.array(boxes).reshape(-1, 1, 4), points).any(axis=0))


def _patches(crop: Grey, centres: Array) -> Array:
    """Return the pixels around each centre, with a mean of zero and a length of about one."""
    places = (centres[:, None] + _PATCH).astype(np.float32)
    values = cv2.remap(crop, places[..., 0], places[..., 1], cv2.INTER_LINEAR).astype(np.float64)
    values -= values.mean(axis=1, keepdims=True)
    # The added noise keeps a patch with next to no contrast from matching anything.
    return np.asarray(values / np.sqrt((values**2).sum(axis=1, keepdims=True) + len(_PATCH)))
