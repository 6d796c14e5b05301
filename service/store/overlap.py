"""The queries behind counting a worker once where two cameras see the same floor."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence

from service.store import rollup
from service.store.database import Store, Transaction
from service.store.pages import OVERLAPS, SEGMENTS_IN_PERIOD


def recorded_sources(connection: sqlite3.Connection) -> list[str]:
    return [name for (name,) in connection.execute("SELECT DISTINCT source FROM segment_kinds")]


def placed_sources(connection: sqlite3.Connection, quarter: int) -> list[str]:
    """Return the sources that have floor positions in a quarter of an hour."""
    query = "SELECT DISTINCT source FROM motion_totals WHERE quarter = ? AND placed_s"
    return [name for (name,) in connection.execute(query, (quarter,))]


def positions(
    connection: sqlite3.Connection, from_ms: int, to_ms: int
) -> Iterable[tuple[str, int, int, float, float, int | None]]:
    """Return source, worker, time, x and z of each sample that has a position, in time order.

    Last comes whether the worker was bent, kneeling or reaching overhead; null if that is unknown.
    """
    return connection.execute(
        "SELECT source, worker, time_ms, x, z, bent OR kneeling IS 1 OR overhead IS 1"
        " FROM samples WHERE x IS NOT NULL AND time_ms BETWEEN ? AND ? ORDER BY time_ms",
        (from_ms, to_ms),
    )


def view_quality(connection: sqlite3.Connection, quarter: int) -> dict[tuple[str, int], float]:
    """Score each source's workers from 0 to 2: how often the activity and the zone are known."""
    columns = (
        "source, worker, min(end_ms, :to_ms) - max(start_ms, :from_ms) AS ms,"
        " (activity != 'unknown') + (zone IS NOT NULL) AS known"
    )
    rows = connection.execute(
        "SELECT source, worker, total(known * ms) / max(1, sum(ms)) FROM ("
        f"SELECT {columns} FROM {SEGMENTS_IN_PERIOD} UNION ALL"
        f" SELECT {columns} FROM open_segments WHERE {OVERLAPS}) GROUP BY 1, 2",
        {"from_ms": quarter * rollup.QUARTER_MS, "to_ms": (quarter + 1) * rollup.QUARTER_MS},
    )
    return {(source, worker): quality for source, worker, quality in rows}


def has_changed_quarters(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM changed_quarters").fetchone() is not None


def take_changed_quarters(store: Store, after: int, limit: int) -> list[int]:
    """Claim quarters for matching. One that changes meanwhile stays for the next run."""
    with store.writing() as transaction:
        taken = transaction.connection.execute(
            "UPDATE changed_quarters SET taken = true WHERE quarter IN (SELECT quarter FROM"
            " changed_quarters WHERE quarter > ? ORDER BY quarter LIMIT ?) RETURNING quarter",
            (after, limit),
        )
        return sorted(quarter for (quarter,) in taken)


def save_doubles(transaction: Transaction, found: Mapping[int, Sequence[rollup.Double]]) -> None:
    """Replace the doubly seen time of the quarters that were taken, and mark them done."""
    for quarter, doubles in found.items():
        rollup.set_doubles(transaction.connection, quarter, doubles)
    transaction.connection.executemany(
        "DELETE FROM changed_quarters WHERE quarter = ? AND taken", zip(found)
    )
