"""Many streams under one model, stepped in one call."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Integers, frames, whole_numbers
from hmm_core._kernels.max_product import stream_state as columns
from hmm_core.streams import Decisions, OnlineDecoder


class PoolDecisions(NamedTuple):
    """Frames that have just become final, as in `Decisions`. Each stream's are in order."""

    streams: Integers
    states: Integers
    confidence: Floats
    begins: Integers


class DecoderPool:
    """Decodes `size` streams in one call, each with the model and the lag of `decoder`.

    Each stream decides exactly as a decoder of its own would, and `decoder` is left as it is. The
    properties are those of `OnlineDecoder`, with one entry a stream.

    >>> chain = Chain.dense(2)
    >>> pool = DecoderPool(OnlineViterbi(chain.log_start, chain.transitions, max_lag=0), size=2)
    >>> pool.update([[0, -5], [-5, 0]]).states
    array([0, 1])
    """

    def __init__(self, decoder: OnlineDecoder, size: int) -> None:
        if size < 1:
            raise ValueError(f"size must be 1 or more, not {size}")
        self._decoder, self._all = decoder.copy(), np.arange(size)
        self._decoder._open(size)

    def update(self, log_likelihoods: ArrayLike, streams: ArrayLike | None = None) -> PoolDecisions:
        """Gives row i of `[rows, N]` to stream `streams[i]`; by default, one row to each."""
        block, size = frames(log_likelihoods, self._decoder.n_states), len(self._all)
        if streams is None and len(block) != size:
            raise ValueError(f"give one row for each of the {size} streams, or name the streams")
        owners = (
            self._all if streams is None else whole_numbers("streams", streams, len(block), size)
        )
        decided, confidence = self._decoder._run(block, owners)
        return PoolDecisions(
            decided[columns.STREAM], decided[columns.STATE], confidence, decided[columns.BEGINS]
        )

    def flush(self, stream: int) -> Decisions:
        """Ends one stream's sequence, which frees it for another."""
        return self._decoder._flush(whole_numbers("stream", [stream], 1, len(self._all)).item())

    def _column(self, column: int) -> Integers:
        return self._decoder._counters[:, column].copy()

    @property
    def current(self) -> Integers:
        """-1 for a stream whose sequence has not begun."""
        return np.where(self.held, self._column(columns.CURRENT), -1)

    @property
    def held(self) -> Integers:
        return self._column(columns.HELD)

    @property
    def decided(self) -> Integers:
        return self._column(columns.DECIDED)

    @property
    def forced(self) -> Integers:
        return self._column(columns.FORCED)

    @property
    def contested(self) -> Integers:
        return self._column(columns.CONTESTED)

    @property
    def impossible(self) -> Integers:
        return self._column(columns.IMPOSSIBLE)
