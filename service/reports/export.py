"""A period's segments and totals as spreadsheet tables, which add up to its summary."""

from collections.abc import Iterator
from functools import lru_cache
from zoneinfo import ZoneInfo

from service.domain.events import from_ms
from service.domain.spreadsheet import table_csv
from service.reports.shapes import Summary
from service.store import Store
from service.store.period_segments import cut_segments
from service.store.scope import Scope

_SEGMENT_HEADER = (
    "start",
    "end",
    "seconds",
    "source",
    "worker",
    "activity",
    "category",
    "zone",
    "goal",
    "confidence",
)


def segments_csv(store: Store, scope: Scope, time_zone: ZoneInfo) -> Iterator[str]:
    """Write the period's segments, open ones too, cut at its edges and on the site's clock."""

    # Spreadsheets read a time as a date only if it has no offset.
    @lru_cache(maxsize=1000)
    def minute(number: int) -> str:
        return f"{from_ms(number * 60_000).astimezone(time_zone):%Y-%m-%d %H:%M}:"

    seconds, categorize = [f"{second:02}" for second in range(60)], store.categorize
    rows = (
        (
            minute(start // 60_000) + seconds[start // 1000 % 60],
            minute(end // 60_000) + seconds[end // 1000 % 60],
            (end - start - spare) / 1000,
            source,
            worker,
            activity,
            categorize(source, activity, zone),
            zone,
            goal,
            sure,
        )
        for start, end, spare, source, worker, activity, zone, goal, sure in cut_segments(
            store, scope
        )
        if end - start > spare
    )
    return table_csv(_SEGMENT_HEADER, rows)


def shares_csv(summary: Summary) -> Iterator[str]:
    rows = ((each.category, each.activity, each.seconds, each.share) for each in summary.activities)
    return table_csv(("category", "activity", "seconds", "share_of_classified_time"), rows)
