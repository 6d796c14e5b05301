"""A two-level factored HMM: a goal above, and a manipulation and an object state below."""

from hmm_core.factored.decoding import FactoredPath, OnlineFactoredViterbi, factored_viterbi
from hmm_core.factored.filtering import FactoredFilter
from hmm_core.factored.learning import FactoredFit, LabelledSequence, fit_factored
from hmm_core.factored.model import FactoredHMM

__all__ = [
    "FactoredFilter",
    "FactoredFit",
    "FactoredHMM",
    "FactoredPath",
    "LabelledSequence",
    "OnlineFactoredViterbi",
    "factored_viterbi",
    "fit_factored",
]
