"""One track: where somebody is, what they look like, and how sure it is that they exist."""

import math
from dataclasses import replace

import numpy as np

from capture.crew.detection import boxes
from capture.crew.detection.clothing import UNKNOWN_CLOTHING, blend_clothing
from capture.crew.detection.lifting import LiftedPose
from capture.crew.tracking import existence
from capture.crew.tracking.kalman import PositionFilter
from capture.crew.tracking.liveness import Liveness
from capture.crew.tracking.odometer import Odometer
from capture.crew.tracking.skeleton_filter import SkeletonFilter
from capture.pose.landmarks import Region
from capture.site.flow import Thumbnail
from capture.site.geometry import Array, project, unproject
from capture.sources.frames import Intrinsics

_FLOW_TRUSTED_S = {"detection": 2.5, "unproven": 20.0, "pose": 1.2, "depth": 0.0}
"""How long optical flow alone may carry a box on, by what gave it.

A figure that has yet to move stays where it is. With depth, a lost pose means a hidden body.
"""
_TRUNK_PLACES = np.array([[0.3, 0.25], [0.7, 0.75]])
"""The part of a person's box, as fractions of it, in which the middle of the trunk can lie."""
_SHARP = 0.65
"""A pose of this sharpness outlines a body better than a detection that is a moment old."""
_SLIVER_PX = 4
_PASSING_S = 1.0
"""With depth, a pose that is lost this briefly is behind a passer-by, whom a box would follow."""
_DEPTH_STEP_M = 0.6
_CALM_M_PER_S = 0.25
_MOST_TRIMMED = np.array([0.25, 0.15, 0.25, 0.6])
_MOST_WIDENED, _TRIM_GAIN = 0.1, 0.3


