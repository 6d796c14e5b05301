"""Forward-backward on logarithms, over listed moves: exact whatever the range of the scores."""

from typing import Any

import numpy as np
from numba import njit

from hmm_core.arrays import Floats, Integers
from hmm_core.max_product import add_exactly, observe
from hmm_core.simd import (
    LANES,
    exp,
    inlined,
    load,
    load_first,
    log,
    padded,
    splat,
    store,
    store_first,
    total,
)
from hmm_core.sum_product import COUNT, FILTER, SCORE, SMOOTH, read_frame
from hmm_core.transitions import Index, aligned

# In place of FILTER: leave the filtered scores as logarithms, whose best is 0.
LOG_FILTER = -1


@inlined
def _weigh_moves(
    weights: Floats, index: Index, scores: Floats, shares: Floats, best: Floats, sums: Floats
) -> None:
    """For each state, the `best` score among the moves into it and the `sums` of their `shares`,
    which are their probabilities relative to that best."""
    sources = np.uint64(len(scores) + 1)
    for target in range(len(scores)):
        begin, end, top = np.uint64(index[target]), np.uint64(index[target + 1]), -np.inf
        for move in range(begin, end):
            shares[move] = offer = scores[index[sources + move]] + weights[move]
            top = offer if offer > top else top
        for move in range(begin, end):
            shares[move] -= top
        best[target] = top
    for at in range(0, len(weights), LANES):
        store(shares, at, exp(load(shares, at)))
    for target in range(len(scores)):
        mass = 0.0
        for move in range(np.uint64(index[target]), np.uint64(index[target + 1])):
            mass += shares[move]
        sums[target] = mass


@inlined
def _normalise(n: int, scores: Floats, out: Floats) -> float:
    """Turns log scores whose best is 0 into probabilities; returns what they summed to."""
    mass = splat(0.0)
    for block in range(0, n, LANES):
        value = exp(load_first(scores, block, n - block, -np.inf))
        store_first(out, block, n - block, value)
        mass += value
    evidence: float = total(mass)
    for state in range(n):
        out[state] /= evidence
    return evidence


@inlined
def _passes(
    weights: Floats,
    index: Index,
    ends: Floats,
    frames: Floats,
    span: tuple[int, int],
    want: int,
    out: Floats,
    counts: Floats,
    scratch: Any,
) -> tuple[float, int]:
    (first, last), n, (work, shares) = span, frames.shape[1], scratch
    scores, predicted, sums, frame = work[0], work[1], work[2], work[3]
    score = error = 0.0
    for state in range(len(predicted)):
        predicted[state] = sums[state] = 0.0
    for t in range(first, last + 1):
        if t > first:
            _weigh_moves(weights, index, scores[:n], shares, predicted, sums)
            for block in range(0, n, LANES):
                store(predicted, block, load(predicted, block) + log(load(sums, block)))
        read_frame(frames, ends, t, first, last, frame)
        top = observe(n, predicted, frame, 0, scores)
        if not top > -np.inf:
            return top, t
        score, error = add_exactly(score, error, top)
        if want == FILTER:
            _normalise(n, scores, out[t])
        elif want != SCORE:
            for block in range(0, n, LANES):
                store_first(out[t], block, n - block, load(scores, block))
    score += error + np.log(_normalise(n, scores, out[last] if want >= SMOOTH else frame))
    for t in range(last - 1, first - 1 if want >= SMOOTH else last, -1):
        now, ahead = out[t], out[t + 1]
        _weigh_moves(weights, index, now, shares, predicted, sums)
        for state in range(n):
            now[state] = 0.0
        for target in range(n):
            if ahead[target] > 0:
                scale = ahead[target] / sums[target]
                for move in range(index[target], index[target + 1]):
                    source, expected = index[n + 1 + move], shares[move] * scale
                    # Subnormal numbers are slow.
                    expected = expected if expected > 1e-300 else 0.0
                    now[source] += expected
                    if want == COUNT:
                        counts[source, target] += expected
    return score, last


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
def log_passes(
    weights: Floats,
    index: Index,
    ends: Floats,
    frames: Floats,
    bounds: Integers,
    want: int,
    out: Floats,
    scores: Floats,
    counts: Floats,
) -> int:
    """As `scaled_passes`, for the sequences whose score is NaN. Stops at the first frame that is
    impossible or invalid, and returns its number; else -1."""
    width = padded(frames.shape[1])
    scratch = aligned(4 * width).reshape(4, width), aligned(padded(len(weights)))
    for sequence in range(len(scores)):
        span = bounds[sequence], bounds[sequence + 1] - 1
        if span[1] < span[0]:
            scores[sequence] = 0.0
        elif np.isnan(scores[sequence]):
            scores[sequence], reached = _passes(
                weights, index, ends, frames, span, want, out, counts, scratch
            )
            if not abs(scores[sequence]) < np.inf:
                return int(reached)
    return -1
