"""What learning and decoding ask of an emission model."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmm_core.arrays import Floats, Seed, floats
from hmm_core.counting import checked_labels
from hmm_core.emissions.gaussian_kernels import column_moments
from hmm_core.simd import kernel


@dataclass(frozen=True, eq=False)
class Priors:
    """What keeps a fit from degenerating. More of each smooths more, and follows the data less."""

    counts: float = 0.01
    """Added to the count of every allowed start, move, symbol and mixture component."""
    variance_frames: float = 0.01
    """Every Gaussian is fitted as if it had also seen this many frames spread by `variance`."""
    variance_floor: float = 1e-6
    """No Gaussian is narrower, in any direction, than this share of `variance`."""
    variance: Floats | None = None
    """`[D]`; by default that of all the training frames together."""

    def __post_init__(self) -> None:
        if not all(0 <= value < math.inf for value in (self.counts, self.variance_frames)):
            raise ValueError("counts and variance_frames must be finite, and 0 or more")
        if not 1e-12 <= self.variance_floor < math.inf:
            raise ValueError("variance_floor must be finite, and at least 1e-12")
        if self.variance is not None:
            object.__setattr__(self, "variance", variance := floats(self.variance))
            if not ((variance > 0) & (variance < math.inf)).all():
                raise ValueError("the variance of the observations must be positive and finite")

    def scaled_to(self, observations: Floats) -> Self:
        if self.variance is not None:
            return self
        return replace(self, variance=moments(observations)[1])

    def estimate(self, counts: Floats, old: Floats) -> Floats:
        """Probabilities along the last axis. What was impossible stays so, and a row with nothing
        to go by stays as it was."""
        new = old.copy()
        _estimate(counts.ravel(), float(self.counts), old.shape[-1], new.ravel())
        return new

    def log_density(self, probabilities: Floats) -> float:
        return self.counts * float(np.log(probabilities[probabilities > 0]).sum())


@kernel
def _estimate(counts: Floats, prior: float, width: int, shares: Floats) -> None:
    for row in range(0, len(shares), width):
        mass = 0.0
        for at in range(row, row + width):
            mass += counts[at] + prior if shares[at] > 0 else 0.0
        for at in range(row, row + width):
            if shares[at] > 0 and mass > 0:
                shares[at] = (counts[at] + prior) / mass


DEFAULT_PRIORS = Priors()


class Emissions(ABC):
    """Immutable. Observations have one row a frame."""

    @property
    @abstractmethod
    def n_states(self) -> int: ...

    @abstractmethod
    def checked(self, observations: ArrayLike) -> NDArray[Any]:
        """The observations as an array of the right shape and type, or a ValueError."""

    @abstractmethod
    def log_likelihoods(self, observations: ArrayLike) -> Floats:
        """`[T, N]`. What is missing from a frame is marginalised."""

    @abstractmethod
    def reestimate(self, observations: ArrayLike, weights: ArrayLike, priors: Priors) -> Self:
        """One step of EM, given `[T, N]` probabilities of each frame's state."""

    @abstractmethod
    def log_prior(self, priors: Priors) -> float:
        """Up to a constant."""

    @abstractmethod
    def sample(self, states: ArrayLike, seed: Seed = None) -> NDArray[Any]:
        """One observation for each of `states`."""

    def constrained(self, observations: Any, priors: Priors) -> tuple[Self, Priors]:
        """Where learning starts: this model within the floors, and the priors to the data's
        scale."""
        return self, priors


def one_hot(states: ArrayLike, length: int, n_states: int) -> Floats:
    labels = checked_labels(states, n_states)
    if len(labels) != length:
        raise ValueError(f"there are {length} observations but {len(labels)} labels")
    return floats(labels[:, None] == np.arange(n_states))


def as_rows(array: NDArray[Any], columns: int | None) -> NDArray[Any]:
    """A single column may come without its axis."""
    if array.ndim == 1 and (columns in (None, 1) or not len(array)):
        return array.reshape(len(array), columns or 1)
    if array.ndim != 2 or not array.shape[1] or columns not in (None, array.shape[1]):
        raise ValueError(
            f"observations must have shape (frames, {columns or 'dimensions'}), not {array.shape}"
        )
    return array


def real_rows(observations: ArrayLike, columns: int | None = None) -> Floats:
    array = as_rows(floats(observations), columns)
    if np.isinf(array).any():
        frame = np.isinf(array).any(axis=1).argmax()
        raise ValueError(f"observation {frame} is infinite; use NaN for what is missing")
    return array


def moments(observations: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and variance, over what is not missing. A constant column's variance is
    taken to be 1."""
    sums = np.zeros((4, observations.shape[1]))
    column_moments(observations, sums)
    count, origin, first, second = sums
    if ((second > 1e250) | ((second < 1e-250) & (first != 0))).any():
        raise ValueError("the observations are too large or too small to square: rescale them")
    shift = first / np.maximum(count, 1)
    variance = second / np.maximum(count, 1) - shift * shift
    return origin + shift, np.where(variance <= 0, 1.0, variance)
