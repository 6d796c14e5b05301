"""The tables of what people add to a store: corrections and audits.

They name a source, a worker and a time, never a segment, so they outlast a new analysis.
"""

import json
import sqlite3
from datetime import datetime

from service.domain.checks import Footage
from service.domain.events import to_ms as ms_of
from service.store.pages import OF_BOX, OVERLAPS, SEGMENTS_IN_PERIOD

QUANTITIES_KEY = "quantities"
_CHOSEN = f"{OF_BOX} AND source = ifnull(:source, source)"
"""Keeps an erasure to one box or one source, if it names one."""
SCHEMA = """
-- `epoch_ms` is the Unix time of a recording's second zero.
CREATE TABLE footage (
    source TEXT PRIMARY KEY, epoch_ms INTEGER NOT NULL, start_ms INTEGER NOT NULL,
    end_ms INTEGER NOT NULL
) WITHOUT ROWID;
-- An edit with no times holds for whole visits. A correction takes the `n` of its first edit.
CREATE TABLE edits (
    n INTEGER PRIMARY KEY AUTOINCREMENT, correction INTEGER NOT NULL, made_ms INTEGER NOT NULL,
    kind TEXT NOT NULL, source TEXT NOT NULL, workers TEXT NOT NULL, start_ms INTEGER,
    end_ms INTEGER, activity TEXT, role TEXT
);
CREATE TABLE audit_rounds (
    round INTEGER NOT NULL, source TEXT NOT NULL, start_ms INTEGER NOT NULL, end_ms INTEGER NOT NULL
);
CREATE TABLE audit_checks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, round INTEGER NOT NULL, source TEXT NOT NULL,
    time_ms INTEGER NOT NULL, answers TEXT NOT NULL
);
CREATE INDEX audit_checks_by_time ON audit_checks (source, time_ms);
"""


def note_recording(connection: sqlite3.Connection, footage: Footage, epoch_ms: int) -> None:
    """Record a recording's extent. If its clock was set anew, move its annotations with it."""
    source = footage.source
    before = connection.execute("SELECT epoch_ms FROM footage WHERE source = ?", (source,))
    for (old_ms,) in before.fetchall():
        both = "start_ms = start_ms + :by, end_ms = end_ms + :by"
        changes = {"edits": both, "audit_rounds": both, "audit_checks": "time_ms = time_ms + :by"}
        for table, change in changes.items():
            connection.execute(
                f"UPDATE {table} SET {change} WHERE source = :source",
                {"by": epoch_ms - old_ms, "source": source},
            )
    connection.execute("REPLACE INTO footage VALUES (?, ?, ?, ?)", (source, epoch_ms, *footage[1:]))


def recorded_footage(connection: sqlite3.Connection) -> list[Footage]:
    """Return the extent of each recording that was stored whole."""
    rows = connection.execute("SELECT source, start_ms, end_ms FROM footage ORDER BY 2, 1")
    return [Footage(*row) for row in rows]


def epoch_ms(connection: sqlite3.Connection, source: str) -> int:
    """Return the Unix time from which a source's `start_s` counts."""
    found: int = connection.execute(
        "SELECT coalesce((SELECT epoch_ms FROM footage WHERE source = :source),"
        " (SELECT start_ms - CAST(round(start_s * 1000) AS INTEGER) FROM segments"
        " WHERE source = :source LIMIT 1), 0)",
        {"source": source},
    ).fetchone()[0]
    return found


def has_any(connection: sqlite3.Connection, source: str) -> bool:
    """Tell whether anyone has corrected or checked a source."""
    query = "SELECT 1 FROM edits WHERE source = ? UNION SELECT 1 FROM audit_checks WHERE source = ?"
    return connection.execute(query, (source, source)).fetchone() is not None


def forget(connection: sqlite3.Connection, source: str) -> None:
    """Delete a source's annotations, when the source itself is removed."""
    for table in ("footage", "edits", "audit_rounds", "audit_checks"):
        connection.execute(f"DELETE FROM {table} WHERE source = ?", (source,))


def erase_period(
    connection: sqlite3.Connection,
    from_ms: int,
    to_ms: int,
    box: str | None = None,
    source: str | None = None,
) -> None:
    """Delete a period's annotations. Call it once the period's segments are gone."""
    of_its_workers = "s.source = edits.source AND worker IN (SELECT value FROM json_each(workers))"
    overlaps = f"start_ms < :to_ms AND end_ms > :from_ms AND {_CHOSEN}"
    for statement in (
        f"DELETE FROM edits WHERE {overlaps}",
        f"DELETE FROM edits WHERE {_CHOSEN}"
        f" AND NOT EXISTS (SELECT 1 FROM segments s WHERE {of_its_workers})"
        f" AND NOT EXISTS (SELECT 1 FROM open_segments s WHERE {of_its_workers})",
        f"DELETE FROM audit_checks WHERE time_ms >= :from_ms AND time_ms < :to_ms AND {_CHOSEN}",
        "INSERT INTO audit_rounds SELECT round, source, :to_ms, end_ms FROM audit_rounds"
        f" WHERE {overlaps} AND end_ms > :to_ms",
        f"UPDATE audit_rounds SET end_ms = :from_ms WHERE {overlaps}",
        "DELETE FROM audit_rounds WHERE start_ms >= end_ms",
        f"DELETE FROM footage WHERE start_ms >= :from_ms AND end_ms <= :to_ms AND {_CHOSEN}",
    ):
        connection.execute(
            statement, {"from_ms": from_ms, "to_ms": to_ms, "box": box, "source": source}
        )


def erase_quantities(
    connection: sqlite3.Connection,
    from_ms: int,
    to_ms: int,
    box: str | None = None,
    source: str | None = None,
) -> None:
    """Delete quantities that lose labour with a period, since their rates would come out high.

    Call it while the period's segments are still there.
    """
    labour = f"{_CHOSEN} AND source = ifnull(:own, source) AND zone IS ifnull(:zone, zone)"
    kept = []
    saved = connection.execute("SELECT value FROM meta WHERE key = ?", (QUANTITIES_KEY,)).fetchone()
    for quantity in json.loads(saved[0]) if saved else ():
        start_ms, end_ms = (ms_of(datetime.fromisoformat(quantity[k])) for k in ("start", "end"))
        shared = {"from_ms": max(from_ms, start_ms), "to_ms": min(to_ms, end_ms)}
        place = {"box": box, "source": source, "own": quantity["source"], "zone": quantity["zone"]}
        is_inside = box is None and source is None and from_ms <= start_ms and end_ms <= to_ms
        loses_labour = (
            shared["from_ms"] < shared["to_ms"]
            and connection.execute(
                f"SELECT 1 FROM {SEGMENTS_IN_PERIOD} WHERE {labour}"
                f" UNION ALL SELECT 1 FROM open_segments WHERE {OVERLAPS} AND {labour} LIMIT 1",
                shared | place,
            ).fetchone()
        )
        if not (is_inside or loses_labour):
            kept.append(quantity)
    connection.execute(
        "UPDATE meta SET value = ? WHERE key = ?", (json.dumps(kept), QUANTITIES_KEY)
    )


def expire_quantities(connection: sqlite3.Connection, cutoff_ms: int) -> None:
    """Delete quantities whose period has begun to expire, since their rates would come out high."""
    connection.execute(
        "UPDATE meta SET value = (SELECT json_group_array(json(entry.value))"
        " FROM json_each(meta.value) entry"
        " WHERE 1000 * strftime('%s', json_extract(entry.value, '$.start')) >= ?) WHERE key = ?",
        (cutoff_ms, QUANTITIES_KEY),
    )
