"""What a manager asks of a period: the largest losses of time, step times and lifts."""

import sqlite3
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from service.domain.events import from_ms
from service.reports.shapes import UNCLASSIFIED, HourLifts, Loss, StepTime, Wait
from service.reports.site_clock import SiteClock
from service.store.period_events import goal_runs
from service.store.period_segments import SegmentColumns, longest_stretches
from service.store.rollup import QUARTER_MS
from service.store.scope import Scope
from service.store.totals import TimeTotals, time_totals

LISTED_LOSSES = 3
TIMED_CYCLES = 200
"""Step times are taken from this many of each goal's latest completed cycles."""
LIFT = "pick_up"


def largest_losses(
    connection: sqlite3.Connection, scope: Scope, totals: TimeTotals, clock: SiteClock
) -> list[Loss]:
    """Rank the time that was not direct work by category and zone."""
    lost: Counter[tuple[str, str]] = Counter()
    for (zone, _, category), ms in totals.kinds.items():
        if category not in ("direct_work", UNCLASSIFIED):
            lost[category, zone] += ms
    one_zone = len({zone for zone, _, _ in totals.kinds}) == 1
    losses = []
    for (category, zone), ms in lost.most_common(LISTED_LOSSES):
        there = replace(scope, zone=zone)
        hours: Counter[int] = Counter()
        for quarter, split in (
            totals if one_zone else time_totals(connection, there)
        ).quarters.items():
            hours[clock.hour_start(quarter * QUARTER_MS)] += split[category]
        [(worst_hour, worst_ms)] = hours.most_common(1)
        longest = longest_waits(connection, there, 1, category)
        losses.append(
            Loss(
                category=category,
                zone=zone or None,
                seconds=ms / 1000,
                share_in_view=ms / totals.kinds.total(),
                worst_hour=from_ms(worst_hour),
                worst_hour_s=worst_ms / 1000,
                longest=longest[0] if longest else None,
            )
        )
    return losses


def longest_waits(
    connection: sqlite3.Connection, scope: Scope, count: int, category: str = "waiting"
) -> list[Wait]:
    return [
        Wait(
            source=piece.source,
            worker=scope.overlay.worker(piece.source, piece.worker),
            zone=piece.zone,
            start=from_ms(piece.start_ms),
            seconds=(piece.end_ms - piece.start_ms) / 1000,
            corrected=piece.corrected,
        )
        for piece in longest_stretches(connection, scope, category, count)
    ]


def step_times(
    connection: sqlite3.Connection, scope: Scope, segments: SegmentColumns
) -> dict[str, list[StepTime]]:
    """Time each activity within each goal's completed cycles, in the order in which they come."""
    runs = defaultdict(list)
    for run in goal_runs(connection, scope):
        if run.completed and run.start_ms >= scope.from_ms:
            runs[run.goal].append(run)
    order = np.lexsort((segments.start_ms, segments.worker))
    kind, worker, start_ms, end_ms = (column[order] for column in segments[1:])
    steps = {}
    for goal, cycles in sorted(runs.items()):
        seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
        onsets: dict[tuple[str, str], list[float]] = defaultdict(list)
        for source, number, first, last, *_ in cycles[-TIMED_CYCLES:]:
            number = scope.overlay.worker(source, number)
            low, high = np.searchsorted(worker, [number, number + 1])
            inside = np.minimum(end_ms[low:high], last) - np.maximum(start_ms[low:high], first)
            ms: Counter[tuple[str, str]] = Counter()
            for row in np.flatnonzero(inside > 0).tolist():
                its_source, activity, category = segments.kinds[kind[low + row]]
                if its_source == source:
                    if (activity, category) not in ms:
                        onsets[activity, category].append(
                            (start_ms[low + row] - first) / (last - first)
                        )
                    ms[activity, category] += int(inside[row])
            for step, total in ms.items():
                seconds[step].append(total / 1000)
        whole_s = sum(map(sum, seconds.values()))
        steps[goal] = [
            StepTime(
                activity=step[0],
                category=step[1],
                cycles=len(times),
                median_s=float(np.median(times)),
                fastest_s=min(times),
                slowest_s=max(times),
                share=sum(times) / whole_s,
            )
            for step, times in sorted(seconds.items(), key=lambda each: np.median(onsets[each[0]]))
        ]
    return {goal: its_steps for goal, its_steps in steps.items() if its_steps}


def lifts_by_hour(segments: SegmentColumns, clock: SiteClock) -> list[HourLifts]:
    """Count the times that anyone picked something up. Empty if nobody did."""
    is_lift = np.array([activity == LIFT for _, activity, _ in segments.kinds], bool)
    rows = np.flatnonzero(is_lift[segments.kind])
    sources = [segments.kinds[kind][0] for kind in segments.kind[rows].tolist()]
    starts, ends = (
        set(zip(sources, segments.worker[rows].tolist(), times[rows].tolist(), strict=True))
        for times in (segments.start_ms, segments.end_ms)
    )
    # A lift that a zone's edge or a correction cuts in two is one lift.
    by_quarter = Counter(start_ms // QUARTER_MS for _, _, start_ms in starts - ends)
    hours: Counter[int] = Counter()
    for quarter, count in sorted(by_quarter.items()):
        hours[clock.hour_start(quarter * QUARTER_MS)] += count
    return [HourLifts(start=from_ms(start), lifts=count) for start, count in hours.items()]
