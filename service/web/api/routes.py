"""The REST routes over the store and the running sources."""

from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, HTTPException, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json

from service.domain.events import Current, Schema, Segment, Status
from service.domain.spreadsheet import table_csv
from service.store.pages import LARGEST_INTEGER
from service.web.api.dependencies import ADMIN, Running, Selection
from service.web.api.downloads import csv_download

router = APIRouter()
DEFAULT_PAGE, LARGEST_PAGE = 500, 1000


class SegmentPage(Schema):
    items: list[Segment]
    next: int | None
    """Pass it as `after` for the next page. Null on the last."""


class Workers(Schema):
    items: list[Current]


class ModelDescription(Schema):
    activities: list[str]
    categories: dict[str, str]
    """Each activity's category, outside any zone that has its own."""
    metadata: dict[str, Any]


class Health(Schema):
    healthy: bool


@router.get(
    "/api/v1/segments",
    response_model=SegmentPage,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def segments(
    service: Running,
    selection: Selection,
    after: Annotated[int, Query(ge=0, le=LARGEST_INTEGER, description="A `seq`.")] = 0,
    limit: Annotated[int | None, Query(ge=1, le=LARGEST_PAGE)] = None,
    format: Literal["json", "csv"] | None = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """Final segments that overlap the period, in the order in which they were published.

    JSON comes in pages, of 500 by default. CSV holds the whole selection unless `limit` is given.
    """
    if format == "csv" or (format is None and accept.startswith("text/csv")):
        rows = map(dict.values, islice(service.store.all_segments(selection, after), limit))
        return csv_download("segments.csv", table_csv(list(Segment.model_fields), rows))
    limit = limit or DEFAULT_PAGE
    found = service.store.segments(selection, after, limit + 1)
    page = {
        "items": [segment for _, segment in found[:limit]],
        "next": found[limit - 1][0] if len(found) > limit else None,
    }
    return Response(to_json(page), media_type="application/json")


@router.get("/api/v1/workers")
async def workers(service: Running) -> Workers:
    """Who is in view, and what each seems to be doing."""
    return Workers(items=service.workers())


@router.get("/api/v1/model")
async def model(service: Running) -> ModelDescription:
    """The model in use."""
    in_use = service.model
    return ModelDescription(
        activities=list(in_use.activities),
        categories={name: service.site.categorize(name) for name in in_use.activities},
        metadata=in_use.metadata.model_dump(mode="json"),
    )


@router.get("/api/v1/status")
async def status(service: Running) -> Status:
    """Each source's state and rates."""
    return service.status()


@router.get(
    "/api/v1/preview",
    dependencies=[ADMIN],
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}, 404: {"description": "No picture"}},
)
def preview(service: Running, source: str) -> Response:
    """One picture for setting the camera up, with excluded people masked. It is never stored."""
    if (jpeg := service.preview(source)) is None:
        raise HTTPException(404, "No running camera of that name has a picture.")
    return Response(jpeg, media_type="image/jpeg")


@router.get("/healthz", responses={503: {"model": Health}})
async def healthz(service: Running, response: Response) -> Health:
    """Fails when frames have stopped or events cannot be stored. It needs no token."""
    healthy = service.is_healthy()
    response.status_code = 200 if healthy else 503
    return Health(healthy=healthy)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(service: Running) -> Response:
    """For Prometheus."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
