"""Places in the depth image where somebody could be, whether they move or not."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from capture.crew.detection.proposals import Proposal
from capture.pose.regions import region_around
from capture.site.cloud import NOISE_PER_SQUARE_M, Cloud, tolerance
from capture.site.geometry import Array, in_image, project, site_frame, transform, unit
from capture.skeleton.joints import BONES
from capture.sources.frames import Intrinsics

MAX_RANGE_M = 9.0
_PLAN_CELL_M = 0.15
_PLAN_CELLS = 128
_LEAST_AREA_M2 = 0.1
_MOST_CLUSTERS = 24
_FOREGROUND_S = 30.0
"""Whatever has stood still this long, and is nobody, becomes background."""
_LIMBS = np.array([*BONES, (0, 1), (0, 2)])


class DepthProposer:
    def __init__(self) -> None:
        self._background: Array | None = None
        self._before: Array = np.zeros((0, 0))
        self._still_since: Array = np.zeros((0, 0))
        self._loose = np.zeros((0, 3))
        self._areas = np.zeros(0)

    def find(
        self,
        t: float,
        cloud: Cloud,
        lens: Intrinsics,
        up: Array,
        height_m: float | None,
        skeletons: Sequence[Array],
    ) -> list[Proposal]:
        """Person-sized things that the `skeletons` of the known workers do not account for."""
        z = cloud.z
        foreground, moving = self._compare(t, z)
        chosen = (foreground | _protruding(z, cloud.cell_rad)) & (z > 0) & (z < MAX_RANGE_M)
        points = cloud.points[chosen]
        to_site = site_frame(up, height_m or 0.0)
        keep = in_image(project(points, lens), lens)
        if height_m is not None:
            keep &= points @ up + height_m > 0.15
        for joints in skeletons:
            _strike_out(points, joints, keep)
        points, fresh = points[keep], (foreground & moving)[chosen][keep]
        self._loose, self._areas = points, (points[:, 2] * cloud.cell_rad) ** 2
        placed = transform(to_site, points)
        to_camera = np.linalg.inv(to_site).astype(np.float64)
        proposals = []
        for members in _clusters(placed, self._areas):
            areas = self._areas[members]
            stances = transform(to_camera, _stances(placed[members], height_m is not None))
            if stances[:, 0, 2].min() > 0.3:
                first, *others = (region_around(*ends) for ends in project(stances, lens))
                is_moving = bool(areas @ fresh[members] > 0.03)
                z_hips = float(stances[0, 0, 2])
                proposals.append(
                    Proposal(first, z_hips, is_moving, float(areas.sum()), tuple(others))
                )
        return proposals

    def settle(self, centre: Array, up: Array) -> tuple[Array, float]:
        """Slides a trunk sideways onto unexplained surface nearby; returns that area too."""
        area = 0.0
        for reach in (0.6, 0.4):
            offsets = self._loose - centre
            heights = offsets @ up
            offsets -= heights[:, None] * up
            near = self._areas * (((offsets**2).sum(axis=1) < reach**2) & (np.abs(heights) < 0.9))
            if (area := float(near.sum())) == 0:
                break
            centre = centre + near @ offsets / area
        return centre, area

    def _compare(self, t: float, z: Array) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        if self._background is None or self._background.shape != z.shape:
            self._background, self._before = z, z
            self._still_since = np.full(z.shape, t)
        limit = tolerance(z)
        # Depth that was missing was, as often as not, out of range.
        background = np.where(self._background > 0, self._background, np.inf)
        foreground = (z > 0) & (background - z > limit)
        moving = (z > 0) & ((np.abs(z - self._before) > limit) | (self._before == 0))
        self._still_since[moving] = t
        settled = t - self._still_since > _FOREGROUND_S
        adopt = (z > 0) & ((z - background > limit) | (foreground & settled))
        drift = 0.2 * (z - self._background) * ((z > 0) & ~foreground)
        self._background = np.where(adopt, z, self._background + drift)
        self._before = z
        return foreground, moving


def _clusters(points: Array, areas: Array) -> list[NDArray[np.intp]]:
    """Seen from above, a person is a peak of surface on a small patch of floor."""
    cells = points[:, [0, 2]] / _PLAN_CELL_M + _PLAN_CELLS / 2
    x, z = cells.astype(np.intp).clip(0, _PLAN_CELLS - 1).T
    plan = np.bincount(x * _PLAN_CELLS + z, areas, _PLAN_CELLS**2).reshape(_PLAN_CELLS, -1)
    density = cv2.GaussianBlur(plan.astype(np.float32), (5, 5), 1.0)[x, z]
    free = np.ones(len(points), bool)
    clusters = []
    for _ in range(_MOST_CLUSTERS):
        if not free.any() or density.max() < _LEAST_AREA_M2 / 12:
            break
        peak = cells[density.argmax()]
        near = free & (((cells - peak) ** 2).sum(axis=1) < (0.45 / _PLAN_CELL_M) ** 2)
        free &= ~near
        density[near] = 0
        if areas @ near >= _LEAST_AREA_M2 and np.ptp(points[near, 1]) > 0.3:
            clusters.append(np.flatnonzero(near))
    return clusters


def _stances(points: Array, floor_known: bool) -> Array:
    """`[N, 2, 3]`: where the hips and a point past the head would be, were these points a person.

    The first guess is upright. A low cluster that overhangs its feet may also be stooping.
    """
    heights = np.sort(points[:, 1])
    bottom, top = heights[0], heights[-1 - len(heights) // 50] + 0.05
    if floor_known and top > 2.1 and bottom < 0.4:
        top = 1.8
    drop = min(0.8, 0.55 * top) if floor_known else 0.8
    x, _, z = points[points[:, 1] <= top].mean(axis=0)
    away = 1 + 0.08 / max(math.hypot(x, z), 0.5)
    hips = np.array([x * away, top - drop, z * away])
    stances = [(hips, hips + np.array([0, max(drop + 0.1, 0.7), 0]))]

    tall = top - bottom
    legs, back = points[:, 1] < bottom + 0.4 * tall, points[:, 1] > top - 0.35 * tall
    if tall < 1.45 and back.any():
        feet = points[legs].mean(axis=0)
        overhang = (points[back].mean(axis=0) - feet) * (1, 0, 1)
        if overhang @ overhang > 0.06**2:
            ahead = unit(overhang)
            hips = feet - 0.15 * ahead
            hips[1] = min(top - 0.25, bottom + 0.75)
            stances.append((hips, hips + 0.95 * unit(ahead + np.array([0, 0.4, 0]))))
    return np.array(stances)


@njit(cache=True, nogil=True)
def _protruding(z: Array, cell_rad: float) -> NDArray[np.bool_]:
    """Cells that stand out from what lies to both sides of them. No plane does, at any angle."""
    rows, columns = z.shape
    protruding = np.zeros(z.shape, np.bool_)
    for row in range(rows):
        for column in range(columns):
            here = z[row, column]
            if here == 0:
                continue
            behind = here + 0.1 + 1.5 * NOISE_PER_SQUARE_M * here * here
            reach = int(0.7 / (here * cell_rad)) + 1
            sides = 0
            for way in (-1, 1):
                run = 0
                for step in range(1, reach + 1):
                    other = column + way * step
                    if not 0 <= other < columns:
                        break
                    # One cell without depth is an edge; several are open space.
                    run = run + 1 if z[row, other] == 0 else 0
                    if z[row, other] > behind or run == 3:
                        sides += 1
                        break
                if sides == 0:
                    break
            protruding[row, column] = sides == 2
    return protruding


@njit(cache=True, nogil=True)
def _strike_out(points: Array, joints: Array, keep: NDArray[np.bool_]) -> None:
    """Clears `keep` for the points that lie on this skeleton."""
    for i in range(len(points)):
        if not keep[i] or abs(points[i, 2] - joints[7, 2]) > 1.5:
            continue
        reach = 0.27 + NOISE_PER_SQUARE_M * points[i, 2] ** 2 / 2
        for limb in range(len(_LIMBS)):
            a, b = _LIMBS[limb, 0], _LIMBS[limb, 1]
            overlap, length, distance = 0.0, 1e-9, 0.0
            for axis in range(3):
                offset, bone = points[i, axis] - joints[a, axis], joints[b, axis] - joints[a, axis]
                overlap += offset * bone
                length += bone * bone
                distance += offset * offset
            along = min(1.0, max(0.0, overlap / length))
            if distance - 2 * along * overlap + along * along * length < reach * reach:
                keep[i] = False
                break
