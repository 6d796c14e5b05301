"""A chain together with its emissions, alone or joined with others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmm_core.archive import Arrays, group, nest, reading
from hmm_core.arrays import Floats, Integers, Seed
from hmm_core.chain import Chain
from hmm_core.decoding import Decoded, viterbi
from hmm_core.emissions.base import Emissions
from hmm_core.emissions.discrete import Discrete
from hmm_core.emissions.gaussian import Gaussian
from hmm_core.emissions.mixture import GaussianMixture
from hmm_core.inference import Posteriors, log_likelihood, smoothing
from hmm_core.sampling import sample_path

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Discrete, Gaussian, GaussianMixture)}


class Sample(NamedTuple):
    observations: NDArray[Any]
    states: Integers


@dataclass(frozen=True, eq=False)
class HMM:
    """Immutable: learning returns a new one. The methods take one sequence of observations."""

    chain: Chain
    emissions: Emissions

    def __post_init__(self) -> None:
        if self.chain.n_states != self.emissions.n_states:
            raise ValueError(
                f"the chain has {self.chain.n_states} states and the emissions "
                f"{self.emissions.n_states}"
            )

    def _given(self, observations: ArrayLike) -> tuple[Any, Any, Floats]:
        scores = self.emissions.log_likelihoods(observations)
        return self.chain.log_start, self.chain.transitions, scores

    def score(self, observations: ArrayLike) -> float:
        """The log-likelihood; minus infinity if the model cannot produce the sequence."""
        return log_likelihood(*self._given(observations), log_end=self.chain.log_end)

    def decode(self, observations: ArrayLike) -> Decoded:
        return viterbi(*self._given(observations), log_end=self.chain.log_end)

    def posteriors(self, observations: ArrayLike) -> Posteriors:
        return smoothing(*self._given(observations), log_end=self.chain.log_end)

    def sample(self, length: int, seed: Seed = None) -> Sample:
        chain, random = self.chain, np.random.default_rng(seed)
        path = sample_path(
            chain.log_start, chain.transitions, length, random, log_end=chain.log_end
        )
        return Sample(self.emissions.sample(path, random), path)

    def to_arrays(self) -> Arrays:
        """Plain arrays, for `numpy.savez`."""
        kind = np.array(type(self.emissions).__name__)
        return {"kind": kind} | nest("chain", self.chain) | nest("emissions", self.emissions)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Raises ValueError if the arrays are not what `to_arrays` made."""
        with reading("HMM"):
            kind = _KINDS[str(arrays["kind"])]
            chain = Chain(**group(arrays, "chain", Chain))
            return cls(chain, kind(**group(arrays, "emissions", kind)))


def classify(models: Sequence[HMM], observations: ArrayLike) -> Floats:
    """The sequence's log-likelihood under each model; the largest names its class."""
    return np.array([model.score(observations) for model in models])
