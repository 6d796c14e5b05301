"""Gaussian densities and sufficient statistics, eight states at a time.

Parameters and statistics are tiled as `[block of eight states, term, lane]`. Everything is measured
from the state's own mean, so data far from the origin loses no precision.
"""

import math

import numpy as np
from numba import njit

from hmm_core._common.arrays import Floats
from hmm_core._kernels.simd import (
    LANES,
    aligned,
    element,
    exp,
    fma,
    kernel,
    load,
    load_first,
    log,
    maximum,
    padded,
    splat,
    store,
    store_first,
)

# Frames that are summed in registers before a statistic is touched.
BATCH = 32
# A Gaussian with less weight than this keeps its parameters.
_NO_DATA = 1e-10


def zeros(*shape: int) -> Floats:
    array: Floats = aligned(math.prod(shape)).reshape(shape)
    array.fill(0.0)
    return array


@njit(cache=True)
def tiled(values: Floats) -> Floats:
    """From `[N, terms]`."""
    n, terms = values.shape
    tiles: Floats = aligned(padded(n) * terms).reshape(padded(n) // LANES, terms, LANES)
    for state in range(padded(n)):
        for term in range(terms):
            tiles[state // LANES, term, state % LANES] = values[state, term] if state < n else 0.0
    return tiles


@njit(cache=True, error_model="numpy")
def diagonal_tiles(means: Floats, variances: Floats) -> Floats:
    """For `diagonal_densities`. Empty unless all are finite and the variances positive."""
    n, size = means.shape
    terms = np.empty((n, 3 * size))
    for state in range(n):
        for d in range(size):
            mean, variance = means[state, d], variances[state, d]
            if not (abs(mean) < np.inf and 0 < variance < np.inf):
                n = 0
            terms[state, 3 * d], terms[state, 3 * d + 1] = mean, -0.5 / variance
            terms[state, 3 * d + 2] = -0.5 * np.log(2 * np.pi * variance)
    tiles: Floats = tiled(terms[:n])
    return tiles


def untiled(tiles: Floats, n: int) -> Floats:
    """To `[N, terms]`."""
    return tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:n]


@kernel
def column_moments(x: Floats, sums: Floats) -> bool:
    """Fills the zeroed rows of `sums` with each column's count, first value, mean and variance,
    which is 1 if it is constant. False if squares overflow or underflow."""
    for t in range(len(x)):
        for d in range(x.shape[1]):
            if not np.isnan(x[t, d]):
                if sums[0, d] == 0:
                    sums[1, d] = x[t, d]
                sums[0, d] += 1
                sums[2, d] += x[t, d] - sums[1, d]
                sums[3, d] += (x[t, d] - sums[1, d]) ** 2
    for d in range(x.shape[1]):
        count, first, second = max(sums[0, d], 1.0), sums[2, d], sums[3, d]
        if second > 1e250 or (second < 1e-250 and first != 0):
            return False
        variance = second / count - (first / count) * (first / count)
        sums[2, d], sums[3, d] = sums[1, d] + first / count, 1.0 if variance <= 0 else variance
    return True


@kernel
def diagonal_misfit(variances: Floats, expected: Floats) -> float:
    """Minus twice the log prior, for each frame of its weight."""
    misfit = 0.0
    for row in variances:
        for d in range(len(expected)):
            misfit += np.log(row[d]) + expected[d] / row[d]
    return misfit


@kernel
def refit(
    statistics: Floats, frames: float, variance: Floats, floor: float, means: Floats, spread: Floats
) -> None:
    """Replaces `means`, and the `[N, D, 1]` variances or `[N, D, D]` matrices in `spread`, by the
    likeliest given `frames` more of `variance`. `statistics` is `[N, D, 2 + (1 or D)]`: the
    weighted sums of 1, of the gap from the mean, and of its square or its products with the other
    gaps. No variance is left below `floor` times `variance`."""
    n, size, width = spread.shape
    for state in range(n):
        for d in range(size):
            sums = statistics[state, d]
            if sums[0] > _NO_DATA:
                shift = sums[1] / sums[0]
                means[state, d] += shift
                for column in range(width):
                    other = column if width > 1 else d
                    scatter = sums[2 + column] - statistics[state, other, 1] * shift
                    if other == d:
                        scatter += frames * variance[d]
                    spread[state, d, column] = scatter / (sums[0] + frames)
            if width == 1:
                spread[state, d, 0] = max(spread[state, d, 0], floor * variance[d])


@kernel
def diagonal_densities(x: Floats, tiles: Floats, out: Floats) -> None:
    """Three terms a dimension: the mean, -1 / (2 variance), and the log normaliser."""
    n = out.shape[1]
    for t in range(len(x)):
        row = x[t]
        for block in range(len(tiles)):
            terms, score = tiles[block], splat(0.0)
            for d in range(len(row)):
                if not np.isnan(row[d]):
                    at = 3 * LANES * d
                    gap = splat(row[d]) - load(terms, at)
                    score += fma(gap * gap, load(terms, at + LANES), load(terms, at + 2 * LANES))
            store_first(out[t], block * LANES, n - block * LANES, score)


@kernel
def diagonal_statistics(x: Floats, weights: Floats, tiles: Floats, sums: Floats) -> None:
    """Adds to `[N, D, 3]` the weighted sums of 1, of the gap from the mean, and of its square."""
    n, size = weights.shape[1], x.shape[1]
    for first in range(0, len(x), 4 * BATCH):
        for block in range(len(tiles)):
            lane = block * LANES
            for d in range(size):
                mean = load(tiles, (block * size + d) * 3 * LANES)
                count = linear = square = splat(0.0)
                for t in range(first, min(first + 4 * BATCH, len(x))):
                    if not np.isnan(x[t, d]):
                        weight = load_first(weights, t * n + lane, n - lane, 0.0)
                        gap = splat(x[t, d]) - mean
                        count, weight = count + weight, weight * gap
                        linear, square = linear + weight, fma(weight, gap, square)
                for k in range(min(LANES, n - lane)):
                    sums[lane + k, d, 0] += element(count, k)
                    sums[lane + k, d, 1] += element(linear, k)
                    sums[lane + k, d, 2] += element(square, k)


@kernel
def full_densities(x: Floats, tiles: Floats, gaps: Floats, out: Floats) -> None:
    """Terms: the mean, the log normaliser, and the rows of the triangle that whitens. `gaps` is
    room for `[D, 4, lanes]`: four frames share each load of the triangle."""
    (length, size), n = x.shape, out.shape[1]
    for first in range(0, length, 4):
        for block in range(len(tiles)):
            terms, at = tiles[block], (size + 1) * LANES
            a = b = c = d = splat(0.0)
            for row in range(size):
                for k in range(4):
                    value = splat(x[min(first + k, length - 1), row])
                    store(gaps, (4 * row + k) * LANES, value - load(terms, row * LANES))
                p = q = r = s = splat(0.0)
                for gap in range(0, 4 * LANES * (row + 1), 4 * LANES):
                    factor = load(terms, at)
                    p, q = fma(factor, load(gaps, gap), p), fma(factor, load(gaps, gap + LANES), q)
                    r = fma(factor, load(gaps, gap + 2 * LANES), r)
                    s = fma(factor, load(gaps, gap + 3 * LANES), s)
                    at += LANES
                a, b, c, d = fma(p, p, a), fma(q, q, b), fma(r, r, c), fma(s, s, d)
            for t in range(first, min(first + 4, length)):
                score = fma(a, splat(-0.5), load(terms, size * LANES))
                store_first(out[t], block * LANES, n - block * LANES, score)
                a, b, c = b, c, d


@kernel
def full_statistics(x: Floats, weights: Floats, means: Floats, gaps: Floats, sums: Floats) -> None:
    """Adds up the weighted outer products of (1, gap from the mean), at least in the lower
    triangle of `[D + 1, width]`, with `width` a multiple of 4. `gaps` is zeroed room for
    `[BATCH, 1 + width, lanes]`."""
    size, n, width = x.shape[1], weights.shape[1], gaps.shape[1] - 1
    stride = (width + 1) * LANES
    for first in range(0, len(x), BATCH):
        rows = min(BATCH, len(x) - first)
        for block in range(len(means)):
            lane = block * LANES
            for k in range(rows):
                weight = load_first(weights, (first + k) * n + lane, n - lane, 0.0)
                store(gaps, k * stride + width * LANES, weight)
                store(gaps, k * stride, splat(1.0))
                for row in range(size):
                    gap = splat(x[first + k, row]) - load(means[block], row * LANES)
                    store(gaps, k * stride + (row + 1) * LANES, gap)
            for row in range(size + 1):
                for column in range(0, (row + 1) * LANES, 4 * LANES):
                    at = (block * (size + 1) + row) * width * LANES + column
                    a, b = load(sums, at), load(sums, at + LANES)
                    c, d = load(sums, at + 2 * LANES), load(sums, at + 3 * LANES)
                    for frame in range(0, rows * stride, stride):
                        left = load(gaps, frame + width * LANES) * load(gaps, frame + row * LANES)
                        a = fma(left, load(gaps, frame + column), a)
                        b = fma(left, load(gaps, frame + column + LANES), b)
                        c = fma(left, load(gaps, frame + column + 2 * LANES), c)
                        d = fma(left, load(gaps, frame + column + 3 * LANES), d)
                    store(sums, at, a)
                    store(sums, at + LANES, b)
                    store(sums, at + 2 * LANES, c)
                    store(sums, at + 3 * LANES, d)


@kernel
def mix(densities: Floats, log_weights: Floats, out: Floats, share_out: bool) -> None:
    """From the components' `[T, M, N]` log densities to the mixtures' `[T, N]` in `out`. With
    `share_out`, instead divides the weights in `out` among the components, in `densities`."""
    length, count, n = densities.shape
    for t in range(length):
        row = densities[t]
        for block in range(0, n, LANES):
            best, mass, lanes = splat(-np.inf), splat(0.0), n - block
            for at in range(block, count * n, n):
                value = load_first(row, at, lanes, 0.0) + load_first(log_weights, at, lanes, 0.0)
                best = maximum(best, value)
            for at in range(block, count * n, n):
                value = load_first(row, at, lanes, 0.0) + load_first(log_weights, at, lanes, 0.0)
                value = exp(value - best)
                mass += value
                if share_out:
                    store_first(row, at, lanes, value)
            if share_out:
                scale = load_first(out[t], block, lanes, 0.0) / maximum(mass, splat(1.0))
                for at in range(block, count * n, n):
                    store_first(row, at, lanes, load_first(row, at, lanes, 0.0) * scale)
            else:
                store_first(out[t], block, lanes, best + log(mass))
