"""Turns tracks into numbered sightings, and keeps out whoever is in an exclusion zone."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.boxes import clipped
from capture.crew.sighting import CrewFrame, Sighting
from capture.crew.tracking.placement import HIPS, Placement
from capture.crew.tracking.worker import Worker
from capture.settings import Zone
from capture.site.flow import inverse, warped
from capture.site.geometry import Array, project
from capture.site.viewpoint import Viewpoint
from capture.site.zones import ZoneFollower, feet_of
from capture.skeleton.joints import JOINT_COUNT
from capture.sources.frames import Intrinsics

LONGEST_HELD_S = 20.0
"""How far back a worker's sightings reach when the track is first reported."""
_SWAY_SHARE = 0.15


class Visits:
    def __init__(self, zones: Sequence[Zone]) -> None:
        self._zones = zones
        self._needs_range = any(zone.exclude and zone.on == "floor" for zone in zones)
        self._visits: dict[Worker, _OpenVisit] = {}
        self._count = 0

    def report(self, crew: Sequence[Worker], view: Viewpoint, lens: Intrinsics) -> CrewFrame:
        """Return the sightings of those in sight."""
        sightings: list[Sighting] = []
        ended = []
        for worker in (worker for worker in crew if worker.in_sight):
            visit = self._visit_of(worker)
            sighting = visit.sight(worker, view, lens)
            if visit.zones.excludes(sighting.joints, visit.excluded, sighting.feet):
                # Whoever comes out again is a new worker, so the time inside cannot be told.
                ended.append(visit.number)
                visit.number, visit.excluded = None, True
                visit.held.clear()
            elif not self._needs_range or (worker.ranged and worker.posed):
                visit.excluded = False
                visit.held.append(sighting)
                if worker.reported:
                    sightings += self._release(visit)
                elif worker.t - visit.held[0].t > LONGEST_HELD_S:
                    visit.held.popleft()
        departed = tuple(number for number in ended if number is not None)
        return CrewFrame(tuple(sorted(sightings, key=lambda sighting: sighting.t)), departed)

    def end(self, gone: Sequence[Worker]) -> tuple[int, ...]:
        """Return the numbers of the visits that end with these tracks."""
        tracks = [track for worker in gone for track in (worker, worker.resumes)]
        visits = [self._visits.pop(track) for track in tracks if track in self._visits]
        return tuple(visit.number for visit in visits if visit.number is not None)

    def _visit_of(self, worker: Worker) -> "_OpenVisit":
        if worker not in self._visits:
            self._visits[worker] = _OpenVisit(ZoneFollower(self._zones))
        visit = self._visits[worker]
        if worker.resumes is not None and (earlier := self._visits.pop(worker.resumes, None)):
            visit.number, visit.released_until = earlier.number, earlier.released_until
            earlier_ones = [s for s in earlier.held if s.t < worker.first_seen]
            visit.held.extendleft(reversed(earlier_ones))
        worker.resumes = None
        return visit

    def _release(self, visit: "_OpenVisit") -> list[Sighting]:
        if visit.number is None:
            self._count += 1
            visit.number = self._count
        fresh = [replace(s, worker=visit.number) for s in visit.held if s.t > visit.released_until]
        visit.released_until = visit.held[-1].t
        visit.held.clear()
        return fresh


class _OpenVisit:
    def __init__(self, zones: ZoneFollower) -> None:
        self.zones = zones
        self.number: int | None = None
        self.excluded = False
        self.held: deque[Sighting] = deque()
        """Sightings that wait for the track to be confirmed, and to show life."""
        self.released_until = -math.inf
        self._placement = Placement()

    def sight(self, worker: Worker, view: Viewpoint, lens: Intrinsics) -> Sighting:
        joints = self._placement.place(worker, view)
        if worker.posed:
            pixels, confidence = project(worker.skeleton.joints, lens), worker.skeleton.confidence
        else:
            pixels, confidence = np.full((JOINT_COUNT, 2), np.nan), np.zeros(JOINT_COUNT)
            pixels[HIPS] = project(worker.centre, lens)
        box = clipped(worker.box, lens) / ((lens.width, lens.height) * 2)
        feet = _feet_in_home_view(box, worker, view.home.motion, lens)
        on_plan = self._placement.ranged or view.camera_to_site is not None
        return Sighting(
            worker=0,
            t=worker.t,
            joints=joints.astype(np.float32),
            confidence=confidence.astype(np.float32),
            pixels=pixels.astype(np.float32),
            zone=self.zones.update(joints if on_plan else joints * np.nan, feet),
            box=box.astype(np.float32),
            feet=feet,
        )


def _feet_in_home_view(
    box: Array, worker: Worker, motion: Array | None, lens: Intrinsics
) -> NDArray[np.float32]:
    if motion is None:
        return feet_of(box)
    to_home, (x, y) = inverse(motion), feet_of(box)
    feet = warped(to_home, np.array([x, y], np.float64))
    # The picture's lower edge moves with a shake. The feet that it cuts off do not.
    if y > 0.99 and worker.posed and worker.body is not None:
        beyond = warped(to_home, np.array([x, max(y, worker.body.box[3] / lens.height)]))
        feet[1] = min(beyond[1], 1.0 if feet[1] < 1 + _SWAY_SHARE else feet[1])
    return feet.astype(np.float32)
