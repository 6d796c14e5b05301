"""The loop from frames to sightings."""

import math
from collections import deque
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from capture.crew.body import place_body
from capture.crew.leads import Lead
from capture.crew.roster import Look, Roster
from capture.crew.scout import Scout
from capture.crew.sighting import CrewFrame, Sighting
from capture.crew.visit import Visit
from capture.crew.worker import Worker
from capture.frames import Frame
from capture.pose.landmarks import PoseBackend
from capture.settings import CameraSettings, PoseSettings
from capture.site.cloud import thin
from capture.site.geometry import Array, unit
from capture.site.mask import GREY, exclusion_mask
from capture.site.survey import Survey
from capture.site.zones import ZoneFollower

MOST_WORKERS = 12
_SCOUT_EVERY_S = 0.19
_SEEK_HIDDEN_EVERY_S = 0.19


class CrewTracker:
    def __init__(
        self,
        camera: CameraSettings,
        pose: PoseSettings,
        backend: PoseBackend,
        *,
        live: bool,
        camera_to_site: Array | None = None,
    ) -> None:
        """`camera_to_site` is the site frame of an earlier run, to notice a moved camera."""
        self._zones = camera.zones
        self._excludes = any(zone.exclude for zone in camera.zones)
        self._period_s = 1 / pose.rate_hz
        self._backend = backend
        self._live = live
        self._survey = Survey(camera.mount, camera_to_site)
        self._scout = Scout(backend)
        self._roster = Roster()
        self._visits: dict[Worker, Visit] = {}
        self._follow_ups: list[Lead] = []
        self._reported_until: dict[int, float] = {}
        self._due = self._scouted = -math.inf
        self._rounds: deque[float] = deque(maxlen=30)
        self._has_depth = True
        self._mask: NDArray[np.bool_] | None = None

    @property
    def camera_to_site(self) -> Array | None:
        """None while no floor is known."""
        return None if self._excludes and self._survey.moved else self._survey.camera_to_site

    @property
    def blind(self) -> bool:
        """Nobody is reported, because it cannot be told who is in an exclusion zone."""
        return self._excludes and (not self._has_depth or self.camera_to_site is None)

    @property
    def pose_rate_hz(self) -> float:
        """Poses a second for each worker, lately."""
        rounds = self._rounds
        return (len(rounds) - 1) / (rounds[-1] - rounds[0]) if len(rounds) > 1 else 0.0

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if not self._has_depth:
            notes.append("No depth: 3D is the pose network's own estimate, placed by body size.")
        if self.blind:
            notes.append(
                "Nobody is reported: exclusion zones need depth, a floor and a still camera."
            )
        return tuple(notes)

    def masked(self, frame: Frame) -> NDArray[np.uint8]:
        """The colour image without anything that could show someone in an exclusion zone."""
        if not self._excludes:
            return frame.color
        site = self.camera_to_site
        if self.blind or site is None or self._survey.unsettled:
            return np.full_like(frame.color, GREY)
        if self._mask is None:
            self._mask = exclusion_mask(self._zones, site, frame.calibration.color)
        return np.where(self._mask[..., None], np.uint8(GREY), frame.color)

    def update(self, frame: Frame) -> CrewFrame:
        t = frame.t
        if t < self._due:
            return CrewFrame()
        # Frames seldom fall on the beat: take one that is a little early, and keep the mean rate.
        beat = max(self._due + self._period_s / 4, t - self._period_s / 2)
        self._due = beat + 0.75 * self._period_s
        self._rounds.append(t)
        self._has_depth = frame.calibration.depth is not None

        leads, self._follow_ups = self._follow_ups, []
        if t - self._scouted >= _SCOUT_EVERY_S:
            self._scouted = t
            leads += self._look_around(frame)
        seen = self._roster.update(t, self._look(frame, leads))
        sightings = [sighting for worker in seen for sighting in self._report(worker, frame)]
        departed = []
        for worker in self._roster.dismiss(t, frame.calibration.color):
            self._visits.pop(worker, None)
            if worker.number in self._reported_until:
                del self._reported_until[worker.number]
                departed.append(worker.number)
        return CrewFrame(tuple(sorted(sightings, key=lambda s: s.t)), tuple(departed))

    def _look_around(self, frame: Frame) -> list[Lead]:
        cloud = None
        if frame.depth is not None and frame.calibration.depth is not None:
            cloud = thin(frame.depth, frame.calibration.depth)
            self._survey.update(frame.t, cloud, frame.up)
        if self.blind:
            return []
        workers = self._roster.workers
        leads = self._scout.leads(frame, cloud, self._survey, [w for w in workers if not w.misses])
        for worker in workers:
            if worker.misses and self._scout.depth.area_near(worker.centre) > 0.12:
                worker.last_sensed = frame.t
        return leads

    def _look(self, frame: Frame, leads: list[Lead]) -> list[Look]:
        if self.blind:
            return []
        t, lens = frame.t, frame.calibration.color
        sought = [
            worker
            for worker in self._roster.workers
            if worker.misses < 3 or t - worker.last_sought >= _SEEK_HIDDEN_EVERY_S
        ]
        regions = [worker.expected_region(t, lens) for worker in sought]
        found = self._backend.estimate(frame.color, regions + [lead.region for lead in leads])
        looks = []
        for worker, landmarks in zip(sought, found, strict=False):
            worker.last_sought = t
            if landmarks.score > 0.1:
                z = float(worker.expected_centre(t)[2])
                looks.append(Look(place_body(landmarks, frame, z), worker))
        for lead, landmarks in zip(leads, found[len(sought) :], strict=True):
            if landmarks.score >= 0.5:
                looks.append(Look(place_body(landmarks, frame, lead.z), lead))
            elif landmarks.score > 0.1 and not lead.follow_ups:
                self._follow_ups.append(replace(lead, region=landmarks.next_region, follow_ups=1))
        return looks

    def _report(self, worker: Worker, frame: Frame) -> list[Sighting]:
        if worker not in self._visits:
            self._visits[worker] = Visit(ZoneFollower(self._zones))
        visit = self._visits[worker]
        self._learn_up(worker)
        sighting = visit.record(worker, self._survey, frame.calibration.color)
        if self._excludes and (self._survey.unsettled or visit.zones.excludes(sighting.joints)):
            visit.held.clear()
        if (number := worker.number) is None:
            return []
        since = self._reported_until.get(number, -math.inf)
        sightings = [replace(s, worker=number) for s in visit.held if s.t > since]
        visit.held.clear()
        if sightings:
            self._reported_until[number] = frame.t
        return sightings

    def _learn_up(self, worker: Worker) -> None:
        joints, confidence = worker.figure.joints, worker.figure.confidence
        neck, hips, ankles = ((joints[k] + joints[k + 1]) / 2 for k in (1, 7, 11))
        trunk, legs = unit(neck - hips), unit(hips - ankles)
        if confidence[11:].max() > 0.5:
            up, weight = unit(neck - ankles), 1.0 if trunk @ legs > 0.9 else 0.01
        else:
            up, weight = trunk, 0.05
        self._survey.witness(up, weight, hips)
