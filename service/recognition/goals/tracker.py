"""Follows the goals of every worker of one source."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import NamedTuple

from capture.skeleton.tracks import Track
from service.domain.events import Deviation, Goal, Segment
from service.domain.goal_settings import GoalSettings
from service.recognition.arrays import Indices
from service.recognition.goals.arcs import Role, StepPosition
from service.recognition.goals.attempts import Attempt, Stay
from service.recognition.goals.decoder import GoalDecoder
from service.recognition.goals.deviations import DeviationFinder, DoneStep
from service.recognition.goals.event_builder import GoalEventBuilder
from service.recognition.goals.graph import StepGraph
from service.recognition.goals.level import GoalLevel
from service.recognition.goals.normal import Normal
from service.recognition.goals.odds import OTHER_WORK_BESIDE_WRITTEN, Odds
from service.recognition.goals.routines import END, Routine
from service.recognition.goals.score_log import ScoreLog

_FILLER_CATEGORIES = ("waiting", "travel")
_SAME_PLACE_M = 1.5
_LOST_S, _NEWCOMER_GRACE_S = 0.5, 600.0
_MOST_WAITING = 50
_SMALLEST_SHOWN = 0.005


class ModelParts(NamedTuple):
    """What goals need to know of the model."""

    activities: tuple[str, ...]
    outcomes: Indices
    """The activity of each state, with `unknown` last."""
    accuracy: float | None
    """On held-out labels."""
    learned: GoalLevel | None


class _WaitingGoal(NamedTuple):
    """A goal whose worker has left the view."""

    attempt: Attempt
    last_step: Stay
    since_s: float
    until_s: float


class GoalTracker:
    """Takes each worker's sightings, scores and final segments in order, and gives goal events.

    A written goal replaces the learned routine of the same name. `stamp` turns frame time into the
    wall clock.
    """

    def __init__(
        self,
        source: str,
        written: Sequence[GoalSettings],
        model: ModelParts,
        categorize: Callable[[str, str | None], str],
        stamp: Callable[[float], datetime | None],
    ) -> None:
        activities, self._outcomes, accuracy, learned = model
        self._graph = graph = _graph(tuple(written), activities, accuracy, learned)
        self._learned = learned

        def fillers(zone: str | None) -> list[str]:
            idle = (name for name in activities if categorize(name, zone) in _FILLER_CATEGORIES)
            return [*idle, *(learned.metadata.fillers if learned else ())]

        self._fits = cache(
            lambda zone: graph.emissions.fits(zone, _spare(fillers(zone), graph.routines, zone))
        )
        normal = Normal(learned.metadata.normal_scenes if learned else None)
        self._finder = DeviationFinder(graph, fillers(None), normal)
        self._event_builder = GoalEventBuilder(source, graph.routines, self._finder, normal, stamp)
        self._decoders: dict[int, GoalDecoder] = {}
        self._sighted_s: dict[int, float] = {}
        self._newcomers: dict[int, float] = {}
        """When each worker arrived who has not yet done a step of any goal."""
        self._waiting: list[_WaitingGoal] = []

    def arrive(self, worker: int, t: float) -> ScoreLog:
        """Begin a visit, and return the log that its recogniser is to write."""
        scores = ScoreLog(self._outcomes, self._learned)
        left = [StepPosition(x.attempt.routine, x.last_step.node.step) for x in self._waiting]
        # A worker may be back under a new number before the old visit has been given up.
        lost = (other for other, since in self._sighted_s.items() if since < t - _LOST_S)
        left += filter(None, (self._decoders[other].position() for other in lost))
        self._decoders[worker] = GoalDecoder(self._graph, self._learned, scores, self._fits, left)
        self._newcomers[worker] = t
        return scores

    def observe(self, worker: int, track: Track) -> None:
        """Take a worker's new sightings, before any segment that covers them."""
        self._decoders[worker].scenes.add(track)
        self._sighted_s[worker] = float(track.t[-1])

    def follow(self, so_far: Segment) -> None:
        """Take the decided part of a segment that goes on, so that no scores pile up."""
        self._decoders[so_far.worker].follow(so_far)

    def settle(self, segment: Segment) -> tuple[str | None, list[Goal | Deviation]]:
        """Return a final segment's goal, as far as can be told now, and the events that follow."""
        goals, attempts = self._decoders[segment.worker].settle(segment)
        routine = (*self._graph.routines, None)[goals.argmax()]
        return routine.name if routine else None, self._tell(segment.worker, attempts)

    def live(
        self, worker: int, activity: str, zone: str | None, since_s: float
    ) -> tuple[dict[str, float], str | None]:
        """Return each goal's probability and the likely next activity, given the provisional one.

        What the probabilities lack of 1 is the chance that the worker has no goal.
        """
        goals, next_activity = self._decoders[worker].live(activity, zone, since_s)
        shares = zip(self._graph.routines, goals.tolist(), strict=False)
        return {x.name: round(p, 3) for x, p in shares if p >= _SMALLEST_SHOWN}, next_activity

    def depart(self, worker: int) -> list[Goal | Deviation]:
        """End a visit. A goal that it left unfinished waits for the next."""
        attempts = self._decoders.pop(worker).close()
        self._reopen(attempts)
        events = self._tell(worker, attempts)
        self._newcomers.pop(worker, None)
        self._sighted_s.pop(worker, None)
        for attempt in attempts:
            if not attempt.over and (steps := self._steps_seen(attempt)):
                patience_s = self._graph.routines[attempt.routine].resume_within_s
                since_s = attempt.stays[-1].end_s
                times = since_s, since_s + patience_s
                self._waiting.append(_WaitingGoal(attempt, steps[-1].stays[-1], *times))
        return events + self._give_up(self._waiting[:-_MOST_WAITING])

    def advance(self, t: float) -> list[Goal | Deviation]:
        """Move the clock to `t`, and tell the goals that have waited in vain."""
        return self._give_up([each for each in self._waiting if self._deadline(each) <= t])

    def finish(self) -> list[Goal | Deviation]:
        events = [event for worker in list(self._decoders) for event in self.depart(worker)]
        return events + self.advance(math.inf)

    def _reopen(self, attempts: Sequence[Attempt]) -> None:
        """A visit's last goal goes on unless its last step was seen. The path may have passed that
        step in hidden time or in other work."""
        for attempt in reversed(attempts):
            if attempt.parent is None and (steps := self._steps_seen(attempt)):
                reached = steps[-1].stays[-1].node.step
                if END not in self._graph.routines[attempt.routine].after(reached):
                    attempt.over = attempt.end_seen = False
                return

    def _deadline(self, waiting: _WaitingGoal) -> float:
        """A newcomer who came in time may be carrying on, which shows only when a step is over."""
        came = any(waiting.since_s <= t <= waiting.until_s for t in self._newcomers.values())
        return waiting.until_s + came * _NEWCOMER_GRACE_S

    def _steps_seen(self, attempt: Attempt) -> list[DoneStep]:
        return [step for step in self._finder.steps(attempt) if step.seconds]

    def _tell(self, worker: int, attempts: Sequence[Attempt]) -> list[Goal | Deviation]:
        for attempt in attempts:
            if worker in self._newcomers and (steps := self._steps_seen(attempt)):
                self._take_up(attempt, steps[0].stays[0], self._newcomers.pop(worker))
        return [event for attempt in attempts for event in self._event_builder.tell(attempt)]

    def _take_up(self, attempt: Attempt, first_step: Stay, arrived_s: float) -> None:
        """Put a waiting goal's stays before the attempt's, if its first step carries that on."""
        routine = self._graph.routines[attempt.routine]
        for waiting in reversed(self._waiting):
            if arrived_s <= waiting.until_s and _carries_on(routine, waiting, first_step):
                self._waiting.remove(waiting)
                earlier = waiting.attempt
                earlier.stays[-1].seconds[-1] += first_step.start_s - earlier.stays[-1].end_s
                # All since then counts as hidden, since it is not known what the work was part of.
                attempt.stays[: attempt.stays.index(first_step)] = earlier.stays
                attempt.start_seen = earlier.start_seen
                attempt.told |= earlier.told
                return

    def _give_up(self, expired: Sequence[_WaitingGoal]) -> list[Goal | Deviation]:
        for waiting in expired:
            self._waiting.remove(waiting)
            waiting.attempt.over = True
        return [event for each in expired for event in self._event_builder.tell(each.attempt)]


