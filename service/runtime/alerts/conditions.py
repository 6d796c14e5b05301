"""Tests the alert rules against one run of capture, at each whole second of frame time.

It reads decided segments, a few seconds behind the frames. So a replay gives the same alerts at any
speed, and they agree with the figures.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from capture.evidence.names import station_occupied
from capture.runtime.messages import CrewUpdate
from capture.skeleton.tracks import Track
from service.domain.alert_settings import AlertRule
from service.domain.events import Goal, Segment, Stored
from service.domain.goal_settings import GoalSettings, StepSettings
from service.domain.site import Site
from service.pipeline.segmenter import Segmenter

Readings = dict[AlertRule, float | None]
"""For each rule that can be judged: None if all is well, else the least that its trouble has
lasted, in seconds."""

_SETTLING_S = 2.0
"""Added to the recogniser's delay, so that a worker who has just come in is counted."""
_LONGEST_STEP_S = 120
"""Frame time that leaps further than this was not watched."""


@dataclass(slots=True)
class _Cycle:
    """A worker's pass through a written goal, until its last step begins."""

    goal: str
    start_s: float
    end_s: float = math.inf
    overran: bool = False


class ConditionReader:
    def __init__(self, segmenter: Segmenter, max_delay_s: float) -> None:
        self.lag_s = max_delay_s + _SETTLING_S
        self._segmenter = segmenter
        self._next_s = -math.inf
        self._segments: list[Segment] = []
        self._stocked: defaultdict[str, deque[tuple[float, bool]]] = defaultdict(deque)
        """For each station, when it changed between stocked and empty."""
        self._cycles: defaultdict[int, list[_Cycle]] = defaultdict(list)
        self._goals: dict[str, GoalSettings] = {}

    def read(
        self, site: Site, rules: Sequence[AlertRule], update: CrewUpdate, events: Sequence[Stored]
    ) -> Iterator[tuple[float, Readings]]:
        """Take in an update with its events, and yield each second that is now decided."""
        for worker in update.workers:
            for station in {rule.station for rule in rules if rule.station}:
                self._note_station(station, worker.track)
        for segment in (event for event in events if isinstance(event, Segment)):
            self._segments.append(segment)
            self._follow_cycles(site, segment)
        for worker_id in update.departed:
            for cycle in self._cycles.get(self._segmenter.number(worker_id), ()):
                cycle.end_s = min(cycle.end_s, update.t)
        earliest_s = update.t if math.isinf(self._next_s) else update.t - _LONGEST_STEP_S
        seconds = range(math.ceil(max(self._next_s, earliest_s)), int(update.t - self.lag_s) + 1)
        self._next_s = max(seconds.start, seconds.stop)
        if seconds:
            still_open = self._segmenter.open_segments()
            for second in seconds:
                now = [s for s in self._segments + still_open if s.start_s <= second < s.end_s]
                yield second, dict(self._readings(site, rules, second, now))
            self._forget_before(seconds.stop)

    def missed_overruns(
        self, rules: Sequence[AlertRule], events: Sequence[Stored]
    ) -> Iterator[tuple[AlertRule, Goal]]:
        """Yield finished cycles that were too long, and were not caught while they ran."""
        for goal in (event for event in events if isinstance(event, Goal)):
            cycles = self._cycles.get(goal.worker, [])
            told = [c for c in cycles if c.goal == goal.goal and c.start_s < goal.end_s]
            for cycle in told:
                cycles.remove(cycle)
            if not any(cycle.overran for cycle in told):
                for rule in rules:
                    if rule.goal == goal.goal and goal.end_s - goal.start_s > 60 * rule.minutes:
                        yield rule, goal

    def _readings(
        self, site: Site, rules: Sequence[AlertRule], second: int, now: Sequence[Segment]
    ) -> Iterator[tuple[AlertRule, float | None]]:
        moment = self._segmenter.stamp(second)
        on_shift = moment is None or site.is_working_time(moment)
        for rule in rules:
            here = [segment for segment in now if rule.zone in (None, segment.zone)]
            if rule.kind == "overrun":
                yield rule, self._overrun_s(rule, second, now)
            elif not on_shift:
                yield rule, None
            elif rule.kind == "waiting":
                waiting = sum(segment.category == "waiting" for segment in here)
                yield rule, 0.0 if waiting >= rule.fewest_waiting else None
            elif rule.station is None:
                yield rule, None if here else 0.0
            elif known := [full for t, full in self._stocked[rule.station] if t <= second]:
                yield rule, None if known[-1] else 0.0

    def _overrun_s(self, rule: AlertRule, second: int, now: Sequence[Segment]) -> float | None:
        late = [
            cycle
            for segment in now
            for cycle in self._cycles.get(segment.worker, ())
            if cycle.goal == rule.goal
            and cycle.start_s + 60 * rule.minutes < second < cycle.end_s
            # The last step may be under way, though its segment is not final yet.
            and not self._is_last_step(cycle.goal, segment)
        ]
        for cycle in late:
            cycle.overran = True
        return max((second - cycle.start_s for cycle in late), default=None)

    def _follow_cycles(self, site: Site, segment: Segment) -> None:
        self._goals = {goal.name: goal for goal in site.goals}
        goal = self._goals.get(segment.goal or "")
        running = [cycle for cycle in self._cycles[segment.worker] if math.isinf(cycle.end_s)]
        for cycle in running:
            goes_on = goal is not None and cycle.goal in (goal.name, *goal.interrupts)
            if not goes_on or self._is_last_step(cycle.goal, segment):
                cycle.end_s = segment.start_s
        if (
            goal is not None
            and all(cycle.goal != goal.name for cycle in running)
            and any(_is_step(step, segment) for step in goal.steps)
            and not self._is_last_step(goal.name, segment)
        ):
            self._cycles[segment.worker].append(_Cycle(goal.name, segment.start_s))

    def _is_last_step(self, goal_name: str, segment: Segment) -> bool:
        """Tell whether it is the last required step, or an optional one after that."""
        steps = self._goals[goal_name].steps if goal_name in self._goals else ()
        last = max((n for n, step in enumerate(steps) if not step.optional), default=0)
        return any(_is_step(step, segment) for step in steps[last:])

    def _note_station(self, station: str, track: Track) -> None:
        if track.evidence is None or station_occupied(station) not in track.evidence_names:
            return
        column = track.evidence[:, track.evidence_names.index(station_occupied(station))]
        changes = self._stocked[station]
        for t, occupied in zip(track.t.tolist(), column.tolist(), strict=True):
            if math.isfinite(occupied) and not (changes and changes[-1][1] == (occupied >= 0.5)):
                changes.append((t, occupied >= 0.5))

    def _forget_before(self, second: int) -> None:
        self._segments = [segment for segment in self._segments if segment.end_s > second]
        for changes in self._stocked.values():
            while len(changes) > 1 and changes[1][0] <= second:
                changes.popleft()
        # A cycle that overran is kept for its goal event, which may come much later.
        for worker, cycles in list(self._cycles.items()):
            cycles[:] = [c for c in cycles if c.end_s > second - (3600 if c.overran else 0)]
            if not cycles:
                del self._cycles[worker]


def _is_step(step: StepSettings, segment: Segment) -> bool:
    return segment.activity in step.activity and step.zone in (None, segment.zone)
