"""One step of Viterbi with explicit durations.

A hypothesis is a state together with the frame at which its activity's stay began. Each state has a
row of cells, one for each age of the stay, and two hypotheses besides: the best stay that has
outgrown the row, and the stay that was under way when the sequence began. A stay pays for its
length as it goes, by the chance of lasting one more frame, so scores are always comparable.
"""

from typing import Any, NamedTuple

import numpy as np

from hmm_core._common.arrays import Floats, Integers
from hmm_core._kernels.layout import Index
from hmm_core._kernels.simd import (
    LANES,
    inlined,
    lane_numbers,
    largest,
    load,
    maximum,
    splat,
    store,
    where_greater,
)

# Rows of `StayModel.places`: a state's activity, the offsets of its cells and of its hazards, and
# its number of cells.
ACTIVITY, ROW, HAZARDS, CELLS = range(4)
# Rows of `StayModel.ends`: the weights of a state as a sequence's first, and as a stay's first and
# last. The fourth row is a frame that says nothing.
_OPENS, _ENTERS, _EXITS, NOTHING_OBSERVED = range(4)
# Rows of `StayModel.hazards`, by age: of reaching it from the age before, and of ending at it.
_GOES_ON, _ENDS, _FIRST_GOES_ON, _FIRST_ENDS = range(4)
# Rows of what is known of each state besides its cells. Frame numbers are exact as floats.
LONG, LONG_BEGAN, FIRST_STAY, BEST = range(4)


class StayModel(NamedTuple):
    places: Integers
    ends: Floats
    hazards: Floats
    weights: Floats
    sources: Index
    """With `weights`, the moves within activities, listed as `Transitions.index` is."""


@inlined
def leave(
    model: Any,
    cells: Floats,
    now: Floats,
    reach: Integers,
    t: int,
    first: int,
    leaving: Floats,
    began: Integers,
) -> None:
    """For each activity, the best score of a stay that ends with frame `t`, and when it began."""
    places, ends, hazards, _, _ = model
    for activity in range(len(leaving)):
        leaving[activity], began[activity] = -np.inf, first - 1
    for state in range(places.shape[1]):
        if t < first or ends[_EXITS, state] == -np.inf:
            continue
        activity, table = places[ACTIVITY, state], places[HAZARDS, state]
        best = nothing = splat(-np.inf)
        ages = best_age = lane_numbers()
        for age in range(0, reach[activity], LANES):
            ended = load(cells, places[ROW, state] + age) + load(hazards[_ENDS], table + age)
            best_age = where_greater(ended, best, ages, best_age)
            best, ages = maximum(best, ended), ages + splat(float(LANES))
        top, size = largest(best), places[CELLS, state]
        start = t - int(largest(where_greater(splat(top), best, nothing, best_age)))
        long = now[LONG, state] + hazards[_ENDS, table + size]
        if long > top:
            top, start = long, int(now[LONG_BEGAN, state])
        first_stay = now[FIRST_STAY, state] + hazards[_FIRST_ENDS, table + min(t - first, size)]
        if first_stay > top:
            top, start = first_stay, first
        if top + ends[_EXITS, state] > leaving[activity]:
            leaving[activity], began[activity] = top + ends[_EXITS, state], start


@inlined
def _age_cells(
    model: Any, state: int, entering: float, gain: float, reach: int, old: Floats, new: Floats
) -> float:
    """Returns the row's best score."""
    places, _, hazards, weights, index = model
    n, table = places.shape[1], places[HAZARDS, state]
    best = nothing = splat(-np.inf)
    score = where_greater(lane_numbers(), splat(0.0), nothing, splat(entering))
    for age in range(0, reach, LANES):
        for move in range(index[state], index[state + 1]):
            younger = load(old, places[ROW, index[n + 1 + move]] + age - 1)
            score = maximum(score, younger + splat(weights[move]))
        score += load(hazards[_GOES_ON], table + age) + splat(gain)
        store(new, places[ROW, state] + age, score)
        best, score = maximum(best, score), nothing
    top: float = largest(best)
    return top


@inlined
def step(
    model: Any,
    frame: Floats,
    shift: float,
    entering: Floats,
    reach: Integers,
    t: int,
    first: int,
    cells: Floats,
    others: Floats,
) -> float:
    """Writes frame `t`'s half of `cells` and `others` from the other half, less `shift`, and
    returns the best score. `entering` is the score of beginning each activity now, and `reach`
    counts its cells that could be alive before."""
    places, ends, hazards, weights, index = model
    n, top = places.shape[1], -np.inf
    old, new, before, now = cells[~t & 1], cells[t & 1], others[~t & 1], others[t & 1]
    for state in range(n):
        store(old, places[ROW, state] + reach[places[ACTIVITY, state]], splat(-np.inf))
    for state in range(n):
        activity, table, size = (
            places[ACTIVITY, state],
            places[HAZARDS, state],
            places[CELLS, state],
        )
        gain, opening = frame[state] - shift, entering[activity] + ends[_ENTERS, state]
        best = _age_cells(model, state, opening, gain, min(reach[activity] + 1, size), old, new)
        long, long_began = -np.inf, 0.0
        first_stay = ends[_OPENS, state] if t == first else -np.inf
        for move in range(index[state], index[state + 1]):
            source, weight = index[n + 1 + move], weights[move]
            first_stay = max(first_stay, before[FIRST_STAY, source] + weight)
            if before[LONG, source] + weight > long:
                long, long_began = before[LONG, source] + weight, before[LONG_BEGAN, source]
            if reach[activity] == size and old[places[ROW, source] + size - 1] + weight > long:
                long, long_began = old[places[ROW, source] + size - 1] + weight, float(t - size)
        first_age = table + min(t - first, size)
        long += hazards[_GOES_ON, table + size] + gain
        first_stay += hazards[_FIRST_GOES_ON, first_age] + gain
        now[LONG, state], now[LONG_BEGAN, state] = long, long_began
        now[FIRST_STAY, state], now[BEST, state] = first_stay, max(best, max(long, first_stay))
        top = max(top, now[BEST, state])
    return top


@inlined
def best_stay(places: Integers, cells: Floats, now: Floats, t: int, first: int) -> tuple[int, int]:
    """The best hypothesis: its activity, and the frame at which its stay began."""
    state = 0
    for other in range(1, places.shape[1]):
        if now[BEST, other] > now[BEST, state]:
            state = other
    if now[FIRST_STAY, state] == now[BEST, state]:
        return places[ACTIVITY, state], first
    if now[LONG, state] == now[BEST, state]:
        return places[ACTIVITY, state], int(now[LONG_BEGAN, state])
    age = 0
    while age < places[CELLS, state] and cells[places[ROW, state] + age] != now[BEST, state]:
        age += 1
    return places[ACTIVITY, state], t - age
