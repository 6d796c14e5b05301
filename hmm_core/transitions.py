"""Transition matrices in the layouts that the kernels read."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import (
    Floats,
    Integers,
    check_states,
    floats,
    log_probabilities,
    not_log_probabilities,
    square,
    whole_numbers,
)
from hmm_core._kernels.layout import Index, count_allowed, lay_out
from hmm_core._kernels.simd import LANES

# A listed move costs about as much as this many cells of a dense matrix.
_CELLS_PER_MOVE = 10


def is_sparse(n_states: int, allowed: int) -> bool:
    return (allowed + 2 * n_states) * _CELLS_PER_MOVE < n_states * n_states


class Transitions:
    """Log transition probabilities, checked and laid out once for any number of calls.

    Every function that takes `log_transitions` takes this in place of the `[from, to]` matrix.
    Where most moves are forbidden, as in a left-right model, only the others are visited.

    >>> cycle = Transitions.from_moves(3, [0, 1, 2], [1, 2, 0], [0, 0, 0])
    >>> viterbi(log([0, 1, 0]), cycle, np.zeros((4, 3))).path
    array([1, 2, 0, 1])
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
        return self.weights.reshape(-1, LANES)[: self.n_states] if fits else None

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


def small_matrix(log_transitions: Any) -> Floats | None:
    """The matrix, perhaps with spare columns, if these kernels can take it."""
    if isinstance(log_transitions, Transitions):
        return log_transitions.small
    matrix = floats(log_transitions)
    return matrix if matrix.ndim == 2 and 0 < len(matrix) == matrix.shape[1] <= LANES else None
