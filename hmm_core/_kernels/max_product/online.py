"""Viterbi over endless streams, with a bounded lag."""

from typing import Any

import numpy as np

from hmm_core._common.arrays import Floats, Integers
from hmm_core._kernels.frames import add_exactly, observe
from hmm_core._kernels.layout import Index, count_allowed
from hmm_core._kernels.max_product.step import best_moves, first_best
from hmm_core._kernels.max_product.stream_state import (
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
)
from hmm_core._kernels.max_product.survivors import (
    PARENT,
    RUN,
    agreed,
    force,
    grow,
    keep_best_path,
    share,
)
from hmm_core._kernels.simd import LANES, exp, kernel, load, splat, store, where_greater

# Rows of the constant table.
START, NOTHING_OBSERVED = range(2)
# Rows of a stream's scores: after and before the latest frame is added.
_SCORES, _PREDICTED = range(2)


@kernel
def advance(
    block: Floats,
    streams: Integers,
    finish: int,
    lag: int,
    beam: float,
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
                    store(predicted, at, load(table, START * width + at))
            else:
                best_moves(n, weights, index, scores, predicted, nodes[t & ring, PARENT], 0)
            top = observe(n, predicted, block, row * n, scores)
            if not top > -np.inf:
                counters[IMPOSSIBLE] += 1
                top = observe(n, predicted, table, NOTHING_OBSERVED * width, scores)
            sums[stream, TOTAL], sums[stream, ERROR] = add_exactly(
                sums[stream, TOTAL], sums[stream, ERROR], top
            )
            for at in range(0, width, LANES):
                score = where_greater(
                    splat(-beam), load(scores, at), splat(-np.inf), load(scores, at)
                )
                store(scores, at, score)
                store(shares, (t & ring) * width + at, exp(score))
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


@kernel
def look_ahead(
    block: Floats,
    weights: Floats,
    index: Index,
    table: Floats,
    begun: bool,
    rows: Floats,
    back: Any,
) -> None:
    """Moves a copy of a stream's `rows` on through `block`, deciding nothing."""
    n, scores, predicted = block.shape[1], rows[_SCORES], rows[_PREDICTED]
    for row in range(len(block)):
        if begun or row:
            best_moves(n, weights, index, scores, predicted, back, 0)
        else:
            for at in range(0, len(scores), LANES):
                store(predicted, at, load(table, START * len(scores) + at))
        if not observe(n, predicted, block, row * n, scores) > -np.inf:
            observe(n, predicted, table, NOTHING_OBSERVED * len(scores), scores)
