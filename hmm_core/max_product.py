"""One Viterbi step, shared by the batch and online decoders so that they round alike.

Score arrays are padded to whole vectors with minus infinity.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from hmm_core.arrays import Floats
from hmm_core.simd import (
    INLINE_OPTIONS,
    LANES,
    inlined,
    largest,
    load,
    load_first,
    maximum,
    splat,
    store,
    where_greater,
)


@inlined
def _dense_moves(n: int, tiles: Floats, scores: Floats, out: Floats, back: Any, at: int) -> None:
    one = splat(1.0)
    block = 0
    # Two blocks at a time share each source's broadcast, and still fit AVX2's registers.
    while block + LANES < n:
        best = best_next = splat(-np.inf)
        origin = origin_next = number = splat(0.0)
        for source in range(n):
            score, tile = splat(scores[source]), block * n + source * LANES
            offer, offer_next = score + load(tiles, tile), score + load(tiles, tile + n * LANES)
            origin = where_greater(offer, best, number, origin)
            origin_next = where_greater(offer_next, best_next, number, origin_next)
            best, best_next = maximum(best, offer), maximum(best_next, offer_next)
            number += one
        store(out, block, best)
        store(out, block + LANES, best_next)
        store(back, at + block, origin)
        store(back, at + block + LANES, origin_next)
        block += 2 * LANES
    if block < n:
        best = splat(-np.inf)
        origin = number = splat(0.0)
        for source in range(n):
            offer = splat(scores[source]) + load(tiles, block * n + source * LANES)
            origin = where_greater(offer, best, number, origin)
            best = maximum(best, offer)
            number += one
        store(out, block, best)
        store(back, at + block, origin)


def best_moves(n: Any, weights: Any, index: Any, scores: Any, out: Any, back: Any, at: Any) -> None:
    """Writes each state's best score after one move to `out`, and the state that it came from
    (the lowest, in a tie) to the flat array `back`, from offset `at`.

    Kernels pick an overload by the type of `weights`; this body is the one for an array.
    """
    if len(index) == 0:
        _dense_moves(n, weights, scores, out, back, at)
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
def observe(n: int, predicted: Floats, frames: Floats, at: int, scores: Floats) -> float:
    """Adds the frame at flat offset `at`, and returns the best score, which it subtracts from
    all. Minus infinity: the frame is impossible. NaN: it holds NaN or plus infinity."""
    best = splat(-np.inf)
    for block in range(0, n, LANES):
        frame = load_first(frames, at + block, n - block, -np.inf)
        score = load(predicted, block) + frame
        best = maximum(best, where_greater(splat(np.inf), frame, score, splat(np.inf)))
        store(scores, block, score)
    top: float = largest(best)
    for block in range(0, n, LANES):
        store(scores, block, load(scores, block) - splat(top))
    return top if top < np.inf else np.nan


@inlined
def first_best(n: int, scores: Floats) -> int:
    best = 0
    for state in range(1, n):
        if scores[state] > scores[best]:
            best = state
    return best


@inlined
def add_exactly(total: float, error: float, term: float) -> tuple[float, float]:
    """A running sum, and what rounding has taken from it."""
    new = total + term
    part = new - total
    return new, error + ((total - (new - part)) + (term - part))
