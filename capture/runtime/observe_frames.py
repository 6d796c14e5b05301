"""Turns the frames of a camera or a recording into each worker's sightings and features."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing

import numpy as np
from numpy.typing import NDArray

from capture.crew import CrewFrame
from capture.evidence.reader import EvidenceReader
from capture.pose import open_backend
from capture.runtime.job import CaptureJob
from capture.runtime.messages import (
    CaptureStatus,
    CrewUpdate,
    Message,
    Opened,
    Picture,
    WorkerUpdate,
)
from capture.runtime.outages import OutageFilter
from capture.runtime.read_ahead import read_ahead
from capture.runtime.track_frames import TrackerState, track_frames, tracker_for
from capture.site.geometry import Array
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import Track
from capture.sources.frames import Frame, FrameSource

STATUS_PERIOD_S = 1.0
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
            frames = reading.enter_context(closing(read_ahead(frames, "reader")))
        # A live source knows its wall clock only once a frame has come.
        first = list(itertools.islice(frames, 1))
        yield Opened(source.info)
        frames = itertools.chain(first, frames)
        rounds = track_frames(frames, tracker, job, wants_preview, live=live)
        if not (live or job.speed):
            rounds = reading.enter_context(closing(read_ahead(rounds, "tracker")))
        unread: Iterator[Frame] = iter(())
        if sampled and is_video_file and job.images and not job.image_limit:
            unread = iter(reading.enter_context(closing(job.open_source())))
        describer, outages = _Describer(evidence, job.images), OutageFilter(source.info)
        meter, motion = _Meter(source, outages), None
        for tracked in rounds:
            frame = tracked.frame
            for picture in _pictures_before(frame.t, unread, motion):
                yield from outages.pass_on(picture)
            started = time.monotonic()
            crew, motion = outages.since_outage(frame, tracked.crew), tracked.crew.motion
            yield from tracked.messages
            workers = tuple(describer.describe(frame, tracked.frame_to_site, crew))
            update = CrewUpdate(frame.t, workers, crew.departed, tracked.arrived)
            meter.count(tracked.cost_s + time.monotonic() - started)
            shown = [] if tracked.image is None else [_picture(frame, tracked.image, crew)]
            yield from outages.filter(frame, crew.sightings, update, *shown)
            if meter.is_due(tracked.state):
                yield meter.status(tracked.state)
        for picture in _pictures_before(math.inf, unread, motion):
            yield from outages.pass_on(picture)
        tracker.finish()
        yield meter.status(TrackerState.of(tracker))
        yield from outages.finish(source.info.colorless_tail_s)


def _picture(frame: Frame, image: NDArray[np.uint8], crew: CrewFrame) -> Picture:
    return Picture(frame.t, image, crew.sightings, frame.calibration.color, crew.motion)


def _pictures_before(t: float, unread: Iterator[Frame], motion: Array | None) -> Iterator[Picture]:
    """The frames between those that are tracked. Nothing in them may need a mask."""
    for frame in itertools.takewhile(lambda each: each.t < t - _SAME_FRAME_S, unread):
        yield _picture(frame, frame.color, CrewFrame(motion=motion))


class _Describer:
    """Adds evidence and features to the tracker's sightings."""

    def __init__(self, evidence: EvidenceReader, with_pixels: bool) -> None:
        self._evidence, self._with_pixels = evidence, with_pixels
        self._features: defaultdict[int, FeatureStream] = defaultdict(FeatureStream)

    def describe(
        self, frame: Frame, to_site: Array | None, crew: CrewFrame
    ) -> Iterator[WorkerUpdate]:
        evidence = self._evidence.read(frame, to_site, crew)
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


class _Meter:
    def __init__(self, source: FrameSource, outages: OutageFilter) -> None:
        self._source, self._outages = source, outages
        self._frames = self._recent_frames = 0
        self._busy_s = 0.0
        self._since = time.monotonic()
        self._told: TrackerState | None = None

    def is_due(self, state: TrackerState) -> bool:
        """News is told at once, lest a replay's gaps and notes depend on the machine's speed."""
        return (
            self._told is None
            or state.blind != self._told.blind
            or (state.notes != self._told.notes and not self._source.info.live)
            or time.monotonic() - self._since >= STATUS_PERIOD_S
        )

    def count(self, cost_s: float) -> None:
        self._frames += 1
        self._recent_frames += 1
        self._busy_s += cost_s

    def status(self, state: TrackerState) -> CaptureStatus:
        now = time.monotonic()
        status = CaptureStatus(
            frames=self._frames,
            dropped=self._source.dropped,
            frame_rate_hz=self._recent_frames / max(now - self._since, 1e-3),
            pose_rate_hz=state.pose_rate_hz,
            frame_cost_s=self._busy_s / max(self._recent_frames, 1),
            notes=(*self._source.info.notes, *self._outages.notes, *state.notes),
            blind=state.blind,
        )
        self._since, self._recent_frames, self._busy_s, self._told = now, 0, 0.0, state
        return status
