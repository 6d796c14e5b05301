"""Viterbi decoding of an endless stream, with explicit durations.

Every stay that might begin at an undecided frame remembers the stay before it. From that follows
the frame at which each hypothesis parts from the best path; all before the earliest is final.
"""

from typing import Any

import numpy as np

from hmm_core._common.arrays import Floats, Integers
from hmm_core._kernels.frames import add_exactly
from hmm_core._kernels.layout import count_allowed
from hmm_core._kernels.max_product.durations_step import (
    ACTIVITY,
    BEST,
    CELLS,
    FIRST_STAY,
    LONG,
    LONG_BEGAN,
    NOTHING_OBSERVED,
    ROW,
    best_stay,
    leave,
    step,
)
from hmm_core._kernels.max_product.step import best_moves
from hmm_core._kernels.max_product.stream_state import (
    BEGINS,
    CONTESTED,
    CURRENT,
    DECIDED,
    ERROR,
    FIRST,
    FORCED,
    HELD,
    IMPOSSIBLE,
    INVALID,
    LAST_TOP,
    LOG_RIVAL,
    NEXT_CHECK,
    SEEN,
    STATE,
    STREAM,
    TOTAL,
)
from hmm_core._kernels.max_product.survivors import share
from hmm_core._kernels.simd import LANES, exp, inlined, kernel, load_first, splat, store_first

# Rows of what a frame knows of each activity's stay that would begin there: the activity before
# it, when that began, and the first frame at which it leaves the best path if it goes on.
_AFTER, _AFTER_BEGAN, _PARTS = range(3)
# Columns of the best path: each frame's activity, and when that stay began.
_ACTIVITY, _BEGAN = range(2)
# Rows of the scores, and of the integers, kept for each activity.
_LEAVING, _ENTERING = range(2)
_LEAVING_BEGAN, _REACH = range(2)


@inlined
def _trace(stays: Any, path: Any, activity: int, began: int, t: int, oldest: int) -> int:
    """Writes out the best path, and where every stay parts from it. Returns the same for the
    stay that began before `oldest`, which all surviving paths share."""
    ring, shared_parts = len(stays) - 1, oldest
    for frame in range(t, oldest - 1, -1):
        if frame < began:
            before = stays[began & ring]
            activity, began = before[_AFTER, activity], before[_AFTER_BEGAN, activity]
        path[frame & ring, _ACTIVITY], path[frame & ring, _BEGAN] = activity, began
        shared_parts += began < oldest
    for frame in range(oldest, t + 1):
        here = stays[frame & ring]
        for other in range(stays.shape[2]):
            after, after_began = here[_AFTER, other], here[_AFTER_BEGAN, other]
            parts = stays[after_began & ring, _PARTS, after]
            here[_PARTS, other] = min(frame, parts if after_began >= oldest else shared_parts)
        activity, began = path[frame & ring, _ACTIVITY], path[frame & ring, _BEGAN]
        if began == frame:
            end = frame + 1
            while end <= t and path[end & ring, _BEGAN] == began:
                end += 1
            here[_PARTS, activity] = end
    return shared_parts


@inlined
def _prune(
    places: Integers,
    stays: Any,
    cells: Floats,
    now: Floats,
    reach: Integers,
    times: tuple[int, int, int, int, int],
) -> tuple[int, float]:
    """Drops the hypotheses that part from the best path at or before `due`. Returns the first
    frame at which any other parts, and the best score dropped."""
    t, first, oldest, due, shared_parts = times
    ring, frontier, dropped, alive = len(stays) - 1, t + 1, -np.inf, 0
    for state in range(places.shape[1]):
        activity, row = places[ACTIVITY, state], places[ROW, state]
        for age in range(-2, reach[activity]):
            if age >= 0:
                scores, at, began = cells, row + age, t - age
            elif age == -1:
                scores, at, began = now[LONG], state, int(now[LONG_BEGAN, state])
            else:
                scores, at, began = now[FIRST_STAY], state, first
            if scores[at] > -np.inf:
                parts = stays[began & ring, _PARTS, activity] if began >= oldest else shared_parts
                if parts > due:
                    frontier, alive = min(frontier, parts), max(alive, age + 1)
                else:
                    dropped, scores[at] = max(dropped, scores[at]), -np.inf
        if state + 1 == places.shape[1] or places[ACTIVITY, state + 1] != activity:
            reach[activity], alive = alive, 0
    return frontier, dropped


