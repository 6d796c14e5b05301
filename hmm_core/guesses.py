"""First guesses at each frame's state, from which Baum-Welch starts."""

import numpy as np

from hmm_core.arrays import Floats, Integers
from hmm_core.counting import split_evenly
from hmm_core.emissions.base import moments
from hmm_core.emissions.clusters import cluster


def in_order(bounds: Integers, n: int, random: np.random.Generator | None) -> Integers:
    """Each sequence's states in order: in equal parts, or in the same random parts for all."""
    if random is None:
        return np.concatenate([split_evenly(length, n) for length in np.diff(bounds)])
    cuts = np.cumsum(random.dirichlet(np.full(n, 4.0)))[:-1]
    progress = np.concatenate([(np.arange(length) + 0.5) / length for length in np.diff(bounds)])
    return np.searchsorted(cuts, progress)


def by_symbol(codes: Integers, n: int, random: np.random.Generator) -> Integers:
    """Each symbol of one stream leans towards a state, so that the states start apart."""
    _, symbols = np.unique(codes[:, random.integers(codes.shape[1])], return_inverse=True)
    leaning = (random.permutation(symbols.max() + 1) % n)[symbols]
    return np.where(random.random(len(codes)) < 0.7, leaning, random.integers(n, size=len(codes)))


def by_cluster(x: Floats, n: int, each: int, random: np.random.Generator) -> Integers:
    """Gives a state `each` clusters that tend to follow one another. The components of a mixture
    are neighbours in time, and need not be in space."""
    count = n * each
    labels = cluster(x, count, random, moments(x)[1])
    follows = np.bincount(labels[:-1] * count + labels[1:], minlength=count**2).reshape(count, -1)
    sizes = np.bincount(labels, minlength=count) + 1.0
    affinity = (follows + follows.T) / np.outer(sizes, sizes)
    np.fill_diagonal(affinity, 0.0)
    states = np.full(count, -1)
    for state in range(n):
        free = np.flatnonzero(states < 0)
        states[free[affinity[np.ix_(free, free)].max(axis=1).argmax()]] = state
        for _ in range(each - 1):
            pull = affinity[states == state].sum(axis=0)
            states[np.where(states < 0, pull, -1.0).argmax()] = state
    return states[labels]
