"""Periods as users choose them: by two times, or by a name such as "Latest shift"."""

import sqlite3
from datetime import datetime

from pydantic import AwareDatetime

from capture.errors import InputError
from service.domain.events import Schema, to_ms
from service.domain.site import Site
from service.reports.site_clock import ONE_DAY, SiteClock
from service.store import SegmentFilter
from service.store.scope import recorded_span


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


def named_periods(connection: sqlite3.Connection, site: Site, source: str | None) -> list[Period]:
    """List the periods on offer, counted back from the latest segment to suit old recordings."""
    span = recorded_span(connection, source)
    everything = Period(name="Everything", start=None, end=None)
    if span is None:
        return [everything]
    first, last = span
    clock = SiteClock(site)

    def period(name: str, start: int, end: int | None = None) -> Period:
        def shown(unix_ms: int) -> datetime:
            return clock.local(unix_ms).replace(microsecond=0)

        return Period(
            name=name,
            start=shown(start) if start > first else None,
            end=shown(end) if end and end < last else None,
        )

    day = clock.working_day(last - 1)

    def days_back(count: int) -> int:
        return clock.day_start(day - count * ONE_DAY)

    periods = [period(f"Latest day, {day:%a %d %b}", days_back(0))]
    if last - first > 3_600_000:
        periods.append(period("Latest hour", last - 3_600_000))
    begun = [s for back in (1, 0) for s in clock.shifts_on(day - back * ONE_DAY) if s[0] < last]
    if begun and max(begun)[1] > first:
        periods.append(period("Latest shift", *max(begun)))
    if first < days_back(0):
        periods.append(period(f"{day - ONE_DAY:%a %d %b}", days_back(1), days_back(0)))
        periods.append(period("Latest 7 days", days_back(6)))
    if first < days_back(6):
        periods.append(period("The 7 days before", days_back(13), days_back(6)))
        periods.append(period("Latest 30 days", days_back(29)))
    return [*periods, everything]
