"""One Gaussian for each state."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Seed, every, floats, freeze, shaped, whole_numbers
from hmm_core._kernels import gaussian as kernels
from hmm_core._kernels.simd import LANES
from hmm_core.emissions.base import (
    DEFAULT_PRIORS,
    Emissions,
    Priors,
    frame_weights,
    moments,
    one_hot,
    real_rows,
)

Covariance = Literal["diagonal", "full", "spherical", "tied"]
Constraint = Literal["none", "spherical", "tied"]

_STEPS_WITH_MISSING_DATA = 10


@dataclass(frozen=True, eq=False)
class Gaussian(Emissions):
    """One Gaussian for each of N states. Observations are `[T, D]`, with NaN for what is missing.

    >>> Gaussian.from_labels([0, 2, 9, 11], [0, 0, 1, 1], n_states=2).means.ravel()
    array([ 1., 10.])
    """

    means: Floats
    """`[N, D]`"""
    covariances: Floats
    """`[N, D]` variances, or `[N, D, D]` matrices."""
    constraint: Constraint = "none"
    """What learning keeps equal: a state's variances (`spherical`), or all states' (`tied`)."""

    parameter_names = ("means", "covariances")

    def __post_init__(self) -> None:
        means, spread = freeze(self, "means"), freeze(self, "covariances")
        if means.ndim != 2 or spread.shape not in (means.shape, means.shape + means.shape[1:]):
            raise ValueError(
                "means must be [states, D] and covariances [states, D] or [states, D, D], "
                f"not {means.shape} and {spread.shape}"
            )
        object.__setattr__(self, "constraint", str(self.constraint))
        if self.constraint != "none":
            check_constraint(self.constraint, spread[:, None])
        if means.size and not self.is_full:
            vars(self)["_tiles"] = tiles = kernels.diagonal_tiles(means, spread)
            if len(tiles):
                return
        if not (means.size and every(np.isfinite(means)) and every(np.isfinite(spread))):
            raise ValueError("means and covariances must be finite, and not empty")
        if not self.is_full:
            raise ValueError("variances must be positive")
        try:
            roots = self._roots
        except np.linalg.LinAlgError:
            raise ValueError("covariances must be positive definite") from None
        if not every(spread == spread.mT):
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
        if covariance not in get_args(Covariance):
            raise ValueError(f"covariance must be among {get_args(Covariance)}, not {covariance!r}")
        x = real_rows(observations)
        weights, (mean, variance) = one_hot(states, len(x), n_states), moments(x)
        priors = priors.scaled_to(x)
        model = cls(np.tile(mean, (n_states, 1)), np.tile(variance, (n_states, 1)))
        model = model.reestimate(x, weights, priors)
        if covariance in ("full", "tied"):
            model = cls(model.means, model.covariances[:, None] * np.eye(x.shape[1]))
            for _ in range(_STEPS_WITH_MISSING_DATA if np.isnan(x).any() else 1):
                model = model.reestimate(x, weights, priors)
        if covariance == "spherical" or covariance == "tied":
            model = model._fitted(model._statistics(x, weights), priors, (), covariance)
            return cls(model.means, model.covariances, covariance)
        return model

    @property
    def n_states(self) -> int:
        return len(self.means)

    @property
    def n_parameters(self) -> int:
        return self.means.size + spread_parameters(self.constraint, self.covariances[:, None])

    @property
    def is_full(self) -> bool:
        return self.covariances.ndim == 3

    def checked(self, observations: ArrayLike) -> Floats:
        return real_rows(observations, self.means.shape[1])

    @cached_property
    def _roots(self) -> Floats:
        return floats(np.linalg.cholesky(self.covariances))

    @cached_property
    def _whitening(self) -> Floats:
        return floats(np.linalg.inv(self._roots))

    @cached_property
    def _tiles(self) -> Floats:
        """A diagonal model's are made with it."""
        return _full_tiles(self.means, self._whitening)

    def _marginal(self, seen: Any) -> tuple[Floats, Floats]:
        return self.means[:, seen], self.covariances[:, seen][:, :, seen]

    def log_likelihoods(self, observations: ArrayLike) -> Floats:
        return self._score(self.checked(observations))

    def _score(self, x: Floats) -> Floats:
        if not self.is_full:
            out = np.empty((len(x), len(self.means)))
            kernels.diagonal_densities(x, self._tiles, out)
            return out
        out = _full_densities(x, self._tiles, self.n_states)
        if np.count_nonzero(np.isnan(x)):
            out[np.isnan(x).all(axis=1)] = 0.0
            for rows, seen in _patterns(x):
                if not seen.all():
                    means, marginal = self._marginal(seen)
                    tiles = _full_tiles(means, floats(np.linalg.inv(np.linalg.cholesky(marginal))))
                    out[rows] = _full_densities(x[np.ix_(rows, seen)], tiles, self.n_states)
        return out

    def _statistics(self, x: Floats, weights: Floats) -> Floats:
        """As `kernels.refit` takes them."""
        n, size = self.means.shape
        if not self.is_full:
            sums = np.zeros((n, size, 3))
            kernels.diagonal_statistics(x, weights, self._tiles, sums)
            return sums
        if not np.count_nonzero(np.isnan(x)):
            return _full_statistics(x, weights, self.means)
        sums = np.zeros((n, size, 2 + size))
        for rows, seen in _patterns(x):
            # What is missing is expected to follow what is seen, by regression.
            means, marginal = self._marginal(seen)
            found = _full_statistics(x[np.ix_(rows, seen)], weights[rows], means)
            slopes, count = np.linalg.solve(marginal, self.covariances[:, seen]), found[:, :1, :1]
            unexplained = self.covariances - slopes.mT @ self.covariances[:, seen]
            sums[..., :1] += count
            sums[..., 1:2] += slopes.mT @ found[..., 1:2]
            sums[..., 2:] += slopes.mT @ found[..., 2:] @ slopes + count * unexplained
        return sums

    def _fitted(
        self,
        statistics: Floats,
        priors: Priors,
        frozen: Collection[str] = (),
        constraint: Constraint = "none",
        groups: int = 1,
    ) -> Self:
        """The most likely model that keeps to the floor, so EM still cannot lose ground. Tied
        Gaussians share a covariance if their numbers are equal modulo `groups`."""
        means, spread = self.means.copy(), self.covariances.copy()
        frames, floor = float(priors.variance_frames), float(priors.variance_floor)
        variance, free = self._prior_variance(priors), constraint == "none"
        if "means" in frozen:
            statistics[..., 1] = 0.0  # no shift, so the scatter is taken about the old means
        columns = spread.reshape(*means.shape, -1)
        kernels.refit(statistics, frames, variance, floor if free else 0.0, means, columns)
        if "covariances" in frozen:
            return type(self)(means, self.covariances, self.constraint)
        if not free:
            weights = np.where(statistics[..., 0] > 0, statistics[..., 0] + frames, 0.0)
            if constraint == "spherical":
                spread = np.maximum(_pooled(spread, weights, 1), floor * variance.max())
            else:
                grouped = spread.reshape(-1, groups, *spread.shape[1:])
                spread = _pooled(grouped, weights.reshape(grouped.shape[:3]), 0).reshape(
                    spread.shape
                )
                spread = spread if self.is_full else np.maximum(spread, floor * variance)
        spread = _floored(spread, floor * variance) if self.is_full else spread
        return type(self)(means, spread, self.constraint)

    def reestimate(
        self, observations: ArrayLike, weights: ArrayLike, priors: Priors = DEFAULT_PRIORS
    ) -> Self:
        x = self.checked(observations)
        return self._refit(x, frame_weights(weights, len(x), self.n_states), priors.scaled_to(x))

    def _refit(
        self, x: Floats, weights: Floats, priors: Priors, frozen: Collection[str] = ()
    ) -> Self:
        return self._fitted(self._statistics(x, weights), priors, frozen, self.constraint)

    def _prior_variance(self, priors: Priors) -> Floats:
        if priors.variance is None:
            raise ValueError("the priors have no variance: use priors.scaled_to(observations)")
        return shaped("the priors' variance", priors.variance, self.means.shape[1])

    def constrained(self, observations: Floats, priors: Priors) -> tuple[Self, Priors]:
        priors, no_data = priors.scaled_to(observations), np.zeros((*self.means.shape, 2))
        return self._fitted(no_data, priors, (), self.constraint), priors

    def log_prior(self, priors: Priors) -> float:
        variance = self._prior_variance(priors)
        if self.is_full:
            log_volume = 2 * np.log(self._roots.diagonal(0, 1, 2)).sum()
            misfit = log_volume + np.vdot(self._whitening * variance, self._whitening)
        else:
            misfit = kernels.diagonal_misfit(self.covariances, variance)
        return -0.5 * priors.variance_frames * float(misfit)

    def sample(self, states: ArrayLike, seed: Seed = None) -> Floats:
        states = whole_numbers("states", states, np.size(states), self.n_states)
        noise = np.random.default_rng(seed).standard_normal((len(states), self.means.shape[1]))
        if self.is_full:
            for state, root in enumerate(self._roots):
                noise[states == state] @= root.T
        else:
            noise *= np.sqrt(self.covariances)[states]
        return self.means[states] + noise


