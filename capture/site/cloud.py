"""A depth image thinned to about ten thousand points: enough for floors and for people."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from capture.site.geometry import Array, transform, unproject
from capture.sources.frames import DepthCalibration, Intrinsics

CELLS_PER_RADIAN = 70
NOISE_PER_SQUARE_M = 0.003
"""A stereo camera's depth noise in metres is this times the square of the range."""
MAX_RANGE_M = 12.0


@dataclass(frozen=True, slots=True)
class Cloud:
    z: Array
    """`[rows, columns]`: metres in front of the depth camera, zero where missing."""
    points: Array
    """`[rows, columns, 3]` in the colour camera's coordinates."""
    cell_rad: float


def thin(depth: NDArray[np.uint16], calibration: DepthCalibration) -> Cloud:
    stride = max(1, round(calibration.intrinsics.fx / CELLS_PER_RADIAN))
    z = _cell_depths(depth, stride, calibration.unit_m)
    rays = _cell_rays(calibration.intrinsics, stride)
    points = transform(calibration.to_color, (rays * z[..., None]).reshape(-1, 3))
    return Cloud(z, points.reshape(rays.shape), stride / calibration.intrinsics.fx)


def tolerance(z: Array) -> Array:
    """The least change in a cell's depth that is more than noise."""
    return 0.1 + 1.5 * NOISE_PER_SQUARE_M * z * z


@lru_cache(maxsize=4)
def _cell_rays(lens: Intrinsics, stride: int) -> Array:
    columns, rows = np.meshgrid(np.arange(lens.width // stride), np.arange(lens.height // stride))
    return unproject(np.dstack([columns, rows]) * float(stride) + (stride - 1) // 2, lens)


@njit(cache=True, nogil=True)
def _cell_depths(depth: NDArray[np.uint16], stride: int, unit_m: float) -> Array:
    """Averages nine pixels a cell, leaving out those across an edge from the middle one."""
    z = np.zeros((depth.shape[0] // stride, depth.shape[1] // stride))
    half = (stride - 1) // 2
    for row in range(z.shape[0]):
        for column in range(z.shape[1]):
            y, x = row * stride + half, column * stride + half
            anchor = float(depth[y, x])
            total, count = 0.0, 0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    value = float(depth[y + dy * half, x + dx * half])
                    if anchor == 0:
                        anchor = value
                    if value > 0 and abs(value - anchor) < 0.1 * anchor:
                        total += value
                        count += 1
            if count >= 2 and total * unit_m < MAX_RANGE_M * count:
                z[row, column] = total * unit_m / count
    return z
