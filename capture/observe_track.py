"""Replays a track file as one worker's visit."""

import time
from collections.abc import Generator, Sequence

import numpy as np

from capture.features import FeatureStream
from capture.frames import SourceInfo
from capture.job import CaptureJob
from capture.messages import CaptureStatus, CrewUpdate, Message, Opened, WorkerUpdate
from capture.pacing import Pacer
from capture.settings import Zone
from capture.tracks import Track, read_track

WORKER = 1
# Frame time to a message: short enough to look live, or long enough to cost little.
PACED_STEP_S = 0.05
UNPACED_STEP_S = 60.0


def observe_track(job: CaptureJob) -> Generator[Message, None, None]:
    track = read_track(job.camera.source)
    t, end = float(track.t[0]), float(track.t[-1])
    rate_hz = (len(track) - 1) / max(end - t, 1e-3)
    yield Opened(SourceInfo(live=False, has_depth=True, duration_s=end - t))
    track, zones = _placed(track, job.camera.zones)
    features, pacer = FeatureStream(), Pacer(job)
    sent, reported = 0, -float("inf")
    while True:
        upto = int(np.searchsorted(track.t, t, "right"))
        workers: tuple[WorkerUpdate, ...] = ()
        if upto > sent:
            piece = track[sent:upto]
            workers = (WorkerUpdate(WORKER, piece, zones[sent:upto], features.update(piece)),)
        sent = upto
        yield CrewUpdate(t, workers, (WORKER,) if t >= end else (), pacer.wait_for(t))
        if t >= end or time.monotonic() - reported >= 1:
            reported = time.monotonic()
            yield CaptureStatus(sent, 0, rate_hz, rate_hz, 0.0, ())
        if t >= end:
            return
        if job.speed and t >= job.unpaced_until_s - UNPACED_STEP_S:
            t += min(PACED_STEP_S * job.speed, UNPACED_STEP_S)
        else:
            t = max(t + UNPACED_STEP_S, float(track.t[sent]) if sent < len(track) else end)
        t = min(t, end)


def _placed(track: Track, zones: Sequence[Zone]) -> tuple[Track, tuple[str | None, ...]]:
    """The sightings outside exclusion zones, and the zone of each."""
    if not zones:
        return track, (None,) * len(track)
    from capture.site.zones import ZoneFollower

    follower = ZoneFollower(zones)
    track = track[np.array([not follower.excludes(joints) for joints in track.joints])]
    return track, tuple(map(follower.update, track.joints))
