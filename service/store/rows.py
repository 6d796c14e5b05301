"""Events as rows: one column for each field, with times as Unix milliseconds."""

import sqlite3
from typing import Any, Generic, TypeVar

from service.domain.events import Deviation, Gap, Goal, Segment, Stored, to_ms

Event = TypeVar("Event", bound=Stored)
Plain = dict[str, Any]
"""An event as its JSON holds it. Reading thousands, it is several times as quick as a model."""

_TIMES = ("start", "end")
CATEGORY = "category(source, activity, zone)"
"""No row holds a category. Every connection of a `Store` has this function for it."""
_READ_AS = {"category": CATEGORY} | {
    time: f"strftime('%Y-%m-%dT%H:%M:%fZ', {time}_ms / 1000.0, 'unixepoch')" for time in _TIMES
}


class Table(Generic[Event]):
    def __init__(self, name: str, shape: type[Event]) -> None:
        self.name = name
        self._fields = tuple(shape.model_fields)
        self._flags = [name for name, each in shape.model_fields.items() if each.annotation is bool]
        self._kept = [field for field in self._fields if field != "category"]
        self.columns = ", ".join(f"{f}_ms" if f in _TIMES else f for f in self._kept)
        self.slots = ", ".join("?" * len(self._kept))

    def row(self, event: Event) -> list[Any]:
        values = vars(event)
        return [to_ms(values[f]) if f in _TIMES else values[f] for f in self._kept]

    def select(
        self, connection: sqlite3.Connection, rest: str, parameters: Any = ()
    ) -> list[tuple[int, Plain]]:
        """Read events with their `seq`. `rest` is the query from FROM on."""
        fields = ", ".join(_READ_AS.get(field, field) for field in self._fields)
        rows = connection.execute(f"SELECT {fields}, rowid {rest}", parameters)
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
}


def open_segments(connection: sqlite3.Connection, source: str | None = None) -> list[Segment]:
    rest = "FROM open_segments WHERE source = ifnull(?, source) ORDER BY end_ms"
    return [Segment(**plain) for _, plain in SEGMENTS.select(connection, rest, (source,))]
