"""Viterbi decoding of an endless stream.

The surviving paths form a tree, kept as back-pointers and a count of each node's children. A frame
is final once all of its living nodes agree.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmm_core.arrays import Floats, Integers, log_probabilities
from hmm_core.max_product import add_exactly, best_moves, first_best, observe
from hmm_core.simd import LANES, exp, inlined, kernel, load, store
from hmm_core.streams import (
    BEGINS,
    CURRENT,
    DECIDED,
    ERROR,
    FIRST,
    FORCED,
    HELD,
    IMPOSSIBLE,
    INVALID,
    SEEN,
    STATE,
    STREAM,
    TOTAL,
    OnlineDecoder,
)
from hmm_core.transitions import Index, Transitions, count_allowed, prepared, whole_numbers

# Rows of the constant table.
_START, _NOTHING_OBSERVED = range(2)
# Rows of a stream's scores.
_SCORES, _PREDICTED = range(2)
# Rows of a frame's nodes: the parent, the number of living children (1 for a living leaf), and for
# how many frames the path has had this label.
_PARENT, _CHILDREN, _HELD = range(3)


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
        successors = np.bincount(self._transitions.moves[0], minlength=n)
        if not successors.all():
            raise ValueError(
                f"state {successors.argmin()} has no allowed move, so a stream could not go on "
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


@inlined
def _release(nodes: Any, t: int, state: int, oldest: int) -> None:
    """Node `state` of frame `t` has died: so does each ancestor left without a child."""
    ring = len(nodes) - 1
    while t > oldest:
        state = nodes[t & ring, _PARENT, state]
        t -= 1
        nodes[t & ring, _CHILDREN, state] -= 1
        if nodes[t & ring, _CHILDREN, state]:
            break


@inlined
def _grow(nodes: Any, labels: Integers, scores: Floats, t: int, first: int, oldest: int) -> None:
    """Adds frame `t`'s leaves, whose parents are written already, and prunes the tree."""
    ring = len(nodes) - 1
    now, before = nodes[t & ring], nodes[(t - 1) & ring]
    for state in range(len(labels)):
        now[_CHILDREN, state] = alive = scores[state] > -np.inf
        now[_HELD, state] = 1
        if alive and t > first:
            parent = now[_PARENT, state]
            before[_CHILDREN, parent] += 1
            if labels[parent] == labels[state]:
                now[_HELD, state] = min(before[_HELD, parent] + 1, 2**32 - 1)
    if t > oldest:
        for state in range(len(labels)):
            if before[_CHILDREN, state]:
                before[_CHILDREN, state] -= 1
                if not before[_CHILDREN, state]:
                    _release(nodes, t - 1, state, oldest)


@inlined
def _agreed(node: Any, labels: Integers) -> int:
    """A living state of the frame if all living states share its label, else -1."""
    found = -1
    for state in range(len(labels)):
        if node[_CHILDREN, state]:
            if found >= 0 and labels[state] != labels[found]:
                return -1
            found = state
    return found


@inlined
def _keep_best_path(nodes: Any, labels: Integers, best: int, t: int, oldest: int) -> None:
    ring = len(nodes) - 1
    for frame in range(t, oldest - 1, -1):
        for state in range(len(labels)):
            nodes[frame & ring, _CHILDREN, state] = state == best
        best = nodes[frame & ring, _PARENT, best]


@inlined
def _force(nodes: Any, labels: Integers, scores: Floats, best: int, t: int, oldest: int) -> int:
    """Drops the paths that contradict the best one at frame `oldest`; returns its state there."""
    ring = len(nodes) - 1
    for frame in range(t, oldest, -1):
        best = nodes[frame & ring, _PARENT, best]
    for state in range(len(labels)):
        if labels[state] != labels[best]:
            nodes[oldest & ring, _CHILDREN, state] = 0
    for frame in range(oldest + 1, t + 1):
        now, before = nodes[frame & ring], nodes[(frame - 1) & ring]
        for state in range(len(labels)):
            now[_CHILDREN, state] *= before[_CHILDREN, now[_PARENT, state]] != 0
    for state in range(len(labels)):
        if not nodes[t & ring, _CHILDREN, state]:
            scores[state] = -np.inf
    return best


@inlined
def _share(shares: Floats, labels: Integers, label: int) -> float:
    part = whole = 0.0
    for state in range(len(labels)):
        whole += shares[state]
        part += shares[state] if labels[state] == label else 0.0
    return part / whole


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
            _keep_best_path(nodes, labels, best, t, oldest)
            counters[FIRST], counters[HELD] = t + 1, 0
        else:
            if t - oldest >= ring or count + window > len(confidence):
                return row, count
            if t == first:
                sums[stream, TOTAL] = sums[stream, ERROR] = 0.0
                for at in range(0, width, LANES):
                    store(predicted, at, load(table, _START * width + at))
            else:
                best_moves(n, weights, index, scores, predicted, nodes[t & ring, _PARENT], 0)
            top = observe(n, predicted, block, row * n, scores)
            if not top > -np.inf:
                counters[IMPOSSIBLE] += 1
                top = observe(n, predicted, table, _NOTHING_OBSERVED * width, scores)
            sums[stream, TOTAL], sums[stream, ERROR] = add_exactly(
                sums[stream, TOTAL], sums[stream, ERROR], top
            )
            for at in range(0, width, LANES):
                store(shares, (t & ring) * width + at, exp(load(scores, at)))
            _grow(nodes, labels, scores, t, first, oldest)
            best = first_best(n, scores)
            counters[SEEN], counters[CURRENT] = t + 1, labels[best]
            counters[HELD] = nodes[t & ring, _HELD, best]
        while oldest <= t:
            state = _agreed(nodes[oldest & ring], labels)
            if state < 0:
                if t - oldest < lag:
                    break
                state = _force(nodes, labels, scores, best, t, oldest)
                counters[FORCED] += 1
            decided[STATE, count], decided[STREAM, count] = labels[state], stream
            decided[BEGINS, count] = nodes[oldest & ring, _HELD, state] == 1
            confidence[count] = _share(shares[oldest & ring], labels, labels[state])
            count += 1
            oldest += 1
        counters[DECIDED] = oldest
    return len(block), count
