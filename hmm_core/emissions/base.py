"""What learning and decoding ask of an emission model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmm_core._common.arrays import Floats, Seed, checked_labels, every, floats, shaped
from hmm_core._kernels.gaussian import column_moments
from hmm_core._kernels.tables import estimate, sum_of_logs


@dataclass(frozen=True, eq=False)
class Priors:
    """Regularisation that keeps a fit from degenerating. More of each follows the data less.

    >>> Discrete.from_labels([0, 0], [0, 0], 1, n_symbols=2, priors=Priors(counts=1)).probabilities
    array([[[0.75, 0.25]]])
    """

    counts: float = 0.01
    """Added to the count of every allowed start, move, symbol and mixture component."""
    variance_frames: float = 0.01
    """Every Gaussian is fitted as if it had also seen this many frames spread by `variance`."""
    variance_floor: float = 1e-6
    """No Gaussian is narrower, in any direction, than this share of `variance`."""
    variance: Floats | None = None
    """`[D]`; by default that of all the training frames together."""

    def __post_init__(self) -> None:
        if not (0 <= self.counts < math.inf and 0 <= self.variance_frames < math.inf):
            raise ValueError("counts and variance_frames must be finite, and 0 or more")
        if not 1e-12 <= self.variance_floor < math.inf:
            raise ValueError("variance_floor must be finite, and at least 1e-12")
        if self.variance is not None:
            object.__setattr__(self, "variance", variance := floats(self.variance))
            if not all(0 < each < math.inf for each in variance.ravel().tolist()):
                raise ValueError("the variance of the observations must be positive and finite")

    def scaled_to(self, observations: Floats) -> Self:
        if self.variance is not None:
            return self
        variance = moments(real_rows(observations))[1]
        return type(self)(self.counts, self.variance_frames, self.variance_floor, variance)

    def estimate(self, counts: Floats, old: Floats) -> Floats:
        """Probabilities along the last axis. What was impossible stays so, and a row with nothing
        to go by stays as it was."""
        new = np.array(old, np.float64, order="C")
        counts = shaped("counts", counts, *new.shape)
        estimate(counts.ravel(), float(self.counts), new.shape[-1] or 1, new.ravel())
        return new

    def log_density(self, probabilities: Floats) -> float:
        return self.counts * float(sum_of_logs(floats(probabilities).ravel()))


DEFAULT_PRIORS = Priors()


class Emissions(ABC):
    """The distribution of a frame's observation in each state. Immutable."""

    parameter_names: ClassVar[tuple[str, ...]] = ()
    """Those that learning can freeze one by one."""

    @property
    @abstractmethod
    def n_states(self) -> int: ...

    @property
    def n_parameters(self) -> int:
        """How many free parameters it has."""
        raise NotImplementedError(f"{type(self).__name__} does not count its parameters")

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

    def _score(self, x: Any) -> Floats:
        """`log_likelihoods` of what is `checked` already."""
        return self.log_likelihoods(x)

    def _refit(self, x: Any, weights: Floats, priors: Priors, frozen: Collection[str] = ()) -> Self:
        """`reestimate` from what is `checked` already, with the priors from `constrained`. The
        parameters named in `frozen`, which are among `parameter_names`, stay as they are."""
        return self.reestimate(x, weights, priors)

    def constrained(self, observations: Any, priors: Priors) -> tuple[Self, Priors]:
        """Where learning starts: this model within the floors, and the priors to the data's
        scale."""
        return self, priors


def frame_weights(weights: ArrayLike, length: int, n_states: int) -> Floats:
    array = shaped("weights", weights, length, n_states)
    if not (every(array >= 0) and every(array < math.inf)):
        raise ValueError("weights must be finite, and 0 or more")
    return array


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
    if np.count_nonzero(np.isinf(array)):
        frame = np.isinf(array).any(axis=1).argmax()
        raise ValueError(f"observation {frame} is infinite; use NaN for what is missing")
    return array


def moments(observations: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and variance, over what is not missing. A constant column's variance is
    taken to be 1."""
    sums = np.zeros((4, observations.shape[1]))
    if not column_moments(observations, sums):
        raise ValueError("the observations are too large or too small to square: rescale them")
    return sums[2], sums[3]
