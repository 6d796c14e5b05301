"""Whole passes in registers, for models whose states fit one vector.

A small model's time goes into the chain of dependent instructions from frame to frame, and a short
sequence's into preparation. These kernels keep memory out of that chain, and read the caller's
matrix as it is.
"""

from typing import Any

import numpy as np

from hmm_core.arrays import Floats, Integers, floats
from hmm_core.max_product import add_exactly, trace_back
from hmm_core.simd import (
    AHEAD,
    LANES,
    element,
    exp,
    fma,
    greater_bits,
    inlined,
    kernel,
    lane_numbers,
    largest,
    load_first,
    maximum,
    prefetch,
    splat,
    store,
    store_first,
    swap,
    total,
    where_greater,
)
from hmm_core.sum_product import DROPPED, FILTER, LOG_MIXING, SMOOTH, negligible
from hmm_core.transitions import Transitions


def small_matrix(log_transitions: Any) -> Floats | None:
    """The matrix, perhaps with spare columns, if these kernels can take it."""
    if isinstance(log_transitions, Transitions):
        return log_transitions.small
    matrix = floats(log_transitions)
    return matrix if matrix.ndim == 2 and 0 < len(matrix) == matrix.shape[1] <= LANES else None


@inlined
def _row(matrix: Floats, row: int) -> Any:
    count = len(matrix) if row < len(matrix) else 0
    return load_first(matrix, row * matrix.shape[1], count, -np.inf)


@inlined
def _rows(matrix: Floats) -> Any:
    low = _row(matrix, 0), _row(matrix, 1), _row(matrix, 2), _row(matrix, 3)
    return low + (_row(matrix, 4), _row(matrix, 5), _row(matrix, 6), _row(matrix, 7))  # noqa: RUF005


@inlined
def _top(value: Any) -> float:
    """The largest lane; plus infinity if any is NaN."""
    top: float = largest(where_greater(splat(np.inf), value, value, splat(np.inf)))
    return top


@inlined
def _top_of_all(rows: Any) -> float:
    top = -np.inf
    for row in rows:
        top = max(top, _top(row))
    return top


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
def search(
    start: Floats, matrix: Floats, frames: Floats, end: Floats, back: Any, path: Integers
) -> tuple[float, int]:
    """As `decoding._search`, to the last bit."""
    (length, n), rows = frames.shape, _rows(matrix)
    predicted, ending = load_first(start, 0, n, -np.inf), load_first(end, 0, n, -np.inf)
    if max(_top_of_all(rows), _top(predicted), _top(ending)) == np.inf:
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
    want: int,
    out: Floats,
    mixing: bool,
) -> float:
    """Leaves each frame's joint probabilities in `out`, at any scale. NaN if it gives up."""
    n, (first, last) = frames.shape[1], span
    predicted, lost = splat(1.0), splat(0.0)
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
            waiting_top = _top(frame)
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
                return np.nan
            joint, lost = joint / splat(mass), lost / splat(mass)
            top, mass = top + np.log(mass), 1.0
        if (want == FILTER or t == last) and not negligible(lost, mass):
            return np.nan
        if want >= FILTER:
            normalised = want == FILTER or t == last
            store_first(out, t * n, n, joint / splat(mass) if normalised else joint)
        score, error = add_exactly(score, error, top)
        predicted = _times(joint, bands)
    return float(score + (error + np.log(mass)))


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
def passes(
    matrix: Floats,
    ends: Floats,
    frames: Floats,
    bounds: Integers,
    want: int,
    out: Floats,
    scores: Floats,
    counts: Floats,
) -> int:
    """As `sum_product.scaled_passes`."""
    n, offset, given_up = len(matrix), _top_of_all(_rows(matrix)), 0
    bands = _bands(matrix, offset)
    mixing = True
    for source in range(n):
        for target in range(n):
            mixing &= matrix[source, target] > offset + LOG_MIXING
    weights = load_first(ends, 0, n, 0.0), load_first(ends, n, n, 0.0)
    for sequence in range(len(scores)):
        span = bounds[sequence], bounds[sequence + 1] - 1
        score = _forward(bands, weights, frames, span, want, out, mixing)
        scores[sequence] = score + offset * max(span[1] - span[0], 0) if offset < np.inf else np.nan
        if np.isnan(scores[sequence]):
            given_up += 1
        elif want >= SMOOTH and span[1] > span[0]:
            _backward(bands, span, out, counts)
    return given_up
