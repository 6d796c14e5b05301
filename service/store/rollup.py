"""Running totals for each quarter of an hour, written in the same transaction as their events.

Every time zone's hours begin on a quarter hour of UTC, so the totals serve any site clock.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from service.domain.events import Segment, to_ms
from service.domain.samples import MotionSample
from service.store.pages import BLOCK_BITS, OVERLAPS, SEGMENTS_IN_PERIOD

QUARTER_MS = 900_000
DAY_QUARTERS = 96
DAY_MS = DAY_QUARTERS * QUARTER_MS
CELL_M = 0.25
"""The side of a square of the floor map."""

SCHEMA = """
-- `spare_ms` is the part that another camera counts, and `longest_ms` the longest segment, uncut.
CREATE TABLE time_totals (
    quarter INTEGER, kind INTEGER, ms INTEGER NOT NULL, spare_ms INTEGER NOT NULL,
    longest_ms INTEGER NOT NULL, PRIMARY KEY (quarter, kind)
) WITHOUT ROWID;
-- A row whose `sign` is -1 holds the part that another camera counts.
CREATE TABLE motion_totals (
    quarter INTEGER, source TEXT, zone TEXT, sign INTEGER,
    walked_m REAL NOT NULL, placed_s INTEGER NOT NULL,
    bent_s INTEGER NOT NULL, bent_seen_s INTEGER NOT NULL,
    kneeling_s INTEGER NOT NULL, kneeling_seen_s INTEGER NOT NULL,
    overhead_s INTEGER NOT NULL, overhead_seen_s INTEGER NOT NULL,
    PRIMARY KEY (quarter, source, zone, sign)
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
CREATE TABLE doubles (
    camera TEXT, visit INTEGER, since_ms INTEGER, until_ms INTEGER NOT NULL,
    PRIMARY KEY (camera, visit, since_ms)
) WITHOUT ROWID;
CREATE INDEX doubles_by_time ON doubles (since_ms);
CREATE TABLE changed_quarters (quarter INTEGER PRIMARY KEY, taken INTEGER NOT NULL);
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

_ONE_SAMPLE = f"(SELECT {', '.join(f'? AS {name}' for name in MotionSample._fields)})"
_SAMPLES_IN_PERIOD = "(SELECT * FROM samples WHERE time_ms >= :from_ms AND time_ms < :to_ms)"
_ADD_MOTION = f"""
    INSERT INTO motion_totals
    SELECT time_ms / {QUARTER_MS}, source, ifnull(zone, ''), {{sign}},
    {", ".join(MOTION.values())} FROM {{samples}} WHERE {{condition}} ON CONFLICT DO UPDATE
    SET {", ".join(f"{column} = {column} + excluded.{column}" for column in MOTION)}
"""
_ADD_PLACE = f"""
    INSERT INTO {{table}} SELECT time_ms / {{step_ms}}, source, ifnull(zone, ''), {CELL}, 1
    FROM {{samples}} WHERE x IS NOT NULL ON CONFLICT DO UPDATE SET s = s + 1
"""

Stretch = tuple[int, int, str, str, str | None]
"""A segment's start_ms, end_ms, source, activity and zone."""


class Double(NamedTuple):
    """Time, within one quarter, for which a worker of this source is counted by another."""

    source: str
    worker: int
    since_ms: int
    until_ms: int


def _doubles(start: str, end: str) -> str:
    return (
        f"doubles WHERE camera = source AND visit = worker AND since_ms > {start} - {QUARTER_MS}"
        f" AND since_ms < {end} AND until_ms > {start}"
    )


def is_doubled(moment: str) -> str:
    """Build an SQL condition: another camera counts this row's worker at `moment`."""
    return f"EXISTS (SELECT 1 FROM {_doubles(moment, f'{moment} + 1')})"


_START, _END = "max(start_ms, :from_ms)", "min(end_ms, :to_ms)"
DOUBLED_MS = (
    f"(SELECT ifnull(sum(min(until_ms, {_END}) - max(since_ms, {_START})), 0)"
    f" FROM {_doubles(_START, _END)})"
)
"""How much of a segment, within the period, another camera counts."""


def quarters(start_ms: int, end_ms: int) -> Iterator[tuple[int, int]]:
    """Each quarter that a stretch of time touches, and the milliseconds that fall in it."""
    while start_ms < end_ms:
        quarter = start_ms // QUARTER_MS
        stop = min(end_ms, (quarter + 1) * QUARTER_MS)
        yield quarter, stop - start_ms
        start_ms = stop


def add_segments(connection: sqlite3.Connection, segments: Iterable[Segment]) -> None:
    _add_stretches(
        connection,
        (
            (to_ms(each.start), to_ms(each.end), each.source, each.activity, each.zone)
            for each in segments
            if each.start and each.end
        ),
    )


def _add_stretches(
    connection: sqlite3.Connection, stretches: Iterable[Stretch], within: range | None = None
) -> None:
    totals: Counter[tuple[int, str, str, str]] = Counter()
    longest = totals.copy()
    for start_ms, end_ms, source, activity, zone in stretches:
        for quarter, ms in quarters(start_ms, end_ms):
            if within is None or quarter in within:
                key = quarter, source, activity, zone or ""
                totals[key] += ms
                longest[key] = max(longest[key], end_ms - start_ms)
    connection.executemany(
        "INSERT INTO time_totals SELECT ?, kind, ?, 0, ? FROM segment_kinds"
        " WHERE source = ? AND activity = ? AND zone = ? ON CONFLICT DO UPDATE"
        " SET ms = ms + excluded.ms, longest_ms = max(longest_ms, excluded.longest_ms)",
        [(key[0], ms, longest[key], *key[1:]) for key, ms in totals.items()],
    )
    _note_changed(connection, (key[0] for key in totals))


def _note_changed(connection: sqlite3.Connection, changed: Iterable[int]) -> None:
    connection.executemany(
        "INSERT INTO changed_quarters VALUES (?, false)"
        " ON CONFLICT DO UPDATE SET taken = false WHERE taken",
        zip(set(changed)),
    )


def add_samples(connection: sqlite3.Connection, samples: Sequence[MotionSample]) -> None:
    by_day = _ADD_PLACE.format(table="floor_days", step_ms=DAY_MS, samples=_ONE_SAMPLE)
    for statement in (*_adding(_ONE_SAMPLE), by_day):
        connection.executemany(statement, samples)
    _note_changed(connection, (sample.time_ms // QUARTER_MS for sample in samples))


def _adding(samples: str) -> tuple[str, str]:
    places = _ADD_PLACE.format(table="floor_totals", step_ms=QUARTER_MS, samples=samples)
    return _ADD_MOTION.format(samples=samples, sign=1, condition="true"), places


def set_doubles(connection: sqlite3.Connection, quarter: int, doubles: Sequence[Double]) -> None:
    """Replace a quarter's doubly seen time and its totals, open segments included."""
    execute = connection.execute
    period = {"from_ms": quarter * QUARTER_MS, "to_ms": (quarter + 1) * QUARTER_MS}
    if not (_delete_doubles(connection, period) or doubles):
        return
    connection.executemany("INSERT INTO doubles VALUES (?, ?, ?, ?)", doubles)
    execute("UPDATE time_totals SET spare_ms = 0 WHERE quarter = ?", (quarter,))
    execute("DELETE FROM motion_totals WHERE quarter = ? AND sign = -1", (quarter,))
    columns = f"source, activity, ifnull(zone, '') AS zone, {DOUBLED_MS} AS ms"
    execute(
        f"INSERT INTO time_totals SELECT :quarter, kind, 0, sum(ms), 0 FROM ("
        f"SELECT {columns} FROM {SEGMENTS_IN_PERIOD} UNION ALL"
        f" SELECT {columns} FROM open_segments WHERE {OVERLAPS}"
        ") CROSS JOIN segment_kinds USING (source, activity, zone) WHERE ms GROUP BY kind"
        " ON CONFLICT DO UPDATE SET spare_ms = excluded.spare_ms",
        period | {"quarter": quarter},
    )
    doubled = is_doubled("time_ms")
    execute(_ADD_MOTION.format(samples=_SAMPLES_IN_PERIOD, sign=-1, condition=doubled), period)


def _delete_doubles(connection: sqlite3.Connection, period: dict[str, int]) -> int:
    query = "DELETE FROM doubles WHERE since_ms >= :from_ms AND since_ms < :to_ms"
    return connection.execute(query, period).rowcount


def remap_blocks(connection: sqlite3.Connection, seqs: Iterable[int]) -> None:
    """Index by time again the blocks in which these segments were deleted or moved."""
    for block in {seq >> BLOCK_BITS for seq in seqs}:
        connection.execute("DELETE FROM segment_blocks WHERE block = ?", (block,))
        connection.execute(
            f"INSERT INTO segment_blocks SELECT ?, start_ms / {DAY_MS} AS day, min(start_ms),"
            " max(end_ms), iif(min(source) = max(source), source, NULL)"
            " FROM segments WHERE seq >= ? AND seq < ? GROUP BY day",
            (block, block << BLOCK_BITS, (block + 1) << BLOCK_BITS),
        )


def rebuild(connection: sqlite3.Connection, start_ms: int, end_ms: int) -> None:
    """Totals a period again. It must span everything that was deleted or shortened."""
    first, stop = start_ms // QUARTER_MS, end_ms // QUARTER_MS + 1
    for table in ("time_totals", "motion_totals", "floor_totals"):
        connection.execute(f"DELETE FROM {table} WHERE quarter >= ? AND quarter < ?", (first, stop))
    period = {"from_ms": first * QUARTER_MS, "to_ms": stop * QUARTER_MS}
    _delete_doubles(connection, period)
    stretches = connection.execute(
        f"SELECT start_ms, end_ms, source, activity, zone FROM {SEGMENTS_IN_PERIOD}", period
    )
    _add_stretches(connection, stretches, range(first, stop))
    for statement in _adding(_SAMPLES_IN_PERIOD):
        connection.execute(statement, period)
    days = (start_ms // DAY_MS, end_ms // DAY_MS + 1)
    connection.execute("DELETE FROM floor_days WHERE day >= ? AND day < ?", days)
    connection.execute(
        f"INSERT INTO floor_days SELECT quarter / {DAY_QUARTERS}, source, zone, cell_x, cell_z,"
        " sum(s) FROM floor_totals WHERE quarter >= ? AND quarter < ? GROUP BY 1, 2, 3, 4, 5",
        [day * DAY_QUARTERS for day in days],
    )
