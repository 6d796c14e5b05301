"""Replays a track file as the visits that a camera would have reported."""

import itertools
import time
from collections.abc import Generator, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.runtime.messages import CaptureStatus, CrewUpdate, Message, Opened, WorkerUpdate
from capture.runtime.pacing import Pacer
from capture.settings import Zone
from capture.skeleton.feature_stream import FeatureStream
from capture.skeleton.tracks import UNIX_TIMES_FROM_S, Track, read_track
from capture.sources.frames import SourceInfo

# Frame time to a message: short enough to look live, or long enough to cost little.
PACED_STEP_S = 0.05
UNPACED_STEP_S = 60.0
LONGEST_HOLE_S = 3600.0
"""Whoever is unseen for longer has left; a night is not `unknown` work."""


def observe_track(job: CaptureJob) -> Generator[Message, None, None]:
    track = read_track(job.camera.source)
    t, end = float(track.t[0]), float(track.t[-1])
    rate_hz = 1 / float(np.median(np.diff(track.t))) if len(track) > 1 else 0.0
    epoch = job.camera.start.timestamp() if job.camera.start else None
    if t > UNIX_TIMES_FROM_S:
        if epoch is not None:
            raise InputError(f"{job.camera.source} is dated by its own times. Leave out --start.")
        epoch = 0.0
    yield Opened(SourceInfo(live=False, has_depth=True, started_at=epoch, duration_s=end - t))
    visits, pacer = _Visits(track, job.camera.zones), Pacer(job)
    reported = -float("inf")
    while True:
        workers, departed = visits.until(t)
        yield CrewUpdate(t, workers, departed, pacer.wait_for(t))
        if t >= end or time.monotonic() - reported >= 1:
            reported = time.monotonic()
            yield CaptureStatus(visits.passed, 0, rate_hz, rate_hz, 0.0, ())
        if t >= end:
            return
        before, after = track.t[visits.passed - 1 : visits.passed + 1].tolist()
        paced = job.speed and t >= job.unpaced_until_s - UNPACED_STEP_S
        if paced and t - before < UNPACED_STEP_S:
            t += min(PACED_STEP_S * job.speed, UNPACED_STEP_S)
        else:
            t = after if paced else max(t + UNPACED_STEP_S, after)
        t = min(t, end)


class _Visits:
    """Whoever comes out of an exclusion zone is a new worker, so the time inside is not told."""

    def __init__(self, track: Track, zones: Sequence[Zone]) -> None:
        self.passed = 0
        """How many of the file's sightings have gone by, excluded or not."""
        self._track = track
        self._zones, excluded = _place(track, zones)
        self._stretches = _stretches(track.t, excluded)
        self._rows = next(self._stretches, None)
        self._worker, self._features = 1, FeatureStream()

    def until(self, t: float) -> tuple[tuple[WorkerUpdate, ...], tuple[int, ...]]:
        """The sightings since the last call, and the workers whose visits they end."""
        sent, self.passed = self.passed, int(np.searchsorted(self._track.t, t, "right"))
        workers, departed = [], []
        while self._rows and self._rows.start < self.passed:
            rows = slice(max(sent, self._rows.start), min(self.passed, self._rows.stop))
            if len(piece := self._track[rows]):
                features = self._features.update(piece)
                workers.append(WorkerUpdate(self._worker, piece, self._zones[rows], features))
            if self.passed < self._rows.stop:
                break
            departed.append(self._worker)
            self._rows = next(self._stretches, None)
            self._worker, self._features = self._worker + 1, FeatureStream()
        return tuple(workers), tuple(departed)


def _stretches(t: NDArray[np.float64], excluded: NDArray[np.bool_]) -> Iterator[range]:
    breaks = np.flatnonzero(np.diff(excluded) | (np.diff(t) > LONGEST_HOLE_S)) + 1
    edges = itertools.pairwise([0, *breaks.tolist(), len(t)])
    return (range(start, stop) for start, stop in edges if not excluded[start])


def _place(track: Track, zones: Sequence[Zone]) -> tuple[tuple[str | None, ...], NDArray[np.bool_]]:
    """Each sighting's zone, and whether it is excluded."""
    if not zones:
        return (None,) * len(track), np.zeros(len(track), np.bool_)
    from capture.site.zones import ZoneFollower, feet_of

    feet = feet_of(track.box) if track.feet is None and track.box is not None else track.feet
    if feet is None and any(zone.exclude and zone.on == "picture" for zone in zones):
        raise InputError(
            "This track file has no `box`, so an exclusion zone on the picture cannot be kept. "
            "Extract it again from its recording, or draw the zone on the floor plan."
        )
    names, excluded = ZoneFollower(zones).follow(track.joints, feet)
    return tuple(names), np.array(excluded)
