"""Exact Viterbi decoding in `N (G + O + H)` operations a frame, where a flat model needs `N N`.

Only the move from one frame to the next is particular to the factored model. It plugs into the
ordinary decoders, which do the rest.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import ArrayLike

from hmm_core._common.arrays import Floats, Integers
from hmm_core._kernels.max_product.step import best_moves
from hmm_core._kernels.simd import (
    INLINE_OPTIONS,
    LANES,
    inlined,
    lane_numbers,
    load,
    load_first,
    maximum,
    splat,
    store,
    store_first,
    where_greater,
)
from hmm_core.decoding import viterbi
from hmm_core.factored.model import FactoredHMM
from hmm_core.online import OnlineViterbi
from hmm_core.transitions import Transitions


class FactoredPath(NamedTuple):
    goals: Integers
    objects: Integers
    manipulations: Integers
    log_probability: float


def factored_viterbi(
    model: FactoredHMM, manipulation: ArrayLike, objects: ArrayLike, goal: ArrayLike | None = None
) -> FactoredPath:
    """Find the most probable goal, object state and manipulation of each frame, `[T]` each.

    The log-likelihoods are `[T, H]`, `[T, O]` and, if anything speaks for a goal, `[T, G]`.

    >>> stay = log([[0.9, 0.1], [0.1, 0.9]])
    >>> model = FactoredHMM(log(np.full((1, 2, 2), 0.25)), [[0]], [[stay, stay]], [stay, stay])
    >>> factored_viterbi(model, [[0, -9], [-9, 0]], [[-9, 0], [-9, 0]])[:3]
    (array([0, 0]), array([1, 1]), array([0, 1]))
    """
    frames = model.joint_frames(manipulation, objects, goal)
    best = viterbi(model.log_start.ravel(), _FactoredMoves(model), frames)
    goals, object_states, manipulations = model.chains[:, best.path]
    return FactoredPath(goals, object_states, manipulations, best.log_probability)


class OnlineFactoredViterbi(OnlineViterbi):
    """An `OnlineViterbi` that takes `model.joint_frames(...)` and decides numbered states.

    With `labels=model.chains[2]` it decides manipulations alone, so that `max_lag` never forces
    the goal, which may take minutes to become clear.

    >>> stay = log([[0.9, 0.1], [0.1, 0.9]])
    >>> model = FactoredHMM(log(np.full((1, 2, 2), 0.25)), [[0]], [[stay, stay]], [stay, stay])
    >>> decoder = OnlineFactoredViterbi(model, max_lag=0, labels=model.chains[2])
    >>> decoder.update(model.joint_frames([[-9, 0]], [[0, 0]])).states
    array([1])
    """

    def __init__(
        self, model: FactoredHMM, max_lag: int | None = None, *, labels: ArrayLike | None = None
    ) -> None:
        super().__init__(model.log_start.ravel(), _FactoredMoves(model), max_lag, labels=labels)


class _FactoredMoves(Transitions):
    """Holds working space, so each decoder needs its own."""

    def __init__(self, model: FactoredHMM) -> None:
        self.n_states = model.log_start.size
        padding = [(0, -model.shape[2] % LANES)]
        by_manipulation = np.pad(model.log_manipulation, [(0, 0)] * 3 + padding)
        by_object = np.pad(model.log_object.transpose(2, 1, 0).copy(), [(0, 0)] * 2 + padding)
        self.weights: Any = (
            model.log_goal,
            by_manipulation,
            by_object,
            np.zeros((2, model.log_start[0].size + LANES)),
            np.zeros((2, by_object[0].size)),
            np.zeros(self.n_states + LANES),
        )
        self.index = np.empty(0, np.uint32)

    def dead_end(self) -> None:
        """`FactoredHMM` has refused any already."""


@overload(best_moves, jit_options=INLINE_OPTIONS)
def _best_factored_moves(n, weights, index, scores, out, back, at):  # type: ignore[no-untyped-def]
    # numba wants this signature and the next to be alike, annotations included.
    def move(n, weights, index, scores, out, back, at):  # type: ignore[no-untyped-def]
        by_goal, by_manipulation, by_object, first, second, origins = weights
        goals, objects, manipulations, _ = by_manipulation.shape
        for goal in range(goals):
            _move_goal(by_goal, goal, objects * manipulations, scores, first[0], first[1])
            _move_manipulation(by_manipulation, goal, first[0], first[1], second[0], second[1])
            _move_object(by_object, goal, manipulations, second[0], second[1], out, origins)
        for state in range(n):
            back[np.uint64(at + state)] = origins[state]

    return move if isinstance(weights, types.BaseTuple) else None


@inlined
def _move_goal(
    table: Floats, goal: int, size: int, scores: Floats, out: Floats, origins: Floats
) -> None:
    """For each `(o, h)` under the new goal: the best old goal's score, and that state's number."""
    for block in range(0, size, LANES):
        best, origin = splat(-np.inf), splat(0.0)
        for old in range(len(table)):
            at = old * size + block
            offer = load_first(scores, at, size - block, -np.inf) + splat(table[old, goal])
            origin = where_greater(offer, best, splat(float(at)), origin)
            best = maximum(best, offer)
        store(out, block, best)
        store(origins, block, origin + lane_numbers())


@inlined
def _move_manipulation(
    table: Floats, goal: int, scores: Floats, sources: Floats, out: Floats, origins: Floats
) -> None:
    _, objects, manipulations, width = table.shape
    for state in range(objects):
        row = state * manipulations
        first_weight = (goal * objects + state) * manipulations * width
        for block in range(0, width, LANES):
            best, origin = splat(-np.inf), splat(0.0)
            for old in range(manipulations):
                source = np.uint64(row + old)
                offer = splat(scores[source]) + load(table, first_weight + old * width + block)
                origin = where_greater(offer, best, splat(sources[source]), origin)
                best = maximum(best, offer)
            store(out, state * width + block, best)
            store(origins, state * width + block, origin)


@inlined
def _move_object(
    table: Floats,
    goal: int,
    manipulations: int,
    scores: Floats,
    sources: Floats,
    out: Floats,
    origins: Floats,
) -> None:
    objects, _, width = table.shape
    for new in range(objects):
        for block in range(0, manipulations, LANES):
            best, origin = splat(-np.inf), splat(0.0)
            for old in range(objects):
                source = old * width + block
                offer = load(scores, source) + load(table, new * objects * width + source)
                origin = where_greater(offer, best, load(sources, source), origin)
                best = maximum(best, offer)
            target = (goal * objects + new) * manipulations + block
            store_first(out, target, manipulations - block, best)
            store(origins, target, origin)
