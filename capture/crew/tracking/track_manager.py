"""Starts, confirms and ends tracks, and gives each detection to its worker."""

import math
from collections.abc import Sequence

import numpy as np

from capture.crew.detection import boxes
from capture.crew.detection.clothing import clothing_difference
from capture.crew.detection.lifting import TRUNK, LiftedPose, place_box
from capture.crew.detection.people import PART_SCORE, DetectorResult, PersonBox
from capture.crew.detection.proposals import Proposal
from capture.crew.tracking import association, existence
from capture.crew.tracking.pose_requests import Detection
from capture.crew.tracking.worker import Worker
from capture.site.flow import Thumbnail
from capture.site.geometry import Array, project
from capture.skeleton.joints import HEAD
from capture.sources.frames import Frame, Intrinsics

SMALL_PX = 48
"""The detector often misses a person who is shorter than this in the picture that it is given."""
_OBSCURED_SHARE = 0.4
_HIDDEN_SHARE, _HEAD_SHARE = 0.6, 0.25
_OVERLAP_M = 0.45
_JUST_LOST_S = 1.2
_SENSED_S = 0.5
_WALKED_M = 0.45
"""A trunk that has moved this far across the scene is alive, even if no corner could follow it."""
_FIRST_LOOK_S = 0.3
"""How long a newcomer's clothes are watched before they are compared with those of the lost."""
_RESUME_COSTS = {"at the edge": 0.24, "in mid-view": 0.36}
"""The difference of clothes up to which a newcomer is a lost worker. Few appear in mid-view."""
_RESUME_COST_PER_M = 0.025
_REACH_M, _REACH_M_PER_S = 0.9, 1.8


