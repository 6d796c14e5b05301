"""Reads the load and station evidence for each sighting from the depth image."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from capture.crew import Sighting
from capture.evidence.grid import DepthGrid
from capture.evidence.load import WRISTS, capsules, held_area_m2
from capture.evidence.names import LOAD, LOAD_SIZE, station_height, station_occupied
from capture.evidence.scenery import Scenery
from capture.evidence.stations import StationGauge, site_points
from capture.settings import CameraSettings
from capture.skeleton.joints import JOINT_COUNT, LEFT_HIP, RIGHT_HIP, SEEN_CONFIDENCE
from capture.sources.frames import Frame

SCENE_PERIOD_S = 0.3
# Smaller than this is a hand tool or an error in the joints; `load` passes a half here.
SMALLEST_LOAD_M = 0.11
# A skeleton older than these no longer matches the depth image, or marks a body at all.
_FRESH_S = 0.04
_REMEMBERED_S = 1.0


class DepthReader:
    """Call `read` on every frame, even an empty one: that is when it learns the scenery."""

    def __init__(self, camera: CameraSettings) -> None:
        self._gauges = [StationGauge(station) for station in camera.stations]
        self.names: tuple[str, ...] = (LOAD, LOAD_SIZE)
        for station in camera.stations:
            self.names += (station_height(station.name), station_occupied(station.name))
        self._scenery: Scenery | None = None
        self._scene_t = 0.0
        self._stations: list[float] = []
        self._latest: dict[int, Sighting] = {}

    def read(
        self,
        frame: Frame,
        camera_to_site: NDArray[np.float64] | None,
        sightings: Sequence[Sighting],
    ) -> NDArray[np.float32]:
        """`[len(sightings), len(names)]`, NaN where the camera cannot tell."""
        rows = np.full((len(sightings), len(self.names)), np.nan, np.float32)
        if frame.depth is None or frame.calibration.depth is None or camera_to_site is None:
            return rows
        scene_due = self._scenery is None or frame.t - self._scene_t >= SCENE_PERIOD_S
        if not (sightings or scene_due):
            return rows
        self._latest = {
            seen.worker: seen
            for seen in (*self._latest.values(), *sightings)
            if frame.t - seen.t < _REMEMBERED_S
        }
        grid = DepthGrid.of(frame.depth, frame.calibration.depth, camera_to_site)
        joints = np.array([seen.joints for seen in self._latest.values()], np.float32)
        joints = joints.reshape(-1, JOINT_COUNT, 3)
        if self._scenery is None or self._scenery.depths.shape != grid.shape:
            self._scenery, self._scene_t, scene_due = Scenery(grid.shape), frame.t, True
        if scene_due:
            self._read_scene(self._scenery, grid, joints, frame.t)
        rows[:, 2:] = self._stations
        bodies = capsules(grid.from_site(joints))
        bodies = bodies[np.isfinite(bodies).all(axis=1)]
        for row, seen in zip(rows, sightings, strict=True):
            wrists = grid.from_site(seen.joints[WRISTS])
            if frame.t - seen.t > _FRESH_S or np.isnan(wrists).all():
                continue
            size_m = held_area_m2(grid, self._scenery.depths, wrists, bodies) ** 0.5
            # Hidden hands may hold a load that the body hides too.
            if size_m >= SMALLEST_LOAD_M or seen.confidence[WRISTS].max() >= SEEN_CONFIDENCE:
                row[:2] = min(1.0, max(0.0, size_m / SMALLEST_LOAD_M - 0.5)), size_m
        return rows

    def _read_scene(
        self, scenery: Scenery, grid: DepthGrid, joints: NDArray[np.float32], t: float
    ) -> None:
        trunks = joints[:, [LEFT_HIP, RIGHT_HIP]].mean(axis=1)
        trunks = trunks[np.isfinite(trunks).all(axis=1)]
        scenery.update(grid, grid.from_site(trunks), t - self._scene_t)
        self._scene_t = t
        if self._gauges:
            points = site_points(grid, scenery.latest)
            self._stations = []
            for gauge in self._gauges:
                gauge.update(points, trunks[:, ::2])
                self._stations += (gauge.height_m, gauge.occupied)
