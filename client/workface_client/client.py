"""One method for each thing that can be read from a service."""

import json
import os
from collections.abc import Generator, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal, cast, overload

from workface_client import shapes
from workface_client.connection import Connection
from workface_client.stream import follow

Time = date | str | None
"""A `datetime`, a `date` or ISO 8601 text. With no offset it is by the site's clock."""
_PAGE = 1000


class Client:
    """`certificate` is a file to trust, such as the one that a box made for itself."""

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        certificate: Path | str | None = None,
        timeout_s: float = 60.0,
    ) -> None:
        self._connection = Connection(url, token, certificate, timeout_s)

    @overload
    def events(
        self, after: int | None = None, *, store_id: str | None = None
    ) -> Generator[shapes.StoredEvent, None, None]: ...

    @overload
    def events(
        self,
        after: int | None = None,
        *,
        store_id: str | None = None,
        passing: bool = False,
        pose: bool = False,
    ) -> Generator[shapes.StreamEvent, None, None]: ...

    def events(
        self,
        after: int | None = None,
        *,
        store_id: str | None = None,
        passing: bool = False,
        pose: bool = False,
    ) -> Generator[shapes.StreamEvent, None, None]:
        """Yield each stored event once and in order, from `after` or from now, without end.

        `store_id` says which store `after` counts in. If the service has another store, or gets
        one, that is read from its start. `passing` adds `hello`, `current` and `status` events.
        """
        return follow(self._connection, after, store_id, passing=passing, pose=pose)

    def stored_events(
        self,
        types: shapes.StoredType | Sequence[shapes.StoredType] | None = None,
        *,
        after: int = 0,
        start: Time = None,
        end: Time = None,
        source: str | None = None,
        worker: int | None = None,
    ) -> Iterator[shapes.StoredEvent]:
        """Yield the events that are stored now and overlap the period, in the stream's order."""
        where = {"source": source, "worker": worker}
        return self._pages("events", after, type=types, start=start, end=end, **where)

    def segments(
        self,
        *,
        after: int = 0,
        start: Time = None,
        end: Time = None,
        source: str | None = None,
        worker: int | None = None,
        activity: str | None = None,
        zone: str | None = None,
    ) -> Iterator[shapes.Segment]:
        """Yield the final segments that overlap the period, uncut."""
        where = {"source": source, "worker": worker, "activity": activity, "zone": zone}
        return self._pages("segments", after, start=start, end=end, **where)

    def summary(
        self,
        *,
        start: Time = None,
        end: Time = None,
        source: str | None = None,
        zone: str | None = None,
    ) -> shapes.Summary:
        """Return the period's time shares, coverage, cycles, posture and waits."""
        return cast(
            shapes.Summary, self.get("summary", start=start, end=end, source=source, zone=zone)
        )

    def crew_balance(
        self,
        *,
        start: Time = None,
        end: Time = None,
        source: str | None = None,
        zone: str | None = None,
    ) -> shapes.CrewBalance:
        """Return the period's visits, packed into concurrent lanes."""
        answer = self.get("crew-balance", start=start, end=end, source=source, zone=zone)
        return cast(shapes.CrewBalance, answer)

    def floor_map(self, source: str, *, start: Time = None, end: Time = None) -> shapes.FloorMap:
        """Return the seconds spent on each square of one camera's floor."""
        return cast(shapes.FloorMap, self.get("floor-map", start=start, end=end, source=source))

    def comparison(
        self,
        baseline: tuple[Time, Time],
        *,
        start: Time = None,
        end: Time = None,
        source: str | None = None,
        zone: str | None = None,
    ) -> shapes.Comparison:
        """Return each category's share in the period and in `baseline`, a start and an end."""
        query = {"baseline_from": baseline[0], "baseline_to": baseline[1]}
        answer = self.get("comparison", start=start, end=end, source=source, zone=zone, **query)
        return cast(shapes.Comparison, answer)

    def status(self) -> shapes.Status:
        """Return each source's state, the open alerts and the links' errors."""
        return cast(shapes.Status, self.get("status"))

    def workers(self) -> list[shapes.Current]:
        """Return who is in view, and what each seems to be doing."""
        return cast(list[shapes.Current], self.get("workers")["items"])

    def model(self) -> shapes.ModelDescription:
        return cast(shapes.ModelDescription, self.get("model"))

    def boxes(self) -> list[shapes.BoxStatus]:
        """Return a hub's boxes."""
        return cast(list[shapes.BoxStatus], self.get("boxes")["items"])

    def download(
        self,
        route: Literal[
            "report.html", "export/segments.csv", "export/shares.csv", "export/cycles.csv"
        ],
        path: Path | str,
        **query: object,
    ) -> None:
        """Save a report or a spreadsheet. A download that breaks off leaves `path` as it was."""
        draft = Path(f"{path}.part")
        try:
            with draft.open("wb") as file:
                file.writelines(self._read(route, query))
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)

    def get(self, route: str, **query: object) -> Any:
        """Return the JSON of any route under `/api/v1/`. `start` and `end` are `from` and `to`."""
        return json.loads(b"".join(self._read(route, query)))

    def _read(self, route: str, query: dict[str, object]) -> Iterator[bytes]:
        names = {"start": "from", "end": "to"}
        return self._connection.read(route, {names.get(k, k): v for k, v in query.items()})

    def _pages(self, route: str, after: int | None, **query: object) -> Iterator[Any]:
        while after is not None:
            page = self.get(route, after=after, limit=_PAGE, **query)
            yield from page["items"]
            after = page["next"]
