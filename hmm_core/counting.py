"""Learning from labels. A label of -1 marks a frame that has none."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmm_core.arrays import Floats, Integers, frames, log, log_probabilities
from hmm_core.chain import Chain
from hmm_core.decoding import viterbi


class Counted(NamedTuple):
    log_start: Floats
    log_transitions: Floats


def checked_labels(labels: ArrayLike, count: int) -> Integers:
    array = np.asarray(labels)
    if array.ndim != 1:
        raise ValueError("each sequence of labels must have one axis; give a list of sequences")
    if array.size and (array.dtype.kind not in "iu" or array.min() < -1 or array.max() >= count):
        raise ValueError(f"labels must be integers from 0 to {count - 1}, or -1 for none")
    return array.astype(np.int64)


def _stays(sequences: Iterable[ArrayLike], count: int) -> Iterator[tuple[Integers, Integers]]:
    """The label and the length of each run, for each sequence."""
    for sequence in sequences:
        labels = checked_labels(sequence, count)
        begins = np.flatnonzero(np.diff(labels, prepend=-2))
        yield labels[begins], np.diff(begins, append=len(labels))


def stay_lengths(sequences: Iterable[ArrayLike], n_activities: int) -> list[Integers]:
    """For each activity, how many frames each of its stays lasted."""
    runs = [np.array(run) for run in _stays(sequences, n_activities)]
    labels, lengths = np.concatenate([np.zeros((2, 0), np.int64), *runs], axis=1)
    return [lengths[labels == activity] for activity in range(n_activities)]


def count_transitions(
    sequences: Iterable[ArrayLike],
    n_states: int,
    prior: float = 1.0,
    allowed: ArrayLike | None = None,
) -> Counted:
    """Start probabilities from each state's share of the frames, and transitions from frame to
    frame. `prior` is added to every count. Moves not `allowed`, `[N, N]`, are forbidden even if
    the labels make them."""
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
    """As `count_transitions`, but from stay to stay: start probabilities are the activities' rates
    of occurrence, and by default none may follow itself."""
    if allowed is None:
        allowed = ~np.eye(n_activities, dtype=bool)
    stays = [labels for labels, _ in _stays(sequences, n_activities)]
    return count_transitions(stays, n_activities, prior, allowed)


def split_evenly(length: int, n_states: int) -> Integers:
    """A first alignment: the states in order, over equal parts of a segment."""
    return (2 * np.arange(length) + 1) * n_states // max(2 * length, 1)


def realign(chain: Chain, log_likelihoods: ArrayLike) -> Integers:
    """The best way through `chain`, from its start to its end, for one labelled segment. A segment
    with fewer frames than the chain has states is split evenly."""
    scores = frames(log_likelihoods, chain.n_states)
    if len(scores) < chain.n_states:
        log_probabilities("log_likelihoods", scores, *scores.shape)
        return split_evenly(len(scores), chain.n_states)
    return viterbi(chain.log_start, chain.transitions, scores, log_end=chain.log_end).path
