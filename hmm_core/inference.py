"""Sums over all paths. The arguments are those of `viterbi`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm_core.arrays import Floats, ImpossibleSequence, Integers, frames, shaped
from hmm_core.decoding import failure
from hmm_core.few_states import passes, small_matrix
from hmm_core.log_sum_product import LOG_FILTER, log_passes
from hmm_core.sum_product import COUNT, FILTER, SCORE, SMOOTH, scaled_passes
from hmm_core.transitions import Transitions, prepared

_UNWANTED = np.empty((0, 0))


class Posteriors(NamedTuple):
    probabilities: Floats
    """`[T, N]`; each row sums to 1."""
    log_likelihood: float


class Expectations(NamedTuple):
    probabilities: Floats
    log_likelihoods: Floats
    """One for each sequence."""
    moves: Floats
    """`[N, N]`: how often each move is expected to have been made."""


def sweep(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    log_end: ArrayLike | None,
    want: int,
    bounds: Integers | None = None,
    out: Floats | None = None,
) -> Expectations:
    """Sequence s is the frames from `bounds[s]` up to `bounds[s + 1]`."""
    matrix = small_matrix(log_transitions)
    n = (transitions := prepared(log_transitions)).n_states if matrix is None else len(matrix)
    ends = np.zeros((2, n))
    ends[0] = shaped("log_start", log_start, n)
    if log_end is not None:
        ends[1] = shaped("log_end", log_end, n)
    block = frames(log_likelihoods, n)
    if bounds is None:
        bounds = np.array([0, len(block)])
    if out is None:
        out = _UNWANTED if want == SCORE else np.empty(block.shape)
    moves = np.zeros((n, n)) if want == COUNT else _UNWANTED
    scores = np.empty(len(bounds) - 1)
    job = ends, block, bounds, want, out, scores, moves
    if want == LOG_FILTER or (matrix is None and len(transitions.index)):
        scores.fill(np.nan)
    elif not (scaled_passes(transitions.weights, *job) if matrix is None else passes(matrix, *job)):
        return Expectations(out, scores, moves)
    if matrix is not None:
        transitions = prepared(log_transitions)
    stopped = log_passes(*transitions.listed, *job)
    if stopped >= 0:
        raise failure(stopped, log_start=ends[0], log_end=ends[1], log_likelihoods=block)
    return Expectations(out, scores, moves)


def log_likelihood(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
) -> float:
    """Of the whole sequence, by the forward algorithm: minus infinity if it is impossible."""
    try:
        return sweep(log_start, log_transitions, log_likelihoods, log_end, SCORE)[1].item()
    except ImpossibleSequence:
        return -np.inf


def filtering(
    log_start: ArrayLike, log_transitions: ArrayLike | Transitions, log_likelihoods: ArrayLike
) -> Posteriors:
    """Each frame's state, given the frames up to it. Raises `ImpossibleSequence`."""
    probabilities, score, _ = sweep(log_start, log_transitions, log_likelihoods, None, FILTER)
    return Posteriors(probabilities, score.item())


def smoothing(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
) -> Posteriors:
    """Each frame's state, given all frames, by forward-backward. Raises `ImpossibleSequence`."""
    probabilities, score, _ = sweep(log_start, log_transitions, log_likelihoods, log_end, SMOOTH)
    return Posteriors(probabilities, score.item())
