"""Viterbi over a whole sequence in registers, for models whose states fit one vector."""

from typing import Any

import numpy as np

from hmm_core._common.arrays import Floats, Integers
from hmm_core._kernels.frames import add_exactly
from hmm_core._kernels.layout import largest_of_rows, largest_or_inf, small_rows
from hmm_core._kernels.max_product.step import trace_back
from hmm_core._kernels.simd import (
    AHEAD,
    LANES,
    element,
    greater_bits,
    inlined,
    kernel,
    largest,
    load_first,
    maximum,
    prefetch,
    splat,
    store,
    where_greater,
)


@inlined
def _better(a: Any, b: Any) -> Any:
    """Of two (score, origin) pairs; the first in a tie."""
    return maximum(a[0], b[0]), where_greater(b[0], a[0], b[1], a[1])


@inlined
def _spread(scores: Any) -> tuple[Any, Any]:
    """Each lane as a whole vector, and the largest: sooner than folding and then spreading."""
    a, b = splat(element(scores, 0)), splat(element(scores, 1))
    c, d = splat(element(scores, 2)), splat(element(scores, 3))
    e, f = splat(element(scores, 4)), splat(element(scores, 5))
    g, h = splat(element(scores, 6)), splat(element(scores, 7))
    top = maximum(maximum(maximum(a, b), maximum(c, d)), maximum(maximum(e, f), maximum(g, h)))
    return (a, b, c, d, e, f, g, h), top


@inlined
def _best_of_two(lanes: Any, top: Any, rows: Any, i: int) -> Any:
    first = (lanes[i] - top) + rows[i], splat(float(i))
    return _better(first, ((lanes[i + 1] - top) + rows[i + 1], splat(i + 1.0)))


@kernel
def viterbi_few_states(
    start: Floats, matrix: Floats, frames: Floats, end: Floats, back: Any, path: Integers
) -> tuple[float, int]:
    """As `batch.viterbi_kernel`, to the last bit."""
    (length, n), rows = frames.shape, small_rows(matrix)
    predicted, ending = load_first(start, 0, n, -np.inf), load_first(end, 0, n, -np.inf)
    if max(largest_of_rows(rows), largest_or_inf(predicted), largest_or_inf(ending)) == np.inf:
        return np.nan, 0
    score = error = 0.0
    for t in range(length):
        prefetch(frames, t * n + AHEAD)
        frame = load_first(frames, t * n, n, -np.inf)
        scores = predicted + frame
        lanes, tops = _spread(scores)
        top = element(tops, 0)
        if not (abs(top) < np.inf and greater_bits(splat(np.inf), frame) == 2**LANES - 1):
            return np.nan, t
        score, error = add_exactly(score, error, top)
        if t == length - 1:
            scores = (scores - tops) + ending
            top, state = largest(scores), 0
            while element(scores, state) < top:
                state += 1
            trace_back(n, back, state, path)
            return score + (error + top), t
        best = _better(_best_of_two(lanes, tops, rows, 0), _best_of_two(lanes, tops, rows, 2))
        if n > 4:
            high = _best_of_two(lanes, tops, rows, 4)
            if n > 6:
                high = _better(high, _best_of_two(lanes, tops, rows, 6))
            best = _better(best, high)
        predicted, origins = best
        store(back, (t + 1) * n, origins)
    return 0.0, 0
