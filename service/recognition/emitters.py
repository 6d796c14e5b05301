"""Emission models: each method's way to score every HMM state from a step's inputs."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

import hmm_core
from capture.skeleton.npz import Arrays
from service.recognition.arrays import Doubles, Indices, Singles, checked
from service.recognition.ensemble import Ensemble
from service.recognition.network import affine


class EmitterStream(Protocol):
    def advance(self, inputs: Singles, last: bool = False) -> tuple[Singles, Singles]:
        """Scores `[N, states]` and embeddings `[N, channels]`, trailing by the look-ahead.

        With `last`, also those still owed, as if the track ended here. The stream may go on.
        """


class Emitter(Protocol):
    @property
    def look_ahead(self) -> int: ...

    @property
    def channels(self) -> int:
        """The size of an embedding: the description of a step in which novelty is measured."""

    def stream(self) -> EmitterStream: ...

    def to_arrays(self) -> Arrays: ...


def nearest_matrix(centres: Singles) -> Singles:
    """A matrix for `affine` that gives squared distances to centres, less a constant a point."""
    return np.vstack([-2 * centres.T, (centres**2).sum(axis=1)]).astype(np.float32)


@dataclass(frozen=True)
class PoseBag:
    """A support-vector machine on which codebook poses occur just before and just after a step."""

    HALF_WINDOW = 7

    codebook: Singles
    """`[D + 1, poses]`, from `nearest_matrix`."""
    machine: Singles
    """`[2 poses + 1, activities]`"""

    @property
    def look_ahead(self) -> int:
        return self.HALF_WINDOW

    @property
    def channels(self) -> int:
        return int(2 * self.codebook.shape[1])

    def stream(self) -> "_PoseBagStream":
        return _PoseBagStream(self)

    def to_arrays(self) -> Arrays:
        return {"codebook": self.codebook, "machine": self.machine}

    @classmethod
    def from_arrays(cls, arrays: Arrays, inputs: int, states: int) -> Self:
        codebook = checked(arrays, "codebook", np.float32, inputs + 1, None)
        machine = checked(arrays, "machine", np.float32, 2 * codebook.shape[1] + 1, states)
        return cls(codebook, machine)


class _PoseBagStream:
    def __init__(self, bag: PoseBag) -> None:
        self._bag = bag
        self._nothing: Indices = np.full(bag.HALF_WINDOW, -1)
        self._recent = self._nothing

    def advance(self, inputs: Singles, last: bool = False) -> tuple[Singles, Singles]:
        bag, half = self._bag, self._bag.HALF_WINDOW
        codes = np.concatenate([self._recent, affine(inputs, bag.codebook).argmin(axis=1)])
        self._recent = codes[-2 * half :]
        if last:
            codes = np.concatenate([codes, self._nothing])
        poses = np.arange(bag.codebook.shape[1])
        totals = np.cumsum(np.append(-1, codes)[:, None] == poses, axis=0)
        centre = np.arange(half, len(codes) - half)
        before = totals[centre + 1] - totals[centre - half]
        after = totals[centre + half + 1] - totals[centre]
        # Square roots make the linear machine's kernel the Hellinger kernel.
        histograms = np.sqrt(np.hstack([before, after]) / (half + 1)).astype(np.float32)
        return affine(histograms, bag.machine), histograms


@dataclass(frozen=True)
class _StepByStep:
    """An emitter that needs no context, and so serves as its own stream."""

    projection: Singles
    """`[D + 1, channels]`"""
    weight: float
    """Below 1, because neither the columns nor the steps are independent, as an HMM assumes."""

    @property
    def look_ahead(self) -> int:
        return 0

    @property
    def channels(self) -> int:
        return int(self.projection.shape[1])

    def stream(self) -> Self:
        return self

    def advance(self, inputs: Singles, last: bool = False) -> tuple[Singles, Singles]:
        projected = affine(inputs, self.projection)
        return (self.weight * self._log_likelihoods(projected)).astype(np.float32), projected

    def _log_likelihoods(self, projected: Singles) -> Doubles:
        raise NotImplementedError


@dataclass(frozen=True)
class Mixtures(_StepByStep):
    """A Gaussian mixture for each state, over principal components."""

    emissions: "hmm_core.GaussianMixture"

    def _log_likelihoods(self, projected: Singles) -> Doubles:
        return self.emissions.log_likelihoods(projected)

    def to_arrays(self) -> Arrays:
        return {
            "projection": self.projection,
            "weight": np.array(self.weight),
            "weights": self.emissions.weights,
            "means": self.emissions.means,
            "variances": self.emissions.covariances,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, inputs: int, states: int) -> Self:
        projection = checked(arrays, "projection", np.float32, inputs + 1, None)
        weights = checked(arrays, "weights", np.float64, states, None)
        means, variances = (
            checked(arrays, name, np.float64, *weights.shape, projection.shape[1])
            for name in ("means", "variances")
        )
        weight = float(checked(arrays, "weight", np.float64))
        return cls(projection, weight, hmm_core.GaussianMixture(weights, means, variances))


@dataclass(frozen=True)
class Symbols(_StepByStep):
    """Discrete emissions over several streams of symbols, one for each part of the body."""

    quantizer: "hmm_core.Quantizer"
    emissions: "hmm_core.Discrete"

    def _log_likelihoods(self, projected: Singles) -> Doubles:
        return self.emissions.log_likelihoods(self.quantizer.encode(projected))

    def to_arrays(self) -> Arrays:
        return {
            "projection": self.projection,
            "weight": np.array(self.weight),
            "centres": self.quantizer.centres,
            "scales": self.quantizer.scales,
            "streams": self.quantizer.streams,
            "probabilities": self.emissions.probabilities,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, inputs: int, states: int) -> Self:
        projection = checked(arrays, "projection", np.float32, inputs + 1, None)
        quantizer = hmm_core.Quantizer(
            checked(arrays, "centres", np.float64, None, projection.shape[1]),
            checked(arrays, "scales", np.float64, None),
            checked(arrays, "streams", np.int64, None),
        )
        shape = quantizer.streams.max() + 1, states, len(quantizer.centres)
        emissions = hmm_core.Discrete(checked(arrays, "probabilities", np.float64, *shape))
        return cls(projection, float(checked(arrays, "weight", np.float64)), quantizer, emissions)


EMITTERS: dict[str, type[Ensemble | PoseBag | Mixtures | Symbols]] = {
    "hybrid": Ensemble,
    "bag-of-poses": PoseBag,
    "discrete": Symbols,
    "gaussian": Mixtures,
}
