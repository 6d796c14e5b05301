"""Learning from labels. A label of -1 marks a frame that has none."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Integers, checked_labels, frames, log, log_probabilities
from hmm_core.chain import Chain
from hmm_core.decoding import viterbi


class Counted(NamedTuple):
    log_start: Floats
    log_transitions: Floats


def _stays(sequences: Iterable[ArrayLike], count: int) -> Iterator[tuple[Integers, Integers]]:
    """The label and the length of each run, for each sequence."""
    for sequence in sequences:
        labels = checked_labels(sequence, count)
        begins = np.flatnonzero(np.diff(labels, prepend=-2))
        yield labels[begins], np.diff(begins, append=len(labels))


def stay_lengths(sequences: Iterable[ArrayLike], n_activities: int) -> list[Integers]:
    """Measure how many frames each stay lasted, for each activity. A sequence is `[T]` labels.

    >>> stay_lengths([[0, 0, 1, 0, 0, 0]], 2)
    [array([2, 3]), array([1])]
    """
    runs = [np.array(run) for run in _stays(sequences, n_activities)]
    labels, lengths = np.concatenate([np.zeros((2, 0), np.int64), *runs], axis=1)
    return [lengths[labels == activity] for activity in range(n_activities)]


def count_transitions(
    sequences: Iterable[ArrayLike],
    n_states: int,
    prior: float = 1.0,
    allowed: ArrayLike | None = None,
) -> Counted:
    """Estimate a start `[N]` and transitions `[N, N]` by counting in sequences of `[T]` labels.

    The start is each state's share of the frames. `prior` is added to every count. Moves that are
    not `allowed`, `[N, N]`, are forbidden even if the labels make them.

    >>> np.exp(count_transitions([[0, 0, 0, 0, 1]], 2).log_transitions).round(2)
    array([[0.67, 0.33],
           [0.5 , 0.5 ]])
    """
    if not 0 < prior < math.inf:
        raise ValueError(f"prior must be positive, so that no row can be empty, not {prior}")
    mask = np.ones((n_states, n_states), bool) if allowed is None else np.asarray(allowed, bool)
    if mask.shape != (n_states, n_states):
        raise ValueError(f"allowed must have shape {(n_states, n_states)}, not {mask.shape}")
    visits, moves = np.full(n_states, float(prior)), np.full(mask.shape, float(prior))
    for sequence in sequences:
        labels = checked_labels(sequence, n_states)
        known = labels >= 0
        visits += np.bincount(labels[known], minlength=n_states)
        both = known[:-1] & known[1:]
        np.add.at(moves, (labels[:-1][both], labels[1:][both]), 1.0)
    moves *= mask
    totals = moves.sum(axis=1, keepdims=True)
    return Counted(log(visits / visits.sum()), log(moves / np.where(totals, totals, 1.0)))


def count_grammar(
    sequences: Iterable[ArrayLike],
    n_activities: int,
    prior: float = 1.0,
    allowed: ArrayLike | None = None,
) -> Counted:
    """Estimate which of K activities follows which, by counting from stay to stay.

    As `count_transitions`, but the start is each activity's rate of occurrence, and by default
    none may follow itself.

    >>> np.exp(count_grammar([[0, 0, 1, 1, 0, 1]], 3).log_transitions[0])
    array([0.  , 0.75, 0.25])
    """
    if allowed is None:
        allowed = ~np.eye(n_activities, dtype=bool)
    stays = [labels for labels, _ in _stays(sequences, n_activities)]
    return count_transitions(stays, n_activities, prior, allowed)


def split_evenly(length: int, n_states: int) -> Integers:
    """Assign the states in order to equal parts of a segment, as a first alignment, `[length]`.

    >>> split_evenly(6, 3)
    array([0, 0, 1, 1, 2, 2])
    """
    return (2 * np.arange(length) + 1) * n_states // max(2 * length, 1)


def realign(chain: Chain, log_likelihoods: ArrayLike) -> Integers:
    """Find the best path through `chain`, start to end, for one segment: forced alignment.

    `log_likelihoods` is `[T, N]`. A segment with fewer frames than states is split evenly.

    >>> realign(Chain.ordered(2), [[0, -1], [-1, 0], [-1, 0], [0, -1]])
    array([0, 1, 1, 1])
    """
    scores = frames(log_likelihoods, chain.n_states)
    if len(scores) < chain.n_states:
        log_probabilities("log_likelihoods", scores, *scores.shape)
        return split_evenly(len(scores), chain.n_states)
    return viterbi(chain.log_start, chain.transitions, scores, log_end=chain.log_end).path