@kernel
def advance_with_durations(
    block: Floats,
    streams: Integers,
    finish: int,
    lag: int,
    model: Any,
    grammar_weights: Floats,
    grammar_index: Any,
    all_counters: Integers,
    all_sums: Floats,
    arrays: Any,
    decided: Integers,
    confidence: Floats,
) -> tuple[int, int]:
    if count_allowed(block) < 0:
        return INVALID, 0
    places, ends = model[0], model[1]
    n, window, n_activities = places.shape[1], arrays[5].shape[1], arrays[5].shape[3]
    ring, count = window - 1, 0
    for row in range(len(block) + (finish >= 0)):
        ending = row == len(block)
        stream = finish if ending else streams[row] if len(streams) else 0
        counters, sums = all_counters[stream], all_sums[stream]
        cells, others, back = arrays[0][stream], arrays[1][stream], arrays[4][stream]
        leaving, entering = arrays[2][stream, _LEAVING], arrays[2][stream, _ENTERING]
        leaving_began, reach = arrays[3][stream, _LEAVING_BEGAN], arrays[3][stream, _REACH]
        stays, shares, path = arrays[5][stream], arrays[6][stream], arrays[7][stream]
        t, first, oldest = counters[SEEN] - ending, counters[FIRST], counters[DECIDED]
        now, before = others[t & 1], others[~t & 1]
        if not ending:
            if t - oldest >= ring or count + window > len(confidence):
                return row, count
            if t == first:
                sums[TOTAL] = sums[ERROR] = sums[LAST_TOP] = 0.0
                counters[NEXT_CHECK] = t
                for state in range(n):
                    before[LONG, state] = before[FIRST_STAY, state] = -np.inf
                    reach[places[ACTIVITY, state]] = 0
            leave(model, cells[~t & 1], before, reach, t - 1, first, leaving, leaving_began)
            best_moves(n_activities, grammar_weights, grammar_index, leaving, entering, back, 0)
            for activity in range(n_activities):
                stays[t & ring, _AFTER, activity] = back[activity]
                stays[t & ring, _AFTER_BEGAN, activity] = leaving_began[back[activity]]
            for frame in (block[row], ends[NOTHING_OBSERVED]):
                top = step(model, frame, sums[LAST_TOP], entering, reach, t, first, cells, others)
                if top > -np.inf:
                    break
                counters[IMPOSSIBLE] += 1
            sums[TOTAL], sums[ERROR] = add_exactly(sums[TOTAL], sums[ERROR], top)
            sums[LAST_TOP], counters[SEEN] = top, t + 1
            for state in range(n):
                activity = places[ACTIVITY, state]
                if state == 0 or activity != places[ACTIVITY, state - 1]:
                    reach[activity] = min(reach[activity] + 1, places[CELLS, state])
            for at in range(0, n, LANES):
                relative = load_first(now[BEST], at, n - at, -np.inf) - splat(top)
                store_first(shares[t & ring], at, n - at, exp(relative))
        elif t < first:
            break
        activity, began = best_stay(places, cells[t & 1], now, t, first)
        counters[CURRENT], counters[HELD] = activity, t + 1 - began
        if not ending and t - oldest < lag and t < counters[NEXT_CHECK]:
            continue
        shared_parts = _trace(stays, path, activity, began, t, oldest)
        if ending:
            frontier = counters[FIRST] = t + 1
            counters[HELD] = 0
        else:
            times = (t, first, oldest, t - lag, shared_parts)
            frontier, dropped = _prune(places, stays, cells[t & 1], now, reach, times)
            counters[FORCED] += dropped > -np.inf
            counters[CONTESTED] += dropped - sums[LAST_TOP] > LOG_RIVAL
            # A search costs as much as there are undecided frames, so it comes no oftener.
            counters[NEXT_CHECK] = t + 1 + (t - frontier) // 2
        for at in range(oldest, frontier):
            activity, began = path[at & ring, _ACTIVITY], path[at & ring, _BEGAN]
            decided[STATE, count], decided[STREAM, count] = activity, stream
            decided[BEGINS, count] = began == at
            confidence[count] = share(shares[at & ring], places[ACTIVITY], activity)
            count += 1
        counters[DECIDED] = frontier
    return len(block), count
