"""`workface record`: outlasts a lost camera, and masks the people in exclusion zones."""

import contextlib
import dataclasses
import sys
import threading
from collections.abc import Iterator

from capture.frames import Frame, FrameSource
from capture.settings import CameraSettings, PoseSettings
from capture.sources import SourceLost, open_source
from capture.sources.recorder import RollingRecorder

_REOPEN_S = 2.0


def record_camera(
    camera: CameraSettings,
    pose: PoseSettings,
    recorder: RollingRecorder,
    duration_s: float,
    stop: threading.Event,
) -> None:
    """Until `duration_s` are recorded, the source ends or `stop` is set."""
    recorded_s, last_fault = 0.0, ""
    while not stop.is_set():
        t = 0.0
        try:
            with contextlib.closing(open_source(camera)) as source, contextlib.closing(recorder):
                _say(*source.info.notes, "Recording. Ctrl-C stops it.")
                last_fault = ""
                for frame in _permitted_frames(source, camera, pose):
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


def _permitted_frames(
    source: FrameSource, camera: CameraSettings, pose: PoseSettings
) -> Iterator[Frame]:
    if not any(zone.exclude for zone in camera.zones):
        yield from source
        return
    from capture.crew import CrewTracker
    from capture.pose import open_backend

    with contextlib.closing(open_backend(pose)) as backend:
        tracker = CrewTracker(camera, pose, backend, live=source.info.live)
        told: set[str] = set()
        for frame in source:
            tracker.update(frame)
            if tracker.blind:
                _say(*(note for note in tracker.notes if note not in told))
                told.update(tracker.notes)
            color, depth = tracker.masked(frame), tracker.masked_depth(frame)
            yield dataclasses.replace(frame, color=color, depth=depth)


def _say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)
