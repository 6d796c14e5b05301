"""FastAPI dependencies that routes share: the running service, the admin check, the filters."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Query
from fastapi.requests import HTTPConnection
from pydantic import BeforeValidator

from service.reports.periods import selected
from service.runtime.supervision.service import Service
from service.store import SegmentFilter
from service.store.pages import LARGEST_INTEGER


async def _running(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _require_admin(connection: HTTPConnection) -> None:
    if connection.state.role != "admin":
        raise HTTPException(403, "This needs the admin token.")


Running = Annotated[Service, Depends(_running)]
ADMIN = Depends(_require_admin)
Id = Annotated[int, Path(ge=0, le=LARGEST_INTEGER)]


_TIME = "ISO 8601. With no offset it is by the site's clock."
# pydantic alone would take 20270104 for a number of seconds since 1970.
_Moment = Annotated[datetime, BeforeValidator(datetime.fromisoformat)]
Time = Annotated[_Moment | None, Query(description=_TIME)]
Start = Annotated[_Moment | None, Query(alias="from", description=_TIME)]
End = Annotated[_Moment | None, Query(alias="to", description=_TIME)]


async def _wanted(
    service: Running,
    start: Start = None,
    end: End = None,
    source: str | None = None,
    zone: str | None = None,
) -> SegmentFilter:
    return selected(service.site, start, end, source, zone)


Wanted = Annotated[SegmentFilter, Depends(_wanted)]


async def _selection(
    wanted: Wanted,
    worker: Annotated[int | None, Query(ge=0, le=LARGEST_INTEGER)] = None,
    activity: str | None = None,
) -> SegmentFilter:
    return replace(wanted, worker=worker, activity=activity)


Selection = Annotated[SegmentFilter, Depends(_selection)]
