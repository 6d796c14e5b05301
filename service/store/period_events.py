"""Reads a period's goals, deviations and camera gaps."""

import sqlite3
import time
from typing import NamedTuple

from service.store.overlay import is_dropped
from service.store.rollup import is_doubled
from service.store.scope import CUT_TIMES, FROM_SOURCE, Scope

SAME_EVENT_MS = 10_000


def ended_in_period(table: str, *alike: str) -> str:
    """Select each event once: in the period in which it ends, and from one camera only."""
    same = " AND ".join(f"other.{column} = own.{column}" for column in alike)
    told_twice = f"""{is_doubled("(start_ms + end_ms) / 2")} AND EXISTS (
        SELECT 1 FROM {table} other WHERE other.source != own.source AND {same}
        AND other.end_ms BETWEEN own.end_ms - {SAME_EVENT_MS} AND own.end_ms + {SAME_EVENT_MS}
    )"""
    return (
        f"{table} own WHERE end_ms > :from_ms AND end_ms <= :to_ms AND {FROM_SOURCE}"
        f" AND NOT (:source IS NULL AND {told_twice})"
        f" AND NOT {is_dropped('(start_ms + end_ms) / 2')}"
    )


class GoalRun(NamedTuple):
    source: str
    worker: int
    start_ms: int
    end_ms: int
    goal: str
    completed: bool


class DeviationRow(NamedTuple):
    source: str
    worker: int
    start_ms: int
    end_ms: int
    goal: str
    kind: str
    activity: str
    cause: str | None


def goal_runs(connection: sqlite3.Connection, scope: Scope) -> list[GoalRun]:
    """Return the goals that ended in the period, oldest first, except those of false workers."""
    rows = connection.execute(
        f"SELECT {', '.join(GoalRun._fields)} FROM {ended_in_period('goals', 'goal')}"
        " ORDER BY end_ms",
        scope.parameters,
    )
    return list(map(GoalRun._make, rows))


def deviation_counts(
    connection: sqlite3.Connection, scope: Scope, limit: int
) -> list[tuple[DeviationRow, int]]:
    """Count deviations by goal, kind, activity and cause. Each count comes with its latest one."""
    rows = connection.execute(
        "SELECT source, worker, start_ms, max(end_ms), goal, kind, activity, cause, count(*)"
        f" FROM {ended_in_period('deviations', 'goal', 'kind')}"
        f" GROUP BY 5, 6, 7, 8 ORDER BY 9 DESC, 5, 6, 7 LIMIT {limit}",
        scope.parameters,
    )
    return [(DeviationRow._make(row[:-1]), row[-1]) for row in rows]


def camera_gaps(connection: sqlite3.Connection, scope: Scope) -> list[tuple[str, int, int]]:
    """Return each gap's source, start and end, including an outage that is not over yet."""
    return connection.execute(
        f"SELECT source, {CUT_TIMES} FROM (SELECT source, start_ms, end_ms FROM gaps UNION ALL"
        " SELECT name, seen_until_ms, :now_ms FROM sources WHERE outage IS NOT NULL)"
        f" WHERE end_ms > :from_ms AND start_ms < :to_ms AND {FROM_SOURCE}",
        scope.parameters | {"now_ms": round(time.time() * 1000)},
    ).fetchall()
