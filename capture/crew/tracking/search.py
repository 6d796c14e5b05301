"""Decides where the pose network looks: at each worker, for the lost, and at new depth."""

import math
from collections.abc import Sequence

from capture.crew.detection import boxes
from capture.crew.detection.depth_proposals import DepthProposer
from capture.crew.detection.lifting import LiftedPose
from capture.crew.detection.motion import carried_pose, changed_pixels
from capture.crew.detection.proposals import Proposal, ProposalBudget, regions_for_box
from capture.crew.tracking.pose_requests import Detection, PoseRequest
from capture.crew.tracking.worker import Worker
from capture.pose.landmarks import PoseBackend, Region
from capture.site.cloud import Cloud
from capture.site.flow import Thumbnail
from capture.site.geometry import Array
from capture.site.survey import Survey
from capture.sources.frames import Frame

STILL_SHARE = 0.002
"""With depth, the last pose is repeated if less of the worker's box has changed since."""
_REPEAT_S = {"alive": 0.33, "calm": 0.55, "lifeless": 3.0}
"""The longest that a pose serves: a worker, a calm one in video, and what may be a poster."""
_SETTLING_S = 0.3
_QUICK_RETRIES = 3
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.03, 1.0
"""Between attempts at a pose that keep failing. The wait grows, and faster for a doubtful track."""
SMALLEST_POSE_PX = 40
_SEARCH_EVERY_S = 0.19
_EAGER_S = 5.0
"""For this long after a worker is lost, depth is searched in every frame."""
_TRACE_M2 = 0.06
"""The least surface in depth that can be a part of a lost worker."""


class SearchScheduler:
    def __init__(self, backend: PoseBackend) -> None:
        self._backend = backend
        self._depth = DepthProposer()
        self._budget = ProposalBudget()
        self._searched_at = -math.inf

    def follow(
        self, frame: Frame, thumbnail: Thumbnail, crew: Sequence[Worker]
    ) -> tuple[list[PoseRequest], list[Detection]]:
        """Return requests for the known workers, and the poses of those who have hardly moved."""
        requests, repeated = [], []
        for worker in crew:
            if (body := _last_pose_again(worker, frame, thumbnail)) is not None:
                repeated.append(Detection(worker, body, None))
            elif (request := self._request_for(worker, frame)) is not None:
                worker.requested_at = frame.t
                requests.append(request)
        return requests, repeated

    def is_due(self, t: float, crew: Sequence[Worker]) -> bool:
        """Whether depth is to be searched in this frame."""
        eager = any(w.confirmed and not w.posed and t - w.posed_at < _EAGER_S for w in crew)
        return eager or t - self._searched_at >= _SEARCH_EVERY_S

    def search(
        self, frame: Frame, cloud: Cloud, survey: Survey, crew: Sequence[Worker]
    ) -> list[PoseRequest]:
        """Return requests for person-sized things in depth that no posed worker accounts for."""
        t = self._searched_at = frame.t
        skeletons = [w.skeleton.joints + w.centre - w.last_centre for w in crew if w.posed]
        lens = frame.calibration.color
        proposals = self._depth.find(t, cloud, lens, survey.up, survey.height_m, skeletons)
        lost = [w for w in crew if w.confirmed and w.body is not None and not w.posed]
        requests = self._trace(frame, survey.up, lost)
        proposals = [p for p in proposals if not any(_covers(each, p) for each in requests)]
        chosen = self._budget.choose(t, proposals)
        return requests + [PoseRequest.for_proposal(proposal, frame) for proposal in chosen]

    def _request_for(self, worker: Worker, frame: Frame) -> PoseRequest | None:
        t, lens = frame.t, frame.calibration.color
        traced = frame.depth is not None and worker.ranged and worker.confirmed
        centre = worker.centre if worker.ranged or worker.body is not None else None
        if worker.body is not None and worker.misses < (1 if traced else _QUICK_RETRIES):
            return PoseRequest(worker, worker.expected_pose(worker.centre, lens)[0], centre)
        attempts, waited = worker.box_attempts, t - worker.requested_at
        longest = _LONGEST_WAIT_S if worker.reported else _REPEAT_S["lifeless"]
        wait = min(_FIRST_WAIT_S * (2 if worker.score > 0 else 8) ** min(attempts, 9), longest)
        if worker.boxed and waited >= wait and boxes.size_of(worker.box).max() > SMALLEST_POSE_PX:
            worker.box_attempts += 1
            return PoseRequest(worker, self._guess(worker, frame, attempts), centre, from_box=True)
        if worker.body is not None and waited >= _LONGEST_WAIT_S / (1 if traced else 2):
            return PoseRequest(worker, worker.expected_pose(worker.centre, lens)[0], centre)
        return None

    def _guess(self, worker: Worker, frame: Frame, attempt: int) -> Region:
        """Return a region for a box: each stance that could fill it in turn, then by its head."""
        guesses = regions_for_box(worker.box, frame.calibration.color)
        if (turn := attempt % (len(guesses) + 1)) != 1:
            return guesses[max(0, turn - 1)]
        x, y = boxes.middle_of(worker.box)
        around = Region(x, y, 1.2 * float(boxes.size_of(worker.box).max()))
        heads = self._backend.detect(frame.color, around)
        return min(heads, key=lambda region: abs(region.x - x), default=guesses[0])

    def _trace(self, frame: Frame, up: Array, lost: Sequence[Worker]) -> list[PoseRequest]:
        """Follow lost workers by what depth still shows of them."""
        t, requests = frame.t, []
        for worker in lost:
            centre, area = self._depth.settle(worker.centre, up)
            if area < _TRACE_M2:
                continue
            if area > 2 * _TRACE_M2:
                worker.sensed_at = t
            # The longer it has been in vain, the less often.
            if t - worker.requested_at >= min(_LONGEST_WAIT_S, 0.1 * (t - worker.posed_at - 1)):
                worker.requested_at = t
                region, _ = worker.expected_pose(centre, frame.calibration.color)
                requests.append(PoseRequest(worker, region, centre))
        return requests


def _last_pose_again(worker: Worker, frame: Frame, thumbnail: Thumbnail) -> LiftedPose | None:
    """Return the network's last pose, brought up to this frame, if that serves for a new one."""
    if not worker.posed or worker.estimate is None or (worker.ranged and frame.depth is None):
        return None
    state = "lifeless" if worker.lifeless else "calm" if worker.calm else "alive"
    too_old = worker.t - worker.posed_at > _REPEAT_S[state]
    # The first poses still improve as the region settles on the body.
    if too_old or worker.posed_at - worker.first_seen <= _SETTLING_S:
        return None
    (body, found_on), lens = worker.estimate, frame.calibration.color
    if worker.ranged:
        return body if changed_pixels(found_on, thumbnail, worker.box) < STILL_SHARE else None
    expected = worker.expected_pose(worker.centre, lens)[1]
    carried = carried_pose(body, found_on, thumbnail, expected, lens)
    worker.steady = carried is not None
    return carried


def _covers(request: PoseRequest, proposal: Proposal) -> bool:
    """Whether a proposal is the lost worker who is being sought, for as long as that is hopeful."""
    if not isinstance(request.sought, Worker) or request.centre is None:
        return False
    here, there = proposal.region, request.region
    aligned = math.hypot(here.x - there.x, (here.y - there.y) / 3) < 0.08 * there.size
    near = abs(proposal.z - request.centre[2]) < 0.5
    return aligned and near and request.sought.misses < _QUICK_RETRIES
