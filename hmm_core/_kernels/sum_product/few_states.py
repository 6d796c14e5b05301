"""Forward-backward in registers, for models whose states fit one vector.

A small model's time goes into the chain of dependent instructions from frame to frame, and a short
sequence's into preparation. These kernels keep memory out of that chain, and read the caller's
matrix as it is.
"""

from typing import Any

import numpy as np

from hmm_core._common.arrays import Flags, Floats, Integers
from hmm_core._kernels.frames import add_exactly
from hmm_core._kernels.layout import largest_of_rows, largest_or_inf, small_rows
from hmm_core._kernels.simd import (
    AHEAD,
    LANES,
    element,
    exp,
    fma,
    inlined,
    kernel,
    lane_numbers,
    load_first,
    prefetch,
    splat,
    store_first,
    swap,
    total,
    where_greater,
)
from hmm_core._kernels.sum_product.scaled import DROPPED, LOG_MIXING, negligible


@inlined
def _band(matrix: Floats, offset: float, pattern: int) -> Any:
    """Lane j holds the probability of the move from state `j ^ pattern` to state j."""
    band = splat(-np.inf)
    for j in range(LANES):
        weight = matrix[j ^ pattern, j] if max(j, j ^ pattern) < len(matrix) else -np.inf
        band = where_greater(lane_numbers(), splat(j - 1.0), splat(weight - offset), band)
    return exp(band)


@inlined
def _bands(matrix: Floats, offset: float) -> Any:
    a, b = _band(matrix, offset, 0), _band(matrix, offset, 1)
    c, d = _band(matrix, offset, 2), _band(matrix, offset, 3)
    e, f = _band(matrix, offset, 4), _band(matrix, offset, 5)
    return a, b, c, d, e, f, _band(matrix, offset, 6), _band(matrix, offset, 7)


@inlined
def _transposed(bands: Any) -> Any:
    a, b, c, d, e, f, g, h = bands
    return a, swap(b, 1), swap(c, 2), swap(d, 3), swap(e, 4), swap(f, 5), swap(g, 6), swap(h, 7)


@inlined
def _times(v: Any, bands: Any) -> Any:
    """The row `v` times the matrix."""
    a = fma(swap(v, 1), bands[1], v * bands[0])
    b = fma(swap(v, 3), bands[3], swap(v, 2) * bands[2])
    c = fma(swap(v, 5), bands[5], swap(v, 4) * bands[4])
    d = fma(swap(v, 7), bands[7], swap(v, 6) * bands[6])
    return (a + b) + (c + d)


@inlined
def _forward(
    bands: Any,
    ends: Any,
    frames: Floats,
    span: tuple[int, int],
    backward: bool,
    out: Floats,
    mixing: bool,
) -> tuple[float, bool]:
    """The score, and whether it is exact. For `backward`, leaves unscaled joints in `out`."""
    n, (first, last) = frames.shape[1], span
    predicted, lost, filtered = splat(1.0), splat(0.0), len(out) > 0 and not backward
    score, error, mass = 0.0, 0.0, 1.0
    # Frames are prepared in stages, ahead of their turn, so that no instruction waits for long.
    next_likely = waiting = splat(0.0)
    next_top = waiting_top = 0.0
    for t in range(first - 2, last + 1):
        likely, top = next_likely, next_top
        next_likely, next_top = exp(waiting), waiting_top
        prefetch(frames, t * n + AHEAD)
        if t + 2 <= last:
            frame = load_first(frames, (t + 2) * n, n, -np.inf)
            if t + 2 == first:
                frame += ends[0]
            if t + 2 == last:
                frame += ends[1]
            waiting_top = largest_or_inf(frame)
            waiting = frame - splat(waiting_top)
        if t < first:
            continue
        joint = predicted * likely
        if not mixing:
            joint = where_greater(joint, splat(DROPPED), joint, splat(0.0))
            lost = fma(_times(lost, bands), likely, splat(2.0))
        mass = total(joint)
        if not 1e-90 < mass < 1e3:
            if not mass > 0:
                return 0.0, False
            joint, lost = joint / splat(mass), lost / splat(mass)
            top, mass = top + np.log(mass), 1.0
        if (filtered or t == last) and not negligible(lost, mass):
            return 0.0, False
        if len(out):
            normalised = filtered or t == last
            store_first(out, t * n, n, joint / splat(mass) if normalised else joint)
        score, error = add_exactly(score, error, top)
        predicted = _times(joint, bands)
    return float(score + (error + np.log(mass))), True


@inlined
def _backward(bands: Any, span: tuple[int, int], out: Floats, sums: Floats) -> None:
    """Smooths `out` in place, and adds the expected moves to `sums` unless it is empty."""
    n, (first, last), zero = out.shape[1], span, splat(0.0)
    smoothed = load_first(out, last * n, n, 0.0)
    earlier = load_first(out, max(last - 1, 0) * n, n, 0.0)
    turned = _transposed(bands)
    a = b = c = d = e = f = g = h = zero
    for t in range(last - 1, first - 1, -1):
        prefetch(out, t * n - AHEAD)
        # Read a frame early: a load that overlaps a recent masked store has to wait for it.
        joint, earlier = earlier, load_first(out, max(t - 1, 0) * n, n, 0.0)
        predicted = _times(joint, bands)
        gain = smoothed * where_greater(predicted, splat(1e-280), splat(1.0) / predicted, zero)
        smoothed = joint * _times(gain, turned)
        store_first(out, t * n, n, smoothed)
        if len(sums):
            a, b = fma(joint, gain, a), fma(swap(joint, 1), gain, b)
            c, d = fma(swap(joint, 2), gain, c), fma(swap(joint, 3), gain, d)
            e, f = fma(swap(joint, 4), gain, e), fma(swap(joint, 5), gain, f)
            g, h = fma(swap(joint, 6), gain, g), fma(swap(joint, 7), gain, h)
    counted = (a, b, c, d, e, f, g, h)
    for source in range(len(sums)):
        for target in range(n):
            pattern = source ^ target
            sums[source, target] += element(counted[pattern] * bands[pattern], target)


@kernel
def few_state_passes(
    matrix: Floats,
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
    n, offset, all_solved = len(matrix), largest_of_rows(small_rows(matrix)), True
    bands = _bands(matrix, offset)
    mixing = True
    for source in range(n):
        for target in range(n):
            mixing &= matrix[source, target] > offset + LOG_MIXING
    weights = load_first(ends, 0, n, 0.0), load_first(ends, n, n, 0.0)
    for sequence in range(len(scores)):
        span = bounds[sequence], bounds[sequence + 1] - 1
        score, exact = _forward(bands, weights, frames, span, backward, out, mixing)
        scores[sequence] = score + offset * max(span[1] - span[0], 0)
        solved[sequence] = exact and np.isfinite(scores[sequence])
        all_solved &= solved[sequence]
        if backward and solved[sequence] and span[1] > span[0]:
            _backward(bands, span, out, counts)
    return all_solved
