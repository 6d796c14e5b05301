"""Decides what each source starts with, and starts its child before the slow imports."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from capture.errors import InputError
from capture.networks.catalogue import prepare_networks
from capture.runtime.job import CaptureJob
from capture.runtime.observe import is_track_file
from capture.runtime.process import CaptureProcess
from capture.settings import CameraSettings, PoseSettings
from capture.sources import is_live, source_name
from service.runtime.supervision.history import History
from service.runtime.supervision.live_history import LiveHistory
from service.runtime.supervision.replay_history import ReplayHistory, content_key
from service.store import Store
from service.store.sources import close_checkpoints


@dataclass(frozen=True, slots=True)
class PlannedSource:
    camera: CameraSettings
    history: History
    child: CaptureProcess | CaptureJob | None
    """None for a recording that is stored to its end."""
    speed: float
    loop: bool
    waits: bool
    """Keep trying a camera that is absent at the start, since nobody is there to read a message."""


def plan_sources(
    cameras: Sequence[CameraSettings],
    pose: PoseSettings,
    store: Store,
    cleanup: contextlib.ExitStack,
    *,
    speed: float,
    loop: bool,
    throw_away: bool,
    unattended: bool,
) -> list[PlannedSource]:
    # Here, since a long download in the child would be taken for a hang.
    if not all(is_track_file(camera.source) for camera in cameras):
        prepare_networks(pose)
    planned: list[PlannedSource] = []
    contents: dict[str, str] = {}
    for camera in cameras:
        name = source_name(camera)
        history: History
        if is_live(camera):
            history = LiveHistory(store, name)
        else:
            # Capture has the better message for a path that is no readable file.
            path = Path(camera.source)
            key = name
            with contextlib.suppress(OSError):
                key = name if throw_away or not path.is_file() else content_key(path)
            if contents.setdefault(key, name) != name:
                raise InputError(
                    f"{contents[key]} and {name} are the same recording; name it once."
                )
            history = ReplayHistory(store, name, key, speed)
        if any(other.history.name == history.name for other in planned):
            raise InputError(
                f"The store knows {name} as {history.name}, which is another source's name here. "
                "Serve them one after the other."
            )
        job = history.plan(camera, pose)
        child = job and cleanup.enter_context(CaptureProcess(job))
        pace = 1.0 if history.live else speed
        planned.append(
            PlannedSource(camera, history, child, pace, loop, unattended and history.live)
        )
    close_checkpoints(store, but={p.history.name for p in planned if p.history.resumes_exactly})
    return planned
