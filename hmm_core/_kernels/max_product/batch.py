"""Viterbi over a whole sequence, for any number of states."""

from typing import Any

import numpy as np
from numba import njit

from hmm_core._common.arrays import Floats, Integers
from hmm_core._kernels.frames import add_exactly, observe
from hmm_core._kernels.layout import Index
from hmm_core._kernels.max_product.step import (
    best_moves,
    dense_moves,
    first_best,
    origin_of,
    trace_back,
)
from hmm_core._kernels.simd import LANES, aligned, broadcast, inlined, load_first, padded, store

# A dense model's scores are kept for this many frames, a power of two.
_HISTORY = 256
# Rows of a frame's scores: before and after its own log-likelihoods are added.
_PREDICTED, _SCORES = range(2)


@njit(cache=True, nogil=True, no_cfunc_wrapper=True)
def viterbi_kernel(
    start: Floats,
    weights: Floats,
    index: Index,
    tiles: Floats,
    frames: Floats,
    end: Floats,
    back: Any,
    path: Integers,
) -> Any:
    rows, width = min(_HISTORY, len(frames)) if len(tiles) else 1, padded(len(start))
    history = aligned(rows * 2 * width).reshape(rows, 2, width)
    room = np.full((3, width), -1)
    return _search(start, weights, index, tiles, frames, end, back, path, history, room)


@inlined
def _find_origins(
    n: int, tiles: Floats, history: Floats, span: Any, best: int, room: Any, back: Any
) -> None:
    """Writes the back-pointers of the path into `best`, or with -1 of those into every state, from
    the last frame of `span` down to its first. Paths soon merge, so that few are needed."""
    (first, last), states, met, origins = span, room[0], room[1], room[2]
    count = n if best < 0 else 1
    for which in range(count):
        states[which] = max(which, best)
    for t in range(last, first - 1, -1):
        predicted = history[t & (_HISTORY - 1), _PREDICTED]
        before = history[(t - 1) & (_HISTORY - 1), _SCORES]
        many, found = count * 4 > n, 0
        if many:
            dense_moves(n, tiles, before, predicted, origins, 0)
        for which in range(count):
            state = states[which] & 0xFFFF
            if many:
                origin = origins[state]
            else:
                origin = origin_of(n, tiles, state, before, broadcast(predicted, state))
            back[np.uint64(t * n + state)] = origin
            if met[np.uint64(origin)] != t:
                met[np.uint64(origin)], states[found] = t, origin
                found += 1
        count = found


@inlined
def _search(
    start: Floats,
    weights: Floats,
    index: Index,
    tiles: Floats,
    frames: Floats,
    end: Floats,
    back: Any,
    path: Integers,
    history: Floats,
    room: Any,
) -> tuple[float, int]:
    """With `tiles`, steps find scores alone, and origins are looked for when `history` is full."""
    (length, n), ring = frames.shape, _HISTORY - 1 if len(tiles) else 0
    for state in range(n):
        if not (start[state] < np.inf and end[state] < np.inf):
            return np.nan, 0
    if length == 0:
        return 0.0, 0
    for block in range(0, n, LANES):
        store(history[0, _PREDICTED], block, load_first(start, block, n - block, -np.inf))
    total = error = 0.0
    best, untraced = -1, 1
    for t in range(length):
        predicted, scores = history[t & ring, _PREDICTED], history[t & ring, _SCORES]
        if t and ring:
            dense_moves(n, tiles, history[(t - 1) & ring, _SCORES], predicted, None, 0)
        elif t:
            best_moves(n, weights, index, scores, predicted, back, t * n)
        top = observe(n, predicted, frames, t * n, scores)
        if not top > -np.inf:
            return top, t
        total, error = add_exactly(total, error, top)
        if t == length - 1:
            for state in range(n):
                scores[state] += end[state]
            best = first_best(n, scores)
            total += error + scores[best]
        if ring and (t == length - 1 or t - untraced == ring - 1):
            _find_origins(n, tiles, history, (untraced, t), best, room, back)
            untraced = t + 1
    trace_back(n, back, best, path)
    return total, length - 1
