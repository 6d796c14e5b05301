"""Checks a store for damage, beside a running service."""

import sqlite3
import time

from service.domain.events import from_ms
from service.store.database import Store
from service.store.pages import BLOCK_BITS
from service.store.redating import find_misdated
from service.store.rows import TABLES

_EVERY_EVENT = " UNION ALL ".join(
    f"SELECT seq, start_ms, end_ms FROM {table.name}" for table in TABLES.values()
)
_FAULTS = {
    "events have negative length": f"SELECT count(*) FROM ({_EVERY_EVENT}) WHERE end_ms < start_ms",
    "events have a number that is taken or not yet given": f"""
        SELECT count(*) - count(DISTINCT seq)
            + ifnull(sum(seq > (SELECT value + 0 FROM meta WHERE key = 'last_seq')), 0)
        FROM ({_EVERY_EVENT})""",
    "segments overlap their worker's previous one": """
        SELECT count(*) FROM (
            SELECT start_ms,
            lag(end_ms) OVER (PARTITION BY source, worker ORDER BY start_ms, end_ms) AS before
            FROM segments
        ) WHERE start_ms < before""",
    "segments cannot be found by time": f"""
        SELECT count(*) FROM segments WHERE NOT EXISTS (
            SELECT 1 FROM segment_blocks
            WHERE block = seq >> {BLOCK_BITS} AND first_ms <= start_ms AND last_ms >= end_ms
        )""",
    "corrections or audit records cannot be read": """
        SELECT (SELECT count(*) FROM edits WHERE end_ms < start_ms OR NOT json_valid(workers))
            + (SELECT count(*) FROM audit_rounds WHERE end_ms < start_ms)
            + (SELECT count(*) FROM audit_checks WHERE NOT json_valid(answers))""",
    "milliseconds differ between the segments and their totals": """
        SELECT abs((SELECT ifnull(sum(end_ms - start_ms), 0) FROM segments)
            - (SELECT ifnull(sum(ms), 0) FROM time_totals))""",
}


def find_wrong_dates(store: Store) -> list[str]:
    """Word each sign that a camera's time was stored under a clock that was far ahead."""
    with store.reading() as connection:
        misdated = find_misdated(connection, round(1000 * time.time()))
    return [
        f"{source} has time dated up to {from_ms(ms):%Y-%m-%d %H:%M} UTC" for source, ms in misdated
    ]


def find_faults(store: Store) -> list[str]:
    with store.reading() as connection:
        try:
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                return [" ".join(verdict.split())]
            counts = {what: connection.execute(sql).fetchone()[0] for what, sql in _FAULTS.items()}
        except sqlite3.DatabaseError as error:
            return [str(error)]
    return [f"{count} {what}" for what, count in counts.items() if count]
