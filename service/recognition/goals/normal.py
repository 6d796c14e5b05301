"""What normal work looks like: how long steps take, and the scene in which each begins."""

import math
import statistics
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

Moments = tuple[Annotated[float, Field(gt=0)], float, Annotated[float, Field(ge=0)]]
"""Count, mean and variance."""
SceneMoments = dict[str, dict[str, dict[str, Moments]]]
"""By goal, activity and scene feature."""

FEWEST_EXAMPLES = 5
# Older cycles fade, so that normal follows the job as it changes.
_REMEMBERED_CYCLES = 200
_NO_EXAMPLES = 0, 0.0, 0.0
_SPREADS, _TIMES_USUAL = 3.0, 2.5


def spread(values: Sequence[float]) -> float:
    """A standard deviation that outliers do not move."""
    middle = statistics.median(values)
    return 1.48 * statistics.median(abs(each - middle) for each in values)


def far_too_long(usual_s: float, log_spread: float) -> float:
    return max(usual_s * math.exp(_SPREADS * log_spread), _TIMES_USUAL * usual_s + 1.0)


class Normal:
    def __init__(self, learned: SceneMoments | None = None) -> None:
        self.scenes: SceneMoments = {
            goal: {activity: dict(features) for activity, features in steps.items()}
            for goal, steps in (learned or {}).items()
        }
        self._log_durations: defaultdict[tuple[str, int], deque[float]] = defaultdict(
            lambda: deque(maxlen=_REMEMBERED_CYCLES)
        )

    def scene(self, goal: str, activity: str) -> dict[str, Moments]:
        return self.scenes.setdefault(goal, {}).setdefault(activity, {})

    def add_scene(self, goal: str, activity: str, evidence: Mapping[str, float]) -> None:
        features = self.scene(goal, activity)
        for name, value in evidence.items():
            count, mean, variance = features.get(name, _NO_EXAMPLES)
            count += count < _REMEMBERED_CYCLES
            step = (value - mean) / count
            features[name] = count, mean + step, (count - 1) * (variance / count + step * step)

    def add_duration(self, goal: str, step: int, seconds: float) -> None:
        self._log_durations[goal, step].append(math.log(max(seconds, 0.1)))

    def duration(self, goal: str, step: int) -> tuple[float, float] | None:
        """The usual duration and the longest, once enough cycles have been seen."""
        if len(logs := self._log_durations[goal, step]) < FEWEST_EXAMPLES:
            return None
        usual_s = math.exp(statistics.median(logs))
        return usual_s, far_too_long(usual_s, spread(logs))
