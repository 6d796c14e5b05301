"""Follows the goals of every worker of one source."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from capture.skeleton.features import Features
from capture.skeleton.tracks import Track
from service.domain.events import Deviation, Goal, Segment
from service.domain.goal_settings import GoalSettings
from service.recognition.dataset import UNKNOWN
from service.recognition.goals.alignment import Aligner
from service.recognition.goals.event_builder import GoalEventBuilder
from service.recognition.goals.findings import EDGE_S, DeviationFinding
from service.recognition.goals.graph import OVERLOOKED_S, Kind, StepGraph, activities_of
from service.recognition.goals.level import GoalLevel
from service.recognition.goals.normal import Normal
from service.recognition.goals.routines import END, START, Routine
from service.recognition.goals.scene import SceneEvidence, SceneLog
from service.recognition.goals.step_decoder import Decided, StepDecoder

_SAME_PLACE_M = 1.5
_MOST_WAITING = 50
# A visit that has done more than this has work of its own.
_SEGMENTS_TO_TAKE_UP = 8
_SMALLEST_SHOWN = 0.005
_SEGMENTS_KEPT = 100


@dataclass
class _WorkerState:
    decoder: StepDecoder
    aligner: "Aligner | None"
    scenes: SceneLog = field(default_factory=SceneLog)
    last: Segment | None = None
    chances_to_take_up: int = _SEGMENTS_TO_TAKE_UP
    recent: deque[tuple[float, bool]] = field(default_factory=lambda: deque(maxlen=_SEGMENTS_KEPT))
    """When each of the latest segments began, and whether it served a written goal."""

    def serves_written_goal(self, t: float) -> bool:
        return next((written for since, written in reversed(self.recent) if since <= t), False)


@dataclass(eq=False)
class _Waiting:
    """A goal whose worker has left the view."""

    decoder: StepDecoder
    routine: Routine
    last_step: Decided
    last: Segment

    @property
    def until_s(self) -> float:
        return self.last.end_s + self.routine.resume_within_s


class GoalTracker:
    """Takes each worker's sightings and final segments in order. A written goal replaces the
    learned routine of the same name. `stamp` turns frame time into the wall clock."""

    def __init__(
        self,
        source: str,
        written: Sequence[GoalSettings],
        learned: "GoalLevel | None",
        stamp: Callable[[float], datetime | None],
    ) -> None:
        self._graph, self._learned = _graph(tuple(written), learned), learned
        normal = Normal(learned.metadata.normal_scenes if learned else None)
        self._event_builder = GoalEventBuilder(source, self._graph.routines, normal, stamp)
        self._visits: dict[int, _WorkerState] = {}
        self._waiting: list[_Waiting] = []
        self._categories: dict[str, str] = {}

    def observe(self, worker: int, track: Track) -> None:
        """Takes a worker's new sightings, before any segment that covers them."""
        self._visit(worker).scenes.add(track)

    def align(self, worker: int, features: Features) -> None:
        """Takes the features of those sightings, in which learned goals' deviations are found."""
        if aligner := self._visit(worker).aligner:
            aligner.update(features)

    def settle(
        self, segment: Segment, hints: Mapping[str, float]
    ) -> tuple[str | None, list[Goal | Deviation]]:
        """The goal of a final segment, as far as can be told now, and the events that follow it.
        `hints` are the learned level's goal probabilities at the segment's end."""
        visit = self._visit(segment.worker)
        scene = visit.scenes.take(segment.start_s, segment.end_s)
        events = self._take_up(visit, segment, scene) if visit.chances_to_take_up else []
        visit.last = segment
        events += self._event_builder.tell(visit.decoder.add(segment, scene, hints))
        if events:
            visit.chances_to_take_up = 0
        self._categories[segment.activity] = segment.category
        outlook = self._graph.outlook(visit.decoder.belief, hints)
        likeliest = int(self._graph.goal_shares(outlook).argmax())
        routine = (*self._graph.routines, None)[likeliest]
        visit.recent.append((segment.start_s, routine is not None and routine.is_written))
        return routine.name if routine else None, [*self._aligned(visit, segment.end_s), *events]

    def depart(self, worker: int) -> list[Goal | Deviation]:
        """The visit is over. A goal that it left unfinished waits for the next."""
        visit = self._visits.pop(worker, None)
        if visit is None or visit.last is None:
            return []
        if visit.aligner:
            visit.aligner.end_run()
        found = self._aligned(visit, math.inf)
        if not (steps := self._steps_done(visit)):
            return [*found, *self._event_builder.tell(visit.decoder.close())]
        self._waiting.append(
            _Waiting(visit.decoder, self._routine(steps[-1]), steps[-1], visit.last)
        )
        return [*found, *self._give_up(self._waiting[:-_MOST_WAITING])]

    def advance(self, t: float) -> list[Goal | Deviation]:
        """Frame time has reached `t`: tells the goals that have waited in vain."""
        return self._give_up([each for each in self._waiting if each.until_s <= t])

    def finish(self) -> list[Goal | Deviation]:
        events = [event for worker in list(self._visits) for event in self.depart(worker)]
        return events + self.advance(math.inf)

    def live(
        self, so_far: Segment, hints: Mapping[str, float]
    ) -> tuple[dict[str, float], str | None]:
        """The probability of each goal, and the likely next activity, given the provisional one.
        What the probabilities lack of 1 is the chance that the worker has no goal."""
        weights = self._visit(so_far.worker).decoder.provisional(so_far, hints)
        belief = self._graph.outlook(weights, hints)
        shares = zip(self._graph.names, self._graph.goal_shares(belief).tolist(), strict=False)
        goals = {name: round(share, 3) for name, share in shares if share >= _SMALLEST_SHOWN}
        return goals, self._graph.next_activity(belief, so_far.activity)

    def _visit(self, worker: int) -> _WorkerState:
        if worker not in self._visits:
            aligner = self._learned.aligner(worker) if self._learned else None
            self._visits[worker] = _WorkerState(StepDecoder(self._graph), aligner)
        return self._visits[worker]

    def _aligned(self, visit: _WorkerState, before_s: float) -> list[Deviation]:
        findings = visit.aligner.take(before_s) if visit.aligner else []
        return [
            self._event_builder.deviation(each) for each in findings if self._stands(each, visit)
        ]

    def _stands(self, finding: DeviationFinding, visit: _WorkerState) -> bool:
        """Not if it is only a pause or a shuffle, or the work is a written goal's, of which the
        alignment knows nothing. The step after a deviation says most about the goal."""
        overlooked_s = OVERLOOKED_S.get(self._categories.get(finding.activity, ""), 0.0)
        slight = finding.kind == "added" and finding.end_s - finding.start_s < overlooked_s
        telling_s = finding.end_s + (-EDGE_S if finding.kind == "too_long" else EDGE_S)
        replaced = self._graph.routines[finding.routine].is_written
        return not (slight or replaced or visit.serves_written_goal(telling_s))

    def _steps_done(self, visit: _WorkerState) -> list[Decided]:
        """Towards the goal that is unfinished, if any."""
        return [
            each
            for each in visit.decoder.unfinished()
            if each.state.kind in (Kind.STEP, Kind.MISPLACED)
            and each.state.parent is None
            and each.segment.activity in activities_of(self._routine(each), each.state)
        ]

    def _routine(self, decided: Decided) -> Routine:
        return self._graph.routines[decided.state.routine]

    def _has_own_goal(self, visit: _WorkerState) -> bool:
        return any(each.state.step in self._routine(each).first for each in self._steps_done(visit))

    def _take_up(
        self, visit: _WorkerState, segment: Segment, scene: SceneEvidence
    ) -> list[Goal | Deviation]:
        """Hands the visit a waiting goal if `segment` carries on with it."""
        visit.chances_to_take_up -= 1
        for waiting in reversed(self._waiting):
            if _carries_on(waiting, segment, scene) and not self._has_own_goal(visit):
                self._waiting.remove(waiting)
                visit.decoder, visit.chances_to_take_up = waiting.decoder, 0
                absence = {
                    "activity": UNKNOWN,
                    "start_s": waiting.last.end_s,
                    "end_s": segment.start_s,
                }
                hidden = segment.model_copy(update=absence)
                return self._event_builder.tell(visit.decoder.add(hidden, scene, {}))
        return []

    def _give_up(self, expired: Sequence[_Waiting]) -> list[Goal | Deviation]:
        for waiting in expired:
            self._waiting.remove(waiting)
        return [
            event for each in expired for event in self._event_builder.tell(each.decoder.close())
        ]


@lru_cache(maxsize=2)
def _graph(written: tuple[GoalSettings, ...], learned: "GoalLevel | None") -> StepGraph:
    routines = {routine.name: routine for routine in (learned.metadata.routines if learned else ())}
    routines |= {goal.name: Routine.written(goal) for goal in written}
    return StepGraph(list(routines.values()))


def _carries_on(waiting: _Waiting, segment: Segment, scene: SceneEvidence) -> bool:
    """Whether it is the step that was left, or the next, and at the same station."""
    routine, left = waiting.routine, waiting.last_step

    def accepted(numbers: Mapping[int, float] | Sequence[int]) -> list[int]:
        steps = (number for number in numbers if number != END)
        return [n for n in steps if routine.steps[n].accepts(segment.activity, segment.zone)]

    onward = accepted(routine.after(left.state.step))
    again = [] if accepted(routine.after(START)) else accepted([left.state.step])
    if segment.start_s < waiting.last.end_s or not (onward or again):
        return False
    if any(routine.steps[number].zone for number in onward + again):
        return True
    if segment.zone is not None and segment.zone == left.segment.zone:
        return True
    there, here = left.scene.place, scene.place
    return there is None or here is None or math.dist(there, here) <= _SAME_PLACE_M
