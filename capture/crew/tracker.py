"""The loop from frames to sightings."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.proposals import Proposal
from capture.crew.sighting import CrewFrame
from capture.crew.tracking.pose_requests import PoseRequest, look, second_chances
from capture.crew.tracking.search import SearchScheduler
from capture.crew.tracking.track_manager import TrackManager
from capture.crew.tracking.visit import Visits
from capture.pose.landmarks import PoseBackend
from capture.settings import CameraSettings, PoseSettings
from capture.site.cloud import thin
from capture.site.geometry import Array
from capture.site.mask import Masks
from capture.site.survey import Survey
from capture.sources.frames import Frame

MOST_WORKERS = 12
_DEPTH_LOST_S = 1.0
_SLOW_SHARE = 0.8


class CrewTracker:
    """Give it every frame of one camera, in order."""

    def __init__(
        self,
        camera: CameraSettings,
        pose: PoseSettings,
        backend: PoseBackend,
        *,
        live: bool,
        camera_to_site: Array | None = None,
        walls: Array | None = None,
    ) -> None:
        """`camera_to_site` and `walls` come from an earlier run, to notice a moved camera."""
        self._zones = camera.zones
        self._excludes = any(zone.exclude for zone in camera.zones)
        self._period_s = 1 / pose.rate_hz
        self._backend = backend
        self._live = live
        self._survey = Survey(camera.mount, camera_to_site, walls)
        self._scout = SearchScheduler(backend)
        self._roster = TrackManager()
        self._visits = Visits(camera.zones, self._survey)
        self._second_chances: list[Proposal] = []
        self._beat = self._depth_at = -math.inf
        self._rounds: deque[float] = deque(maxlen=31)
        self._has_depth = True
        self._masks = Masks(camera.zones)

    @property
    def camera_to_site(self) -> Array | None:
        """None while no floor is known, or while exclusion zones wait for the camera's return."""
        return None if self._excludes and self._survey.moved else self._survey.camera_to_site

    @property
    def walls(self) -> Array:
        """`[N, 4]`, to be stored beside `camera_to_site`. It changes at most once a minute."""
        return self._survey.walls if self._excludes or not self._survey.moved else np.zeros((0, 4))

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
        """What the operator should know about the present state."""
        if not self._rounds:
            return ()
        notes = [self._site_note()]
        if sum(worker.admitted for worker in self._roster.workers) > MOST_WORKERS:
            notes.append(
                f"More than {MOST_WORKERS} workers are in view, which is past what one camera is "
                "meant to follow. Expect missed workers and broken visits, or add a camera."
            )
        settled = len(self._rounds) == self._rounds.maxlen
        if self._live and settled and self.pose_rate_hz * self._period_s < _SLOW_SHARE:
            notes.append(
                "Every worker is followed at less than pose.rate_hz, because this machine is too "
                "busy or the camera too slow. The status gives the rate achieved."
            )
        return tuple(note for note in notes if note)

    def masked(self, frame: Frame) -> NDArray[np.uint8]:
        """The colour image without anything that could show someone in an exclusion zone."""
        return self._masks.color(frame, self._trusted_site()) if self._excludes else frame.color

    def masked_depth(self, frame: Frame) -> NDArray[np.uint16] | None:
        """The depth image likewise, with zero where it is masked."""
        return self._masks.depth(frame, self._trusted_site()) if self._excludes else frame.depth

    def update(self, frame: Frame) -> CrewFrame:
        t = frame.t
        if frame.depth is not None or (frame.calibration.depth is not None and not self._rounds):
            self._depth_at = t
        self._has_depth = t - self._depth_at < _DEPTH_LOST_S
        # Frames seldom fall on the beat: take one that is a little early, and keep the mean rate.
        if t < self._beat - self._period_s / 4:
            return CrewFrame()
        on_time = t - self._beat < self._period_s
        self._beat = (self._beat if on_time else t) + self._period_s
        self._rounds.append(t)

        roster, survey = self._roster, self._survey
        aims = self._aim(frame)
        looks = look(self._backend, frame, survey.up, aims, roster.workers, self._scout.is_new)
        seen, faint = roster.update(t, looks, frame.calibration.color)
        self._second_chances = second_chances(faint)
        for worker in seen:
            if worker.admitted or worker.merit > 1:
                survey.witness(worker.figure.joints, worker.figure.confidence)
        gone = roster.dismiss(t, frame.calibration.color)
        return self._visits.report(seen, gone, frame.calibration)

    def _trusted_site(self) -> Array | None:
        return self.camera_to_site if self._survey.is_sure and not self.blind else None

    def _aim(self, frame: Frame) -> list[PoseRequest]:
        crew = self._roster.workers
        # With exclusion zones the camera's stillness is checked in every round.
        searching = self._scout.is_due(frame, crew)
        cloud = None
        if frame.depth is not None and frame.calibration.depth and (searching or self._excludes):
            cloud = thin(frame.depth, frame.calibration.depth)
            self._survey.update(frame, cloud, vigilant=self._excludes)
        if self.blind:
            return []
        aims = [PoseRequest.at_lead(lead, frame) for lead in self._second_chances]
        if searching:
            aims += self._scout.search(frame, cloud, self._survey, crew)
        return self._scout.follow(frame, crew) + aims

    def _site_note(self) -> str:
        survey = self._survey
        closed = "Nobody is reported, because exclusion zones cannot be kept"
        if not self._has_depth:
            if self._excludes:
                return f"{closed} without depth. Use a depth camera, or remove those zones."
            note = "There is no depth, so 3D is the pose network's estimate, placed by body size."
            if self._zones and survey.camera_to_site is None:
                note += " Zones are off; give the camera's mount to get approximate ones."
            return note
        if survey.moved and self._excludes:
            return (
                f"{closed}: the camera has moved or its view is blocked. Put it back, or run once "
                "without those zones and draw them again on the new floor plan."
            )
        if survey.camera_to_site is None:
            remedy = "Tilt the camera down, or give its mount in the site file."
            if self._excludes:
                return f"{closed} while no floor is in view. {remedy}"
            return f"No floor is in view, so the workers' own feet and stance define it. {remedy}"
        if survey.moved:
            return (
                "The camera has moved. Check that zones and stations still lie where they should."
            )
        return ""
