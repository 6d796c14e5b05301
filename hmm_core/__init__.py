"""Hidden Markov and semi-Markov models, in batch and on streams. See docs/hmm_core.md.

A module is imported when one of its names is first used, so a program pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hmm_core.arrays import ImpossibleSequence as ImpossibleSequence
    from hmm_core.chain import Chain as Chain
    from hmm_core.counting import Counted as Counted
    from hmm_core.counting import count_grammar as count_grammar
    from hmm_core.counting import count_transitions as count_transitions
    from hmm_core.counting import realign as realign
    from hmm_core.counting import split_evenly as split_evenly
    from hmm_core.counting import stay_lengths as stay_lengths
    from hmm_core.decoding import Decoded as Decoded
    from hmm_core.decoding import viterbi as viterbi
    from hmm_core.durations import Durations as Durations
    from hmm_core.network import Network as Network
    from hmm_core.network import Segmentation as Segmentation
    from hmm_core.online import OnlineViterbi as OnlineViterbi
    from hmm_core.pool import DecoderPool as DecoderPool
    from hmm_core.pool import PoolDecisions as PoolDecisions
    from hmm_core.streams import Decisions as Decisions
    from hmm_core.streams import OnlineDecoder as OnlineDecoder
    from hmm_core.transitions import Transitions as Transitions

_EXPORTS = {
    "arrays": ["ImpossibleSequence"],
    "chain": ["Chain"],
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
    "network": ["Network", "Segmentation"],
    "online": ["OnlineViterbi"],
    "pool": ["DecoderPool", "PoolDecisions"],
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
