"""A study's recordings: bringing them in, dating and deleting them. All of it needs an admin."""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import Field, NaiveDatetime
from starlette.requests import ClientDisconnect

from capture.errors import InputError
from capture.settings import Zone
from capture.sources.folders import is_recording
from service.domain.events import Schema, from_ms, to_ms
from service.runtime.study.recordings import StudyRecording
from service.runtime.study.service import StudyService
from service.runtime.supervision.replay_history import content_key
from service.web.api.dependencies import ADMIN, Running

SPARE_BYTES = 200 << 20
"""An upload must leave this much of the disk for the analysis."""
_NOT_IN_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*]')
_YEARS = range(1971, 2200)
_UNEXCLUDED = (
    "Other recordings have excluded areas, and this one has none. If it shows the same place, "
    "copy them under Set up."
)

router = APIRouter(prefix="/api/v1/study", dependencies=[ADMIN], include_in_schema=False)


async def _study(service: Running) -> StudyService:
    if not isinstance(service, StudyService):
        raise HTTPException(404, "This service keeps no footage. `workface study` does.")
    return service


Studying = Annotated[StudyService, Depends(_study)]


class RecordingEntry(Schema):
    id: str
    name: str
    source: str
    offset_s: float
    start: str
    """By the site's clock, with no offset."""
    dated_by: str
    duration_s: float | None
    analysed_s: float
    position_s: float
    """Ahead of `analysed_s`, which is what has been stored."""
    left_s: float | None
    found_workers: bool
    state: Literal["waiting", "analysing", "done", "failed"]
    has_footage: bool
    error: str | None
    notes: list[str]
    warnings: list[str]


class StudyListing(Schema):
    folder: str
    has_time_zone: bool
    recordings: list[RecordingEntry]


class NewStart(Schema):
    start: NaiveDatetime


class RetryOrder(Schema):
    fps: float | None = Field(default=None, gt=0, le=1000)


@router.get("")
def listing(study: Studying) -> StudyListing:
    sources = study.library.sources()
    cameras = {name: study.saved_camera(name, study.site) for name in sources}
    excluding = {name for name, each in cameras.items() if any(z.exclude for z in each.zones)}
    # A recording of another size is of another camera.
    sizes = {each.size_px for name in excluding for each in sources[name].recordings}
    entries = []
    for name, source in sources.items():
        figured = study.is_figured(source)
        for recording in source.recordings:
            warnings = [_UNEXCLUDED] if recording.size_px in sizes and name not in excluding else []
            warnings += _unplaced_zones(recording, cameras[name].zones)
            entries.append(_entry(study, recording, source.epoch_ms, warnings, figured=figured))
    return StudyListing(
        folder=str(study.library.folder),
        has_time_zone="time_zone" in study.site.model_fields_set,
        recordings=entries,
    )


def _unplaced_zones(recording: StudyRecording, zones: Sequence[Zone]) -> list[str]:
    """Say where zones cannot be placed, since an exclusion zone then hides everyone."""
    runs = recording.stored_runs if recording.aspect else []
    causes = {
        "floor": any(run.camera_to_site is None for run in runs)
        and "No floor was found, so zones on the floor plan cannot be placed. Draw them on the "
        "picture.",
        "picture": any(np.isnan(run.last_motion or 0).any() for run in runs)
        and "The view changes part-way, so zones cannot be placed from there on.",
    }
    return [
        cause + " Nobody is counted or shown there." * any(z.exclude for z in zones if z.on == on)
        for on, cause in causes.items()
        if cause and any(zone.on == on for zone in zones)
    ]


def _entry(
    study: StudyService,
    recording: StudyRecording,
    epoch_ms: int,
    warnings: list[str],
    *,
    figured: bool,
) -> RecordingEntry:
    in_hand, speed = study.analyser.current == recording.id, study.analyser.speed
    state: Literal["waiting", "analysing", "done", "failed"] = "done"
    if recording.error:
        state = "failed"
    elif recording.is_pending:
        state = "analysing" if in_hand else "waiting"
    elif not figured and study.analyser.current is None:
        state = "analysing"
    position_s = max(recording.analysed_s, study.analyser.position_s if in_hand else 0)
    left_s = (recording.duration_s or 0) - position_s
    copies = [name for name, (_, of) in study.library.copies.items() if of == recording.id]
    start = from_ms(epoch_ms + round(recording.offset_s * 1000)).astimezone(study.site.time_zone)
    return RecordingEntry(
        **recording.model_dump(include={"id", "name", "source", "offset_s", "dated_by", "error"}),
        start=f"{start:%Y-%m-%dT%H:%M:%S}",
        duration_s=recording.duration_s,
        analysed_s=recording.analysed_s,
        position_s=position_s,
        found_workers=any(run.workers for run in recording.runs),
        left_s=left_s / speed if in_hand and speed and left_s > 0 else None,
        state=state,
        has_footage=recording.has_file,
        notes=list(recording.notes),
        warnings=[*warnings, *(f"{n} is a copy, and is not counted." for n in copies)],
    )


@router.put("/footage", status_code=204)
async def upload(
    study: Studying,
    request: Request,
    name: Annotated[str, Query(min_length=1, max_length=200)],
    modified_ms: Annotated[int | None, Query(ge=0, lt=1 << 43)] = None,
) -> None:
    """Stream a file to the disk, however large. Nothing is kept of one that is refused."""
    name = _NOT_IN_NAMES.sub("_", name).strip(" .") or "_"
    size = int(request.headers.get("content-length", 0))
    if size > shutil.disk_usage(study.scratch).free - SPARE_BYTES:
        raise InputError(f"The study's disk has no room for {name}. Free some space first.")
    with tempfile.TemporaryDirectory(dir=study.scratch) as scratch:
        path = Path(scratch, name)
        with path.open("wb") as file:
            try:
                async for piece in request.stream():
                    await asyncio.to_thread(file.write, piece)
            except ClientDisconnect:
                return
        if modified_ms:
            os.utime(path, (modified_ms / 1000,) * 2)
        await asyncio.to_thread(_take_in, study, path)


def _take_in(study: StudyService, path: Path) -> None:
    if not path.stat().st_size or not is_recording(path):
        raise InputError(
            f"{path.name} is not a recording. Bring in a video, such as an .mp4 or a .mov, or a "
            "RealSense .bag."
        )
    key = content_key(path)
    for each in study.library.recordings():
        if each.has_file and key.startswith(each.id):
            raise InputError(f"{path.name} is in the study already, as {each.name}.")
    study.take_in(path)


@router.patch("/recordings/{recording_id}", status_code=204)
def set_start(study: Studying, recording_id: str, change: NewStart) -> None:
    start: datetime = change.start
    if start.year not in _YEARS:
        raise InputError(f"{start.year} cannot be the year of a recording. Check the date.")
    study.set_start(recording_id, to_ms(study.site.localize(start)))


@router.post("/recordings/{recording_id}/retry", status_code=204)
def retry(study: Studying, recording_id: str, order: RetryOrder) -> None:
    recording = study.library.recording(recording_id)
    fps = recording.fps if recording.has_chunks else order.fps
    study.library.change(recording.id, error=None, fps=fps)


@router.delete("/recordings/{recording_id}/footage", status_code=204)
def delete_footage(study: Studying, recording_id: str) -> None:
    study.delete_footage(recording_id)


@router.delete("/recordings/{recording_id}", status_code=204)
def remove(study: Studying, recording_id: str) -> None:
    study.remove(recording_id)
