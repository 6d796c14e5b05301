"""Sums over all paths: the forward algorithm, filtering and smoothing.

See Rabiner, "A tutorial on hidden Markov models and selected applications in speech recognition",
Proceedings of the IEEE 77(2), 1989, section III-A.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import (
    Floats,
    ImpossibleSequence,
    Integers,
    failure,
    frames,
    log_probabilities,
    shaped,
    square,
)
from hmm_core._kernels.simd import LANES
from hmm_core._kernels.sum_product.few_states import few_state_passes
from hmm_core._kernels.sum_product.log_space import log_passes
from hmm_core._kernels.sum_product.scaled import scaled_passes
from hmm_core._kernels.sum_product.two_ended import FROM_STATES, UP_TO_FRAMES, smooth_from_both_ends
from hmm_core.transitions import Transitions, prepared

NOT_WANTED = np.empty((0, 0))


class Posteriors(NamedTuple):
    probabilities: Floats
    """`[T, N]`; each row sums to 1."""
    log_likelihood: float


def log_likelihood(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
) -> float:
    """Compute the log-probability of the frames, summed over all paths: the forward algorithm.

    `log_start` and `log_end` are `[N]`, `log_transitions` is `[N, N]` from row to column, and
    `log_likelihoods` is `[T, N]`. An impossible sequence gives minus infinity.

    >>> half, moves = np.log([0.5, 0.5]), np.log([[0.9, 0.1], [0.1, 0.9]])
    >>> print(np.exp(log_likelihood(half, moves, np.log([[1, 0.2], [1, 0.2]]))).round(3))
    0.488
    """
    model = checked_model(log_start, log_transitions, log_likelihoods, log_end)
    try:
        return forward_backward(*model).item()
    except ImpossibleSequence:
        return -np.inf


def filtering(
    log_start: ArrayLike, log_transitions: ArrayLike | Transitions, log_likelihoods: ArrayLike
) -> Posteriors:
    """Compute the probability of each frame's state given the frames up to it, `[T, N]`.

    The arguments are those of `log_likelihood`. Raises `ImpossibleSequence`.

    >>> half, moves = np.log([0.5, 0.5]), np.log([[0.9, 0.1], [0.1, 0.9]])
    >>> filtering(half, moves, np.log([[1, 1], [0.8, 0.2]])).probabilities
    array([[0.5, 0.5],
           [0.8, 0.2]])
    """
    transitions, ends, block = checked_model(log_start, log_transitions, log_likelihoods, None)
    out = np.empty(block.shape)
    return Posteriors(out, forward_backward(transitions, ends, block, out).item())


def smoothing(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
) -> Posteriors:
    """Compute the probability of each frame's state given all frames, `[T, N]`: forward-backward.

    The arguments are those of `log_likelihood`. Raises `ImpossibleSequence`.

    >>> half, moves = np.log([0.5, 0.5]), np.log([[0.9, 0.1], [0.1, 0.9]])
    >>> smoothing(half, moves, np.log([[1, 1], [0.8, 0.2]])).probabilities
    array([[0.74, 0.26],
           [0.8 , 0.2 ]])
    """
    transitions, ends, block = checked_model(log_start, log_transitions, log_likelihoods, log_end)
    out = np.empty(block.shape)
    length, n = block.shape
    if length and (n >= FROM_STATES or (n > LANES and length <= UP_TO_FRAMES)):
        score, exact = _from_both_ends(transitions, ends, block, out)
        if exact:
            return Posteriors(out, score)
    return Posteriors(out, forward_backward(transitions, ends, block, out, backward=True).item())


def checked_model(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    log_end: ArrayLike | None,
) -> tuple[Floats | Transitions, Floats, Floats]:
    """Check shapes, and return the first three arguments of `forward_backward`."""
    if isinstance(log_transitions, Transitions):
        n = log_transitions.n_states
    else:
        n = len(log_transitions := square(log_transitions))
    ends = np.zeros((2, n))
    ends[0] = shaped("log_start", log_start, n)
    if log_end is not None:
        ends[1] = shaped("log_end", log_end, n)
    block = frames(log_likelihoods, n)
    if not len(block):
        prepared(log_transitions)  # with no frames, no kernel would notice a bad entry
        for name, values in zip(("log_start", "log_end"), ends, strict=True):
            log_probabilities(name, values, n)
    return log_transitions, ends, block


def forward_backward(
    transitions: Floats | Transitions,
    ends: Floats,
    block: Floats,
    out: Floats = NOT_WANTED,
    *,
    backward: bool = False,
    counts: Floats = NOT_WANTED,
    bounds: Integers | None = None,
) -> Floats:
    """Run the fastest kernel that is exact, and return each sequence's log-likelihood.

    The arguments, unchecked, are explained in `_kernels.sum_product`. By default `block` is one
    sequence.
    """
    n, bounds = block.shape[1], np.array([0, len(block)]) if bounds is None else bounds
    scores, solved = np.empty(len(bounds) - 1), np.zeros(len(bounds) - 1, np.bool_)
    job = ends, block, bounds, backward, out, counts, scores, solved
    small = transitions.small if isinstance(transitions, Transitions) else transitions
    if n <= LANES and small is not None:
        if few_state_passes(small, *job):
            return scores
    else:
        transitions = prepared(transitions)
        if transitions.is_dense and scaled_passes(transitions.weights, *job):
            return scores
    if (frame := log_passes(*prepared(transitions).listed, *job)) is not None:
        raise failure(frame, log_start=ends[0], log_end=ends[1], log_likelihoods=block)
    return scores


def _from_both_ends(
    transitions: Floats | Transitions, ends: Floats, block: Floats, out: Floats
) -> tuple[float, bool]:
    n, result = block.shape[1], (0.0, False)
    if not isinstance(transitions, Transitions):
        result = smooth_from_both_ends(transitions.ravel(), (n, 1), ends, block, out)
    elif transitions.is_dense:
        result = smooth_from_both_ends(transitions.weights, (LANES, n), ends, block, out)
    return result
