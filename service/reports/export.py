"""A period's segments and totals as spreadsheet tables, which add up to its summary."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from service.events import from_ms
from service.reports.scope import IN_PLACE, SEGMENTS_IN_SCOPE, Scope
from service.reports.shapes import Summary
from service.reports.spreadsheet import table_csv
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
    SELECT max(start_ms, :from_ms), min(end_ms, :last_ms), {", ".join(_SEGMENT_HEADER[3:])}
    FROM {SEGMENTS_IN_SCOPE} WHERE start_ms >= :from_ms OR :first ORDER BY 1, source, worker
"""
_NEXT_BUSY_TIME = f"""
    SELECT min(ms) FROM (
        SELECT min(quarter) * {QUARTER_MS} AS ms FROM time_totals
        WHERE quarter >= :stop_quarter AND {IN_PLACE}
        UNION ALL SELECT start_ms FROM open_segments WHERE start_ms >= :to_ms
    )
"""


def segments_csv(store: Store, scope: Scope, time_zone: ZoneInfo) -> Iterator[str]:
    """Open segments too, all cut at the period's edges, with times on the site's clock."""

    def local(unix_ms: int) -> str:
        # Spreadsheets read a time as a date only if it has no offset.
        moment = from_ms(unix_ms).astimezone(time_zone).replace(tzinfo=None)
        return moment.isoformat(" ", "seconds")

    rows = (
        (local(start), local(end), (end - start) / 1000, *rest)
        for start, end, *rest in _segments(store, scope)
    )
    return table_csv(_SEGMENT_HEADER, rows)


def shares_csv(summary: Summary) -> Iterator[str]:
    rows = ((each.category, each.activity, each.seconds, each.share) for each in summary.activities)
    return table_csv(("category", "activity", "seconds", "share_of_classified_time"), rows)


def _segments(store: Store, scope: Scope) -> Iterator[tuple[int, int, *tuple[object, ...]]]:
    """An hour of starts at a time, so that a slow download holds no snapshot open."""
    start: int | None = scope.from_ms
    while start is not None and start < scope.to_ms:
        step = scope.during(start, min((start // _STEP_MS + 1) * _STEP_MS, scope.to_ms))
        parameters = step.parameters | {"last_ms": scope.to_ms, "first": start == scope.from_ms}
        with store.reading() as connection:
            rows = connection.execute(_STARTING_IN_STEP, parameters).fetchall()
            (next_ms,) = connection.execute(_NEXT_BUSY_TIME, parameters).fetchone()
        yield from rows
        start = None if next_ms is None else max(next_ms, step.to_ms)
