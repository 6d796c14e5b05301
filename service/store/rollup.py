"""Running totals for each quarter of an hour, written in the same transaction as their events.

Every time zone's hours begin on a quarter hour of UTC, so the totals serve any site clock.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from service.events import Segment, to_ms
from service.reports.motion import Sample
from service.store.pages import SEGMENTS_IN_PERIOD

QUARTER_MS = 900_000
DAY_QUARTERS = 96
DAY_MS = DAY_QUARTERS * QUARTER_MS
CELL_M = 0.25
"""The side of a square of the floor map."""

SCHEMA = """
CREATE TABLE time_totals (
    quarter INTEGER, zone TEXT, activity TEXT, category TEXT, source TEXT, ms INTEGER NOT NULL,
    PRIMARY KEY (quarter, zone, activity, category, source)
) WITHOUT ROWID;
CREATE TABLE motion_totals (
    quarter INTEGER, source TEXT, zone TEXT, walked_m REAL NOT NULL, placed_s INTEGER NOT NULL,
    bent_s INTEGER NOT NULL, bent_seen_s INTEGER NOT NULL,
    kneeling_s INTEGER NOT NULL, kneeling_seen_s INTEGER NOT NULL,
    overhead_s INTEGER NOT NULL, overhead_seen_s INTEGER NOT NULL,
    PRIMARY KEY (quarter, source, zone)
) WITHOUT ROWID;
CREATE TABLE floor_totals (
    quarter INTEGER, source TEXT, zone TEXT, cell_x INTEGER, cell_z INTEGER, s INTEGER NOT NULL,
    PRIMARY KEY (quarter, source, zone, cell_x, cell_z)
) WITHOUT ROWID;
-- A floor has hundreds of squares, so a month of quarters would be too many rows to add up.
CREATE TABLE floor_days (
    day INTEGER, source TEXT, zone TEXT, cell_x INTEGER, cell_z INTEGER, s INTEGER NOT NULL,
    PRIMARY KEY (day, source, zone, cell_x, cell_z)
) WITHOUT ROWID;
CREATE INDEX waits_by_end ON segments (end_ms, start_ms, source, zone, worker)
    WHERE category = 'waiting';
"""

MOTION = {
    "walked_m": "walked_m",
    "placed_s": "x IS NOT NULL",
    "bent_s": "bent IS 1",
    "bent_seen_s": "bent IS NOT NULL",
    "kneeling_s": "kneeling IS 1",
    "kneeling_seen_s": "kneeling IS NOT NULL",
    "overhead_s": "overhead IS 1",
    "overhead_seen_s": "overhead IS NOT NULL",
}
"""What one sample adds to each column of `motion_totals`."""
# Not every build of SQLite has floor(), and a cast rounds towards zero.
CELL = ", ".join(f"CAST({axis} / {CELL_M} + 1e9 AS INTEGER) - 1000000000" for axis in "xz")
"""The square that a sample lies on."""

_ONE_SAMPLE = f"(SELECT {', '.join(f'? AS {name}' for name in Sample._fields)})"
_SAMPLES_IN_PERIOD = "(SELECT * FROM samples WHERE time_ms >= :from_ms AND time_ms < :to_ms)"
_ADD_MOTION = f"""
    INSERT INTO motion_totals
    SELECT time_ms / {QUARTER_MS}, source, ifnull(zone, ''), {", ".join(MOTION.values())}
    FROM {{samples}} WHERE true ON CONFLICT DO UPDATE
    SET {", ".join(f"{column} = {column} + excluded.{column}" for column in MOTION)}
"""
_ADD_PLACE = f"""
    INSERT INTO {{table}} SELECT time_ms / {{step_ms}}, source, ifnull(zone, ''), {CELL}, 1
    FROM {{samples}} WHERE x IS NOT NULL ON CONFLICT DO UPDATE SET s = s + 1
"""

Stretch = tuple[int, int, str | None, str, str, str]
"""A segment's start_ms, end_ms, zone, activity, category and source."""


def quarters(start_ms: int, end_ms: int) -> Iterator[tuple[int, int]]:
    """Each quarter that a stretch of time touches, and the milliseconds that fall in it."""
    while start_ms < end_ms:
        quarter = start_ms // QUARTER_MS
        stop = min(end_ms, (quarter + 1) * QUARTER_MS)
        yield quarter, stop - start_ms
        start_ms = stop


def add_segments(connection: sqlite3.Connection, segments: Iterable[Segment]) -> None:
    add_stretches(
        connection,
        (
            (
                to_ms(each.start),
                to_ms(each.end),
                each.zone,
                each.activity,
                each.category,
                each.source,
            )
            for each in segments
            if each.start and each.end
        ),
    )


def add_stretches(connection: sqlite3.Connection, stretches: Iterable[Stretch]) -> None:
    totals: Counter[tuple[int, str, str, str, str]] = Counter()
    for start_ms, end_ms, zone, activity, category, source in stretches:
        for quarter, ms in quarters(start_ms, end_ms):
            totals[quarter, zone or "", activity, category, source] += ms
    connection.executemany(
        "INSERT INTO time_totals VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET ms = ms + excluded.ms",
        [(*key, ms) for key, ms in totals.items()],
    )


def add_samples(connection: sqlite3.Connection, samples: Sequence[Sample]) -> None:
    by_day = _ADD_PLACE.format(table="floor_days", step_ms=DAY_MS, samples=_ONE_SAMPLE)
    for statement in (*_adding(_ONE_SAMPLE), by_day):
        connection.executemany(statement, samples)


def _adding(samples: str) -> tuple[str, str]:
    places = _ADD_PLACE.format(table="floor_totals", step_ms=QUARTER_MS, samples=samples)
    return _ADD_MOTION.format(samples=samples), places


def rebuild(connection: sqlite3.Connection, start_ms: int, end_ms: int) -> None:
    """Totals a period again. It must span everything that was deleted or shortened."""
    first, stop = start_ms // QUARTER_MS, end_ms // QUARTER_MS + 1
    for table in ("time_totals", "motion_totals", "floor_totals"):
        connection.execute(f"DELETE FROM {table} WHERE quarter >= ? AND quarter < ?", (first, stop))
    period = {"from_ms": first * QUARTER_MS, "to_ms": stop * QUARTER_MS}
    stretches = connection.execute(
        "SELECT max(start_ms, :from_ms), min(end_ms, :to_ms), zone, activity, category, source"
        f" FROM {SEGMENTS_IN_PERIOD}",
        period,
    )
    add_stretches(connection, stretches)
    for statement in _adding(_SAMPLES_IN_PERIOD):
        connection.execute(statement, period)
    days = (start_ms // DAY_MS, end_ms // DAY_MS + 1)
    connection.execute("DELETE FROM floor_days WHERE day >= ? AND day < ?", days)
    connection.execute(
        f"INSERT INTO floor_days SELECT quarter / {DAY_QUARTERS}, source, zone, cell_x, cell_z,"
        " sum(s) FROM floor_totals WHERE quarter >= ? AND quarter < ? GROUP BY 1, 2, 3, 4, 5",
        [day * DAY_QUARTERS for day in days],
    )
