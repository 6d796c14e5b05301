"""Running totals for each quarter of an hour, written in the same transaction as their events.

Every time zone's hours begin on a quarter hour of UTC, so the totals serve any site clock.
"""

import math
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator

from service.events import Segment, to_ms
from service.reports.motion import Sample
from service.store.pages import SEGMENTS_IN_PERIOD

QUARTER_MS = 900_000
CELL_M = 0.25
"""The side of a square of the floor map."""
NO_ZONE = ""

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
CREATE INDEX waits_by_end ON segments (end_ms, start_ms, source, zone, worker)
    WHERE category = 'waiting';
"""

MOTION_COLUMNS = (
    "walked_m",
    "placed_s",
    "bent_s",
    "bent_seen_s",
    "kneeling_s",
    "kneeling_seen_s",
    "overhead_s",
    "overhead_seen_s",
)
SAMPLES_IN_PERIOD = (
    f"SELECT {', '.join(Sample._fields)} FROM samples"
    " WHERE time_ms >= :from_ms AND time_ms < :to_ms"
)

Stretch = tuple[int, int, str | None, str, str, str]
"""A segment's start_ms, end_ms, zone, activity, category and source."""


def quarters(start_ms: int, end_ms: int) -> Iterator[tuple[int, int]]:
    """Each quarter that a stretch of time touches, and the milliseconds that fall in it."""
    while start_ms < end_ms:
        quarter = start_ms // QUARTER_MS
        stop = min(end_ms, (quarter + 1) * QUARTER_MS)
        yield quarter, stop - start_ms
        start_ms = stop


def motion_of(sample: Sample) -> list[float]:
    """What one sample adds to each of `MOTION_COLUMNS`."""
    postures = (sample.bent, sample.kneeling, sample.overhead)
    counts = [count for held in postures for count in (bool(held), held is not None)]
    return [sample.walked_m, sample.x is not None, *counts]


def cell_of(sample: Sample) -> tuple[int, int] | None:
    if sample.x is None or sample.z is None:
        return None
    return math.floor(sample.x / CELL_M), math.floor(sample.z / CELL_M)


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
            totals[quarter, zone or NO_ZONE, activity, category, source] += ms
    connection.executemany(
        "INSERT INTO time_totals VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET ms = ms + excluded.ms",
        [(*key, ms) for key, ms in totals.items()],
    )


def add_samples(connection: sqlite3.Connection, samples: Iterable[Sample]) -> None:
    motion: dict[tuple[int, str, str], list[float]] = {}
    floor: Counter[tuple[int, str, str, int, int]] = Counter()
    for sample in samples:
        key = (sample.time_ms // QUARTER_MS, sample.source, sample.zone or NO_ZONE)
        before = motion.get(key, [0] * len(MOTION_COLUMNS))
        motion[key] = [a + b for a, b in zip(before, motion_of(sample), strict=True)]
        if cell := cell_of(sample):
            floor[*key, *cell] += 1
    connection.executemany(
        f"INSERT INTO motion_totals VALUES (?, ?, ?{', ?' * len(MOTION_COLUMNS)})"
        " ON CONFLICT DO UPDATE SET "
        + ", ".join(f"{column} = {column} + excluded.{column}" for column in MOTION_COLUMNS),
        [(*key, *sums) for key, sums in motion.items()],
    )
    connection.executemany(
        "INSERT INTO floor_totals VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET s = s + excluded.s",
        [(*key, seconds) for key, seconds in floor.items()],
    )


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
    add_samples(connection, map(Sample._make, connection.execute(SAMPLES_IN_PERIOD, period)))
