"""Reads a period's totals: whole quarters from the store's running sums, the rest from events."""

import sqlite3
from collections import Counter
from collections.abc import Iterator

from service.reports.motion import Sample
from service.reports.scope import CUT_TIMES, IN_PLACE, SEGMENTS_IN_SCOPE, WHOLE_QUARTERS, Scope
from service.store import rollup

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
    """The sum of each of `rollup.MOTION_COLUMNS`."""
    sums = ", ".join(f"total({column})" for column in rollup.MOTION_COLUMNS)
    rows = connection.execute(
        f"SELECT {sums} FROM motion_totals WHERE {WHOLE_QUARTERS}", scope.parameters
    ).fetchall()
    rows += map(rollup.motion_of, _edge_samples(connection, scope))
    return dict(zip(rollup.MOTION_COLUMNS, map(sum, zip(*rows, strict=True)), strict=True))


def floor_totals(connection: sqlite3.Connection, scope: Scope) -> Counter[tuple[int, int]]:
    """Seconds spent on each square of the floor."""
    rows = connection.execute(
        f"SELECT cell_x, cell_z, sum(s) FROM floor_totals WHERE {WHOLE_QUARTERS}"
        " GROUP BY cell_x, cell_z",
        scope.parameters,
    )
    seconds = Counter({(x, z): total for x, z, total in rows})
    seconds.update(filter(None, map(rollup.cell_of, _edge_samples(connection, scope))))
    return seconds


def _edge_samples(connection: sqlite3.Connection, scope: Scope) -> Iterator[Sample]:
    for edge in scope.edges():
        rows = connection.execute(f"{rollup.SAMPLES_IN_PERIOD} AND {IN_PLACE}", edge.parameters)
        yield from map(Sample._make, rows)
