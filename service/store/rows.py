"""Events as rows: one column for each field, with times as Unix milliseconds."""

import sqlite3
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from service.events import Deviation, Gap, Goal, Segment, Stored, from_ms, to_ms

Event = TypeVar("Event", bound=Stored)
_TIMES = ("start", "end")
CATEGORY = "category(source, activity, zone)"
"""No row holds a category. Every connection of a `Store` has this function for it."""


def _column(field: str) -> str:
    return f"{field}_ms" if field in _TIMES else CATEGORY if field == "category" else field


class Table(Generic[Event]):
    def __init__(self, name: str, shape: type[Event]) -> None:
        self.name = name
        self._shape = shape
        self._fields = tuple(shape.model_fields)
        self._kept = [field for field in self._fields if field != "category"]
        self.columns = ", ".join(map(_column, self._kept))
        self.slots = ", ".join("?" * len(self._kept))
        self.fields = ", ".join(map(_column, self._fields))
        """What to select for `event`."""

    def row(self, event: Event) -> list[Any]:
        values = vars(event)
        return [to_ms(values[f]) if f in _TIMES else values[f] for f in self._kept]

    def event(self, row: Sequence[Any]) -> Event:
        values = dict(zip(self._fields, row, strict=True))
        values["start"], values["end"] = from_ms(values["start"]), from_ms(values["end"])
        event: Event = self._shape.__pydantic_validator__.validate_python(values)
        return event

    def select(
        self, connection: sqlite3.Connection, clause: str, parameters: Any = ()
    ) -> list[tuple[int, Event]]:
        rows = connection.execute(
            f"SELECT seq, {self.fields} FROM {self.name} {clause}", parameters
        )
        return [(row[0], self.event(row[1:])) for row in rows]


SEGMENTS = Table("segments", Segment)
TABLES: dict[type[Stored], Table[Any]] = {
    Segment: SEGMENTS,
    Gap: Table("gaps", Gap),
    Goal: Table("goals", Goal),
    Deviation: Table("deviations", Deviation),
}


def open_segments(connection: sqlite3.Connection, source: str | None = None) -> list[Segment]:
    rows = connection.execute(
        f"SELECT {SEGMENTS.fields} FROM open_segments WHERE source = ifnull(?, source)"
        " ORDER BY end_ms",
        (source,),
    )
    return [SEGMENTS.event(row) for row in rows]
