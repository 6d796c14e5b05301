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
from hmm_core.max_product import add_exactly, best_moves, first_best, observe, trace_back
from hmm_core.simd import LANES, kernel, load_first, padded, store
from hmm_core.transitions import Index, Transitions, aligned, prepared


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
        score, reached = _viterbi(start, weights, index, scores, end, back, path)
    else:
        score, reached = search(start, matrix, scores, end, back, path)
    if not score > -np.inf:
        prepared(log_transitions)  # names a bad entry
        raise failure(reached, log_start=start, log_end=end, log_likelihoods=scores)
    return Decoded(path, score)


def failure(frame: int, **inputs: Floats) -> ValueError:
    """Why a kernel stopped at `frame`."""
    for name, values in inputs.items():
        if not (values < np.inf).all():
            return not_log_probabilities(name, values)
    return ImpossibleSequence(frame)


@njit(cache=True, nogil=True)
def _viterbi(
    start: Floats, weights: Floats, index: Index, frames: Floats, end: Floats, back: Any, path: Any
) -> Any:
    predicted, scores = aligned(padded(len(start))), aligned(padded(len(start)))
    return _search(start, weights, index, frames, end, back, path, predicted, scores)


@kernel
def _search(
    start: Floats,
    weights: Floats,
    index: Index,
    frames: Floats,
    end: Floats,
    back: Any,
    path: Integers,
    predicted: Floats,
    scores: Floats,
) -> tuple[float, int]:
    length, n = frames.shape
    for state in range(n):
        if not (start[state] < np.inf and end[state] < np.inf):
            return np.nan, 0
    if length == 0:
        return 0.0, 0
    for block in range(0, n, LANES):
        store(predicted, block, load_first(start, block, n - block, -np.inf))
    total = error = 0.0
    for t in range(length):
        if t:
            best_moves(n, weights, index, scores, predicted, back, t * n)
        top = observe(n, predicted, frames, t * n, scores)
        if not top > -np.inf:
            return top, t
        total, error = add_exactly(total, error, top)
    for state in range(n):
        scores[state] += end[state]
    state = first_best(n, scores)
    total += error + scores[state]
    trace_back(n, back, state, path)
    return total, length - 1
