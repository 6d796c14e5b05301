"""Turns attempts and findings into events, and learns what is normal from the regular ones."""

import statistics
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from capture.evidence.names import station_occupied
from service.domain.events import Deviation, Goal
from service.recognition.goals.causes import Causes
from service.recognition.goals.deviations import Stay, find_deviations, stays_of
from service.recognition.goals.findings import EDGE_S, DeviationFinding
from service.recognition.goals.graph import Kind
from service.recognition.goals.normal import Normal
from service.recognition.goals.routines import END, START, Routine
from service.recognition.goals.step_decoder import Attempt

_SURE_OF_GOAL = 0.7
# A learned goal's deviation may be found after its cycle was told, so the latest cycles wait.
_CYCLES_HELD_BACK, _FINDINGS_KEPT = 5, 100


class GoalEventBuilder:
    def __init__(
        self,
        source: str,
        routines: Sequence[Routine],
        normal: Normal,
        stamp: Callable[[float], datetime | None],
    ) -> None:
        self._source, self._routines, self._normal, self._stamp = source, routines, normal, stamp
        self._causes = [Causes() for _ in routines]
        self._findings = [deque[DeviationFinding](maxlen=_FINDINGS_KEPT) for _ in routines]
        self._held_back = [deque[Sequence[Stay]]() for _ in routines]

    def tell(self, attempts: Sequence[Attempt]) -> list[Goal | Deviation]:
        return [event for attempt in attempts for event in self._tell(attempt)]

    def deviation(self, finding: DeviationFinding, needs: Sequence[str] | None = None) -> Deviation:
        routine = self._routines[finding.routine]
        self._findings[finding.routine].append(finding)
        normal = self._normal.scene(routine.name, routine.steps[finding.step].activities[0])
        suspects = routine.needs if needs is None else needs
        cause = self._causes[finding.routine].attribute(finding.evidence, normal, suspects)
        return Deviation(
            id=self._identity(finding),
            source=self._source,
            worker=finding.worker,
            goal=routine.name,
            kind=finding.kind,
            activity=finding.activity,
            start=self._stamp(finding.start_s),
            end=self._stamp(finding.end_s),
            start_s=finding.start_s,
            end_s=finding.end_s,
            cause=cause.feature,
            probability=round(cause.probability, 3),
            reason=(
                f"During {routine.name}, the worker {finding.clause}, "
                f"{'probably' if cause.probability >= 0.75 else 'perhaps'} because {cause.clause}."
            ),
        )

    def _identity(self, finding: DeviationFinding) -> str:
        moment = f"{self._source}:{finding.worker}:{round(finding.start_s * 1000)}"
        return f"{moment}:{finding.kind}:{finding.routine}:{finding.step}"

    def _tell(self, attempt: Attempt) -> Iterator[Goal | Deviation]:
        routine = self._routines[attempt.routine]
        if not (routine.is_written or attempt.over):
            return
        stays = stays_of(attempt, routine)
        done = [stay for stay in stays if stay.kind != Kind.ADDED and stay.fitting]
        # A step or two may match by chance; that is no attempt at the goal.
        if 2 * len({stay.step for stay in done}) < len(routine.between(START, END)):
            return
        weights = [each.segment.end_s - each.segment.start_s for each in attempt.segments]
        confidence = statistics.fmean([each.confidence for each in attempt.segments], weights)
        # What deviates from one goal may be the normal way to another.
        sure = confidence >= _SURE_OF_GOAL
        judged = sure and routine.is_written
        findings = find_deviations(attempt, stays, routine, self._normal) if judged else []
        for finding in findings:
            if (identity := self._identity(finding)) not in attempt.told:
                attempt.told.add(identity)
                yield self.deviation(finding)
        if not attempt.over:
            return
        yield from self._restocking(attempt, done)
        first, last = done[0].fitting[0].segment, done[-1].fitting[-1].segment
        yield Goal(
            id=f"{self._source}:{first.worker}:{round(first.start_s * 1000)}:goal",
            source=self._source,
            worker=last.worker,
            goal=routine.name,
            start=self._stamp(first.start_s),
            end=self._stamp(last.end_s),
            start_s=first.start_s,
            end_s=last.end_s,
            confidence=round(confidence, 3),
            completed=END in routine.steps[done[-1].step].following,
            parent=self._routines[attempt.parent.routine].name if attempt.parent else None,
        )
        steps = [stay for stay in done if not stay.is_extra]
        if routine.is_written:
            self._learn_durations(routine, steps)
        if steps and sure and not attempt.told:
            self._learn_scenes(attempt.routine, steps)

    def _restocking(self, attempt: Attempt, done: list[Stay]) -> Iterator[Deviation]:
        """A sub-goal is normal work, unless an empty station forced it."""
        routine = self._routines[attempt.routine]
        first, last = attempt.segments[0], attempt.segments[-1]
        levels = (first.scene.evidence.get(station_occupied(s), 1.0) for s in routine.restocks)
        if attempt.parent and min(levels, default=1.0) < 0.5:
            activity = max(done, key=lambda stay: stay.main.category != "travel").main.activity
            what = *attempt.parent, activity, first.segment.worker
            times = first.segment.start_s, last.segment.end_s
            clause = f"broke off for {routine.name}"
            finding = DeviationFinding("added", *what, *times, first.scene.evidence, clause)
            yield self.deviation(finding, routine.restocks)

    def _learn_durations(self, routine: Routine, steps: Sequence[Stay]) -> None:
        """Long stays count too, or a job that has become slower would be reported for ever."""
        for stay in steps:
            if not stay.hidden:
                self._normal.add_duration(routine.name, stay.step, stay.seconds)

    def _learn_scenes(self, number: int, steps: Sequence[Stay]) -> None:
        routine, held = self._routines[number], self._held_back[number]
        held.append(steps)
        if not routine.is_written and len(held) <= _CYCLES_HELD_BACK:
            return
        cycle = held.popleft()
        if routine.is_written or not any(_during(each, cycle) for each in self._findings[number]):
            for stay in cycle:
                activity = routine.steps[stay.step].activities[0]
                self._normal.add_scene(routine.name, activity, stay.fitting[0].scene.evidence)


def _during(finding: DeviationFinding, cycle: Sequence[Stay]) -> bool:
    first, last = cycle[0].segments[0].segment, cycle[-1].segments[-1].segment
    overlaps = first.start_s - EDGE_S <= finding.end_s and finding.start_s <= last.end_s + EDGE_S
    return overlaps and finding.worker in (first.worker, last.worker)
