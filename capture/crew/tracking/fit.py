"""Finds the skeleton that best agrees with pixels, depth, the network's 3D and the past."""

import math

import numpy as np
from numba import njit

from capture.crew.detection.lifting import FLESH_M
from capture.site.cloud import NOISE_PER_SQUARE_M
from capture.site.geometry import Array
from capture.skeleton.joints import BONES, JOINT_COUNT, TORSO_BONES

# The bones, then the braces that keep the trunk and the head in shape.
EDGES = np.array([*BONES, (1, 8), (2, 7), (1, 0), (2, 0)])
# The body as capsules: two for the trunk, one each for shoulders, hips, head and limb bones.
_CAPSULES = np.array([*BONES, (0, 0)])
_RADII_M = np.array(
    [0.06, 0.09, 0.075, 0.075, 0.045, 0.045, 0.065, 0.065, 0.035, 0.035, 0.045, 0.045, 0.09]
)
_TRUNK_RADIUS_M = 0.125


# The usual error of each kind of evidence, in metres.
_PIXEL = 0.02
_PIXEL_HIDDEN = 0.04
"""Added for a joint that the network thinks hidden."""
_PIXEL_VAGUE = 0.065
"""Added for a joint without a peak in the heat map."""
_DEPTH = 0.022
_DEPTH_BURIED = 0.9
"""Added for each metre of the body that lies in front of the joint."""
_BONE_ACROSS, _BONE_ALONG = 0.13, 0.09
"""A bone as the network's 3D has it, across the line of sight and along it."""
_LENGTH = 0.03
_PAST = 0.038
"""Less smooths more, and rounds off fast strokes."""

# Only kernels call these, so they compile without an entry from Python.
_inner = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)


@njit(cache=True, nogil=True)
def burial(joints: Array) -> Array:
    """`[13]`: how far each joint lies behind the body's own surface, seen from the camera."""
    buried = FLESH_M.copy()
    ends = np.empty((2, 3))
    for capsule in range(len(_CAPSULES) + 1):
        for axis in range(3):
            if capsule < len(_CAPSULES):
                ends[0, axis] = joints[_CAPSULES[capsule, 0], axis]
                ends[1, axis] = joints[_CAPSULES[capsule, 1], axis]
            else:
                neck = (joints[1, axis] + joints[2, axis]) / 2
                pelvis = (joints[7, axis] + joints[8, axis]) / 2
                ends[0, axis], ends[1, axis] = 0.85 * neck + 0.15 * pelvis, pelvis
        radius = _RADII_M[capsule] if capsule < len(_CAPSULES) else _TRUNK_RADIUS_M
        for j in range(JOINT_COUNT):
            # Sliding along the joint's ray leaves these offsets unchanged.
            slope_x, slope_y = joints[j, 0] / joints[j, 2], joints[j, 1] / joints[j, 2]
            x, y = ends[0, 0] - slope_x * ends[0, 2], ends[0, 1] - slope_y * ends[0, 2]
            dx, dy = ends[1, 0] - slope_x * ends[1, 2] - x, ends[1, 1] - slope_y * ends[1, 2] - y
            along = min(1.0, max(0.0, -(x * dx + y * dy) / (dx * dx + dy * dy + 1e-9)))
            clearance = radius**2 - (x + along * dx) ** 2 - (y + along * dy) ** 2
            if clearance > 0:
                front = ends[0, 2] + along * (ends[1, 2] - ends[0, 2]) - math.sqrt(clearance)
                buried[j] = max(buried[j], joints[j, 2] - front)
    return buried


