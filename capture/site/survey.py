"""Keeps the site frame: finds it, checks it against the people in view, and notices a move."""

import numpy as np

from capture.settings import MountSettings
from capture.site.cloud import Cloud, tolerance
from capture.site.floor import Plane, bounding_planes, choose_floor
from capture.site.geometry import (
    IMAGE_UP,
    Array,
    degrees_between,
    mounted_frame,
    site_frame,
    unit,
)

MOVED_DEG = 3.0
MOVED_M = 0.08
_MOVED_SHARE = 0.3
"""Of the backdrop, how much must lie at another depth before the camera counts as moved."""
_MOVED_FOR_S = 0.6
_RETRY_S = 2.0
_BACKDROP_MEMORY_S = 60.0


class Survey:
    def __init__(self, mount: MountSettings | None, stored: Array | None) -> None:
        self._configured = None if mount is None else mounted_frame(mount)
        self._expected = stored if mount is None else None
        self.camera_to_site = self._configured
        """None while no floor is known."""
        self.moved = False
        """The camera no longer stands where the floor plan was drawn from."""
        self.planes: list[Plane] = []
        self._gravity: Array | None = None
        self._first_gravity: Array | None = None
        self._bodies_up = np.zeros(3)
        self._bodies = 0.0
        self._objections = 0.0
        self._floor_below_m = 0.0
        self._next_search = -np.inf
        self._backdrop: Array | None = None
        self._checked_at = 0.0
        self._shifted_since: float | None = None

    @property
    def up(self) -> Array:
        """The best knowledge of up in camera coordinates, floor or no floor."""
        if self.camera_to_site is not None:
            return self.camera_to_site[1, :3]
        if self._gravity is not None:
            return self._gravity
        return unit(self._bodies_up + 0.05 * IMAGE_UP)

    @property
    def unsettled(self) -> bool:
        """The view has just changed as if the camera had moved; it is too soon to be sure."""
        return self._shifted_since is not None

    def update(self, t: float, cloud: Cloud, gravity: Array | None) -> None:
        if gravity is not None:
            self._gravity = gravity if self._gravity is None else unit(3 * self._gravity + gravity)
        if not self._has_shifted(t, cloud):
            self._shifted_since = None
        elif self._shifted_since is None:
            self._shifted_since = t
        elif t - self._shifted_since >= _MOVED_FOR_S:
            self._start_over()
        if self.camera_to_site is None and t >= self._next_search:
            self._next_search = t + _RETRY_S
            self._find_floor(cloud)

    def witness(self, body_up: Array, uprightness: float, hips: Array) -> None:
        """Learns from a worker which way is up, and whether the floor can really be the floor."""
        keep = 1 - uprightness / 1000
        self._bodies_up = keep * self._bodies_up + uprightness * body_up
        self._bodies = keep * self._bodies + uprightness
        if self.camera_to_site is None or self._configured is not None:
            return
        hip_height = float(self.camera_to_site[1, :3] @ hips + self.camera_to_site[1, 3])
        sunk = hip_height < -0.05
        askew = self._gravity is None and degrees_between(self._bodies_up, self.up) > 50
        self._objections = self._objections + 1 if sunk or askew else max(0, self._objections - 1)
        if self._objections >= 5:
            # It was a wall or a bench top.
            self._floor_below_m = 0.0 if askew else self.camera_to_site[1, 3] + 0.3
            self.camera_to_site, self._objections, self._next_search = None, 0.0, -np.inf

    def _find_floor(self, cloud: Cloud) -> None:
        self.planes = bounding_planes(cloud)
        planes = [plane for plane in self.planes if plane.height_m > self._floor_below_m]
        if self._expected is not None:
            up, height = self._expected[1, :3], self._expected[1, 3]
            if any(
                degrees_between(plane.up, up) < MOVED_DEG and abs(plane.height_m - height) < MOVED_M
                for plane in planes
            ):
                self.camera_to_site, self._expected = self._expected, None
                return
        if self._gravity is not None:
            floor = choose_floor(planes, self._gravity, 10.0)
        else:
            floor = choose_floor(planes, self.up if self._bodies > 1 else None, 35.0)
        if floor is not None:
            self.moved |= self._expected is not None
            self.camera_to_site, self._expected = site_frame(floor.up, floor.height_m), None

    def _has_shifted(self, t: float, cloud: Cloud) -> bool:
        elapsed, self._checked_at = t - self._checked_at, t
        if self._backdrop is None or self._backdrop.shape != cloud.z.shape:
            self._backdrop, self._first_gravity = cloud.z.copy(), self._gravity
            return False
        if self._gravity is not None:
            if self._first_gravity is None:
                self._first_gravity = self._gravity
            if degrees_between(self._gravity, self._first_gravity) > MOVED_DEG:
                return True
        backdrop, z = self._backdrop, cloud.z
        both = (backdrop > 0) & (z > 0)
        change = np.where(both, z - backdrop, 0) / tolerance(backdrop)
        # Whatever stands well in front of the backdrop is an obstacle and says nothing of it.
        visible = both & (z > 0.75 * backdrop)
        shifted = (np.abs(change[visible]) > 1).sum() > _MOVED_SHARE * max(
            visible.sum(), z.size / 4
        )
        if not shifted:
            self._backdrop = np.where(
                (z > 0) & ((backdrop == 0) | (change > 3)),
                z,
                backdrop + (z - backdrop) * visible * min(1.0, elapsed / _BACKDROP_MEMORY_S),
            )
        return bool(shifted)

    def _start_over(self) -> None:
        self.moved = True
        self.camera_to_site = self._configured
        self._backdrop = self._shifted_since = self._expected = None
        self._bodies_up, self._bodies, self._floor_below_m = np.zeros(3), 0.0, 0.0
        self._next_search = -np.inf
