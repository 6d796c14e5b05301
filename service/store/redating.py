"""Finds time that was stored under a wrong clock, and moves it to its right date."""

import sqlite3
from typing import NamedTuple

from service.store import rollup
from service.store.amendments import Redated, log_redating
from service.store.database import Store, Transaction
from service.store.pages import SEGMENTS_IN_PERIOD
from service.store.rows import OPEN_END_MS, SEGMENTS, TABLES

CLOCK_SET_FORWARD = "The box's clock was set forward."
_DAY_MS = rollup.DAY_MS


class StoredGap(NamedTuple):
    seq: int
    start_ms: int
    end_ms: int
    reason: str


class Redating(NamedTuple):
    """Moves whatever a source stored from `from_ms` up to `to_ms`, by `by_ms`."""

    from_ms: int
    to_ms: int
    by_ms: int
    gap: int | None = None
    """The `seq` of the gap before it, whose end moves with it."""

    def moved(self, ms: int) -> int:
        return ms + self.by_ms if self.from_ms <= ms < self.to_ms else ms


def gaps_ending_after(store: Store, source: str, after_ms: int) -> list[StoredGap]:
    """Return them newest first."""
    query = "SELECT seq, start_ms, end_ms, reason FROM gaps WHERE end_ms > ? AND source = ?"
    with store.reading() as connection:
        return sorted(map(StoredGap._make, connection.execute(query, (after_ms, source))))[::-1]


def room_before(store: Store, source: str, gap: StoredGap) -> int:
    """Return how far what follows a gap can move back before a worker's segments overlap."""
    with store.reading() as connection:
        (room_ms,) = connection.execute(
            f"SELECT min(later.start_ms - earlier.end_ms) FROM (SELECT worker, min(start_ms) AS"
            f" start_ms FROM {SEGMENTS_IN_PERIOD} WHERE source = :source AND start_ms >= :from_ms"
            " GROUP BY worker) later CROSS JOIN segments earlier WHERE earlier.source = :source"
            " AND earlier.worker = later.worker AND earlier.start_ms < :from_ms",
            {"source": source, "from_ms": gap.end_ms, "to_ms": OPEN_END_MS},
        ).fetchone()
    return min(gap.end_ms - gap.start_ms, OPEN_END_MS if room_ms is None else int(room_ms))


def redate(transaction: Transaction, source: str, move: Redating) -> None:
    """Move events, positions, their totals and annotations. Ids and `seq` stay as they are."""
    gap = transaction.connection.execute(
        "SELECT id FROM gaps WHERE seq = ?", (move.gap,)
    ).fetchone()
    period, gap_id = (move.from_ms, move.to_ms), gap[0] if gap else None
    log_redating(
        transaction, Redated(source=source, period_ms=period, by_ms=move.by_ms, gap_id=gap_id)
    )
    _move(transaction, source, move)


def repeat_redating(transaction: Transaction, box: str, redated: Redated) -> None:
    """At a hub, move what a box has moved in its own store."""
    query = "SELECT ifnull(max(seq), -1) FROM gaps WHERE id = ?"
    (gap,) = transaction.connection.execute(query, (f"{box}/{redated.gap_id}",)).fetchone()
    move = Redating(*redated.period_ms, redated.by_ms, gap if redated.gap_id else None)
    redate(transaction, f"{box}/{redated.source}", move)


