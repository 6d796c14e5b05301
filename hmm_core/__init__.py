"""Hidden Markov and semi-Markov models, in batch and on streams. See docs/hmm_core.md.

A module is imported when one of its names is first used, so a program pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hmm_core.arrays import ImpossibleSequence as ImpossibleSequence
    from hmm_core.decoding import Decoded as Decoded
    from hmm_core.decoding import viterbi as viterbi
    from hmm_core.online import OnlineViterbi as OnlineViterbi
    from hmm_core.streams import Decisions as Decisions
    from hmm_core.streams import OnlineDecoder as OnlineDecoder
    from hmm_core.transitions import Transitions as Transitions

_EXPORTS = {
    "arrays": ["ImpossibleSequence"],
    "decoding": ["Decoded", "viterbi"],
    "online": ["OnlineViterbi"],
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
