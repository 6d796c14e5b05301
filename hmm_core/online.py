"""Viterbi decoding of an endless stream."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmm_core.arrays import Floats, Integers, log_probabilities
from hmm_core.max_product import add_exactly, best_moves, first_best, observe
from hmm_core.simd import LANES, exp, kernel, load, store
from hmm_core.streams import (
    BEGINS,
    CONTESTED,
    CURRENT,
    DECIDED,
    ERROR,
    FIRST,
    FORCED,
    HELD,
    IMPOSSIBLE,
    INVALID,
    LOG_RIVAL,
    SEEN,
    STATE,
    STREAM,
    TOTAL,
    OnlineDecoder,
)
from hmm_core.survivors import PARENT, RUN, agreed, force, grow, keep_best_path, share
from hmm_core.transitions import Index, Transitions, count_allowed, prepared, whole_numbers

# Rows of the constant table.
_START, _NOTHING_OBSERVED = range(2)
# Rows of a stream's scores: after and before the latest frame is added.
_SCORES, _PREDICTED = range(2)


class OnlineViterbi(OnlineDecoder):
    """Decodes what `viterbi` does, frame by frame.

    A frame is final when all surviving paths agree on it, which makes it the batch result, and at
    the latest `max_lag` frames after it arrived: the best path then decides, and the paths that
    contradict it are dropped. A shorter lag answers sooner and errs more. With None nothing is
    forced, and memory is bounded only if the paths do merge.

    `labels`, `[N]`, gives each state an integer, such as its activity. The decoder then decides and
    reports labels, and leaves open which of a label's states the path is in.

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
    ) -> None:
        self._transitions = prepared(log_transitions)
        n = self._transitions.n_states
        self._width = n + -n % LANES
        self._table = np.full((2, self._width), -np.inf)
        self._table[_START, :n] = log_probabilities("log_start", log_start, n)
        self._table[_NOTHING_OBSERVED] = 0.0
        self._labels = np.arange(n) if labels is None else whole_numbers("labels", labels, n, 2**31)
        if self._table[_START].max() == -np.inf:
            raise ValueError("log_start forbids every state")
        if (state := self._transitions.dead_end()) is not None:
            raise ValueError(
                f"state {state} has no allowed move, so a stream could not go on "
                "from it: let it stay in itself"
            )
        super().__init__(n, max_lag)

    def _allocate(self, streams: int, window: int) -> tuple[list[Any], list[Any]]:
        nodes = np.zeros((streams, window, 3, self._width), np.uint32)
        shares = np.zeros((streams, window, self._width))
        return [np.full((streams, 2, self._width), -np.inf)], [nodes, shares]

    def _advance(self, block: Floats, streams: Integers, finish: int) -> tuple[int, int]:
        transitions, (nodes, shares) = self._transitions, self._rings
        result: tuple[int, int] = _advance(
            block,
            streams,
            finish,
            self._lag,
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


@kernel
def _advance(
    block: Floats,
    streams: Integers,
    finish: int,
    lag: int,
    weights: Floats,
    index: Index,
    table: Floats,
    labels: Integers,
    all_counters: Integers,
    sums: Floats,
    all_scores: Floats,
    all_nodes: Any,
    all_shares: Floats,
    decided: Integers,
    confidence: Floats,
) -> tuple[int, int]:
    if count_allowed(block) < 0:
        return INVALID, 0
    n, window, width = len(labels), all_shares.shape[1], all_shares.shape[2]
    ring, count = window - 1, 0
    for row in range(len(block) + (finish >= 0)):
        ending = row == len(block)
        stream = finish if ending else streams[row] if len(streams) else 0
        counters, nodes, shares = all_counters[stream], all_nodes[stream], all_shares[stream]
        scores, predicted = all_scores[stream, _SCORES], all_scores[stream, _PREDICTED]
        t, first, oldest = counters[SEEN], counters[FIRST], counters[DECIDED]
        if ending:
            t -= 1
            best = first_best(n, scores)
            keep_best_path(nodes, labels, best, t, oldest)
            counters[FIRST], counters[HELD] = t + 1, 0
        else:
            if t - oldest >= ring or count + window > len(confidence):
                return row, count
            if t == first:
                sums[stream, TOTAL] = sums[stream, ERROR] = 0.0
                for at in range(0, width, LANES):
                    store(predicted, at, load(table, _START * width + at))
            else:
                best_moves(n, weights, index, scores, predicted, nodes[t & ring, PARENT], 0)
            top = observe(n, predicted, block, row * n, scores)
            if not top > -np.inf:
                counters[IMPOSSIBLE] += 1
                top = observe(n, predicted, table, _NOTHING_OBSERVED * width, scores)
            sums[stream, TOTAL], sums[stream, ERROR] = add_exactly(
                sums[stream, TOTAL], sums[stream, ERROR], top
            )
            for at in range(0, width, LANES):
                store(shares, (t & ring) * width + at, exp(load(scores, at)))
            grow(nodes, labels, scores, t, first, oldest)
            best = first_best(n, scores)
            counters[SEEN], counters[CURRENT] = t + 1, labels[best]
            counters[HELD] = nodes[t & ring, RUN, best]
        while oldest <= t:
            state = agreed(nodes[oldest & ring], labels)
            if state < 0:
                if t - oldest < lag:
                    break
                state = force(nodes, labels, scores, best, t, oldest)
                dropped = 0.0
                for other in range(n):
                    dropped = max(dropped, shares[t & ring, other] * (scores[other] == -np.inf))
                counters[FORCED] += 1
                counters[CONTESTED] += dropped > np.exp(LOG_RIVAL)
            decided[STATE, count], decided[STREAM, count] = labels[state], stream
            decided[BEGINS, count] = nodes[oldest & ring, RUN, state] == 1
            confidence[count] = share(shares[oldest & ring], labels, labels[state])
            count += 1
            oldest += 1
        counters[DECIDED] = oldest
    return len(block), count
