"""Finds the floor among the planes of a depth image."""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from capture.site.cloud import NOISE_PER_SQUARE_M, Cloud
from capture.site.geometry import Array, cross, degrees_between, unit

_SAMPLE = 3000
_TRIALS = 96
_MOST_PLANES = 6
_LEAST_SHARE = 0.025
_ROUGHNESS_M = 0.012
_STEADYING = 1e-9 * np.eye(3)
_USUAL_UP = unit(np.array([0.0, -1.0, -0.35]))


@dataclass(frozen=True, slots=True)
class Plane:
    up: Array
    """The unit normal on the camera's side."""
    height_m: float
    """The camera's distance from it."""
    share: float
    """Of the points in view, those that lie on it."""


def bounding_planes(cloud: Cloud) -> list[Plane]:
    """The large planes with next to nothing behind them: floor, walls and ceiling."""
    random = np.random.default_rng(0)
    everything = cloud.points[cloud.z > 0]
    if len(everything) < 200:
        return []
    sample = everything[random.permutation(len(everything))[:_SAMPLE]]
    rest = sample
    planes = []
    for _ in range(_MOST_PLANES):
        if len(rest) < max(30, _LEAST_SHARE * len(sample)):
            break
        slope = _refine(_best_guess(rest, random), rest)
        misfit = np.abs(_misfit(slope, rest))
        share = float((misfit < 1).sum()) / len(sample)
        rest = rest[misfit > 1.5]
        if share < _LEAST_SHARE:
            break
        slope = _refine(slope, everything)
        height = 1 / float(np.linalg.norm(slope))
        sunk = (_misfit(slope, sample) > 3) & ((sample @ slope - 1) * height > 0.15)
        # A shiny floor mirrors a few points to below itself; a bench top has the room below it.
        if sunk.mean() < 0.02 + 0.15 * share:
            planes.append(Plane(-slope * height, height, share))
    return planes


def choose_floor(
    planes: list[Plane], up: Array = _USUAL_UP, within_deg: float = 52.0
) -> Plane | None:
    """The lowest plane that faces `up`, by default the way that floors usually face."""
    level = [p for p in planes if degrees_between(p.up, up) < within_deg and p.height_m > 0.25]
    if not level:
        return None
    best = min(level, key=lambda plane: degrees_between(plane.up, up) - 15 * plane.share)
    parallel = [plane for plane in level if degrees_between(plane.up, best.up) < 6]
    lowest = max(parallel, key=lambda plane: plane.height_m)
    return lowest if lowest.height_m > best.height_m + 0.1 else best


def _misfit(slope: Array, points: Array) -> Array:
    """How far points lie behind the plane `slope @ point = 1`, in units of their noise.

    Stereo noise is even in inverse depth, so that is where planes are fitted.
    """
    z = points[:, 2]
    allowed = NOISE_PER_SQUARE_M * z + _ROUGHNESS_M * np.linalg.norm(slope, axis=-1, keepdims=True)
    misfit: Array = (slope @ points.T - 1) / allowed
    return misfit


def _best_guess(points: Array, random: np.random.Generator) -> Array:
    # Three points drawn near each other are far likelier to share a plane than any three.
    first = points[random.integers(len(points), size=_TRIALS)]
    others = points[random.integers(len(points), size=(_TRIALS, 12))]
    order = np.argsort(((others - first[:, None]) ** 2).sum(axis=2), axis=1)
    second, third = (others[np.arange(_TRIALS), order[:, rank]] for rank in (1, 2))
    normals = cross((second - first).T, (third - first).T).T
    offsets = (normals * first).sum(axis=1, keepdims=True)
    slopes = normals / np.where(np.abs(offsets) < 1e-9, 1e-9, offsets) + 1e-9
    best: Array = slopes[(np.abs(_misfit(slopes, points[:800])) < 1).sum(axis=1).argmax()]
    return best


def _refine(slope: Array, points: Array) -> Array:
    for _ in range(6):
        sums = _weighted_moments(slope, points)
        slope = np.linalg.solve(sums[:, :3] + _STEADYING, sums[:, 3] + 1e-9 * slope)
    return slope


@njit(cache=True, nogil=True, error_model="numpy")
def _weighted_moments(slope: Array, points: Array) -> Array:
    """`[3, 4]`: the normal equations from rays to inverse depth, by each point's `_misfit`."""
    a, b, c = slope[0], slope[1], slope[2]
    slack, sums = _ROUGHNESS_M * math.sqrt(a * a + b * b + c * c), np.zeros((3, 4))
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        misfit = (a * x + b * y + c * z - 1) / (1.5 * (NOISE_PER_SQUARE_M * z + slack))
        if abs(misfit) < 1:
            root = (1 - misfit * misfit) / z
            for row in range(3):
                weighted = root * root * points[i, row]
                sums[row, 0] += weighted * x
                sums[row, 1] += weighted * y
                sums[row, 2] += weighted * z
                sums[row, 3] += weighted
    return sums
