"""Follows the goals of every worker of one source."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from capture.tracks import Track
from service.events import Deviation, Goal, Segment
from service.goals.settings import GoalSettings


class GoalTracker:
    def __init__(
        self,
        source: str,
        written: Sequence[GoalSettings],
        learned: object | None,
        stamp: Callable[[float], datetime | None],
    ) -> None:
        self._source = source

    def observe(self, worker: int, track: Track) -> None:
        """Takes a worker's new sightings, before any segment that covers them."""

    def settle(
        self, segment: Segment, hints: Mapping[str, float]
    ) -> tuple[str | None, list[Goal | Deviation]]:
        return None, []

    def depart(self, worker: int) -> list[Goal | Deviation]:
        return []

    def advance(self, t: float) -> list[Goal | Deviation]:
        return []

    def finish(self) -> list[Goal | Deviation]:
        return []

    def live(
        self, worker: int, activity: str, zone: str | None, hints: Mapping[str, float]
    ) -> tuple[dict[str, float], str | None]:
        return {}, None
