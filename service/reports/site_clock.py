"""Hours, working days and shifts by the site's own clock."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from functools import cache

from service.domain.events import from_ms, to_ms
from service.domain.site import DAYS, Site

ONE_DAY = timedelta(days=1)
Interval = tuple[int, int]


class SiteClock:
    def __init__(self, site: Site) -> None:
        self._zone = site.time_zone
        self._shifts = site.shifts
        self.day_start = cache(self._day_start)

    def local(self, unix_ms: int) -> datetime:
        return from_ms(unix_ms).astimezone(self._zone)

    def hour_start(self, unix_ms: int) -> int:
        """Return the local hour's start in Unix time, which keeps a repeated hour apart."""
        moment = self.local(unix_ms)
        return unix_ms - (moment.minute * 60 + moment.second) * 1000 - unix_ms % 1000

    def working_day(self, unix_ms: int) -> date:
        """Return the day that a moment counts for: a night shift's is the day on which it began."""
        day = self.local(unix_ms).date()
        return day if unix_ms >= self.day_start(day) else day - ONE_DAY

    def shifts(self, start_ms: int, end_ms: int) -> list[Interval]:
        """Return each shift's part of a period. Shifts that meet or overlap stay apart."""
        if not self._shifts:
            return []
        first = self.local(start_ms).date() - ONE_DAY
        days = range((self.local(end_ms).date() - first).days + 1)
        every = (shift for later in days for shift in self.shifts_on(first + later * ONE_DAY))
        cut = ((max(start, start_ms), min(end, end_ms)) for start, end in sorted(set(every)))
        return [(start, end) for start, end in cut if start < end]

    def shifts_on(self, day: date) -> Iterator[Interval]:
        for shift in self._shifts:
            if DAYS[day.weekday()] in shift.days:
                last_day = day if shift.end > shift.start else day + ONE_DAY
                yield self._at(day, shift.start), self._at(last_day, shift.end)

    def _day_start(self, day: date) -> int:
        return max([self._at(day, time()), *(end for _, end in self.shifts_on(day - ONE_DAY))])

    def _at(self, day: date, clock: time) -> int:
        return to_ms(datetime.combine(day, clock, self._zone))


def merged(intervals: Iterable[Interval]) -> list[Interval]:
    """Return the union of the intervals, in order."""
    joined: list[Interval] = []
    for start, end in sorted(intervals):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        elif start < end:
            joined.append((start, end))
    return joined
