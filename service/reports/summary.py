"""Where the crew's time went in one period."""

import sqlite3
import statistics
from collections import Counter, defaultdict
from datetime import date

from service.domain.events import from_ms
from service.domain.site import Site
from service.reports import shapes
from service.reports.scope import FROM_SOURCE, Scope
from service.reports.shapes import UNCLASSIFIED, ratio
from service.reports.shares import (
    classified,
    coverage,
    direct_work_rate,
    in_order,
    split,
)
from service.reports.site_clock import ONE_DAY, SiteClock
from service.reports.totals import ByQuarter, TimeTotals, floor_totals, motion_totals, time_totals
from service.reports.waits import longest_waits
from service.store.rollup import CELL_M, QUARTER_MS, is_doubled

LISTED_CYCLES = 60
LISTED_DEVIATIONS = 20
SAME_EVENT_MS = 10_000


def _ended(table: str, *alike: str) -> str:
    """Counted once: in the period in which it ends, and for one of the cameras that told of it."""
    same = " AND ".join(f"other.{column} = own.{column}" for column in alike)
    told_twice = f"""{is_doubled("(start_ms + end_ms) / 2")} AND EXISTS (
        SELECT 1 FROM {table} other WHERE other.source != own.source AND {same}
        AND other.end_ms BETWEEN own.end_ms - {SAME_EVENT_MS} AND own.end_ms + {SAME_EVENT_MS}
    )"""
    return (
        f"{table} own WHERE end_ms > :from_ms AND end_ms <= :to_ms AND {FROM_SOURCE}"
        f" AND NOT (:source IS NULL AND {told_twice})"
    )


def summarize(
    connection: sqlite3.Connection, scope: Scope, site: Site, totals: TimeTotals | None = None
) -> shapes.Summary:
    """`totals` are the scope's, if the caller has read them already."""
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
        coverage=coverage(connection, scope, site, totals),
        categories=[
            shapes.CategoryShare(
                category=category,
                seconds=total[category] / 1000,
                share=share(category, total[category]),
            )
            for category in in_order(total)
        ],
        activities=[
            shapes.ActivityShare(
                activity=activity, category=category, seconds=ms / 1000, share=share(category, ms)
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
        longest_waits=longest_waits(connection, scope),
        cycles=_cycles(connection, scope),
        deviations=_deviations(connection, scope),
    )


def floor_map(connection: sqlite3.Connection, scope: Scope, source: str) -> shapes.FloorMap:
    """Of one camera, since each has a floor plan of its own."""
    seconds = floor_totals(connection, Scope(scope.from_ms, scope.to_ms, source, scope.zone))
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


def _motion(connection: sqlite3.Connection, scope: Scope) -> shapes.Motion:
    sums = motion_totals(connection, scope)

    def posture(name: str) -> shapes.Posture:
        seconds = sums[f"{name}_s"]
        return shapes.Posture(seconds=seconds, share=ratio(seconds, sums[f"{name}_seen_s"]))

    return shapes.Motion(
        walked_m=round(sums["walked_m"], 3) if sums["placed_s"] else None,
        walked_m_per_hour=ratio(sums["walked_m"], sums["placed_s"] / 3600),
        bent=posture("bent"),
        kneeling=posture("kneeling"),
        overhead=posture("overhead"),
    )


def _cycles(connection: sqlite3.Connection, scope: Scope) -> list[shapes.Cycles]:
    times: dict[str, list[float]] = defaultdict(list)
    unfinished: Counter[str] = Counter()
    for goal, completed, seconds in connection.execute(
        f"SELECT goal, completed, (end_ms - start_ms) / 1000.0 FROM {_ended('goals', 'goal')}"
        " ORDER BY end_ms",
        scope.parameters,
    ):
        if completed:
            times[goal].append(seconds)
        else:
            unfinished[goal] += 1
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
        )
        for goal in sorted({*times, *unfinished})
        for seconds in [times[goal]]
    ]


def _deviations(connection: sqlite3.Connection, scope: Scope) -> list[shapes.DeviationCount]:
    rows = connection.execute(
        f"SELECT goal, kind, activity, cause, count(*)"
        f" FROM {_ended('deviations', 'goal', 'kind')}"
        f" GROUP BY 1, 2, 3, 4 ORDER BY 5 DESC, 1, 2, 3 LIMIT {LISTED_DEVIATIONS}",
        scope.parameters,
    )
    return [
        shapes.DeviationCount(goal=goal, kind=kind, activity=activity, cause=cause, count=count)
        for goal, kind, activity, cause, count in rows
    ]
