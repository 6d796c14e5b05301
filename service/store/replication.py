"""The queries with which a box's store is copied to a hub's."""

from collections.abc import Sequence

from service.domain.events import Schema, Segment, Stored, to_ms
from service.domain.samples import MotionSample
from service.store.database import Store, Transaction, read_meta
from service.store.rows import TABLES, open_segments


def newest_sample(store: Store) -> int:
    """Return the number of the last motion sample ever stored, or zero."""
    with store.reading() as connection:
        query = "SELECT ifnull(max(seq), 0) FROM sqlite_sequence WHERE name = 'samples'"
        return int(connection.execute(query).fetchone()[0])


def all_open_segments(store: Store) -> list[Segment]:
    with store.reading() as connection:
        return open_segments(connection)


def json_values(store: Store, key_prefix: str) -> list[str]:
    """Return the JSON text of each saved value whose key starts with the prefix."""
    with store.reading() as connection:
        rows = connection.execute("SELECT value FROM meta WHERE key GLOB ?", (f"{key_prefix}*",))
        return [value for (value,) in rows]


class SourceFlags(Schema):
    """What a box knows of a source, and the hub cannot tell from its events."""

    unmatched: bool = False
    """It is never taken for another camera's view, as with a track file."""
    simulated: bool = False


def source_flags(store: Store, source: str) -> SourceFlags:
    with store.reading() as connection:
        saved = {f: read_meta(connection, f"{f}:{source}", bool) for f in SourceFlags.model_fields}
    return SourceFlags(**{flag: bool(value) for flag, value in saved.items()})


def save_source_flags(transaction: Transaction, source: str, flags: SourceFlags) -> None:
    for flag, value in flags:
        if value != bool(read_meta(transaction.connection, f"{flag}:{source}", bool)):
            transaction.put(f"{flag}:{source}", value)


def has_event(transaction: Transaction, event: Stored) -> bool:
    """Say whether an event of this id and start is stored."""
    assert event.start is not None
    query = f"SELECT 1 FROM {TABLES[type(event)].name} WHERE id = ? AND start_ms = ?"
    return bool(transaction.connection.execute(query, (event.id, to_ms(event.start))).fetchone())


def has_sample(transaction: Transaction, sample: MotionSample) -> bool:
    alike = " AND ".join(f"{name} IS ?" for name in MotionSample._fields)
    query = f"SELECT 1 FROM samples WHERE {alike}"
    return bool(transaction.connection.execute(query, sample).fetchone())


def delete_open_segments(transaction: Transaction, segments: Sequence[Segment]) -> None:
    transaction.connection.executemany(
        "DELETE FROM open_segments WHERE id = ? AND start_ms = ?",
        [(segment.id, to_ms(segment.start)) for segment in segments if segment.start],
    )
