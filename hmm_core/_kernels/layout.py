"""Lays out a transition matrix for the kernels: as dense tiles, as a list, or in registers."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hmm_core._common.arrays import Floats
from hmm_core._kernels.simd import (
    LANES,
    aligned,
    inlined,
    kernel,
    lane_numbers,
    largest,
    load,
    load_first,
    maximum,
    padded,
    splat,
    store,
    total,
    where_greater,
)

# From this many states, finding the sources that can win costs less than trying them all.
PRUNE_FROM = 80

Index = NDArray[np.uint32]


@kernel
def count_allowed(values: Floats) -> int:
    """How many are above minus infinity, or -1 if any is NaN or plus infinity."""
    allowed = invalid = zero = splat(0.0)
    one = splat(1.0)
    for at in range(0, values.size, LANES):
        value = load_first(values, at, values.size - at, -np.inf)
        allowed += where_greater(value, splat(-np.inf), one, zero)
        invalid = where_greater(splat(np.inf), value, invalid, one)
    return -1 if largest(invalid) else int(total(allowed))


@inlined
def _fill_tiles(matrix: Floats, tiles: Floats) -> None:
    n = len(matrix)
    for column in range(0, n, LANES):
        store(tiles, padded(n) * n + column, splat(-np.inf))
    for first in range(0, n, LANES):
        for column in range(0, n, LANES):
            best = load(tiles, padded(n) * n + column)
            for row in range(first, min(first + LANES, n)):
                value = load_first(matrix, row * n + column, n - column, -np.inf)
                store(tiles, column * n + row * LANES, value)
                away = lane_numbers() - splat(float(row - column))
                best = where_greater(away * away, splat(0.0), maximum(best, value), best)
            store(tiles, padded(n) * n + column, best)


@inlined
def _fill_bounds(n: int, tiles: Floats) -> None:
    width, nothing = padded(n), splat(-np.inf)
    for low in range(0, n, 2 * LANES):
        high, at = min(low + LANES, width - LANES), bounds_at(n, low)
        low_best, high_best = load(tiles, width * n + low), load(tiles, width * n + high)
        store(tiles, at + width - LANES, nothing)
        for source in range(n):
            best = maximum(load(tiles, low * n + source * LANES) - low_best, nothing)
            bound = largest(maximum(load(tiles, high * n + source * LANES) - high_best, best))
            tiles[at + source] = max(bound, bound * (1 + 1e-12))


@inlined
def bounds_at(n: int, block: int) -> int:
    """Where the bounds for a pair of blocks begin."""
    return (n + 1 + block // (2 * LANES)) * int(padded(n))


@inlined
def _list_moves(matrix: Floats, found: Index, weights: Floats, index: Index) -> None:
    n = len(matrix)
    for target in range(n + 1):
        index[target] = 0
    count = 0
    for source in range(n):
        for block in range(0, n, LANES):
            if largest(load_first(matrix, source * n + block, n - block, -np.inf)) > -np.inf:
                for target in range(block, min(block + LANES, n)):
                    if matrix[source, target] > -np.inf:
                        found[count] = source << 16 | target
                        index[target] += 1
                        count += 1
    for target in range(n):
        index[target + 1] += index[target]
    for move in range(count - 1, -1, -1):
        source, target = found[move] >> 16, found[move] & 0xFFFF
        index[target] -= 1
        index[n + 1 + index[target]] = source
        weights[index[target]] = matrix[source, target]


@njit(cache=True, nogil=True)
def lay_out(matrix: Floats, allowed: int, listed: bool) -> tuple[Floats, Index]:
    """`weights` and `index`.

    Dense: tiles of `[block of eight targets, source, lane]`, then each target's best move from
    another state. A large model adds bounds, `[pair of blocks, source]`: the most by which a
    source's moves exceed those best ones. The index is empty.

    Listed: the moves into state j are numbers `index[j]` to `index[j + 1]`, by rising source, and
    move m is from `index[N + 1 + m]`.
    """
    n = len(matrix)
    if listed:
        weights, index = aligned(allowed), np.empty(n + 1 + allowed, np.uint32)
        _list_moves(matrix, np.empty(allowed, np.uint32), weights, index)
    else:
        size = bounds_at(n, n + 2 * LANES - 1 if n >= PRUNE_FROM else 0)
        weights, index = aligned(size), np.empty(0, np.uint32)
        _fill_tiles(matrix, weights)
        if n >= PRUNE_FROM:
            _fill_bounds(n, weights)
    return weights, index


@inlined
def _row(matrix: Floats, row: int) -> Any:
    count = len(matrix) if row < len(matrix) else 0
    return load_first(matrix, row * matrix.shape[1], count, -np.inf)


@inlined
def small_rows(matrix: Floats) -> Any:
    low = _row(matrix, 0), _row(matrix, 1), _row(matrix, 2), _row(matrix, 3)
    return low + (_row(matrix, 4), _row(matrix, 5), _row(matrix, 6), _row(matrix, 7))  # noqa: RUF005


@inlined
def largest_or_inf(value: Any) -> float:
    """The largest lane; plus infinity if any is NaN."""
    top: float = largest(where_greater(splat(np.inf), value, value, splat(np.inf)))
    return top


@inlined
def largest_of_rows(rows: Any) -> float:
    top = -np.inf
    for row in rows:
        top = max(top, largest_or_inf(row))
    return top
