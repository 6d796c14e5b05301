"""Where the crew's time went in one period."""

import sqlite3
import statistics
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date

from service.domain.checks import AuditRecord
from service.domain.events import from_ms
from service.domain.site import Site
from service.reports import shapes
from service.reports.audit.figures import audit_figures
from service.reports.findings import longest_waits
from service.reports.shapes import UNCLASSIFIED, ratio
from service.reports.shares import (
    classified,
    coverage,
    direct_work_range,
    direct_work_rate,
    in_order,
    split,
)
from service.reports.site_clock import ONE_DAY, SiteClock
from service.store.period_events import DeviationRow, GoalRun, deviation_counts, goal_runs
from service.store.rollup import CELL_M, QUARTER_MS
from service.store.scope import Scope
from service.store.totals import ByQuarter, TimeTotals, floor_totals, motion_totals, time_totals

LISTED_WAITS = 10
LISTED_CYCLES = 60
LISTED_DEVIATIONS = 20


def summarize(
    connection: sqlite3.Connection,
    scope: Scope,
    site: Site,
    totals: TimeTotals | None = None,
    audit: AuditRecord | None = None,
) -> shapes.Summary:
    """Compute a period's figures.

    Pass the scope's `totals` if they have been read already. An `audit` replaces the store's.
    """
    totals = totals or time_totals(connection, scope)
    quarters = totals.quarters
    total = totals.categories
    clock = SiteClock(site)
    activities, zones = _by_activity_and_zone(totals)

    def share(category: str, ms: int) -> float | None:
        return None if category == UNCLASSIFIED else ratio(ms, classified(total))

    return shapes.Summary(
        start=from_ms(scope.from_ms),
        end=from_ms(scope.to_ms),
        source=scope.source,
        zone=scope.zone,
        time_zone=site.time_zone.key,
        direct_work_rate=direct_work_rate(total),
        direct_work_range=direct_work_range(total),
        audit=audit_figures(connection, scope, audit),
        coverage=coverage(connection, scope, site, totals),
        categories=[
            shapes.CategoryShare(
                category=category,
                seconds=total[category] / 1000,
                share=share(category, total[category]),
                share_in_view=total[category] / total.total(),
            )
            for category in in_order(total)
        ],
        activities=[
            shapes.ActivityShare(
                activity=activity,
                category=category,
                seconds=ms / 1000,
                share=share(category, ms),
                share_in_view=ms / total.total(),
            )
            for category in in_order(total)
            for activity, ms in activities[category].most_common()
        ],
        hours=_hours(quarters, clock),
        days=_days(connection, scope, quarters, clock),
        zones=[
            shapes.ZoneSplit(zone=zone or None, **split(zones[zone]))
            for zone in sorted(zones, key=lambda name: (not name, name))
        ],
        motion=_motion(connection, scope),
        longest_waits=longest_waits(connection, scope, LISTED_WAITS),
        cycles=_cycles(connection, scope),
        deviations=_deviations(connection, scope),
    )


def floor_map(connection: sqlite3.Connection, scope: Scope, source: str) -> shapes.FloorMap:
    """Return the time spent on each square of one camera's floor plan."""
    seconds = floor_totals(connection, replace(scope, source=source))
    cells = [((x + 0.5) * CELL_M, (z + 0.5) * CELL_M, s) for (x, z), s in sorted(seconds.items())]
    return shapes.FloorMap(source=source, cell_m=CELL_M, cells=cells)


def _by_activity_and_zone(
    totals: TimeTotals,
) -> tuple[dict[str, Counter[str]], dict[str, Counter[str]]]:
    activities: dict[str, Counter[str]] = defaultdict(Counter)
    zones: dict[str, Counter[str]] = defaultdict(Counter)
    for (zone, activity, category), ms in totals.kinds.items():
        activities[category][activity] += ms
        zones[zone][category] += ms
    return activities, zones


