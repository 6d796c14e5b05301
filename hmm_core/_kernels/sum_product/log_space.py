"""Forward-backward on logarithms, over listed moves: exact whatever the range of the scores."""

from typing import Any

import numpy as np
from numba import njit

from hmm_core._common.arrays import Flags, Floats, Integers
from hmm_core._kernels.frames import add_exactly, observe, read_frame
from hmm_core._kernels.layout import Index
from hmm_core._kernels.simd import (
    LANES,
    aligned,
    exp,
    inlined,
    kernel,
    load,
    load_first,
    log,
    padded,
    splat,
    store,
    store_first,
    total,
)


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
def _forward(
    weights: Floats,
    index: Index,
    ends: Floats,
    frames: Floats,
    span: tuple[int, int],
    out: Floats,
    scratch: Any,
) -> tuple[float, int]:
    """The score and the last frame read. Leaves filtered log scores, whose best is 0, in `out`."""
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
        for block in range(0, n if len(out) else 0, LANES):
            store_first(out[t], block, n - block, load(scores, block))
    return score + (error + np.log(_normalise(n, scores, frame))), last


@inlined
def _backward(
    weights: Floats, index: Index, span: tuple[int, int], out: Floats, counts: Floats, scratch: Any
) -> None:
    """Turns what `_forward` left in `out` into smoothed probabilities."""
    (first, last), n, (work, shares) = span, out.shape[1], scratch
    best, sums = work[1], work[2]
    _normalise(n, out[last], out[last])
    for t in range(last - 1, first - 1, -1):
        now, ahead = out[t], out[t + 1]
        _weigh_moves(weights, index, now, shares, best, sums)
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
                    if len(counts):
                        counts[source, target] += expected


@njit(cache=True)
def _scratch(n: int, moves: int) -> tuple[Floats, Floats]:
    return aligned(4 * padded(n)).reshape(4, padded(n)), aligned(padded(moves))


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
def log_passes(
    weights: Floats,
    index: Index,
    ends: Floats,
    frames: Floats,
    bounds: Integers,
    backward: bool,
    out: Floats,
    counts: Floats,
    scores: Floats,
    solved: Flags,
) -> int | None:
    """Do the sequences not yet `solved`. Return the first impossible or invalid frame, if any."""
    scratch = _scratch(frames.shape[1], len(weights))
    for sequence in range(len(scores)):
        span = bounds[sequence], bounds[sequence + 1] - 1
        if span[1] < span[0]:
            scores[sequence] = 0.0
        elif not solved[sequence]:
            scores[sequence], reached = _forward(weights, index, ends, frames, span, out, scratch)
            if not np.isfinite(scores[sequence]):
                return int(reached)
            if backward:
                _backward(weights, index, span, out, counts, scratch)
            elif len(out):
                for t in range(span[0], span[1] + 1):
                    _normalise(out.shape[1], out[t], out[t])
    return None


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
def log_filter(
    weights: Floats, index: Index, ends: Floats, frames: Floats, out: Floats
) -> int | None:
    """Write one sequence's filtered log scores. Return the first impossible frame, if any."""
    scratch = _scratch(frames.shape[1], len(weights))
    score, reached = _forward(weights, index, ends, frames, (0, len(frames) - 1), out, scratch)
    return None if np.isfinite(score) else int(reached)


@kernel
def draw_backwards(
    weights: Floats, index: Index, filtered: Floats, uniform: Floats, path: Integers
) -> None:
    sources = index[filtered.shape[1] + 1 :]
    for t in range(len(path) - 2, -1, -1):
        begin, end = index[path[t + 1]], index[path[t + 1] + 1]
        top, mass = -np.inf, 0.0
        for move in range(begin, end):
            top = max(top, filtered[t, sources[move]] + weights[move])
        for move in range(begin, end):
            mass += np.exp(filtered[t, sources[move]] + weights[move] - top)
        mass *= uniform[t]
        for move in range(begin, end):
            share = np.exp(filtered[t, sources[move]] + weights[move] - top)
            if share > 0 and mass >= 0:
                path[t] = sources[move]
            mass -= share
