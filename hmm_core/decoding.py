"""The most probable path through a whole sequence."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Integers, failure, frames, shaped
from hmm_core._kernels.max_product.batch import viterbi_kernel
from hmm_core._kernels.max_product.few_states import viterbi_few_states
from hmm_core._kernels.simd import LANES
from hmm_core.transitions import Transitions, prepared, small_matrix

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
    """Find the most probable state of each frame, taken as one path: the Viterbi algorithm.

    `log_start` is `[N]`, `log_transitions` is `[N, N]` from row to column, and `log_likelihoods`
    is `[T, N]`. `log_end`, `[N]`, weighs the last frame's state. Ties go to the lowest state, from
    the last frame backwards. Raises `ImpossibleSequence` if every path is forbidden.

    Viterbi, "Error bounds for convolutional codes and an asymptotically optimum decoding
    algorithm", IEEE Transactions on Information Theory 13(2), 1967.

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
        score, reached = viterbi_kernel(start, weights, index, tiles, scores, end, back, path)
    else:
        score, reached = viterbi_few_states(start, matrix, scores, end, back, path)
    if not abs(score) < np.inf:
        prepared(log_transitions)  # names a bad entry
        raise failure(reached, log_start=start, log_end=end, log_likelihoods=scores)
    return Decoded(path, score)
