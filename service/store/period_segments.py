"""Reads a period's segments, for the longest waits, the crew-balance chart and exports."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from service.store.columns import Column, read_columns
from service.store.database import Store
from service.store.pages import OVERLAPS, segments_during
from service.store.rollup import QUARTER_MS
from service.store.rows import CATEGORY
from service.store.scope import (
    CUT_TIMES,
    IN_PLACE,
    KINDS_IN_PLACE,
    SEGMENTS_IN_SCOPE,
    SPARE_MS,
    Scope,
    segments_in_scope,
)

_COLUMNS = f"source, worker, zone, {CUT_TIMES}"
_COUNTS = f"{OVERLAPS} AND 2 * {SPARE_MS} < min(end_ms, :to_ms) - max(start_ms, :from_ms)"
_STEP_MS = 3_600_000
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


class SegmentColumns(NamedTuple):
    """A period's segments as arrays. `kind` indexes `kinds`: a source, activity and category."""

    kinds: list[tuple[str, str, str]]
    kind: Column
    worker: Column
    start_ms: Column
    end_ms: Column


def segment_columns(connection: sqlite3.Connection, scope: Scope) -> SegmentColumns:
    kinds = connection.execute(
        f"SELECT kind, source, activity, {CATEGORY} FROM segment_kinds WHERE {IN_PLACE} ORDER BY 1",
        scope.parameters,
    ).fetchall()
    kind, *rest = read_columns(
        connection,
        ["kind", "worker", "max(start_ms, :from_ms)", "min(end_ms, :to_ms)"],
        f"FROM {SEGMENTS_IN_SCOPE} s CROSS JOIN segment_kinds k"
        " ON (k.source, k.activity, k.zone) = (s.source, s.activity, ifnull(s.zone, ''))",
        scope.parameters,
    )
    kind = np.searchsorted([row[0] for row in kinds], kind)
    return SegmentColumns([row[1:] for row in kinds], kind, *rest)


def cut_segments(
    store: Store, scope: Scope
) -> Iterator[tuple[int, int, int, str, int, str, str | None, str | None, float]]:
    """Yield segments by start, reading an hour at a time so that no snapshot stays open."""
    start: int | None = scope.from_ms
    while start is not None and start < scope.to_ms:
        step = scope.during(start, min((start // _STEP_MS + 1) * _STEP_MS, scope.to_ms))
        parameters = scope.parameters | {"step_from_ms": start, "step_to_ms": step.to_ms}
        with store.reading() as connection:
            rows = connection.execute(_STARTING_IN_STEP, parameters).fetchall()
            (next_ms,) = connection.execute(_NEXT_BUSY_TIME, step.parameters).fetchone()
        yield from rows
        start = None if next_ms is None else max(next_ms, step.to_ms)


def longest_waits(
    connection: sqlite3.Connection, scope: Scope, count: int
) -> list[tuple[str, int, str | None, int, int]]:
    """Return the source, worker, zone, start and end of the longest waits.

    Only the quarters whose longest waiting segment could still make the list are read.
    """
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
        if sum(end - start >= longest_ms for *_, start, end in found) >= count:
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
    return sorted(found, key=lambda row: (row[3] - row[4], row[3], row[:2]))[:count]
