"""Finds deviations from learned routines, by aligning one worker's time with them in hindsight.

It reads a network of its own and not the segments. The activity network has learned the usual
order of the steps, and so tends to see that order even where it was broken.
"""

import itertools
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capture.skeleton.features import STEP_S, Features
from hmm_core import Decisions, OnlineViterbi
from service.recognition.arrays import Doubles, Singles
from service.recognition.goals.alignment_graph import AlignmentGraph, Part, Role
from service.recognition.goals.findings import DeviationFinding, FindingKind, too_long_clause
from service.recognition.goals.scene import known_evidence
from service.recognition.inputs import InputSpace
from service.recognition.network import NetworkStream, TemporalNetwork

# In ticks. Fixed blocks make what is found, and when, the same however the features arrive.
_BLOCK, _MOST_HINDSIGHT = 10, 250
_SURROUNDINGS = 30
_CLEAR = 0.3
"""The most misfit, on average, around a deviation. Where the routine fits badly anyway, the work
is unfamiliar or badly seen, and nothing can be said of it."""
_BLANK_MISFIT = 10.0
_GAP_S = 1.5 * STEP_S
_NEVER_JUDGED = (Role.BETWEEN_GOALS, Role.VARIANT, Role.EARLY)
# A worker's pace is the mean of their last few steps, and of as many usual ones as this.
_PACE_STEPS, _USUAL_STEPS, _MOST_PACE = 6, 3, 0.7


class Standard(NamedTuple):
    """What every worker is compared with."""

    graph: AlignmentGraph
    network: TemporalNetwork
    inputs: InputSpace


class _Step(NamedTuple):
    t: float
    blank: bool
    evidence: Singles | None


class _Tick(NamedTuple):
    first: _Step
    working: float
    """The chance that it is neither a pause nor hidden."""
    misfits: Doubles
    activities: Doubles


class _Mark(NamedTuple):
    """The ticks decided so far, and their total misfit."""

    ticks: int = 0
    misfit: float = 0.0


@dataclass
class _Stay:
    part: Part
    start_s: float
    evidence: Singles | None
    """Just before it began."""
    since: _Mark
    """Where its surroundings begin."""
    ticks: int = 0
    working: float = 0.0
    activities: Doubles | float = 0.0


