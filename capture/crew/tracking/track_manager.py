"""Who is who: gives each body to a worker, admits newcomers and ends visits."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from capture.crew.detection.clothing import clothing_difference
from capture.crew.detection.lifting import TRUNK, LiftedPose
from capture.crew.detection.proposals import Proposal
from capture.crew.tracking.pose_requests import Detection
from capture.crew.tracking.worker import Worker
from capture.site.geometry import Array, project
from capture.sources.frames import Intrinsics

HIDDEN_S = 8.0
"""A visit ends when the worker has been hidden this long. More risks joining two people."""
LEFT_VIEW_S = 1.5
"""The same for a worker who was last seen walking out of the image."""
HALF_OUT_S = 3.5
"""The same for a worker whose trunk was cut by the edge of the image."""
LONGEST_UNSEEN_S = 60.0
"""The same while depth still shows a body where the worker was."""
_STRANGER = 7.5
"""A body stranger than this to a worker is somebody else. More swaps ids, less breaks them."""
_STRANGER_AFTER_A_WHILE = 4.5
_ADMISSION_MERIT = 4.0
"""More keeps out more things that look like people, and admits people later."""
_BEYOND_SCORE = 0.7
"""The score falls for a half-hidden body. With depth, this much conviction overrules it."""
_SHORTEST_PROBATION_S = 0.25
_LONGEST_PROBATION_S = 1.2


class TrackManager:
    def __init__(self) -> None:
        self.workers: list[Worker] = []
        """Those on probation too."""

    def update(
        self, t: float, looks: Sequence[Detection], lens: Intrinsics
    ) -> tuple[list[Worker], list[Detection]]:
        """Returns the workers who were seen, and the looks that were too faint to use."""
        faint = [look for look in looks if not _is_person(look)]
        looks = _distinct(t, [look for look in looks if _is_person(look)])
        owners = self._assign(t, looks)
        for worker in self.workers:
            worker.misses += worker not in owners.values()
        seen = []
        for i, look in enumerate(looks):
            if (owner := owners.get(i)) is not None:
                overlapped = any(_overlaps(o.body, look.body) for o in looks if o is not look)
                owner.see(t, look.body, in_the_clear=not overlapped)
            elif _merit(look) > 0 and _is_well_framed(look):
                owner = Worker(t, look.body)
                self.workers.append(owner)
            else:
                faint.append(look)
                continue
            seen.append(owner)
            if not owner.admitted and not any(_is_part_of(look.body, o.body) for o in looks):
                owner.merit += _merit(look)
        for worker in seen:
            if not worker.admitted and _is_proven(t, worker):
                self._admit(worker, lens)
        return seen, faint

    def dismiss(self, t: float, lens: Intrinsics) -> list[Worker]:
        """Removes and returns those whose visit, or probation, is over."""
        gone = [worker for worker in self.workers if _is_gone(t, worker, lens)]
        self.workers = [worker for worker in self.workers if worker not in gone]
        return gone

    def _assign(self, t: float, looks: Sequence[Detection]) -> dict[int, Worker]:
        """The surest pairs go first. Someone long unseen is taken back only on good evidence."""
        pairs = []
        for i, look in enumerate(looks):
            for k, worker in enumerate(self.workers):
                cost, limit = _cost(t, look, worker), _STRANGER
                unseen_s = t - worker.last_seen if worker.misses else 0.0
                if unseen_s > 2 and look.sought is not worker:
                    continue
                if unseen_s > 0.5:
                    limit = _STRANGER_AFTER_A_WHILE if _merit(look) > 0 else 2.0
                if cost < limit:
                    pairs.append((cost, i, k))
        owners: dict[int, Worker] = {}
        for _, i, k in sorted(pairs):
            if i not in owners and self.workers[k] not in owners.values():
                owners[i] = self.workers[k]
        return owners

    def _admit(self, newcomer: Worker, lens: Intrinsics) -> None:
        """A newcomer who looks like someone just lost, and could have got here, is that worker."""
        lost = [worker for worker in self.workers if worker.admitted and worker.misses]
        likeliest = min(lost, key=lambda worker: _unlikeness(worker, newcomer), default=None)
        newcomer.admitted = True
        # Nobody new appears in the middle of the room as often as someone lost there does.
        limit = 0.24 if _is_at_edge(newcomer.origin, lens, 0.6) else 0.36
        if likeliest is not None and _unlikeness(likeliest, newcomer) < limit:
            newcomer.resumes = likeliest
            self.workers.remove(likeliest)


def _is_proven(t: float, worker: Worker) -> bool:
    """At a low frame rate, fewer sightings over a longer time must do."""
    watched_s = t - worker.first_seen
    if watched_s > 2 * _SHORTEST_PROBATION_S:
        return worker.merit >= 0.7 * _ADMISSION_MERIT
    return watched_s >= _SHORTEST_PROBATION_S and worker.merit >= _ADMISSION_MERIT


def _unlikeness(lost: Worker, newcomer: Worker) -> float:
    offset = newcomer.origin - lost.centre
    if newcomer.body.support is None:
        # Distance by apparent size is too rough to count in full.
        offset = offset - 0.6 * lost.centre * offset[2] / lost.centre[2]
    distance = float(np.linalg.norm(offset))
    if distance > 0.9 + 1.8 * max(newcomer.first_seen - lost.last_seen, 0):
        return math.inf
    return clothing_difference(lost.clothing, newcomer.clothing) + 0.025 * distance


def _is_person(look: Detection) -> bool:
    body = look.body
    if body.framed.sum() < 3:
        return False
    if body.support is None:
        return body.score > 0.5 and body.conviction > 0.35
    if not (0.6 < body.scale < 1.6 and body.support > 0.3):
        return False
    # Depth that finds a known worker's body in place makes up for a doubtful network.
    known = isinstance(look.sought, Worker) and look.sought.admitted
    backed = known and body.support + body.covered > 0.8
    return body.conviction > (0.2 if backed else 0.3 if body.score > 0.5 else _BEYOND_SCORE)


def _merit(look: Detection) -> float:
    """One sighting's evidence that a newcomer is a person; negative if it speaks against."""
    body = look.body
    excused = body.support is not None and body.conviction > _BEYOND_SCORE
    if body.score < 0.8 and not excused:
        return -0.3
    if body.framed[TRUNK].sum() < 2 or body.visibility[:3].max() < 0.7:
        return -0.3
    if body.support is None:
        # What has neither a size in depth nor moved into place must look the part all the more.
        par = 0.5 if look.is_new else 0.66
    elif body.support + body.covered > 0.6 and 0.72 < body.scale < 1.45 and not body.flat:
        par = 0.45 if body.support > 0.75 else 0.5
    else:
        return -0.3
    return min(1.2, (body.conviction - par) * 3.6 / (1.1 - par))


