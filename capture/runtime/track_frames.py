"""Runs the tracker over frames, and takes from it all that the later steps need.

They never ask the tracker itself, so on a thread of its own it can run some frames ahead of them.
"""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.crew import CrewFrame, CrewTracker
from capture.pose.landmarks import PoseBackend
from capture.runtime.job import CaptureJob
from capture.runtime.messages import Message, Preview, SiteFrameFound
from capture.runtime.pacing import Pacer
from capture.site.geometry import Array
from capture.sources.beat import Beat
from capture.sources.frames import Frame

PREVIEW_PERIOD_S = 0.25


class TrackerState(NamedTuple):
    pose_rate_hz: float
    notes: tuple[str, ...]
    blind: bool

    @classmethod
    def of(cls, tracker: CrewTracker) -> Self:
        return cls(tracker.pose_rate_hz, tracker.notes, tracker.blind)


@dataclass(frozen=True, slots=True)
class TrackedFrame:
    frame: Frame
    crew: CrewFrame
    frame_to_site: Array | None
    state: TrackerState
    image: NDArray[np.uint8] | None
    """Masked and scaled, if the job asks for a picture of this frame."""
    messages: list[Message]
    """To be passed on as they are."""
    arrived: float
    cost_s: float


def track_frames(
    frames: Iterator[Frame],
    tracker: CrewTracker,
    job: CaptureJob,
    wants_preview: Callable[[], bool],
    *,
    live: bool,
) -> Iterator[TrackedFrame]:
    pacer, site, previewed = Pacer(job), SiteReporter(job), 0.0
    longest_px = job.image_limit[0] if job.image_limit else math.inf
    beat = Beat(job.image_limit[1]) if job.image_limit else None
    for frame in frames:
        arrived = frame.arrived if live else pacer.wait_for(frame.t)
        started = time.monotonic()
        crew = tracker.update(frame)
        cost_s, state = time.monotonic() - started, TrackerState.of(tracker)
        messages: list[Message] = [*site.changes(tracker)]
        if wants_preview() and started - previewed >= PREVIEW_PERIOD_S:
            previewed = started
            preview = cv2.cvtColor(tracker.masked(frame), cv2.COLOR_RGB2BGR)
            messages.append(Preview(cv2.imencode(".jpg", preview)[1].tobytes()))
        wanted = job.images and (beat is None or beat.take(frame.t))
        image = _at_most(longest_px, tracker.masked(frame)) if wanted else None
        yield TrackedFrame(
            frame, crew, tracker.frame_to_site, state, image, messages, arrived, cost_s
        )


def _at_most(longest_px: float, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if (scale := longest_px / max(image.shape)) >= 1:
        return image
    smaller = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(smaller, np.uint8)


class SiteReporter:
    """Tells the service what the next run needs to notice that the camera was moved."""

    def __init__(self, job: CaptureJob) -> None:
        self._camera_to_site = job.camera_to_site
        self._reported: list[bytes] = []

    def changes(self, tracker: CrewTracker) -> Iterator[SiteFrameFound]:
        if tracker.blind:
            return
        if tracker.camera_to_site is not None:
            self._camera_to_site = tracker.camera_to_site
        found = self._camera_to_site, tracker.fingerprint
        if (content := [a.tobytes() for a in found if a is not None]) != self._reported:
            self._reported = content
            yield SiteFrameFound(*found)


def tracker_for(job: CaptureJob, backend: PoseBackend, *, live: bool) -> CrewTracker:
    return CrewTracker(
        job.camera,
        job.pose,
        backend,
        live=live,
        camera_to_site=job.camera_to_site,
        fingerprint=job.fingerprint,
    )
