"""Transition matrices in the layouts that the kernels read."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from hmm_core.arrays import Floats, Integers, floats, log_probabilities, not_log_probabilities
from hmm_core.simd import (
    LANES,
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

# Back-pointers are 16 bits wide.
MAX_STATES = 2**16 - 1
# A listed move costs about as much as this many cells of a dense matrix.
_CELLS_PER_MOVE = 10
# From this many states, finding the sources that can win costs less than trying them all.
PRUNE_FROM = 80

Index = NDArray[np.uint32]


@njit(cache=True)
def aligned(size: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(size + LANES)
    skip = (-np.int64(spare.ctypes.data) >> 3) & (LANES - 1)
    return spare[skip : skip + size]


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


def is_sparse(n_states: int, allowed: int) -> bool:
    return (allowed + 2 * n_states) * _CELLS_PER_MOVE < n_states * n_states


def check_states(n_states: int) -> None:
    if not 0 < n_states <= MAX_STATES:
        raise ValueError(f"n_states must be from 1 to {MAX_STATES}, not {n_states}")


def square(log_transitions: ArrayLike) -> Floats:
    matrix = floats(log_transitions)
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1] <= MAX_STATES:
        raise ValueError(
            f"log_transitions must be square, with 1 to {MAX_STATES} states, not {matrix.shape}"
        )
    return matrix


class Transitions:
    """Log transition probabilities, checked and laid out once for any number of calls.

    Every function that takes `log_transitions` takes this in place of the `[from, to]` matrix.
    Where most moves are forbidden, as in a left-right model, only the others are visited.
    """

    n_states: int
    weights: Floats
    index: Index

    def __init__(self, log_transitions: ArrayLike) -> None:
        matrix = square(log_transitions)
        allowed = count_allowed(matrix)
        if allowed < 0:
            raise not_log_probabilities("log_transitions", matrix)
        self.n_states = len(matrix)
        self.weights, self.index = lay_out(matrix, allowed, is_sparse(len(matrix), allowed))

    @classmethod
    def from_moves(
        cls, n_states: int, sources: ArrayLike, targets: ArrayLike, log_probability: ArrayLike
    ) -> Self:
        """From a list of the allowed moves, for a model too large to write out as a matrix."""
        check_states(n_states)
        weights = log_probabilities("log_probability", log_probability, np.size(sources))
        sources = whole_numbers("sources", sources, len(weights), n_states)
        targets = whole_numbers("targets", targets, len(weights), n_states)
        _, order = np.unique(targets * n_states + sources, return_index=True)
        if len(order) < len(weights):
            raise ValueError("a move is listed twice")
        order = order[weights[order] > -np.inf]
        self = cls.__new__(cls)
        self.n_states, self.weights = n_states, weights[order]
        bounds = np.searchsorted(targets[order], np.arange(n_states + 1))
        self.index = np.concatenate([bounds, sources[order]]).astype(np.uint32)
        return self

    @property
    def is_dense(self) -> bool:
        """Whether `weights` holds tiles."""
        return isinstance(self.weights, np.ndarray) and not len(self.index)

    @cached_property
    def small(self) -> Floats | None:
        """The matrix, padded to one vector a row, if it is dense and that is enough."""
        fits = self.n_states <= LANES and self.is_dense
        return self.weights[:-LANES].reshape(-1, LANES) if fits else None

    def dead_end(self) -> int | None:
        """A state with no allowed move, if there is one."""
        successors = np.bincount(self.moves[0], minlength=self.n_states)
        return None if successors.all() else int(successors.argmin())

    @cached_property
    def listed(self) -> tuple[Floats, Index]:
        """`weights` and `index` as a list of moves, however many they are."""
        if len(self.index):
            return self.weights, self.index
        n = self.n_states
        tiles = self.weights[: n * (n + -n % LANES)].reshape(-1, n, LANES)
        matrix = tiles.transpose(1, 0, 2).reshape(n, -1)[:, :n].copy()
        layout: tuple[Floats, Index] = lay_out(matrix, count_allowed(matrix), True)
        return layout

    @cached_property
    def moves(self) -> tuple[Integers, Integers, Floats]:
        """The sources, targets and log-probabilities of the allowed moves, by rising target."""
        n, (weights, index) = self.n_states, self.listed
        targets = np.repeat(np.arange(n), np.diff(index[: n + 1]))
        return index[n + 1 :].astype(np.int64), targets, weights


def prepared(log_transitions: ArrayLike | Transitions) -> Transitions:
    if isinstance(log_transitions, Transitions):
        return log_transitions
    return Transitions(log_transitions)


def whole_numbers(name: str, values: Any, length: int, limit: int) -> Integers:
    array = np.asarray(values)
    if array.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), not {array.shape}")
    if length and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= limit):
        raise ValueError(f"{name} must be integers from 0 to {limit - 1}")
    return array.astype(np.int64)
