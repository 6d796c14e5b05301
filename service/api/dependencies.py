"""What routes ask for: the running service, a role, a selection of segments."""

from datetime import datetime
from typing import Annotated

from fastapi import Depends, HTTPException, Query
from fastapi.requests import HTTPConnection
from pydantic import BeforeValidator

from capture.errors import InputError
from service.events import to_ms
from service.store import SegmentFilter
from service.store.pages import LARGEST_INTEGER
from service.supervision.service import Service


async def _running(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _require_admin(connection: HTTPConnection) -> None:
    if connection.state.role != "admin":
        raise HTTPException(403, "This needs the admin token.")


Running = Annotated[Service, Depends(_running)]
ADMIN = Depends(_require_admin)


_TIME = "ISO 8601. With no offset it is by the site's clock."
# pydantic alone would take 20270104 for a number of seconds since 1970.
Moment = Annotated[datetime, BeforeValidator(datetime.fromisoformat)]


async def _selection(
    service: Running,
    start: Annotated[Moment | None, Query(alias="from", description=_TIME)] = None,
    end: Annotated[Moment | None, Query(alias="to", description=_TIME)] = None,
    source: str | None = None,
    worker: Annotated[int | None, Query(ge=0, le=LARGEST_INTEGER)] = None,
    activity: str | None = None,
    zone: str | None = None,
) -> SegmentFilter:
    first, last = (to_ms(service.site.localize(t)) if t else None for t in (start, end))
    if first is not None and last is not None and first > last:
        raise InputError("`from` is later than `to`; swap them.")
    return SegmentFilter(source, worker, activity, zone, first, last)


Selection = Annotated[SegmentFilter, Depends(_selection)]
