"""Reads the depth image behind single colour pixels, without aligning the two images."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from capture.site.cloud import NOISE_PER_SQUARE_M
from capture.site.geometry import Array
from capture.sources.frames import DepthCalibration

_SIDE = 7


def read_surface(
    depth: NDArray[np.uint16],
    calibration: DepthCalibration,
    expected: Array,
    radius_m: float,
    window_m: float,
) -> Array:
    """Looks at a patch round each of the `[N, 3]` points at which a surface is expected.

    Returns `[N, 4]`: the colour camera's z of the nearest surface within `window_m` of the
    point (NaN if none), and the shares of the patch within the window, before it and behind it.
    The rest of the patch has no depth.
    """
    lens = calibration.intrinsics
    pinhole = (float(lens.fx), float(lens.fy), float(lens.cx), float(lens.cy))
    found: Array = _read(
        depth, calibration.unit_m, pinhole, calibration.to_color, expected, radius_m, window_m
    )
    return found


@njit(cache=True, nogil=True)
def _read(
    depth: NDArray[np.uint16],
    unit_m: float,
    pinhole: tuple[float, float, float, float],
    to_color: Array,
    expected: Array,
    radius_m: float,
    window_m: float,
) -> Array:
    fx, fy, cx, cy = pinhole
    found = np.zeros((len(expected), 4))
    values = np.zeros(_SIDE * _SIDE)
    for i in range(len(expected)):
        found[i, 0] = np.nan
        x, y, z = 0.0, 0.0, 0.0
        for axis in range(3):
            offset = expected[i, axis] - to_color[axis, 3]
            x += to_color[axis, 0] * offset
            y += to_color[axis, 1] * offset
            z += to_color[axis, 2] * offset
        if not z > 0.1:
            continue
        step = max(0.6, 2 * radius_m * fx / z / (_SIDE - 1))
        count = 0
        for row in range(_SIDE):
            v = int(fy * y / z + cy + (row - _SIDE // 2) * step + 0.5)
            for column in range(_SIDE):
                u = int(fx * x / z + cx + (column - _SIDE // 2) * step + 0.5)
                if not (0 <= v < depth.shape[0] and 0 <= u < depth.shape[1]) or depth[v, u] == 0:
                    continue
                value = depth[v, u] * unit_m
                if value < z - window_m:
                    found[i, 2] += 1 / len(values)
                elif value > z + window_m:
                    found[i, 3] += 1 / len(values)
                else:
                    slot = count
                    while slot > 0 and values[slot - 1] > value:
                        values[slot] = values[slot - 1]
                        slot -= 1
                    values[slot] = value
                    count += 1
        found[i, 1] = count / len(values)
        if count < 3:
            continue
        # Climb from the near end to the first mode: a limb stands in front of what is beside it.
        mode = values[count // 4]
        for _ in range(4):
            width = 0.03 + 1.5 * NOISE_PER_SQUARE_M * mode * mode
            total, weights = 0.0, 1e-12
            for k in range(count):
                weight = math.exp(-0.5 * ((values[k] - mode) / width) ** 2)
                total += weight * values[k]
                weights += weight
            mode = total / weights
        found[i, 0] = to_color[2, 3] + (expected[i, 2] - to_color[2, 3]) * mode / z
    return found