def _move(transaction: Transaction, source: str, move: Redating) -> None:
    connection, given = transaction.connection, move._asdict() | {"source": source}
    # What began before a false gap and ended after it must not keep the gap's length.
    for table in ("alerts", "audit_rounds") if move.gap else ():
        connection.execute(
            f"UPDATE {table} SET end_ms = max(start_ms, end_ms + :by_ms) WHERE source = :source"
            " AND start_ms < :from_ms AND end_ms >= :from_ms AND end_ms < :to_ms",
            given,
        )
    times: list[int] = []
    for table in (
        *(table.name for table in TABLES.values()),
        "open_segments",
        "edits",
        "audit_rounds",
    ):
        among = f"seq IN (SELECT seq FROM {SEGMENTS_IN_PERIOD})" if table == SEGMENTS.name else "1"
        rows = connection.execute(
            f"UPDATE {table} SET start_ms = start_ms + :by_ms,"
            f" end_ms = iif(end_ms = {OPEN_END_MS}, end_ms, end_ms + :by_ms) WHERE {among}"
            " AND source = :source AND start_ms >= :from_ms AND start_ms < :to_ms"
            " RETURNING rowid, start_ms, end_ms",
            given,
        ).fetchall()
        if table == SEGMENTS.name:
            rollup.remap_blocks(connection, (seq for seq, _, _ in rows))
            times += [ms for row in rows for ms in row[1:]]
    times += _move_samples(connection, source, move)
    connection.execute(
        "UPDATE audit_checks SET time_ms = time_ms + :by_ms WHERE source = :source"
        " AND time_ms >= :from_ms AND time_ms < :to_ms",
        given,
    )
    connection.execute("UPDATE gaps SET end_ms = end_ms + :by_ms WHERE seq = :gap", given)
    connection.execute("DELETE FROM gaps WHERE seq = :gap AND end_ms <= start_ms", given)
    if times:
        first_ms, last_ms = min(times), max(times)
        connection.execute(
            "UPDATE segment_kinds SET first_ms = min(first_ms, ?), last_ms = max(last_ms, ?)"
            " WHERE source = ?",
            (first_ms, last_ms, source),
        )
        rollup.rebuild(connection, first_ms - move.by_ms, last_ms - move.by_ms)
        rollup.rebuild(connection, first_ms, last_ms)


def _move_samples(connection: sqlite3.Connection, source: str, move: Redating) -> list[int]:
    """Return their new times. They go by way of the far future, so that none lands on another."""
    given = move._asdict() | {"source": source, "aside": OPEN_END_MS}
    connection.execute(
        "UPDATE samples SET time_ms = time_ms + :aside WHERE source = :source"
        " AND time_ms >= :from_ms AND time_ms < :to_ms",
        given,
    )
    moved = connection.execute(
        "UPDATE OR REPLACE samples SET time_ms = time_ms - :aside + :by_ms"
        " WHERE time_ms >= :aside RETURNING time_ms",
        given,
    )
    return [ms for (ms,) in moved]


def find_misdated(connection: sqlite3.Connection, now_ms: int) -> list[tuple[str, int]]:
    """Return each camera whose record ran far ahead of true time, with the latest date in it.

    The signs: it is ahead of `now_ms`, or a gap reaches past frames that came after it. A recording
    may have any date, so only cameras count.
    """
    cameras = "SELECT name FROM sources WHERE seen_until_ms IS NOT NULL"
    rows = connection.execute(
        f"""SELECT source, max(end_ms) FROM (
            SELECT source, end_ms FROM {SEGMENTS_IN_PERIOD} WHERE source IN ({cameras})
            UNION ALL SELECT source, end_ms FROM gaps g
            WHERE (reason = :clock OR source IN ({cameras})) AND (
                end_ms > :from_ms
                OR end_ms > (SELECT seen_until_ms + :slack FROM sources WHERE name = g.source)
                OR (reason = :clock AND end_ms - start_ms > :slack AND EXISTS (
                    SELECT 1 FROM segments s WHERE s.seq > g.seq AND +s.source = g.source
                    AND s.start_ms > g.start_ms AND s.start_ms < g.end_ms - :slack
                ))
            )
        ) GROUP BY source""",
        {"from_ms": now_ms + _DAY_MS, "to_ms": OPEN_END_MS, "slack": 600_000}
        | {"clock": CLOCK_SET_FORWARD},
    )
    return rows.fetchall()
