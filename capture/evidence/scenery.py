"""A background model of depth, so that a wall or a bench under a hand is not taken for a load."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from capture.evidence.grid import DepthGrid, fill_depths
from capture.site.cloud import NOISE_PER_SQUARE_M

# Longer than it takes to confirm a worker, so that a new arrival never becomes scenery.
SETTLE_S = 1.5
# A surface this close to a worker's trunk may be the worker or the load, so it is learned
# only where nothing else has ever been seen, as with a bench that was in use from the first frame.
REACH_M, SETTLE_BY_WORKER_S = 1.0, 5.0


class Scenery:
    def __init__(self, shape: tuple[int, int]) -> None:
        self.depths = np.zeros(shape, np.float32)
        """Metres to the scenery in each cell, or 0 where it has not been seen."""
        self.latest = np.zeros(shape, np.float32)
        self._candidate = np.zeros(shape, np.float32)
        self._candidate_age_s = np.zeros(shape, np.float32)

    def update(self, grid: DepthGrid, trunks: NDArray[np.float64], elapsed_s: float) -> None:
        """`trunks` is `[W, 3]`: the middle of each worker, in the depth camera's coordinates."""
        fill_depths(grid.depth, grid.stride, grid.lens[4], self.latest)
        _learn(
            self.latest,
            grid.lens,
            trunks,
            elapsed_s,
            self.depths,
            self._candidate,
            self._candidate_age_s,
        )


@njit(cache=True, nogil=True)
def same_surface_m(z: float) -> float:
    return 0.04 + 1.5 * NOISE_PER_SQUARE_M * z * z


@njit(cache=True, nogil=True)
def _learn(
    latest: NDArray[np.float32],
    lens: tuple[float, float, float, float, float],
    trunks: NDArray[np.float64],
    elapsed_s: float,
    scenery: NDArray[np.float32],
    candidate: NDArray[np.float32],
    age_s: NDArray[np.float32],
) -> None:
    fx, fy, cx, cy, _ = lens
    for row in range(latest.shape[0]):
        for column in range(latest.shape[1]):
            z, known = float(latest[row, column]), scenery[row, column]
            if z == 0.0:
                continue
            tolerance = same_surface_m(z)
            if known > 0.0 and z > known - tolerance:
                # Seeing farther proves that what stood here has gone.
                scenery[row, column] = z if z > known + tolerance else 0.8 * known + 0.2 * z
                age_s[row, column] = 0.0
                continue
            x, y = (column - cx) / fx * z, (row - cy) / fy * z
            by_worker = False
            for w in range(len(trunks)):
                gap = (x - trunks[w, 0]) ** 2 + (y - trunks[w, 1]) ** 2 + (z - trunks[w, 2]) ** 2
                by_worker |= gap < REACH_M**2
            if abs(z - candidate[row, column]) < tolerance and not (by_worker and known > 0.0):
                age_s[row, column] += elapsed_s
                if age_s[row, column] >= (SETTLE_BY_WORKER_S if by_worker else SETTLE_S):
                    scenery[row, column] = z
            else:
                candidate[row, column] = z
                age_s[row, column] = 0.0
