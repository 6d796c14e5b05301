"""Finds, in 16-bit arithmetic, which sources can hold the best move into each state.

A move's cost is how far it lies below the best move into its target, and a source's cost is how far
its score lies below the best score. Both are rounded down to whole units, so their sum is less than
two units short. Sources form up to 16 groups. A group that costs more than two units above the
cheapest cannot hold the best move, nor one that ties with it. Nearly always one group remains,
which the step then adds up in float64. Costs that do not fit 16 bits only leave more groups.
"""

from typing import Any

import numpy as np

from hmm_core._common.arrays import Floats
from hmm_core._kernels import simd_int16 as int16
from hmm_core._kernels.simd import (
    LANES,
    greater_bits,
    inlined,
    largest,
    load,
    lowest_bit,
    maximum,
    padded,
    splat,
    where_greater,
)
from hmm_core._kernels.simd_int16 import LARGEST_SHORT, SHORT_LANES

# From this many states, screening the sources costs less than trying them all.
SCREEN_FROM = 80
_GROUPS = 16
_UNITS_A_NAT = 512.0
_SLACK = 2
# Beyond this size, float64 may round two sums that are a unit apart into a tie.
_HUGE = 1e9


@inlined
def group_size(n: int) -> int:
    return int(padded((n + _GROUPS - 1) // _GROUPS))


@inlined
def costs_size(n: int) -> int:
    """How many float64 elements `fill_costs` writes."""
    return LANES + int(padded(n)) * ((n + SHORT_LANES - 1) & -SHORT_LANES) // 4


@inlined
def _cost(best: Any, value: Any) -> Any:
    most = splat(LARGEST_SHORT)
    cost = (best - value) * splat(_UNITS_A_NAT)
    cost = where_greater(most, cost, cost, most)
    return where_greater(splat(_HUGE), maximum(best, splat(0.0) - best), cost, most)


@inlined
def fill_costs(n: int, tiles: Floats, costs: Floats) -> None:
    """Writes the largest cost, and after that vector `[block of 32 targets, source, lane]`."""
    width, dearest = padded(n), splat(0.0)
    costs[:] = 0.0
    for block in range(0, n, LANES):
        best = splat(-np.inf)
        for source in range(n):
            best = maximum(best, load(tiles, block * n + source * LANES))
        at, worst = 4 * LANES + (block & -SHORT_LANES) * width + block % SHORT_LANES, splat(0.0)
        for source in range(width):
            move = load(tiles, block * n + source * LANES) if source < n else splat(-np.inf)
            cost = _cost(best, move)
            int16.store_truncated(costs, at + source * SHORT_LANES, cost)
            worst = maximum(worst, cost) if source < n else worst
        dearest = maximum(dearest, where_greater(best, splat(-np.inf), worst, splat(0.0)))
    costs[0] = largest(dearest)


@inlined
def _cheapest_of_eight(costs: Floats, at: int, room: Floats, own: int, cheapest: Any) -> Any:
    for source in range(LANES):
        move = int16.load(costs, at + source * SHORT_LANES)
        cost = int16.add(move, int16.splat(int16.load_one(room, own + source)))
        cheapest = int16.minimum(cheapest, cost)
    return cheapest


@inlined
def screen(n: int, size: int, costs: Floats, scores: Floats, room: Floats) -> None:
    """Sets bit g of `room`'s int16 element j if group g can hold the best move into state j."""
    width, top = padded(n), splat(-np.inf)
    for block in range(0, n, LANES):
        top = maximum(top, load(scores, block))
    top, own, in_reach = splat(largest(top)), 2 * width, 0
    # A source that costs more than any move loses to the best source everywhere.
    reach = splat(costs[0] + _SLACK if abs(largest(top)) < _HUGE else np.inf)
    for group, first in enumerate(range(0, n, size)):
        for block in range(first, min(first + size, width), LANES):
            cost = _cost(top, load(scores, block))
            int16.store_truncated(room, own + block, cost)
            in_reach |= (greater_bits(reach, cost) != 0) << group
    for block in range(0, n, SHORT_LANES):
        best, groups, left = int16.splat(LARGEST_SHORT), int16.splat(0), in_reach
        while left:
            group, cheapest = lowest_bit(left), int16.splat(LARGEST_SHORT)
            for vector in range(size // LANES):
                first = group * size + vector * LANES
                if not vector or first < n:
                    at = 4 * LANES + block * width + first * SHORT_LANES
                    cheapest = _cheapest_of_eight(costs, at, room, own + first, cheapest)
            dearer, bit = int16.subtract(cheapest, best), int16.splat(left & -left)
            groups = int16.bitwise_or(
                int16.zero_where_greater(int16.splat(-_SLACK), dearer, groups),
                int16.zero_where_greater(dearer, int16.splat(_SLACK), bit),
            )
            best, left = int16.minimum(best, cheapest), left & (left - 1)
        int16.store(room, block, groups)
