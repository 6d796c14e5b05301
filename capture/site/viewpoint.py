"""Where the camera stands and points in each frame, and whether zones can still be trusted."""

from collections.abc import Sequence

import cv2
import numpy as np

from capture.settings import CameraSettings
from capture.site.camera_motion import CameraMotion
from capture.site.cloud import Cloud, thin
from capture.site.flow import Thumbnail
from capture.site.geometry import Array, site_frame
from capture.site.home_view import HomeView
from capture.site.survey import Survey
from capture.sources.frames import Frame

_DEPTH_LOST_S = 1.0
_SETTLING_S = 3.0
"""The floor and an earlier run's view are sought for this long before their lack is reported."""


class Viewpoint:
    """Joins the floor that depth finds, the camera's motion, and the view of an earlier run."""

    def __init__(
        self, camera: CameraSettings, camera_to_site: Array | None, fingerprint: Array | None
    ) -> None:
        self._settings = camera
        self.excludes = {zone.on for zone in camera.zones if zone.exclude}
        """What the exclusion zones are drawn on."""
        rows = np.zeros((0, 4)) if fingerprint is None else fingerprint
        is_wall = rows[:, 3] > 0
        self.survey = Survey(camera.mount, camera_to_site, rows[is_wall])
        self.home = HomeView(rows[~is_wall, :2])
        self.camera = CameraMotion()
        self._was_turned = False
        self._started_at: float | None = None
        self._t = self._depth_at = 0.0

    @property
    def camera_to_site(self) -> Array | None:
        """None while no floor is known, or while exclusion zones wait for the camera's return."""
        return None if "floor" in self.excludes and self._moved else self.survey.camera_to_site

    @property
    def frame_to_site(self) -> Array:
        """With this frame's pan and sway. Without a floor it has the directions, but no height."""
        site, camera = self.survey.camera_to_site, self.camera
        to_site = site_frame(self.survey.up, 0.0) if site is None else site.copy()
        if camera.yaw or camera.sway.any():
            yaw, sway = (cv2.Rodrigues(v)[0] for v in (np.array([0, camera.yaw, 0.0]), camera.sway))
            to_site[:3, :3] = yaw @ to_site[:3, :3] @ sway
        return to_site

    @property
    def fingerprint(self) -> Array:
        """`[N, 4]`: each wall's normal and distance, then each corner's x and y, and two zeros."""
        walls = self.survey.walls if self.excludes or not self.survey.moved else np.zeros((0, 4))
        return np.vstack([walls, np.hstack([self.home.corners, 0 * self.home.corners])])

    @property
    def blind(self) -> bool:
        """It cannot be told who is in an exclusion zone."""
        if "floor" in self.excludes and (not self._has_depth or self.camera_to_site is None):
            return True
        return "picture" in self.excludes and (self.home.lost or self.home.turned)

    @property
    def is_sure(self) -> bool:
        """Nothing even hints that an exclusion zone could be misplaced."""
        return not self.blind and ("floor" not in self.excludes or self.survey.is_sure)

    def note_frame(self, frame: Frame) -> None:
        """Call it for every frame, also those that are not tracked."""
        first = self._started_at is None
        if first:
            self._started_at, self._depth_at = frame.t, -np.inf
        if frame.depth is not None or (first and frame.calibration.depth is not None):
            self._depth_at = frame.t
        self._t = frame.t

    def follow(self, frame: Frame, thumbnail: Thumbnail, people: Sequence[Array]) -> None:
        """Measure the camera's motion. `people` holds the boxes of those in the picture."""
        lens = frame.calibration.color
        self.camera.update(frame.t, thumbnail, people, lens, self.survey.up)
        self.home.update(frame.t, thumbnail, self.camera, lens)
        if self.home.turned and self._settled and not self.excludes:
            self._was_turned = True
            self.home.adopt()

    def check_depth(self, frame: Frame) -> Cloud | None:
        """Check the floor and the camera's place, and return the points that this took."""
        if frame.depth is None or frame.calibration.depth is None:
            return None
        cloud, floor = thin(frame.depth, frame.calibration.depth), self.survey.camera_to_site
        self.survey.update(frame, cloud, vigilant="floor" in self.excludes)
        if self.survey.camera_to_site is not floor:
            self.camera.sway = np.zeros(3)
        if self.survey.is_sure and self.home.motion is None:
            self.camera.yaw = 0.0
        return cloud

    def notes(self, *, view_is_served: bool) -> list[str]:
        """Return what the operator should know. A view that is not served has its own message."""
        closed = "Nobody is reported, because exclusion zones cannot be kept"
        find_floor = "Let the camera see some floor at a slant, or give its mount in the site file."
        if self.blind:
            if "floor" in self.excludes and not self._has_depth:
                return [f"{closed} on a floor plan without depth. Draw them on the picture."]
            if self._moved or self.home.lost:
                return [
                    f"{closed}: the camera has moved or its view is blocked. Put it back, or run "
                    "once without those zones and draw them again."
                ]
            return [f"{closed} while no floor is in view. {find_floor}"]
        notes, settings = [], self._settings
        drawn_on, floorless = {zone.on for zone in settings.zones}, self.camera_to_site is None
        if not self._has_depth:
            note = "There is no depth, so 3D is the pose network's estimate, placed by body size."
            off = floorless and "floor" in drawn_on
            notes.append(note + " Zones on the floor plan are off: draw them on the picture." * off)
        elif floorless and self._settled and view_is_served:
            notes.append(f"No floor is in view, so the workers' feet define it. {find_floor}")
        if self.home.lost and "picture" in drawn_on:
            notes.append("After a cut to another view, zones are off until the first one returns.")
        elif self.survey.moved or (self._was_turned and (settings.zones or settings.stations)):
            notes.append(
                "The camera has moved. Check that zones and stations still lie where they should."
            )
        return notes

    @property
    def _has_depth(self) -> bool:
        return self._t - self._depth_at < _DEPTH_LOST_S

    @property
    def _moved(self) -> bool:
        return self.survey.moved or self.home.turned

    @property
    def _settled(self) -> bool:
        return self._started_at is not None and self._t - self._started_at > _SETTLING_S
