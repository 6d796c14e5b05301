"""Finds segments among millions, in `seq` order, under any mix of filters.

An index on time cannot give `seq` order, so a period is first turned into runs of `seq` through
the small `segment_blocks` table. Source, activity and zone are matched in `segment_kinds`, and each
kind that matches is one seek, however rare it is.
"""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from service.store.rows import SEGMENTS, EventFields

LARGEST_INTEGER = 2**63 - 1
BLOCK_BITS = 10
"""Segments are looked up by time in blocks of 1024 consecutive `seq`."""


def overlaps(start: str, end: str) -> str:
    # An instant at the period's start belongs to it; a segment that ends there does not.
    return f"start_ms < {end} AND (end_ms > {start} OR start_ms = {start})"


def _block_rows(start: str, end: str) -> str:
    return f"segment_blocks WHERE last_ms >= {start} AND first_ms < {end}"


def segments_during(start: str, end: str) -> str:
    """Build a subquery of the segments between two named SQL parameters."""
    return f"""(
        SELECT segments.* FROM (SELECT DISTINCT block FROM {_block_rows(start, end)})
        CROSS JOIN segments NOT INDEXED
        WHERE seq >= block << {BLOCK_BITS} AND seq < (block + 1) << {BLOCK_BITS}
        AND {overlaps(start, end)}
    )"""


OVERLAPS = overlaps(":from_ms", ":to_ms")
OF_BOX = "(:box IS NULL OR substr(source, 1, length(:box) + 1) = :box || '/')"
"""At a hub, keeps to the sources of one box if `:box` names one."""
SEGMENTS_IN_PERIOD = segments_during(":from_ms", ":to_ms")


@dataclass(frozen=True, slots=True)
class SegmentFilter:
    source: str | None = None
    worker: int | None = None
    activity: str | None = None
    zone: str | None = None
    from_ms: int | None = None
    to_ms: int | None = None


def find_segments(
    connection: sqlite3.Connection, wanted: SegmentFilter, after: int, limit: int
) -> list[tuple[int, EventFields]]:
    given = {key: value for key, value in asdict(wanted).items() if value is not None}
    timed = "from_ms" in given or "to_ms" in given
    parameters = {"from_ms": -LARGEST_INTEGER, "to_ms": LARGEST_INTEGER, **given}
    conditions = ["seq > :low AND seq <= :high", *([OVERLAPS] if timed else [])]
    tables = "segments s"
    if given.keys() - {"from_ms", "to_ms"}:
        index = "segments_by_kind" if wanted.worker is None else "segments_by_worker"
        tables = f"segment_kinds k CROSS JOIN segments s INDEXED BY {index}"
        conditions += [
            "s.source = k.source AND s.activity = k.activity AND ifnull(s.zone, '') = +k.zone",
            "k.last_ms >= :from_ms AND k.first_ms < :to_ms",
            "k.source = ifnull(:sole, k.source)",
            *(f"k.{key} = :{key}" for key in ("source", "activity", "zone") if key in given),
            *(["s.worker = :worker"] if "worker" in given else []),
        ]
    query = f"SELECT seq FROM {tables} WHERE {' AND '.join(conditions)} ORDER BY seq LIMIT :room"
    found: list[int] = []
    runs = _runs(connection, parameters, after) if timed else [(after, LARGEST_INTEGER, None)]
    for low, high, sole in runs:
        bounds = {"low": max(low, after), "high": high, "sole": sole, "room": limit - len(found)}
        found += [seq for (seq,) in connection.execute(query, parameters | bounds)]
        if len(found) == limit:
            break
    listed = "FROM segments WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq"
    return SEGMENTS.select(connection, listed, (json.dumps(found),))


def _runs(
    connection: sqlite3.Connection, period: dict[str, int], after: int
) -> Iterator[tuple[int, int, str | None]]:
    """Ranges `(low, high]` of `seq` that hold every segment of the period, in order.

    With each comes the one source that has any there, if only one has, as when its clock is wrong.
    """
    blocks = connection.execute(
        "SELECT block, iif(count(*) = count(sole) AND min(sole) = max(sole), sole, NULL)"
        f" FROM {_block_rows(':from_ms', ':to_ms')} AND block >= :first GROUP BY block ORDER BY 1",
        period | {"first": after >> BLOCK_BITS},
    ).fetchall()
    # Short ranges first: a page usually fills early, and each kind is read to the range's end.
    first, longest = 0, 32
    for place, (block, sole) in enumerate(blocks):
        if blocks[place + 1 : place + 2] != [(block + 1, sole)] or place - first == longest:
            yield (blocks[first][0] << BLOCK_BITS) - 1, ((block + 1) << BLOCK_BITS) - 1, sole
            first, longest = place + 1, 2 * longest
