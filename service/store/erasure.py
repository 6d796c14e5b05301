"""Deletes a period, on request or for retention, in steps small enough for capture to go on."""

import threading
import time
from collections.abc import Iterator

from capture.errors import InputError
from service.store import annotations, rollup
from service.store.amendments import log_erasure
from service.store.database import Store, Transaction
from service.store.pages import OF_BOX, OVERLAPS, SEGMENTS_IN_PERIOD
from service.store.rollup import DAY_MS
from service.store.rows import SEGMENTS, TABLES

HOUR_MS = 3_600_000
DOUBTED_PASSES = 24
DELIVERY_GRACE_MS = 30 * DAY_MS
EARLIEST_MS = -(2**62)
# The lock is not fair: without a pause, a service in another process would never get it.
_PAUSE_SHARE = 0.5
_EVENTS_A_STEP = 2000
_OF_KIND = "s.source = k.source AND s.activity = k.activity AND ifnull(s.zone, '') = +k.zone"
_FORGET_KINDS = f"""
    DELETE FROM segment_kinds AS k
    WHERE NOT EXISTS (SELECT 1 FROM segments s INDEXED BY segments_by_kind WHERE {_OF_KIND})
    AND NOT EXISTS (SELECT 1 FROM open_segments s WHERE {_OF_KIND})
"""


def erase(store: Store, from_ms: int, to_ms: int, box: str | None = None) -> int:
    """Delete every position in the period and every event that overlaps it; count the events.

    At a hub, `box` confines it to that box's sources.
    """
    period = {"from_ms": from_ms, "to_ms": to_ms, "box": box}
    chosen = f"open_segments WHERE {OVERLAPS} AND {OF_BOX}"
    with store.writing() as transaction:
        execute = transaction.connection.execute
        annotations.erase_quantities(transaction.connection, from_ms, to_ms, box)
        execute(f"REPLACE INTO erased SELECT id FROM {chosen}", period)
        still_open = execute(f"DELETE FROM {chosen} RETURNING start_ms, end_ms", period).fetchall()
        for start_ms, end_ms in still_open:
            rollup.rebuild(transaction.connection, start_ms, end_ms)
    deleted = len(still_open) + _delete(store, from_ms, to_ms, ended_by_ms=2**62, box=box)
    with store.writing() as transaction:
        log_erasure(transaction, from_ms, to_ms)
    if not store.empty_log():
        raise InputError(
            f"{deleted} events are deleted, but a long read of the store, such as a backup, keeps "
            "them from being overwritten. Run this command again when it has ended."
        )
    return deleted


def expire(
    store: Store,
    retention_days: float,
    now_ms: int,
    stop: threading.Event | None = None,
    undelivered_from_ms: int | None = None,
) -> int:
    """Deletes what ended before the retention period, oldest first, until `stop` is set.

    A clock that is wrong by years must not empty the store, so a leap of more than a day is
    believed only once it has held for `DOUBTED_PASSES` calls. What has yet to be sent is
    kept for up to `DELIVERY_GRACE_MS` longer.
    """
    saved = store.get("retention_clock", tuple[int, int])
    believed_ms, doubts = saved or (_last_seen_ms(store, now_ms), 0)
    if now_ms > believed_ms + DAY_MS and doubts < DOUBTED_PASSES:
        now_ms, doubts = believed_ms, doubts + 1
    else:
        doubts = 0
    cutoff_ms = now_ms - round(retention_days * DAY_MS)
    if undelivered_from_ms is not None:
        cutoff_ms = max(min(cutoff_ms, undelivered_from_ms), cutoff_ms - DELIVERY_GRACE_MS)
    deleted = _delete(store, EARLIEST_MS, cutoff_ms, ended_by_ms=cutoff_ms, stop=stop)
    with store.writing() as transaction:
        annotations.expire_quantities(transaction.connection, cutoff_ms)
        transaction.put("retention_clock", (now_ms, doubts))
    if deleted:
        store.empty_log()
    return deleted


