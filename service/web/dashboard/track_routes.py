"""Teach's track files and their labels. All of it needs an admin."""

from typing import Annotated, Self

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field, model_validator

from service.domain.events import Schema
from service.domain.tables import name_key
from service.recognition.labels import MAX_NAME_LENGTH, Label, clean_name
from service.recognition.recognizer import recognize
from service.runtime.teach.workspace import label_file
from service.web.api.dependencies import ADMIN, Running
from service.web.api.downloads import attachment
from service.web.dashboard.sightings import Seconds, sightings_response, span_of
from service.web.dashboard.teach_routes import Teaching


async def _upload(request: Request) -> bytes:
    return await request.body()


Upload = Annotated[bytes, Depends(_upload)]
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_FILE = {"requestBody": {"required": True, "content": {"application/octet-stream": _BYTES}}}

router = APIRouter(prefix="/api/v1/teach", dependencies=[ADMIN], tags=["teach"])


class LabelledSpan(Schema):
    start_s: Seconds
    end_s: Seconds
    activity: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
    goal: str | None = None
    object_state: str | None = None


class Suggestion(LabelledSpan):
    confidence: float


class TrackTimeline(Schema):
    start_s: float
    end_s: float
    suggestions: list[Suggestion]
    labels: list[LabelledSpan]


class Relabelling(Schema):
    """`labels` take the place of whatever lies between the two times."""

    start_s: Seconds
    end_s: Seconds
    labels: list[LabelledSpan]

    @model_validator(mode="after")
    def _labels_lie_inside(self) -> Self:
        inner = (moment for each in self.labels for moment in (each.start_s, each.end_s))
        if (times := [self.start_s, *inner, self.end_s]) != sorted(times):
            raise ValueError("the labels must follow one another between start_s and end_s")
        return self


@router.put("/track", openapi_extra=_FILE)
def add_track(teach: Teaching, name: str, content: Upload) -> str:
    return teach.workspace.add_track(name, content)


@router.delete("/track", status_code=204)
def delete_track(teach: Teaching, name: str) -> None:
    teach.workspace.delete_track(name)


@router.get("/track")
def track_timeline(service: Running, teach: Teaching, name: str) -> TrackTimeline:
    track = teach.workspace.track(name)
    suggestions = [
        Suggestion(
            start_s=round(span.start_s, 3),
            end_s=round(span.end_s, 3),
            activity=span.activity,
            confidence=span.confidence,
        )
        for span in recognize(service.model, track, service.site.max_delay_s)
        # Time in which the worker was hidden has nothing to label.
        if len(track.between(span.start_s, span.end_s)) > 2
    ]
    return TrackTimeline(
        start_s=round(float(track.t[0]), 3),
        end_s=round(float(track.t[-1]), 3),
        suggestions=suggestions,
        labels=[_span(label) for label in teach.workspace.labels() if label.sequence == name],
    )


@router.get("/track.npz")
def track_file(teach: Teaching, name: str) -> FileResponse:
    path = teach.workspace.track_path(name)
    return FileResponse(path, filename=path.name)


@router.get("/frames", include_in_schema=False)
def frames(teach: Teaching, name: str, from_s: Seconds, to_s: Seconds) -> Response:
    part = teach.workspace.track(name).between(*span_of(from_s, to_s))
    return sightings_response({1: (part, None)})


@router.patch("/labels")
def relabel(teach: Teaching, name: str, change: Relabelling) -> list[LabelledSpan]:
    known = teach.activities()
    spellings = {name_key(activity): activity for activity in known}
    labels = [
        Label(
            name,
            each.start_s,
            each.end_s,
            each.activity
            if each.activity in known
            else spellings.get(name_key(each.activity), clean_name(each.activity)),
            goal=each.goal,
            object_state=each.object_state,
        )
        for each in change.labels
    ]
    return list(map(_span, teach.workspace.relabel(name, change.start_s, change.end_s, labels)))


@router.get("/labels.csv")
def labels_file(teach: Teaching) -> Response:
    content = label_file(teach.workspace.labels())
    return Response(content, media_type="text/csv", headers=attachment("labels.csv"))


@router.put("/labels.csv", status_code=204, openapi_extra=_FILE)
def add_labels(teach: Teaching, content: Upload) -> None:
    teach.workspace.add_labels(content, teach.activities())


def _span(label: Label) -> LabelledSpan:
    return LabelledSpan.model_validate(label, from_attributes=True)
