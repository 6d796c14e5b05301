"""Reads back what is stored: events of every type, and cycles as a spreadsheet."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from capture.errors import InputError
from service.domain.events import STORED_TYPES, Schema, Segment, StoredEvent
from service.domain.spreadsheet import table_csv
from service.reports.cycles_export import cycles_csv
from service.reports.periods import selected
from service.store.event_pages import FoundEvent, find_events, stream_text
from service.store.pages import LARGEST_INTEGER
from service.store.scope import LATEST_MS, Scope
from service.web.api.dependencies import End, Running, Selection, Start
from service.web.api.downloads import CSV, csv_download

router = APIRouter(prefix="/api/v1")
DEFAULT_PAGE, LARGEST_PAGE = 500, 1000

After = Annotated[int, Query(ge=0, le=LARGEST_INTEGER, description="A `seq`.")]
Limit = Annotated[int | None, Query(ge=1, le=LARGEST_PAGE)]
Format = Literal["json", "csv"] | None
Accept = Annotated[str, Header(include_in_schema=False)]


class SegmentPage(Schema):
    items: list[Segment]
    next: int | None
    """Pass it as `after` for the next page. Null on the last."""


class EventPage(Schema):
    items: list[StoredEvent]
    next: int | None


def _wants_csv(format: Format, accept: str) -> bool:
    return format == "csv" or (format is None and accept.startswith("text/csv"))


@router.get("/segments", response_model=SegmentPage, responses=CSV)
def segments(
    service: Running,
    selection: Selection,
    after: After = 0,
    limit: Limit = None,
    format: Format = None,
    accept: Accept = "",
) -> Response:
    """Final segments that overlap the period, in the order in which they were published.

    JSON comes in pages, of 500 by default. CSV holds the whole selection unless `limit` is given.
    """
    if _wants_csv(format, accept):
        rows = map(dict.values, islice(service.store.all_segments(selection, after), limit))
        return csv_download("segments.csv", table_csv(list(Segment.model_fields), rows))
    limit = limit or DEFAULT_PAGE
    found = service.store.segments(selection, after, limit + 1)
    page = {
        "items": [segment for _, segment in found[:limit]],
        "next": found[limit - 1][0] if len(found) > limit else None,
    }
    return Response(to_json(page), media_type="application/json")


@router.get("/events", response_model=EventPage, responses=CSV)
def events(
    service: Running,
    selection: Selection,
    type: Annotated[
        list[str] | None, Query(description=f"Any of {', '.join(STORED_TYPES)}. By default, all.")
    ] = None,
    after: After = 0,
    limit: Limit = None,
    newest: Annotated[bool, Query(description="Give the last page, not the first.")] = False,
    format: Format = None,
    accept: Accept = "",
) -> Response:
    """Stored events that overlap the period, as the stream sends them and in its order.

    They are paged like segments. CSV needs a single `type`. A filter leaves out the events that
    lack its field.
    """
    names = [name.strip() for each in type or STORED_TYPES for name in each.split(",")]
    if not set(names) <= STORED_TYPES.keys():
        raise InputError(f"type: choose from {', '.join(STORED_TYPES)}.")
    shapes = {STORED_TYPES[name] for name in names}

    def find(after: int, count: int) -> list[FoundEvent]:
        with service.store.reading() as connection:
            return find_events(connection, shapes, selection, after, count, newest=newest)

    def every_page(after: int) -> Iterator[FoundEvent]:
        while page := find(after, LARGEST_PAGE):
            yield from page
            after = page[-1][0]

    size = limit or DEFAULT_PAGE
    if _wants_csv(format, accept):
        if len(shapes) > 1:
            raise InputError("Each type has its own columns, so name one, as in type=goal.")
        chosen = find(after, size) if limit or newest else every_page(after)
        header = list(STORED_TYPES[names[0]].model_fields)
        return csv_download(f"{names[0]}s.csv", table_csv(header, (e[2].values() for e in chosen)))
    found = find(after, size if newest else size + 1)
    items = ",".join(stream_text(*event) for event in found[:size])
    following = found[size - 1][0] if len(found) > size else "null"
    return Response(f'{{"items":[{items}],"next":{following}}}', media_type="application/json")


@router.get("/export/cycles.csv", response_class=StreamingResponse, responses=CSV)
def cycles(
    service: Running, start: Start = None, end: End = None, source: str | None = None
) -> StreamingResponse:
    """A row for each run of a goal that the summary counts, on the site's clock.

    The columns are `start`, `end`, `seconds`, `source`, `worker`, `goal`, `completed` (1 or 0),
    `parent`, `confidence` and the number of `deviations`.
    """
    wanted = selected(service.site, start, end, source, None)
    last_ms = LATEST_MS if wanted.to_ms is None else wanted.to_ms
    scope = Scope(wanted.from_ms or 0, last_ms, source)
    return csv_download("cycles.csv", cycles_csv(service.store, scope, service.site.time_zone))
