"""Decides whether a newcomer is a worker who was lost a moment ago."""

import math
from collections.abc import Sequence

import numpy as np

from capture.crew.detection.clothing import clothing_difference
from capture.crew.tracking.worker import Worker
from capture.site.geometry import is_at_edge
from capture.sources.frames import Intrinsics

FIRST_LOOK_S = 0.3
"""How long a newcomer's clothes are watched before they are compared with those of the lost."""
HIGHEST_COSTS = {"at the edge": 0.24, "in mid-view": 0.36}
"""The difference of clothes up to which a newcomer is a lost worker. Few strangers appear in
mid-view. Higher: fewer broken visits, more that join two people."""
_EDGE_M = 0.6
_COST_PER_M = 0.025
_REACH_M, _REACH_M_PER_S = 0.9, 1.8
_ROUGH_RANGE_WEIGHT = 0.4
"""Distance by apparent size is too rough to count in full."""


def lost_worker_like(newcomer: Worker, crew: Sequence[Worker], lens: Intrinsics) -> Worker | None:
    """Return the lost worker who is dressed alike and could have got here, if there is one."""
    lost = [
        w for w in crew if w.confirmed and not w.in_sight and (w.reported or w.body is not None)
    ]
    likeliest = min(lost, key=lambda worker: _cost(worker, newcomer), default=None)
    where = "at the edge" if is_at_edge(newcomer.first_centre, lens, _EDGE_M) else "in mid-view"
    return likeliest if likeliest and _cost(likeliest, newcomer) < HIGHEST_COSTS[where] else None


def _cost(lost: Worker, newcomer: Worker) -> float:
    offset = newcomer.first_centre - lost.last_centre
    if not newcomer.ranged:
        offset -= (1 - _ROUGH_RANGE_WEIGHT) * lost.last_centre * offset[2] / lost.last_centre[2]
    distance = float(np.linalg.norm(offset))
    if distance > _REACH_M + _REACH_M_PER_S * max(newcomer.first_seen - lost.last_seen, 0):
        return math.inf
    return clothing_difference(lost.clothing, newcomer.clothing) + _COST_PER_M * distance
