"""One Gaussian for each state."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from hmm_core.arrays import Floats, Seed, floats, freeze, shaped
from hmm_core.emissions import gaussian_kernels as kernels
from hmm_core.emissions.base import (
    DEFAULT_PRIORS,
    Emissions,
    Priors,
    moments,
    one_hot,
    real_rows,
)
from hmm_core.simd import LANES
from hmm_core.transitions import whole_numbers

Covariance = Literal["diagonal", "full"]
# Weighted sums of 1, of the gaps from the means, and of their squares or outer products.
Statistics = tuple[Floats, Floats, Floats]

# A Gaussian with less weight than this keeps its parameters.
_NO_DATA = 1e-10
_STEPS_WITH_MISSING_DATA = 10


@dataclass(frozen=True, eq=False)
class Gaussian(Emissions):
    """Observations are `[T, D]`, with NaN for what is missing."""

    means: Floats
    """`[N, D]`"""
    covariances: Floats
    """`[N, D]` variances, or `[N, D, D]` matrices."""

    def __post_init__(self) -> None:
        means, spread = freeze(self, "means"), freeze(self, "covariances")
        if means.ndim != 2 or spread.shape not in (means.shape, means.shape + means.shape[1:]):
            raise ValueError(
                "means must be [states, D] and covariances [states, D] or [states, D, D], "
                f"not {means.shape} and {spread.shape}"
            )
        if not (means.size and np.isfinite(means).all() and np.isfinite(spread).all()):
            raise ValueError("means and covariances must be finite, and not empty")
        if not self.is_full:
            if spread.min() <= 0:
                raise ValueError("variances must be positive")
            return
        try:
            roots = np.linalg.cholesky(spread)
        except np.linalg.LinAlgError:
            raise ValueError("covariances must be positive definite") from None
        scales = np.linalg.norm(roots, axis=2)
        if (abs(spread - spread.mT) > 1e-5 * scales[:, None] * scales[..., None]).any():
            raise ValueError("covariances must be symmetric")

    @classmethod
    def from_labels(
        cls,
        observations: ArrayLike,
        states: ArrayLike,
        n_states: int,
        covariance: Covariance = "diagonal",
        priors: Priors = DEFAULT_PRIORS,
    ) -> Self:
        """From each frame's state, -1 for none. A state with no frames gets all frames' spread."""
        if covariance not in ("diagonal", "full"):
            raise ValueError(f"covariance must be 'diagonal' or 'full', not {covariance!r}")
        x = real_rows(observations)
        weights, (mean, variance) = one_hot(states, len(x), n_states), moments(x)
        priors = priors.scaled_to(x)
        model = cls(np.tile(mean, (n_states, 1)), np.tile(variance, (n_states, 1)))
        model = model.reestimate(x, weights, priors)
        if covariance == "full":
            model = cls(model.means, model.covariances[:, None] * np.eye(x.shape[1]))
            for _ in range(_STEPS_WITH_MISSING_DATA if np.isnan(x).any() else 1):
                model = model.reestimate(x, weights, priors)
        return model

    @property
    def n_states(self) -> int:
        return len(self.means)

    @property
    def is_full(self) -> bool:
        return self.covariances.ndim == 3

    def checked(self, observations: ArrayLike) -> Floats:
        return real_rows(observations, self.means.shape[1])

    @cached_property
    def _tiles(self) -> Floats:
        if self.is_full:
            return _full_tiles(self.means, self.covariances)
        terms = np.empty((*self.means.shape, 3))
        terms[..., 0], terms[..., 1] = self.means, -0.5 / self.covariances
        terms[..., 2] = -0.5 * np.log(math.tau * self.covariances)
        return floats(kernels.tiled(terms.reshape(self.n_states, -1)))

    def _marginal(self, seen: Any) -> tuple[Floats, Floats]:
        return self.means[:, seen], self.covariances[:, seen][:, :, seen]

    def log_likelihoods(self, observations: ArrayLike) -> Floats:
        x = self.checked(observations)
        if not self.is_full:
            out = np.empty((len(x), self.n_states))
            kernels.diagonal_densities(x, self._tiles, out)
            return out
        out = _full_densities(x, self._tiles, self.n_states)
        if np.isnan(x).any():
            out[np.isnan(x).all(axis=1)] = 0.0
            for rows, seen in _patterns(x):
                if not seen.all():
                    tiles = _full_tiles(*self._marginal(seen))
                    out[rows] = _full_densities(x[np.ix_(rows, seen)], tiles, self.n_states)
        return out

    def statistics(self, x: Floats, weights: Floats) -> Statistics:
        n, size = self.means.shape
        if not self.is_full:
            sums = np.zeros(self._tiles.shape)
            kernels.diagonal_statistics(x, weights, self._tiles, sums)
            count, linear, square = kernels.untiled(sums, n).reshape(n, size, 3).transpose(2, 0, 1)
            return count, linear, square
        if not np.isnan(x).any():
            return _full_statistics(x, weights, self.means)
        count, linear, square = np.zeros((n, 1)), np.zeros((n, size)), np.zeros((n, size, size))
        for rows, seen in _patterns(x):
            # What is missing is expected to follow what is seen, by regression.
            means, marginal = self._marginal(seen)
            found = _full_statistics(x[np.ix_(rows, seen)], weights[rows], means)
            slopes = np.linalg.solve(marginal, self.covariances[:, seen])
            unexplained = self.covariances - slopes.mT @ self.covariances[:, seen]
            count += found[0]
            linear += (found[1][:, None] @ slopes)[:, 0]
            square += slopes.mT @ found[2] @ slopes + found[0][..., None] * unexplained
        return count, linear, square

    def fitted(self, statistics: Statistics, priors: Priors) -> Self:
        count, linear, square = statistics
        used, variance = count > _NO_DATA, self._prior_variance(priors)
        count = np.where(used, count, 1.0)
        shift = np.where(used, linear / count, 0.0)
        if self.is_full:
            scatter = square - linear[:, None] * shift[..., None]
            count, used, variance = count[..., None], used[..., None], np.diag(variance)
        else:
            scatter = square - linear * shift
        spread = (scatter + priors.variance_frames * variance) / (count + priors.variance_frames)
        spread = self._floored(np.where(used, spread, self.covariances), priors)
        return type(self)(self.means + shift, spread)

    def reestimate(
        self, observations: ArrayLike, weights: ArrayLike, priors: Priors = DEFAULT_PRIORS
    ) -> Self:
        x = self.checked(observations)
        weights = shaped("weights", weights, len(x), self.n_states)
        return self.fitted(self.statistics(x, weights), priors.scaled_to(x))

    def _prior_variance(self, priors: Priors) -> Floats:
        if priors.variance is None:
            raise ValueError("the priors have no variance: use priors.scaled_to(observations)")
        return shaped("the priors' variance", priors.variance, self.means.shape[1])

    def _floored(self, spread: Floats, priors: Priors) -> Floats:
        """The most likely spread that keeps to the floor, so EM still cannot lose ground."""
        floor = priors.variance_floor * self._prior_variance(priors)
        if not self.is_full:
            return np.maximum(spread, floor)
        unit = np.outer(np.sqrt(floor), np.sqrt(floor))
        spread = (spread + spread.mT) / 2
        try:
            np.linalg.cholesky(spread / unit - np.eye(len(unit)))
        except np.linalg.LinAlgError:
            values, axes = np.linalg.eigh(spread / unit)
            spread = (axes * np.maximum(values, 1.0)[:, None]) @ axes.mT * unit
        return spread

    def constrained(self, observations: Floats, priors: Priors) -> tuple[Self, Priors]:
        priors = priors.scaled_to(observations)
        return type(self)(self.means, self._floored(self.covariances, priors)), priors

    def log_prior(self, priors: Priors) -> float:
        if self.is_full:
            log_volume = np.linalg.slogdet(self.covariances)[1]
            precisions = np.linalg.inv(self.covariances).diagonal(axis1=1, axis2=2)
        else:
            log_volume, precisions = np.log(self.covariances), 1 / self.covariances
        misfit = log_volume.sum() + (precisions @ self._prior_variance(priors)).sum()
        return -0.5 * priors.variance_frames * float(misfit)

    def sample(self, states: ArrayLike, seed: Seed = None) -> Floats:
        states = whole_numbers("states", states, np.size(states), self.n_states)
        noise = np.random.default_rng(seed).standard_normal((len(states), self.means.shape[1]))
        if self.is_full:
            for state, root in enumerate(np.linalg.cholesky(self.covariances)):
                noise[states == state] @= root.T
        else:
            noise *= np.sqrt(self.covariances)[states]
        return self.means[states] + noise


def _patterns(x: Floats) -> Iterator[tuple[Any, Any]]:
    """The frames that share each set of observed dimensions, and that set, unless it is empty."""
    seen = ~np.isnan(x)
    keys = np.packbits(seen, axis=1)
    order = np.lexsort(keys.T)
    changes = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1
    for rows in np.split(order, changes):
        if seen[rows[0]].any():
            yield rows, seen[rows[0]]


def _full_tiles(means: Floats, covariances: Floats) -> Floats:
    roots, size = np.linalg.cholesky(covariances), means.shape[1]
    log_volume = np.log(math.sqrt(math.tau) * roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    whitening = np.linalg.inv(roots)[:, np.tri(size, dtype=bool)]
    return floats(kernels.tiled(floats(np.column_stack([means, -log_volume, whitening]))))


def _full_densities(x: Floats, tiles: Floats, n: int) -> Floats:
    out = np.empty((len(x), n))
    kernels.full_densities(x, tiles, kernels.zeros(x.shape[1], 4, LANES), out)
    return out


def _full_statistics(x: Floats, weights: Floats, means: Floats) -> Statistics:
    (n, size), tiles = means.shape, kernels.tiled(floats(means))
    width = size + 1 + -(size + 1) % 4
    sums = kernels.zeros(len(tiles), (size + 1) * width, LANES)
    kernels.full_statistics(x, weights, tiles, kernels.zeros(kernels.BATCH, 1 + width, LANES), sums)
    lower = kernels.untiled(sums, n).reshape(n, size + 1, width)
    square = lower[:, 1:, 1 : size + 1]
    return lower[:, :1, 0], lower[:, 1:, 0], np.where(np.tri(size, dtype=bool), square, square.mT)
