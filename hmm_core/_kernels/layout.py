"""Lays out a transition matrix for the kernels: as dense tiles, as a list, or in registers."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hmm_core._common.arrays import Floats
from hmm_core._kernels.max_product.screening import SCREEN_FROM, costs_size, fill_costs
from hmm_core._kernels.simd import (
    LANES,
    aligned,
    inlined,
    kernel,
    largest,
    load_first,
    padded,
    splat,
    store,
    total,
    transpose,
    where_greater,
)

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
    """A block's spare targets spill into the next, which is written later."""
    n = len(matrix)
    for first in range(0, n, LANES):
        for column in range(0, n, LANES):
            for row in range(first, min(first + LANES, n)):
                value = load_first(matrix, row * n + column, n - column, -np.inf)
                store(tiles, column * n + row * LANES, value)
        for column in range(0, n, LANES):
            turned = turned_at(n) + first * n + column * LANES
            transpose(tiles, column * n + first * LANES, turned, n - first)


@inlined
def turned_at(n: int) -> int:
    """Where the tiles of the transposed matrix begin."""
    return n * int(padded(n))


@inlined
def costs_at(n: int) -> int:
    return 2 * int(turned_at(n))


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

    Dense: tiles of `[block of eight targets, source, lane]`, then those of the transposed matrix,
    and for a large model the costs by which Viterbi screens sources. The index is empty.

    Listed: the moves into state j are numbers `index[j]` to `index[j + 1]`, by rising source, and
    move m is from `index[N + 1 + m]`.
    """
    n = len(matrix)
    if listed:
        weights, index = aligned(allowed), np.empty(n + 1 + allowed, np.uint32)
        _list_moves(matrix, np.empty(allowed, np.uint32), weights, index)
    else:
        size = costs_at(n) + (costs_size(n) if n >= SCREEN_FROM else LANES * LANES)
        weights, index = aligned(size), np.empty(0, np.uint32)
        _fill_tiles(matrix, weights)
        if n >= SCREEN_FROM:
            fill_costs(n, weights, weights[costs_at(n) :])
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
