"""Detects a carried load: depth points at the hands that are neither body nor background."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from capture.evidence.grid import DepthGrid, cell_depth
from capture.evidence.scenery import same_surface_m
from capture.site.cloud import NOISE_PER_SQUARE_M
from capture.skeleton import joints as joint

# A body is a set of capsules: (from joint, to joint, how far it runs past that joint as a share
# of its length, radius in metres). Radii allow for clothing and for error in the joints.
_CAPSULES = (
    (joint.LEFT_SHOULDER, joint.HEAD, 0.2, 0.19),
    (joint.RIGHT_SHOULDER, joint.HEAD, 0.2, 0.19),
    (joint.LEFT_SHOULDER, joint.RIGHT_HIP, 0.0, 0.17),
    (joint.RIGHT_SHOULDER, joint.LEFT_HIP, 0.0, 0.17),
    (joint.LEFT_SHOULDER, joint.LEFT_HIP, 0.0, 0.17),
    (joint.RIGHT_SHOULDER, joint.RIGHT_HIP, 0.0, 0.17),
    (joint.LEFT_SHOULDER, joint.LEFT_ELBOW, 0.0, 0.11),
    (joint.RIGHT_SHOULDER, joint.RIGHT_ELBOW, 0.0, 0.11),
    (joint.LEFT_ELBOW, joint.LEFT_WRIST, 0.45, 0.09),
    (joint.RIGHT_ELBOW, joint.RIGHT_WRIST, 0.45, 0.09),
    (joint.LEFT_HIP, joint.LEFT_KNEE, 0.0, 0.16),
    (joint.RIGHT_HIP, joint.RIGHT_KNEE, 0.0, 0.16),
    (joint.LEFT_KNEE, joint.LEFT_ANKLE, 0.2, 0.15),
    (joint.RIGHT_KNEE, joint.RIGHT_ANKLE, 0.2, 0.15),
)
_FROM, _TO, _OVERRUN, _RADII = (np.array(column) for column in zip(*_CAPSULES, strict=True))
WRISTS = [joint.LEFT_WRIST, joint.RIGHT_WRIST]

GRIP_M = 0.3
"""A load has some surface this close to a wrist."""
LONGEST_M = 1.8
"""Nothing that is carried runs farther than this from a wrist."""
FLOOR_M = 0.1
# Joints and depth are both less certain along the line of sight than across it.
_SIGHT_LINE_WEIGHT = 0.65


def capsules(bodies: NDArray[np.float64]) -> NDArray[np.float64]:
    """`[W * 14, 7]` rows of start, direction and radius, from `[W, 13, 3]` joints."""
    rows = np.empty((len(bodies), len(_CAPSULES), 7))
    rows[..., :3] = bodies[:, _FROM]
    rows[..., 3:6] = (bodies[:, _TO] - rows[..., :3]) * (1 + _OVERRUN[:, None])
    rows[..., 6] = _RADII
    return rows.reshape(-1, 7)


def held_area_m2(
    grid: DepthGrid,
    scenery: NDArray[np.float32],
    wrists: NDArray[np.float64],
    bodies: NDArray[np.float64],
) -> float:
    """The area that a load turns to the camera. `wrists` and the `capsules` in `bodies` are in
    the depth camera's coordinates."""
    area: float = _grow(
        grid.depth, grid.stride, grid.lens, grid.to_site[1], scenery, wrists, bodies
    )
    return area


@njit(cache=True, nogil=True)
def _on_a_body(x: float, y: float, z: float, bodies: NDArray[np.float64]) -> bool:
    # Shearing the line of sight onto the z axis lets it be weighted on its own.
    across, down = x / z, y / z
    for i in range(len(bodies)):
        pz, dz = z - bodies[i, 2], bodies[i, 5]
        px, dx = x - bodies[i, 0] - across * pz, bodies[i, 3] - across * dz
        py, dy = y - bodies[i, 1] - down * pz, bodies[i, 4] - down * dz
        pz, dz = pz * _SIGHT_LINE_WEIGHT, dz * _SIGHT_LINE_WEIGHT
        along = (px * dx + py * dy + pz * dz) / (dx * dx + dy * dy + dz * dz + 1e-9)
        along = min(1.0, max(0.0, along))
        gap = (px - along * dx) ** 2 + (py - along * dy) ** 2 + (pz - along * dz) ** 2
        if gap < bodies[i, 6] ** 2:
            return True
    return False


@njit(cache=True, nogil=True)
def _grow(
    depth: NDArray[np.uint16],
    stride: int,
    lens: tuple[float, float, float, float, float],
    height_above_floor: NDArray[np.float64],
    scenery: NDArray[np.float32],
    wrists: NDArray[np.float64],
    bodies: NDArray[np.float64],
) -> float:
    """Floods outwards from the cells near each wrist, over continuous unexplained surface."""
    fx, fy, cx, cy, unit = lens
    rows, columns = scenery.shape
    up_x, up_y, up_z, camera_height = height_above_floor
    settled = np.zeros((rows, columns), np.bool_)
    # Cells to look at, each with the depth of the neighbour that led there (0 for a seed).
    pending = np.empty((4 * rows * columns + 1, 3), np.float32)
    total = 0.0
    for w in range(len(wrists)):
        wx, wy, wz = wrists[w]
        if not wz > GRIP_M:
            continue
        u, v, reach = wx / wz * fx + cx, wy / wz * fy + cy, GRIP_M / wz * fx
        for seed_row in range(max(0, int(v - reach)), min(rows, int(v + reach) + 1), 2):
            for seed_column in range(max(0, int(u - reach)), min(columns, int(u + reach) + 1), 2):
                pending[0, 0], pending[0, 1], pending[0, 2] = seed_row, seed_column, 0.0
                waiting, area, fixed_area = 1, 0.0, 0.0
                while waiting:
                    waiting -= 1
                    row, column = int(pending[waiting, 0]), int(pending[waiting, 1])
                    if not (0 <= row < rows and 0 <= column < columns) or settled[row, column]:
                        continue
                    z, before = cell_depth(depth, stride, unit, row, column), pending[waiting, 2]
                    if z == 0.0:
                        continue
                    x, y = (column - cx) / fx * z, (row - cy) / fy * z
                    from_wrist = (x - wx) ** 2 + (y - wy) ** 2 + (z - wz) ** 2
                    if before == 0.0:
                        if from_wrist > GRIP_M**2:
                            continue
                    elif abs(z - before) > 0.08 + 2 * NOISE_PER_SQUARE_M * z * z:
                        continue
                    settled[row, column] = True
                    known = scenery[row, column]
                    if (known > 0.0 and z > known - same_surface_m(z)) or _on_a_body(
                        x, y, z, bodies
                    ):
                        continue
                    on_floor = up_x * x + up_y * y + up_z * z + camera_height < FLOOR_M
                    if on_floor or from_wrist > LONGEST_M**2:
                        fixed_area += z * z / (fx * fy)
                        continue
                    area += z * z / (fx * fy)
                    for step in range(4):
                        pending[waiting, 0] = row + (step == 0) - (step == 1)
                        pending[waiting, 1] = column + (step == 2) - (step == 3)
                        pending[waiting, 2] = z
                        waiting += 1
                # What runs into the floor or far away is scenery that has not been learned yet.
                if fixed_area < 0.008:
                    total += area
    return total
