"""`workface record`: outlasts a lost camera, and masks the people in exclusion zones."""

import dataclasses
import sys
import threading
from collections.abc import Iterator
from contextlib import closing

from capture.frames import Frame, FrameSource
from capture.job import CaptureJob
from capture.sources import SourceLost, open_source
from capture.sources.recorder import RollingRecorder

_REOPEN_S = 2.0


def record_camera(
    job: CaptureJob, recorder: RollingRecorder, duration_s: float, stop: threading.Event
) -> None:
    """Until `duration_s` are recorded, the source ends or `stop` is set."""
    recorded_s, last_fault, masker = 0.0, "", _Masker(job)
    while not stop.is_set():
        t = 0.0
        try:
            with closing(open_source(job.camera)) as source, closing(recorder):
                _say(*source.info.notes, "Recording. Ctrl-C stops it.")
                last_fault = ""
                for frame in masker.frames(source):
                    t = frame.t
                    if stop.is_set() or recorded_s + t >= duration_s - 1e-4:
                        break
                    recorder.write(frame, source.info)
                if source.dropped:
                    _say(f"{source.dropped} frames were shed: the disk or processor is too slow.")
                return
        except SourceLost as lost:
            if not recorder.paths:
                raise
            if str(lost) != last_fault:
                _say(f"{lost} Waiting for it to come back.")
            recorded_s, last_fault = recorded_s + t, str(lost)
            stop.wait(_REOPEN_S)


class _Masker:
    """It keeps the camera's place over a replugging, which is when cameras get knocked."""

    def __init__(self, job: CaptureJob) -> None:
        self._camera, self._pose = job.camera, job.pose
        self._camera_to_site, self._walls = job.camera_to_site, job.walls

    def frames(self, source: FrameSource) -> Iterator[Frame]:
        if not any(zone.exclude for zone in self._camera.zones):
            yield from source
            return
        from capture.crew import CrewTracker
        from capture.pose import open_backend

        with closing(open_backend(self._pose)) as backend:
            tracker = CrewTracker(
                self._camera,
                self._pose,
                backend,
                live=source.info.live,
                camera_to_site=self._camera_to_site,
                walls=self._walls,
            )
            told: set[str] = set()
            for frame in source:
                tracker.update(frame)
                if tracker.blind:
                    _say(*(note for note in tracker.notes if note not in told))
                    told.update(tracker.notes)
                else:
                    self._camera_to_site, self._walls = tracker.camera_to_site, tracker.walls
                color, depth = tracker.masked(frame), tracker.masked_depth(frame)
                yield dataclasses.replace(frame, color=color, depth=depth)


def _say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)
