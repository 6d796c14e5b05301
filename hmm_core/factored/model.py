"""The factored model's tables, and how its three chains make one numbered state."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from hmm_core._common.arrays import MAX_STATES, Floats, Integers, floats, log_probabilities


@dataclass(frozen=True, init=False)
class FactoredHMM:
    """A two-level factored HMM of G goals, O object states and H manipulations.

    In each frame the goal moves first. The manipulation then follows the new goal, the old object
    state and the old manipulation. Last, the object follows its old state and the new manipulation.
    State `(g, o, h)` has the number `(g * O + o) * H + h`.

    >>> stay = log([[0.9, 0.1], [0.1, 0.9]])
    >>> model = FactoredHMM(log(np.full((1, 2, 2), 0.25)), [[0]], [[stay, stay]], [stay, stay])
    >>> model.shape, model.flattened().shape
    ((1, 2, 2), (4, 4))
    """

    log_start: Floats
    """`[G, O, H]`"""
    log_goal: Floats
    """`[G, G]`: old goal, new goal."""
    log_manipulation: Floats
    """`[G, O, H, H]`: new goal, old object state, old manipulation, new manipulation."""
    log_object: Floats
    """`[H, O, O]`: new manipulation, old object state, new object state."""

    def __init__(
        self,
        log_start: ArrayLike,
        log_goal: ArrayLike,
        log_manipulation: ArrayLike,
        log_object: ArrayLike,
    ) -> None:
        start = floats(log_start)
        if start.ndim != 3 or not 0 < start.size <= MAX_STATES:
            raise ValueError(
                "log_start must have shape (goals, object states, manipulations), with 1 to "
                f"{MAX_STATES} states in all, not {start.shape}"
            )
        g, o, h = start.shape
        given = start, log_goal, log_manipulation, log_object
        shapes = (g, o, h), (g, g), (g, o, h, h), (h, o, o)
        for field, values, shape in zip(fields(self), given, shapes, strict=True):
            table = log_probabilities(field.name, values, *shape)
            best = table.max(axis=None if field.name == "log_start" else -1, keepdims=True)
            if best.min() == -np.inf:
                row = np.argwhere(best[..., 0] == -np.inf)[0].tolist() if best.size > 1 else ""
                raise ValueError(f"{field.name}{row} forbids everything: allow at least one state")
            object.__setattr__(self, field.name, table)

    @property
    def shape(self) -> tuple[int, int, int]:
        """`(G, O, H)`"""
        g, o, h = self.log_start.shape
        return g, o, h

    @property
    def chains(self) -> Integers:
        """`[3, N]`: the goal, the object state and the manipulation of each numbered state."""
        return np.indices(self.shape, np.int64).reshape(3, -1)

    def joint_frames(
        self, manipulation: ArrayLike, objects: ArrayLike, goal: ArrayLike | None = None
    ) -> Floats:
        """`[T, N]` log-likelihoods, from those that each chain gives its own features: `[T, H]`,
        `[T, O]` and, if anything speaks for a goal directly, `[T, G]`."""
        by_goal, by_object, by_manipulation = self.checked_frames(manipulation, objects, goal)
        upper = by_goal[:, :, None] + by_object[:, None, :]
        joint = upper[..., None] + by_manipulation[:, None, None, :]
        return joint.reshape(len(joint), self.log_start.size)

    def checked_frames(
        self, manipulation: ArrayLike, objects: ArrayLike, goal: ArrayLike | None
    ) -> tuple[Floats, Floats, Floats]:
        """In the order of `shape`."""
        g, o, h = self.shape
        length = len(np.atleast_2d(floats(manipulation)))
        return (
            np.zeros((length, g)) if goal is None else log_probabilities("goal", goal, length, g),
            log_probabilities("objects", objects, length, o),
            log_probabilities("manipulation", manipulation, length, h),
        )

    def flattened(self) -> Floats:
        """The `[N, N]` log-transitions of the ordinary HMM that this one stands for."""
        moves = (
            self.log_goal[:, None, None, :, None, None]
            + self.log_manipulation.transpose(1, 2, 0, 3)[None, :, :, :, None, :]
            + self.log_object.transpose(1, 2, 0)[None, :, None, None, :, :]
        )
        return moves.reshape(self.log_start.size, -1)