class TrackManager:
    def __init__(self) -> None:
        self.workers: list[Worker] = []
        """Tentative ones too."""
        self._reviewed_at = 0.0

    def predict(
        self, frame: Frame, before: Thumbnail, after: Thumbnail, step: Array | None
    ) -> None:
        """Move every track on to this frame. `step` is the camera's."""
        lens = frame.calibration.color
        followed = [w for w in self.workers if w.boxed]
        flows = boxes.box_flows(before, after, [boxes.clipped(w.box, lens) for w in followed], step)
        flow_of = dict(zip(followed, flows, strict=True))
        for worker in self.workers:
            worker.predict(frame.t, lens, step, flow_of.get(worker))

    def take_boxes(self, frame: Frame, result: DetectorResult) -> None:
        """Weigh every track against the detector, and start one for each person left over."""
        # Whoever has been lost for longer could be anywhere, and must come back as a newcomer.
        known = [w for w in self.workers if w.in_sight or frame.t - w.last_seen <= _JUST_LOST_S]
        lens = frame.calibration.color
        owners = association.assign_boxes([person.box for person in result.people], known, lens)
        for index, person in enumerate(result.people):
            centre, ranged_by = place_box(person.box, frame)
            if (worker := owners.get(index)) is None:
                if any(_is_second_box(person, centre, other) for other in known):
                    continue
                self.workers.append(worker := Worker(frame.t, person.box, centre, ranged_by))
            worker.see_box(person.box, centre, ranged_by, lens)
            evidence = existence.of_detection(person.score)
            worker.weigh(max(evidence, 0.0) if worker.confirmed else evidence)
        found = np.array([person.box for person in result.people]).reshape(-1, 4)
        for worker in known:
            if worker not in owners.values() and worker.in_sight:
                small = boxes.size_of(worker.box).max() < SMALL_PX * result.shrink
                behind = (boxes.share_within(worker.box, found) > _OBSCURED_SHARE).any()
                worker.weigh(existence.of_missed_detection(obscured=bool(small or behind)))
                worker.miss_box()

    def take_poses(self, frame: Frame, detections: Sequence[Detection]) -> list[Detection]:
        """Give each pose to its worker. Return those that were too faint or ill-framed to use."""
        lens = frame.calibration.color
        unused = [each for each in detections if not _is_usable(each)]
        usable = association.without_duplicates([d for d in detections if _is_usable(d)], lens)
        owners = association.assign_poses(usable, self.workers, lens)
        for known in self.workers:
            known.misses += known not in owners.values()
        for index, detection in enumerate(usable):
            body, evidence = detection.body, existence.of_pose(detection.body)
            if (worker := owners.get(index)) is None:
                # Without depth, only the detector starts a track: a hard hat can pass for a pose.
                if body.support is None or not evidence or not _is_well_framed(detection):
                    unused.append(detection)
                    continue
                self.workers.append(worker := Worker(frame.t, body.box, body.centre, "depth"))
            covered = any(_covers(other.body, body) for other in usable if other is not detection)
            worker.see_pose(body, lens, in_the_clear=not covered)
            if detection.found_on is not None:
                worker.posed_on, worker.posed_at = detection.found_on, frame.t
            if worker.confirmed or detection.found_on is not None:
                worker.weigh(evidence)
        posed = [worker for worker in self.workers if worker.posed]
        for known in self.workers:
            if known.boxed and not known.posed and any(_hides(each, known) for each in posed):
                known.miss_box()
        return unused

    def review(self, frame: Frame) -> list[Worker]:
        """Confirm the tracks that have earned it. Remove and return those that have ended."""
        t, lens = frame.t, frame.calibration.color
        elapsed_s, self._reviewed_at = t - self._reviewed_at, t
        for worker in list(self.workers):
            if worker.in_sight:
                worker.last_seen, worker.last_centre = t, worker.centre
                self._watch(frame, worker)
            else:
                worker.liveness.lose_sight()
                worker.weigh(existence.of_absence(elapsed_s, _whereabouts(worker, lens)))
                continue
            worker.confirmed |= bool(worker.score >= existence.CONFIRM)
            if not worker.confirmed and worker.detected_at < worker.first_seen:
                # What the detector never saw, and gathers no other evidence, must not linger.
                worker.weigh(existence.of_absence(elapsed_s, "hidden"))
            ready = worker.confirmed and t - worker.first_seen >= _FIRST_LOOK_S
            if ready and not worker.reported and worker.liveness.is_alive(t):
                self._admit(worker, lens)
        gone = [worker for worker in self.workers if _has_ended(worker)]
        self.workers = [worker for worker in self.workers if worker not in gone]
        return gone

    def clear(self) -> list[Worker]:
        gone, self.workers = self.workers, []
        return gone

    def _watch(self, frame: Frame, worker: Worker) -> None:
        lens = frame.calibration.color
        in_front = [
            boxes.padded(other.box, 0.05 * boxes.size_of(other.box)[1])
            for other in self.workers
            if other is not worker and other.in_sight and other.centre[2] < 1.2 * worker.centre[2]
        ]
        box = boxes.clipped(worker.box, lens)
        around = boxes.padded(box, boxes.size_of(box)[0] / 2)
        alone = not any(o is not worker and boxes.shared_area(o.box, around) for o in self.workers)
        worker.liveness.watch(
            frame.t, frame.color, box, in_front, doubtful=not (alone and worker.posed)
        )
        if not worker.liveness.is_alive(frame.t) and worker.posed:
            ends = project(np.array([worker.first_centre, worker.centre]), lens)
            if math.dist(*ends) * worker.centre[2] / lens.fx > _WALKED_M:
                worker.liveness.credit(frame.t)

    def _admit(self, newcomer: Worker, lens: Intrinsics) -> None:
        """A newcomer who looks like someone just lost, and could have got here, is that worker."""
        newcomer.reported = True
        lost = [worker for worker in self.workers if worker.confirmed and not worker.in_sight]
        lost = [worker for worker in lost if worker.reported or worker.body is not None]
        likeliest = min(lost, key=lambda worker: _resume_cost(worker, newcomer), default=None)
        where = "at the edge" if _is_at_edge(newcomer.first_centre, lens, 0.6) else "in mid-view"
        if likeliest is not None and _resume_cost(likeliest, newcomer) < _RESUME_COSTS[where]:
            newcomer.resumes = likeliest
            self.workers.remove(likeliest)


