"""The loop from frames to sightings."""

import math
from collections import deque
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from capture.crew.detection.people import PersonDetector
from capture.crew.detection.proposals import Proposal
from capture.crew.sighting import CrewFrame
from capture.crew.tracking.detector_schedule import DetectorSchedule
from capture.crew.tracking.placement import Viewpoint
from capture.crew.tracking.pose_requests import Detection, PoseRequest, estimate_poses, retries
from capture.crew.tracking.search import SearchScheduler
from capture.crew.tracking.track_manager import TrackManager
from capture.crew.tracking.visit import Visits
from capture.pose.landmarks import PoseBackend
from capture.settings import CameraSettings, PoseSettings
from capture.site.camera_motion import CameraMotion
from capture.site.cloud import Cloud, thin
from capture.site.flow import Thumbnail
from capture.site.geometry import Array
from capture.site.home_view import HomeView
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
        self._excludes = {zone.on for zone in camera.zones if zone.exclude}
        """What the exclusion zones are drawn on."""
        self._period_s = 1 / pose.rate_hz
        self._backend = backend
        self._live = live
        self._survey = Survey(camera.mount, camera_to_site, walls)
        self._camera, self._home = CameraMotion(), HomeView(None)
        self._thumbnail: Thumbnail | None = None
        self._detector = PersonDetector(pose.weights, live=live)
        self._schedule = DetectorSchedule()
        self._search = SearchScheduler(backend)
        self._tracks = TrackManager()
        self._visits = Visits(camera.zones)
        self._retries: list[Proposal] = []
        self._beat = self._depth_at = -math.inf
        self._rounds: deque[float] = deque(maxlen=31)
        self._has_depth = True
        self._masks = Masks(camera.zones)

    @property
    def camera_to_site(self) -> Array | None:
        """None while no floor is known, or while exclusion zones wait for the camera's return."""
        return None if self._closed_by_move else self._survey.camera_to_site

    @property
    def frame_to_site(self) -> Array | None:
        """`camera_to_site` with the camera's sway and pan, for the latest frame."""
        if self.camera_to_site is None:
            return None
        return Viewpoint.of(self._survey, self._camera).to_site

    @property
    def walls(self) -> Array:
        """`[N, 4]`, to be stored beside `camera_to_site`. It changes at most once a minute."""
        return self._survey.walls if self._excludes or not self._survey.moved else np.zeros((0, 4))

    @property
    def blind(self) -> bool:
        """Nobody is reported, because it cannot be told who is in an exclusion zone."""
        if "floor" in self._excludes and (not self._has_depth or self.camera_to_site is None):
            return True
        return "picture" in self._excludes and (self._home.lost or self._home.turned)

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
        if sum(worker.reported for worker in self._tracks.workers) > MOST_WORKERS:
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
        return self._masks.color(frame, *self._trusted_view()) if self._excludes else frame.color

    def masked_depth(self, frame: Frame) -> NDArray[np.uint16] | None:
        """The depth image likewise, with zero where it is masked."""
        return self._masks.depth(frame, *self._trusted_view()) if self._excludes else frame.depth

    def update(self, frame: Frame) -> CrewFrame:
        t = frame.t
        if frame.depth is not None or (frame.calibration.depth is not None and not self._rounds):
            self._depth_at = t
        self._has_depth = t - self._depth_at < _DEPTH_LOST_S
        # Frames seldom fall on the beat: take one that is a little early, and keep the mean rate.
        if t < self._beat - self._period_s / 4:
            return CrewFrame(motion=self._home.motion)
        on_time = t - self._beat < self._period_s
        self._beat = (self._beat if on_time else t) + self._period_s
        self._rounds.append(t)
        return self._track(frame)

    def _track(self, frame: Frame) -> CrewFrame:
        tracks, survey, lens = self._tracks, self._survey, frame.calibration.color
        thumbnail, departed = self._follow_camera(frame)
        cloud = self._survey_depth(frame)
        detections: list[Detection] = []
        if not self.blind:
            self._detect_people(frame, thumbnail)
            requests, detections = self._search.follow(frame, thumbnail, tracks.workers)
            requests += [PoseRequest.for_proposal(retry, frame) for retry in self._retries]
            if cloud is not None and self._search.is_due(frame.t, tracks.workers):
                requests += self._search.search(frame, cloud, survey, tracks.workers)
            detections += estimate_poses(
                self._backend, frame, thumbnail, survey.up, requests, tracks.workers
            )
        self._retries = retries(tracks.take_poses(frame, detections))
        for worker in tracks.workers:
            if worker.posed and worker.score > 1:
                survey.witness(worker.skeleton.joints, worker.skeleton.confidence)
        departed += self._visits.end(tracks.review(frame))
        crew, motion = CrewFrame(), self._home.motion
        if not self.blind and ("floor" not in self._excludes or survey.is_sure):
            view = Viewpoint.of(survey, self._camera)
            crew = self._visits.report(tracks.workers, view, motion, lens)
        return replace(crew, departed=departed + crew.departed, motion=motion)

    def _follow_camera(self, frame: Frame) -> tuple[Thumbnail, tuple[int, ...]]:
        """Move all on to this frame. Return its thumbnail, and the visits that a cut has ended."""
        camera, tracks, lens = self._camera, self._tracks, frame.calibration.color
        before, self._thumbnail = self._thumbnail, Thumbnail.of(frame.color)
        people = [worker.box for worker in tracks.workers if worker.in_sight]
        camera.update(frame.t, self._thumbnail, people, lens, self._survey.up)
        self._home.update(frame.t, self._thumbnail, camera, lens)
        if camera.cut:
            self._detector.cancel()
            self._schedule, self._retries = DetectorSchedule(), []
            return self._thumbnail, self._visits.end(tracks.clear())
        tracks.predict(frame, before or self._thumbnail, self._thumbnail, camera.step)
        self._schedule.watch(
            before or self._thumbnail, self._thumbnail, camera.step, tracks.workers
        )
        return self._thumbnail, ()

    def _survey_depth(self, frame: Frame) -> Cloud | None:
        """Check the floor and the camera's place, if it is time. Return the points it took."""
        survey, vigilant = self._survey, "floor" in self._excludes
        if frame.depth is None or frame.calibration.depth is None:
            return None
        if not (vigilant or self._search.is_due(frame.t, self._tracks.workers)):
            return None
        cloud, floor = thin(frame.depth, frame.calibration.depth), survey.camera_to_site
        survey.update(frame, cloud, vigilant=vigilant)
        if survey.camera_to_site is not floor:
            self._camera.sway = np.zeros(3)
        if survey.is_sure and self._home.motion is None:
            self._camera.yaw = 0.0
        return cloud

    def _detect_people(self, frame: Frame, thumbnail: Thumbnail) -> None:
        crew, detector = self._tracks.workers, self._detector
        if not detector.busy and (cells := self._schedule.due(frame.t, thumbnail, crew)):
            detector.start(frame, thumbnail, cells, urgent=not crew)
        if (result := detector.collect(frame.t, thumbnail, self._camera.step)) is not None:
            self._tracks.take_boxes(frame, result)

    @property
    def _closed_by_move(self) -> bool:
        return "floor" in self._excludes and self._survey.moved

    def _trusted_view(self) -> tuple[Array | None, Array | None]:
        """Return the site frame and the home view's motion, as far as masks may rely on them."""
        if self.blind:
            return None, np.full((3, 3), np.nan)
        return self.camera_to_site if self._survey.is_sure else None, self._home.motion

    def _site_note(self) -> str:
        survey = self._survey
        closed = "Nobody is reported, because exclusion zones cannot be kept"
        if self.blind and self._home.lost:
            return f"{closed} in this view, since they were drawn on another."
        if not self._has_depth:
            if "floor" in self._excludes:
                return f"{closed} on a floor plan without depth. Draw them on the picture."
            note = "There is no depth, so 3D is the pose network's estimate, placed by body size."
            if any(zone.on == "floor" for zone in self._zones) and survey.camera_to_site is None:
                note += " Zones on the floor plan are off: draw them on the picture."
            return note
        if self._closed_by_move:
            return (
                f"{closed}: the camera has moved or its view is blocked. Put it back, or run once "
                "without those zones and draw them again on the new floor plan."
            )
        if survey.camera_to_site is None:
            remedy = "Tilt the camera down, or give its mount in the site file."
            if "floor" in self._excludes:
                return f"{closed} while no floor is in view. {remedy}"
            return f"No floor is in view, so the workers' own feet and stance define it. {remedy}"
        if survey.moved:
            return (
                "The camera has moved. Check that zones and stations still lie where they should."
            )
        return ""
