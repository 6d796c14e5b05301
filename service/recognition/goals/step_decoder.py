"""One line of work, decoded segment by segment. It outlives the visit of any one worker."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

import hmm_core
from hmm_core import log
from service.domain.events import Segment
from service.recognition.arrays import Doubles
from service.recognition.goals.graph import Kind, Observation, State, StepGraph, StepPosition
from service.recognition.goals.scene import SceneEvidence

_SURE = 0.93
"""Higher waits longer for hindsight."""
_MOST_UNDECIDED = 40
_LONGEST_UNDECIDED_S = 300.0
# How much less likely a worker is to leave the view in the middle of a goal than at its end.
_UNFINISHED = 0.1
# A goal that never ends is told in parts, so that memory stays bounded.
_MOST_SEGMENTS = 500
# What is assumed of a provisional activity: how much longer it will last, and its confidence.
_STILL_TO_COME_S, _PROVISIONAL_CONFIDENCE = 1.0, 0.7


class _Seen(NamedTuple):
    segment: Segment
    scene: SceneEvidence
    earlier_hints: Mapping[str, float]
    likelihoods: Doubles


class Decided(NamedTuple):
    segment: Segment
    """Or several as one, where only the edges of zones divide them."""
    scene: SceneEvidence
    """At its start."""
    state: State
    confidence: float
    """That the goal is right."""


@dataclass
class Attempt:
    """One go at one goal."""

    routine: int
    parent: StepPosition | None
    start_seen: bool
    """False if it may have been under way when the worker came into view."""
    segments: list[Decided] = field(default_factory=list)
    over: bool = False
    end_seen: bool = True
    told: set[str] = field(default_factory=set)
    """The ids of the deviations that were published while it went on."""


class StepDecoder:
    def __init__(self, graph: StepGraph) -> None:
        self._graph = graph
        self._undecided: list[_Seen] = []
        self._last_state: int | None = None
        self._goal: Attempt | None = None
        self._sub_goal: Attempt | None = None
        self._first_guess = self._expected = graph.start
        self._hints: Mapping[str, float] = {}
        self.belief: Doubles = graph.start
        """The weight of each state at the latest segment."""

    def provisional(self, so_far: Segment, hints: Mapping[str, float]) -> Doubles:
        """The weight of each state, if this is what the worker is doing now."""
        if self._goes_on(so_far.activity):
            return self.belief
        what = so_far.activity, so_far.category, so_far.zone
        seconds = so_far.end_s - so_far.start_s + _STILL_TO_COME_S
        seen = Observation(*what, seconds, _PROVISIONAL_CONFIDENCE, hints, self._hints)
        return self._expected * self._graph.likelihoods(seen)

    def add(
        self, segment: Segment, scene: SceneEvidence, hints: Mapping[str, float]
    ) -> list[Attempt]:
        """Returns the attempts that are now known to be over, or to have reached another step."""
        earlier_hints, self._hints = self._hints, hints or self._hints
        if self._goes_on(segment.activity):
            first, scene, earlier_hints, _ = self._undecided.pop()
            confidence = max(first.confidence, segment.confidence)
            whole = {"start_s": first.start_s, "confidence": confidence}
            segment = segment.model_copy(update=whole)
        what = segment.activity, segment.category, segment.zone, segment.end_s - segment.start_s
        seen = Observation(*what, segment.confidence, hints, earlier_hints)
        self._undecided.append(_Seen(segment, scene, earlier_hints, self._graph.likelihoods(seen)))
        path, posteriors = self._decode(leaving=False)
        self.belief = posteriors[-1]
        self._expected = self._graph.predict(self.belief)
        # Given the state of one segment, nothing later can change the path up to it. The latest
        # segment is left open, since it may go on in another zone.
        sure = np.flatnonzero(posteriors[np.arange(len(path)), path][:-1] >= _SURE)
        overdue = sum(
            segment.start_s - earlier.segment.end_s > _LONGEST_UNDECIDED_S
            for earlier in self._undecided
        )
        count = max(overdue, len(path) - _MOST_UNDECIDED, sure[-1] + 1 if len(sure) else 0)
        return self._decide(path[:count], posteriors)

    def unfinished(self) -> list[Decided]:
        """The segments of the goal that would be left unfinished if the worker went away now."""
        if not self._undecided:
            return []
        path, posteriors = self._decode(leaving=True)
        if self._graph.at_an_end[path[-1]]:
            return []
        segments = list(self._goal.segments) if self._goal else []
        moves = zip([self._last_state, *path], self._decided(path, posteriors), strict=False)
        for previous, (number, decided) in moves:
            if self._opens_goal(previous, number):
                segments = []
            segments.append(decided)
        return segments

    def close(self) -> list[Attempt]:
        """Decides everything, as no segment will follow."""
        changed = self._decide(*self._decode(leaving=True)) if self._undecided else []
        over = [attempt for attempt in changed if attempt.over]
        for attempt in (self._sub_goal, self._goal):
            if attempt:
                attempt.over, attempt.end_seen = True, False
                over.append(attempt)
        self._sub_goal = self._goal = None
        return over

    def _goes_on(self, activity: str) -> bool:
        """A walk through three zones is three segments, but no more evidence than one walk."""
        latest = self._undecided[-1].segment.activity if self._undecided else None
        return activity == latest and activity not in self._graph.placed_activities

    def _decode(self, leaving: bool) -> tuple[list[int], Doubles]:
        graph = self._graph
        frames = np.log([seen.likelihoods for seen in self._undecided])
        end = np.log(np.where(graph.at_an_end, 1.0, _UNFINISHED)) if leaving else None
        model = log(self._first_guess), graph.transitions, frames
        path = hmm_core.viterbi(*model, log_end=end).path.tolist()
        return path, hmm_core.smoothing(*model, log_end=end).probabilities

    def _decide(self, path: list[int], posteriors: Doubles) -> list[Attempt]:
        if not path:
            return []
        moved = any(number != self._last_state for number in path)
        over = [each for step in self._decided(path, posteriors) for each in self._follow(*step)]
        del self._undecided[: len(path)]
        self._first_guess = self._graph.predict(np.eye(1, len(self.belief), path[-1])[0])
        for attempt in over:
            attempt.over = True
        return over + [attempt for attempt in (self._goal, self._sub_goal) if attempt and moved]

    def _decided(self, path: list[int], posteriors: Doubles) -> Iterator[tuple[int, Decided]]:
        graph = self._graph
        for number, seen, shares in zip(path, self._undecided, posteriors, strict=False):
            confidence = float(graph.goal_shares(shares)[graph.goal_of[number]])
            yield number, Decided(seen.segment, seen.scene, graph.states[number], confidence)

    def _opens_goal(self, previous: int | None, number: int) -> bool:
        top_level = self._graph.states[number].parent is None
        return top_level and (previous is None or self._graph.begins(previous, number))

    def _follow(self, number: int, decided: Decided) -> list[Attempt]:
        previous, self._last_state, state = self._last_state, number, decided.state
        over = []
        if self._sub_goal and (state.parent is None or _is_full(self._sub_goal)):
            over.append(self._sub_goal)
            self._sub_goal = None
        moved_on = state.kind == Kind.NO_GOAL or self._opens_goal(previous, number)
        if self._goal and (moved_on or _is_full(self._goal)):
            self._goal.end_seen = moved_on
            over.append(self._goal)
            self._goal = None
        if state.parent is not None:
            if self._sub_goal is None:
                self._sub_goal = Attempt(state.routine, state.parent, start_seen=True)
            self._sub_goal.segments.append(decided)
        elif state.kind != Kind.NO_GOAL:
            if self._goal is None:
                self._goal = Attempt(state.routine, None, moved_on and previous is not None)
            self._goal.segments.append(decided)
        return over


def _is_full(attempt: Attempt) -> bool:
    return len(attempt.segments) >= _MOST_SEGMENTS
