"""Turns the frames of a camera or a recording into each worker's sightings and features."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing

import cv2
import numpy as np

from capture.crew import CrewFrame, CrewTracker
from capture.evidence.reader import EvidenceReader
from capture.pose import open_backend
from capture.pose.landmarks import PoseBackend
from capture.runtime.job import CaptureJob
from capture.runtime.messages import (
    CaptureStatus,
    CrewUpdate,
    Message,
    Opened,
    Picture,
    Preview,
    SiteFrameFound,
    WorkerUpdate,
)
from capture.runtime.outages import OutageFilter
from capture.runtime.pacing import Pacer
from capture.runtime.read_ahead import read_ahead
from capture.site.geometry import Array
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import Track
from capture.sources.beat import Beat
from capture.sources.frames import Frame, FrameSource

STATUS_PERIOD_S = 1.0
PREVIEW_PERIOD_S = 0.25
_SAME_FRAME_S = 1e-3
_FEWEST_READ_HZ = 10.0
"""Of a video file. Freezes are told from these frames, and a study's pictures are among them."""


def observe_frames(
    job: CaptureJob,
    wants_preview: Callable[[], bool] = lambda: False,
    source: FrameSource | None = None,
) -> Generator[Message, None, None]:
    """`source` stands in for the job's own, as when frames are simulated in memory."""
    # A cut must not show an exclusion zone for even one frame, so with those every frame is read.
    sampled = source is None and not any(zone.exclude for zone in job.camera.zones)
    read_hz = max(job.pose.rate_for(depth=False), _FEWEST_READ_HZ)
    source = source or job.open_source(read_hz if sampled else None)
    live = source.info.live
    is_video_file = not (live or source.info.has_depth)
    with (
        closing(source),
        closing(open_backend(job.pose)) as backend,
        closing(EvidenceReader(job.camera, job.pose, live=live)) as evidence,
        ExitStack() as reading,
    ):
        tracker = tracker_for(job, backend, live=live)
        frames = iter(source)
        if is_video_file:
            frames = reading.enter_context(closing(read_ahead(frames)))
        # A live source knows its wall clock only once a frame has come.
        first = list(itertools.islice(frames, 1))
        yield Opened(source.info)
        describer, pacer = _Describer(tracker, evidence, job.images), Pacer(job)
        pictures = _PictureTaker(job, tracker)
        if sampled and is_video_file and job.images and not job.image_limit:
            pictures.fill_in_from(iter(reading.enter_context(closing(job.open_source()))))
        outages = OutageFilter(source.info)
        meter = _Meter(source, tracker, outages)
        site = SiteReporter(job)
        previewed = 0.0
        for frame in itertools.chain(first, frames):
            t = frame.t
            for picture in pictures.unread_before(t):
                yield from outages.pass_on(picture)
            arrived = frame.arrived if live else pacer.wait_for(t)
            started = time.monotonic()
            crew = outages.since_outage(frame, tracker.update(frame))
            yield from site.changes(tracker)
            update = CrewUpdate(t, tuple(describer.describe(frame, crew)), crew.departed, arrived)
            meter.count(time.monotonic() - started)
            yield from outages.filter(frame, crew.sightings, update, *pictures.take(frame, crew))
            if wants_preview() and started - previewed >= PREVIEW_PERIOD_S:
                previewed = started
                image = cv2.cvtColor(tracker.masked(frame), cv2.COLOR_RGB2BGR)
                yield Preview(cv2.imencode(".jpg", image)[1].tobytes())
            if meter.due:
                yield meter.status()
        for picture in pictures.unread_before(math.inf):
            yield from outages.pass_on(picture)
        tracker.finish()
        yield meter.status()
        yield from outages.finish(source.info.colorless_tail_s)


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


