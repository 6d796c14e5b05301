"""A period's segments and totals as spreadsheet tables, which add up to its summary."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from service.domain.events import from_ms
from service.domain.spreadsheet import table_csv
from service.reports.scope import CUT_TIMES, KINDS_IN_PLACE, SPARE_MS, Scope, segments_in_scope
from service.reports.shapes import Summary
from service.store import Store
from service.store.rollup import QUARTER_MS

_STEP_MS = 3_600_000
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
_STARTING_IN_STEP = f"""
    SELECT {CUT_TIMES}, {SPARE_MS}, source, worker, activity, zone, goal, confidence
    FROM {segments_in_scope(":step_from_ms", ":step_to_ms")}
    WHERE start_ms >= :step_from_ms OR :step_from_ms = :from_ms ORDER BY 1, source, worker
"""
_NEXT_BUSY_TIME = f"""
    SELECT min(ms) FROM (
        SELECT min(quarter) * {QUARTER_MS} AS ms FROM time_totals
        WHERE quarter >= :stop_quarter AND {KINDS_IN_PLACE}
        UNION ALL SELECT start_ms FROM open_segments WHERE start_ms >= :to_ms
    )
"""


def segments_csv(store: Store, scope: Scope, time_zone: ZoneInfo) -> Iterator[str]:
    """Open segments too, all cut at the period's edges, with times on the site's clock."""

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
        for start, end, spare, source, worker, activity, zone, goal, sure in _segments(store, scope)
        if end - start > spare
    )
    return table_csv(_SEGMENT_HEADER, rows)


def shares_csv(summary: Summary) -> Iterator[str]:
    rows = ((each.category, each.activity, each.seconds, each.share) for each in summary.activities)
    return table_csv(("category", "activity", "seconds", "share_of_classified_time"), rows)


def _segments(store: Store, scope: Scope) -> Iterator[tuple[Any, ...]]:
    """An hour of starts at a time, so that a slow download holds no snapshot open."""
    start: int | None = scope.from_ms
    while start is not None and start < scope.to_ms:
        step = scope.during(start, min((start // _STEP_MS + 1) * _STEP_MS, scope.to_ms))
        parameters = scope.parameters | {"step_from_ms": start, "step_to_ms": step.to_ms}
        with store.reading() as connection:
            rows = connection.execute(_STARTING_IN_STEP, parameters).fetchall()
            (next_ms,) = connection.execute(_NEXT_BUSY_TIME, step.parameters).fetchone()
        yield from rows
        start = None if next_ms is None else max(next_ms, step.to_ms)