class Worker:
    """In each frame a worker is posed, or followed by the box alone, or lost."""

    def __init__(self, t: float, box: Array, centre: Array, ranged_by: str) -> None:
        self.score = 0.0
        """See `existence`."""
        self.confirmed = False
        """The score has shown that this has the shape of a person."""
        self.reported = False
        """It has also shown a sign of life, and so is a worker."""
        self.resumes: Worker | None = None
        """The lost worker whom this one has just turned out to be."""
        self.box = box
        """In pixels. While the worker is lost, it is where they are expected."""
        self.filter = PositionFilter(t, centre, ranged_by)
        self.ranged = ranged_by == "depth"
        """Depth gave the last distance."""
        self.first_centre = self.last_centre = centre
        self.body: LiftedPose | None = None
        """The last pose."""
        self.estimate: tuple[LiftedPose, Thumbnail] | None = None
        """The last pose that the network itself gave, and the frame on which it did."""
        self.steady = False
        """When it was last tried, that pose could stand in for a new one."""
        self.skeleton = SkeletonFilter()
        self.clothing = UNKNOWN_CLOTHING
        self.liveness = Liveness(t)
        self.odometer = Odometer(t)
        self.misses = 0
        """Frames in a row without a pose."""
        self.box_attempts = 0
        """Pose requests made from the box since the last pose."""
        self.t = self.first_seen = self.last_seen = t
        self.posed_at = self.requested_at = self.sensed_at = self.detected_at = -math.inf
        self._box_trusted_until = -math.inf
        self._trim, self._shown_trim = np.zeros(4), np.zeros(4)
        """The share of each side of a pose's box that the detector does not see: last, and eased.

        The pose network often claims to see legs that a wall or a load hides.
        """

    @property
    def centre(self) -> Array:
        return self.filter.position

    @property
    def posed(self) -> bool:
        return self.body is not None and not self.misses

    @property
    def sharp(self) -> bool:
        return self.body is not None and self.body.sharpness >= _SHARP

    @property
    def boxed(self) -> bool:
        """A detection or a pose gave the box lately, and optical flow has held it since."""
        return self.t < self._box_trusted_until

    @property
    def in_sight(self) -> bool:
        return self.posed or self.boxed

    @property
    def lifeless(self) -> bool:
        return self.liveness.is_lifeless(self.t)

    @property
    def calm(self) -> bool:
        """Nothing is lost if the next frame is left out."""
        if self.lifeless or not (self.in_sight or self.t - self.last_seen < _PASSING_S):
            return True
        slow = math.hypot(*self.filter.velocity[:2]) < _CALM_M_PER_S
        return self.reported and self.posed and self.steady and slow

    def weigh(self, evidence: float) -> None:
        self.score = min(self.score + evidence, existence.CEILING)

    def predict(
        self, t: float, lens: Intrinsics, step: Array | None, flow: tuple[Array, float] | None
    ) -> None:
        """Move on to a new frame, given the camera's step and the optical flow in the box."""
        start = project(self.centre, lens)
        _, zoom = boxes.camera_flow(step, start)
        if step is not None:
            self.filter.position, self.first_centre, self.last_centre = (
                _carried(point, step, lens)
                for point in (self.centre, self.first_centre, self.last_centre)
            )
            self.liveness.follow_camera(step)
        self.odometer.predict(t, lens, step, None if flow is None else flow[1] / zoom)
        distance = self.centre[2]
        self.t = t
        self.filter.predict(t)
        if flow is None:
            self.miss_box()
        if flow is None or not self.boxed:
            self.box = boxes.moved(self.box, project(self.centre, lens) - start, zoom)
            return
        self.box = boxes.uncovered(self.box, boxes.moved(self.box, *flow), lens)
        if boxes.size_of(boxes.clipped(self.box, lens)).min() < _SLIVER_PX:
            self.miss_box()
        elif not self.posed:
            self.filter.update(unproject(start + flow[0], lens) * distance * zoom / flow[1], "pose")

    def see_box(self, box: Array, centre: Array, ranged_by: str, lens: Intrinsics) -> None:
        """Take the detector's box, with the trunk's place as far as that box gives it."""
        self.detected_at = self.t
        if self.posed and self.body is not None:
            outline = boxes.clipped(self.body.box, lens)
            trim = (box - outline) / np.tile(boxes.size_of(outline) + 1, 2) * boxes.INWARDS
            self._trim = trim.clip(-_MOST_WIDENED, _MOST_TRIMMED)
            self.box = box
            return
        if self.ranged and self.t - self.posed_at < _PASSING_S:
            return
        source = "unproven" if self.confirmed and not self.reported else "detection"
        self._box_trusted_until = self.t + _FLOW_TRUSTED_S[source]
        # An arm that reaches out moves the box, but not the trunk.
        low, high = box[:2] + _TRUNK_PLACES * boxes.size_of(box)
        pixel = project(self.centre, lens).clip(low, high)
        # The depth in the box may be that of something in front.
        in_reach = self.body is None or abs(centre[2] - self.centre[2]) < _DEPTH_STEP_M
        self.ranged = ranged_by == "depth" and in_reach
        distance = centre[2] if self.ranged else max(self.centre[2], 0.3)
        self.filter.update(unproject(pixel, lens) * distance, "depth" if self.ranged else "pose")
        self.box = box

    def miss_box(self) -> None:
        self._box_trusted_until = -math.inf

    def see_pose(self, body: LiftedPose, lens: Intrinsics) -> None:
        if self.body is None:
            self.filter = PositionFilter(self.t, body.centre, body.ranged_by)
            self.first_centre = body.centre
        self.skeleton.update(self.t, body, self.filter.velocity)
        self.filter.update(body.centre, body.ranged_by)
        self.body, self.ranged = body, body.support is not None
        self._shown_trim += _TRIM_GAIN * (self._trim - self._shown_trim)
        # A blurred pose flails, so the detector's box is kept for as long as it holds the trunk.
        fresh = self.t - self.detected_at < _FLOW_TRUSTED_S["detection"] and not self.ranged
        if not (fresh and not self.sharp and self._holds_trunk(body, lens)):
            outline = boxes.clipped(body.box, lens)
            self.box = outline + self._shown_trim * boxes.INWARDS * np.tile(
                boxes.size_of(outline), 2
            )
        self.misses = self.box_attempts = 0
        self._box_trusted_until = self.t + _FLOW_TRUSTED_S[body.ranged_by]

    def see_clothing(self, body: LiftedPose, *, in_the_clear: bool) -> None:
        trust = 1.0 if in_the_clear and body.covered < 0.2 else 0.05
        self.clothing = blend_clothing(self.clothing, body.clothing * (1, 1, 1, trust))

    def _holds_trunk(self, body: LiftedPose, lens: Intrinsics) -> bool:
        return bool(boxes.holds(self.box, project(body.centre, lens)))

    def expected_pose(self, centre: Array, lens: Intrinsics) -> tuple[Region, Array]:
        """Return the last pose's region and `[13, 2]` pixels, moved to a trunk at `centre`."""
        assert self.body is not None
        before, after = project(np.array([self.body.centre, centre]), lens)
        region, shift = self.body.region, after - before
        region = replace(region, x=region.x + shift[0], y=region.y + shift[1])
        return region, self.body.pixels + shift


def _carried(point: Array, step: Array, lens: Intrinsics) -> Array:
    """Return where something that stood still is after the camera's step."""
    pixel = project(point, lens)
    shift, zoom = boxes.camera_flow(step, pixel)
    return np.asarray(unproject(pixel + shift, lens) * point[2] / zoom)
