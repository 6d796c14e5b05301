"""The `workface record` command."""

import math
import signal
import threading
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from service.cli.options import DataDir, Fps, SiteFile, Start


def record(
    output: Annotated[Path, Option("--output", "-o", help="The folder for the .bag files.")],
    source: Annotated[
        str | None, Argument(help="As for serve. By default the site's camera, or realsense.")
    ] = None,
    config: SiteFile = None,
    data_dir: DataDir = None,
    seconds: Annotated[float | None, Option(min=0.1, help="By default, until Ctrl-C.")] = None,
    file_seconds: Annotated[float, Option(min=1, help="The length of each file.")] = 300,
    keep_free_gb: Annotated[float, Option(min=0.1, help="Stop when only this is free.")] = 2,
    start: Start = None,
    fps: Fps = None,
) -> None:
    """Save a camera's images, which show people, as a series of .bag files.

    It prints their paths, such as takes/NAME-20270104T080000Z.bag. They play in Workface and in the
    RealSense SDK, and are very large; `stream.fps = 15` halves them and is enough. Stop the service
    first, since a camera serves one program at a time.

    Exclusion zones from --config, or drawn in the dashboard, are blanked in colour and depth. While
    they cannot be placed, or the camera has moved, the whole image is blank.

    A lost camera is waited for, and its return starts a new file. When the disk runs low, recording
    stops with whole files and exit code 1. Nothing is deleted.
    """
    from capture.errors import InputError
    from capture.runtime.job import CaptureJob
    from capture.sources import source_name
    from capture.sources.recorder import RollingRecorder
    from service.domain.site_file import load_site, with_saved_site
    from service.runtime.recording import record_camera
    from service.runtime.stored_place import with_stored_place
    from service.runtime.timing import with_timing

    if output.suffix.lower() in (".bag", ".db3"):
        raise InputError(f"-o names a folder for a series of files. Try -o {output.stem}.")
    site = load_site(config)
    data_dir = data_dir or site.data_dir
    # Exclusion zones that were drawn in the dashboard hold here too.
    site = with_saved_site(site, data_dir)
    camera, *others = with_timing(site.cameras_for(source), site.time_zone, start, fps)
    if others:
        raise InputError(f"Name the camera to record: {', '.join(map(source_name, site.cameras))}.")
    job = with_stored_place(CaptureJob(camera, site.pose), data_dir)
    recorder = RollingRecorder(
        output, source_name(camera), file_s=file_seconds, keep_free_bytes=keep_free_gb * 1e9
    )
    # A flag, not an exception, so that no file is left in the middle of a frame.
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    try:
        record_camera(job, recorder, seconds or math.inf, stop)
    finally:
        for path in recorder.paths:
            print(path)
