"""Smoothing for a model in which every state leads to every other.

The forward and the backward pass run at once, from the two ends, and share each reading of the
matrix. That pays where the matrix does not fit the nearest cache, and in a short sequence it saves
laying out two. Each pass is scaled by itself, which is safe only because no state is ever far
less likely than another a frame later.
"""

from typing import Any

import numpy as np
from numba import njit

from hmm_core._common.arrays import Floats
from hmm_core._kernels.frames import add_exactly, read_frame
from hmm_core._kernels.simd import (
    LANES,
    aligned,
    broadcast,
    exp,
    fma,
    inlined,
    largest,
    load,
    load_first,
    maximum,
    padded,
    prefetch,
    splat,
    store,
    store_first,
    total,
    where_greater,
)
from hmm_core._kernels.sum_product.scaled import DROPPED, LEAST_MASS, LOG_MIXING

FROM_STATES = 48
UP_TO_FRAMES = 200
"""A sequence this short gains with fewer states too."""
# Sources are taken this many at a time, each with a sum of its own in a register.
_GROUP = 4


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
def smooth_from_both_ends(
    moves: Floats, steps: tuple[int, int], ends: Floats, frames: Floats, out: Floats
) -> tuple[float, bool]:
    """Return the log-likelihood, and whether this kernel could do the job.

    The move from i to a block that begins at j is at `i * steps[0] + j * steps[1]` in `moves`.
    """
    n = frames.shape[1]
    offset, mixing = _likeliest_move(n, moves, steps)
    if not mixing:
        return 0.0, False
    width = padded(n)
    matrix, work = aligned(width * width), aligned(4 * width).reshape(4, width)
    _fill(n, moves, steps, offset, matrix)
    score, exact = _meet(matrix, ends, frames, out, work)
    score += offset * (len(frames) - 1)
    return score, exact and np.isfinite(score)


@inlined
def _likeliest_move(n: int, moves: Floats, steps: tuple[int, int]) -> tuple[float, bool]:
    """Its weight, and whether every other move is likely enough beside it."""
    best = worst = splat(-np.inf)
    for source in range(n):
        at = source * steps[0]
        for block in range(0, n, LANES):
            weight = load_first(moves, at + block * steps[1], n - block, moves[at])
            best = maximum(best, where_greater(splat(np.inf), weight, weight, splat(np.inf)))
            worst = maximum(worst, splat(0.0) - weight)
        if not source & (source + 1) and largest(worst) == np.inf:
            return 0.0, False
    top: float = largest(best)
    return top, top + largest(worst) < -LOG_MIXING


@inlined
def _fill(n: int, moves: Floats, steps: tuple[int, int], offset: float, matrix: Floats) -> None:
    """Probabilities as `[group, block of targets, source in the group, lane]`."""
    width = padded(n)
    for source in range((n + _GROUP - 1) & -_GROUP):
        at = (source & -_GROUP) * width + source % _GROUP * LANES
        for block in range(0, n, LANES):
            count = n - block if source < n else 0
            weight = load_first(moves, source * steps[0] + block * steps[1], count, -np.inf)
            store(matrix, at + block * _GROUP, exp(weight - splat(offset)))


@inlined
def _multiply(n: int, matrix: Floats, work: Floats, turn: int) -> None:
    """`predicted = joint @ matrix` and `beta = matrix @ ahead`. Turns alternate in direction, to
    begin with what is still cached."""
    predicted, joint, beta, ahead, width = work[0], work[1], work[2], work[3], work.shape[1]
    for block in range(0, width, LANES):
        store(predicted, block, splat(0.0))
    for count in range(0, n, _GROUP):
        source = ((n - 1) & -_GROUP) - count if turn & 1 else count
        a, b = broadcast(joint, source), broadcast(joint, source + 1)
        c, d = broadcast(joint, source + 2), broadcast(joint, source + 3)
        p = q = r = s = splat(0.0)
        for block in range(0, width, LANES):
            at, later = source * width + block * _GROUP, load(ahead, block)
            w, x = load(matrix, at), load(matrix, at + LANES)
            y, z = load(matrix, at + 2 * LANES), load(matrix, at + 3 * LANES)
            p, q, r, s = fma(w, later, p), fma(x, later, q), fma(y, later, r), fma(z, later, s)
            store(
                predicted, block, fma(a, w, fma(b, x, fma(c, y, fma(d, z, load(predicted, block)))))
            )
        beta[source], beta[source + 1] = total(p), total(q)
        beta[source + 2], beta[source + 3] = total(r), total(s)


@inlined
def _observe(frames: Floats, ends: Floats, t: int, before: Floats, after: Floats) -> Any:
    """Weighs `before` by frame `t` less its maximum. Returns that, and the sum of the result."""
    top, mass = read_frame(frames, ends, t, 0, len(frames) - 1, after), splat(0.0)
    for block in range(0, len(after), LANES):
        value = load(before, block) * exp(load(after, block) - splat(top))
        value = where_greater(value, splat(DROPPED), value, splat(0.0))
        store(after, block, value)
        mass += value
    return top, total(mass)


@inlined
def _leave(half: Floats, out: Floats, t: int, is_first: bool) -> None:
    """The first pass to reach a frame leaves its half, and the second completes it."""
    n, mass = out.shape[1], splat(0.0)
    for block in range(0, 0 if is_first else n, LANES):
        mass = fma(load(half, block), load_first(out, t * n + block, n - block, 0.0), mass)
    scale = splat(1 / total(mass))
    for block in range(0, n, LANES):
        value = load(half, block)
        if not is_first:
            value *= load_first(out, t * n + block, n - block, 0.0) * scale
        store_first(out, t * n + block, n - block, value)


@inlined
def _meet(
    matrix: Floats, ends: Floats, frames: Floats, out: Floats, work: Floats
) -> tuple[float, bool]:
    (length, n), score, error, product = frames.shape, 0.0, 0.0, 1.0
    predicted, joint, beta, ahead = work[0], work[1], work[2], work[3]
    for block in range(0, n, LANES):
        store(predicted, block, splat(1.0))
        store(beta, block, splat(1.0))
    for t in range(length):
        back = length - 1 - t
        if t:
            _multiply(n, matrix, work, t)
        top, evidence = _observe(frames, ends, t, predicted, joint)
        top_ahead, mass = _observe(frames, ends, back, beta, ahead)
        if not (abs(top) + abs(top_ahead) < np.inf and min(evidence, mass) > 0):
            return 0.0, False
        for block in range(0, n, LANES):
            store(joint, block, load(joint, block) * splat(1 / evidence))
            store(ahead, block, load(ahead, block) * splat(1 / mass))
        product *= evidence
        if not LEAST_MASS < product < 1 / LEAST_MASS:
            top, product = top + np.log(product), 1.0
        score, error = add_exactly(score, error, top)
        _leave(joint, out, t, t <= back)
        _leave(beta, out, back, t < back)
        for block in range(0, n, LANES):
            for array in (frames, out):
                prefetch(array, (t + 1) * n + block)
                prefetch(array, (back - 1) * n + block)
    return float(score + (error + np.log(product))), True