def _last_seen_ms(store: Store, now_ms: int) -> int:
    """Return what a first pass takes the time to be: that of the last frame, if earlier."""
    with store.reading() as connection:
        (seen_ms,) = connection.execute("SELECT max(seen_until_ms) FROM sources").fetchone()
    return min(now_ms, seen_ms or now_ms)


def _delete(
    store: Store,
    from_ms: int,
    to_ms: int,
    ended_by_ms: int,
    stop: threading.Event | None = None,
    box: str | None = None,
) -> int:
    deleted, started = 0, time.monotonic()
    for count in _steps(
        store, {"from_ms": from_ms, "to_ms": to_ms, "ended_by_ms": ended_by_ms}, box
    ):
        deleted += count
        if stop and stop.is_set():
            break
        time.sleep(_PAUSE_SHARE * (time.monotonic() - started))
        started = time.monotonic()
    return deleted


def _steps(store: Store, period: dict[str, int], box: str | None) -> Iterator[int]:
    """Delete in short transactions, yielding the number of events that each deleted."""
    from_ms, to_ms = period["from_ms"], period["to_ms"]
    while (start_ms := _next_stored(store, from_ms, to_ms)) is not None:
        from_ms = min(to_ms, (start_ms // HOUR_MS + 1) * HOUR_MS)
        with store.writing() as transaction:
            count = _delete_hour(transaction, period | {"from_ms": start_ms, "to_ms": from_ms}, box)
        yield count
    for table in (table.name for table in TABLES.values() if table is not SEGMENTS):
        count = _EVENTS_A_STEP
        while count == _EVENTS_A_STEP:
            with store.writing() as transaction:
                count = transaction.connection.execute(
                    f"DELETE FROM {table} WHERE seq IN (SELECT seq FROM {table} WHERE {OVERLAPS}"
                    f" AND end_ms BETWEEN :from_ms AND :ended_by_ms AND {OF_BOX}"
                    f" LIMIT {_EVENTS_A_STEP})",
                    period | {"box": box},
                ).rowcount
            yield count
    with store.writing() as transaction:
        annotations.erase_period(transaction.connection, period["from_ms"], to_ms, box)
        if transaction.connection.execute(_FORGET_KINDS).rowcount:
            # Those of an open segment that another camera counted, and that closed as another kind.
            transaction.connection.execute(
                "DELETE FROM time_totals WHERE kind NOT IN (SELECT kind FROM segment_kinds)"
            )


def _next_stored(store: Store, from_ms: int, to_ms: int) -> int | None:
    """Return the first time in the period that holds data, so that empty years cost nothing."""
    with store.reading() as connection:
        (first_ms,) = connection.execute(
            "SELECT max(:from_ms, min(ms)) FROM ("
            "SELECT min(first_ms) AS ms FROM segment_blocks WHERE last_ms >= :from_ms"
            " UNION ALL SELECT min(time_ms) FROM samples WHERE time_ms >= :from_ms)",
            {"from_ms": from_ms},
        ).fetchone()
    return first_ms if first_ms is not None and first_ms < to_ms else None


def _delete_hour(transaction: Transaction, period: dict[str, int], box: str | None) -> int:
    execute = transaction.connection.execute
    segments = execute(
        f"DELETE FROM segments WHERE seq IN (SELECT seq FROM {SEGMENTS_IN_PERIOD}"
        f" WHERE end_ms <= :ended_by_ms AND {OF_BOX}) RETURNING seq, start_ms, end_ms",
        period | {"box": box},
    ).fetchall()
    execute(
        f"DELETE FROM samples WHERE time_ms >= :from_ms AND time_ms < :to_ms AND {OF_BOX}",
        period | {"box": box},
    )
    rollup.remap_blocks(transaction.connection, (seq for seq, _, _ in segments))
    rollup.rebuild(
        transaction.connection,
        min([period["from_ms"], *(start_ms for _, start_ms, _ in segments)]),
        max([period["to_ms"] - 1, *(end_ms for _, _, end_ms in segments)]),
    )
    return len(segments)
