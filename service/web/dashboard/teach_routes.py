"""Collecting tracks, labelling them, training, and switching models. All of it needs an admin."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Self

import numpy as np
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field, model_validator

from capture.errors import InputError
from service.domain.events import Schema
from service.recognition.dataset import UNKNOWN
from service.recognition.labels import MAX_NAME_LENGTH, Label, clean_name
from service.recognition.recognizer import recognize
from service.runtime.supervision.service import Service
from service.runtime.teach import shapes
from service.runtime.teach.recorder import CaptureState, Recorder
from service.runtime.teach.shelf import Shelf, ShelvedModel
from service.runtime.teach.trainer import Trainer
from service.runtime.teach.workspace import FOLDER, Workspace, label_file
from service.web.api.dependencies import ADMIN, Running
from service.web.api.downloads import attachment

FRAMES_S = 20
"""The skeletons of this many seconds come in one answer."""


class Bench:
    """What Teach keeps while the service runs. One capture and one training run at a time."""

    def __init__(self, service: Service) -> None:
        folder = service.data_dir / FOLDER
        self.workspace = Workspace(folder)
        self.shelf = Shelf(service, folder / "models")
        self.recorder: Recorder | None = None
        self.trainer: Trainer | None = None
        self.starting = threading.Lock()


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    bench = app.state.bench = Bench(app.state.service)
    yield
    stop_capture(bench)
    cancel_training(bench)


async def _bench(request: Request) -> Bench:
    bench: Bench = request.app.state.bench
    return bench


async def _upload(request: Request) -> bytes:
    return await request.body()


Teaching = Annotated[Bench, Depends(_bench)]
Upload = Annotated[bytes, Depends(_upload)]
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_FILE = {"requestBody": {"required": True, "content": {"application/octet-stream": _BYTES}}}
Seconds = Annotated[float, Field(allow_inf_nan=False)]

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
    training: shapes.TrainingState
    models: list[ShelvedModel]


class Mark(Schema):
    start_s: Seconds
    end_s: Seconds
    activity: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
    goal: str | None = None
    object_state: str | None = None


class Suggestion(Mark):
    confidence: float


class TrackSheet(Schema):
    start_s: float
    end_s: float
    frames_s: float = FRAMES_S
    suggestions: list[Suggestion]
    labels: list[Mark]


class Frames(Schema):
    t: list[float]
    joints: list[list[list[float]]]
    """A missing coordinate is null."""
    confidence: list[list[float]]


class Relabelling(Schema):
    """`labels` take the place of whatever lies between the two times."""

    start_s: Seconds
    end_s: Seconds
    labels: list[Mark]

    @model_validator(mode="after")
    def _labels_lie_inside(self) -> Self:
        inner = (moment for each in self.labels for moment in (each.start_s, each.end_s))
        if (times := [self.start_s, *inner, self.end_s]) != sorted(times):
            raise ValueError("the labels must follow one another between start_s and end_s")
        return self


class CaptureOrder(Schema):
    source: str
    seconds: float = Field(gt=0, le=600)


class TrainingOrder(Schema):
    adapt: bool


@router.get("")
def overview(service: Running, bench: Teaching) -> Overview:
    # Before the files that they write, so that "finished" never comes without its result.
    capture = bench.recorder.state if bench.recorder else CaptureState()
    training = bench.trainer.state if bench.trainer else shapes.TrainingState()
    by_track: dict[str, float] = defaultdict(float)
    by_activity: dict[str, float] = defaultdict(float)
    for label in bench.workspace.labels():
        by_track[label.sequence] += label.end_s - label.start_s
        by_activity[label.activity] += label.end_s - label.start_s
    names = (name for name in (*service.model.activities, *by_activity) if name != UNKNOWN)
    return Overview(
        tracks=[
            TrackEntry(name=name, seconds=seconds, labelled_s=by_track[name])
            for name, seconds in bench.workspace.lengths_s().items()
        ],
        activities={name: service.site.categorize(name) for name in names},
        labelled_s=by_activity,
        capture=capture,
        training=training,
        models=bench.shelf.listing(),
    )


@router.post("/capture", status_code=204)
def start_capture(service: Running, bench: Teaching, order: CaptureOrder) -> None:
    with bench.starting:
        if bench.recorder and bench.recorder.state.running:
            raise InputError("A capture is already running. Stop it first.")
        folder = bench.workspace.tracks_folder
        bench.recorder = Recorder(service, folder, order.source, order.seconds)


@router.delete("/capture", status_code=204)
def stop_capture(bench: Teaching) -> None:
    if bench.recorder:
        bench.recorder.stop()


@router.put("/track", openapi_extra=_FILE)
def add_track(bench: Teaching, name: str, content: Upload) -> str:
    return bench.workspace.add_track(name, content)


@router.delete("/track", status_code=204)
def delete_track(bench: Teaching, name: str) -> None:
    bench.workspace.delete_track(name)


@router.get("/track")
def track_sheet(service: Running, bench: Teaching, name: str) -> TrackSheet:
    track = bench.workspace.track(name)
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
    return TrackSheet(
        start_s=round(float(track.t[0]), 3),
        end_s=round(float(track.t[-1]), 3),
        suggestions=suggestions,
        labels=[_mark(label) for label in bench.workspace.labels() if label.sequence == name],
    )


@router.get("/track.npz")
def track_file(bench: Teaching, name: str) -> FileResponse:
    path = bench.workspace.track_path(name)
    return FileResponse(path, filename=path.name)


@router.get("/frames", response_model=Frames)
def frames(bench: Teaching, name: str, from_s: Seconds) -> Response:
    part = bench.workspace.track(name).between(from_s, from_s + FRAMES_S)
    body = Frames(
        t=part.t.tolist(),
        joints=part.joints.astype(np.float64).round(3).tolist(),
        confidence=part.confidence.astype(np.float64).round(1).tolist(),
    )
    return Response(body.model_dump_json(), media_type="application/json")


@router.patch("/labels")
def relabel(service: Running, bench: Teaching, name: str, change: Relabelling) -> list[Mark]:
    labelled = (label.activity for label in bench.workspace.labels())
    known = dict.fromkeys([*service.model.activities, *labelled])
    spellings = {_loosely(activity): activity for activity in known}
    labels = [
        Label(
            name,
            each.start_s,
            each.end_s,
            each.activity
            if each.activity in known
            else spellings.get(_loosely(each.activity), clean_name(each.activity)),
            goal=each.goal,
            object_state=each.object_state,
        )
        for each in change.labels
    ]
    return list(map(_mark, bench.workspace.relabel(name, change.start_s, change.end_s, labels)))


@router.get("/labels.csv")
def labels_file(bench: Teaching) -> Response:
    content = label_file(bench.workspace.labels())
    return Response(content, media_type="text/csv", headers=attachment("labels.csv"))


@router.put("/labels.csv", status_code=204, openapi_extra=_FILE)
def add_labels(bench: Teaching, content: Upload) -> None:
    bench.workspace.add_labels(content)


@router.post("/training", status_code=204)
def start_training(service: Running, bench: Teaching, order: TrainingOrder) -> None:
    activities = {label.activity for label in bench.workspace.labels()}
    if len(activities) < 2:
        raise InputError("Label at least two different activities first.")
    with bench.starting:
        if bench.trainer and bench.trainer.state.running:
            raise InputError("Training is already running. Wait for it, or cancel it.")
        request = shapes.Request(
            tracks=bench.workspace.tracks_folder,
            labels=bench.workspace.labels_path,
            output=bench.shelf.next_path(),
            present=service.model_path,
            present_name=bench.shelf.name_in_use,
            original=bench.shelf.original,
            adapt=order.adapt,
            max_delay_s=service.site.max_delay_s,
        )
        note_scores = partial(bench.shelf.note_scores, request.output, service.model.metadata)
        bench.trainer = Trainer(request, note_scores)


@router.delete("/training", status_code=204)
def cancel_training(bench: Teaching) -> None:
    if bench.trainer:
        bench.trainer.stop()


@router.post("/models/{number}/use", status_code=204)
def use_model(bench: Teaching, number: int) -> None:
    bench.shelf.switch(number)


@router.get("/models/{number}/file")
def model_file(bench: Teaching, number: int) -> FileResponse:
    return FileResponse(bench.shelf.file(number), filename=f"model-{number}.npz")


def _mark(label: Label) -> Mark:
    return Mark.model_validate(label, from_attributes=True)


def _loosely(activity: str) -> str:
    """The page shows `tool_work` as "Tool work", so typing that must not make a second class."""
    return clean_name(activity.replace("_", " ")).casefold()
