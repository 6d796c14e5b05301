"""Reads a period's goals, deviations and camera gaps."""

import sqlite3
import time

from service.store.rollup import is_doubled
from service.store.scope import CUT_TIMES, FROM_SOURCE, Scope

SAME_EVENT_MS = 10_000


def _ended(table: str, *alike: str) -> str:
    """Select each event once: in the period in which it ends, and from one camera only."""
    same = " AND ".join(f"other.{column} = own.{column}" for column in alike)
    told_twice = f"""{is_doubled("(start_ms + end_ms) / 2")} AND EXISTS (
        SELECT 1 FROM {table} other WHERE other.source != own.source AND {same}
        AND other.end_ms BETWEEN own.end_ms - {SAME_EVENT_MS} AND own.end_ms + {SAME_EVENT_MS}
    )"""
    return (
        f"{table} own WHERE end_ms > :from_ms AND end_ms <= :to_ms AND {FROM_SOURCE}"
        f" AND NOT (:source IS NULL AND {told_twice})"
    )


def goal_runs(connection: sqlite3.Connection, scope: Scope) -> list[tuple[str, bool, float]]:
    """Return each run's goal, whether it was completed, and its seconds, oldest first."""
    return connection.execute(
        f"SELECT goal, completed, (end_ms - start_ms) / 1000.0 FROM {_ended('goals', 'goal')}"
        " ORDER BY end_ms",
        scope.parameters,
    ).fetchall()


def deviation_counts(
    connection: sqlite3.Connection, scope: Scope, limit: int
) -> list[tuple[str, str, str, str | None, int]]:
    """Count deviations by goal, kind, activity and cause, the commonest first."""
    return connection.execute(
        f"SELECT goal, kind, activity, cause, count(*) FROM {_ended('deviations', 'goal', 'kind')}"
        f" GROUP BY 1, 2, 3, 4 ORDER BY 5 DESC, 1, 2, 3 LIMIT {limit}",
        scope.parameters,
    ).fetchall()


def camera_gaps(connection: sqlite3.Connection, scope: Scope) -> list[tuple[str, int, int]]:
    """Return each gap's source, start and end, including an outage that is not over yet."""
    return connection.execute(
        f"SELECT source, {CUT_TIMES} FROM (SELECT source, start_ms, end_ms FROM gaps UNION ALL"
        " SELECT name, seen_until_ms, :now_ms FROM sources WHERE outage IS NOT NULL)"
        f" WHERE end_ms > :from_ms AND start_ms < :to_ms AND {FROM_SOURCE}",
        scope.parameters | {"now_ms": round(time.time() * 1000)},
    ).fetchall()
