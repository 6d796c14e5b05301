"""Boxes as `[..., 4]` arrays of left, top, right and bottom, in pixels."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from capture.site.flow import Thumbnail, follow_points, warped
from capture.site.geometry import Array, median
from capture.sources.frames import Intrinsics

# Flow is read on this grid over a box, whose margins are mostly background.
_GRID = np.array([(x, y) for x in (0.3, 0.43, 0.57, 0.7) for y in np.linspace(0.12, 0.62, 6)])
_PAIRS = np.triu_indices(len(_GRID), 1)
_FEWEST_POINTS = 5
_MOST_ZOOM = 1.5
_THIN_PX, _MOVING_PX = 30, 0.4
_AT_EDGE_SHARE = 0.005
INWARDS = np.array([1, 1, -1, -1])


def size_of(boxes: Array) -> Array:
    return boxes[..., 2:] - boxes[..., :2]


def middle_of(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def area_of(boxes: Array) -> Array:
    return np.asarray(size_of(boxes).clip(0).prod(axis=-1))


def shared_area(first: Array, second: Array) -> Array:
    low, high = np.maximum(first, second)[..., :2], np.minimum(first, second)[..., 2:]
    return np.asarray((high - low).clip(0).prod(axis=-1))


def iou(first: Array, second: Array) -> Array:
    """Return the intersection over the union. The arguments broadcast."""
    shared = shared_area(first, second)
    return shared / (area_of(first) + area_of(second) - shared + 1e-9)


def share_within(box: Array, others: Array) -> Array:
    """Return the share of the box that lies within each of the others."""
    return shared_area(box, others) / (area_of(box) + 1e-9)


def holds(boxes: Array, points: Array) -> NDArray[np.bool_]:
    """Return whether each box holds its point. The arguments broadcast."""
    return np.asarray(((boxes[..., :2] <= points) & (points <= boxes[..., 2:])).all(axis=-1))


def clipped(box: Array, lens: Intrinsics) -> Array:
    return box.clip(0, (lens.width, lens.height) * 2)


def padded(box: Array, margin: float) -> Array:
    return box + np.array([-margin, -margin, margin, margin], np.float64)


def moved(box: Array, shift: Array, zoom: float = 1.0) -> Array:
    middle, half = middle_of(box) + shift, zoom * size_of(box) / 2
    return np.concatenate([middle - half, middle + half])


def uncovered(before: Array, after: Array, lens: Intrinsics) -> Array:
    """Return `after`, with each side that the picture's edge had cut off still at that edge.

    Whoever walks into view shows more of themselves as they come.
    """
    edges = np.array([0, 0, lens.width, lens.height])
    cut = (before - edges) * INWARDS < _AT_EDGE_SHARE * max(lens.width, lens.height)
    return np.where(cut & ((after - before) * INWARDS > 0), before, after)


def camera_flow(step: Array | None, point: Array) -> tuple[Array, float]:
    """Return the shift and the zoom that the camera's step gives the scene at a point."""
    if step is None:
        return np.zeros(2), 1.0
    (a, b, c), (d, e, f), (g, h, i) = step.tolist()
    x, y = point.tolist()
    w = g * x + h * y + i or math.nan
    u, v = (a * x + b * y + c) / w, (d * x + e * y + f) / w
    stretch = (a - g * u) * (e - h * v) - (b - h * u) * (d - g * v)
    return np.array([u - x, v - y]), math.sqrt(abs(stretch)) / abs(w)


def box_flows(
    before: Thumbnail, after: Thumbnail, boxes: Sequence[Array], step: Array | None = None
) -> list[tuple[Array, float] | None]:
    """Return how each box's contents shifted and zoomed, or None where they were lost.

    This is the median flow of Kalal et al., 2010. `step` is the camera's, and speeds the search.
    """
    if not boxes:
        return []
    grids = np.array([box[:2] + _GRID * size_of(box) for box in boxes])
    expected = (grids if step is None else warped(step, grids)).reshape(-1, 2) / after.scale
    ends, found = follow_points(
        before.grey, after.grey, grids.reshape(-1, 2) / before.scale, expected, levels=2
    )
    found = found.reshape(len(boxes), -1)
    # On a thin figure most windows hold more background than body, so those that move are trusted.
    moving = found & (np.hypot(*(ends - expected).T) > _MOVING_PX).reshape(found.shape)
    thin = size_of(np.array(boxes))[:, 0] < _THIN_PX * after.scale
    found = np.where((thin & (moving.sum(axis=1) >= len(_GRID) / 3))[:, None], moving, found)
    each = zip(grids, ends.reshape(grids.shape), found, strict=True)
    flows: list[tuple[Array, float] | None] = []
    for start, end, good in each:
        if good.sum() < _FEWEST_POINTS:
            flows.append(None)
            continue
        end = end * after.scale
        first, second = (side[good[_PAIRS[0]] & good[_PAIRS[1]]] for side in _PAIRS)
        spans = [np.hypot(*(points[first] - points[second]).T) + 1e-6 for points in (start, end)]
        zoom = min(max(float(median(spans[1] / spans[0])), 1 / _MOST_ZOOM), _MOST_ZOOM)
        flows.append((median((end - start)[good]), zoom))
    return flows
