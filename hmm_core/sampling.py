"""Random paths."""

import numpy as np
from numpy.typing import ArrayLike

from hmm_core.arrays import Floats, Integers, Seed
from hmm_core.inference import sweep
from hmm_core.log_sum_product import LOG_FILTER
from hmm_core.simd import kernel
from hmm_core.transitions import Index, Transitions, prepared


def sample_posterior(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    seed: Seed = None,
    *,
    log_end: ArrayLike | None = None,
) -> Integers:
    """A path, drawn with its probability given the frames. The arguments are as for `viterbi`."""
    transitions, random = prepared(log_transitions), np.random.default_rng(seed)
    filtered = sweep(log_start, transitions, log_likelihoods, log_end, LOG_FILTER).probabilities
    path = np.empty(len(filtered), np.int64)
    if len(path):
        last = np.exp(filtered[-1])
        path[-1] = random.choice(len(last), p=last / last.sum())
        _draw_backwards(*transitions.listed, filtered, random.random(len(path)), path)
    return path


def sample_path(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    length: int,
    seed: Seed = None,
    *,
    log_end: ArrayLike | None = None,
) -> Integers:
    """A path of `length` frames. With `log_end`, one drawn given that it ends then."""
    transitions = prepared(log_transitions)
    unobserved = np.zeros((length, transitions.n_states))
    return sample_posterior(log_start, transitions, unobserved, seed, log_end=log_end)


@kernel
def _draw_backwards(
    weights: Floats, index: Index, filtered: Floats, uniform: Floats, path: Integers
) -> None:
    sources = index[filtered.shape[1] + 1 :]
    for t in range(len(path) - 2, -1, -1):
        begin, end = index[path[t + 1]], index[path[t + 1] + 1]
        top, mass = -np.inf, 0.0
        for move in range(begin, end):
            top = max(top, filtered[t, sources[move]] + weights[move])
        for move in range(begin, end):
            mass += np.exp(filtered[t, sources[move]] + weights[move] - top)
        mass *= uniform[t]
        for move in range(begin, end):
            share = np.exp(filtered[t, sources[move]] + weights[move] - top)
            if share > 0 and mass >= 0:
                path[t] = sources[move]
            mass -= share
