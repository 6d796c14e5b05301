"""Hidden Markov and semi-Markov models, in batch and on streams. See docs/hmm_core.md.

A module is imported when one of its names is first used, so a program pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hmm_core._common.arrays import ImpossibleSequence as ImpossibleSequence
    from hmm_core._common.arrays import log as log
    from hmm_core.chain import Chain as Chain
    from hmm_core.composite import Composite as Composite
    from hmm_core.counting import Counted as Counted
    from hmm_core.counting import count_grammar as count_grammar
    from hmm_core.counting import count_transitions as count_transitions
    from hmm_core.counting import realign as realign
    from hmm_core.counting import split_evenly as split_evenly
    from hmm_core.counting import stay_lengths as stay_lengths
    from hmm_core.decoding import Decoded as Decoded
    from hmm_core.decoding import viterbi as viterbi
    from hmm_core.durations import Durations as Durations
    from hmm_core.emissions.base import Emissions as Emissions
    from hmm_core.emissions.base import Priors as Priors
    from hmm_core.emissions.discrete import Discrete as Discrete
    from hmm_core.emissions.gaussian import Gaussian as Gaussian
    from hmm_core.emissions.mixture import GaussianMixture as GaussianMixture
    from hmm_core.emissions.quantizer import Quantizer as Quantizer
    from hmm_core.emissions.scores import posterior_scores as posterior_scores
    from hmm_core.inference import Posteriors as Posteriors
    from hmm_core.inference import filtering as filtering
    from hmm_core.inference import log_likelihood as log_likelihood
    from hmm_core.inference import smoothing as smoothing
    from hmm_core.learning import Fit as Fit
    from hmm_core.learning import FitError as FitError
    from hmm_core.learning import FitWarning as FitWarning
    from hmm_core.learning import baum_welch as baum_welch
    from hmm_core.learning import fit as fit
    from hmm_core.model import HMM as HMM
    from hmm_core.model import Sample as Sample
    from hmm_core.model import classify as classify
    from hmm_core.network import Network as Network
    from hmm_core.network import Segmentation as Segmentation
    from hmm_core.online import OnlineViterbi as OnlineViterbi
    from hmm_core.pool import DecoderPool as DecoderPool
    from hmm_core.pool import PoolDecisions as PoolDecisions
    from hmm_core.sampling import sample_path as sample_path
    from hmm_core.sampling import sample_posterior as sample_posterior
    from hmm_core.streams import Decisions as Decisions
    from hmm_core.streams import OnlineDecoder as OnlineDecoder
    from hmm_core.transitions import Transitions as Transitions

_EXPORTS = {
    "_common.arrays": ["ImpossibleSequence", "log"],
    "chain": ["Chain"],
    "composite": ["Composite"],
    "counting": [
        "Counted",
        "count_grammar",
        "count_transitions",
        "realign",
        "split_evenly",
        "stay_lengths",
    ],
    "decoding": ["Decoded", "viterbi"],
    "durations": ["Durations"],
    "emissions.base": ["Emissions", "Priors"],
    "emissions.discrete": ["Discrete"],
    "emissions.gaussian": ["Gaussian"],
    "emissions.mixture": ["GaussianMixture"],
    "emissions.quantizer": ["Quantizer"],
    "emissions.scores": ["posterior_scores"],
    "inference": ["Posteriors", "filtering", "log_likelihood", "smoothing"],
    "learning": ["Fit", "FitError", "FitWarning", "baum_welch", "fit"],
    "model": ["HMM", "Sample", "classify"],
    "network": ["Network", "Segmentation"],
    "online": ["OnlineViterbi"],
    "pool": ["DecoderPool", "PoolDecisions"],
    "sampling": ["sample_path", "sample_posterior"],
    "streams": ["Decisions", "OnlineDecoder"],
    "transitions": ["Transitions"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'hmm_core' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"hmm_core.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
