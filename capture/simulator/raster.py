"""Ray-casts shapes into colour and depth images."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from capture.simulator.camera import DEPTH_UNIT_M, Array
from capture.simulator.shapes import Shapes
from capture.sources.frames import Intrinsics

Floats = NDArray[np.float32]
f32 = np.float32

NOTHING = -1
NEAR_M = 0.1
FAR_M = 60.0
MAX_RANGE_M = 12.0
CORNERS = np.array([[*corner, 1.0] for corner in product((-1.0, 1.0), repeat=3)]).T
TEXTURE_SIZE = 256

kernel = njit(cache=True, nogil=True, fastmath={"contract", "arcp", "nsz"}, error_model="numpy")


@dataclass(frozen=True, slots=True)
class Trace:
    z: Floats
    """`[H, W]`: the depth of the nearest surface."""
    hit: NDArray[np.int32]
    """`[H, W]`: which shape that is, or `NOTHING` where what lay behind still shows."""
    to_unit: Floats
    """`[N, 3, 4]`: from a pixel times its depth, `(u z, v z, z, 1)`, to each unit solid."""
    bounds: NDArray[np.int64]
    """`[N, 4]`: each shape's left, top, right and bottom."""


def trace(shapes: Shapes, site_to_camera: Array, lens: Intrinsics, behind: Floats | None) -> Trace:
    """Finds the nearest shape at each pixel, in front of the depths `behind`."""
    project = np.eye(4)
    project[:2, :3] = [[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy]]
    to_image = project @ site_to_camera @ shapes.poses
    corners = to_image[:, :3] @ CORNERS
    pixels = corners[:, :2] / np.maximum(corners[:, 2:], 1e-3)
    size = (lens.width, lens.height)
    bounds = np.hstack([pixels.min(axis=2), pixels.max(axis=2) + 1])
    bounds[corners[:, 2].min(axis=1) < NEAR_M] = (0, 0, *size)
    bounds[corners[:, 2].max(axis=1) < NEAR_M] = 0
    z = np.full(size[::-1], FAR_M, f32) if behind is None else behind.copy()
    result = Trace(
        z,
        np.full(z.shape, NOTHING, np.int32),
        np.linalg.inv(to_image)[:, :3].astype(f32),
        bounds.clip(0, size * 2).astype(np.int64),
    )
    centres = to_image[:, 2, 3].astype(f32)
    _trace(result.to_unit, centres, shapes.profiles.astype(f32), result.bounds, z, result.hit)
    return result


def paint(shapes: Shapes, traced: Trace, light: Array, image: NDArray[np.uint8]) -> None:
    """Shades the traced shapes over `image`. `light` points at the lamp, in the site frame."""
    axes = shapes.poses[:, :3, :3]
    half_sizes = np.linalg.norm(axes, axis=1)
    lights = light @ axes / half_sizes
    surfaces = np.hstack([shapes.profiles[:, :2], half_sizes, lights, shapes.paints]).astype(f32)
    _paint(traced.to_unit, surfaces, traced.bounds, traced.z, traced.hit, _texture(), image)


def sense(z: Floats, noise_m: float, random: np.random.Generator) -> NDArray[np.uint16]:
    """True depths as a stereo camera reports them: noisy, with holes along edges."""
    height, width = z.shape
    noise = _noise(height, width)
    depth = np.zeros(z.shape, np.uint16)
    start = random.integers(len(noise) - z.size)
    _sense(z.ravel(), width, noise[start : start + z.size], f32(noise_m), depth.ravel())
    return depth


def _blurred_noise(height: int, width: int, blur: float) -> Floats:
    white = np.random.default_rng(0).standard_normal((height, width), f32)
    blurred = cv2.GaussianBlur(white, (0, 0), blur)
    return np.asarray(blurred / blurred.std(), f32)


@cache
def _noise(height: int, width: int) -> Floats:
    """Each frame reads a window of this. Stereo matching errs in patches, hence the blur."""
    return _blurred_noise(2 * height, width, 1.0).ravel()


@cache
def _texture() -> Floats:
    fine, coarse = (_blurred_noise(TEXTURE_SIZE, TEXTURE_SIZE, blur) for blur in (1.0, 5.0))
    return np.asarray(0.5 * fine + 0.6 * coarse, f32)


