"""Picks the reader for a source. Each is imported on use, so none needs the others' libraries."""

import pkgutil
from collections.abc import Callable
from pathlib import Path

from capture.settings import CameraSettings
from capture.sources.address import device_id, kind_of
from capture.sources.file_checks import check_recording
from capture.sources.frames import FrameSource

# The simulator is built on this package, so it is named as a plug-in rather than imported.
_DEMO_PLUGIN = "capture.simulator.demo:DemoSource"


def open_source(
    camera: CameraSettings, from_s: float = 0.0, rate_hz: float | None = None
) -> FrameSource:
    """Opens a source and waits for its first frame. Recordings play as fast as they are read.

    A recording's frames before `from_s` are left out, and the rest keep their times. Given
    `rate_hz`, a video file yields only that many frames a second.
    Raises `InputError`, which is a `SourceLost` if trying again later may help.
    """
    kind = kind_of(camera.source)
    if kind == "realsense":
        from capture.sources.realsense_camera import open_camera

        return open_camera(device_id(camera.source), camera.stream)
    if kind == "demo":
        open_demo: Callable[[], FrameSource] = pkgutil.resolve_name(_DEMO_PLUGIN)
        return open_demo()
    if kind != "file":
        from capture.sources.live_video import LiveVideo

        return LiveVideo(camera.source, camera.stream)
    path = Path(camera.source).expanduser()
    container = check_recording(path)
    start = camera.start.timestamp() if camera.start else None
    if container == "video" and rate_hz:
        from capture.sources.sampled_video import SampledVideo

        return SampledVideo(path, start, camera.fps, from_s, rate_hz)
    if container == "video":
        from capture.sources.video import VideoFile

        return VideoFile(path, start, camera.fps, from_s)
    from capture.sources.realsense_recording import RealSenseRecording

    return RealSenseRecording(path, container, start, from_s)
