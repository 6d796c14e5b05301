"""What the online decoders share: their results, their bookkeeping and their interface."""

import copy
import math
import operator
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Integers, floats, frames, not_log_probabilities
from hmm_core._kernels.max_product.stream_state import (
    BEGINS,
    CONTESTED,
    CURRENT,
    DECIDED,
    ERROR,
    FORCED,
    HELD,
    IMPOSSIBLE,
    INVALID,
    NEXT_CHECK,
    SEEN,
    STATE,
    STREAM,
    TOTAL,
    UNLIMITED,
)

_NO_STREAMS = np.zeros(0, np.int64)
_FIRST_WINDOW = 64


class Decisions(NamedTuple):
    """Consecutive frames that have just become final."""

    first_frame: int
    """The number of the first, counting every frame that the stream has been given."""
    states: Integers
    """The state of each frame, or its label or activity if the decoder has those."""
    confidence: Floats
    """That state's share, from 0 to 1, of the scores of all best paths into the frame."""
    begins: Integers
    """1 where a new stay begins, else 0."""


class OnlineDecoder(ABC):
    """Decodes a stream frame by frame. However the frames are cut into calls, the decisions are
    the same. One thread at a time may use a decoder."""

    def __init__(self, n_states: int, max_lag: int | None) -> None:
        if max_lag is not None and operator.index(max_lag) < 0:
            raise ValueError(f"max_lag must be 0 or more frames, or None, not {max_lag}")
        self.n_states = n_states
        self._lag = UNLIMITED if max_lag is None else min(int(max_lag), UNLIMITED)
        self._open(1)

    @abstractmethod
    def _allocate(self, streams: int, window: int) -> tuple[list[Any], list[Any]]:
        """Arrays of `[streams, ...]`, and rings of `[streams, window, ...]` that are indexed by
        frame number modulo `window`, a power of two."""

    @abstractmethod
    def _advance(self, block: Floats, streams: Integers, finish: int) -> tuple[int, int]:
        """Takes rows until the rings or the output are full, then ends stream `finish` unless it
        is -1. Returns how many rows it took and how many decisions it wrote."""

    def _open(self, streams: int) -> None:
        self._counters = np.zeros((streams, NEXT_CHECK + 1), np.int64)
        self._sums = np.zeros((streams, 3))
        self._window = _FIRST_WINDOW
        self._state, self._rings = self._allocate(streams, self._window)
        self._make_output()

    def _make_output(self) -> None:
        size = 2 * self._window + 1024
        self._decided, self._confidence = np.empty((3, size), np.int64), np.empty(size)

    def _widen(self) -> None:
        # Repeating a ring keeps every frame where the wider modulus looks for it.
        self._rings = [np.concatenate([ring, ring], axis=1) for ring in self._rings]
        self._window *= 2
        self._make_output()

    def _run(self, block: Floats, streams: Integers, finish: int = -1) -> tuple[Integers, Floats]:
        decided, confidence = [], []
        # A block is refused whole, yet a long one should not be searched again for each piece.
        if len(block) > self._window and not block.max() < np.inf:
            raise not_log_probabilities("log_likelihoods", block)
        while True:
            piece = 4 * len(self._confidence)
            taken, count = self._advance(block[:piece], streams[:piece], finish)
            if taken == INVALID:
                raise not_log_probabilities("log_likelihoods", block)
            decided.append(self._decided[:, :count].copy())
            confidence.append(self._confidence[:count].copy())
            block, streams = block[taken:], streams[taken:]
            if not len(block):
                return np.concatenate(decided, axis=1), np.concatenate(confidence)
            if not taken:
                self._widen()

    def update(self, log_likelihoods: ArrayLike) -> Decisions:
        """Takes one frame, `[N]`, or several, `[T, N]`, and returns those that are now final.

        A frame that no surviving path can explain is passed over as if nothing had been observed,
        and counted in `impossible`. NaN is refused, and leaves the decoder as it was.
        """
        block, first = floats(log_likelihoods), self._counters.item(DECIDED)
        if block.shape == (self.n_states,):
            block = block[None]
        if block.shape == (1, self.n_states):
            taken, count = self._advance(block, _NO_STREAMS, -1)
            if taken == 1:
                decided, confidence = (
                    self._decided[:STREAM, :count].copy(),
                    self._confidence[:count],
                )
                return Decisions(first, decided[STATE], confidence.copy(), decided[BEGINS])
        decided, confidence = self._run(frames(block, self.n_states), _NO_STREAMS)
        return Decisions(first, decided[STATE], confidence, decided[BEGINS])

    def flush(self) -> Decisions:
        """Ends the sequence and returns its undecided frames. The next frame begins a new one."""
        return self._flush(0)

    def peek(self, log_likelihoods: ArrayLike = ()) -> Decisions:
        """What `update` and then `flush` would return together. The decoder stays as it is."""
        twin, first = self.copy(), self.decided
        decided, confidence = twin._run(frames(log_likelihoods, self.n_states), _NO_STREAMS)
        rest = twin.flush()
        return Decisions(
            first,
            np.append(decided[STATE], rest.states),
            np.append(confidence, rest.confidence),
            np.append(decided[BEGINS], rest.begins),
        )

    def copy(self) -> Self:
        """An independent decoder at the same point of the stream."""
        twin = copy.copy(self)
        twin._counters, twin._sums = self._counters.copy(), self._sums.copy()
        twin._state = [array.copy() for array in self._state]
        twin._rings = [array.copy() for array in self._rings]
        twin._make_output()
        return twin

    def _flush(self, stream: int) -> Decisions:
        first = self._counters.item(stream, DECIDED)
        decided, confidence = self._run(np.empty((0, self.n_states)), _NO_STREAMS, stream)
        return Decisions(first, decided[STATE], confidence, decided[BEGINS])

    @property
    def current(self) -> int | None:
        """The provisional state of the latest frame; None before a sequence's first."""
        return self._counters.item(CURRENT) if self.held else None

    @property
    def held(self) -> int:
        """For how many frames the best path has been in `current`."""
        return self._counters.item(HELD)

    @property
    def frames(self) -> int:
        """How many frames the decoder has been given."""
        return self._counters.item(SEEN)

    @property
    def decided(self) -> int:
        """How many of them are final."""
        return self._counters.item(DECIDED)

    @property
    def forced(self) -> int:
        """How many were decided by `max_lag` while a surviving path still disagreed."""
        return self._counters.item(FORCED)

    @property
    def contested(self) -> int:
        """How many of those dropped a path at least a hundredth as probable as the best. If many,
        a longer lag would change the result."""
        return self._counters.item(CONTESTED)

    @property
    def impossible(self) -> int:
        """How many were passed over because no surviving path could explain them."""
        return self._counters.item(IMPOSSIBLE)

    @property
    def log_probability(self) -> float:
        """Of the best path through the latest sequence."""
        total, error = self._sums.item(TOTAL), self._sums.item(ERROR)
        return total + error if math.isfinite(total) else total
