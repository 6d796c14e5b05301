"""Keeps one person from becoming two, when several boxes or poses are found on them."""

import math

from capture.crew.detection import boxes
from capture.crew.detection.lifting import LiftedPose
from capture.crew.detection.people import PART_SCORE, PersonBox
from capture.crew.tracking.worker import Worker
from capture.site.geometry import Array
from capture.skeleton.joints import HEAD

SAME_BODY_M = {"pose": 0.25, "depth": 0.33}
"""Two poses whose heads and trunks lie closer than this are of one person: without depth, and with.

Higher: fewer doubles, and more people who stand shoulder to shoulder are taken for one.
"""
_OVERLAP_M = 0.45
_WITHIN_SHARE = 0.6
_HEAD_SHARE = 0.25
"""The most that a head takes of a body's box."""


def is_same_body(first: LiftedPose, second: LiftedPose) -> bool:
    if first.support is None or second.support is None:
        return _apart_m(first, second) < SAME_BODY_M["pose"]
    in_range = abs(first.centre[2] - second.centre[2])
    return bool(max(_apart_m(first, second), in_range) < SAME_BODY_M["depth"])


def covers(other: LiftedPose, body: LiftedPose) -> bool:
    """Whether the other pose is beside or before this one, and overlaps its trunk."""
    behind = other.centre[2] > body.centre[2] + SAME_BODY_M["depth"]
    return not behind and _apart_m(body, other) < _OVERLAP_M


def is_second_box(person: PersonBox, centre: Array, worker: Worker) -> bool:
    """A box on top of a worker starts a track only if it is sure, and depth does not object."""
    if not worker.posed or boxes.share_within(person.box, worker.box) < _WITHIN_SHARE:
        return False
    level = worker.ranged and abs(centre[2] - worker.centre[2]) < _OVERLAP_M
    return bool(level or person.score < PART_SCORE)


def shadows(track: Worker, posed: Worker) -> bool:
    """Whether a track without a pose would only follow a posed worker, or is that worker's own."""
    assert posed.body is not None
    within = boxes.share_within(track.box, posed.box) > _WITHIN_SHARE
    if within and track.detected_at <= track.posed_at:
        return True
    (width, height), head = boxes.size_of(track.box), posed.body.pixels[HEAD]
    if not boxes.holds(boxes.padded(track.box, width / 5), head):
        return False
    head_only = boxes.area_of(track.box) < _HEAD_SHARE * boxes.area_of(posed.box)
    same_head = head[1] - track.box[1] < _HEAD_SHARE * height
    encloses = boxes.share_within(posed.box, track.box) > _WITHIN_SHARE
    return bool(within or head_only or (same_head and encloses))


def _apart_m(first: LiftedPose, second: LiftedPose) -> float:
    """Between two heads and trunks as the camera sees them, whichever way each faces."""
    offsets = map(math.dist, first.spine.tolist(), second.spine.tolist())
    return sum(offsets) / 3 * float(min(first.centre[2], second.centre[2]))