def _is_well_framed(look: Detection) -> bool:
    """A badly cropped body is distorted, so it is looked at once more before it counts."""
    if not isinstance(look.sought, Proposal) or look.sought.is_second_chance:
        return True
    tried, wanted = look.sought.region, look.body.region
    shift = math.hypot(tried.x - wanted.x, tried.y - wanted.y) / wanted.size
    return shift < 0.15 and 0.75 < tried.size / wanted.size < 1.4


def _cost(t: float, look: Detection, worker: Worker) -> float:
    return worker.strangeness(t, look.body) - (look.sought is worker) + 1.5 * (not worker.admitted)


def _distinct(t: float, looks: list[Detection]) -> list[Detection]:
    """Of several looks that found one body, keeps the one that was meant for it."""

    if not any(_same_body(a.body, b.body) for a, b in combinations(looks, 2)):
        return looks

    def rank(look: Detection) -> float:
        doubt = 4 * (1 - look.body.conviction)
        if isinstance(look.sought, Proposal):
            return doubt + 3.0
        return doubt + min(_cost(t, look, look.sought), 8.0) + 2.0 * (look.sought.misses > 0)

    kept: list[Detection] = []
    for look in sorted(looks, key=rank):
        if not any(_same_body(look.body, other.body) for other in kept):
            kept.append(look)
    return kept


def _apart_m(first: LiftedPose, second: LiftedPose) -> float:
    """Between two heads and trunks as the camera sees them, whichever way each faces."""
    offsets = map(math.dist, first.spine.tolist(), second.spine.tolist())
    return sum(offsets) / 3 * float(min(first.centre[2], second.centre[2]))


def _same_body(first: LiftedPose, second: LiftedPose) -> bool:
    apart = _apart_m(first, second)
    if first.support is None or second.support is None:
        return apart < 0.25
    return apart < 0.33 and abs(first.centre[2] - second.centre[2]) < 0.35


def _overlaps(other: LiftedPose, body: LiftedPose) -> bool:
    return other.centre[2] < body.centre[2] + 0.3 and _apart_m(body, other) < 0.45


def _is_part_of(body: LiftedPose, nearer: LiftedPose) -> bool:
    """Without depth, a hard hat or a pocket close by can pass for a whole person far away."""
    if body.support is not None or body.centre[2] < 2 * nearer.centre[2]:
        return False
    head, _, hips = nearer.spine
    axis = np.linspace(head, hips, 7)
    offsets = np.linalg.norm(axis - body.spine.mean(axis=0), axis=1)
    return bool(offsets.min() * nearer.centre[2] < 0.2)


def _is_gone(t: float, worker: Worker, lens: Intrinsics) -> bool:
    if not worker.misses and worker.admitted:
        return False
    if not worker.admitted:
        overdue = t - worker.first_seen > _LONGEST_PROBATION_S and worker.sightings > 2
        return overdue or worker.misses > 2 or worker.merit < -0.5
    if _is_at_edge(worker.expected_centre(t), lens, 0.15):
        return t - worker.last_sensed > LEFT_VIEW_S or t - worker.last_seen > HIDDEN_S
    if not worker.body.framed[TRUNK].all():
        return t - worker.last_sensed > HALF_OUT_S or t - worker.last_seen > LONGEST_UNSEEN_S
    return t - worker.last_sensed > HIDDEN_S or t - worker.last_seen > LONGEST_UNSEEN_S


def _is_at_edge(centre: Array, lens: Intrinsics, within_m: float) -> bool:
    x, y = project(centre, lens)
    margin = within_m * lens.fx / max(centre[2], 0.5)
    return not (margin < x < lens.width - margin and 0 < y < lens.height - margin)
