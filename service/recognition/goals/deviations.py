"""Reads an attempt's deviations off its decoded path, for written and learned routines alike."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from service.recognition.arrays import Doubles
from service.recognition.goals.arcs import PERFORMING, Role
from service.recognition.goals.attempts import Attempt, Stay
from service.recognition.goals.graph import StepGraph
from service.recognition.goals.normal import Normal
from service.recognition.goals.routines import END, START, Routine

_SHORTEST_S = 0.5
"""Shorter work is more often an error of recognition than an added step. A step this short may
also be taken for part of its neighbour."""
_LONGEST_PAUSE_S = 45.0
"""Within a written goal."""


class DeviationFinding(NamedTuple):
    """A deviation before its cause is known."""

    kind: Literal["skipped", "added", "out_of_order", "too_long"]
    routine: int
    step: int
    """The step that was due."""
    activity: str
    worker: int
    start_s: float
    end_s: float
    evidence: Mapping[str, float]
    """The scene as it began."""
    clause: str


class DoneStep(NamedTuple):
    """A step on the path, with any breaks in it."""

    stays: list[Stay]
    before: list[Stay]
    """The pauses and the extra work since the step before."""
    breaks: list[Stay]
    activity: str
    seconds: float
    """That show the step's activity. None do if it was hidden, or too brief to be recognised."""

    @property
    def number(self) -> int:
        return self.stays[0].node.performed


