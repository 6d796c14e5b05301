"""Reads a period's segments, for the longest waits, the crew-balance chart and exports."""

import heapq
import sqlite3
from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple

import numpy as np

from service.store.columns import Column, read_columns
from service.store.database import Store
from service.store.overlay import NOT_HIDDEN, Piece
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
from service.store.totals import spare_of

_STEP_MS = 3_600_000
_PIECE = f"{CUT_TIMES}, source, worker, activity, {CATEGORY}, zone, goal, confidence"
_MOSTLY_COUNTED = f"2 * {SPARE_MS} < min(end_ms, :to_ms) - max(start_ms, :from_ms)"
_STARTING_IN_STEP = f"""
    SELECT {CUT_TIMES}, source, worker, activity, zone, goal, confidence, {SPARE_MS}
    FROM {segments_in_scope(":step_from_ms", ":step_to_ms")}
    WHERE (start_ms >= :step_from_ms OR :step_from_ms = :from_ms) AND {NOT_HIDDEN} ORDER BY 1, 3, 4
"""
_NEXT_BUSY_TIME = f"""
    SELECT min(ms) FROM (
        SELECT min(quarter) * {QUARTER_MS} AS ms FROM time_totals
        WHERE quarter >= :stop_quarter AND {KINDS_IN_PLACE}
        UNION ALL SELECT start_ms FROM open_segments WHERE start_ms >= :to_ms
    )
"""


class SegmentColumns(NamedTuple):
    """A period's corrected segments as arrays, with joined visits under one number."""

    kinds: list[tuple[str, str, str]]
    """Each a source, an activity and its category."""
    kind: Column
    worker: Column
    start_ms: Column
    end_ms: Column


def segment_columns(connection: sqlite3.Connection, scope: Scope) -> SegmentColumns:
    named = connection.execute(
        f"SELECT kind, source, activity, {CATEGORY} FROM segment_kinds WHERE {IN_PLACE} ORDER BY 1",
        scope.parameters,
    ).fetchall()
    kind, *rest = read_columns(
        connection,
        ["kind", "worker", "max(start_ms, :from_ms)", "min(end_ms, :to_ms)"],
        f"FROM {SEGMENTS_IN_SCOPE} s CROSS JOIN segment_kinds k"
        " ON (k.source, k.activity, k.zone) = (s.source, s.activity, ifnull(s.zone, ''))"
        f" WHERE {NOT_HIDDEN}",
        scope.parameters,
    )
    kinds: list[tuple[str, str, str]] = [row[1:] for row in named]
    columns = np.array([np.searchsorted([row[0] for row in named], kind), *rest], np.int64)
    if shown := list(scope.cut(scope.overlay.shown)):
        kinds += {(each.source, each.activity, each.category) for each in shown}
        number = {each: n for n, each in enumerate(kinds)}
        rows = [(number[p.source, p.activity, p.category], p.worker, *p[:2]) for p in shown]
        columns = np.hstack([columns, np.transpose(rows)])
    for (source, worker), visits in scope.overlay.joined.items():
        rows_of = np.flatnonzero(columns[1] == worker)
        of_source = np.array([each[0] == source for each in kinds], bool)
        columns[1, rows_of[of_source[columns[0, rows_of]]]] = min(visits)
    return SegmentColumns(kinds, *columns)


def cut_segments(store: Store, scope: Scope) -> Iterator[tuple[Piece, int]]:
    """Yield corrected segments by start, each with the milliseconds that another camera counts."""
    with store.reading() as connection:
        shown = [
            (each, spare_of(connection, scope, each)) for each in scope.cut(scope.overlay.shown)
        ]
    return heapq.merge(_untouched_segments(store, scope), shown, key=lambda each: each[0].start_ms)


def _untouched_segments(store: Store, scope: Scope) -> Iterator[tuple[Piece, int]]:
    """Read an hour at a time, so that a slow download holds no snapshot open."""
    start: int | None = scope.from_ms
    categorize = store.categorize
    while start is not None and start < scope.to_ms:
        step = scope.during(start, min((start // _STEP_MS + 1) * _STEP_MS, scope.to_ms))
        parameters = scope.parameters | {"step_from_ms": start, "step_to_ms": step.to_ms}
        with store.reading() as connection:
            rows = connection.execute(_STARTING_IN_STEP, parameters).fetchall()
            (next_ms,) = connection.execute(_NEXT_BUSY_TIME, step.parameters).fetchone()
        for a, b, source, worker, activity, zone, goal, sure, spare in rows:
            category = categorize(source, activity, zone)
            yield Piece(a, b, source, worker, activity, category, zone, goal, sure), spare
        start = None if next_ms is None else max(next_ms, step.to_ms)


def longest_stretches(
    connection: sqlite3.Connection, scope: Scope, category: str, count: int
) -> list[Piece]:
    """Return a category's longest segments.

    Only the quarters whose longest segment could still make the list are read.
    """
    parameters = scope.parameters | {"category": category}
    alike = f"{CATEGORY} = :category AND {IN_PLACE}"
    counts = f"{OVERLAPS} AND {_MOSTLY_COUNTED} AND {NOT_HIDDEN}"
    query = f"SELECT {_PIECE} FROM open_segments WHERE {alike} AND {counts}"
    found = set(starmap(Piece, connection.execute(query, parameters)))
    found.update(
        piece
        for piece in _rejoined(scope, category)
        if 2 * spare_of(connection, scope, piece) < piece.end_ms - piece.start_ms
    )
    candidates = connection.execute(
        "SELECT longest_ms, quarter, kind FROM time_totals"
        " WHERE quarter >= :first_quarter - 1 AND quarter <= :stop_quarter"
        f" AND +kind IN (SELECT kind FROM segment_kinds WHERE {alike})"
        " ORDER BY longest_ms DESC, quarter",
        parameters,
    )
    for longest_ms, quarter, kind in candidates:
        if sum(each.end_ms - each.start_ms >= longest_ms for each in found) >= count:
            break
        start_ms = quarter * QUARTER_MS
        rows = connection.execute(
            f"SELECT {_PIECE} FROM {segments_during(':low', ':high')} WHERE {counts}"
            " AND (source, activity, ifnull(zone, ''))"
            " = (SELECT source, activity, zone FROM segment_kinds WHERE kind = :kind)",
            parameters | {"low": start_ms, "high": start_ms + QUARTER_MS, "kind": kind},
        )
        found.update(starmap(Piece, rows))
    return sorted(found, key=lambda p: (p.start_ms - p.end_ms, p.start_ms, p[2:4]))[:count]


def _rejoined(scope: Scope, category: str) -> list[Piece]:
    """Return a category's corrected pieces, with those that continue one another made one."""
    by_end: dict[tuple[object, ...], Piece] = {}
    for piece in scope.cut(each for each in scope.overlay.shown if each.category == category):
        alike = (piece.source, piece.worker, piece.activity, piece.zone)
        if before := by_end.pop((piece.start_ms, *alike), None):
            corrected = piece.corrected or before.corrected
            piece = piece._replace(start_ms=before.start_ms, corrected=corrected)
        by_end[piece.end_ms, *alike] = piece
    return list(by_end.values())
