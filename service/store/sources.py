"""What the store remembers of each source from one run of capture to the next."""

import json
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.domain.events import Segment
from service.store.database import Store, Transaction
from service.store.pages import OVERLAPS, SEGMENTS_IN_PERIOD
from service.store.rows import open_segments


@dataclass(slots=True)
class SourceRecord:
    name: str
    last_worker: int = 0
    seen_until_ms: int | None = None
    """The time of a live source's latest frame."""
    outage: str | None = None
    """Why frames stopped, until they come again."""
    camera_to_site: NDArray[np.float64] | None = None
    fingerprint: NDArray[np.float64] | None = None


def load_source(store: Store, name: str) -> SourceRecord:
    with store.reading() as connection:
        row = connection.execute(
            "SELECT last_worker, seen_until_ms, outage, camera_to_site, walls FROM sources"
            " WHERE name = ?",
            (name,),
        ).fetchone()
    if row is None:
        return SourceRecord(name)
    frame, fingerprint = (None if text is None else np.array(json.loads(text)) for text in row[3:])
    fingerprint = None if fingerprint is None else fingerprint.reshape(-1, 4)
    return SourceRecord(name, row[0], row[1], row[2], frame, fingerprint)


def save_source(transaction: Transaction, record: SourceRecord) -> None:
    arrays = (record.camera_to_site, record.fingerprint)
    site = [None if array is None else json.dumps(array.tolist()) for array in arrays]
    transaction.connection.execute(
        "REPLACE INTO sources (name, last_worker, seen_until_ms, outage, camera_to_site, walls)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        (record.name, record.last_worker, record.seen_until_ms, record.outage, *site),
    )


def checkpointed_segments(store: Store, source: str) -> list[Segment]:
    with store.reading() as connection:
        return open_segments(connection, source)


def close_checkpoints(store: Store, but: Collection[str]) -> None:
    """Make final the segments that a crash left open, except those of the sources in `but`."""
    with store.reading() as connection:
        # A hub's open segments are its boxes', which close them themselves.
        own = "SELECT source FROM open_segments WHERE source IN (SELECT name FROM sources)"
        sources = {name for (name,) in connection.execute(own) if name not in but}
    for source in sorted(sources):
        with store.writing() as transaction:
            transaction.append(open_segments(transaction.connection, source))
            transaction.set_open_segments(source, ())


def last_end_ms(store: Store, source: str, from_ms: int, to_ms: int) -> int | None:
    """Return the latest end among a source's segments and gaps in a period."""
    with store.reading() as connection:
        end_ms: int | None = connection.execute(
            f"SELECT max(end_ms) FROM (SELECT end_ms, source FROM {SEGMENTS_IN_PERIOD} UNION ALL"
            f" SELECT end_ms, source FROM gaps WHERE end_ms BETWEEN :from_ms AND :to_ms"
            f" AND {OVERLAPS}) WHERE source = :source AND end_ms > :from_ms",
            {"from_ms": from_ms, "to_ms": to_ms, "source": source},
        ).fetchone()[0]
    return end_ms


def worker_end_s(store: Store, source: str, worker: int) -> float | None:
    """Return the frame time at which a worker's last final segment ends."""
    with store.reading() as connection:
        query = "SELECT max(end_s) FROM segments WHERE source = ? AND worker = ?"
        end_s: float | None = connection.execute(query, (source, worker)).fetchone()[0]
    return end_s
