"""Mixes the step network's view of the activity into the activity network's scores.

The two learn from different contexts and err at different moments.
"""

import numpy as np

from capture.skeleton.features import Features
from service.recognition.arrays import Doubles, Singles
from service.recognition.goals.alignment import Standard
from service.recognition.network import NetworkStream

_FIRST_WEIGHT, _SECOND_WEIGHT = 0.7, 0.3


class SecondOpinion:
    """Serves one unbroken run of steps."""

    def __init__(self, standard: Standard) -> None:
        self._inputs, self._stream = standard.inputs, NetworkStream(standard.network)
        self._logits: Singles = np.empty((0, standard.network.head.shape[1]), np.float32)
        self._blank = np.empty(0, np.bool_)

    def see(self, features: Features) -> None:
        self._logits = np.vstack([self._logits, self._stream.advance(self._inputs(features))[0]])
        self._blank = np.append(self._blank, self._inputs.blank(features))

    def mixed(self, scores: Doubles) -> Doubles:
        """For the oldest steps. The best activity stands to `unknown` as the best did before."""
        logits, (count, states) = self._logits, scores.shape
        if count > len(logits):
            nothing = np.empty((0, self._inputs.width), np.float32)
            logits = np.vstack([logits, self._stream.advance(nothing, last=True)[0]])
        first, second = scores[:, :-1], logits[:count, : states - 1] * ~self._blank[:count, None]
        both = _FIRST_WEIGHT * first + _SECOND_WEIGHT * second
        both += first.max(axis=1, keepdims=True) - both.max(axis=1, keepdims=True)
        return np.hstack([both, scores[:, -1:]])

    def forget(self, count: int) -> None:
        self._logits, self._blank = self._logits[count:], self._blank[count:]
