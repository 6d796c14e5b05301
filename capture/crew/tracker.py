"""The loop from frames to sightings."""

import math
from collections import deque
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.boxes import camera_flow
from capture.crew.detection.people import PersonDetector
from capture.crew.detection.proposals import Proposal
from capture.crew.sighting import CrewFrame
from capture.crew.tracking.detector_schedule import DetectorSchedule
from capture.crew.tracking.pose_requests import Detection, PoseRequest, estimate_poses, retries
from capture.crew.tracking.search import SearchScheduler
from capture.crew.tracking.track_manager import TrackManager
from capture.crew.tracking.visit import Visits
from capture.crew.view_check import ViewCheck
from capture.pose.landmarks import PoseBackend
from capture.settings import CameraSettings, PoseSettings
from capture.site.cloud import Cloud
from capture.site.flow import Thumbnail
from capture.site.geometry import Array
from capture.site.mask import Masks
from capture.site.viewpoint import Viewpoint
from capture.sources.beat import Beat
from capture.sources.frames import Frame

MOST_WORKERS = 12
_SLOW_SHARE = 0.8
_LONGEST_SKIP_S = 0.15
_CALM_PAN = math.radians(2)
"""From one tracked frame to the next."""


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
        fingerprint: Array | None = None,
    ) -> None:
        """`camera_to_site` and `fingerprint` come from an earlier run, to notice a moved camera."""
        self._pose, self._backend = pose, backend
        self._live, self._ended = live, False
        self._view = Viewpoint(camera, camera_to_site, fingerprint)
        self._view_check = ViewCheck()
        self._masks = Masks(camera.zones)
        self._detector = PersonDetector(pose.weights, live=live)
        self._schedule = DetectorSchedule()
        self._search = SearchScheduler(backend)
        self._tracks = TrackManager()
        self._visits = Visits(camera.zones)
        self._retries: list[Proposal] = []
        self._thumbnail: Thumbnail | None = None
        self._beat = Beat(pose.rate_for(depth=False))
        self._calm_until = -math.inf
        self._rounds: deque[float] = deque(maxlen=31)

    @property
    def camera_to_site(self) -> Array | None:
        """None while no floor is known, or while exclusion zones wait for the camera's return."""
        return self._view.camera_to_site

    @property
    def frame_to_site(self) -> Array | None:
        """`camera_to_site` with the camera's sway and pan, for the latest frame."""
        return None if self.camera_to_site is None else self._view.frame_to_site

    @property
    def fingerprint(self) -> Array:
        """`[N, 4]`, to be stored beside `camera_to_site`. It changes at most twice a minute."""
        return self._view.fingerprint

    @property
    def blind(self) -> bool:
        """Nobody is reported, because it cannot be told who is in an exclusion zone."""
        return self._view.blind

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
        unserved = "" if self.blind else self._view_check.note(live=self._live, ended=self._ended)
        notes = [*self._view.notes(view_is_served=not unserved), unserved]
        if sum(worker.reported for worker in self._tracks.workers) > MOST_WORKERS:
            notes.append(
                f"More than {MOST_WORKERS} workers are in view, which is past what one camera is "
                "meant to follow. Expect missed workers and broken visits, or add a camera."
            )
        settled = len(self._rounds) == self._rounds.maxlen
        if self._live and settled and self.pose_rate_hz * self._beat.period_s < _SLOW_SHARE:
            notes.append(
                "Every worker is followed at less than pose.rate_hz, because this machine is too "
                "busy or the camera too slow. The status gives the rate achieved."
            )
        return tuple(note for note in notes if note)

    def masked(self, frame: Frame) -> NDArray[np.uint8]:
        """The colour image without anything that could show someone in an exclusion zone."""
        return self._masks.color(frame, *self._placing()) if self._view.excludes else frame.color

    def masked_depth(self, frame: Frame) -> NDArray[np.uint16] | None:
        """The depth image likewise, with zero where it is masked."""
        return self._masks.depth(frame, *self._placing()) if self._view.excludes else frame.depth

    def update(self, frame: Frame) -> CrewFrame:
        t, view = frame.t, self._view
        view.note_frame(frame)
        if not self._rounds:
            self._beat = Beat(self._pose.rate_for(depth=frame.calibration.depth is not None))
        if due := self._beat.take(t):
            self._rounds.append(t)
        # A calm video is tracked on every other beat.
        due = due and t > self._calm_until
        # A cut must not show an exclusion zone, even in a frame that is not tracked.
        if not (due or "picture" in view.excludes):
            return CrewFrame(motion=view.home.motion)
        thumbnail, departed = self._move_on(frame)
        crew = CrewFrame()
        if due:
            crew = self._track(frame, thumbnail)
            if self._is_calm(frame):
                self._calm_until = t + min(1.5 * self._beat.period_s, _LONGEST_SKIP_S)
        return replace(crew, departed=departed + crew.departed, motion=view.home.motion)

    def finish(self) -> None:
        """Say that the recording has ended, so that `notes` can speak of all of it."""
        self._ended = True

    def _is_calm(self, frame: Frame) -> bool:
        lens = frame.calibration.color
        pan, _ = camera_flow(self._view.camera.step, np.array([lens.cx, lens.cy]))
        steady = frame.calibration.depth is None and math.hypot(*pan) < _CALM_PAN * lens.fx
        return steady and all(worker.calm for worker in self._tracks.workers)

    def _move_on(self, frame: Frame) -> tuple[Thumbnail, tuple[int, ...]]:
        """Follow the camera and the tracks. Return the thumbnail, and visits that a cut ended."""
        camera, tracks, after = self._view.camera, self._tracks, Thumbnail.of(frame)
        before, self._thumbnail = self._thumbnail or after, after
        self._view.follow(frame, after, [each.box for each in tracks.workers if each.in_sight])
        if camera.cut:
            self._detector.cancel()
            self._schedule, self._retries = DetectorSchedule(), []
            return after, self._visits.end(tracks.clear())
        tracks.predict(frame, before, after, camera.step)
        self._detector.follow_camera(camera.step)
        self._schedule.watch(before, after, camera.step, tracks.workers)
        return after, ()

    def _track(self, frame: Frame, thumbnail: Thumbnail) -> CrewFrame:
        view, tracks, lens = self._view, self._tracks, frame.calibration.color
        searching = self._search.is_due(frame.t, tracks.workers)
        # With exclusion zones on the floor, the camera's stillness is checked in every round.
        cloud = view.check_depth(frame) if searching or "floor" in view.excludes else None
        detections = (
            [] if view.blind else self._detect(frame, thumbnail, cloud if searching else None)
        )
        self._retries = retries(tracks.take_poses(frame, detections))
        departed = self._visits.end(tracks.review(frame))
        for worker in tracks.workers:
            if worker.posed and worker.confirmed:
                view.survey.witness(worker.skeleton.joints, worker.skeleton.confidence)
        self._view_check.update(
            frame.t, tracks.workers, lens, view.survey.up, motion=self._schedule.saw_motion
        )
        crew = self._visits.report(tracks.workers, view, lens) if view.is_sure else CrewFrame()
        return replace(crew, departed=departed + crew.departed)

    def _detect(self, frame: Frame, thumbnail: Thumbnail, cloud: Cloud | None) -> list[Detection]:
        """Take in the person detector's boxes, if they are ready, and return this frame's poses."""
        tracks, detector, survey = self._tracks, self._detector, self._view.survey
        if not detector.busy and (cells := self._schedule.due(frame.t, thumbnail, tracks.workers)):
            detector.start(frame, thumbnail, cells, urgent=not tracks.workers)
        if (result := detector.collect(frame.t, thumbnail)) is not None:
            tracks.take_boxes(frame, result)
        requests, repeated = self._search.follow(frame, thumbnail, tracks.workers)
        requests += [PoseRequest.for_proposal(retry, frame) for retry in self._retries]
        if cloud is not None:
            requests += self._search.search(frame, cloud, survey, tracks.workers)
        return repeated + estimate_poses(
            self._backend, frame, thumbnail, survey.up, requests, tracks.workers
        )

    def _placing(self) -> tuple[Array | None, Array | None]:
        """Return the site frame and the home view's motion, as far as masks may rely on them."""
        if not self._view.is_sure:
            return None, np.full((3, 3), np.nan)
        return self.camera_to_site, self._view.home.motion
