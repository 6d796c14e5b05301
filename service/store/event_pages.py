"""Finds stored events of any type, in `seq` order."""

import sqlite3
from collections.abc import Collection
from dataclasses import asdict

from pydantic_core import to_json

from service.domain.events import Segment, Stored, envelope
from service.store.pages import LARGEST_INTEGER, OVERLAPS, SegmentFilter, find_segments
from service.store.rows import TABLES, EventFields

FoundEvent = tuple[int, type[Stored], EventFields]


def stream_text(seq: int, shape: type[Stored], fields: EventFields) -> str:
    """Write an event as the stream sends it."""
    return envelope(shape, to_json(fields).decode(), seq)


def find_events(
    connection: sqlite3.Connection,
    shapes: Collection[type[Stored]],
    wanted: SegmentFilter,
    after: int,
    limit: int,
    *,
    newest: bool = False,
) -> list[FoundEvent]:
    """Return the first `limit` matches after a `seq`, or the `newest` ones.

    A type that lacks a field of the filter, as a gap lacks a worker, has no match.
    """
    given = {key: value for key, value in asdict(wanted).items() if value is not None}
    fields = given.keys() - {"from_ms", "to_ms"}
    conditions = ["seq > :after", *(f"{field} = :{field}" for field in fields)]
    if fields != given.keys():
        conditions.append(OVERLAPS)
    parameters = {"from_ms": -LARGEST_INTEGER, "to_ms": LARGEST_INTEGER, "after": after, **given}
    rest = f"WHERE {' AND '.join(conditions)} ORDER BY seq {'DESC' * newest} LIMIT {limit}"
    found: list[FoundEvent] = []
    for shape in set(shapes):
        if shape is Segment and not newest:
            rows = find_segments(connection, wanted, after, limit)
        elif fields <= shape.model_fields.keys():
            table = TABLES[shape]
            rows = table.select(connection, f"FROM {table.name} {rest}", parameters)
        else:
            continue
        found += [(seq, shape, fields) for seq, fields in rows]
    found.sort(key=lambda event: event[0])
    return found[-limit:] if newest else found[:limit]