def _has_ended(worker: Worker) -> bool:
    if worker.lifeless and worker.reported and worker.in_sight:
        return True
    # A poster is dropped when something passes it, lest the passer-by take over its past.
    if worker.lifeless and not worker.reported and not worker.in_sight:
        return True
    unknown = not worker.reported and worker.body is None
    return worker.score <= existence.DELETE or (
        unknown and worker.t - worker.last_seen > _JUST_LOST_S
    )


def _hides(posed: Worker, other: Worker) -> bool:
    """Whether a box without a pose would only follow this posed worker, or is their own."""
    assert posed.body is not None
    within = boxes.share_within(other.box, posed.box) > _HIDDEN_SHARE
    if within and other.detected_at <= other.posed_at:
        return True
    around, head = (
        boxes.padded(other.box, 0.2 * boxes.size_of(other.box)[0]),
        posed.body.pixels[HEAD],
    )
    if not boxes.holds(around, head):
        return False
    head_only = boxes.area_of(other.box) < _HEAD_SHARE * boxes.area_of(posed.box)
    same_head = head[1] - other.box[1] < _HEAD_SHARE * boxes.size_of(other.box)[1]
    encloses = boxes.share_within(posed.box, other.box) > _HIDDEN_SHARE
    return bool(within or head_only or (same_head and encloses))


def _is_second_box(person: PersonBox, centre: Array, worker: Worker) -> bool:
    """A box on top of a worker starts a track only if it is sure, and depth does not object."""
    if not worker.posed or boxes.share_within(person.box, worker.box) < _HIDDEN_SHARE:
        return False
    level = worker.ranged and abs(centre[2] - worker.centre[2]) < _OVERLAP_M
    return bool(level or person.score < PART_SCORE)


def _resume_cost(lost: Worker, newcomer: Worker) -> float:
    offset = newcomer.first_centre - lost.last_centre
    if not newcomer.ranged:
        # Distance by apparent size is too rough to count in full.
        offset = offset - 0.6 * lost.last_centre * offset[2] / lost.last_centre[2]
    distance = float(np.linalg.norm(offset))
    if distance > _REACH_M + _REACH_M_PER_S * max(newcomer.first_seen - lost.last_seen, 0):
        return math.inf
    return clothing_difference(lost.clothing, newcomer.clothing) + _RESUME_COST_PER_M * distance


def _is_usable(detection: Detection) -> bool:
    """Whether a pose is clear enough to report. The network answers even for bare floor."""
    body, sought = detection.body, detection.sought
    if body.framed.sum() < 3:
        return False
    if body.support is None:
        return body.score > 0.5 and body.sharpness > 0.35
    if not (0.6 < body.scale < 1.6 and body.support > 0.3):
        return False
    # Depth that finds a known worker's body in place makes up for a doubtful network.
    if isinstance(sought, Worker) and sought.confirmed and body.support + body.covered > 0.8:
        return body.sharpness > 0.2
    return body.sharpness > (0.3 if body.score > 0.5 else 0.7)


def _is_well_framed(detection: Detection) -> bool:
    """A badly cropped body is distorted, so it is looked at once more before it counts."""
    if not isinstance(detection.sought, Proposal) or detection.sought.is_retry:
        return True
    return detection.body.fills(detection.sought.region)


def _covers(other: LiftedPose, body: LiftedPose) -> bool:
    return other.centre[2] < body.centre[2] + 0.3 and association.apart_m(body, other) < _OVERLAP_M


def _whereabouts(worker: Worker, lens: Intrinsics) -> str:
    """Return the key of `existence.LIFETIMES_S` for someone who is out of sight."""
    if not worker.confirmed:
        return "tentative"
    sensed = worker.t - worker.sensed_at < _SENSED_S
    if _is_at_edge(worker.centre, lens, 0.15):
        return "hidden" if sensed else "leaving"
    if sensed:
        return "in depth"
    return "hidden" if worker.body is None or worker.body.framed[TRUNK].all() else "half out"


def _is_at_edge(centre: Array, lens: Intrinsics, within_m: float) -> bool:
    x, y = project(centre, lens)
    margin = within_m * lens.fx / max(centre[2], 0.5)
    return not (margin < x < lens.width - margin and 0 < y < lens.height - margin)
