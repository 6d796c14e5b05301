"""Teach's overview, captures, training and models. All of it needs an admin."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import FileResponse
from pydantic import Field

from service.domain.events import Schema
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
    tracks: list[TrackEntry]
    activities: dict[str, str]
    """The model's and the labels', each with its category."""
    labelled_s: dict[str, float]
    capture: CaptureState
    training: TrainingState
    models: list[ModelEntry]


class CaptureOrder(Schema):
    source: str
    seconds: float = Field(gt=0, le=600)


class TrainingOrder(Schema):
    adapt: bool


@router.get("")
def overview(service: Running, teach: Teaching) -> Overview:
    # Before the files that they write, so that "finished" never comes without its result.
    capture = teach.recorder.state if teach.recorder else CaptureState()
    training = teach.trainer.state if teach.trainer else TrainingState()
    by_track: dict[str, float] = defaultdict(float)
    by_activity: dict[str, float] = defaultdict(float)
    for label in teach.workspace.labels():
        by_track[label.sequence] += label.end_s - label.start_s
        by_activity[label.activity] += label.end_s - label.start_s
    return Overview(
        tracks=[
            TrackEntry(name=name, seconds=seconds, labelled_s=by_track[name])
            for name, seconds in teach.workspace.lengths_s().items()
        ],
        activities={name: service.site.categorize(name) for name in teach.activities()},
        labelled_s=by_activity,
        capture=capture,
        training=training,
        models=teach.models.listing(),
    )


@router.post("/capture", status_code=204)
def start_capture(teach: Teaching, order: CaptureOrder) -> None:
    teach.start_capture(order.source, order.seconds)


@router.delete("/capture", status_code=204)
def stop_capture(teach: Teaching) -> None:
    teach.stop_capture()


@router.post("/training", status_code=204)
def start_training(teach: Teaching, order: TrainingOrder) -> None:
    teach.start_training(adapt=order.adapt)


@router.delete("/training", status_code=204)
def cancel_training(teach: Teaching) -> None:
    teach.cancel_training()


@router.post("/models/{number}/use", status_code=204)
def use_model(teach: Teaching, number: int) -> None:
    teach.models.switch(number)


@router.get("/models/{number}/file")
def model_file(teach: Teaching, number: int) -> FileResponse:
    return FileResponse(teach.models.file(number), filename=f"model-{number}.npz")
