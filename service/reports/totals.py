"""Reads a period's totals: whole quarters from the store's running sums, the rest from events."""

import sqlite3
from collections import Counter
from collections.abc import Iterable

from service.reports.scope import CUT_TIMES, IN_PLACE, SEGMENTS_IN_SCOPE, WHOLE_QUARTERS, Scope
from service.store import rollup

_SAMPLES = f"samples WHERE time_ms >= :from_ms AND time_ms < :to_ms AND {IN_PLACE}"

Cell = tuple[int, str, str, str, int]
"""Quarter, zone, activity, category and the milliseconds of workers' time. Keys may repeat."""


def time_cells(connection: sqlite3.Connection, scope: Scope) -> list[Cell]:
    parameters = scope.parameters
    cells: list[Cell] = connection.execute(
        f"SELECT quarter, zone, activity, category, sum(ms) FROM time_totals"
        f" WHERE {WHOLE_QUARTERS} GROUP BY quarter, zone, activity, category",
        parameters,
    ).fetchall()
    still_open = connection.execute(
        f"SELECT max(start_ms, :first_quarter * {rollup.QUARTER_MS}),"
        f" min(end_ms, :stop_quarter * {rollup.QUARTER_MS}), ifnull(zone, ''), activity, category"
        f" FROM open_segments WHERE {IN_PLACE}",
        parameters,
    )
    for start_ms, end_ms, zone, activity, category in still_open:
        for quarter, ms in rollup.quarters(start_ms, end_ms):
            cells.append((quarter, zone, activity, category, ms))
    for edge in scope.edges():
        cells += connection.execute(
            f"WITH cut (from_ms, to_ms, zone, activity, category) AS"
            f" (SELECT {CUT_TIMES}, ifnull(zone, ''), activity, category FROM {SEGMENTS_IN_SCOPE})"
            f" SELECT :quarter, zone, activity, category, sum(to_ms - from_ms) FROM cut"
            " GROUP BY zone, activity, category",
            edge.parameters | {"quarter": edge.from_ms // rollup.QUARTER_MS},
        )
    return cells


def motion_totals(connection: sqlite3.Connection, scope: Scope) -> dict[str, float]:
    """The sum of each column of `rollup.MOTION`."""

    def sums(terms: Iterable[str]) -> str:
        return ", ".join(f"total({term})" for term in terms)

    rows = connection.execute(
        f"SELECT {sums(rollup.MOTION)} FROM motion_totals WHERE {WHOLE_QUARTERS}", scope.parameters
    ).fetchall()
    for edge in scope.edges():
        query = f"SELECT {sums(rollup.MOTION.values())} FROM {_SAMPLES}"
        rows += connection.execute(query, edge.parameters)
    return dict(zip(rollup.MOTION, map(sum, zip(*rows, strict=True)), strict=True))


def floor_totals(connection: sqlite3.Connection, scope: Scope) -> Counter[tuple[int, int]]:
    """Seconds spent on each square of the floor."""
    day_ms = rollup.DAY_MS
    first_day, stop_day = -(-scope.from_ms // day_ms), scope.to_ms // day_ms
    rows = connection.execute(
        "SELECT cell_x, cell_z, sum(s) FROM floor_days"
        f" WHERE day >= :first_day AND day < :stop_day AND {IN_PLACE} GROUP BY 1, 2",
        scope.parameters | {"first_day": first_day, "stop_day": stop_day},
    ).fetchall()
    for part in scope.edges(day_ms):
        rows += connection.execute(
            f"SELECT cell_x, cell_z, sum(s) FROM floor_totals WHERE {WHOLE_QUARTERS} GROUP BY 1, 2",
            part.parameters,
        )
    for edge in scope.edges():
        rows += connection.execute(
            f"SELECT {rollup.CELL}, count(*) FROM {_SAMPLES} AND x IS NOT NULL GROUP BY 1, 2",
            edge.parameters,
        )
    seconds: Counter[tuple[int, int]] = Counter()
    for x, z, total in rows:
        seconds[x, z] += total
    return seconds
