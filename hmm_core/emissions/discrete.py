"""Symbols in r parallel streams, independent given the state."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import (
    Floats,
    Integers,
    Seed,
    every,
    free_parameters,
    freeze,
    read_only,
    whole_numbers,
)
from hmm_core._kernels.simd import (
    LANES,
    inlined,
    kernel,
    load,
    load_first,
    splat,
    store,
    store_first,
)
from hmm_core._kernels.tables import distribution, estimate
from hmm_core.emissions.base import (
    DEFAULT_PRIORS,
    Emissions,
    Priors,
    as_rows,
    frame_weights,
    one_hot,
)


@dataclass(frozen=True, eq=False)
class Discrete(Emissions):
    """Categorical emissions in r streams, which are independent given the state.

    Observations are `[T, r]` integers, with -1 for what is missing.

    >>> np.exp(Discrete([[0.9, 0.1], [0.5, 0.5]]).log_likelihoods([1, -1]))
    array([[0.1, 0.5],
           [1. , 1. ]])
    """

    probabilities: Floats
    """`[r, N, symbols]`: one output matrix for each stream. A single one may be `[N, symbols]`."""

    def __post_init__(self) -> None:
        table = freeze(self, "probabilities")
        if table.ndim not in (2, 3):
            raise ValueError(f"probabilities must be [streams, states, symbols], not {table.shape}")
        distribution("probabilities", table)
        object.__setattr__(self, "probabilities", table if table.ndim == 3 else table[None])

    @classmethod
    def from_labels(
        cls,
        observations: ArrayLike,
        states: ArrayLike,
        n_states: int,
        n_symbols: int | None = None,
        priors: Priors = DEFAULT_PRIORS,
    ) -> Self:
        """From each frame's state, -1 for none. By default the largest symbol seen is the last."""
        codes = symbol_rows(observations)
        n_symbols = n_symbols or int(codes.max(initial=0)) + 1
        blank = cls(np.full((codes.shape[1], n_states, n_symbols), 1 / n_symbols))
        return blank.reestimate(codes, one_hot(states, len(codes), n_states), priors)

    @property
    def n_states(self) -> int:
        return int(self.probabilities.shape[1])

    @property
    def n_parameters(self) -> int:
        return free_parameters(self.probabilities > 0)

    def checked(self, observations: ArrayLike) -> Integers:
        streams, _, symbols = self.probabilities.shape
        codes = symbol_rows(observations, streams)
        if not every(codes < symbols):
            raise ValueError(f"symbol {codes.max()} is not among the model's, 0 to {symbols - 1}")
        return codes

    def _blank(self) -> Floats:
        """`[r, 1 + symbols, padded states]`, with the missing symbol first."""
        streams, n, symbols = self.probabilities.shape
        return np.zeros((streams, 1 + symbols, n + -n % LANES))

    @cached_property
    def _table(self) -> Floats:
        _take_logs(self.probabilities, table := self._blank())
        return table

    def log_likelihoods(self, observations: ArrayLike) -> Floats:
        return self._score(self.checked(observations))

    def _score(self, x: Integers) -> Floats:
        out = np.empty((len(x), self.n_states))
        _look_up(x, self._table, out)
        return out

    def reestimate(
        self, observations: ArrayLike, weights: ArrayLike, priors: Priors = DEFAULT_PRIORS
    ) -> Self:
        codes = self.checked(observations)
        return self._refit(codes, frame_weights(weights, len(codes), self.n_states), priors)

    def _refit(
        self, x: Integers, weights: Floats, priors: Priors, frozen: Collection[str] = ()
    ) -> Self:
        shares, table = self.probabilities.copy(), self._blank()
        _learn(x, weights, float(priors.counts), table, np.empty(shares.shape[2]), shares)
        # An estimate needs none of the constructor's checks, which cost as much as a short fit.
        fitted = object.__new__(type(self))
        vars(fitted).update(probabilities=read_only(shares), _table=table)
        return fitted

    def log_prior(self, priors: Priors) -> float:
        return priors.log_density(self.probabilities)

    def sample(self, states: ArrayLike, seed: Seed = None) -> Integers:
        states = whole_numbers("states", states, np.size(states), self.n_states)
        random = np.random.default_rng(seed)
        return np.stack([draw(table, states, random) for table in self.probabilities], axis=1)


def symbol_rows(observations: ArrayLike, streams: int | None = None) -> Integers:
    codes = as_rows(np.asarray(observations), streams)
    if codes.size and (codes.dtype.kind not in "iub" or not every((codes >= -1) & (codes < 2**31))):
        raise ValueError(
            "symbols must be integers from 0, or -1 for missing; Quantizer makes them from numbers"
        )
    return codes.astype(np.int64, "C", copy=not codes.flags.writeable)


def draw(table: Floats, rows: Integers, random: np.random.Generator) -> Integers:
    """A column of `table` for each of `rows`, with that row's probabilities."""
    chosen = np.empty(len(rows), np.int64)
    for row, shares in enumerate(table):
        here = np.flatnonzero(rows == row)
        chosen[here] = random.choice(len(shares), len(here), p=shares / shares.sum())
    return chosen


@kernel
def _take_logs(probabilities: Floats, table: Floats) -> None:
    streams, n, symbols = probabilities.shape
    for stream in range(streams):
        for symbol in range(symbols):
            for state in range(n):
                table[stream, symbol + 1, state] = np.log(probabilities[stream, state, symbol])


@kernel
def _look_up(codes: Integers, table: Floats, out: Floats) -> None:
    n = out.shape[1]
    for t in range(len(codes)):
        for block in range(0, n, LANES):
            score = splat(0.0)
            for stream in range(len(table)):
                score += load(table[stream, codes[t, stream] + 1], block)
            store_first(out, t * n + block, n - block, score)


@inlined
def _count(codes: Integers, weights: Floats, counts: Floats) -> None:
    n = weights.shape[1]
    for t in range(len(codes)):
        for block in range(0, n, LANES):
            weight = load_first(weights, t * n + block, n - block, 0.0)
            for stream in range(len(counts)):
                row = counts[stream, codes[t, stream] + 1]
                store(row, block, load(row, block) + weight)


@kernel
def _learn(
    codes: Integers, weights: Floats, prior: float, table: Floats, row: Floats, shares: Floats
) -> None:
    """Reestimates `shares`. The blank `table` holds the counts, and is left with the new logs."""
    _count(codes, weights, table)
    for stream in range(len(shares)):
        for state in range(shares.shape[1]):
            table[stream, 0, state] = 0.0
            for symbol in range(len(row)):
                row[symbol] = table[stream, symbol + 1, state]
            estimate(row, prior, len(row), shares[stream, state])
    _take_logs(shares, table)