@lru_cache(maxsize=2)
def _graph(
    written: tuple[GoalSettings, ...],
    activities: tuple[str, ...],
    accuracy: float | None,
    learned: GoalLevel | None,
) -> StepGraph:
    routines = {routine.name: routine for routine in (learned.metadata.routines if learned else ())}
    routines |= {goal.name: Routine.written(goal) for goal in written}
    other_work = learned.metadata.other_work if learned else OTHER_WORK_BESIDE_WRITTEN
    return StepGraph(list(routines.values()), activities, Odds.of(accuracy, other_work))


def _spare(fillers: list[str], routines: Sequence[Routine], zone: str | None) -> list[str]:
    """Leave out the steps of a goal that is all fillers, such as a patrol, or it would be rest."""
    steps = (
        step
        for routine in routines
        if all(name in fillers for step in routine.steps for name in step.activities)
        for step in routine.steps
    )
    taken = {name for step in steps if step.zone in (None, zone) for name in step.activities}
    return [name for name in fillers if name not in taken]


def _carries_on(routine: Routine, waiting: _WaitingGoal, stay: Stay) -> bool:
    """Whether it is the step that was left, or the next, and at the same station."""
    left, node = waiting.last_step, stay.node
    again = node.step == left.node.step and node.step not in routine.first
    if (
        (node.role, node.routine, node.parent) != (Role.STEP, waiting.attempt.routine, None)
        or stay.start_s < waiting.attempt.stays[-1].end_s
        or not (again or node.step in routine.after(left.node.step))
    ):
        return False
    if routine.steps[node.step].zone or (stay.zone is not None and stay.zone == left.zone):
        return True
    there, here = left.sighting.place, stay.sighting.place
    return there is None or here is None or math.dist(there, here) <= _SAME_PLACE_M
