"""Starts, confirms and ends tracks, and gives each detection to its worker."""

import math
from collections.abc import Sequence

import numpy as np

from capture.crew.detection import boxes
from capture.crew.detection.lifting import TRUNK, place_box
from capture.crew.detection.people import DetectorResult
from capture.crew.detection.proposals import Proposal
from capture.crew.tracking import association, duplicates, existence
from capture.crew.tracking.pose_requests import Detection
from capture.crew.tracking.reidentification import FIRST_LOOK_S, lost_worker_like
from capture.crew.tracking.worker import Worker
from capture.site.flow import Thumbnail
from capture.site.geometry import Array, is_at_edge, project
from capture.sources.frames import Frame, Intrinsics

SMALL_PX = 48
"""The detector often misses a person who is shorter than this in the picture that it is given."""
_OBSCURED_SHARE = 0.4
"""It often misses one who lies this far within another's box, too."""
_JUST_LOST_S = 1.2
"""Whoever has been lost for longer could be anywhere, and must come back as a newcomer."""
_SENSED_S = 0.5
_LEAVING_M = 0.15
_WALKED_M = 0.45
"""A trunk that has moved this far across the scene is alive, even if no corner could follow it."""
_IN_FRONT = 1.2
"""Ranges are rough, so whoever is less than this many times as far away may be in front."""
_LEAST_SHARPNESS = {"no depth": 0.35, "depth": 0.3, "known body": 0.2, "low score": 0.7}
"""That a pose needs to be used. Lower: fewer sightings without a pose, more that are garbled."""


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
        known = [w for w in self.workers if w.in_sight or frame.t - w.last_seen <= _JUST_LOST_S]
        lens = frame.calibration.color
        owners = association.assign_boxes([person.box for person in result.people], known, lens)
        for index, person in enumerate(result.people):
            centre, ranged_by = place_box(person.box, frame)
            if (worker := owners.get(index)) is None:
                if any(duplicates.is_second_box(person, centre, other) for other in known):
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
            worker.see_pose(body, lens)
            if detection.found_on is not None:
                covered = any(duplicates.covers(o.body, body) for o in usable if o is not detection)
                worker.see_clothing(body, in_the_clear=not covered)
                worker.estimate, worker.posed_at = (body, detection.found_on), frame.t
            if worker.confirmed or detection.found_on is not None:
                worker.weigh(evidence)
        posed = [worker for worker in self.workers if worker.posed]
        for known in self.workers:
            box_only = known.boxed and not known.posed
            if box_only and any(duplicates.shadows(known, other) for other in posed):
                known.miss_box()
        return unused

    def review(self, frame: Frame) -> list[Worker]:
        """Confirm the tracks that have earned it. Remove and return those that have ended."""
        t, lens = frame.t, frame.calibration.color
        elapsed_s, self._reviewed_at = t - self._reviewed_at, t
        for worker in list(self.workers):
            if not worker.in_sight:
                worker.liveness.lose_sight()
                worker.weigh(existence.of_absence(elapsed_s, _whereabouts(worker, lens)))
                continue
            worker.last_seen, worker.last_centre = t, worker.centre
            self._watch(frame, worker)
            worker.confirmed |= bool(worker.score >= existence.CONFIRM)
            if not worker.confirmed and worker.detected_at < worker.first_seen:
                # What the detector never saw, and gathers no other evidence, must not linger.
                worker.weigh(existence.of_absence(elapsed_s, "hidden"))
            ready = worker.confirmed and t - worker.first_seen >= FIRST_LOOK_S
            if ready and not worker.reported and worker.liveness.is_alive(t):
                worker.reported, worker.resumes = True, lost_worker_like(worker, self.workers, lens)
                self.workers = [other for other in self.workers if other is not worker.resumes]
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
            if other is not worker
            and other.in_sight
            and other.centre[2] < _IN_FRONT * worker.centre[2]
        ]
        box = boxes.clipped(worker.box, lens)
        around = boxes.padded(box, boxes.size_of(box)[0] / 2)
        alone = not any(o is not worker and boxes.shared_area(o.box, around) for o in self.workers)
        worker.liveness.watch(
            frame.t, frame.pyramid, box, in_front, doubtful=not (alone and worker.posed)
        )
        if not worker.reported and worker.posed:
            ends = project(np.array([worker.first_centre, worker.centre]), lens)
            if math.dist(*ends) * worker.centre[2] / lens.fx > _WALKED_M:
                worker.liveness.credit(frame.t)


def _has_ended(worker: Worker) -> bool:
    if worker.lifeless and worker.reported and worker.in_sight:
        return True
    # A poster is dropped when something passes it, lest the passer-by take over its past.
    if worker.lifeless and not worker.reported and not worker.in_sight:
        return True
    # Without a number or clothes, there is nothing for a newcomer to take over.
    if not worker.reported and worker.body is None and worker.t - worker.last_seen > _JUST_LOST_S:
        return True
    return worker.score <= existence.DELETE


def _is_usable(detection: Detection) -> bool:
    """Whether a pose is clear enough to report. The network answers even for bare floor."""
    body, sought = detection.body, detection.sought
    if body.framed.sum() < 3:
        return False
    sure = body.score > 0.5
    if body.support is None:
        return sure and body.sharpness > _LEAST_SHARPNESS["no depth"]
    if not (0.6 < body.scale < 1.6 and body.support > 0.3):
        return False
    # Depth that finds a known worker's body in place makes up for a doubtful network.
    known = isinstance(sought, Worker) and sought.confirmed and body.support + body.covered > 0.8
    case = "known body" if known else "depth" if sure else "low score"
    return body.sharpness > _LEAST_SHARPNESS[case]


def _is_well_framed(detection: Detection) -> bool:
    """A badly cropped body is distorted, so it is looked at once more before it counts."""
    if not isinstance(detection.sought, Proposal) or detection.sought.is_retry:
        return True
    return detection.body.fills(detection.sought.region)


def _whereabouts(worker: Worker, lens: Intrinsics) -> str:
    """Return the key of `existence.LIFETIMES_S` for someone who is out of sight."""
    if not worker.confirmed:
        return "tentative"
    sensed = worker.t - worker.sensed_at < _SENSED_S
    if is_at_edge(worker.centre, lens, _LEAVING_M):
        return "hidden" if sensed else "leaving"
    if sensed:
        return "in depth"
    return "hidden" if worker.body is None or worker.body.framed[TRUNK].all() else "half out"
