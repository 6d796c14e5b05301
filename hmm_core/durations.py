"""How long a stay lasts, in frames."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Integers, Seed, floats, freeze, log

# The share of stays that an estimate allows to be of any length at all.
SURPRISE = 0.02
MAX_LENGTH = 512
# Of the logarithm: stays that happened to be equally long do not make that length certain.
_LEAST_SPREAD = 0.1
# Standard deviations of the logarithm that a table covers.
_REACH = 3.0


@dataclass(frozen=True, eq=False)
class Durations:
    """The distribution of a stay's length in frames, for a hidden semi-Markov model.

    It is a table for short stays, then a geometric tail: every longer stay is possible, and the
    cost of decoding depends on the table alone.

    >>> np.exp(Durations([0.1, 0.5], tail_mean=2).log_probability([1, 2, 3, 4]))
    array([0.1, 0.5, 0.2, 0.1])
    """

    probabilities: Floats
    """`[D]`: of lasting exactly 1, 2, ... D frames. Zero forbids a length. What their sum lacks of
    1, which must be something, goes to longer stays."""
    tail_mean: float
    """By how many frames, on average, a longer stay exceeds D."""

    def __post_init__(self) -> None:
        table = freeze(self, "probabilities")
        if table.ndim != 1 or not ((table >= 0).all() and table.sum() < 1):
            raise ValueError(
                "probabilities must be one row of non-negative numbers that sum to less than 1, "
                "which leaves something for longer stays"
            )
        object.__setattr__(self, "tail_mean", float(self.tail_mean))
        if not 1 < self.tail_mean < math.inf:
            raise ValueError(f"tail_mean must be finite and above 1, not {self.tail_mean}")

    @classmethod
    def geometric(cls, mean: float) -> Self:
        """What a state of a plain HMM does."""
        return cls(np.zeros(0), mean)

    @classmethod
    def kde(
        cls, lengths: ArrayLike, bandwidth: float | None = None, max_length: int = MAX_LENGTH
    ) -> Self:
        """A kernel density estimate, made on the logarithm of the observed `lengths`.

        `bandwidth` is in that logarithm, and follows Silverman's rule by default. A larger
        `max_length` models long stays in more detail and decodes more slowly.
        """
        centres = _log_lengths(lengths)
        if bandwidth is None:
            bandwidth = max(1.06 * _spread(centres) * len(centres) ** -0.2, _LEAST_SPREAD)
        return cls._from_lognormals(centres, bandwidth, max_length)

    @classmethod
    def lognormal(cls, median: float, sigma: float, max_length: int = MAX_LENGTH) -> Self:
        """`sigma` is the standard deviation of the length's logarithm."""
        return cls._from_lognormals(_log_lengths([median]), sigma, max_length)

    @classmethod
    def fit_lognormal(cls, lengths: ArrayLike, max_length: int = MAX_LENGTH) -> Self:
        logs = _log_lengths(lengths)
        return cls.lognormal(math.exp(logs.mean()), _spread(logs), max_length)

    @classmethod
    def _from_lognormals(cls, centres: Floats, sigma: float, max_length: int) -> Self:
        from scipy.special import ndtr

        if not 0 < sigma <= 10 or max_length < 1:
            raise ValueError("the spread must be above 0 and at most 10, and max_length 1 or more")
        longest = math.exp(centres.max() + _REACH * sigma)
        lengths = np.arange(1, min(math.ceil(longest), max_length) + 1)
        centres, counts = np.unique(centres, return_counts=True)
        at_most = ndtr((np.log(lengths + 0.5)[:, None] - centres) / sigma) @ (counts / counts.sum())
        # With a tail this slow, going on costs less than ending the stay and beginning another.
        tail_mean = max(2 * math.exp(centres.max() + sigma), 2.0)
        any_length = (1 - 1 / tail_mean) ** (lengths - 1) / tail_mean
        expected = np.maximum(np.diff(at_most, prepend=0.0), 0.0)
        return cls((1 - SURPRISE) * expected + SURPRISE * any_length, tail_mean)

    def blend(self, other: "Durations", weight: float) -> "Durations":
        """A mixture that gives `weight` to `other`, with the slower of the two tails."""
        if not 0 <= weight <= 1:
            raise ValueError(f"weight must be from 0 to 1, not {weight}")
        lengths = np.arange(1, max(len(self.probabilities), len(other.probabilities)) + 1)
        mine, others = np.exp(self.log_probability(lengths)), np.exp(other.log_probability(lengths))
        table = (1 - weight) * mine + weight * others
        return Durations(table, max(self.tail_mean, other.tail_mean))

    def remaining(self) -> "Durations":
        """How much longer a stay lasts, that frame included, when it is met at a random frame."""
        return Durations(self._survival()[:-1] / self.mean, self.tail_mean)

    @property
    def mean(self) -> float:
        survival = self._survival()
        return float(survival[:-1].sum() + survival[-1] * self.tail_mean)

    def log_survival(self, lengths: ArrayLike) -> Floats:
        """Of lasting at least `lengths` frames, each 1 or more."""
        before = _whole_lengths(lengths) - 1
        listed = np.minimum(before, len(self.probabilities))
        return floats(
            log(self._survival())[listed] + (before - listed) * math.log1p(-1 / self.tail_mean)
        )

    def log_probability(self, lengths: ArrayLike) -> Floats:
        """Of lasting exactly `lengths` frames, each 1 or more."""
        lengths, size = _whole_lengths(lengths), len(self.probabilities)
        listed = log(np.append(self.probabilities, 1.0))[np.minimum(lengths - 1, size)]
        in_tail = self.log_survival(lengths) - math.log(self.tail_mean)
        return np.where(lengths <= size, listed, in_tail)

    def sample(self, count: int, seed: Seed = None) -> Integers:
        random, size = np.random.default_rng(seed), len(self.probabilities)
        shares = np.append(self.probabilities, self._survival()[-1])
        listed = random.choice(size + 1, count, p=shares)
        return listed + np.where(listed < size, 1, random.geometric(1 / self.tail_mean, count))

    def _survival(self) -> Floats:
        """Of lasting at least 1, 2, ... D + 1 frames."""
        everything = np.append(self.probabilities, 1 - self.probabilities.sum())
        return np.cumsum(everything[::-1])[::-1]


def _whole_lengths(lengths: ArrayLike) -> Integers:
    array = np.asarray(lengths)
    if array.size and (array.dtype.kind not in "iu" or array.min() < 1):
        raise ValueError("lengths must be whole numbers of frames, 1 or more")
    return array.astype(np.int64)


def _log_lengths(lengths: ArrayLike) -> Floats:
    array = floats(lengths)
    if array.ndim != 1 or not array.size or not ((array > 0) & (array < 1e12)).all():
        raise ValueError("lengths must be one or more positive, finite numbers of frames")
    return np.log(array)


def _spread(logs: Floats) -> float:
    """Their standard deviation, drawn towards 0.5 as if by one more observation."""
    return max(math.sqrt((len(logs) * logs.var() + 0.5**2) / len(logs)), _LEAST_SPREAD)
