"""Applies `--start` and `--fps` to a command's sources, and joins files that follow one another."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.runtime.observe import is_track_file
from capture.runtime.recordings import (
    dated_together,
    describe_recordings,
    join_recordings,
    parts_of,
    with_start,
)
from capture.settings import CameraSettings
from capture.sources.address import kind_of


def timed_jobs(
    cameras: Sequence[CameraSettings],
    time_zone: tzinfo,
    start: datetime | None = None,
    fps: float | None = None,
    *,
    join: bool = False,
) -> list[CaptureJob]:
    """A job for each camera, or with `join` for each run of files. The order is kept."""
    files = {Path(x.source).expanduser(): x for x in cameras if kind_of(x.source) == "file"}
    if start and not files:
        raise InputError("--start dates a recording. A camera goes by this computer's clock.")
    if start:
        start = start if start.tzinfo else start.replace(tzinfo=time_zone)
    footage = [path for path in files if not is_track_file(str(path))]
    related = len(footage) > 1 and bool(join or start)
    recordings = dated_together(
        describe_recordings(footage, time_zone, fps, headers_only=not related)
    )
    if fps and not any(each.fps for each in recordings):
        raise InputError("--fps is for videos. Leave it out: other sources keep their own times.")
    for index, each in enumerate(recordings):
        camera = files[each.path]
        recordings[index] = replace(
            each,
            started_at=camera.start.timestamp() if camera.start else each.started_at,
            # Those that take different zones from the site file are different cameras.
            camera=camera.model_dump_json(exclude={"source", "name"}),
        )
    if start:
        recordings = with_start(recordings, start.timestamp())

    jobs = {x.source: CaptureJob(x) for x in cameras}
    for path in files.keys() - footage if start else ():
        jobs[files[path].source] = CaptureJob(files[path].model_copy(update={"start": start}))
    for chain in join_recordings(recordings) if join else ([each] for each in recordings):
        first, camera = chain[0], files[chain[0].path]
        date = first.started_at and datetime.fromtimestamp(first.started_at, UTC)
        camera = camera.model_copy(update={"start": date, "fps": first.fps or camera.fps})
        jobs[camera.source] = CaptureJob(camera, parts=parts_of(chain) if chain[1:] else ())
        for later in chain[1:]:
            del jobs[files[later.path].source]
    return list(jobs.values())


def with_timing(
    cameras: Sequence[CameraSettings], time_zone: tzinfo, start: datetime | None, fps: float | None
) -> tuple[CameraSettings, ...]:
    """For commands whose sources run side by side, so that each is timed alone."""
    return tuple(timed_jobs([camera], time_zone, start, fps)[0].camera for camera in cameras)
