"""Viterbi decoding of an endless stream."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Integers, frames, log_probabilities, whole_numbers
from hmm_core._kernels.max_product.durations_step import BEST, CELLS, ROW, StayModel
from hmm_core._kernels.max_product.online import NOTHING_OBSERVED, START, advance, look_ahead
from hmm_core._kernels.max_product.online_durations import advance_with_durations
from hmm_core._kernels.simd import LANES
from hmm_core.streams import OnlineDecoder
from hmm_core.transitions import Transitions, prepared


class OnlineViterbi(OnlineDecoder):
    """Decodes what `viterbi` does, frame by frame.

    A frame is final when all surviving paths agree on it, which makes it the batch result, and at
    the latest `max_lag` frames after it arrived: the best path then decides, and the paths that
    contradict it are dropped. A shorter lag answers sooner and errs more. With None nothing is
    forced, and memory is bounded only if the paths do merge.

    `labels`, `[N]`, gives each state an integer, such as its activity. The decoder then decides and
    reports labels, and leaves open which of a label's states the path is in.

    With a `beam`, a path is dropped once its log-probability is that far below the best one's.
    The rest then agree sooner, at the risk of losing a path that would have recovered.

    >>> decoder = OnlineViterbi(np.log([0.5, 0.5]), np.log([[0.9, 0.1], [0.1, 0.9]]), max_lag=5)
    >>> decoder.update([[0, -9], [0, -9], [-9, 0]]).states
    array([0, 0])
    >>> decoder.current, decoder.flush().states
    (1, array([1]))
    """

    def __init__(
        self,
        log_start: ArrayLike,
        log_transitions: ArrayLike | Transitions,
        max_lag: int | None = None,
        *,
        labels: ArrayLike | None = None,
        beam: float = np.inf,
    ) -> None:
        if not beam > 0:
            raise ValueError(f"beam must be positive, not {beam}")
        self._beam = float(beam)
        self._transitions = prepared(log_transitions)
        n = self._transitions.n_states
        self._width = n + -n % LANES
        self._table = np.full((2, self._width), -np.inf)
        self._table[START, :n] = log_probabilities("log_start", log_start, n)
        self._table[NOTHING_OBSERVED] = 0.0
        self._labels = np.arange(n) if labels is None else whole_numbers("labels", labels, n, 2**31)
        if self._table[START].max() == -np.inf:
            raise ValueError("log_start forbids every state")
        if (state := self._transitions.dead_end()) is not None:
            raise ValueError(
                f"state {state} has no allowed move, so a stream could not go on "
                "from it: let it stay in itself"
            )
        super().__init__(n, max_lag)

    def best_scores(self, log_likelihoods: ArrayLike = ()) -> Floats:
        """Score the best path into each state, `[N]`, relative to the best of all.

        That is at the latest frame, or after `[T, N]` more, which leave the decoder as it is.
        """
        block, rows = frames(log_likelihoods, self.n_states), self._state[0][0].copy()
        if len(block):
            log_probabilities("log_likelihoods", block, *block.shape)
            moves, back = self._transitions, np.empty(self._width, np.uint32)
            look_ahead(block, moves.weights, moves.index, self._table, self.held > 0, rows, back)
        elif not self.held:
            rows[0] = self._table[START] - self._table[START].max()
        scores: Floats = rows[0, : self.n_states]
        return scores

    def _allocate(self, streams: int, window: int) -> tuple[list[Any], list[Any]]:
        nodes = np.zeros((streams, window, 3, self._width), np.uint32)
        shares = np.zeros((streams, window, self._width))
        return [np.full((streams, 2, self._width), -np.inf)], [nodes, shares]

    def _advance(self, block: Floats, streams: Integers, finish: int) -> tuple[int, int]:
        transitions, (nodes, shares) = self._transitions, self._rings
        result: tuple[int, int] = advance(
            block,
            streams,
            finish,
            self._lag,
            self._beam,
            transitions.weights,
            transitions.index,
            self._table,
            self._labels,
            self._counters,
            self._sums,
            self._state[0],
            nodes,
            shares,
            self._decided,
            self._confidence,
        )
        return result


class OnlineSemiMarkov(OnlineDecoder):
    """Decodes a stream under explicit durations. `Network.online` makes it."""

    def __init__(self, model: StayModel, grammar: Transitions, max_lag: int | None) -> None:
        self._model, self._grammar = tuple(model), grammar
        self._n_cells = int(model.places[ROW, -1] + model.places[CELLS, -1] + LANES)
        super().__init__(model.places.shape[1], max_lag)

    def _allocate(self, streams: int, window: int) -> tuple[list[Any], list[Any]]:
        width = self._grammar.n_states + -self._grammar.n_states % LANES
        state = [
            np.full((streams, 2, self._n_cells), -np.inf),
            np.zeros((streams, 2, BEST + 1, self.n_states)),
            np.zeros((streams, 2, width)),
            np.zeros((streams, 2, width), np.int64),
            np.zeros((streams, width), np.uint32),
        ]
        rings = [
            np.zeros((streams, window, 3, self._grammar.n_states), np.int64),
            np.zeros((streams, window, self.n_states)),
            np.zeros((streams, window, 2), np.int64),
        ]
        return state, rings

    def _advance(self, block: Floats, streams: Integers, finish: int) -> tuple[int, int]:
        result: tuple[int, int] = advance_with_durations(
            block,
            streams,
            finish,
            self._lag,
            self._model,
            self._grammar.weights,
            self._grammar.index,
            self._counters,
            self._sums,
            (*self._state, *self._rings),
            self._decided,
            self._confidence,
        )
        return result
