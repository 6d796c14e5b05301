"""Forward-backward on scaled probabilities: the fast way, for dense transitions.

Scaling loses what underflows. Where every state leads to every other, that is outweighed a frame
later. Elsewhere a bound on all that was dropped is carried along like the probabilities themselves,
and if it does not stay negligible beside them, the sequence is given up to `log_space`.
"""

from typing import Any

import numpy as np
from numba import njit

from hmm_core._common.arrays import Flags, Floats, Integers
from hmm_core._kernels.frames import add_exactly, read_frame
from hmm_core._kernels.layout import turned_at
from hmm_core._kernels.simd import (
    AHEAD,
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

# Scaled probabilities below this become zero. It is also the unit of the bound on their sum.
DROPPED = 1e-250
# A model whose moves are all at least this likely, beside its likeliest, needs no bound.
LOG_MIXING = -200.0
LEAST_MASS = 1e-100
# Frames whose outer products are summed in registers before the move counts are touched.
_BATCH = 16


@inlined
def _multiply(n: int, tiles: Floats, row: Floats, out: Floats, turn: int) -> None:
    """`out = row @ matrix`. Turns alternate in direction, to begin with what is still cached."""
    blocks = padded(n) // LANES
    pairs = blocks // 2
    for pair in range(pairs):
        block = 2 * LANES * (pairs - 1 - pair if turn & 1 else pair)
        a = b = c = d = splat(0.0)
        for source in range(0, n - 1, 2):
            even, odd = broadcast(row, source), broadcast(row, source + 1)
            tile = block * n + source * LANES
            a, b = fma(even, load(tiles, tile), a), fma(odd, load(tiles, tile + LANES), b)
            tile += n * LANES
            c, d = fma(even, load(tiles, tile), c), fma(odd, load(tiles, tile + LANES), d)
        if n & 1:
            last, tile = broadcast(row, n - 1), block * n + (n - 1) * LANES
            a, c = fma(last, load(tiles, tile), a), fma(last, load(tiles, tile + n * LANES), c)
        store(out, block, a + b)
        store(out, block + LANES, c + d)
    if blocks & 1:
        block = (blocks - 1) * LANES
        a = b = splat(0.0)
        for source in range(0, n - 1, 2):
            tile = block * n + source * LANES
            a = fma(broadcast(row, source), load(tiles, tile), a)
            b = fma(broadcast(row, source + 1), load(tiles, tile + LANES), b)
        if n & 1:
            a = fma(broadcast(row, n - 1), load(tiles, block * n + (n - 1) * LANES), a)
        store(out, block, a + b)


@inlined
def negligible(lost: Any, mass: float) -> bool:
    return bool(total(lost) * DROPPED < 1e-17 * mass)


@inlined
def _forward(
    model: tuple[Floats, float, bool],
    ends: Floats,
    frames: Floats,
    span: tuple[int, int],
    backward: bool,
    out: Floats,
    work: Floats,
) -> tuple[float, bool]:
    """The score, and whether it is exact. For `backward`, leaves the predictions in `out`."""
    (tiles, offset, mixing), (first, last), n = model, span, frames.shape[1]
    predicted, joint, lost_ahead, lost = work[0], work[1], work[2], work[3]
    frame, filtered = work[4], len(out) > 0 and not backward
    score = error = 0.0
    scale = product = 1.0
    for block in range(0, n, LANES):
        store(predicted, block, splat(1.0))
        store(lost_ahead, block, splat(0.0))
    next_top = read_frame(frames, ends, first, first, last, frame) if first <= last else 0.0
    for t in range(first, last + 1):
        if t > first:
            _multiply(n, tiles, joint, predicted, t)
            if not mixing:
                _multiply(n, tiles, lost, lost_ahead, t + 1)
        top = next_top
        mass = all_lost = splat(0.0)
        for block in range(0, n, LANES):
            prefetch(frames, (t + 1) * n + block + AHEAD)
            # Scaling after the product keeps the division out of the chain from frame to frame.
            prediction = load(predicted, block) * splat(scale)
            likely = exp(load(frame, block) - splat(top))
            value = prediction * likely
            value = where_greater(value, splat(DROPPED), value, splat(0.0))
            store(joint, block, value)
            mass += value
            if not mixing:
                bound = fma(load(lost_ahead, block) * splat(scale), likely, splat(2.0))
                store(lost, block, bound)
                all_lost += bound
            if backward:
                prefetch(out, (t + 1) * n + block + AHEAD)
                store_first(out, t * n + block, n - block, prediction)
        # A frame is read ahead of its turn, so that `exp` does not wait for its maximum.
        next_top = read_frame(frames, ends, min(t + 1, last), first, last, frame)
        evidence = total(mass)
        if not evidence > LEAST_MASS:
            return 0.0, False
        if (filtered or t == last) and not negligible(all_lost, evidence):
            return 0.0, False
        scale = 1 / evidence
        if filtered:
            for block in range(0, n, LANES):
                store_first(out, t * n + block, n - block, load(joint, block) * splat(scale))
        product *= evidence
        if not LEAST_MASS < product < 1 / LEAST_MASS:
            top, product = top + np.log(product), 1.0
        score, error = add_exactly(score, error, top)
    return float(score + (error + np.log(product) + offset * max(last - first, 0))), True


@inlined
def _add_outer_products(n: int, left: Floats, right: Floats, rows: int, sums: Floats) -> None:
    width = padded(n)
    for block in range(0, n, LANES):
        for source in range(0, width, 4):
            at = block * width + source * LANES
            a, b = load(sums, at), load(sums, at + LANES)
            c, d = load(sums, at + 2 * LANES), load(sums, at + 3 * LANES)
            for row in range(rows):
                value, factors = load(right, row * width + block), left[row]
                a, b = (
                    fma(broadcast(factors, source), value, a),
                    fma(broadcast(factors, source + 1), value, b),
                )
                c = fma(broadcast(factors, source + 2), value, c)
                d = fma(broadcast(factors, source + 3), value, d)
            store(sums, at, a)
            store(sums, at + LANES, b)
            store(sums, at + 2 * LANES, c)
            store(sums, at + 3 * LANES, d)


@inlined
def _backward(
    turned: Floats,
    ends: Floats,
    frames: Floats,
    span: tuple[int, int],
    out: Floats,
    work: Floats,
    sums: Floats,
) -> None:
    n, (first, last), beta, likely, ahead = frames.shape[1], span, work[0], work[1], work[3]
    left, right, rows = work[4 : 4 + _BATCH], work[4 + _BATCH :], 0
    for block in range(0, n, LANES):
        store(beta, block, splat(1.0))
    frame = work[2]
    top = read_frame(frames, ends, last, first, last, frame) if first <= last else 0.0
    for t in range(last, first - 1, -1):
        mass = splat(0.0)
        for block in range(0, n, LANES):
            prefetch(frames, (t - 1) * n + block - AHEAD)
            prefetch(out, (t - 1) * n + block - AHEAD)
            value = exp(load(frame, block) - splat(top))
            store(likely, block, value)
            mass = fma(value, load_first(out, t * n + block, n - block, 0.0), mass)
        scale = splat(1 / total(mass))
        top = read_frame(frames, ends, max(t - 1, first), first, last, frame)
        if t < last:
            _multiply(n, turned, ahead, beta, t)
        for block in range(0, n, LANES):
            prediction = load_first(out, t * n + block, n - block, 0.0)
            value = load(likely, block)
            value = where_greater(prediction * value, splat(DROPPED), value * scale, splat(0.0))
            if len(sums) > 0 and t < last:
                store(left[rows], block, prediction * value)
                store(right[rows], block, load(ahead, block))
            value *= load(beta, block)
            store(ahead, block, value)
            store_first(out, t * n + block, n - block, prediction * value)
        rows += len(sums) > 0 and t < last
        if rows == _BATCH or (rows and t == first):
            _add_outer_products(n, left, right, rows, sums)
            rows = 0


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
def scaled_passes(
    log_tiles: Floats,
    ends: Floats,
    frames: Floats,
    bounds: Integers,
    backward: bool,
    out: Floats,
    counts: Floats,
    scores: Floats,
    solved: Flags,
) -> bool:
    """Return whether every sequence was solved. The package's docstring has the arguments."""
    n = frames.shape[1]
    width = padded(n)
    work = aligned((4 + 2 * _BATCH) * width).reshape(4 + 2 * _BATCH, width)
    tiles, turned = aligned(n * width), aligned(n * width if backward else 0)
    sums = aligned(width * width if len(counts) else 0)
    scratch = work, tiles, turned, sums
    return bool(
        _passes(log_tiles, ends, frames, bounds, backward, out, counts, scores, solved, scratch)
    )


@inlined
def _passes(
    log_tiles: Floats,
    ends: Floats,
    frames: Floats,
    bounds: Integers,
    backward: bool,
    out: Floats,
    counts: Floats,
    scores: Floats,
    solved: Flags,
    scratch: Any,
) -> bool:
    work, tiles, turned, sums = scratch
    n, width, best, all_solved = frames.shape[1], work.shape[1], splat(-np.inf), True
    for at in range(0, len(tiles), LANES):
        best = maximum(best, load(log_tiles, at))
    offset = largest(best) if largest(best) > -np.inf else 0.0
    fair = splat(0.0)
    for at in range(0, len(tiles), LANES):
        weight = load(log_tiles, at) - splat(offset)
        fair += where_greater(weight, splat(LOG_MIXING), splat(1.0), splat(0.0))
        store(tiles, at, exp(weight))
    model = tiles, offset, total(fair) == n * n
    for at in range(0, len(turned), LANES):
        store(turned, at, exp(load(log_tiles, turned_at(n) + at) - splat(offset)))
    for at in range(0, len(sums), LANES):
        store(sums, at, splat(0.0))
    for sequence in range(len(scores)):
        span = bounds[sequence], bounds[sequence + 1] - 1
        score, exact = _forward(model, ends, frames, span, backward, out, work)
        scores[sequence], solved[sequence] = score, exact and np.isfinite(score)
        all_solved &= solved[sequence]
        if backward and solved[sequence]:
            _backward(turned, ends, frames, span, out, work, sums)
    for source in range(len(counts)):
        for target in range(n):
            block, at = target & -LANES, source * LANES + target % LANES
            counts[source, target] += sums[block * width + at] * tiles[block * n + at]
    return all_solved
