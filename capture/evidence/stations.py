"""How high things are piled on the stations that the site file names."""

from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.evidence.grid import DepthGrid
from capture.settings import Station

OCCUPIED_M = 0.05
"""A station counts as occupied once its contents are this high."""
_BODY_RADIUS_M = 0.5
_HIGHEST_M = 2.5
_FEWEST_CELLS = 8
_PLAN_CELL_M = 0.02


class StationGauge:
    """Keeps its last reading while the station is hidden."""

    def __init__(self, station: Station) -> None:
        self._empty_height_m = station.empty_height_m
        polygon = np.array(station.polygon)
        self._corner = polygon.min(axis=0)
        self._cell_m = max(_PLAN_CELL_M, float(np.ptp(polygon, axis=0).max()) / 500)
        outline = np.rint((polygon - self._corner) / self._cell_m).astype(np.int32)
        self._plan = np.zeros(outline.max(axis=0)[::-1] + 1, np.uint8)
        cv2.fillPoly(self._plan, [outline], (1,))
        self._usual_cells = 0.0
        self._readings: deque[float] = deque(maxlen=5)
        self.height_m = float("nan")
        """Of the contents, above the bare bench or pallet."""

    @property
    def occupied(self) -> float:
        """From 0 to 1, passing a half at `OCCUPIED_M`."""
        return float(np.clip(self.height_m / OCCUPIED_M - 0.5, 0.0, 1.0))

    def update(self, points: NDArray[np.float32], workers: NDArray[np.float32]) -> None:
        """`points` is `[3, N]` in the site frame, and `workers` is `[W, 2]` on the floor plan."""
        column = (points[0] - float(self._corner[0])) / self._cell_m
        row = (points[2] - float(self._corner[1])) / self._cell_m
        rows, columns = self._plan.shape
        near = np.flatnonzero((column >= 0) & (column < columns) & (row >= 0) & (row < rows))
        x, y, z = points[:, near[self._plan[row[near].astype(int), column[near].astype(int)] > 0]]
        clear = y < _HIGHEST_M
        for worker_x, worker_z in workers:
            clear &= np.hypot(x - worker_x, z - worker_z) > _BODY_RADIUS_M
        heights = y[clear]
        # Decays, because a tall stack shows more cells than its empty pallet ever will.
        self._usual_cells = max(0.98 * self._usual_cells, len(heights))
        if len(heights) < max(_FEWEST_CELLS, 0.4 * self._usual_cells):
            return
        # A high quantile finds the top even if the outline was drawn wider than the stack.
        rank = int(0.85 * len(heights))
        self._readings.append(float(np.partition(heights, rank)[rank]))
        median = sorted(self._readings)[len(self._readings) // 2]
        self.height_m = max(0.0, median - self._empty_height_m)


def site_points(grid: DepthGrid, depths: NDArray[np.float32]) -> NDArray[np.float32]:
    """`[3, N]`: every cell that has a depth."""
    fx, fy, cx, cy, _ = grid.lens
    points = np.empty((3, *depths.shape), np.float32)
    points[0] = depths * ((np.arange(depths.shape[1], dtype=np.float32) - cx) / fx)
    points[1] = depths * ((np.arange(depths.shape[0], dtype=np.float32)[:, None] - cy) / fy)
    points[2] = depths
    to_site = grid.to_site.astype(np.float32)
    seen = points.reshape(3, -1).compress(depths.ravel() > 0, axis=1)
    return np.asarray(to_site[:3, :3] @ seen + to_site[:3, 3:])
