"""A mixture of Gaussians for each state."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Seed, free_parameters, freeze, log, whole_numbers
from hmm_core._kernels.gaussian import mix
from hmm_core._kernels.tables import distribution
from hmm_core.emissions.base import (
    DEFAULT_PRIORS,
    Emissions,
    Priors,
    frame_weights,
    moments,
    one_hot,
    real_rows,
)
from hmm_core.emissions.clusters import cluster
from hmm_core.emissions.discrete import draw
from hmm_core.emissions.gaussian import (
    Constraint,
    Covariance,
    Gaussian,
    check_constraint,
    spread_parameters,
)

# Component densities held at once: few enough to stay in the cache.
_CHUNK = 2**17


@dataclass(frozen=True, eq=False)
class GaussianMixture(Emissions):
    """M Gaussians for each of N states. Observations are `[T, D]`, with NaN for what is missing.

    >>> mixture = GaussianMixture.from_labels([0, 1, 2, 9, 10, 11], [0] * 6, 1, components=2)
    >>> np.sort(mixture.means.ravel()).round()
    array([ 1., 10.])
    """

    weights: Floats
    """`[N, M]`; each row sums to 1."""
    means: Floats
    """`[N, M, D]`"""
    covariances: Floats
    """`[N, M, D]` variances, or `[N, M, D, D]` matrices."""
    constraint: Constraint = "none"
    """As for `Gaussian`, except that `tied` makes the components of each state share theirs."""

    parameter_names = ("weights", "means", "covariances")

    def __post_init__(self) -> None:
        weights = distribution("weights", freeze(self, "weights"))
        means, spread = freeze(self, "means"), freeze(self, "covariances")
        if means.ndim != 3 or not weights.shape == means.shape[:2] == spread.shape[:2]:
            raise ValueError("weights, means and covariances must begin with [states, components]")
        _ = self._components  # checks the means and covariances
        object.__setattr__(self, "constraint", str(self.constraint))
        check_constraint(self.constraint, spread.swapaxes(0, 1))

    @cached_property
    def _components(self) -> Gaussian:
        """Component m of state n is Gaussian m * N + n, so that a vector holds eight states."""
        parts = self.means, self.covariances
        means, spread = (part.swapaxes(0, 1).reshape(-1, *part.shape[2:]) for part in parts)
        return Gaussian(means, spread)

    @cached_property
    def _log_weights(self) -> Floats:
        return log(self.weights.T)

    @classmethod
    def _from_components(
        cls, weights: Floats, components: Gaussian, constraint: Constraint
    ) -> Self:
        means, spread = (
            part.reshape(*weights.shape[::-1], *part.shape[1:]).swapaxes(0, 1)
            for part in (components.means, components.covariances)
        )
        return cls(weights, means, spread, constraint)

    @classmethod
    def from_labels(
        cls,
        observations: ArrayLike,
        states: ArrayLike,
        n_states: int,
        components: int = 2,
        covariance: Covariance = "diagonal",
        priors: Priors = DEFAULT_PRIORS,
        seed: Seed = 0,
        iterations: int = 10,
    ) -> Self:
        """From each frame's state, -1 for none: k-means within each state, then EM."""
        if components < 1:
            raise ValueError(f"components must be 1 or more, not {components}")
        x, random = real_rows(observations), np.random.default_rng(seed)
        weights, priors, variance = (
            one_hot(states, len(x), n_states),
            priors.scaled_to(x),
            moments(x)[1],
        )
        labels = np.full(len(x), -1)
        for state, rows in enumerate(weights.T > 0):
            labels[rows] = state + n_states * cluster(x[rows], components, random, variance)
        gaussians = Gaussian.from_labels(x, labels, n_states * components, covariance, priors)
        shares = np.full((n_states, components), 1 / components)
        model = cls._from_components(shares, gaussians, gaussians.constraint)
        for _ in range(iterations):
            model = model.reestimate(x, weights, priors)
        return model

    @property
    def n_states(self) -> int:
        return len(self.weights)

    @property
    def n_parameters(self) -> int:
        spread = spread_parameters(self.constraint, self.covariances.swapaxes(0, 1))
        return free_parameters(self.weights > 0) + self.means.size + spread

    def checked(self, observations: ArrayLike) -> Floats:
        return self._components.checked(observations)

    def _densities(self, x: Floats) -> Iterator[tuple[slice, Floats]]:
        step = max(_CHUNK // self.weights.size, 1024)
        for first in range(0, max(len(x), 1), step):
            rows = slice(first, first + step)
            densities = self._components._score(x[rows])
            yield rows, densities.reshape(-1, *self._log_weights.shape)

    def log_likelihoods(self, observations: ArrayLike) -> Floats:
        x = self.checked(observations)
        out = np.empty((len(x), self.n_states))
        for rows, densities in self._densities(x):
            mix(densities, self._log_weights, out[rows], False)
        return out

    def reestimate(
        self, observations: ArrayLike, weights: ArrayLike, priors: Priors = DEFAULT_PRIORS
    ) -> Self:
        x = self.checked(observations)
        return self._refit(x, frame_weights(weights, len(x), self.n_states), priors.scaled_to(x))

    def _refit(
        self, x: Floats, weights: Floats, priors: Priors, frozen: Collection[str] = ()
    ) -> Self:
        counts = np.zeros(self.weights.size)
        sums: Any = 0.0
        for rows, shares in self._densities(x):
            mix(shares, self._log_weights, weights[rows], True)
            shares = shares.reshape(-1, self.weights.size)
            counts += np.ones(len(shares)) @ shares
            sums += self._components._statistics(x[rows], shares)
        mixing = priors.estimate(counts.reshape(self._log_weights.shape).T, self.weights)
        return self._fitted(self.weights if "weights" in frozen else mixing, sums, priors, frozen)

    def _fitted(
        self, weights: Floats, sums: Floats, priors: Priors, frozen: Collection[str]
    ) -> Self:
        components = self._components._fitted(sums, priors, frozen, self.constraint, self.n_states)
        return self._from_components(weights, components, self.constraint)

    def constrained(self, observations: Floats, priors: Priors) -> tuple[Self, Priors]:
        priors = priors.scaled_to(observations)
        no_data = np.zeros((*self._components.means.shape, 2))
        return self._fitted(self.weights, no_data, priors, ()), priors

    def log_prior(self, priors: Priors) -> float:
        return priors.log_density(self.weights) + self._components.log_prior(priors)

    def sample(self, states: ArrayLike, seed: Seed = None) -> Floats:
        states = whole_numbers("states", states, np.size(states), self.n_states)
        random = np.random.default_rng(seed)
        chosen = draw(self.weights, states, random)
        return self._components.sample(chosen * self.n_states + states, random)
