"""One HMM for each activity, joined for continuous decoding."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats
from hmm_core.chain import Chain
from hmm_core.durations import Durations
from hmm_core.model import HMM
from hmm_core.network import Network, Segmentation


class Composite:
    """Joins one HMM for each of K activities into a `Network`, to decode continuous observations.

    `log_start` is `[K]` and `log_grammar` `[K, K]`.

    Without `durations`, each chain needs a probability of leaving, as `Chain.left_right` has. With
    them, such a chain gives only the order of its states, so that no length is counted twice.

    >>> models = [HMM(Chain.left_right(1), Gaussian([[mean]], [[1]])) for mean in (0, 9)]
    >>> Composite(models, log([0.5, 0.5]), log([[0, 1], [1, 0]])).decode([0, 1, 9, 8]).path
    array([0, 0, 1, 1])
    """

    def __init__(
        self,
        models: Sequence[HMM],
        log_start: ArrayLike,
        log_grammar: ArrayLike,
        durations: Sequence[Durations] | None = None,
    ) -> None:
        self.models, chains = tuple(models), [model.chain for model in models]
        if durations is not None:
            chains = [_order_only(chain) if chain.leaves else chain for chain in chains]
        elif not all(chain.leaves for chain in chains):
            raise ValueError(
                "a chain has no probability of leaving: use Chain.left_right, or give durations"
            )
        self.network = Network(chains, log_start, log_grammar, durations)

    def log_likelihoods(self, observations: ArrayLike) -> Floats:
        """What `network.viterbi` and the decoders from `network.online` take."""
        return np.hstack([model.emissions.log_likelihoods(observations) for model in self.models])

    def decode(self, observations: ArrayLike) -> Segmentation:
        return self.network.viterbi(self.log_likelihoods(observations))


def _order_only(chain: Chain) -> Chain:
    moves, end = (np.where(p > -np.inf, 0.0, p) for p in (chain.log_transitions, chain.log_end))
    return Chain(chain.log_start, moves, end)