@kernel
def _trace(
    to_unit: Floats,
    centres: Floats,
    profiles: Floats,
    bounds: NDArray[np.int64],
    z: Floats,
    hit: NDArray[np.int32],
) -> None:
    for n in range(len(to_unit)):
        m, centre = to_unit[n], centres[n]
        a, b, low, high = profiles[n, 0], profiles[n, 1], profiles[n, 2], profiles[n, 3]
        left, right = bounds[n, 0], bounds[n, 2]
        ux, uy, uz, ox, oy, oz = m[0, 0], m[1, 0], m[2, 0], m[0, 3], m[1, 3], m[2, 3]
        for v in range(bounds[n, 1], bounds[n, 3]):
            z_row, hit_row = z[v, left:right], hit[v, left:right]
            x0 = ux * f32(left) + m[0, 1] * f32(v) + m[0, 2]
            y0 = uy * f32(left) + m[1, 1] * f32(v) + m[1, 2]
            z0 = uz * f32(left) + m[2, 1] * f32(v) + m[2, 2]
            # Both loops are free of branches, so that they compile to vector instructions.
            if a < 0:
                for u in range(len(z_row)):
                    step = f32(np.int32(u))
                    ix = f32(1) / (x0 + ux * step)
                    iy = f32(1) / (y0 + uy * step)
                    iz = f32(1) / (z0 + uz * step)
                    enter = max(-ox * ix - abs(ix), -oy * iy - abs(iy), -oz * iz - abs(iz))
                    leave = min(-ox * ix + abs(ix), -oy * iy + abs(iy), -oz * iz + abs(iz))
                    nearer = (enter < leave) & (enter > f32(NEAR_M)) & (enter < z_row[u])
                    z_row[u] = enter if nearer else z_row[u]
                    hit_row[u] = np.int32(n) if nearer else hit_row[u]
                continue
            for u in range(len(z_row)):
                step = f32(np.int32(u))
                dx, dy, dz = x0 + ux * step, y0 + uy * step, z0 + uz * step
                # Starting the ray beside the shape keeps float32 exact enough for an eye at 8 m.
                px, py, pz = ox + dx * centre, oy + dy * centre, oz + dz * centre
                square = dx * dx + dz * dz + a * dy * dy
                linear = px * dx + pz * dz + (a * py + f32(0.5) * b) * dy
                constant = px * px + pz * pz + (a * py + b) * py - f32(1)
                discriminant = linear * linear - square * constant
                along = (-linear - np.sqrt(abs(discriminant))) / square
                y, enter = py + dy * along, centre + along
                nearer = (discriminant > 0) & (y >= low) & (y <= high)
                nearer &= (enter > f32(NEAR_M)) & (enter < z_row[u])
                z_row[u] = enter if nearer else z_row[u]
                hit_row[u] = np.int32(n) if nearer else hit_row[u]


@kernel
def _paint(
    to_unit: Floats,
    surfaces: Floats,
    bounds: NDArray[np.int64],
    z: Floats,
    hit: NDArray[np.int32],
    texture: Floats,
    image: NDArray[np.uint8],
) -> None:
    for n in range(len(to_unit)):
        m, s = to_unit[n], surfaces[n]
        a, b, sx, sy, sz, lx, ly, lz = s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
        red, green, blue, mottle = s[8], s[9], s[10], s[11]
        for v in range(bounds[n, 1], bounds[n, 3]):
            for u in range(bounds[n, 0], bounds[n, 2]):
                if hit[v, u] != n:
                    continue
                depth = z[v, u]
                px = (m[0, 0] * f32(u) + m[0, 1] * f32(v) + m[0, 2]) * depth + m[0, 3]
                py = (m[1, 0] * f32(u) + m[1, 1] * f32(v) + m[1, 2]) * depth + m[1, 3]
                pz = (m[2, 0] * f32(u) + m[2, 1] * f32(v) + m[2, 2]) * depth + m[2, 3]
                if a >= 0:
                    nx, ny, nz = px / sx, (a * py + f32(0.5) * b) / sy, pz / sz
                    lit = (nx * lx + ny * ly + nz * lz) / np.sqrt(nx * nx + ny * ny + nz * nz)
                elif abs(px) > max(abs(py), abs(pz)):
                    lit = px * lx
                else:
                    lit = py * ly if abs(py) > abs(pz) else pz * lz
                row = int((py * sy + pz * sz * f32(0.8)) * f32(50) + f32(4096)) & (TEXTURE_SIZE - 1)
                col = int((px * sx + pz * sz * f32(0.6)) * f32(50) + f32(4096)) & (TEXTURE_SIZE - 1)
                shade = (f32(0.68) + f32(0.36) * lit) * (f32(1) + mottle * texture[row, col])
                image[v, u, 0] = min(red * shade, f32(255))
                image[v, u, 1] = min(green * shade, f32(255))
                image[v, u, 2] = min(blue * shade, f32(255))


@kernel
def _sense(
    z: Floats, width: int, noise: Floats, noise_m: np.float32, depth: NDArray[np.uint16]
) -> None:
    count = len(z) - 2 * width
    above, here, below = z[:count], z[width : width + count], z[2 * width :]
    before, after = z[width - 1 : width - 1 + count], z[width + 2 : width + 2 + count]
    out = depth[width : width + count]
    for i in range(count):
        true = here[i]
        # Curvature, not slope, marks an edge: a floor seen at a low angle has no holes.
        jump = max(abs(above[i] + below[i] - f32(2) * true), abs(after[i] - before[i]))
        hole = (jump > f32(0.06) + f32(0.03) * true) & (noise[i] > f32(-0.8))
        hole |= (true > f32(MAX_RANGE_M)) | (noise[i] > f32(3.2))
        measured = (true + noise_m * true * true * noise[i]) * f32(1 / DEPTH_UNIT_M) + f32(0.5)
        out[i] = np.int32(f32(0) if hole else measured)
