"""Scores each state of the step graph at each tick, against the likeliest phase of any activity.

So a state that accepts any work scores 0. It pays on its way in instead, for the choice of one
activity among all, and it must take the recogniser's segments whole.
"""

import math
from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from service.recognition.arrays import Doubles, Flags, Indices
from service.recognition.goals.odds import LINGERING, WITHIN_SEGMENT
from service.recognition.goals.ticks import PHASES

_OTHER_PHASE = 0.1
"""How well a step's state fits another phase of its activity, or a pause."""
_WORST_FIT = 0.01
"""The recogniser is sometimes sure and wrong."""
_BARRED = -30.0


class Wants(IntEnum):
    STEP = 0
    STEP_ELSEWHERE = 1
    FILLER = 2
    LAST_FILLER = 3
    """After a step that may end its goal."""
    ANY_START = 4
    """The start of any activity that is no filler."""
    ANY_MIDDLE = 5
    ANY_END = 6
    NOTHING = 7


ANYTHING = Wants.ANY_START, Wants.ANY_MIDDLE, Wants.ANY_END


class Expectation(NamedTuple):
    """States that expect the same share a column of scores."""

    wants: Wants
    goal: int
    activities: tuple[str, ...] = ()
    zone: str | None = None
    phase: int | None = None


class TickPlaces(NamedTuple):
    """Where each of T ticks lies among the recogniser's segments."""

    ages: Indices
    """How many ticks of the same activity came before it."""
    lasts: Flags
    """Whether it ends a segment."""


class Emissions:
    """`weight` is what a tick counts for."""

    def __init__(
        self, states: Sequence[Expectation], activities: Sequence[str], weight: float
    ) -> None:
        columns: dict[Expectation, int] = {}
        self._column_of = np.array([columns.setdefault(x, len(columns)) for x in states])
        self._columns, self._activities, self._weight = list(columns), activities, weight
        wants, self._goals = np.array([(x.wants, x.goal) for x in columns]).T
        self._open = np.isin(wants, ANYTHING)
        # By a tick's age, and by whether it is a last one. The junction may take the first tick.
        self._by_place = np.zeros((3, 2, len(columns)))
        self._by_place[2, :, wants == Wants.ANY_START] = _BARRED
        self._by_place[0, :, self._open & (wants != Wants.ANY_START)] = _BARRED
        self._by_place[:, 0, wants == Wants.ANY_END] = _BARRED
        self._by_place[1:, :, wants == Wants.NOTHING] = math.log(WITHIN_SEGMENT)
        self._by_place[..., wants == Wants.LAST_FILLER] = math.log(LINGERING)

    def fits(self, zone: str | None, fillers: Collection[str]) -> Doubles:
        """`[4 A + 2, columns]`: each one's fit to a phase, an activity, a pause and hidden time."""
        phases = PHASES * len(self._activities)
        table = np.zeros((phases + len(self._activities) + 2, len(self._columns)))
        resting = np.isin(self._activities, list(fillers))
        for column, x in zip(table.T, self._columns, strict=True):
            by_phase, by_activity = column[:phases], column[phases:-2]
            if x.wants == Wants.NOTHING:
                column[:] = 1.0
            elif x.wants in ANYTHING:
                by_activity[:], column[-2] = ~resting, _OTHER_PHASE
            elif x.wants in (Wants.FILLER, Wants.LAST_FILLER):
                by_activity[:], column[-2] = resting, 1.0
            else:
                in_place = (x.zone in (None, zone)) == (x.wants == Wants.STEP)
                by_activity[:] = np.isin(self._activities, x.activities) * in_place
                column[-2] = _OTHER_PHASE
                if x.phase is not None:
                    by_phase[x.phase :: PHASES] = by_activity * (1 - _OTHER_PHASE)
                    by_activity *= _OTHER_PHASE
        table[-1] = 1.0
        return table

    def scores(
        self, phases: Doubles, fits: Doubles, by_goal: Doubles, places: TickPlaces
    ) -> Doubles:
        """Return `[T, states]`. `by_goal` is whatever else speaks for each goal, and for none."""
        relative = phases / phases.max(axis=1, keepdims=True)
        by_phase = relative[:, :-2]
        by_activity = by_phase.reshape(-1, len(self._activities), PHASES).max(axis=2)
        fit = np.concatenate([by_phase, by_activity, relative[:, -2:]], axis=1) @ fits
        scene = by_goal[:, self._goals]
        # Extra work may look like any goal's.
        np.maximum(scene, by_goal[:, -1:], out=scene, where=self._open)
        scores = self._weight * np.log(np.minimum(fit + _WORST_FIT, 1.0)) + scene
        scores += self._by_place[np.minimum(places.ages, 2), places.lasts.astype(np.intp)]
        return exact(scores).take(self._column_of, axis=1)


def exact(scores: Doubles) -> Doubles:
    """Round so that sums are exact, and ties fall the same way however the ticks are batched."""
    return np.asarray(np.rint(scores * 1024) / 1024)
