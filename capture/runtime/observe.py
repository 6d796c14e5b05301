"""The capture pipeline: a job in, messages out. Live capture and every replay run this."""

from collections.abc import Callable, Generator
from contextlib import closing

from capture.runtime.job import CaptureJob
from capture.runtime.messages import Message, Opened
from capture.sources.address import kind_of


def is_track_file(source: str) -> bool:
    return kind_of(source) == "file" and source.lower().endswith(".npz")


def observe(
    job: CaptureJob, wants_preview: Callable[[], bool] = lambda: False
) -> Generator[Message, None, None]:
    """Each way imports only what it needs: a track file neither the networks nor the SDK."""
    if job.purpose == "footage":
        from capture.runtime.observe_footage import observe_footage

        return observe_footage(job)
    if job.purpose == "description":
        return _describe(job)
    if job.purpose == "pose speed":
        from capture.runtime.observe_speed import observe_speed

        return observe_speed(job)
    if is_track_file(job.camera.source):
        from capture.runtime.observe_track import observe_track

        return observe_track(job)
    from capture.runtime.observe_frames import observe_frames

    return observe_frames(job, wants_preview)


def _describe(job: CaptureJob) -> Generator[Message, None, None]:
    with closing(job.open_source()) as source:
        yield Opened(source.info)
