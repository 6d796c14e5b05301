"""How figures and names are written for a reader."""

from datetime import datetime, time, timedelta
from typing import Protocol
from zoneinfo import ZoneInfo


class _Limits(Protocol):
    @property
    def low(self) -> float: ...

    @property
    def high(self) -> float: ...


def words(name: str) -> str:
    spaced = "tools and equipment" if name == "tools_equipment" else name.replace("_", " ")
    return spaced[:1].upper() + spaced[1:]


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{100 * share:.1f}%"


def percent_range(limits: _Limits | None, decimals: int = 1) -> str:
    """Write two shares, or one if they read the same."""
    if limits is None:
        return "n/a"
    ends = dict.fromkeys(f"{100 * each:.{decimals}f}%" for each in (limits.low, limits.high))
    return " to ".join(ends)


def period(start: datetime, end: datetime, time_zone: ZoneInfo) -> str:
    """Write a period by the site's clock: whole days by their dates alone."""
    first, last = start.astimezone(time_zone), end.astimezone(time_zone)
    day = "{:%a %d %b %Y}".format
    if first.time() == last.time() == time() and first < last:
        return " to ".join(dict.fromkeys([day(first), day(last - timedelta(days=1))]))
    clock = "%H:%M:%S" if end - start < timedelta(minutes=10) else "%H:%M"
    date = "" if first.date() == last.date() else f"{day(last)}, "
    return f"{day(first)}, {first:{clock}} to {date}{last:{clock}}"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}".replace("-", "\N{MINUS SIGN}")


def duration(seconds: float | None) -> str:
    """Write a length of time down to the second, so that the units of a column line up."""
    if seconds is None:
        return "n/a"
    if seconds < 9.95:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"
    return "{:,} h {:02} min {:02} s".format(*divmod(minutes, 60), rest)


def number(value: float) -> str:
    """Write a quantity or a rate with three significant figures, or all of its whole ones."""
    return f"{value:,.0f}" if value >= 99.95 else f"{float(f'{value:.3g}'):g}"


def distance(metres: float | None) -> str:
    if metres is None:
        return "n/a"
    return f"{metres:,.0f} m" if metres < 9999.5 else f"{metres / 1000:,.1f} km"
