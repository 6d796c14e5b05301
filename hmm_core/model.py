"""A chain together with its emissions, alone or joined with others."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmm_core._common.archive import Arrays, group, nest, reading
from hmm_core._common.arrays import Floats, Integers, Seed, check_is_list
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
    """A hidden Markov model: a chain with its emissions. Learning returns a new one.

    The methods take one sequence of observations, with a row for each of its T frames.

    >>> model = HMM(Chain.dense(2, stay=0.9), Gaussian([[0], [5]], [[1], [1]]))
    >>> model.decode([0.2, -0.4, 5.1]).path
    array([0, 0, 1])
    """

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
        """Find the most probable path, `[T]`."""
        return viterbi(*self._given(observations), log_end=self.chain.log_end)

    def posteriors(self, observations: ArrayLike) -> Posteriors:
        """Compute each frame's state probabilities given all frames, `[T, N]`."""
        return smoothing(*self._given(observations), log_end=self.chain.log_end)

    def sample(self, length: int, seed: Seed = None) -> Sample:
        """Draw `length` frames, with the states that emitted them."""
        chain, random = self.chain, np.random.default_rng(seed)
        path = sample_path(
            chain.log_start, chain.transitions, length, random, log_end=chain.log_end
        )
        return Sample(self.emissions.sample(path, random), path)

    @property
    def n_parameters(self) -> int:
        """How many free parameters the chain and the emissions have."""
        return self.chain.n_parameters + self.emissions.n_parameters

    def bic(self, sequences: Iterable[ArrayLike]) -> float:
        """Compute the Bayesian information criterion on a list of sequences. Lower is better.

        Schwarz, "Estimating the dimension of a model", Annals of Statistics 6(2), 1978.
        """
        check_is_list(sequences)
        checked = [self.emissions.checked(sequence) for sequence in sequences]
        if not (frames := sum(map(len, checked))):
            raise ValueError("there are no frames to score")
        return float(self.n_parameters * np.log(frames) - 2 * sum(map(self.score, checked)))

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
    """Score one sequence under each of K models. The largest of the `[K]` names its class.

    >>> models = [HMM(Chain.dense(1), Gaussian([[mean]], [[1]])) for mean in (0, 9)]
    >>> int(classify(models, [8.5, 9.2]).argmax())
    1
    """
    return np.array([model.score(observations) for model in models])
