"""Keeps one worker's scores, the recogniser's and the scene network's, until they are decoded."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from capture.skeleton.features import Features
from service.recognition.arrays import Doubles, Indices, log_softmax
from service.recognition.goals.level import GoalLevel
from service.recognition.goals.ticks import PHASES

_SHARPNESS = 3.0
"""The recogniser's scores are made to be added up. This many steps' worth is one opinion."""


class TickScores(NamedTuple):
    """Means over each of T ticks. Without learned goals the last three have no columns."""

    phases: Doubles
    """`[T, 3 A + 2]`: the probability of each activity's phases, of a pause and of being hidden."""
    manipulations: Doubles
    """`[T, H]`: the recogniser's own scores."""
    objects: Doubles
    """`[T, O]` log-probabilities."""
    goals: Doubles
    """`[T, G]` log-probabilities."""

    def hide(self, rows: Indices) -> None:
        for part in self:
            part[rows] = 0.0
        self.phases[rows, -1] = 1.0


class ScoreLog:
    """The recogniser writes it. `outcomes` gives the activity of each state, `unknown` last."""

    def __init__(self, outcomes: Indices, level: GoalLevel | None) -> None:
        self._level, self._states = level, len(outcomes)
        # A state has the phase that its place among its activity's states suggests. One has all.
        own = (len(outcomes) - 1) // outcomes[-1]
        overlap = np.eye(own).repeat(PHASES, axis=1).reshape(own, PHASES, own).sum(axis=2) / PHASES
        self._to_phases = np.kron(np.eye(outcomes[-1]), overlap)
        learned = (len(outcomes), *level.metadata.outputs[:2]) if level else (0, 0, 0)
        edges = list(itertools.accumulate((self._to_phases.shape[1] + 2, *learned), initial=0))
        self._groups = list(itertools.starmap(slice, itertools.pairwise(edges)))
        self._t, self._rows = np.empty(0), np.empty((0, edges[-1]))
        self._unread: list[Doubles] = []
        self.begin_run(lambda: self._scores[:0])

    def begin_run(self, pending: Callable[[], Doubles]) -> None:
        """Start an unbroken run of steps. `pending` gives the scores that are not final yet."""
        self._pending, self._scores = pending, np.empty((0, self._states))
        self._taken_early = 0
        self._stream = self._level.network.stream() if self._level else None
        outputs = sum(self._level.metadata.outputs) if self._level else 0
        self._unsettled = np.empty((0, 1 + outputs))
        """Each step's time, and then the scene network's outputs."""

    def add(self, features: Features, scores: Doubles) -> None:
        """Take new steps, and the scores that have become final with them."""
        steps = features.t[:, None]
        if self._level and self._stream:
            steps = np.hstack([steps, self._stream.advance(self._level.inputs(features))[0]])
        self._unsettled = np.concatenate([self._unsettled, steps])
        self._scores = np.concatenate([self._scores, scores[self._taken_early :]])
        self._taken_early = max(self._taken_early - len(scores), 0)

    def settle(self, count: int) -> None:
        """The recogniser has decided this many more steps, so their scores stay as they are."""
        if count:
            self._unread.append(self._next(count))
            self._taken_early += max(count - len(self._scores), 0)
            self._scores, self._unsettled = self._scores[count:], self._unsettled[count:]

    def take(self, edges: Doubles) -> TickScores:
        """Average the settled steps between each two `edges`, in seconds, and forget them."""
        self._read()
        bounds = np.searchsorted(self._t, edges)
        ticks = self._means(self._rows, bounds)
        self._t, self._rows = self._t[bounds[-1] :], self._rows[bounds[-1] :]
        return ticks

    def provisional(self, steps_a_tick: int) -> tuple[Doubles, TickScores]:
        """Average all that is left, the settled steps as one tick. Also say when each begins."""
        self._read()
        times, rows = self._described(self._next(len(self._unsettled)))
        times, rows = np.concatenate([self._t, times]), np.concatenate([self._rows, rows])
        bounds = np.unique([0, *range(len(self._rows), len(rows), steps_a_tick), len(rows)])
        return times[bounds[:-1]], self._means(rows, bounds)

    def _next(self, count: int) -> Doubles:
        """The oldest unsettled steps. A score that is not final yet is taken as it stands."""
        scores = self._scores
        if count > len(scores):
            scores = np.concatenate([scores, self._pending()[self._taken_early :]])
        return np.hstack([scores[:count], self._unsettled[:count]])

    def _read(self) -> None:
        if self._unread:
            times, rows = self._described(np.concatenate(self._unread))
            self._t = np.concatenate([self._t, times])
            self._rows, self._unread = np.concatenate([self._rows, rows]), []

    def _means(self, rows: Doubles, bounds: Indices) -> TickScores:
        """A tick with no step is hidden."""
        counts = bounds[1:] - bounds[:-1]
        means, seen = np.zeros((len(counts), rows.shape[1])), counts > 0
        if seen.any():
            sums = np.add.reduceat(rows[: bounds[-1]], bounds[:-1][seen])
            means[seen] = sums / counts[seen, None]
        means[:, self._groups[0].stop - 1] += ~seen
        return TickScores(*(means[:, columns] for columns in self._groups))

    def _described(self, steps: Doubles) -> tuple[Doubles, Doubles]:
        """Return the steps' times, and their rows with the columns of `TickScores`."""
        scores, times, outputs = np.hsplit(steps, [self._states, self._states + 1])
        known = scores[:, :-1]
        # With nothing to go by, the recogniser scores every activity alike.
        seen = 1.0 * (np.ptp(known, axis=1, keepdims=True) > 0)
        phases = np.exp(log_softmax(_SHARPNESS * known)) @ self._to_phases * seen
        pause, learned = 0 * seen, []
        if self._level:
            objects, goals, pausing = np.hsplit(
                outputs, np.cumsum(self._level.metadata.outputs[:2])
            )
            learned = [scores, log_softmax(objects) * seen, log_softmax(goals) * seen]
            if pausing.size:
                pause = np.exp(log_softmax(pausing))[:, 1:] * seen
        return times[:, 0], np.hstack([phases * (1 - pause), pause, 1 - seen, *learned])
