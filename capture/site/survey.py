"""Keeps the site frame: finds it, checks it against the people in view, and notices a move."""

import math

import numpy as np

from capture.settings import MountSettings
from capture.site.backdrop import Backdrop
from capture.site.cloud import Cloud
from capture.site.floor import Plane, bounding_planes, choose_floor
from capture.site.geometry import IMAGE_UP, Array, degrees_between, mounted_frame, site_frame, unit
from capture.skeleton.joints import LEFT_ANKLE, LEFT_HIP, LEFT_SHOULDER, SEEN_CONFIDENCE
from capture.sources.frames import Frame

_SAME_FLOOR_DEG = 2.0
_SAME_FLOOR_M = 0.06
_SAME_WALL_DEG = 3.0
_SAME_WALL_M = 0.25
_WALLS_EVERY_S = 60.0
_MOVED_FOR_S = 0.6
"""A shift that ends sooner was a knock or a passer-by."""
_CHECK_EVERY_S = 0.5
_TRUSTED_AFTER = 1000
"""A floor on which this many sightings have stood outlasts as many that speak against it."""
_LONGEST_RETRY_S = 8.0


class Survey:
    def __init__(
        self, mount: MountSettings | None, stored: Array | None, walls: Array | None
    ) -> None:
        """`stored` and `walls` are an earlier run's `camera_to_site` and `walls`."""
        self.walls = np.zeros((0, 4)) if walls is None else walls
        """`[N, 4]`: each wall's normal and distance. They give away a turn that the floor hides."""
        self._walls_due = -math.inf
        self.camera_to_site = None if mount is None else mounted_frame(mount)
        """None while no floor is known."""
        self._configured = mount is not None
        self._home = self.camera_to_site if self._configured else stored
        """The site frame that the floor plan was drawn in."""
        self._home_view: Backdrop | None = None
        self._view: Backdrop | None = None
        self._off_home_floor = self._off_home_view = self._off_home_walls = False
        self._shifted_since: float | None = None
        self._gravity: Array | None = None
        self._checked_at = -math.inf
        self._bodies_up: Array
        self._objections: int
        self._next_search: float
        self._retry_s: float
        self._forget_floor()

    @property
    def moved(self) -> bool:
        """The camera does not stand where the floor plan was drawn from."""
        return self._off_home_floor or self._off_home_view or self._off_home_walls

    @property
    def is_sure(self) -> bool:
        """The site frame is known, and nothing hints that the camera has moved."""
        return self.camera_to_site is not None and not self.moved and self._shifted_since is None

    @property
    def up(self) -> Array:
        """The best knowledge of up in camera coordinates, floor or no floor."""
        if self.camera_to_site is not None:
            return self.camera_to_site[1, :3]
        if self._gravity is not None:
            return self._gravity
        return unit(self._bodies_up + 0.05 * IMAGE_UP)

    @property
    def height_m(self) -> float | None:
        return None if self.camera_to_site is None else float(self.camera_to_site[1, 3])

    def update(self, frame: Frame, cloud: Cloud, *, vigilant: bool) -> None:
        """A `vigilant` survey checks for a move on every call, not just now and then."""
        if frame.up is not None:
            self._gravity = (
                frame.up if self._gravity is None else unit(3 * self._gravity + frame.up)
            )
        if vigilant or frame.t - self._checked_at >= _CHECK_EVERY_S:
            self._checked_at = frame.t
            self._check_view(frame, cloud)
        if (self.camera_to_site is None or self._off_home_floor) and frame.t >= self._next_search:
            self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)
            self._next_search = frame.t + self._retry_s
            self._find_floor(cloud)
        if self.camera_to_site is not None and frame.t >= self._walls_due:
            self._check_walls(cloud)
            self._walls_due = frame.t + (_LONGEST_RETRY_S if self.moved else _WALLS_EVERY_S)

    def witness(self, joints: Array, confidence: Array) -> None:
        """Learns from a worker which way is up, and whether the floor can really be the floor."""
        if self._configured:
            return
        neck, hips, feet = (
            (joints[left] + joints[left + 1]) / 2 for left in (LEFT_SHOULDER, LEFT_HIP, LEFT_ANKLE)
        )
        trunk = unit(neck - hips)
        if confidence[LEFT_ANKLE:].max() >= SEEN_CONFIDENCE and trunk @ unit(hips - feet) > 0.9:
            self._bodies_up = 0.999 * self._bodies_up + unit(neck - feet)
        else:
            # A trunk alone may well be leaning, so it only nudges the usual guess.
            self._bodies_up = 0.99999 * self._bodies_up + 0.01 * unit(trunk + 2 * IMAGE_UP)
        if (height := self.height_m) is None:
            return
        hip_height = float(self.up @ hips) + height
        sunk = hip_height < -0.1
        afloat = hip_height > 1.5 and degrees_between(trunk, self.up) > 60
        askew = self._has_stances and degrees_between(self._bodies_up, self.up) > 50
        objects = sunk or (self._gravity is None and (afloat or askew))
        self._objections = max(self._objections + (1 if objects else -1), -_TRUSTED_AFTER)
        if self._objections >= 8:
            # It was a wall or a bench top.
            self._refuted.append(np.append(self.up, height))
            if self._home is self.camera_to_site:
                self._home, self.walls = None, np.zeros((0, 4))
            self.camera_to_site, self._objections, self._next_search = None, 0, -math.inf

    @property
    def _has_stances(self) -> bool:
        return bool(self._bodies_up @ self._bodies_up > 1)

    def _check_view(self, frame: Frame, cloud: Cloud) -> None:
        if self._view is None or self._home_view is None:
            self._view = self._home_view = Backdrop(frame, cloud, self._gravity)
        elif self._off_home_view and not self._home_view.has_shifted(frame, cloud, self._gravity):
            self._off_home_view = False
            self._start_over(self._home_view)
        elif not self._view.has_shifted(frame, cloud, self._gravity):
            self._shifted_since = None
        elif self._shifted_since is None:
            self._shifted_since = frame.t
        elif frame.t - self._shifted_since >= _MOVED_FOR_S:
            self._off_home_view = True
            self._start_over(Backdrop(frame, cloud, self._gravity))

    def _check_walls(self, cloud: Cloud) -> None:
        walls = [p for p in bounding_planes(cloud) if abs(p.up @ self.up) < 0.2 and p.share > 0.05]
        if not walls:
            return
        # Once this run has the camera's place confirmed, other walls mean building work.
        if self._walls_due == -math.inf or self._off_home_walls:
            self._off_home_walls = len(self.walls) > 0 and not any(
                _is_at(wall, old, _SAME_WALL_DEG, _SAME_WALL_M)
                for wall in walls
                for old in self.walls
            )
        if self.is_sure:
            self.walls = np.array([[*wall.up, wall.height_m] for wall in walls])

    def _start_over(self, view: Backdrop) -> None:
        self._view, self._shifted_since = view, None
        self._forget_floor()
        if not self._configured:
            self.camera_to_site = None

    def _forget_floor(self) -> None:
        self._bodies_up = np.zeros(3)
        self._objections = 0
        self._refuted: list[Array] = []
        self._next_search, self._retry_s = -math.inf, 0.1

    def _find_floor(self, cloud: Cloud) -> None:
        planes = [
            p
            for p in bounding_planes(cloud)
            if not any(_is_at(p, wrong, 5.0, 0.15) for wrong in self._refuted)
        ]
        if self._home is not None and any(
            _is_at(plane, self._home[1], _SAME_FLOOR_DEG, _SAME_FLOOR_M) for plane in planes
        ):
            self.camera_to_site, self._off_home_floor = self._home, False
            return
        if self.camera_to_site is not None:
            return
        if self._gravity is not None:
            floor = choose_floor(planes, self._gravity, within_deg=10.0)
        elif self._has_stances:
            floor = choose_floor(planes, self.up, within_deg=30.0)
        else:
            floor = choose_floor(planes)
        if floor is not None:
            self.camera_to_site = site_frame(floor.up, floor.height_m)
            if self._home is not None:
                self._off_home_floor = True
            elif not self._off_home_view:
                self._home = self.camera_to_site


def _is_at(plane: Plane, place: Array, within_deg: float, within_m: float) -> bool:
    """`place` holds a normal and a distance."""
    parallel = degrees_between(plane.up, place[:3]) < within_deg
    return parallel and bool(abs(plane.height_m - place[3]) < within_m)