def _hours(quarters: ByQuarter, clock: SiteClock) -> list[shapes.HourSplit]:
    hours: dict[int, Counter[str]] = defaultdict(Counter)
    for quarter, ms in quarters.items():
        hours[clock.hour_start(quarter * QUARTER_MS)].update(ms)
    return [shapes.HourSplit(start=from_ms(start), **split(ms)) for start, ms in hours.items()]


def _days(
    connection: sqlite3.Connection, scope: Scope, quarters: ByQuarter, clock: SiteClock
) -> list[shapes.DaySplit]:
    days: dict[date, Counter[str]] = defaultdict(Counter)
    day, turn = date.min, 0
    for quarter, ms in quarters.items():
        start = max(scope.from_ms, quarter * QUARTER_MS)
        end = min(scope.to_ms, (quarter + 1) * QUARTER_MS)
        if start >= turn:
            day = clock.working_day(start)
            turn = clock.day_start(day + ONE_DAY)
        if end <= turn:
            days[day].update(ms)
            continue
        # A night shift ends inside this quarter.
        next_day = day + ONE_DAY
        for which, part in ((day, scope.during(start, turn)), (next_day, scope.during(turn, end))):
            for part_ms in time_totals(connection, part).quarters.values():
                days[which].update(part_ms)
    return [shapes.DaySplit(day=day, **split(ms)) for day, ms in days.items()]


def _motion(connection: sqlite3.Connection, scope: Scope) -> shapes.MotionSummary:
    sums = motion_totals(connection, scope)

    def posture(name: str) -> shapes.Posture:
        seconds, seen_s = sums[f"{name}_s"], sums[f"{name}_seen_s"]
        return shapes.Posture(seconds=seconds, share=ratio(seconds, seen_s), seen_s=seen_s)

    return shapes.MotionSummary(
        walked_m=round(sums["walked_m"], 3) if sums["placed_s"] else None,
        walked_m_per_hour=ratio(sums["walked_m"], sums["placed_s"] / 3600),
        bent=posture("bent"),
        kneeling=posture("kneeling"),
        overhead=posture("overhead"),
    )


def _cycles(connection: sqlite3.Connection, scope: Scope) -> list[shapes.Cycles]:
    completed: dict[str, list[GoalRun]] = defaultdict(list)
    unfinished: Counter[str] = Counter()
    for run in goal_runs(connection, scope):
        if run.completed:
            completed[run.goal].append(run)
        else:
            unfinished[run.goal] += 1
    return [
        shapes.Cycles(
            goal=goal,
            completed=len(seconds),
            unfinished=unfinished[goal],
            mean_s=statistics.fmean(seconds) if seconds else None,
            median_s=statistics.median(seconds) if seconds else None,
            fastest_s=min(seconds, default=None),
            slowest_s=max(seconds, default=None),
            latest_s=seconds[-LISTED_CYCLES:],
            latest=[_moment(scope, run) for run in runs[-LISTED_CYCLES:]],
            slowest=_moment(scope, runs[seconds.index(max(seconds))]) if runs else None,
        )
        for goal in sorted({*completed, *unfinished})
        for runs in [completed[goal]]
        for seconds in [[(run.end_ms - run.start_ms) / 1000 for run in runs]]
    ]


def _deviations(connection: sqlite3.Connection, scope: Scope) -> list[shapes.DeviationCount]:
    return [
        shapes.DeviationCount(
            goal=row.goal,
            kind=row.kind,
            activity=row.activity,
            cause=row.cause,
            count=count,
            latest=_moment(scope, row),
        )
        for row, count in deviation_counts(connection, scope, LISTED_DEVIATIONS)
    ]


def _moment(scope: Scope, event: GoalRun | DeviationRow) -> shapes.Moment:
    return shapes.Moment(
        source=event.source,
        worker=scope.overlay.worker(event.source, event.worker),
        start=from_ms(event.start_ms),
        seconds=(event.end_ms - event.start_ms) / 1000,
    )
