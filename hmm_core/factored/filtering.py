"""The probability of each state, given the frames so far."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats
from hmm_core.factored.model import FactoredHMM

_SURPRISING = 1e-28
"""A frame less likely than this is scaled state by state, which is slower and cannot underflow."""
_ANY_ORDER = {"contract", "reassoc"}
"""Lets the compiler add in any order, and so in vectors."""


class FactoredFilter:
    """Tracks the probability of each goal, object state and manipulation, given the frames so far.

    It is exact, except that a state less probable than 1e-280 counts as impossible. A frame that no
    state can explain is passed over as if nothing had been observed.

    >>> stay = log([[0.9, 0.1], [0.1, 0.9]])
    >>> model = FactoredHMM(log(np.full((1, 2, 2), 0.25)), [[0]], [[stay, stay]], [stay, stay])
    >>> goals, objects, manipulations = FactoredFilter(model).update([[0, 0]], log([[0.2, 0.8]]))
    >>> objects
    array([[0.2, 0.8]])
    """

    def __init__(self, model: FactoredHMM) -> None:
        self._model = model
        self._tables = (
            np.exp(model.log_goal),
            np.exp(model.log_manipulation).swapaxes(2, 3).copy(),
            np.exp(model.log_object).transpose(1, 2, 0).copy(),
        )
        self.belief: Floats = np.exp(model.log_start)
        """`[G, O, H]` at the latest frame."""
        self.log_likelihood = 0.0
        self.frames = 0

    def update(
        self, manipulation: ArrayLike, objects: ArrayLike, goal: ArrayLike | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Takes log-likelihoods as `FactoredHMM.joint_frames` does. Returns each frame's
        probabilities of the goals `[T, G]`, object states `[T, O]` and manipulations `[T, H]`."""
        frames = self._model.checked_frames(manipulation, objects, goal)
        by_goal, by_object, by_manipulation = (np.zeros_like(chain) for chain in frames)
        marginals = by_goal, by_object, by_manipulation
        self.log_likelihood += _filter(*self._tables, frames, self.frames, self.belief, marginals)
        self.frames += len(by_goal)
        return marginals


@njit(nogil=True, fastmath=_ANY_ORDER)
def _predict(by_goal: Floats, by_manipulation: Floats, by_object: Floats, belief: Floats) -> Floats:
    goals, objects, manipulations = belief.shape
    flat, predicted = belief.reshape(goals, -1), np.zeros(belief.shape)
    first, second = np.empty(flat.shape[1]), np.empty(manipulations)
    for goal in range(goals):
        first[:] = 0.0
        for old in range(goals):
            weight = by_goal[old, goal]
            for i in range(len(first)):
                first[i] += weight * flat[old, i]
        for state in range(objects):
            weights = first[state * manipulations : (state + 1) * manipulations]
            for h in range(manipulations):
                total, moves = 0.0, by_manipulation[goal, state, h]
                for old in range(manipulations):
                    total += weights[old] * moves[old]
                second[h] = total
            for new in range(objects):
                for h in range(manipulations):
                    predicted[goal, new, h] += second[h] * by_object[state, new, h]
    return predicted


@njit(nogil=True, fastmath=_ANY_ORDER)
def _total(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@njit(nogil=True)
def _observe(predicted: Floats, goal: Floats, state: Floats, hands: Floats, out: Floats) -> float:
    """Writes the posterior, and returns the frame's log-likelihood."""
    tops = goal.max(), state.max(), hands.max()
    by_hands = np.exp(hands - tops[2])
    for g in range(len(goal)):
        for o in range(len(state)):
            upper = np.exp(goal[g] - tops[0] + state[o] - tops[1])
            for h in range(len(hands)):
                out[g, o, h] = predicted[g, o, h] * upper * by_hands[h]
    flat, prior = out.ravel(), predicted.ravel()
    total = _total(flat)
    if total > _SURPRISING:
        np.multiply(flat, 1 / total, flat)
        return float(tops[0] + tops[1] + tops[2] + np.log(total))
    top = -np.inf
    for g in range(len(goal)):
        for o in range(len(state)):
            for h in range(len(hands)):
                score = goal[g] + state[o] + hands[h] if predicted[g, o, h] > 0.0 else -np.inf
                out[g, o, h] = score
                top = max(top, score)
    for i in range(len(flat)):
        flat[i] = prior[i] * np.exp(flat[i] - top) if top > -np.inf else prior[i]
    total = _total(flat)
    np.divide(flat, total, flat)  # It may be so small that its reciprocal overflows.
    scale = top if top > -np.inf else 0.0
    return float(scale + np.log(total))


@njit(cache=True, nogil=True)
def _filter(
    by_goal: Floats,
    by_manipulation: Floats,
    by_object: Floats,
    frames: tuple[Floats, Floats, Floats],
    seen: int,
    belief: Floats,
    marginals: tuple[Floats, Floats, Floats],
) -> float:
    log_likelihood = 0.0
    for t in range(len(frames[0])):
        moved = _predict(by_goal, by_manipulation, by_object, belief) if seen + t else belief.copy()
        log_likelihood += _observe(moved, frames[0][t], frames[1][t], frames[2][t], belief)
        for g in range(belief.shape[0]):
            for o in range(belief.shape[1]):
                row = _total(belief[g, o])
                for h in range(belief.shape[2]):
                    marginals[2][t, h] += belief[g, o, h]
                marginals[0][t, g] += row
                marginals[1][t, o] += row
    return log_likelihood
