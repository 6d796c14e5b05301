"""Learning a factored model from labelled goals and manipulations, and any labelled object states.

Given the two labelled chains, the object states form an HMM of their own whose transitions change
from frame to frame. EM runs on that. With every state labelled, it is plain counting.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Integers, floats, log, log_probabilities, whole_numbers
from hmm_core.factored.model import FactoredHMM

_VARIANCE_FLOOR = 0.05
"""As a share of each feature's variance over all frames."""
_OBJECT_STAYS = 0.9
_TOLERANCE = 1e-4
"""Of the objective, for each frame."""


class LabelledSequence(NamedTuple):
    goals: ArrayLike
    """`[T]`"""
    manipulations: ArrayLike
    """`[T]`"""
    objects: ArrayLike
    """`[T]`, with -1 where the state is not labelled."""
    object_features: ArrayLike
    """`[T, D]`, with NaN where missing. Each state emits them as a diagonal Gaussian."""


class FactoredFit(NamedTuple):
    model: FactoredHMM
    means: Floats
    """`[O, D]`"""
    variances: Floats
    """`[O, D]`"""
    object_probabilities: list[Floats]
    """`[T, O]` for each sequence."""
    objective: list[float]
    """The log-posterior after each iteration, up to a constant. It never falls."""


class _Frames(NamedTuple):
    """All the sequences, end to end."""

    goals: Integers
    manipulations: Integers
    objects: Integers
    features: Floats
    """Standardised, and zero where missing."""
    known: Floats
    first: Integers
    later: Integers
    """The frames that have one before them in their sequence."""


def fit_factored(
    sequences: Sequence[LabelledSequence],
    shape: tuple[int, int, int],
    *,
    log_usual_moves: ArrayLike | None = None,
    prior: float = 10.0,
    iterations: int = 30,
    seed: int = 0,
) -> FactoredFit:
    """Learn a factored model from labelled goals and manipulations, by EM over the object states.

    `shape` is `(G, O, H)`. Each row of a table leans on a broader one, as if that had been seen for
    `prior` frames: a goal and object state on the goal alone, the goal on all goals, and those on
    `log_usual_moves`, `[H, H]`. What that forbids stays forbidden. By default nothing is.

    >>> sequence = LabelledSequence([0] * 4, [0, 0, 1, 1], [0, -1, -1, 1], [[0], [0], [5], [5]])
    >>> fit_factored([sequence], (1, 2, 2)).object_probabilities[0].argmax(axis=1)
    array([0, 0, 1, 1])
    """
    g, o, h = shape
    if min(shape) < 1 or not 0 < prior < np.inf or iterations < 1:
        raise ValueError("shape, prior and iterations must all be positive")
    usual = np.zeros((h, h)) if log_usual_moves is None else log_usual_moves
    usual = np.exp(log_probabilities("log_usual_moves", usual, h, h))
    if not usual.any(axis=1).all():
        raise ValueError("log_usual_moves must allow each manipulation a move")
    frames, centre, scale = _joined(sequences, shape)
    goal, new = frames.goals[frames.later], frames.manipulations[frames.later]
    old = frames.manipulations[frames.later - 1]
    counted = usual[old, new] > 0
    by_goal = np.zeros((g, h, h))
    np.add.at(by_goal, (goal, old, new), counted)
    pooled = _rows(by_goal.sum(axis=0) + prior * _rows(usual))
    manipulation_prior = prior * _rows(by_goal + prior * pooled)[:, None]
    object_prior = prior * (_OBJECT_STAYS * np.eye(o) + (1 - _OBJECT_STAYS) / o)

    shares = _first_shares(frames, o, np.random.default_rng(seed))
    pairs = np.zeros((h, o, o))
    for move in range(h):
        rows = frames.later[new == move]
        pairs[move] = shares[rows - 1].T @ shares[rows]
    objective: list[float] = []
    while len(objective) < iterations:
        moves = np.zeros((g, h, h, o))
        np.add.at(moves, (goal, old, new), shares[frames.later - 1] * counted[:, None])
        by_manipulation = _rows(moves.transpose(0, 3, 1, 2) + manipulation_prior)
        by_object = _rows(pairs + object_prior)
        means, variances = _gaussians(frames, shares)
        scores = _log_densities(frames, means, variances)
        # The next manipulation is evidence about the object state, just as the features are.
        scores[frames.later[counted] - 1] += np.log(by_manipulation[goal, :, old, new][counted])
        scores[(frames.objects[:, None] >= 0) & (frames.objects[:, None] != np.arange(o))] = -np.inf
        top = scores.max(axis=1, keepdims=True)
        shares = np.exp(scores - top)
        bounds = np.append(frames.first, len(shares))
        total = top.sum() + _smooth(by_object, frames.manipulations, bounds, shares, pairs)
        total += (manipulation_prior * np.log(by_manipulation.clip(1e-300))).sum()
        objective.append(float(total + (object_prior * np.log(by_object)).sum()))
        if len(objective) > 1 and objective[-1] - objective[-2] < _TOLERANCE * len(shares):
            break

    # A stream may begin at any moment, so states start by their share of the time.
    visits = np.zeros((g, h, o))
    np.add.at(visits, (frames.goals, frames.manipulations), shares)
    visits = (visits + prior / (h * o)).transpose(0, 2, 1)
    start = visits / visits.sum(axis=(1, 2), keepdims=True) / g
    switches = np.full((g, g), 1 / g)
    np.add.at(switches, (frames.goals[frames.later - 1], goal), 1)
    model = FactoredHMM(log(start), log(_rows(switches)), log(by_manipulation), log(by_object))
    by_sequence = np.split(shares, frames.first[1:])
    return FactoredFit(model, means * scale + centre, variances * scale**2, by_sequence, objective)


