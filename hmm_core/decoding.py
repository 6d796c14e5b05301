"""The most probable path through a whole sequence."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from hmm_core.arrays import (
    Floats,
    ImpossibleSequence,
    Integers,
    frames,
    not_log_probabilities,
    shaped,
)
from hmm_core.few_states import search, small_matrix
from hmm_core.max_product import (
    add_exactly,
    best_moves,
    copy_column,
    dense_moves,
    first_best,
    observe,
    origin_in,
    trace_back,
)
from hmm_core.simd import LANES, broadcast, inlined, load_first, padded, store
from hmm_core.transitions import Index, Transitions, aligned, prepared

# A dense model's scores are kept for this many frames, a power of two.
_HISTORY = 256
# So many of its columns are kept transposed, a power of two.
_COLUMNS = 64
# Rows of a frame's scores: before and after its own log-likelihoods are added.
_PREDICTED, _SCORES = range(2)
_NO_TILES = np.empty(0)


class Decoded(NamedTuple):
    path: Integers
    """The state of each frame."""
    log_probability: float
    """Of that path and the frames together."""


def viterbi(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
) -> Decoded:
    """The most probable path, given `[N]`, `[N, N]` (from, to) and `[T, N]` log-probabilities.

    `log_end`, `[N]`, weighs the last frame's state. Ties go to the lowest state, from the last
    frame backwards. Raises `ImpossibleSequence` if every path is forbidden.

    >>> half = np.log([0.5, 0.5])
    >>> viterbi(half, np.log([[0.9, 0.1], [0.1, 0.9]]), [[0, -3], [-1, 0], [0, -3]]).path
    array([0, 0, 0])
    """
    matrix = small_matrix(log_transitions)
    n = (transitions := prepared(log_transitions)).n_states if matrix is None else len(matrix)
    start = shaped("log_start", log_start, n)
    end = np.zeros(n) if log_end is None else shaped("log_end", log_end, n)
    scores = frames(log_likelihoods, n)
    path = np.empty(len(scores), np.int64)
    back = np.empty(scores.size + LANES, np.uint16)
    if matrix is None:
        weights, index = transitions.weights, transitions.index
        tiles = weights if n > 2 * LANES and transitions.is_dense else _NO_TILES
        score, reached = _viterbi(start, weights, index, tiles, scores, end, back, path)
    else:
        score, reached = search(start, matrix, scores, end, back, path)
    if not abs(score) < np.inf:
        prepared(log_transitions)  # names a bad entry
        raise failure(reached, log_start=start, log_end=end, log_likelihoods=scores)
    return Decoded(path, score)


def failure(frame: int, **inputs: Floats) -> ValueError:
    """Why a kernel stopped at `frame`."""
    for name, values in inputs.items():
        if not (values < np.inf).all():
            return not_log_probabilities(name, values)
    with np.errstate(over="ignore"):
        tops = np.concatenate([np.atleast_2d(values).max(axis=1) for values in inputs.values()])
        if tops.min() > -np.inf and abs(tops).sum() == np.inf:
            return ValueError(
                "the log-probabilities are too large to add up: scale them down, and use minus "
                "infinity for what is forbidden"
            )
    return ImpossibleSequence(frame)


@njit(cache=True, nogil=True, no_cfunc_wrapper=True)
def _viterbi(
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
    kept = min(_COLUMNS, width) if len(tiles) else 0
    room = np.full((4, width), -1), aligned(kept * width).reshape(kept, width)
    return _search(start, weights, index, tiles, frames, end, back, path, history, room)


@inlined
def _find_origins(
    n: int, tiles: Floats, history: Floats, span: Any, best: int, room: Any, back: Any
) -> None:
    """Writes the back-pointers of the path into `best`, or with -1 of those into every state, from
    the last frame of `span` down to its first. Paths soon merge, so that few are needed."""
    (first, last), (numbers, columns) = span, room
    states, met, origins, cached = numbers[0], numbers[1], numbers[2], numbers[3]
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
                slot = state & (_COLUMNS - 1)
                if cached[slot] != state:
                    cached[slot] = state
                    copy_column(n, tiles, state, columns[slot])
                origin = origin_in(n, columns[slot], before, broadcast(predicted, state))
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
