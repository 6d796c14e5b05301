"""Turns attempts into goal and deviation events, and learns what is normal from regular ones."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from capture.evidence.names import station_occupied
from service.domain.events import Deviation, Goal
from service.recognition.goals.attempts import Attempt
from service.recognition.goals.causes import Causes
from service.recognition.goals.deviations import DeviationFinder, DeviationFinding, DoneStep
from service.recognition.goals.normal import Normal
from service.recognition.goals.routines import END, START, Routine


class GoalEventBuilder:
    def __init__(
        self,
        source: str,
        routines: Sequence[Routine],
        finder: DeviationFinder,
        normal: Normal,
        stamp: Callable[[float], datetime | None],
    ) -> None:
        self._source, self._routines, self._finder = source, routines, finder
        self._normal, self._stamp = normal, stamp
        self._causes = [Causes() for _ in routines]

    def _deviation(
        self, finding: DeviationFinding, needs: Sequence[str] | None = None
    ) -> Deviation:
        routine = self._routines[finding.routine]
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

    def tell(self, attempt: Attempt) -> Iterator[Goal | Deviation]:
        """Yield the deviations that are new, and the goal itself once it is over."""
        routine, steps = self._routines[attempt.routine], self._finder.steps(attempt)
        seen = [step for step in steps if step.seconds]
        # A step or two may match by chance; that is no attempt at the goal.
        if not seen or 2 * len({step.number for step in seen}) < len(routine.between(START, END)):
            return
        for finding in self._finder.find(attempt, steps):
            if (identity := self._identity(finding)) not in attempt.told:
                attempt.told.add(identity)
                yield self._deviation(finding)
        if not attempt.over:
            return
        yield from self._restocking(attempt, seen)
        first, last = seen[0].stays[0], seen[-1].stays[-1]
        known = [stay.known_s for step in seen for stay in step.stays if stay.known_s]
        start_s, end_s = (known[0][0], known[-1][1]) if known else (first.start_s, last.end_s)
        yield Goal(
            id=f"{self._source}:{first.worker}:{round(start_s * 1000)}:goal",
            source=self._source,
            worker=last.worker,
            goal=routine.name,
            start=self._stamp(start_s),
            end=self._stamp(end_s),
            start_s=start_s,
            end_s=end_s,
            confidence=round(max(stay.confidence for stay in seen[-1].stays), 3),
            completed=END in routine.after(last.node.step),
            parent=self._routines[attempt.parent.routine].name if attempt.parent else None,
        )
        for step in seen:
            # Long steps count too, or a job that has become slower would be reported for ever.
            if routine.is_written and not any(stay.hidden for stay in step.stays + step.breaks):
                self._normal.add_duration(routine.name, step.number, step.seconds)
            if not attempt.told:
                activity = routine.steps[step.number].activities[0]
                self._normal.add_scene(routine.name, activity, step.stays[0].sighting.evidence)

    def _restocking(self, attempt: Attempt, steps: Sequence[DoneStep]) -> Iterator[Deviation]:
        """A sub-goal is normal work, unless an empty station forced it."""
        routine = self._routines[attempt.routine]
        first, last = steps[0].stays[0], steps[-1].stays[-1]
        levels = (first.sighting.evidence.get(station_occupied(s), 1.0) for s in routine.restocks)
        if attempt.parent and min(levels, default=1.0) < 0.5:
            activity = max(steps, key=lambda step: self._finder.is_work(step.activity)).activity
            what = *attempt.parent, activity, first.worker, first.start_s, last.end_s
            clause = f"broke off for {routine.name}"
            finding = DeviationFinding("added", *what, first.sighting.evidence, clause)
            yield self._deviation(finding, routine.restocks)
