"""A Markov chain: where it starts, how it moves and where it may end."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import (
    Floats,
    check_states,
    floats,
    free_parameters,
    log,
    log_probabilities,
    read_only,
    square,
)
from hmm_core.transitions import Transitions


@dataclass(frozen=True, eq=False, init=False)
class Chain:
    """The Markov chain of an HMM with N states: its start, its transitions and its end.

    >>> np.exp(Chain.left_right(2, stay=0.75).log_transitions)
    array([[0.75, 0.25],
           [0.  , 0.75]])
    """

    log_start: Floats
    """`[N]`"""
    log_transitions: Floats
    """`[N, N]`, from row to column."""
    log_end: Floats
    """`[N]`: the weight of ending in each state, or in a `Network` of leaving from it."""

    def __init__(
        self, log_start: ArrayLike, log_transitions: ArrayLike, log_end: ArrayLike | None = None
    ) -> None:
        n = len(log_transitions := square(log_transitions))
        vars(self).update(
            log_start=log_probabilities("log_start", log_start, n),
            log_transitions=log_probabilities("log_transitions", log_transitions, n, n),
            log_end=np.zeros(n) if log_end is None else log_probabilities("log_end", log_end, n),
        )
        for array in vars(self).values():
            read_only(array)

    @property
    def n_states(self) -> int:
        return len(self.log_start)

    @property
    def n_parameters(self) -> int:
        """How many free parameters it has. A forbidden move is none."""
        moves = np.column_stack([self.log_transitions, self.log_end])[
            :, : self.n_states + self.leaves
        ]
        return free_parameters(self.log_start > -np.inf) + free_parameters(moves > -np.inf)

    @cached_property
    def leaves(self) -> bool:
        """Whether `log_end` is a probability of leaving, which with each row sums to 1, rather than
        a fixed weight."""
        with np.errstate(over="ignore"):
            totals = np.exp(self.log_transitions).sum(axis=1) + np.exp(self.log_end)
        return bool(abs(totals - 1).max() < 1e-6 and self.log_end.max() > -np.inf)

    @cached_property
    def transitions(self) -> Transitions:
        return Transitions(self.log_transitions)

    @classmethod
    def dense(cls, n_states: int, stay: ArrayLike | None = None) -> Self:
        """Starts and ends anywhere, and stays with probability `stay` (by default 1 / N) or moves
        to any other state alike."""
        stays = _stays(n_states, 1 / max(n_states, 1) if stay is None else stay)
        moves = np.repeat((1 - stays[:, None]) / max(n_states - 1, 1), n_states, axis=1)
        np.fill_diagonal(moves, stays if n_states > 1 else 1.0)
        return cls(np.full(n_states, -np.log(n_states)), log(moves))

    @classmethod
    def left_right(cls, n_states: int, stay: ArrayLike = 0.9) -> Self:
        """Passes through every state in order, staying with probability `stay`, one number or
        `[N]`. The last state's move onward is the end."""
        stays = _stays(n_states, stay)
        return cls._in_order(stays, 1 - stays)

    @classmethod
    def ordered(cls, n_states: int) -> Self:
        """Passes through every state in order, with no preference for how long it takes: for use
        with `Durations`, which would otherwise count the length twice."""
        free = _stays(n_states, 1.0)
        return cls._in_order(free, free)

    @classmethod
    def _in_order(cls, stay: Floats, leave: Floats) -> Self:
        start, end = np.zeros((2, len(stay)))
        start[0], end[-1] = 1.0, leave[-1]
        return cls(log(start), log(np.diag(stay) + np.diag(leave[:-1], 1)), log(end))


def _stays(n_states: int, stay: ArrayLike) -> Floats:
    check_states(n_states)
    stays = floats(stay)
    if stays.shape not in ((), (n_states,)) or not ((stays >= 0) & (stays <= 1)).all():
        raise ValueError(f"stay must be a probability, or {n_states} of them")
    return np.full(n_states, stays)
