"""One Viterbi step, shared by the batch and online decoders so that they round alike.

Score arrays are padded to whole vectors with minus infinity.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from hmm_core._common.arrays import Floats, Integers
from hmm_core._kernels.layout import PRUNE_FROM, bounds_at
from hmm_core._kernels.simd import (
    INLINE_OPTIONS,
    LANES,
    broadcast,
    element,
    fma,
    greater_bits,
    hidden_one,
    inlined,
    lane_numbers,
    largest,
    load,
    lowest_bit,
    maximum,
    padded,
    prefetch,
    splat,
    store,
    where_greater,
)

# Reading a number is cheaper than converting it.
_NUMBERS = np.arange(64.0)


@inlined
def _offer(offer: Any, number: Any, state: Any) -> Any:
    """`state` is the best score so far and its origin. An earlier offer wins a tie."""
    return maximum(state[0], offer), where_greater(offer, state[0], number, state[1])


@inlined
def _all_sources(n: int, tiles: Floats, scores: Floats, low: int, high: int) -> Any:
    number, one = splat(0.0), hidden_one()
    first = second = splat(-np.inf), number
    for source in range(n):
        score = broadcast(scores, source)
        first = _offer(fma(load(tiles, low * n + source * LANES), one, score), number, first)
        second = _offer(fma(load(tiles, high * n + source * LANES), one, score), number, second)
        number += splat(1.0)
    return first, second


@inlined
def _shortfall(n: int, tiles: Floats, scores: Floats, leaders: Any, block: int) -> Any:
    """How far below 0 a source's score plus its bound may be, for it to match what the `leaders`
    offer."""
    known, zero = splat(-np.inf), splat(0.0)
    for which in range(LANES):
        source = int(element(leaders, which))
        known = maximum(known, broadcast(scores, source) + load(tiles, block * n + source * LANES))
    best_move = load(tiles, padded(n) * n + block)
    size = maximum(known, zero - known) + maximum(best_move, zero - best_move) + splat(1.0)
    with_rounding = fma(size, splat(1e-12), best_move - known)
    return where_greater(best_move, splat(-np.inf), with_rounding, zero)


@inlined
def _likely_sources(
    n: int, tiles: Floats, scores: Floats, leaders: Any, low: int, high: int
) -> Any:
    """As `_all_sources`, without those that provably lose."""
    gaps = _shortfall(n, tiles, scores, leaders, low), _shortfall(n, tiles, scores, leaders, high)
    least = splat(-largest(maximum(gaps[0], gaps[1])))
    first = second = splat(-np.inf), splat(0.0)
    bounds, one = bounds_at(n, low), hidden_one()
    for word in range(0, n, 64):
        chosen = 0
        for at in range(word, min(word + 64, n), LANES):
            chosen |= greater_bits(load(scores, at) + load(tiles, bounds + at), least) << (at & 63)
        while chosen:
            bit = lowest_bit(chosen)
            source, chosen = word + bit, chosen & (chosen - 1)
            score = broadcast(scores, source)
            number = splat(_NUMBERS[bit]) + splat(float(word))
            first = _offer(fma(load(tiles, low * n + source * LANES), one, score), number, first)
            second = _offer(fma(load(tiles, high * n + source * LANES), one, score), number, second)
    return first, second


@inlined
def dense_moves(n: int, tiles: Floats, scores: Floats, out: Floats, back: Any, at: int) -> None:
    """As `best_moves`. With None for `back` the origins compile away, and half the work too."""
    leaders = splat(-np.inf), lane_numbers()
    if n >= PRUNE_FROM:
        for block in range(0, n, LANES):
            leaders = _offer(load(scores, block), lane_numbers() + splat(float(block)), leaders)
    # Two blocks at a time share each source's broadcast, and still fit AVX2's registers.
    for low in range(0, n, 2 * LANES):
        high = min(low + LANES, padded(n) - LANES)
        if n >= PRUNE_FROM:
            first, second = _likely_sources(n, tiles, scores, leaders[1], low, high)
        else:
            first, second = _all_sources(n, tiles, scores, low, high)
        store(out, low, first[0])
        store(out, high, second[0])
        if back is not None:
            store(back, at + low, first[1])
            store(back, at + high, second[1])


@inlined
def copy_column(n: int, tiles: Floats, target: int, column: Floats) -> None:
    """The moves into `target`, side by side."""
    first = (target & -LANES) * n + (target & (LANES - 1))
    store(column, padded(n) - LANES, splat(-np.inf))
    for source in range(n):
        column[source] = tiles[np.uint64(first + source * LANES)]


@inlined
def origin_in(n: int, column: Floats, scores: Floats, best: Any) -> int:
    """The lowest state whose move in `column` made the score in every lane of `best`."""
    for word in range(0, n, 64):
        lost = 0
        for at in range(word, min(word + 64, n), LANES):
            lost |= greater_bits(best, load(scores, at) + load(column, at)) << (at & 63)
        if lost != -1:
            return int(word + lowest_bit(~lost))
    return 0


def best_moves(n: Any, weights: Any, index: Any, scores: Any, out: Any, back: Any, at: Any) -> None:
    """Writes each state's best score after one move to `out`, and the state that it came from
    (the lowest, in a tie) to the flat array `back`, from offset `at`.

    Kernels pick an overload by the type of `weights`; this body is the one for an array.
    """
    if len(index) == 0:
        dense_moves(n, weights, scores, out, back, at)
        return
    sources = np.uint64(n + 1)
    for target in range(n):
        best, origin = -np.inf, np.uint32(0)
        for move in range(np.uint64(index[target]), np.uint64(index[target + 1])):
            source = index[sources + move]
            offer = scores[source] + weights[move]
            origin = source if offer > best else origin
            best = offer if offer > best else best
        out[target] = best
        back[np.uint64(at + target)] = origin


@overload(best_moves, jit_options=INLINE_OPTIONS, strict=False)
def _for_array(n: Any, weights: Any, index: Any, scores: Any, out: Any, back: Any, at: Any) -> Any:
    return best_moves if isinstance(weights, types.Array) else None


@inlined
def first_best(n: int, scores: Floats) -> int:
    best = splat(-np.inf), splat(0.0)
    for block in range(0, n, LANES):
        best = _offer(load(scores, block), splat(float(block)), best)
    states = best[1] + lane_numbers()
    lowest = where_greater(splat(largest(best[0])), best[0], splat(-np.inf), splat(0.0) - states)
    return int(-largest(lowest))


@inlined
def trace_back(n: int, back: Any, state: int, path: Integers) -> None:
    for t in range(len(path) - 1, -1, -1):
        prefetch(back, (t - 32) * n)
        path[t] = state
        state = back[np.uint64(t * n + state)]
