"""Events as rows: one column for each field, with times as Unix milliseconds."""

import sqlite3
from datetime import datetime
from typing import Any, Generic, TypeVar

from service.domain.events import Alert, Deviation, Gap, Goal, Segment, Stored, to_ms

Event = TypeVar("Event", bound=Stored)
EventFields = dict[str, str | float | bool | None]
"""An event as its JSON holds it. Reading thousands, it is several times as quick as a model."""

OPEN_END_MS = 2**53
"""The `end_ms` of an alert that is not cleared yet, so that it overlaps all later time."""
_TIMES = ("start", "end")
CATEGORY = "category(source, activity, zone)"
"""No row holds a category. Every connection of a `Store` has this function for it."""
_READ_AS = {"category": CATEGORY} | {
    time: f"strftime('%Y-%m-%dT%H:%M:%fZ', {time}_ms / 1000.0, 'unixepoch')" for time in _TIMES
}


def _time_column(moment: datetime | None) -> int:
    return OPEN_END_MS if moment is None else to_ms(moment)


class Table(Generic[Event]):
    def __init__(
        self, name: str, shape: type[Event], read_as: dict[str, str] | None = None
    ) -> None:
        self.name = name
        self._fields = tuple(shape.model_fields)
        self._flags = [name for name, each in shape.model_fields.items() if each.annotation is bool]
        self._kept = [field for field in self._fields if field != "category"]
        self._read = ", ".join((_READ_AS | (read_as or {})).get(f, f) for f in self._fields)
        self.columns = ", ".join(f"{f}_ms" if f in _TIMES else f for f in self._kept)
        self.slots = ", ".join("?" * len(self._kept))

    def row(self, event: Event) -> list[Any]:
        values = vars(event)
        return [_time_column(values[f]) if f in _TIMES else values[f] for f in self._kept]

    def select(
        self, connection: sqlite3.Connection, rest: str, parameters: Any = ()
    ) -> list[tuple[int, EventFields]]:
        """Read events with their `seq`. `rest` is the query from FROM on."""
        rows = connection.execute(f"SELECT {self._read}, rowid {rest}", parameters)
        found = [(row[-1], dict(zip(self._fields, row, strict=False))) for row in rows]
        for flag in self._flags:
            for _, event in found:
                event[flag] = bool(event[flag])
        return found


SEGMENTS = Table("segments", Segment)
TABLES: dict[type[Stored], Table[Any]] = {
    Segment: SEGMENTS,
    Gap: Table("gaps", Gap),
    Goal: Table("goals", Goal),
    Deviation: Table("deviations", Deviation),
    Alert: Table("alerts", Alert, {"end": f"iif(state = 'raised', NULL, {_READ_AS['end']})"}),
}


def open_segments(connection: sqlite3.Connection, source: str | None = None) -> list[Segment]:
    rest = "FROM open_segments WHERE source = ifnull(?, source) ORDER BY end_ms"
    return [
        Segment.model_validate(fields) for _, fields in SEGMENTS.select(connection, rest, (source,))
    ]
