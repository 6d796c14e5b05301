"""The queries of a study and of Review: which sources there are, and starting one afresh."""

import sqlite3
from collections.abc import Sequence

from service.store import rollup
from service.store.database import Transaction, read_meta
from service.store.pages import BLOCK_BITS
from service.store.rows import TABLES

_Excluded = tuple[int, int, int]


def source_spans(connection: sqlite3.Connection) -> dict[str, tuple[int, int]]:
    """Return, in Unix milliseconds, when each source's first segment starts and its last ends."""
    rows = connection.execute(
        "SELECT source, min(first_ms), max(last_ms) FROM (SELECT source, first_ms, last_ms"
        " FROM segment_kinds UNION ALL SELECT source, start_ms, end_ms FROM open_segments)"
        " GROUP BY source ORDER BY source"
    )
    return {source: (start_ms, end_ms) for source, start_ms, end_ms in rows}


def corrected_activities(connection: sqlite3.Connection) -> list[str]:
    """List the activities that corrections name, in the order of their first use."""
    query = "SELECT activity FROM edits WHERE activity IS NOT NULL GROUP BY 1 ORDER BY min(n)"
    return [activity for (activity,) in connection.execute(query)]


def note_excluded(transaction: Transaction, source: str, spans: Sequence[_Excluded]) -> None:
    """Record the time that workers spent in exclusion zones, each as a worker and two times."""
    transaction.put(f"excluded:{source}", spans)


def excluded_time(connection: sqlite3.Connection, source: str) -> list[_Excluded]:
    return read_meta(connection, f"excluded:{source}", list[_Excluded]) or []


def delete_events(transaction: Transaction, source: str) -> None:
    """Delete a source's events and samples, and their share of the totals. Corrections stay."""
    connection = transaction.connection
    span = source_spans(connection).get(source)
    sampled = connection.execute(
        "SELECT min(time_ms), max(time_ms) FROM samples WHERE source = ?", (source,)
    ).fetchone()
    tables = [table.name for table in TABLES.values()]
    for table in (*tables, "open_segments", "samples", "segment_kinds"):
        connection.execute(f"DELETE FROM {table} WHERE source = ?", (source,))
    if times := [moment for moment in (*(span or ()), *sampled) if moment is not None]:
        rollup.rebuild(connection, min(times), max(times))
    connection.execute("DELETE FROM time_totals WHERE kind NOT IN (SELECT kind FROM segment_kinds)")
    connection.execute("DELETE FROM segment_blocks")
    connection.execute(
        f"INSERT INTO segment_blocks SELECT seq >> {BLOCK_BITS} AS block,"
        f" start_ms / {rollup.DAY_MS} AS day, min(start_ms), max(end_ms),"
        " iif(min(source) = max(source), source, NULL) FROM segments GROUP BY block, day"
    )
