"""Moving between the image, the camera's coordinates and the site frame."""

import math

import numpy as np
from numpy.typing import NDArray

from capture.settings import MountSettings
from capture.sources.frames import Intrinsics

Array = NDArray[np.float64]

IMAGE_UP = np.array([0.0, -1.0, 0.0])


def unit(vectors: Array) -> Array:
    """Along the last axis."""
    if vectors.ndim == 1:
        return vectors / max(math.sqrt(vectors @ vectors), 1e-9)
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    return np.asarray(vectors / np.maximum(lengths, 1e-9))


def median(values: Array) -> Array:
    """Along the first axis. The checks of `np.median` cost more than sorting a few values."""
    ranked = np.sort(values, axis=0)
    return np.asarray(0.5 * ranked[len(ranked) // 2] + 0.5 * ranked[(len(ranked) - 1) // 2])


def cross(first: Array, second: Array) -> Array:
    """Along the first axis. For one pair, `np.cross` takes ten times as long."""
    (a, b, c), (x, y, z) = first, second
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])


def degrees_between(first: Array, second: Array) -> float:
    return math.degrees(math.acos(min(1.0, max(-1.0, float(unit(first) @ unit(second))))))


def camera_matrix(lens: Intrinsics) -> Array:
    """`[3, 3]`: takes a ray to its pixel, in homogeneous coordinates."""
    return np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])


def project(points: Array, lens: Intrinsics) -> Array:
    """Camera coordinates `[..., 3]` to pixels `[..., 2]`."""
    # One point is the usual case, and takes a fifth of the time without NumPy.
    if points.ndim == 1:
        x, y, z = points.tolist()
        z = max(z, 0.05)
        return np.array([x / z * lens.fx + lens.cx, y / z * lens.fy + lens.cy])
    pixels: Array = points[..., :2] / np.maximum(points[..., 2:], 0.05)
    return pixels * (lens.fx, lens.fy) + (lens.cx, lens.cy)


def unproject(pixels: Array, lens: Intrinsics) -> Array:
    """Pixels `[..., 2]` to the points `[..., 3]` that they show at z = 1."""
    if pixels.ndim == 1:
        x, y = pixels.tolist()
        return np.array([(x - lens.cx) / lens.fx, (y - lens.cy) / lens.fy, 1.0])
    points = np.ones((*pixels.shape[:-1], 3))
    points[..., :2] = (pixels - (lens.cx, lens.cy)) / (lens.fx, lens.fy)
    return points


def in_image(pixels: Array, lens: Intrinsics) -> NDArray[np.bool_]:
    x, y = pixels[..., 0], pixels[..., 1]
    return (x >= 0) & (x < lens.width) & (y >= 0) & (y < lens.height)


def is_at_edge(point: Array, lens: Intrinsics, within_m: float) -> bool:
    """Whether a point is this near the left, right or lower edge of the view, or outside it."""
    x, y = project(point, lens)
    margin = within_m * lens.fx / max(point[2], 0.5)
    return not (margin < x < lens.width - margin and 0 < y < lens.height - margin)


def transform(matrix: Array, points: Array) -> Array:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def site_frame(up: Array, height_m: float) -> Array:
    """`[4, 4]` from camera to site: y up from the floor, z along the view, x to its left."""
    # A camera that looks straight down heads towards the top of its image.
    view = np.array([0.0, 0.0, 1.0]) if abs(up[2]) < 0.995 else IMAGE_UP
    ahead = unit(view - (view @ up) * up)
    matrix = np.eye(4)
    matrix[:3, :3] = cross(up, ahead), up, ahead
    matrix[1, 3] = height_m
    return matrix


def mounted_frame(mount: MountSettings) -> Array:
    """Positive roll turns the camera clockwise, as seen from behind it."""
    tilt, roll = math.radians(mount.tilt_deg), math.radians(mount.roll_deg)
    level = math.cos(tilt)
    up = np.array([-math.sin(roll) * level, -math.cos(roll) * level, -math.sin(tilt)])
    return site_frame(up, mount.height_m)