class DeviationFinder:
    """`fillers` are the activities that may come between any two steps."""

    def __init__(self, graph: StepGraph, fillers: Collection[str], normal: Normal) -> None:
        self._routines, self._activities, self._normal = graph.routines, graph.activities, normal
        self._work = ~np.isin(graph.activities, list(fillers))
        self._wanted = [
            np.array([np.isin(graph.activities, step.activities) for step in routine.steps])
            for routine in graph.routines
        ]
        # A few executions cannot show every normal way. So more of a learned goal's own activities,
        # or of those that most goals have, is only a variant.
        own = np.array([wanted.any(axis=0) for wanted in self._wanted])
        learned = np.array([not routine.is_written for routine in graph.routines])
        common = 2 * own[learned].sum(axis=0) > learned.sum()
        self._foreign = self._work & ~((own | common) & learned[:, None])

    def is_work(self, activity: str) -> bool:
        return bool(self._work[self._activities.index(activity)])

    def steps(self, attempt: Attempt) -> list[DoneStep]:
        """List the steps on the path, in order."""
        routine, steps = self._routines[attempt.routine], list[DoneStep]()
        between: list[Stay] = []
        for stay in attempt.stays:
            if (node := stay.node).role not in PERFORMING:
                between.append(stay)
                continue
            stays, before, breaks, between = [stay], between, list[Stay](), []
            repeats = node.step in routine.after(node.step)
            if steps and steps[-1].stays[-1].node == node and not repeats:
                left = steps.pop()
                stays, before, breaks = [*left.stays, stay], left.before, left.breaks + before
            wanted, seconds = self._wanted[attempt.routine][node.performed], _total(stays + breaks)
            activity = self._activities[int(np.where(wanted, seconds, -1.0).argmax())]
            steps.append(DoneStep(stays, before, breaks, activity, float(seconds @ wanted)))
        return steps

    def find(self, attempt: Attempt, steps: Sequence[DoneStep]) -> list[DeviationFinding]:
        """List the deviations up to the latest step, in order."""
        findings: list[DeviationFinding] = []
        for earlier, step in zip([None, *steps], [*steps, None], strict=True):
            findings += self._skipped(attempt, earlier, step)
            if step is None:
                break
            if earlier:
                findings += self._added(step.before, earlier, findings)
            if earlier and step.stays[0].node.role == Role.LATE:
                clause = f"did {step.activity} too late"
                findings.append(_finding("out_of_order", earlier.stays + step.stays, step, clause))
            findings += [*self._added(step.breaks, step, findings), *self._misplaced(step)]
            if attempt.over or step is not steps[-1]:
                findings += self._too_long(step)
        return findings

    def _skipped(
        self, attempt: Attempt, earlier: DoneStep | None, step: DoneStep | None
    ) -> Iterator[DeviationFinding]:
        """Not where the worker was hidden, or did other work that may be the step misread."""
        if not (earlier or attempt.start_seen) or not (step or attempt.end_seen):
            return
        left, right = earlier.stays[-1] if earlier else None, step.stays[0] if step else None
        routine = self._routines[attempt.routine]
        if left and right and right.node.step in (left.node.step, *routine.after(left.node.step)):
            return
        first = attempt.stays.index(left) if left else 0
        near = attempt.stays[first : attempt.stays.index(right) + 1 if right else None]
        extra_s = sum(x.seconds[:-2] @ self._work for x in near if x.node.role == Role.EXTRA)
        if extra_s >= _SHORTEST_S or any(stay.hidden for stay in near):
            return
        stay = right or near[-1]
        reached = END if right is None else right.node.overtaken
        passed = left.node.step if left else START, stay.node.step if reached is None else reached
        t = stay.start_s if right else stay.end_s
        for number in filter(routine.needs_step, routine.between(*passed)):
            missing = routine.steps[number]
            what = attempt.routine, number, missing.activities[0], stay.worker, t, t
            clause = f"skipped {missing.title}"
            yield DeviationFinding("skipped", *what, stay.sighting.evidence, clause)

    def _added(
        self, between: Sequence[Stay], after: DoneStep, earlier: Sequence[DeviationFinding]
    ) -> Iterator[DeviationFinding]:
        """Work that the goal has no place for, or a long pause in a written one."""
        if not between:
            return
        number, seconds = after.stays[0].node.routine, _total(between)
        routine, excess = self._routines[number], seconds * self._foreign[number] / _SHORTEST_S
        if excess.max() < 1:
            excess = seconds * ~self._work * routine.is_written / _LONGEST_PAUSE_S
        if excess.max() < 1:
            return
        index = int(excess.argmax())
        activity, stay = self._activities[index], max(between, key=lambda x: x.seconds[index])
        place = f" in {stay.zone}" if stay.zone else ""
        clause = f"added {activity}{place} after {routine.steps[after.number].title}"
        finding = _finding("added", [stay], after, clause)
        finding = finding._replace(step=routine.due_after(after.number), activity=activity)
        for missed in earlier:
            if missed.kind == "skipped" and activity in routine.steps[missed.step].activities:
                clause = f"did {activity} too late"
                finding = finding._replace(kind="out_of_order", step=missed.step, clause=clause)
        yield finding

    def _misplaced(self, step: DoneStep) -> Iterator[DeviationFinding]:
        stay = step.stays[0]
        if stay.node.role == Role.MISPLACED and step.seconds:
            place = f"in {stay.zone}" if stay.zone else "elsewhere"
            wanted = self._routines[stay.node.routine].steps[step.number].zone
            clause = f"did {step.activity} {place} instead of in {wanted}"
            yield _finding("added", step.stays, step, clause)

    def _too_long(self, step: DoneStep) -> Iterator[DeviationFinding]:
        routine = self._routines[step.stays[0].node.routine]
        usual_s, longest_s = (
            routine.steps[step.number].usual_s,
            routine.steps[step.number].longest_s,
        )
        if longest_s is None and routine.is_written:
            usual_s, longest_s = self._normal.duration(routine.name, step.number) or (None, None)
        slack_s = 0.0 if routine.is_written else _SHORTEST_S
        if longest_s and step.seconds > longest_s + slack_s and _has_edges(routine, step.number):
            limit = f"the usual {usual_s:.1f}" if usual_s else f"at most {longest_s:g}"
            clause = f"took {step.seconds:.1f} s over {step.activity} instead of {limit} s"
            yield _finding("too_long", step.stays, step, clause)


def _has_edges(routine: Routine, step: int) -> bool:
    """False for a learned step that repeats, or that may run on into the next cycle's first."""
    own = routine.steps[step].activities
    firsts = {n for n in routine.first if routine.steps[n].activities == own}
    lasts = {n for n, x in enumerate(routine.steps) if END in x.following and x.activities == own}
    runs_on = firsts and lasts and step in firsts | lasts
    return routine.is_written or not (runs_on or step in routine.after(step))


def _finding(
    kind: Literal["added", "out_of_order", "too_long"],
    stays: Sequence[Stay],
    step: DoneStep,
    clause: str,
) -> DeviationFinding:
    first, last = stays[0], stays[-1]
    what = first.node.routine, step.number, step.activity, first.worker
    return DeviationFinding(kind, *what, first.start_s, last.end_s, first.sighting.evidence, clause)


def _total(stays: Sequence[Stay]) -> Doubles:
    """`[A]`: the seconds that show each activity."""
    return sum((stay.seconds for stay in stays[1:]), stays[0].seconds)[:-2]
