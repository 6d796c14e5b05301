"""Tells from their paths which visits to two cameras are one worker.

Each camera has a floor plan of its own. Two visits that follow the same winding path at the same
time show how the plans lie to each other. After that, being in the same place is enough.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Paths = NDArray[np.complex128]
"""`[visit, second]`: x + iz on a camera's floor plan, or NaN."""

SAME_PLACE_M = 0.5
"""More allows for worse depth, and takes more neighbours for one worker."""
WALKING_M_PER_S = 0.4
PROOF_S = 10
"""Both must have walked this long. Less finds an overlap sooner, and finds some by chance."""
LASTING_PROOF_S = 30
"""Walking that must agree before the plans' alignment is trusted for other visits."""
PROOF_ERROR_M = 0.25
WINDING = 1.5
"""A path's length over its reach. Any two straight walks at one pace look alike."""
SHORTEST_MATCH_S = 2
AGREEING_SHARE = 0.8


class Alignment(NamedTuple):
    """Carries a point from the first camera's floor plan to the second's."""

    turn: complex
    shift: complex

    def misses_m(self, first: Paths, second: Paths) -> NDArray[np.float64]:
        return np.abs(self.turn * first + self.shift - second)


class Twins(NamedTuple):
    """A visit to each camera, by one worker."""

    first: int
    second: int
    seconds: range
    """For which both cameras had the worker."""
    walked_s: int


def _walking(paths: Paths) -> NDArray[np.bool_]:
    return np.abs(np.diff(paths)) > WALKING_M_PER_S


def find_alignment(first: Paths, second: Paths) -> Alignment | None:
    """The one that is best proved, if any pair of visits proves one."""
    walking = _walking(first), _walking(second)
    best, most = None, 0
    for a, b in np.argwhere(walking[0].astype(np.float32) @ walking[1].T >= PROOF_S):
        both = np.flatnonzero(walking[0][a] & walking[1][b])
        here, there = first[a, both], second[b, both]
        length = np.abs(first[a, both + 1] - here).sum()
        if len(both) <= most or length < WINDING * np.abs(here - here[0]).max():
            continue
        turn = np.exp(1j * np.angle(np.vdot(here - here.mean(), there - there.mean())))
        alignment = Alignment(complex(turn), complex(there.mean() - turn * here.mean()))
        error_m = np.sqrt(np.mean(alignment.misses_m(here, there) ** 2))
        if error_m < PROOF_ERROR_M and _agree(alignment.misses_m(first[a], second[b])):
            best, most = alignment, len(both)
    return best


def find_twins(alignment: Alignment, first: Paths, second: Paths) -> list[Twins]:
    shared = np.isfinite(first).astype(np.float32) @ np.isfinite(second).T
    candidates = [
        (a, b, misses_m)
        for a, b in np.argwhere(shared >= SHORTEST_MATCH_S).tolist()
        if _agree(misses_m := alignment.misses_m(first[a], second[b]))
    ]
    # Nearest first, and one twin at a time, or two who work side by side would become one.
    paired = np.zeros(first.shape, bool), np.zeros(second.shape, bool)
    twins = []
    for a, b, misses_m in sorted(candidates, key=lambda each: np.nanmean(each[2])):
        free = np.flatnonzero(np.isfinite(misses_m) & ~paired[0][a] & ~paired[1][b])
        if len(free) >= SHORTEST_MATCH_S:
            seconds = range(free[0], free[-1] + 1)
            paired[0][a, seconds] = paired[1][b, seconds] = True
            twins.append(
                Twins(a, b, seconds, int((_walking(first[a]) & _walking(second[b])).sum()))
            )
    return twins


def _agree(misses_m: NDArray[np.float64]) -> bool:
    return bool((misses_m < SAME_PLACE_M).sum() >= AGREEING_SHARE * np.isfinite(misses_m).sum())
