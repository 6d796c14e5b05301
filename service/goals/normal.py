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


def duration_limit(durations_s: Sequence[float]) -> tuple[float, float]:
    """The usual duration, and the one that is far too long: three robust deviations above it on a
    logarithmic scale, and at least two and a half times as long."""
    logs = [math.log(max(seconds, 0.1)) for seconds in durations_s]
    middle = statistics.median(logs)
    spread = 1.48 * statistics.median(abs(each - middle) for each in logs)
    usual_s = math.exp(middle)
    return usual_s, max(usual_s * math.exp(3 * spread), 2.5 * usual_s + 1.0)


class Normal:
    def __init__(self, learned: SceneMoments | None = None) -> None:
        self.scenes: SceneMoments = {
            goal: {activity: dict(features) for activity, features in steps.items()}
            for goal, steps in (learned or {}).items()
        }
        self._durations: defaultdict[tuple[str, int], deque[float]] = defaultdict(
            lambda: deque(maxlen=_REMEMBERED_CYCLES)
        )

    def scene(self, goal: str, activity: str) -> dict[str, Moments]:
        return self.scenes.setdefault(goal, {}).setdefault(activity, {})

    def add_scene(self, goal: str, activity: str, evidence: Mapping[str, float]) -> None:
        features = self.scene(goal, activity)
        for name, value in evidence.items():
            count, mean, variance = features.get(name, (0, 0.0, 0.0))
            count = min(count + 1, _REMEMBERED_CYCLES)
            change = value - mean
            variance = (1 - 1 / count) * (variance + change**2 / count)
            features[name] = count, mean + change / count, variance

    def add_duration(self, goal: str, step: int, seconds: float) -> None:
        self._durations[goal, step].append(seconds)

    def duration(self, goal: str, step: int) -> tuple[float, float] | None:
        """`duration_limit` of the cycles seen, once there are enough."""
        seen = self._durations[goal, step]
        return duration_limit(seen) if len(seen) >= FEWEST_EXAMPLES else None
