"""A period's segments and totals as spreadsheet tables, which add up to its summary."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from service.domain.corrections import Correction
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
    "corrected",
    "role",
)


def segments_csv(store: Store, scope: Scope, time_zone: ZoneInfo) -> Iterator[str]:
    """Write the period's segments, open ones too, cut at its edges and on the site's clock."""

    # Spreadsheets read a time as a date only if it has no offset.
    @lru_cache(maxsize=1000)
    def minute(number: int) -> str:
        return f"{from_ms(number * 60_000).astimezone(time_zone):%Y-%m-%d %H:%M}:"

    seconds, overlay = [f"{second:02}" for second in range(60)], scope.overlay
    rows = (
        (
            minute(start // 60_000) + seconds[start // 1000 % 60],
            minute(end // 60_000) + seconds[end // 1000 % 60],
            (end - start - spare) / 1000,
            source,
            worker := overlay.worker(source, published),
            *what,
            "yes" if corrected else "",
            overlay.roles.get((source, worker)),
        )
        for (start, end, source, published, *what, corrected), spare in cut_segments(store, scope)
        if end - start > spare
    )
    return table_csv(_SEGMENT_HEADER, rows)


def corrections_csv(corrections: Iterable[Correction], time_zone: ZoneInfo) -> Iterator[str]:
    def local(moment: datetime | None) -> str | None:
        return f"{moment.astimezone(time_zone):%Y-%m-%d %H:%M:%S.%f}"[:-3] if moment else None

    header = ("correction", "made", "kind", "source", "workers", "start", "end", "activity", "role")
    rows = (
        (
            each.id,
            local(each.made),
            edit.kind,
            edit.source,
            " ".join(map(str, edit.workers)),
            local(edit.start),
            local(edit.end),
            edit.activity,
            edit.role,
        )
        for each in corrections
        for edit in each.edits
    )
    return table_csv(header, rows)


def shares_csv(summary: Summary) -> Iterator[str]:
    header = (
        "category",
        "activity",
        "seconds",
        "share_of_classified_time",
        "share_of_time_in_view",
    )
    rows = (
        (a.category, a.activity, a.seconds, a.share, a.share_in_view) for a in summary.activities
    )
    return table_csv(header, rows)