def check_constraint(constraint: str, spread: Floats) -> None:
    """`spread` is `[tied together, groups, D]` variances, or the same with `[D, D]` matrices."""
    if constraint not in get_args(Constraint):
        raise ValueError(f"constraint must be among {get_args(Constraint)}, not {constraint!r}")
    if constraint == "tied" and not np.allclose(spread, spread[:1], atol=0):
        raise ValueError("tied covariances must be equal")
    if constraint == "spherical" and (spread.ndim > 3 or not every(spread == spread[..., :1])):
        raise ValueError("spherical covariances must be variances, equal in every dimension")


def spread_parameters(constraint: Constraint, spread: Floats) -> int:
    """Count the free parameters of covariances, which are shaped as for `check_constraint`."""
    members, groups, size = spread.shape[:3]
    each = 1 if constraint == "spherical" else size * (size + 1) // 2 if spread.ndim > 3 else size
    return int(each * groups * (1 if constraint == "tied" else members))


def _pooled(spread: Floats, weights: Floats, axis: int) -> Floats:
    """Replace the covariances along `axis` by their weighted mean, where they have any weight."""
    weights = weights.reshape(weights.shape + (1,) * (spread.ndim - weights.ndim))
    total = weights.sum(axis, keepdims=True)
    mean = (weights * spread).sum(axis, keepdims=True) / np.where(total > 0, total, 1.0)
    return np.where(total > 0, mean, spread)


