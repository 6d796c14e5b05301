"""Turns milliseconds by category into rates and coverage."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from service.domain.site import CATEGORIES, Site
from service.reports.shapes import UNCLASSIFIED, Coverage, RateRange, ratio
from service.reports.site_clock import Interval, SiteClock, merged
from service.store.period_events import camera_gaps
from service.store.rollup import QUARTER_MS
from service.store.scope import Scope
from service.store.totals import ByQuarter, TimeTotals, time_totals


def in_order(categories: Iterable[str]) -> list[str]:
    """Sort categories as every table and chart shows them, from direct work to unclassified."""
    given = set(categories)
    return [each for each in CATEGORIES if each in given] + sorted(given.difference(CATEGORIES))


def classified(ms: Mapping[str, float]) -> float:
    return sum(ms.values()) - ms.get(UNCLASSIFIED, 0)


def direct_work_rate(ms: Mapping[str, float]) -> float | None:
    return ratio(ms.get("direct_work", 0), classified(ms))


def direct_work_range(ms: Mapping[str, float]) -> RateRange | None:
    """Return the shares of all time in view that the unclassified time allows for direct work."""
    if not (whole := sum(ms.values())):
        return None
    work = ms.get("direct_work", 0)
    return RateRange(low=work / whole, high=(work + ms.get(UNCLASSIFIED, 0)) / whole)


def split(ms: Mapping[str, int]) -> dict[str, Any]:
    """The fields of a `Split`."""
    return {
        "direct_work_rate": direct_work_rate(ms),
        "categories": {category: ms[category] / 1000 for category in in_order(ms)},
    }


def coverage(
    connection: sqlite3.Connection, scope: Scope, site: Site, totals: TimeTotals
) -> Coverage:
    ms = totals.categories
    scheduled_s = out_of_view_s = None
    if site.crew_size and site.shifts:
        # Whoever another camera saw was not out of view.
        anywhere = replace(scope, source=None)
        quarters = (totals if scope.source is None else time_totals(connection, anywhere)).quarters
        # A replay's clock can run ahead of the wall's.
        now_ms = max(round(time.time() * 1000), (max(quarters, default=-1) + 1) * QUARTER_MS)
        shifts = SiteClock(site).shifts(scope.from_ms, min(scope.to_ms, now_ms))
        scheduled_s = site.crew_size * _length(shifts) / 1000
        out_of_view_s = _missing_ms(connection, anywhere, shifts, site.crew_size, quarters) / 1000
    return Coverage(
        in_view_s=ms.total() / 1000,
        classified_s=classified(ms) / 1000,
        unclassified_s=ms[UNCLASSIFIED] / 1000,
        classified_share=ratio(classified(ms), ms.total()),
        seen_twice_s=totals.spare_ms / 1000,
        gap_s=_gap_ms(connection, scope) / 1000,
        scheduled_s=scheduled_s,
        out_of_view_s=out_of_view_s,
        corrected_s=totals.corrected_ms / 1000,
        dropped_s=totals.dropped_ms / 1000,
    )


def _length(intervals: Iterable[Interval]) -> int:
    return sum(end - start for start, end in intervals)


def _missing_ms(
    connection: sqlite3.Connection,
    scope: Scope,
    shifts: Sequence[Interval],
    crew_size: int,
    quarters: ByQuarter,
) -> int:
    """Add up scheduled time with nobody in view, by shift, so that visitors hide no absence."""
    missing = 0
    for start, end in shifts:
        shift = scope.during(start, end)
        seen = sum(quarters[q].total() for q in shift.whole_quarters if q in quarters)
        for edge in shift.edges():
            if edge.from_ms // QUARTER_MS in quarters:
                seen += time_totals(connection, edge).kinds.total()
        missing += max(0, crew_size * (end - start) - seen)
    return missing


def _gap_ms(connection: sqlite3.Connection, scope: Scope) -> int:
    gaps = defaultdict(list)
    for source, start, end in camera_gaps(connection, scope):
        gaps[source].append((start, end))
    return sum(_length(merged(of_source)) for of_source in gaps.values())
