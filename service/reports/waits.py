"""A period's longest waits."""

import sqlite3

from service.domain.events import from_ms
from service.reports.scope import CUT_TIMES, IN_PLACE, SPARE_MS, Scope
from service.reports.shapes import Wait
from service.store.pages import OVERLAPS, segments_during
from service.store.rollup import QUARTER_MS
from service.store.rows import CATEGORY

LISTED_WAITS = 10

_COLUMNS = f"source, worker, zone, {CUT_TIMES}"
_COUNTS = f"{OVERLAPS} AND 2 * {SPARE_MS} < min(end_ms, :to_ms) - max(start_ms, :from_ms)"


def longest_waits(connection: sqlite3.Connection, scope: Scope) -> list[Wait]:
    """Reads only the quarters whose longest waiting segment could still make the list."""
    parameters = scope.parameters
    waiting = f"{CATEGORY} = 'waiting' AND {IN_PLACE}"
    found = set(
        connection.execute(
            f"SELECT {_COLUMNS} FROM open_segments WHERE {waiting} AND {_COUNTS}", parameters
        )
    )
    candidates = connection.execute(
        "SELECT longest_ms, quarter, kind FROM time_totals"
        " WHERE quarter >= :first_quarter - 1 AND quarter <= :stop_quarter"
        f" AND +kind IN (SELECT kind FROM segment_kinds WHERE {waiting})"
        " ORDER BY longest_ms DESC, quarter",
        parameters,
    )
    for longest_ms, quarter, kind in candidates:
        if sum(end - start >= longest_ms for *_, start, end in found) >= LISTED_WAITS:
            break
        start_ms = quarter * QUARTER_MS
        found.update(
            connection.execute(
                f"SELECT {_COLUMNS} FROM {segments_during(':low', ':high')} WHERE {_COUNTS}"
                " AND (source, activity, ifnull(zone, ''))"
                " = (SELECT source, activity, zone FROM segment_kinds WHERE kind = :kind)",
                parameters | {"low": start_ms, "high": start_ms + QUARTER_MS, "kind": kind},
            )
        )
    listed = sorted(found, key=lambda row: (row[3] - row[4], row[3], row[:2]))[:LISTED_WAITS]
    return [
        Wait(source=source, worker=worker, zone=zone, start=from_ms(a), seconds=(b - a) / 1000)
        for source, worker, zone, a, b in listed
    ]
