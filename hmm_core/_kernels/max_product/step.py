"""One Viterbi step, shared by the batch and online decoders so that they round alike.

Score arrays are padded to whole vectors with minus infinity.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from hmm_core._common.arrays import Floats, Integers
from hmm_core._kernels import simd_int16 as int16
from hmm_core._kernels.layout import costs_at, turned_at
from hmm_core._kernels.max_product.screening import SCREEN_FROM, group_size, screen
from hmm_core._kernels.simd import (
    INLINE_OPTIONS,
    LANES,
    broadcast,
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
def _lowest_winner(best: Any) -> int:
    """Of lanes that each hold a score and the first state of its block."""
    states = best[1] + lane_numbers()
    lowest = where_greater(splat(largest(best[0])), best[0], splat(-np.inf), splat(0.0) - states)
    return int(-largest(lowest))


@inlined
def _screened_moves(
    n: int, size: int, tiles: Floats, scores: Floats, out: Floats, back: Any, at: int
) -> None:
    screen(n, size, tiles[costs_at(n) :], scores, out)
    # Backwards, so that a score overwrites only those of the screen's results that have been read.
    for target in range(n - 1, -1, -1):
        groups, moves = int16.load_one(out, target), turned_at(n) + target * LANES
        best = splat(-np.inf), splat(0.0)
        while True:
            first = lowest_bit(groups) * size
            for vector in range(size // LANES):
                # The last group may be short, and then offers its last vector again.
                block = min(first + vector * LANES, padded(n) - LANES) if vector else first
                offer = load(scores, block) + load(tiles, moves + block * n)
                best = _offer(offer, splat(float(block)), best)
            groups &= groups - 1
            if not groups:
                break
        out[np.uint64(target)] = largest(best[0])
        if back is not None:
            back[np.uint64(at + target)] = _lowest_winner(best)
    for spare in range(n, padded(n)):
        out[spare] = -np.inf


@inlined
def dense_moves(n: int, tiles: Floats, scores: Floats, out: Floats, back: Any, at: int) -> None:
    """As `best_moves`. With None for `back` the origins compile away, and half the work too."""
    if n >= SCREEN_FROM:
        size = group_size(n)
        if size == LANES:  # as a constant, it rids the loops of a level
            _screened_moves(n, np.int64(LANES), tiles, scores, out, back, at)
        else:
            _screened_moves(n, size, tiles, scores, out, back, at)
        return
    # Two blocks at a time share each source's broadcast, and still fit AVX2's registers.
    for low in range(0, n, 2 * LANES):
        high = min(low + LANES, padded(n) - LANES)
        first, second = _all_sources(n, tiles, scores, low, high)
        store(out, low, first[0])
        store(out, high, second[0])
        if back is not None:
            store(back, at + low, first[1])
            store(back, at + high, second[1])


@inlined
def origin_of(n: int, tiles: Floats, target: int, scores: Floats, best: Any) -> int:
    """The lowest state whose move into `target` made the score in every lane of `best`."""
    moves = turned_at(n) + target * LANES
    for word in range(0, n, 64):
        lost = 0
        for at in range(word, min(word + 64, n), LANES):
            lost |= greater_bits(best, load(scores, at) + load(tiles, moves + at * n)) << (at & 63)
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
    return int(_lowest_winner(best))


@inlined
def trace_back(n: int, back: Any, state: int, path: Integers) -> None:
    for t in range(len(path) - 1, -1, -1):
        prefetch(back, (t - 32) * n)
        path[t] = state
        state = back[np.uint64(t * n + state)]
