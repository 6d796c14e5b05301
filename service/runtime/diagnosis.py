"""`workface doctor`: each thing that a box needs, tried for real."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from capture.errors import InputError
from capture.networks.catalogue import prepare_networks
from capture.runtime.job import CaptureJob
from capture.runtime.messages import CaptureStatus, Opened, PoseSpeed
from capture.runtime.process import CaptureProcess
from capture.settings import CameraSettings, PoseSettings
from capture.sources import source_name
from capture.sources.address import kind_of
from capture.sources.usb import plugged_cameras
from service.default_model import DEFAULT_MODEL
from service.domain.site import Site
from service.recognition.model import load_model
from service.runtime.stored_place import with_stored_place

_USB3_MEGABITS = 5000
_LOW_DISK_BYTES = 1e9
_STATUSES_AWAITED = 4


class Finding(NamedTuple):
    verdict: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str


def diagnose(site: Site, cameras: Sequence[CameraSettings], data_dir: Path) -> Iterator[Finding]:
    yield check_store_folder(data_dir)
    yield _check_model(site.model)
    yield (pose := _check_pose(site.pose))
    if any(kind_of(camera.source) == "realsense" for camera in cameras):
        yield from check_usb()
    for camera in cameras:
        if pose.verdict == "FAIL":
            yield Finding("warn", source_name(camera), "Not tried, since it needs the weights.")
        else:
            job = CaptureJob(camera, site.pose, speed=1.0)
            yield from _check_camera(with_stored_place(job, data_dir))


def check_store_folder(folder: Path) -> Finding:
    folder = folder.absolute()
    nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return Finding("FAIL", "store", f"{nearest} is not a writable folder. Choose a --data-dir.")
    free = shutil.disk_usage(nearest).free
    verdict: Literal["ok", "warn"] = "ok" if free > _LOW_DISK_BYTES else "warn"
    return Finding(verdict, "store", f"{folder} is writable, with {free / 1e9:.1f} GB free.")


def _check_model(path: Path | None) -> Finding:
    try:
        activities = load_model(path or DEFAULT_MODEL).activities
        return Finding("ok", "model", f"It knows {', '.join(activities)}.")
    except InputError as error:
        return Finding("FAIL", "model", str(error))


def _check_pose(pose: PoseSettings) -> Finding:
    job = CaptureJob(CameraSettings(source="demo", name="poses"), pose, purpose="pose speed")
    try:
        prepare_networks(pose)
        with CaptureProcess(job) as capture:
            (rate,) = (m.poses_a_second for m in capture.messages() if isinstance(m, PoseSpeed))
    except InputError as error:
        return Finding("FAIL", "weights", str(error))
    rate_hz = pose.rate_for(depth=True)
    workers = int(rate / rate_hz)
    text = (
        f"The weights load. This machine estimates {rate:.0f} poses a second: at most {workers} "
        f"workers at {rate_hz:g} Hz, and more at a lower rate."
    )
    return Finding("ok" if workers >= 2 else "warn", "pose", text)


def check_usb(root: Path | None = None) -> Iterator[Finding]:
    for camera in plugged_cameras(root):
        if camera.fault:
            yield Finding("FAIL", "usb", f"{camera.product} {camera.fault}")
        elif camera.megabits < _USB3_MEGABITS:
            yield Finding(
                "warn", "usb", f"{camera.product} is on USB 2. Use a USB 3 port and cable."
            )
        else:
            yield Finding("ok", "usb", f"{camera.product} is on USB 3, and this user may open it.")


def _check_camera(job: CaptureJob) -> Iterator[Finding]:
    """In a child process as `serve` does it, so a driver that hangs or crashes is a finding."""
    name, statuses, nominal, depth = source_name(job.camera), [], None, "colour only"
    try:
        with CaptureProcess(job) as capture:
            for message in capture.messages():
                if isinstance(message, Opened):
                    nominal = message.info.fps
                    depth = "colour and depth" if message.info.has_depth else depth
                elif isinstance(message, CaptureStatus):
                    statuses.append(message)
                    if len(statuses) == _STATUSES_AWAITED:
                        break
    except InputError as error:
        yield Finding("FAIL", name, str(error))
        return
    if not statuses:
        yield Finding("ok", name, f"It gives {depth}, too briefly to measure a rate.")
        return
    last = statuses[-1]
    wanted_hz = job.pose.rate_for(depth=depth != "colour only")
    slow = nominal is not None and last.frame_rate_hz < 0.8 * min(nominal, wanted_hz)
    text = (
        f"It gives {depth}, handled at {last.frame_rate_hz:.0f} frames a second "
        f"and {last.frame_cost_s * 1000:.0f} ms a frame."
    )
    yield Finding("warn" if slow else "ok", name, text)
    yield from (Finding("warn", name, note) for note in last.notes)
