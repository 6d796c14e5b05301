"""What the player and the editor read: sources, pictures and sightings. It needs an admin."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from capture.errors import InputError
from service.domain.events import Schema
from service.runtime.study.service import StudyService
from service.runtime.study.sources import StudySource
from service.store.study import source_spans
from service.web.api.dependencies import ADMIN, Running
from service.web.dashboard.sightings import Seconds, sightings_response, span_of
from service.web.dashboard.study_routes import Studying
from service.web.dashboard.teach_routes import Teaching

LIVE_WINDOW_MS = 12 * 3_600_000
"""A camera may have months stored, so Review opens this much of it at a time."""

router = APIRouter(prefix="/api/v1/review", dependencies=[ADMIN], include_in_schema=False)


class ClipFacts(Schema):
    """A stretch of a source, in seconds from `epoch_ms`, and what is kept of it."""

    epoch_ms: int
    start_s: float
    end_s: float
    has_footage: bool = False
    has_skeletons: bool = False
    aspect: float | None = None
    version: str | None = None
    """Changes whenever a study's figures do."""
    earlier_ms: int | None = None
    later_ms: int | None = None
    """Moments round which more can be opened."""


@router.get("/sources")
def sources(service: Running) -> list[str]:
    if isinstance(service, StudyService):
        return [name for name in service.library.sources() if service.figures_version(name)]
    with service.store.reading() as connection:
        return list(source_spans(connection))


@router.get("/clip")
def clip(
    service: Running, source: str, around_ms: Annotated[int | None, Query(ge=0, lt=1 << 47)] = None
) -> ClipFacts:
    if isinstance(service, StudyService) and source in service.library.sources():
        found = _analysed(service, source)
        return ClipFacts(
            epoch_ms=found.epoch_ms,
            start_s=found.chunks[0].start_s,
            end_s=found.chunks[-1].end_s,
            has_footage=found.has_pictures,
            has_skeletons=True,
            aspect=found.aspect,
            version=service.figures_version(source),
        )
    with service.store.reading() as connection:
        if (span := source_spans(connection).get(source)) is None:
            raise InputError(f"Nothing is stored of {source!r}.")
    first_ms, last_ms = span
    end_ms = min(
        last_ms, max(first_ms + LIVE_WINDOW_MS, (around_ms or last_ms) + LIVE_WINDOW_MS // 2)
    )
    start_ms = max(first_ms, end_ms - LIVE_WINDOW_MS)
    return ClipFacts(
        epoch_ms=first_ms,
        start_s=(start_ms - first_ms) / 1000,
        end_s=(end_ms - first_ms) / 1000,
        earlier_ms=max(first_ms, start_ms - LIVE_WINDOW_MS // 2) if start_ms > first_ms else None,
        later_ms=end_ms + LIVE_WINDOW_MS // 2 if end_ms < last_ms else None,
    )


@router.get("/frame")
def frame(study: Studying, source: str, t: Seconds) -> Response:
    """The picture at a time. `Frame-Seconds` gives the span for which it stands."""
    picture = study.pictures.picture(_analysed(study, source), study.cameras[source].zones, t)
    if picture is None:
        return Response(status_code=204)
    span = {"Frame-Seconds": f"{picture.time_s} {picture.until_s}"}
    return Response(picture.jpeg, media_type="image/jpeg", headers=span)


@router.get("/sightings")
def sightings(study: Studying, source: str, from_s: Seconds, to_s: Seconds) -> Response:
    found, zones = _analysed(study, source), study.cameras[source].zones
    crew = study.pictures.sightings(found, zones, *span_of(from_s, to_s))
    return sightings_response({w: (rows.track, rows.pixels) for w, rows in crew.items()})


@router.get("/activities")
def activities(service: Running, teach: Teaching) -> list[tuple[str, str] | None]:
    """Each slot's activity and its category."""
    slots = teach.activity_slots()
    return [(name, service.site.categorize(name)) if name else None for name in slots]


def _analysed(study: StudyService, name: str) -> StudySource:
    source = study.library.sources().get(name)
    if source is None or not source.chunks:
        raise InputError(f"Nothing has been analysed of {name!r}. Reload the page.")
    return source
