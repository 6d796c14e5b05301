"""Compares the segments of one attempt at a written goal with its routine."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from service.domain.events import Segment
from service.recognition.dataset import UNKNOWN
from service.recognition.goals.findings import DeviationFinding, FindingKind, too_long_clause
from service.recognition.goals.graph import Kind, activities_of
from service.recognition.goals.normal import Normal
from service.recognition.goals.routines import END, START, Routine
from service.recognition.goals.step_decoder import Attempt, Decided

# Anything shorter is more often an error of recognition than a step of its own.
_SHORTEST_S = 0.8


class Stay(NamedTuple):
    """Consecutive segments in one state."""

    kind: Kind
    step: int
    segments: list[Decided]
    fitting: list[Decided]
    """Those that are what the step asks for, as opposed to pauses, errors and hidden time."""

    @property
    def seconds(self) -> float:
        return sum(_length(each.segment) for each in self.fitting)

    @property
    def is_extra(self) -> bool:
        """It is not the step that it is filed under, but comes after it."""
        return self.kind in (Kind.ADDED, Kind.LATE)

    @property
    def hidden(self) -> bool:
        return any(each.segment.activity == UNKNOWN for each in self.segments)

    @property
    def main(self) -> Segment:
        """Walking and waiting are only the frame of whatever else was done."""
        return max(
            (each.segment for each in self.fitting),
            key=lambda segment: (segment.category not in ("travel", "waiting"), _length(segment)),
        )


def stays_of(attempt: Attempt, routine: Routine) -> list[Stay]:
    stays = []
    for (kind, step), group in itertools.groupby(
        attempt.segments, lambda each: (each.state.kind, each.state.step)
    ):
        segments = list(group)
        wanted = activities_of(routine, segments[0].state)
        fitting = [
            each
            for each in segments
            if each.segment.activity != UNKNOWN
            and (kind == Kind.ADDED or each.segment.activity in wanted)
        ]
        stays.append(Stay(kind, step, segments, fitting))
    return [stay for stay in stays if stay.fitting or _may_be_misread(stay)]


def _may_be_misread(stay: Stay) -> bool:
    """Other work may be the step in disguise. A pause or a flicker is not."""
    work = [each.segment for each in stay.segments if each.segment.category != "waiting"]
    return stay.hidden or sum(map(_length, work)) >= _SHORTEST_S


def find_deviations(
    attempt: Attempt, stays: Sequence[Stay], routine: Routine, normal: Normal
) -> list[DeviationFinding]:
    """While the attempt goes on, only those that its latest stay can no longer change."""
    skipped = list(_skipped(attempt, stays, routine))
    findings = list(_too_long(stays, routine, normal))
    for stay in stays:
        if stay.kind == Kind.MISPLACED and stay.fitting:
            place = f"in {stay.main.zone}" if stay.main.zone else "elsewhere"
            clause = (
                f"did {stay.main.activity} {place} instead of in {routine.steps[stay.step].zone}"
            )
            findings.append(_finding("added", stay, stay.step, clause))
        elif stay.is_extra and stay.seconds >= _SHORTEST_S:
            findings.append(_added(stay, routine, skipped))
    findings += skipped
    if not attempt.over:
        open_stays = stays[-2:] if stays[-1].kind == Kind.LATE else stays[-1:]
        since_s = open_stays[0].segments[0].segment.start_s
        swapped = open_stays[0].kind == Kind.EARLY
        findings = [x for x in findings if x.start_s < since_s or (x in skipped and not swapped)]
    return sorted(findings, key=lambda finding: finding.start_s)


def _added(stay: Stay, routine: Routine, skipped: list[DeviationFinding]) -> DeviationFinding:
    """A step that is both added and skipped was out of order; it is taken from `skipped`."""
    activity = stay.main.activity
    for missing in skipped:
        if activity in routine.steps[missing.step].activities:
            skipped.remove(missing)
            when = "late" if missing.start_s <= stay.main.start_s else "early"
            return _finding("out_of_order", stay, missing.step, f"did {activity} too {when}")
    place = f" in {stay.main.zone}" if stay.main.zone else ""
    clause = f"added {activity}{place} after {routine.steps[stay.step].title}"
    return _finding("added", stay, routine.due_after(stay.step), clause)


def _skipped(
    attempt: Attempt, stays: Sequence[Stay], routine: Routine
) -> Iterator[DeviationFinding]:
    """Nothing counts as skipped next to time in which the worker was not seen."""
    for before, after in itertools.pairwise([None, *stays, None]):
        if before is None and not attempt.start_seen:
            continue
        if after is None and not (attempt.over and attempt.end_seen):
            continue
        if before and after and before.step == after.step:
            continue
        edge = [before.segments[-1]] if before else []
        edge += [after.segments[0]] if after else []
        if any(each.segment.activity == UNKNOWN for each in edge):
            continue
        missed = routine.between(before.step if before else START, after.step if after else END)
        t = edge[-1].segment.start_s if after else edge[-1].segment.end_s
        for number in missed:
            step = routine.steps[number]
            what = attempt.routine, number, step.activities[0], edge[-1].segment.worker
            yield DeviationFinding(
                "skipped", *what, t, t, edge[-1].scene.evidence, f"skipped {step.title}"
            )


def _too_long(
    stays: Sequence[Stay], routine: Routine, normal: Normal
) -> Iterator[DeviationFinding]:
    for stay in stays:
        if stay.is_extra:
            continue
        usual_s, longest_s = None, routine.steps[stay.step].longest_s
        if longest_s is None:
            usual_s, longest_s = normal.duration(routine.name, stay.step) or (None, None)
        if longest_s is not None and stay.seconds > longest_s:
            clause = too_long_clause(stay.main.activity, stay.seconds, usual_s, longest_s)
            yield _finding("too_long", stay, stay.step, clause)


def _finding(kind: FindingKind, stay: Stay, step: int, clause: str) -> DeviationFinding:
    first, last = stay.fitting[0], stay.fitting[-1]
    what = first.state.routine, step, stay.main.activity, first.segment.worker
    times = first.segment.start_s, last.segment.end_s
    return DeviationFinding(kind, *what, *times, first.scene.evidence, clause)


def _length(segment: Segment) -> float:
    return segment.end_s - segment.start_s