def _patterns(x: Floats) -> Iterator[tuple[Any, Any]]:
    """The frames that share each set of observed dimensions, and that set, unless it is empty."""
    seen = ~np.isnan(x)
    keys = np.packbits(seen, axis=1)
    order = np.lexsort(keys.T)
    changes = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1
    for rows in np.split(order, changes):
        if seen[rows[0]].any():
            yield rows, seen[rows[0]]


def _floored(spread: Floats, floor: Floats) -> Floats:
    """Symmetric, and in no direction narrower than the `floor` variances."""
    root, spread = np.sqrt(floor), (spread + spread.mT) / 2
    unit = root[:, None] * root
    try:
        np.linalg.cholesky(spread / unit - np.eye(len(unit)))
    except np.linalg.LinAlgError:
        values, axes = np.linalg.eigh(spread / unit)
        spread = (axes * np.maximum(values, 1.0)[:, None]) @ axes.mT * unit
    return spread


@cache
def _lower(size: int) -> Any:
    return np.tri(size, dtype=bool)


def _full_tiles(means: Floats, whitening: Floats) -> Floats:
    normaliser = np.log(whitening.diagonal(0, 1, 2) / math.sqrt(math.tau)).sum(1, keepdims=True)
    terms = np.concatenate([means, normaliser, whitening[:, _lower(means.shape[1])]], axis=1)
    return floats(kernels.tiled(floats(terms)))


def _full_densities(x: Floats, tiles: Floats, n: int) -> Floats:
    out = np.empty((len(x), n))
    kernels.full_densities(x, tiles, kernels.zeros(x.shape[1], 4, LANES), out)
    return out


def _full_statistics(x: Floats, weights: Floats, means: Floats) -> Floats:
    (n, size), tiles = means.shape, kernels.tiled(floats(means))
    width = size + 1 + -(size + 1) % 4
    sums = kernels.zeros(len(tiles), (size + 1) * width, LANES)
    kernels.full_statistics(x, weights, tiles, kernels.zeros(kernels.BATCH, 1 + width, LANES), sums)
    lower = kernels.untiled(sums, n).reshape(n, size + 1, width)
    square, statistics = lower[:, 1:, 1 : size + 1], np.empty((n, size, 2 + size))
    statistics[..., 0], statistics[..., 1] = lower[:, :1, 0], lower[:, 1:, 0]
    statistics[..., 2:] = np.where(_lower(size), square, square.mT)
    return statistics
