"""A person's corrections, and the workers' timeline with them applied."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import Response, StreamingResponse

from service.domain.corrections import Correction, NewCorrection
from service.domain.events import Schema
from service.reports.export import corrections_csv
from service.store import corrections
from service.store.scope import make_scope
from service.store.timeline import WorkerTimeline, visits
from service.web.api.dependencies import ADMIN, Id, Running, Wanted
from service.web.api.downloads import CSV, csv_download

router = APIRouter(prefix="/api/v1", tags=["corrections"])


class Timeline(Schema):
    visits: list[WorkerTimeline]


@router.post("/corrections", dependencies=[ADMIN], status_code=201)
def correct(service: Running, correction: NewCorrection) -> Correction:
    """Overrides the model in every figure. The published events stay as they are."""
    with service.store.writing() as transaction:
        return corrections.add_correction(transaction.connection, correction.edits)


@router.delete(
    "/corrections/{number}",
    dependencies=[ADMIN],
    status_code=204,
    responses={404: {"description": "No such correction"}},
)
def undo(service: Running, number: Id) -> None:
    with service.store.writing() as transaction:
        if not corrections.undo_correction(transaction.connection, number):
            raise HTTPException(404, "That correction has been undone already.")


@router.get("/corrections")
def listed(service: Running, wanted: Wanted) -> list[Correction]:
    """Oldest first."""
    with service.store.reading() as connection:
        return corrections.read_corrections(connection, wanted)


@router.get("/export/corrections.csv", response_class=StreamingResponse, responses=CSV)
def exported(service: Running, wanted: Wanted) -> StreamingResponse:
    """One row for each edit, on the site's clock."""
    rows = corrections_csv(listed(service, wanted), service.site.time_zone)
    return csv_download("corrections.csv", rows)


@router.get("/timeline", response_model=Timeline)
def timeline(service: Running, wanted: Wanted) -> Response:
    """Each worker's activities, with the corrections applied."""
    with service.store.reading() as connection:
        scope = make_scope(connection, wanted)
    # Written directly: checking a day's stretches again would take longer than reading them.
    found = Timeline.model_construct(visits=visits(service.store, scope))
    return Response(found.model_dump_json(), media_type="application/json")