class _Describer:
    """Adds evidence and features to the tracker's sightings."""

    def __init__(self, tracker: CrewTracker, evidence: EvidenceReader, with_pixels: bool) -> None:
        self._tracker, self._evidence, self._with_pixels = tracker, evidence, with_pixels
        self._features: defaultdict[int, FeatureStream] = defaultdict(FeatureStream)

    def describe(self, frame: Frame, crew: CrewFrame) -> Iterator[WorkerUpdate]:
        evidence = self._evidence.read(frame, self._tracker.frame_to_site, crew)
        for worker in sorted({sighting.worker for sighting in crew.sightings}):
            rows = [row for row, seen in enumerate(crew.sightings) if seen.worker == worker]
            own = [crew.sightings[row] for row in rows]
            track = Track(
                np.array([seen.t for seen in own], np.float64),
                np.array([seen.joints for seen in own], np.float32),
                np.array([seen.confidence for seen in own], np.float32),
                evidence[rows],
                self._evidence.names,
                box=np.array([seen.box for seen in own], np.float32),
                feet=np.array([seen.feet for seen in own], np.float32),
            )
            zones = tuple(seen.zone for seen in own)
            size = np.array(frame.color.shape[1::-1], np.float32)
            pixels = np.array([seen.pixels for seen in own]) / size if self._with_pixels else None
            yield WorkerUpdate(worker, track, zones, self._features[worker].update(track), pixels)
        for worker in crew.departed:
            self._features.pop(worker, None)


class _PictureTaker:
    """Makes the pictures that a job asks for."""

    def __init__(self, job: CaptureJob, tracker: CrewTracker) -> None:
        self._wanted, self._tracker = job.images, tracker
        limit: tuple[float, float] = job.image_limit or (math.inf, 0.0)
        self._longest_px = limit[0]
        self._beat = Beat(limit[1]) if job.image_limit else None
        self._every_frame: Iterator[Frame] = iter(())
        self._motion: Array | None = None

    def fill_in_from(self, every_frame: Iterator[Frame]) -> None:
        """Show these between the frames that are tracked. Nothing in them may need a mask."""
        self._every_frame = every_frame

    def unread_before(self, t: float) -> Iterator[Picture]:
        for frame in itertools.takewhile(
            lambda each: each.t < t - _SAME_FRAME_S, self._every_frame
        ):
            yield Picture(frame.t, frame.color, (), frame.calibration.color, self._motion)

    def take(self, frame: Frame, crew: CrewFrame) -> list[Picture]:
        if not self._wanted or (self._beat and not self._beat.take(frame.t)):
            return []
        self._motion, image = crew.motion, self._tracker.masked(frame)
        if (scale := self._longest_px / max(image.shape)) < 1:
            smaller = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            image = np.asarray(smaller, np.uint8)
        return [Picture(frame.t, image, crew.sightings, frame.calibration.color, crew.motion)]


class _Meter:
    def __init__(self, source: FrameSource, tracker: CrewTracker, outages: OutageFilter) -> None:
        self._source, self._tracker, self._outages = source, tracker, outages
        self._frames = self._recent_frames = 0
        self._busy_s = 0.0
        self._told = self._state()
        self._since = time.monotonic()

    @property
    def due(self) -> bool:
        news = self._frames == 1 or self._state() != self._told
        return news or time.monotonic() - self._since >= STATUS_PERIOD_S

    def _state(self) -> tuple[object, ...]:
        """What is told at once, lest a replay's gaps and notes depend on the machine's speed."""
        return self._tracker.blind, () if self._source.info.live else self._tracker.notes

    def count(self, cost_s: float) -> None:
        self._frames += 1
        self._recent_frames += 1
        self._busy_s += cost_s

    def status(self) -> CaptureStatus:
        now = time.monotonic()
        status = CaptureStatus(
            frames=self._frames,
            dropped=self._source.dropped,
            frame_rate_hz=self._recent_frames / max(now - self._since, 1e-3),
            pose_rate_hz=self._tracker.pose_rate_hz,
            frame_cost_s=self._busy_s / max(self._recent_frames, 1),
            notes=(*self._source.info.notes, *self._outages.notes, *self._tracker.notes),
            blind=self._tracker.blind,
        )
        self._since, self._recent_frames, self._busy_s = now, 0, 0.0
        self._told = self._state()
        return status
