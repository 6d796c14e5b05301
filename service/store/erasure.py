"""Deletes a period, on request or for retention, in steps small enough for capture to go on."""

import threading
import time

from capture.errors import InputError
from service.store import rollup
from service.store.database import Store, Transaction
from service.store.pages import BLOCK_BITS, OVERLAPS, SEGMENTS_IN_PERIOD
from service.store.rows import SEGMENTS, TABLES

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
DOUBTED_PASSES = 24
EARLIEST_MS = -(2**62)
# The lock is not fair: without a pause, a service in another process would never get it.
_PAUSE_SHARE = 0.5
_OF_KIND = "s.source = k.source AND s.activity = k.activity AND ifnull(s.zone, '') = +k.zone"
_FORGET_KINDS = f"""
    DELETE FROM segment_kinds AS k
    WHERE NOT EXISTS (SELECT 1 FROM segments s INDEXED BY segments_by_kind WHERE {_OF_KIND})
    AND NOT EXISTS (SELECT 1 FROM open_segments s WHERE {_OF_KIND})
"""


def erase(store: Store, from_ms: int, to_ms: int) -> int:
    """Deletes every position in the period and every event that overlaps it; counts the events."""
    period = {"from_ms": from_ms, "to_ms": to_ms}
    with store.writing() as transaction:
        execute = transaction.connection.execute
        execute(f"REPLACE INTO erased SELECT id FROM open_segments WHERE {OVERLAPS}", period)
        still_open = execute(
            f"DELETE FROM open_segments WHERE {OVERLAPS} RETURNING start_ms, end_ms", period
        ).fetchall()
        for start_ms, end_ms in still_open:
            rollup.rebuild(transaction.connection, start_ms, end_ms)
    deleted = len(still_open) + _delete(store, from_ms, to_ms, ended_by_ms=2**62)
    if not store.empty_log():
        raise InputError(
            f"{deleted} events are deleted, but a long read of the store, such as a backup, keeps "
            "them from being overwritten. Run this command again when it has ended."
        )
    return deleted


def expire(
    store: Store, retention_days: float, now_ms: int, stop: threading.Event | None = None
) -> int:
    """Deletes what ended before the retention period, oldest first, until `stop` is set.

    A clock that is wrong by years must not empty the store, so a leap of more than a day is
    believed only once it has held for `DOUBTED_PASSES` calls.
    """
    believed_ms, doubts = store.get("retention_clock") or (now_ms, 0)
    if now_ms > believed_ms + DAY_MS and doubts < DOUBTED_PASSES:
        now_ms, doubts = believed_ms, doubts + 1
    else:
        doubts = 0
    cutoff_ms = now_ms - round(retention_days * DAY_MS)
    deleted = _delete(store, EARLIEST_MS, cutoff_ms, ended_by_ms=cutoff_ms, stop=stop)
    store.put("retention_clock", (now_ms, doubts))
    if deleted:
        store.empty_log()
    return deleted


def _delete(
    store: Store, from_ms: int, to_ms: int, ended_by_ms: int, stop: threading.Event | None = None
) -> int:
    deleted = 0
    while (start_ms := _next_stored(store, from_ms, to_ms)) is not None:
        from_ms = min(to_ms, (start_ms // HOUR_MS + 1) * HOUR_MS)
        started = time.monotonic()
        with store.writing() as transaction:
            deleted += _delete_hour(transaction, start_ms, from_ms, ended_by_ms)
        if stop and stop.is_set():
            break
        time.sleep(_PAUSE_SHARE * (time.monotonic() - started))
    with store.writing() as transaction:
        transaction.connection.execute(_FORGET_KINDS)
    return deleted


def _next_stored(store: Store, from_ms: int, to_ms: int) -> int | None:
    """Skips empty time, so that the years between a wrong clock and a right one cost nothing."""
    starts = [
        "SELECT min(first_ms) AS ms FROM segment_blocks WHERE last_ms >= :from_ms",
        "SELECT min(time_ms) FROM samples WHERE time_ms >= :from_ms",
        *(
            f"SELECT min(start_ms) FROM {table.name} WHERE end_ms >= :from_ms"
            for table in TABLES.values()
            if table is not SEGMENTS
        ),
    ]
    with store.reading() as connection:
        (first_ms,) = connection.execute(
            f"SELECT max(:from_ms, min(ms)) FROM ({' UNION ALL '.join(starts)})",
            {"from_ms": from_ms},
        ).fetchone()
    return first_ms if first_ms is not None and first_ms < to_ms else None


def _delete_hour(transaction: Transaction, from_ms: int, to_ms: int, ended_by_ms: int) -> int:
    execute = transaction.connection.execute
    period = {"from_ms": from_ms, "to_ms": to_ms, "ended_by_ms": ended_by_ms}
    segments = execute(
        f"DELETE FROM segments WHERE seq IN (SELECT seq FROM {SEGMENTS_IN_PERIOD}"
        " WHERE end_ms <= :ended_by_ms) RETURNING seq, start_ms, end_ms",
        period,
    ).fetchall()
    deleted = len(segments)
    for table in TABLES.values():
        if table is not SEGMENTS:
            deleted += execute(
                f"DELETE FROM {table.name}"
                f" WHERE end_ms BETWEEN :from_ms AND :ended_by_ms AND {OVERLAPS}",
                period,
            ).rowcount
    execute("DELETE FROM samples WHERE time_ms >= :from_ms AND time_ms < :to_ms", period)
    for block in {seq >> BLOCK_BITS for seq, _, _ in segments}:
        execute("DELETE FROM segment_blocks WHERE block = ?", (block,))
        execute(
            "INSERT INTO segment_blocks SELECT ?, start_ms / 86400000 AS day, min(start_ms),"
            " max(end_ms) FROM segments WHERE seq >= ? AND seq < ? GROUP BY day",
            (block, block << BLOCK_BITS, (block + 1) << BLOCK_BITS),
        )
    rollup.rebuild(
        transaction.connection,
        min([from_ms, *(start_ms for _, start_ms, _ in segments)]),
        max([to_ms - 1, *(end_ms for _, _, end_ms in segments)]),
    )
    return deleted
