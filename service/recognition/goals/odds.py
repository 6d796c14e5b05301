"""The probabilities of the step graph's moves, each beside that of going on normally.

How often the recogniser errs, and how often work serves no goal, are learned with the model. The
rest are stated here. A higher one reports that kind of deviation on thinner evidence.
"""

from typing import NamedTuple

PAUSE = 0.5
RESUME = 0.2
"""Going back to a step after a pause or other work."""
SKIP = 0.07
SKIP_NEXT_TOO = 0.2
SWAP = 0.15
MISPLACE = 0.1
"""Doing a step in another zone than its own."""
HURRY = 0.45
"""Passing a row of three states in two ticks, so that a brief step still counts."""
ABANDON, JOIN_MIDWAY = 0.02, 0.001
UNDER_WAY, UNFINISHED = 0.01, 0.1
"""That a visit begins, and that it ends, in the middle of a goal."""
MORE_OTHER_WORK = 0.7
"""That work which serves no goal is followed by more."""
OTHER_WORK_BESIDE_WRITTEN = 0.5
"""Written goals come with no labels, and may cover any part of the day."""
WITHIN_SEGMENT = 0.5
"""That goals change where the recogniser saw no change of activity."""
LINGERING = 0.98
"""For each tick of a pause after a goal's last step, so that the goal ends in time."""

UNCHECKED_ERROR = 0.2
_LEAST_ERROR, _MOST_ERROR = 0.1, 0.5
_TICK_WEIGHT = 0.125


class Odds(NamedTuple):
    error: float
    """That the recogniser misreads a step, and likewise that it sees work where there is none."""
    other_work: float
    """That what comes after a goal, or first in a visit, serves no goal."""

    @classmethod
    def of(cls, accuracy: float | None, other_work: float) -> "Odds":
        """`accuracy` is the recogniser's on held-out labels, if there were any."""
        error = UNCHECKED_ERROR if accuracy is None else 1 - accuracy
        return cls(min(max(error, _LEAST_ERROR), _MOST_ERROR), other_work)

    @property
    def tick_weight(self) -> float:
        """What a tick's log-probability counts for. Errors last for many ticks, so it is small."""
        return float(_TICK_WEIGHT / self.error**0.5)