def _joined(
    sequences: Sequence[LabelledSequence], shape: tuple[int, int, int]
) -> tuple[_Frames, Floats, Floats]:
    parts = []
    for sequence in sequences:
        features = floats(sequence.object_features)
        if features.ndim != 2 or not len(features) or np.isinf(features).any():
            raise ValueError("object_features must have shape (frames, D), with no infinity")
        length, objects = len(features), np.asarray(sequence.objects) + 1
        goals = whole_numbers("goals", sequence.goals, length, shape[0])
        states = whole_numbers("objects + 1", objects, length, shape[1] + 1) - 1
        moves = whole_numbers("manipulations", sequence.manipulations, length, shape[2])
        parts.append((goals, moves, states, features))
    if not parts:
        raise ValueError("give at least one sequence")
    goals, moves, states, features = (np.concatenate(part) for part in zip(*parts, strict=True))
    first = np.cumsum([0, *(len(part[0]) for part in parts[:-1])])
    known = (~np.isnan(features)).astype(float)
    counts = known.sum(axis=0).clip(1)
    centre = np.nansum(features, axis=0) / counts
    features = np.nan_to_num(features - centre)
    scale = np.sqrt((features**2).sum(axis=0) / counts)
    scale[scale == 0] = 1.0
    later = np.delete(np.arange(len(goals)), first)
    return _Frames(goals, moves, states, features / scale, known, first, later), centre, scale


def _rows(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=-1, keepdims=True)
    return shares


def _first_shares(frames: _Frames, states: int, rng: np.random.Generator) -> Floats:
    """k-means, in which labelled frames stay put. A state with no label starts far from others."""
    features, labelled = frames.features, frames.objects >= 0
    distances = np.full((len(features), states), np.inf)
    nearest = frames.objects
    for _ in range(10):
        for state in sorted(range(states), key=lambda state: not (nearest == state).any()):
            members = nearest == state
            if members.any():
                centre = features[members].mean(axis=0)
            else:
                odds = np.nan_to_num(distances.min(axis=1), posinf=1.0) + 1e-12
                centre = features[rng.choice(len(features), p=odds / odds.sum())]
            distances[:, state] = ((features - centre) ** 2 * frames.known).sum(axis=1)
        nearest = np.where(labelled, frames.objects, distances.argmin(axis=1))
        if labelled.all():
            break
    shares: Floats = np.eye(states)[nearest]
    return shares


def _gaussians(frames: _Frames, shares: Floats) -> tuple[Floats, Floats]:
    counts = shares.T @ frames.known
    means = shares.T @ frames.features / counts.clip(1e-9)
    variances = shares.T @ frames.features**2 / counts.clip(1e-9) - means**2
    return means, np.where(counts > 1e-9, variances.clip(_VARIANCE_FLOOR), 1.0)


def _log_densities(frames: _Frames, means: Floats, variances: Floats) -> Floats:
    constants = means**2 / variances + np.log(2 * np.pi * variances)
    squares = frames.features**2 @ (1 / variances).T + frames.known @ constants.T
    densities: Floats = frames.features @ (means / variances).T - squares / 2
    return densities


@njit(cache=True, nogil=True)
def _smooth(
    by_object: Floats, manipulations: Integers, bounds: Integers, shares: Floats, pairs: Floats
) -> float:
    """Turns likelihoods in `shares` into posteriors, and writes the expected moves to `pairs`."""
    states, total = shares.shape[1], 0.0
    predicted = np.zeros(shares.shape)
    pairs.fill(0.0)
    for sequence in range(len(bounds) - 1):
        first, stop = bounds[sequence], bounds[sequence + 1]
        for t in range(first, stop):
            table, scale = by_object[manipulations[t]], 0.0
            for new in range(states):
                for old in range(states):
                    predicted[t, new] += (
                        shares[t - 1, old] * table[old, new] if t > first else 1 / states**2
                    )
                scale += predicted[t, new] * shares[t, new]
            for new in range(states):
                shares[t, new] *= predicted[t, new] / scale
            total += np.log(scale)
        for t in range(stop - 1, first, -1):
            move = manipulations[t]
            for old in range(states):
                filtered, shares[t - 1, old] = shares[t - 1, old], 0.0
                for new in range(states):
                    pair = filtered * by_object[move, old, new] * shares[t, new] / predicted[t, new]
                    pairs[move, old, new] += pair
                    shares[t - 1, old] += pair
    return total
