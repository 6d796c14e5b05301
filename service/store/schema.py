"""The tables, as a list of steps that bring a store of any earlier version up to date."""

import sqlite3
from collections.abc import Sequence

from capture.errors import InputError
from service.store import annotations, rollup
from service.store.pages import BLOCK_BITS

APPLICATION_ID = 0x57464143
OLDEST_SQLITE = (3, 35)
"""For RETURNING, and for ON CONFLICT with no target."""

_SEGMENT_COLUMNS = """
    source TEXT NOT NULL, worker INTEGER NOT NULL, activity TEXT NOT NULL,
    start_ms INTEGER NOT NULL, end_ms INTEGER NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL,
    confidence REAL NOT NULL, zone TEXT, goal TEXT
"""

_FIRST = f"""
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO meta VALUES ('store_id', json_quote(lower(hex(randomblob(16))))), ('last_seq', '0');

-- `seen_until_ms` is a live source's latest frame, and `outage` why no later one may follow.
CREATE TABLE sources (
    name TEXT PRIMARY KEY, last_worker INTEGER NOT NULL DEFAULT 0, seen_until_ms INTEGER,
    outage TEXT, camera_to_site TEXT, walls TEXT
) WITHOUT ROWID;

CREATE TABLE segments (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, {_SEGMENT_COLUMNS});
CREATE TABLE open_segments (id TEXT NOT NULL, {_SEGMENT_COLUMNS});

CREATE INDEX segments_by_kind ON segments (source, activity, ifnull(zone, ''));
CREATE INDEX segments_by_worker ON segments (source, worker, activity, ifnull(zone, ''));
CREATE TABLE segment_kinds (
    kind INTEGER PRIMARY KEY, source TEXT NOT NULL, activity TEXT NOT NULL, zone TEXT NOT NULL,
    first_ms INTEGER NOT NULL, last_ms INTEGER NOT NULL, UNIQUE (source, activity, zone)
);
-- A row for each day in a block, so that one box with a wrong clock does not widen every block.
-- `sole` is the source of all its segments, or null if they have several.
CREATE TABLE segment_blocks (
    block INTEGER NOT NULL, day INTEGER NOT NULL, first_ms INTEGER NOT NULL,
    last_ms INTEGER NOT NULL, sole TEXT, PRIMARY KEY (block, day)
) WITHOUT ROWID;
CREATE TRIGGER map_segment AFTER INSERT ON segments BEGIN
    INSERT INTO segment_kinds
    VALUES (NULL, new.source, new.activity, ifnull(new.zone, ''), new.start_ms, new.end_ms)
    ON CONFLICT DO UPDATE
    SET first_ms = min(first_ms, new.start_ms), last_ms = max(last_ms, new.end_ms);
    INSERT INTO segment_blocks
    VALUES (
        new.seq >> {BLOCK_BITS}, new.start_ms / {rollup.DAY_MS},
        new.start_ms, new.end_ms, new.source
    ) ON CONFLICT DO UPDATE
    SET first_ms = min(first_ms, new.start_ms), last_ms = max(last_ms, new.end_ms),
        sole = iif(sole = new.source, sole, NULL);
END;
CREATE TRIGGER map_open_segment AFTER INSERT ON open_segments BEGIN
    INSERT INTO segment_kinds
    VALUES (NULL, new.source, new.activity, ifnull(new.zone, ''), new.start_ms, new.start_ms)
    ON CONFLICT DO NOTHING;
END;

-- Segments that were erased while open, and must not come back when they close.
CREATE TABLE erased (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TRIGGER keep_erased BEFORE INSERT ON segments WHEN new.id IN erased
BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER keep_erased_open BEFORE INSERT ON open_segments WHEN new.id IN erased
BEGIN SELECT RAISE(IGNORE); END;

CREATE TABLE gaps (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, source TEXT NOT NULL,
    start_ms INTEGER NOT NULL, end_ms INTEGER NOT NULL, reason TEXT NOT NULL
);
CREATE INDEX gaps_by_end ON gaps (end_ms);

CREATE TABLE goals (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, source TEXT NOT NULL,
    worker INTEGER NOT NULL, goal TEXT NOT NULL, start_ms INTEGER NOT NULL,
    end_ms INTEGER NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL, confidence REAL NOT NULL,
    completed INTEGER NOT NULL, parent TEXT
);
CREATE INDEX goals_by_end ON goals (end_ms);

CREATE TABLE deviations (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, source TEXT NOT NULL,
    worker INTEGER NOT NULL, goal TEXT NOT NULL, kind TEXT NOT NULL, activity TEXT NOT NULL,
    start_ms INTEGER NOT NULL, end_ms INTEGER NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL,
    cause TEXT, probability REAL NOT NULL, reason TEXT NOT NULL
);
CREATE INDEX deviations_by_end ON deviations (end_ms);

CREATE TABLE samples (
    n INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, worker INTEGER NOT NULL,
    time_ms INTEGER NOT NULL, zone TEXT, x REAL, z REAL, walked_m REAL NOT NULL, bent INTEGER,
    kneeling INTEGER, overhead INTEGER, UNIQUE (time_ms, source, worker)
);
{rollup.SCHEMA}
"""

_ALERTS = """
CREATE TABLE alerts (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, source TEXT NOT NULL, rule TEXT NOT NULL,
    kind TEXT NOT NULL, state TEXT NOT NULL, start_ms INTEGER NOT NULL, end_ms INTEGER NOT NULL,
    message TEXT NOT NULL
);
CREATE INDEX alerts_by_end ON alerts (end_ms);
-- The row that raised an alert gets its end too, so that both are found, erased and expire alike.
CREATE TRIGGER clear_alert AFTER INSERT ON alerts WHEN new.state = 'cleared' BEGIN
    UPDATE alerts SET end_ms = new.end_ms WHERE id || ':cleared' = new.id AND end_ms > new.end_ms;
END;

ALTER TABLE gaps ADD COLUMN start_s REAL;
ALTER TABLE gaps ADD COLUMN end_s REAL;

-- Version 1 took cameras whose workers walk in step for one view, so its matches are made again.
DELETE FROM meta WHERE key = 'alignments';
REPLACE INTO changed_quarters SELECT DISTINCT since_ms / 900000, false FROM doubles;
"""

MIGRATIONS: Sequence[str] = (_FIRST, _ALERTS, annotations.SCHEMA)
"""Step n takes a store from version n to n + 1. Add steps; never edit a released one."""


def is_outdated(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA user_version").fetchone()[0] < len(MIGRATIONS))


def migrate(connection: sqlite3.Connection) -> None:
    """Upgrade the store, one transaction a version, so that a power cut splits none."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise InputError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs "
            f"{'.'.join(map(str, OLDEST_SQLITE))} or later. Use a newer Python, such as uv's."
        )
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if owner != APPLICATION_ID and connection.execute("SELECT 1 FROM sqlite_schema").fetchone():
        raise sqlite3.DatabaseError("another program made it")
    if version > len(MIGRATIONS):
        raise InputError(
            f"The store has version {version}, and this Workface reads up to {len(MIGRATIONS)}. "
            "Upgrade Workface, or use another --data-dir."
        )
    for number, step in enumerate(MIGRATIONS[version:], version + 1):
        with connection:
            connection.executescript(
                f"BEGIN IMMEDIATE; {step}; PRAGMA application_id = {APPLICATION_ID}; "
                f"PRAGMA user_version = {number};"
            )