@njit(cache=True, nogil=True)
def fit_skeleton(
    rough: Array,
    visibility: Array,
    heat: Array,
    surface_z: Array,
    bones: Array,
    lengths: Array,
    past: Array,
    past_weight: float,
) -> Array:
    """Robust least squares over `[13, 3]` joints, starting from `rough`, which is on the rays.

    `bones` and `lengths` hold a vector and a length for each of `EDGES`. `past` is where the
    joints were expected; a `past_weight` of zero ignores it.
    """
    joints = rough.copy()
    # Not a bare -1, for which `_add` would be compiled a second time.
    size, alone = 3 * JOINT_COUNT, np.int64(-1)
    buried = burial(rough)
    for step in range(5):
        system = np.zeros((size, size + 1))
        if step == 2:
            for j, depth in enumerate(burial(joints)):
                buried[j] += 0.5 * (depth - buried[j])
        # Outliers are let go by degrees, so that a poor start cannot reject good evidence.
        lenience = 1.5 + 6.0 / (1 + step * step)
        for j in range(JOINT_COUNT):
            x, y, z = rough[j, 0], rough[j, 1], rough[j, 2]
            error = _PIXEL + _PIXEL_HIDDEN * (1 - visibility[j])
            error += _PIXEL_VAGUE * (1 - heat[j]) ** 2
            _add(system, joints, j, alone, (1.0, 0.0, -x / z), 0.0, error, 2 * lenience)
            _add(system, joints, j, alone, (0.0, 1.0, -y / z), 0.0, error, 2 * lenience)
            _add(system, joints, j, alone, (0.0, 0.0, 1.0), z, 0.7, 10.0)
            if surface_z[j] > 0:
                error = _DEPTH + 0.17 * NOISE_PER_SQUARE_M * z * z
                error += _DEPTH_BURIED * (buried[j] - FLESH_M[j])
                target = surface_z[j] + buried[j]
                _add(system, joints, j, alone, (0.0, 0.0, 1.0), target, error, lenience)
            if past_weight > 0:
                error = _PAST / past_weight
                target = past[j, 0] - x / z * past[j, 2]
                _add(system, joints, j, alone, (1.0, 0.0, -x / z), target, error, 1.6 * lenience)
                target = past[j, 1] - y / z * past[j, 2]
                _add(system, joints, j, alone, (0.0, 1.0, -y / z), target, error, 1.6 * lenience)
                _add(system, joints, j, alone, (0.0, 0.0, 1.0), past[j, 2], error, 1.6 * lenience)
        for edge in range(len(EDGES)):
            a, b = EDGES[edge, 0], EDGES[edge, 1]
            x, y, z = bones[edge, 0], bones[edge, 1], bones[edge, 2]
            doubt = 1 + 0.5 * (1 - min(visibility[a], visibility[b]))
            doubt *= 1.0 if len(TORSO_BONES) <= edge < len(BONES) else 2.0
            _add(system, joints, a, b, (1.0, 0.0, 0.0), x, doubt * _BONE_ACROSS, 2 * lenience)
            _add(system, joints, a, b, (0.0, 1.0, 0.0), y, doubt * _BONE_ACROSS, 2 * lenience)
            _add(system, joints, a, b, (0.0, 0.0, 1.0), z, doubt * _BONE_ALONG, 2 * lenience)
            x, y = joints[a, 0] - joints[b, 0], joints[a, 1] - joints[b, 1]
            z = joints[a, 2] - joints[b, 2]
            length = math.sqrt(x * x + y * y + z * z) + 1e-9
            direction = (x / length, y / length, z / length)
            _add(system, joints, a, b, direction, lengths[edge], _LENGTH, 2 * lenience)
        _solve(system)
        for k in range(size):
            joints[k // 3, k % 3] = system[k, size]
    return joints


@_inner
def _add(
    system: Array,
    joints: Array,
    a: int,
    b: int,
    direction: tuple[float, float, float],
    target: float,
    error: float,
    lenience: float,
) -> None:
    """Asks that joint `a`, less joint `b` if there is one, measure `target` along `direction`."""
    miss = -target
    for axis in range(3):
        miss += direction[axis] * (joints[a, axis] - (joints[b, axis] if b >= 0 else 0.0))
    weight = 1 / (error * error + (miss / lenience) ** 2)
    for row in range(3):
        scaled = weight * direction[row]
        system[3 * a + row, -1] += scaled * target
        if b >= 0:
            system[3 * b + row, -1] -= scaled * target
        for column in range(3):
            value = scaled * direction[column]
            system[3 * a + row, 3 * a + column] += value
            if b >= 0:
                system[3 * b + row, 3 * b + column] += value
                system[3 * a + row, 3 * b + column] -= value
                system[3 * b + row, 3 * a + column] -= value


@_inner
def _solve(system: Array) -> None:
    """Leaves the solution in the last column. numba's own solver would import SciPy at start."""
    size = len(system)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = system[row, pivot] / system[pivot, pivot]
            if factor != 0:
                for column in range(pivot, size + 1):
                    system[row, column] -= factor * system[pivot, column]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            system[row, size] -= system[row, column] * system[column, size]
        system[row, size] /= system[row, row]
