"""Random paths."""

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Integers, Seed, failure
from hmm_core._kernels.sum_product.log_space import draw_backwards, log_filter
from hmm_core.inference import checked_model
from hmm_core.transitions import Transitions, prepared


def sample_posterior(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    log_likelihoods: ArrayLike,
    seed: Seed = None,
    *,
    log_end: ArrayLike | None = None,
) -> Integers:
    """Draw a path, `[T]`, with its probability given the frames.

    It filters forwards and samples backwards. The arguments are those of `viterbi`.

    >>> half, moves = np.log([0.5, 0.5]), np.log([[0.9, 0.1], [0.1, 0.9]])
    >>> sample_posterior(half, moves, [[0, -50], [-50, 0]], seed=0)
    array([0, 1])
    """
    transitions, random = prepared(log_transitions), np.random.default_rng(seed)
    _, ends, block = checked_model(log_start, transitions, log_likelihoods, log_end)
    filtered, path = np.empty(block.shape), np.empty(len(block), np.int64)
    if len(path):
        if (frame := log_filter(*transitions.listed, ends, block, filtered)) is not None:
            raise failure(frame, log_start=ends[0], log_end=ends[1], log_likelihoods=block)
        last = np.exp(filtered[-1])
        path[-1] = random.choice(len(last), p=last / last.sum())
        draw_backwards(*transitions.listed, filtered, random.random(len(path)), path)
    return path


def sample_path(
    log_start: ArrayLike,
    log_transitions: ArrayLike | Transitions,
    length: int,
    seed: Seed = None,
    *,
    log_end: ArrayLike | None = None,
) -> Integers:
    """Draw a path of `length` frames from the chain alone. With `log_end`, one that ends then.

    `log_start` and `log_end` are `[N]`, and `log_transitions` is `[N, N]`.

    >>> sample_path(log([1, 0]), log([[0, 1], [1, 0]]), 4)
    array([0, 1, 0, 1])
    """
    transitions = prepared(log_transitions)
    unobserved = np.zeros((length, transitions.n_states))
    return sample_posterior(log_start, transitions, unobserved, seed, log_end=log_end)
