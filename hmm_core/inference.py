"""Sums over all paths. The arguments are those of `viterbi`."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm_core import both_ways
from hmm_core.arrays import Floats, ImpossibleSequence, frames, log_probabilities, shaped
from hmm_core.decoding import failure
from hmm_core.few_states import passes, small_matrix
from hmm_core.log_sum_product import LOG_FILTER, log_passes
from hmm_core.simd import LANES
from hmm_core.sum_product import COUNT, FILTER, SCORE, SMOOTH, scaled_passes
from hmm_core.transitions import Transitions, prepared, square

_UNWANTED = np.empty((0, 0))


class Posteriors(NamedTuple):
    probabilities: Floats
    """`[T, N]`; each row sums to 1."""
    log_likelihood: float


class Expectations(NamedTuple):
    probabilities: Floats
    log_likelihood: float
    moves: Floats
    """`[N, N]`: how often each move is expected to have been made."""


def sweep(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    log_end: ArrayLike | None,
    want: int,
) -> Expectations:
    matrix = small_matrix(log_transitions)
    if matrix is not None:
        n = len(matrix)
    elif isinstance(log_transitions, Transitions):
        n = log_transitions.n_states
    else:
        n = len(log_transitions := square(log_transitions))
    ends = np.zeros((2, n))
    ends[0] = shaped("log_start", log_start, n)
    if log_end is not None:
        ends[1] = shaped("log_end", log_end, n)
    block, score = frames(log_likelihoods, n), np.empty(1)
    if not len(block):
        prepared(log_transitions)  # with no frames, no kernel would notice a bad entry
        for name, values in zip(("log_start", "log_end"), ends, strict=True):
            log_probabilities(name, values, n)
    out = _UNWANTED if want == SCORE else np.empty(block.shape)
    moves = np.zeros((n, n)) if want == COUNT else _UNWANTED
    if want == SMOOTH and n >= both_ways.FROM_STATES and len(block):
        total = _smooth_both_ways(log_transitions, ends, block, out)
        if math.isfinite(total):
            return Expectations(out, total, moves)
    bounds = np.array([0, len(block)])
    run_passes(matrix, log_transitions, (ends, block, bounds, want, out, score, moves))
    return Expectations(out, score.item(), moves)


def _smooth_both_ways(log_transitions: Any, ends: Floats, block: Floats, out: Floats) -> float:
    n = block.shape[1]
    if not isinstance(log_transitions, Transitions):
        return float(both_ways.smooth(log_transitions.ravel(), (n, 1), ends, block, out))
    if log_transitions.is_dense:
        return float(both_ways.smooth(log_transitions.weights, (LANES, n), ends, block, out))
    return math.nan


def run_passes(small: Floats | None, log_transitions: Any, job: tuple[Any, ...]) -> None:
    """By the fastest kernel that is exact. `small` is from `small_matrix`, and `job` holds the
    arguments of `scaled_passes` after its first, unchecked."""
    ends, block, _, want, _, scores, _ = job
    if small is not None and want != LOG_FILTER:
        if not passes(small, *job):
            return
        transitions = prepared(log_transitions)
    elif not (transitions := prepared(log_transitions)).is_dense or want == LOG_FILTER:
        scores.fill(np.nan)
    elif not scaled_passes(transitions.weights, *job):
        return
    stopped = log_passes(*transitions.listed, *job)
    if stopped >= 0:
        raise failure(stopped, log_start=ends[0], log_end=ends[1], log_likelihoods=block)


def log_likelihood(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
) -> float:
    """Of the whole sequence, by the forward algorithm: minus infinity if it is impossible."""
    try:
        return sweep(log_start, log_transitions, log_likelihoods, log_end, SCORE).log_likelihood
    except ImpossibleSequence:
        return -np.inf


def filtering(
    log_start: ArrayLike, log_transitions: ArrayLike | Transitions, log_likelihoods: ArrayLike
) -> Posteriors:
    """Each frame's state, given the frames up to it. Raises `ImpossibleSequence`."""
    return Posteriors._make(sweep(log_start, log_transitions, log_likelihoods, None, FILTER)[:2])


def smoothing(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
) -> Posteriors:
    """Each frame's state, given all frames, by forward-backward. Raises `ImpossibleSequence`."""
    return Posteriors._make(sweep(log_start, log_transitions, log_likelihoods, log_end, SMOOTH)[:2])
