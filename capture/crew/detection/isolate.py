"""Paints out whatever is not one worker, since the network favours the most prominent person."""

from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from capture.pose.landmarks import Region
from capture.site.cloud import NOISE_PER_SQUARE_M
from capture.site.geometry import Array, camera_matrix, median, unproject
from capture.skeleton.joints import BONES
from capture.sources.frames import DepthCalibration, Frame

_CELLS = 128
_REACH_M = 0.8
_OWN, _FOREIGN = 1, 2
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_STROKES = np.array([*BONES, (0, 1), (0, 2), (1, 8), (2, 7)])
_GIRTH = 0.45
"""The width of the strokes that cover a skeleton, as a share of its trunk's length."""


def isolate(
    frame: Frame, region: Region, centre: Array, up: Array, rivals: Sequence[Array]
) -> NDArray[np.uint8]:
    """The colour image with only what stands within reach of `centre`, and nearer to it than to
    the centre of any rival, left in the region."""
    depth, calibration = frame.depth, frame.calibration.depth
    lens = frame.calibration.color
    half = 0.55 * region.size
    left, top = max(0, int(region.x - half)), max(0, int(region.y - half))
    right, bottom = min(lens.width, int(region.x + half)), min(lens.height, int(region.y + half))
    step = max(1, round(2 * half / _CELLS))
    rows, columns = (bottom - top) // step, (right - left) // step
    if depth is None or calibration is None or min(rows, columns) < 4:
        return frame.color
    corner = unproject(np.array([left, top]) + (step - 1) / 2, lens)
    owner = np.zeros((rows, columns), np.uint8)
    _claim(
        owner,
        (corner[0], corner[1], step / lens.fx, step / lens.fy),
        depth,
        calibration.unit_m,
        _to_depth_pixels(calibration),
        up.copy(),
        np.array([centre, *rivals]),
    )
    own = cv2.morphologyEx((owner == _OWN).view(np.uint8), cv2.MORPH_OPEN, _NEIGHBOURS[:2, :2])
    foreign = (owner == _FOREIGN).view(np.uint8)
    # Edges and dark cloth have no depth. Such a place is kept unless it borders only on others.
    beside_own = cv2.dilate(own, _NEIGHBOURS, iterations=2)
    beside_foreign = cv2.dilate(foreign, _NEIGHBOURS, iterations=3)
    unwanted = foreign | (beside_foreign > beside_own)
    image = frame.color.copy()
    window = image[top : top + rows * step, left : left + columns * step]
    size = window.shape[1], window.shape[0]
    backdrop = median(window[:: 8 * step, :: 8 * step].reshape(-1, 3).astype(float)).astype(
        np.uint8
    )
    mask = cv2.resize(unwanted, size, interpolation=cv2.INTER_NEAREST)
    cv2.copyTo(np.tile(backdrop, (1, size[0], 1)).repeat(size[1], axis=0), mask, window)
    return image


def erase(image: NDArray[np.uint8], skeletons: Sequence[Array]) -> NDArray[np.uint8]:
    """Without depth, rivals are painted over by the `[13, 2]` pixels of their skeletons."""
    if skeletons:
        image = image.copy()
        backdrop = median(image[::32, ::32].reshape(-1, 3).astype(float)).tolist()
        for pixels in skeletons:
            trunk = np.linalg.norm(pixels[1] + pixels[2] - pixels[7] - pixels[8]) / 2
            strokes = list(pixels.clip(-10_000, 10_000).astype(np.int32)[_STROKES])
            cv2.polylines(image, strokes, False, backdrop, int(min(max(2, _GIRTH * trunk), 200)))
    return image


def _to_depth_pixels(calibration: DepthCalibration) -> Array:
    pinhole = camera_matrix(calibration.intrinsics)
    return np.asarray(pinhole @ np.linalg.inv(calibration.to_color)[:3])


@njit(cache=True, nogil=True, error_model="numpy")
def _claim(
    owner: NDArray[np.uint8],
    rays: tuple[float, float, float, float],
    depth: NDArray[np.uint16],
    unit_m: float,
    to_depth: Array,
    up: Array,
    centres: Array,
) -> None:
    # Copied to scalars, which the compiler need not read again after each write to `owner`.
    own_x, own_y, guess = centres[0, 0], centres[0, 1], centres[0, 2]
    upward = up[0], up[1], up[2]
    du, dv, dw = to_depth[0, 0] * guess, to_depth[1, 0] * guess, to_depth[2, 0] * guess
    reach = _REACH_M + NOISE_PER_SQUARE_M * guess * guess
    for row in range(owner.shape[0]):
        y = rays[1] + row * rays[3]
        u0 = (to_depth[0, 1] * y + to_depth[0, 2]) * guess + to_depth[0, 3]
        v0 = (to_depth[1, 1] * y + to_depth[1, 2]) * guess + to_depth[1, 3]
        w0 = (to_depth[2, 1] * y + to_depth[2, 2]) * guess + to_depth[2, 3]
        for column in range(owner.shape[1]):
            x = rays[0] + column * rays[2]
            inverse = 1 / (w0 + dw * x)
            u, v = (u0 + du * x) * inverse + 0.5, (v0 + dv * x) * inverse + 0.5
            if not (0 <= v < depth.shape[0] and 0 <= u < depth.shape[1]):
                continue
            z = depth[int(v), int(u)] * unit_m * guess * inverse
            if z == 0:
                continue
            mine = _level_square(x * z - own_x, y * z - own_y, z - guess, upward)
            is_own = mine <= reach * reach
            k = 1
            while is_own and k < len(centres):
                dx, dy, dz = x * z - centres[k, 0], y * z - centres[k, 1], z - centres[k, 2]
                is_own = 1.3 * _level_square(dx, dy, dz, upward) >= mine
                k += 1
            owner[row, column] = _OWN if is_own else _FOREIGN


@njit(cache=True, nogil=True)
def _level_square(x: float, y: float, z: float, up: tuple[float, float, float]) -> float:
    """The squared length of an offset as seen from above."""
    height = x * up[0] + y * up[1] + z * up[2]
    return x * x + y * y + z * z - height * height