class Aligner:
    def __init__(self, standard: Standard, worker: int) -> None:
        self._standard, self._graph, self._worker = standard, standard.graph, worker
        self._tick_s = STEP_S * self._graph.stride
        self._viterbi = OnlineViterbi(
            self._graph.log_start, standard.graph.transitions, _MOST_HINDSIGHT
        )
        self._evidence_names: tuple[str, ...] = ()
        self._steps: list[_Step] = []
        self._logits: Singles = np.empty((0, standard.network.head.shape[1]), np.float32)
        self._undecided: deque[_Tick] = deque()
        self._paces: deque[float] = deque(maxlen=_PACE_STEPS)
        self._suspected: deque[tuple[int, _Mark, DeviationFinding]] = deque()
        self._found: deque[tuple[float, DeviationFinding]] = deque()
        self._now_s = -math.inf
        self._begin_run()

    def update(self, features: Features) -> None:
        if not len(features.t):
            return
        self._evidence_names = features.evidence_names
        inputs, blank = self._standard.inputs(features), self._standard.inputs.blank(features)
        evidence = itertools.repeat(None) if features.evidence is None else features.evidence
        steps = list(map(_Step, features.t.tolist(), blank.tolist(), evidence))
        gaps = np.flatnonzero(np.diff(features.t) > _GAP_S) + 1
        for first, stop in itertools.pairwise([0, *gaps, len(steps)]):
            if self._steps and steps[first].t - self._steps[-1].t > _GAP_S:
                self._now_s = steps[first].t
                self.end_run()
            self._steps += steps[first:stop]
            self._logits = np.vstack([self._logits, self._stream.advance(inputs[first:stop])[0]])
            self._align_blocks()

    def end_run(self) -> None:
        """The worker is out of sight. Whatever they do next may be the middle of any goal."""
        if not self._steps:
            return
        nothing = np.empty((0, self._standard.inputs.width), np.float32)
        owed = self._stream.advance(nothing, last=True)[0]
        self._align(self._steps, np.vstack([self._logits, owed]), last=True)
        self._follow(self._viterbi.flush())
        self._judge()
        self._confirm(math.inf)
        self._steps, self._logits = [], self._logits[:0]
        self._begin_run()

    def take(self, before_s: float) -> list[DeviationFinding]:
        """The findings for which the steps before this time were enough."""
        taken = []
        while self._found and self._found[0][0] < before_s:
            taken.append(self._found.popleft()[1])
        return taken

    def _begin_run(self) -> None:
        self._stream = NetworkStream(self._standard.network)
        self._stays: deque[_Stay] = deque(maxlen=2)
        self._marks = deque([_Mark()], maxlen=_SURROUNDINGS + 1)
        self._latest: tuple[int, Singles | None] = -1, None

    def _align_blocks(self) -> None:
        """Always leaves a step, by which the next gap is told."""
        size, done = _BLOCK * self._graph.stride, 0
        while done + size < len(self._logits):
            rows = slice(done, done := done + size)
            self._now_s = self._steps[done + self._standard.network.look_ahead].t
            self._align(self._steps[rows], self._logits[rows])
        del self._steps[:done]
        self._logits = self._logits[done:]

    def _align(self, steps: Sequence[_Step], logits: Singles, last: bool = False) -> None:
        firsts = steps[:: self._graph.stride]
        scores, misfits, pauses, activities = self._graph.ticks(logits)
        blank = np.array([step.blank for step in firsts])
        scores[blank], misfits[blank], pauses[blank] = 0.0, _BLANK_MISFIT, 1.0
        self._undecided += map(_Tick, firsts, (1 - pauses).tolist(), misfits, activities)
        by_state = scores.take(self._graph.columns, axis=1)
        if last:
            by_state[-1] += self._graph.log_end
        self._follow(self._viterbi.update(by_state))

    def _follow(self, decisions: Decisions) -> None:
        for state in decisions.states.tolist():
            tick, part = self._undecided.popleft(), self._graph.part_of[state]
            previous, evidence = self._latest
            if not part.states.start <= previous <= state:
                self._judge()
                self._stays.append(_Stay(part, tick.first.t, evidence, self._marks[0]))
                self._note_skip()
            stay, (ticks, misfit) = self._stays[-1], self._marks[-1]
            stay.ticks += 1
            stay.working += tick.working
            if part.role == Role.ADDED:
                stay.activities = stay.activities + tick.activities
            self._marks.append(_Mark(ticks + 1, misfit + tick.misfits[self._graph.columns[state]]))
            self._latest = state, tick.first.evidence
            self._confirm(ticks + 1)

    def _note_skip(self) -> None:
        stay = self._stays[-1]
        if self._stays[0] is stay:
            return
        if skipped := self._graph.skips.get((self._stays[0].part, stay.part)):
            title = self._graph.routines[skipped[0]].steps[skipped[1]].title
            self._suspect("skipped", *skipped, title, stay, f"skipped {title}")

    def _judge(self) -> None:
        """The latest stay is over."""
        if not self._stays or (stay := self._stays[-1]).part.role in _NEVER_JUDGED:
            return
        role, number, index, _ = stay.part
        step = self._graph.routines[number].steps[index]
        if role == Role.LATE:
            clause = f"did {step.title} too late"
            self._suspect("out_of_order", number, index, step.title, self._stays[0], clause)
        elif role == Role.ADDED:
            activity = self._graph.foreign_activity(number, np.asarray(stay.activities))
            due = self._graph.routines[number].due_after(index)
            clause = f"added {activity} after {step.title}"
            self._suspect("added", number, due, activity, stay, clause)
        elif step.usual_s and step.longest_s:
            seconds = stay.working * self._tick_s
            pace = math.exp(sum(self._paces) / (len(self._paces) + _USUAL_STEPS))
            if seconds > step.longest_s * pace:
                clause = too_long_clause(step.title, seconds, step.usual_s, step.longest_s)
                self._suspect("too_long", number, index, step.title, stay, clause)
            slowness = math.log(max(seconds, STEP_S) / step.usual_s)
            self._paces.append(min(max(slowness, -_MOST_PACE), _MOST_PACE))

    def _suspect(
        self, kind: FindingKind, routine: int, step: int, activity: str, first: _Stay, clause: str
    ) -> None:
        """It lasts from the stay `first` until the latest tick."""
        last = self._stays[-1]
        times = round(first.start_s, 3), round(last.start_s + last.ticks * self._tick_s, 3)
        evidence = known_evidence(self._evidence_names, first.evidence)
        finding = DeviationFinding(
            kind, routine, step, activity, self._worker, *times, evidence, clause
        )
        self._suspected.append((self._marks[-1].ticks + _SURROUNDINGS, first.since, finding))

    def _confirm(self, ticks: float) -> None:
        while self._suspected and self._suspected[0][0] <= ticks:
            (_, since, finding), now = self._suspected.popleft(), self._marks[-1]
            if now.misfit - since.misfit < _CLEAR * (now.ticks - since.ticks):
                self._found.append((self._now_s, finding))
