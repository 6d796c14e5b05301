"""Turns skeletons into numbered sightings in the site frame, and keeps the excluded out."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from capture.crew.detection.lifting import TRUNK
from capture.crew.sighting import CrewFrame, Sighting
from capture.crew.tracking.worker import Worker
from capture.settings import Zone
from capture.site.geometry import Array, project, site_frame, transform
from capture.site.survey import Survey
from capture.site.zones import ZoneFollower, feet_of
from capture.skeleton.joints import LEFT_ANKLE, LEFT_HIP, LEFT_KNEE, RIGHT_HIP, SEEN_CONFIDENCE
from capture.sources.frames import Calibration

_ANKLE_M = 0.08
_KNEE_M = 0.06
_STANDING_HIPS_M = 0.9
"""Until the legs have been seen, a worker is taken to be standing."""


class Visits:
    def __init__(self, zones: Sequence[Zone], survey: Survey) -> None:
        self._zones = zones
        self._excludes = any(zone.exclude for zone in zones)
        self._survey = survey
        self._visits: dict[Worker, _OpenVisit] = {}
        self._count = 0

    def report(
        self, seen: Sequence[Worker], gone: Sequence[Worker], calibration: Calibration
    ) -> CrewFrame:
        sightings: list[Sighting] = []
        ended = []
        for worker in seen:
            visit = self._visit_of(worker)
            sighting = visit.sight(worker, self._survey, calibration)
            if visit.zones.excludes(sighting.joints, visit.excluded):
                # Whoever comes out again is a new worker, so the time inside cannot be told.
                ended.append(visit.number)
                visit.number, visit.excluded, visit.held = None, True, []
            elif not self._excludes or self._can_place(worker):
                visit.excluded = False
                visit.held.append(sighting)
                if worker.admitted:
                    sightings += self._release(visit)
        ended += [self._visits.pop(worker).number for worker in gone]
        departed = tuple(number for number in ended if number is not None)
        return CrewFrame(tuple(sorted(sightings, key=lambda sighting: sighting.t)), departed)

    def _can_place(self, worker: Worker) -> bool:
        return worker.body.support is not None and self._survey.is_sure

    def _visit_of(self, worker: Worker) -> "_OpenVisit":
        if worker not in self._visits:
            self._visits[worker] = _OpenVisit(ZoneFollower(self._zones))
        visit = self._visits[worker]
        if worker.resumes is not None:
            earlier, worker.resumes = self._visits.pop(worker.resumes), None
            visit.number, visit.released_until = earlier.number, earlier.released_until
        return visit

    def _release(self, visit: "_OpenVisit") -> list[Sighting]:
        if visit.number is None:
            self._count += 1
            visit.number = self._count
        fresh = [replace(s, worker=visit.number) for s in visit.held if s.t > visit.released_until]
        visit.held, visit.released_until = [], visit.held[-1].t
        return fresh


class _OpenVisit:
    def __init__(self, zones: ZoneFollower) -> None:
        self.zones = zones
        self.number: int | None = None
        self.excluded = False
        self.held: list[Sighting] = []
        """Sightings that wait for the end of the worker's probation."""
        self.released_until = -math.inf
        self._ranged = False
        self._centre: Array | None = None
        self._spot = np.zeros(3)
        self._hips_m = _STANDING_HIPS_M
        self._t = -math.inf

    def sight(self, worker: Worker, survey: Survey, calibration: Calibration) -> Sighting:
        figure, site = worker.figure, survey.camera_to_site
        joints = figure.joints
        centre = joints[TRUNK].sum(axis=0) / 4
        shape = joints - centre
        if worker.body.support is None:
            # Distance by apparent size is jittery, so the worker's steadied place is used.
            centre = worker.centre
        else:
            self._ranged = True
        if site is not None and self._ranged:
            placed, self._centre = transform(site, shape + centre), None
        else:
            placed = self._stood_on_floor(worker, shape, centre, survey.up)
        lens = calibration.color
        pixels = project(joints, lens) / (lens.width, lens.height)
        margin = 0.15 / centre[2] * np.array([lens.fx / lens.width, lens.fy / lens.height])
        box = np.r_[pixels.min(axis=0) - margin, pixels.max(axis=0) + margin].clip(0, 1)
        return Sighting(
            box=box.astype(np.float32),
            feet=feet_of(box),
            worker=0,
            t=figure.t,
            joints=placed.astype(np.float32),
            confidence=figure.confidence.astype(np.float32),
            pixels=project(joints, calibration.color).astype(np.float32),
            zone=self.zones.update(placed) if self._ranged or site is not None else None,
        )

    def _stood_on_floor(self, worker: Worker, shape: Array, centre: Array, up: Array) -> Array:
        """Without a measured floor, the feet say where it is."""
        turn = site_frame(up, 0.0)[:3, :3]
        shape = shape @ turn.T
        elapsed, self._t = worker.figure.t - self._t, worker.figure.t
        # A better idea of up shifts the whole plan. That is let in too slowly to pass for walking.
        spot = turn @ centre
        if self._centre is not None:
            lag = self._spot - turn @ self._centre
            spot += lag * max(0.0, 1 - 0.03 * elapsed / (math.hypot(lag[0], lag[2]) + 1e-9))
        self._spot, self._centre = spot, centre
        hips = shape[[LEFT_HIP, RIGHT_HIP], 1].mean()
        if worker.figure.confidence[LEFT_ANKLE:].max() >= SEEN_CONFIDENCE:
            ankles, knees = shape[LEFT_ANKLE:, 1], shape[LEFT_KNEE:LEFT_ANKLE, 1]
            height = hips - min(ankles.min() - _ANKLE_M, knees.min() - _KNEE_M)
            self._hips_m += (height - self._hips_m) * (1 - math.exp(-elapsed / 0.1))
        elif worker.figure.confidence[LEFT_KNEE:LEFT_ANKLE].min() >= 0.85:
            height = hips - shape[LEFT_KNEE:, 1].min() + _ANKLE_M
            self._hips_m += (height - self._hips_m) * (1 - math.exp(-elapsed / 0.5))
        return np.asarray(shape + np.array([spot[0], self._hips_m - hips, spot[2]]))
