"""Stores an audit's checks, and reads what the model said at their instants."""

import json
import sqlite3
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from pydantic import TypeAdapter

from service.domain.checks import Answer, AuditRecord, Check, Footage
from service.store.categories import category_of
from service.store.rollup import DOUBLED_MS, QUARTER_MS
from service.store.rows import CATEGORY
from service.store.scope import SEGMENTS_IN_SCOPE, Scope
from service.store.totals import time_totals

_ANSWERS = TypeAdapter(list[Answer])
Instant = tuple[str, int]
"""A source and a time."""


class WorkerInView(NamedTuple):
    """A worker at one instant, as the model published it."""

    worker: int
    category: str
    zone: str | None
    doubled: bool
    """Another camera counts this worker."""


def read_audit(connection: sqlite3.Connection) -> AuditRecord:
    rounds = defaultdict(list)
    for number, *footage in connection.execute("SELECT * FROM audit_rounds ORDER BY 1, 2, 3"):
        rounds[number].append(Footage(*footage))
    checks = [
        Check(number, round_, source, time_ms, _ANSWERS.validate_json(answers))
        for number, round_, source, time_ms, answers in connection.execute(
            "SELECT * FROM audit_checks ORDER BY id"
        )
    ]
    return AuditRecord(dict(rounds), checks)


def add_round(connection: sqlite3.Connection, footage: Sequence[Footage]) -> int:
    (number,) = connection.execute("SELECT ifnull(max(round), 0) + 1 FROM audit_rounds").fetchone()
    rows = [(number, *each) for each in footage]
    connection.executemany("INSERT INTO audit_rounds VALUES (?, ?, ?, ?)", rows)
    return int(number)


def extend_round(connection: sqlite3.Connection, number: int, source: str, end_ms: int) -> bool:
    """Lengthen a live round to an instant, and tell whether there is such a round."""
    query = (
        "UPDATE audit_rounds SET end_ms = max(end_ms, :end_ms) WHERE rowid = (SELECT rowid FROM"
        " audit_rounds WHERE round = :round AND source = :source ORDER BY end_ms DESC LIMIT 1)"
    )
    given = {"end_ms": end_ms, "round": number, "source": source}
    return connection.execute(query, given).rowcount > 0


def save_check(
    connection: sqlite3.Connection,
    round_: int,
    source: str,
    time_ms: int,
    answers: Sequence[Answer],
) -> int | None:
    """Store an instant's answers, in place of any before. None if its round does not hold it."""
    given = {"round": round_, "source": source, "time_ms": time_ms}
    rows = connection.execute(
        "REPLACE INTO audit_checks SELECT (SELECT id FROM audit_checks WHERE source = :source"
        " AND time_ms = :time_ms AND round = :round), round, source, :time_ms, :answers"
        " FROM audit_rounds WHERE round = :round AND source = :source AND start_ms <= :time_ms"
        " AND end_ms > :time_ms LIMIT 1 RETURNING id",
        given | {"answers": json.dumps([each.model_dump() for each in answers])},
    ).fetchall()
    return rows[0][0] if rows else None


def delete_check(connection: sqlite3.Connection, number: int) -> bool:
    return connection.execute("DELETE FROM audit_checks WHERE id = ?", (number,)).rowcount > 0


def workers_in_view(
    connection: sqlite3.Connection, source: str, time_ms: int
) -> list[WorkerInView]:
    return crews_in_view(connection, [(source, time_ms)])[source, time_ms]


def crews_in_view(
    connection: sqlite3.Connection, instants: Iterable[Instant]
) -> dict[Instant, list[WorkerInView]]:
    """Return the workers at each instant, by number. Instants close in time share one query."""
    crews: dict[Instant, dict[int, WorkerInView]] = {each: {} for each in sorted(instants)}
    category = cache(partial(category_of, connection))
    for (source, _), close in groupby(crews, lambda each: (each[0], each[1] // QUARTER_MS)):
        times = [time_ms for _, time_ms in close]
        span = Scope(times[0], times[-1] + 1, source).parameters
        doubles = connection.execute(
            "SELECT visit, since_ms, until_ms FROM doubles INDEXED BY doubles_by_time WHERE"
            f" camera = :source AND since_ms > :from_ms - {QUARTER_MS} AND since_ms < :to_ms",
            span,
        ).fetchall()
        query = f"SELECT start_ms, end_ms, worker, activity, zone FROM {SEGMENTS_IN_SCOPE}"
        for start_ms, end_ms, worker, activity, zone in connection.execute(query, span):
            for t in times[bisect_left(times, start_ms) : bisect_left(times, end_ms)]:
                doubled = any(w == worker and since <= t < until for w, since, until in doubles)
                seen = WorkerInView(worker, category(source, activity, zone), zone, doubled)
                crews[source, t].setdefault(worker, seen)
    return {instant: sorted(crew.values()) for instant, crew in crews.items()}


def published_time(connection: sqlite3.Connection, scope: Scope, footage: Footage) -> Counter[str]:
    """Add up the model's milliseconds by category in some footage, counted as `scope` counts."""
    part = Scope(footage.start_ms, footage.end_ms, footage.source, scope.zone)
    ms = time_totals(connection, part).categories
    shared = "SELECT 1 FROM doubles WHERE camera = :source AND since_ms < :to_ms"
    if scope.source is None and connection.execute(shared, part.parameters).fetchone():
        query = f"SELECT {CATEGORY}, sum({DOUBLED_MS}) FROM {SEGMENTS_IN_SCOPE} GROUP BY 1"
        ms -= Counter(dict(connection.execute(query, part.parameters).fetchall()))
    return ms
