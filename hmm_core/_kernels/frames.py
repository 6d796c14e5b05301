"""Reads a frame's log-likelihoods, and keeps the running score, for both kinds of kernel."""

import numpy as np

from hmm_core._common.arrays import Floats
from hmm_core._kernels.simd import (
    AHEAD,
    LANES,
    inlined,
    largest,
    load,
    load_first,
    maximum,
    prefetch,
    splat,
    store,
    where_greater,
)


@inlined
def read_frame(frames: Floats, ends: Floats, t: int, first: int, last: int, out: Floats) -> float:
    """Copies frame `t`, with the start and end weights if they apply, and returns its maximum:
    plus infinity if it holds that or NaN."""
    n, best = frames.shape[1], splat(-np.inf)
    for block in range(0, n, LANES):
        value = load_first(frames, t * n + block, n - block, -np.inf)
        if t == first:
            value += load_first(ends, block, n - block, 0.0)
        if t == last:
            value += load_first(ends, n + block, n - block, 0.0)
        best = maximum(best, where_greater(splat(np.inf), value, value, splat(np.inf)))
        store(out, block, value)
    top: float = largest(best)
    return top


@inlined
def observe(n: int, predicted: Floats, frames: Floats, at: int, scores: Floats) -> float:
    """Adds the frame at flat offset `at`, and returns the best score, which it subtracts from
    all. Minus infinity: the frame is impossible. NaN: it holds NaN or plus infinity."""
    best = splat(-np.inf)
    for block in range(0, n, LANES):
        prefetch(frames, at + block + n + AHEAD)
        frame = load_first(frames, at + block, n - block, -np.inf)
        score = load(predicted, block) + frame
        best = maximum(best, where_greater(splat(np.inf), frame, score, splat(np.inf)))
        store(scores, block, score)
    top: float = largest(best)
    for block in range(0, n, LANES):
        store(scores, block, load(scores, block) - splat(top))
    return top if top < np.inf else np.nan


@inlined
def add_exactly(total: float, error: float, term: float) -> tuple[float, float]:
    """A running sum, and what rounding has taken from it, which is NaN after an overflow."""
    new = total + term
    part = new - total
    return new, error + ((total - (new - part)) + (term - part))
