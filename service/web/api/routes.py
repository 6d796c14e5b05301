"""The REST routes over the running service."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from service.domain.events import Current, Schema, Status
from service.web.api import event_routes
from service.web.api.dependencies import ADMIN, Running

router = APIRouter()
router.include_router(event_routes.router)


class Workers(Schema):
    items: list[Current]


class ModelDescription(Schema):
    activities: list[str]
    categories: dict[str, str]
    """Each activity's category, outside any zone that has its own."""
    metadata: dict[str, Any]


class Health(Schema):
    healthy: bool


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
