import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from capture.job import CaptureJob
from capture.messages import CrewUpdate, Opened
from capture.observe import observe
from capture.process import CaptureFailed, CaptureProcess
from capture.settings import CameraSettings, Zone
from capture.tracks import Track, concatenate, write_track


@pytest.fixture
def track():
    """Twenty seconds of a body that drifts from x = -2 to x = 2."""
    t = np.arange(301) / 15
    joints = np.random.default_rng(0).uniform(0, 0.01, (len(t), 13, 3)).astype(np.float32)
    joints[..., 0] += (t[:, None] - 10) / 5
    return Track(t, joints, np.ones((len(t), 13), np.float32))


@pytest.fixture
def camera(track, tmp_path):
    write_track(tmp_path / "visit.npz", track)
    return CameraSettings(source=str(tmp_path / "visit.npz"))


def worker_updates(messages):
    return [worker for each in messages if isinstance(each, CrewUpdate) for worker in each.workers]


@pytest.mark.parametrize("speed", [0, 50])
def test_the_child_delivers_every_sighting_at_any_pace(camera, track, speed):
    with CaptureProcess(CaptureJob(camera, speed=speed)) as process:
        updates = worker_updates(process.messages(120))
    assert np.array_equal(concatenate([update.track for update in updates]).joints, track.joints)
    assert not psutil.pid_exists(process.pid)


def test_bad_input_is_a_message_and_not_a_crash(tmp_path):
    job = CaptureJob(CameraSettings(source=str(tmp_path / "absent.npz")))
    with CaptureProcess(job) as process, pytest.raises(CaptureFailed, match="absent") as failure:
        process.receive(120)
    assert not failure.value.crashed


def test_a_crash_is_reported(camera):
    with CaptureProcess(CaptureJob(camera, speed=0.1)) as process:
        assert isinstance(process.receive(120), Opened)
        os.kill(process.pid, signal.SIGKILL)
        with pytest.raises(CaptureFailed, match="crashed") as failure:
            list(process.messages(120))
    assert failure.value.crashed


def test_a_hung_child_is_given_up_on_and_ended(camera):
    with CaptureProcess(CaptureJob(camera, speed=0.1)) as process:
        messages = process.messages(0.5)
        next(messages)
        os.kill(process.pid, signal.SIGSTOP)
        with pytest.raises(CaptureFailed, match="hung"):
            list(messages)
    assert not psutil.pid_exists(process.pid)


def test_even_a_frozen_child_dies_with_its_parent(camera):
    program = f"""
import time
from capture.job import CaptureJob
from capture.process import CaptureProcess
from capture.settings import CameraSettings
process = CaptureProcess(CaptureJob(CameraSettings(source={camera.source!r}), speed=0.1))
process.receive()
print(process.pid, flush=True)
time.sleep(120)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        child.suspend()
        parent.kill()
    for _ in range(300):
        if not psutil.wait_procs([child], timeout=0.1)[1] or child.status() == "zombie":
            return
    child.kill()
    pytest.fail("the capture process outlived its parent")


def test_a_track_file_gets_zones_and_exclusions(camera):
    zones = (
        Zone(name="left", polygon=((-3, -1), (-1, -1), (-1, 1), (-3, 1))),
        Zone(name="office", polygon=((1, -1), (3, -1), (3, 1), (1, 1)), exclude=True),
    )
    (update,) = worker_updates(observe(CaptureJob(camera.model_copy(update={"zones": zones}))))[1:]
    assert list(dict.fromkeys(update.zones)) == ["left", None]
    assert 0.5 < update.track.joints[..., 0].max() < 1.02
