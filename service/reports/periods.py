"""Periods as users choose them: by two times, or by a name such as "Latest shift"."""

import sqlite3
from dataclasses import replace
from datetime import datetime

from pydantic import AwareDatetime

from capture.errors import InputError
from service.domain.events import Schema, to_ms
from service.domain.site import Site
from service.reports.site_clock import ONE_DAY, SiteClock
from service.store import SegmentFilter
from service.store.scope import recorded_span

HOUR_MS = 3_600_000
HANDOVER_MS = 900_000
"""Work this soon after a change of shift may still be the outgoing crew's."""


class Period(Schema):
    """A named period, in the site's time zone. An open side runs to the first or last segment."""

    name: str
    start: AwareDatetime | None
    end: AwareDatetime | None


def selected(
    site: Site, start: datetime | None, end: datetime | None, source: str | None, zone: str | None
) -> SegmentFilter:
    """Turn a user's choice into a filter. Times with no offset are by the site's clock."""
    first, last = (to_ms(site.localize(moment)) if moment else None for moment in (start, end))
    if first is not None and last is not None and last < first:
        raise InputError("The period ends before it starts. Swap the two times.")
    return SegmentFilter(source=source, zone=zone, from_ms=first, to_ms=last)


def selected_baseline(
    site: Site, start: datetime | None, end: datetime | None, period: SegmentFilter
) -> SegmentFilter | None:
    """Turn a choice of baseline into a filter. An open side stops where the period does."""
    if not (start or end):
        return None
    baseline = selected(site, start, end, period.source, period.zone)
    if end is None and (baseline.from_ms or 0) < (period.from_ms or 0):
        return replace(baseline, to_ms=period.from_ms)
    if start is None and period.to_ms and (baseline.to_ms or 0) > period.to_ms:
        return replace(baseline, from_ms=period.to_ms)
    return baseline


def named_periods(connection: sqlite3.Connection, site: Site) -> list[Period]:
    """List the periods on offer, counted back from the latest segment to suit old recordings.

    They are the same for every camera, and all but the last have both ends, so that an address
    which holds one means the same time later.
    """
    span = recorded_span(connection)
    everything = Period(name="Everything", start=None, end=None)
    if span is None:
        return [everything]
    first, last = span
    clock = SiteClock(site)

    def period(name: str, start: int, end: int) -> Period:
        return Period(name=name, start=clock.local(start), end=clock.local(end))

    day = clock.working_day(last - 1)
    end = clock.day_start(day + ONE_DAY)
    if _is_overrun(clock, clock.day_start(day), span):
        day, end = day - ONE_DAY, _next_minute(last)

    def days_back(count: int) -> int:
        return clock.day_start(day - count * ONE_DAY)

    periods = [period(f"Latest day, {day:%a %d %b}", days_back(0), end)]
    if last - first > HOUR_MS:
        periods.append(period("Latest hour", _next_minute(last) - HOUR_MS, _next_minute(last)))
    shifts = [s for back in (1, 0) for s in clock.shifts_on(day - back * ONE_DAY)]
    begun = [
        s for s in shifts if s[0] < last and s[1] > first and not _is_overrun(clock, s[0], span)
    ]
    if begun:
        periods.append(period("Latest shift", *max(begun)))
    if first < days_back(0):
        periods.append(period(f"{day - ONE_DAY:%a %d %b}", days_back(1), days_back(0)))
        periods.append(period("Latest 7 days", days_back(6), end))
    if first < days_back(6):
        periods.append(period("The 7 days before", days_back(13), days_back(6)))
        periods.append(period("Latest 30 days", days_back(29), end))
    return [*periods, everything]


def _is_overrun(clock: SiteClock, turn_ms: int, recorded: tuple[int, int]) -> bool:
    """Tell whether all that was recorded after a moment is a shift running past its end there."""
    first, last = recorded
    ended = any(end == turn_ms for _, end in clock.shifts(turn_ms - 1, turn_ms + 1))
    relieved = any(start >= turn_ms for start, _ in clock.shifts(turn_ms - 1, last))
    return ended and first < turn_ms and last - turn_ms <= (HANDOVER_MS if relieved else HOUR_MS)


def _next_minute(unix_ms: int) -> int:
    return -(-unix_ms // 60_000) * 60_000
