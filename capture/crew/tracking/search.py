"""Decides where the network looks: at each worker, for those who were lost, and for newcomers."""

import math
from collections.abc import Sequence

import numpy as np

from capture.crew.detection.depth_proposals import MAX_RANGE_M, DepthLeads
from capture.crew.detection.motion_proposals import MotionLeads, sweep
from capture.crew.detection.proposals import Proposal, Rations
from capture.crew.detection.surface import read_surface
from capture.crew.tracking.pose_requests import PoseRequest
from capture.crew.tracking.worker import Worker
from capture.pose.landmarks import PoseBackend, Region
from capture.site.cloud import Cloud
from capture.site.geometry import Array, unproject
from capture.site.survey import Survey
from capture.sources.frames import Frame

_SEARCH_EVERY_S = 0.19
_EAGER_S = 5.0
"""For this long after a worker is lost, depth is searched in every round."""
_BLIND_LOOK_EVERY_S = 0.19
"""How often to look for a lost worker when there is no depth to say where."""
_DETECT_STIRRING_S = 1.0
_DETECT_STILL_S = 10.0
_SWEEP_EVERY_S = 2.0
_TRACE_M2 = 0.06


class SearchScheduler:
    def __init__(self, backend: PoseBackend) -> None:
        self._backend = backend
        self._depth = DepthLeads()
        self._motion = MotionLeads()
        self._rations = Rations()
        self._searched_at = self._detected_at = -math.inf
        self._detections = self._tiles_swept = 0
        self._swept_at = -math.inf

    def is_new(self, pixels: Array) -> bool:
        return self._motion.is_foreground(pixels)

    def is_due(self, frame: Frame, crew: Sequence[Worker]) -> bool:
        """Whether this round needs a search, and so a point cloud."""
        return frame.t - self._searched_at >= _SEARCH_EVERY_S or (
            frame.depth is not None
            and any(w.admitted and w.misses and frame.t - w.last_seen < _EAGER_S for w in crew)
        )

    def follow(self, frame: Frame, crew: Sequence[Worker]) -> list[PoseRequest]:
        """Aims at those who are expected where they were heading."""
        aims = []
        for worker in crew:
            ranged = frame.depth is not None and worker.body.support is not None
            wait = _BLIND_LOOK_EVERY_S * (5 if ranged else 1)
            eager = worker.misses < (1 if ranged and worker.admitted else 3)
            if eager or frame.t - worker.last_sought >= wait:
                worker.last_sought = frame.t
                aims.append(PoseRequest.at_worker(worker, frame, worker.expected_centre(frame.t)))
        return aims

    def search(
        self, frame: Frame, cloud: Cloud | None, survey: Survey, crew: Sequence[Worker]
    ) -> list[PoseRequest]:
        """Aims at whatever the workers in sight do not account for."""
        t = self._searched_at = frame.t
        in_sight = [worker for worker in crew if not worker.misses]
        aims: list[PoseRequest] = []
        leads = self._motion.find(t, frame.color, [worker.body.pixels for worker in in_sight])
        stirring = self._motion.stirring and cloud is None
        if cloud is not None:
            # Sunlight and distance leave parts of a view without depth. Motion still shows there.
            leads = [lead for lead in leads if lead.stirring and _lacks_depth(frame, lead.region)]
            skeletons = [w.figure.joints + w.expected_centre(t) - w.centre for w in in_sight]
            lens = frame.calibration.color
            leads += self._depth.find(t, cloud, lens, survey.up, survey.height_m, skeletons)
            aims = self._trace(frame, survey.up, [w for w in crew if w.misses and w.admitted])
            leads = [lead for lead in leads if not any(_covers(aim, lead) for aim in aims)]
        leads = self._rations.choose(t, leads)
        if frame.calibration.depth is None:
            leads += self._sweep(frame, in_sight)
        wait = min(_DETECT_STIRRING_S if stirring else _DETECT_STILL_S, 0.1 * 2**self._detections)
        if t - self._detected_at >= wait:
            leads += self._detect(frame, in_sight)
        return aims + [PoseRequest.at_lead(lead, frame) for lead in leads]

    def _trace(self, frame: Frame, up: Array, lost: Sequence[Worker]) -> list[PoseRequest]:
        """Follows lost workers by what depth still shows of them."""
        t, aims = frame.t, []
        for worker in lost:
            centre, area = self._depth.settle(worker.expected_centre(t), up)
            if area < _TRACE_M2:
                continue
            if area > 2 * _TRACE_M2:
                worker.last_sensed = t
            # The longer it has been in vain, the less often.
            if t - worker.last_sought >= min(1.0, 0.1 * (t - worker.last_seen - 1)):
                worker.last_sought = t
                aims.append(PoseRequest.at_worker(worker, frame, centre))
        return aims

    def _sweep(self, frame: Frame, in_sight: Sequence[Worker]) -> list[Proposal]:
        """Without depth, only trying every place finds someone who is still and faces away."""
        tiles = sweep(frame.color.shape[1], frame.color.shape[0])
        first_pass = self._tiles_swept < len(tiles)
        if not first_pass and frame.t - self._swept_at < _SWEEP_EVERY_S:
            return []
        self._swept_at, start = frame.t, self._tiles_swept
        self._tiles_swept += 3 if first_pass else 1
        chosen = [tiles[k % len(tiles)] for k in range(start, self._tiles_swept)]
        return _unclaimed(chosen, in_sight)

    def _detect(self, frame: Frame, in_sight: Sequence[Worker]) -> list[Proposal]:
        """The detector sees small heads poorly, so it takes the image and its ends in turn."""
        height, width = frame.color.shape[:2]
        side = min(height, width)
        views = (
            None,
            Region(side / 2, side / 2, side),
            Region(width - side / 2, height - side / 2, side),
        )
        found = self._backend.detect(frame.color, views[self._detections % len(views)])
        self._detected_at = frame.t
        # Past the quick first rounds the count only picks the view.
        self._detections = self._detections + 1 if self._detections < 11 else 9
        return _unclaimed(found, in_sight)


def _unclaimed(regions: Sequence[Region], in_sight: Sequence[Worker]) -> list[Proposal]:
    return [
        Proposal(region)
        for region in regions
        if not any(_same_place(region, worker.body.region) for worker in in_sight)
    ]


def _lacks_depth(frame: Frame, region: Region) -> bool:
    if frame.depth is None or frame.calibration.depth is None:
        return True
    ray = unproject(np.array([[region.x, region.y]]), frame.calibration.color)
    middle = MAX_RANGE_M / 2
    found = read_surface(frame.depth, frame.calibration.depth, ray * middle, 0.1, middle)
    return bool(found[0, 1] < 0.2)


def _same_place(first: Region, second: Region) -> bool:
    return math.hypot(first.x - second.x, (first.y - second.y) / 3) < 0.08 * second.size


def _covers(aim: PoseRequest, lead: Proposal) -> bool:
    """Whether a lead is the lost worker who is being aimed at, for as long as that is hopeful."""
    if not isinstance(aim.sought, Worker) or aim.centre is None or lead.z is None:
        return False
    near = abs(lead.z - aim.centre[2]) < 0.5 and _same_place(lead.region, aim.region)
    return near and aim.sought.misses < 3
