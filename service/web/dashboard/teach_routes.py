"""Teach's overview, captures, training and models. All of it needs an admin."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import FileResponse
from pydantic import Field

from service.domain.events import Schema
from service.recognition.labels import Label
from service.runtime.study.service import StudyService
from service.runtime.teach.models import ModelEntry
from service.runtime.teach.recorder import CaptureState
from service.runtime.teach.session import TeachSession
from service.runtime.teach.training_messages import TrainingState
from service.web.api.dependencies import ADMIN, Running


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    teach = app.state.teach = TeachSession(app.state.service)
    yield
    teach.stop_capture()
    teach.cancel_training()


async def _session(request: Request) -> TeachSession:
    teach: TeachSession = request.app.state.teach
    return teach


Teaching = Annotated[TeachSession, Depends(_session)]

router = APIRouter(prefix="/api/v1/teach", dependencies=[ADMIN], lifespan=_lifespan, tags=["teach"])


class TrackEntry(Schema):
    name: str
    seconds: float
    labelled_s: float


class Overview(Schema):
    sources: list[TrackEntry]
    """A study's, whose corrections are labels."""
    tracks: list[TrackEntry]
    activities: dict[str, str]
    """The model's and the labels', each with its category."""
    labelled_s: dict[str, float]
    audit_answers: int
    cannot_train_afresh: str | None
    capture: CaptureState
    training: TrainingState
    models: list[ModelEntry]


class CaptureOrder(Schema):
    source: str
    seconds: float = Field(gt=0, le=600)


class TrainingOrder(Schema):
    adapt: bool
    with_audit: bool = False


@router.get("")
def overview(service: Running, teach: Teaching) -> Overview:
    # Before the files that they write, so that "finished" never comes without its result.
    capture = teach.capture
    training = teach.trainer.state if teach.trainer else TrainingState()
    on_tracks, on_sources = teach.workspace.labels(), teach.source_labels()
    by_track, by_source = (_seconds_by("sequence", each) for each in (on_tracks, on_sources))
    by_activity = _seconds_by("activity", [*on_tracks, *on_sources])
    sources = service.library.sources() if isinstance(service, StudyService) else {}
    return Overview(
        sources=[
            TrackEntry(name=name, seconds=source.chunks[-1].end_s, labelled_s=by_source[name])
            for name, source in sources.items()
            if source.chunks
        ],
        tracks=[
            TrackEntry(name=name, seconds=seconds, labelled_s=by_track[name])
            for name, seconds in teach.workspace.lengths_s().items()
        ],
        activities={name: service.site.categorize(name) for name in teach.activities()},
        labelled_s=by_activity,
        audit_answers=len(teach.audit_labels().labels),
        cannot_train_afresh=teach.why_not_afresh(by_activity),
        capture=capture,
        training=training,
        models=teach.models.listing(),
    )


def _seconds_by(column: str, labels: Iterable[Label]) -> defaultdict[str, float]:
    seconds = defaultdict[str, float](float)
    for label in labels:
        seconds[getattr(label, column)] += label.end_s - label.start_s
    return seconds


@router.post("/capture", status_code=204)
def start_capture(teach: Teaching, order: CaptureOrder) -> None:
    teach.start_capture(order.source, order.seconds)


@router.delete("/capture", status_code=204)
def stop_capture(teach: Teaching) -> None:
    teach.stop_capture()


@router.post("/training", status_code=204)
def start_training(teach: Teaching, order: TrainingOrder) -> None:
    teach.start_training(adapt=order.adapt, with_audit=order.with_audit)


@router.delete("/training", status_code=204)
def cancel_training(teach: Teaching) -> None:
    teach.cancel_training()


@router.post("/models/{number}/use", status_code=204)
def use_model(teach: Teaching, number: int) -> None:
    teach.models.switch(number)


@router.get("/models/{number}/file")
def model_file(teach: Teaching, number: int) -> FileResponse:
    return FileResponse(teach.models.file(number), filename=f"model-{number}.npz")
