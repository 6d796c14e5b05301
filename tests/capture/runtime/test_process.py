import contextlib
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate, Opened
from capture.runtime.observe import observe
from capture.runtime.pool import CapturePool
from capture.runtime.process import CaptureFailed, CaptureProcess
from capture.settings import CameraSettings, Zone
from capture.skeleton.tracks import Track, concatenate, write_track
from harness.recordings import write_video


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
        process.receive(120)
        os.kill(process.pid, signal.SIGSTOP)
        with pytest.raises(CaptureFailed, match="hung"):
            list(process.messages(0.5))
        threading.Timer(0.1, (interrupted := threading.Event()).set).start()
        assert list(process.messages(600, until=interrupted)) == []
    assert not psutil.pid_exists(process.pid)


def test_a_child_that_hangs_before_its_first_message_is_given_up_on(camera):
    with CaptureProcess(CaptureJob(camera)) as process:
        os.kill(process.pid, signal.SIGSTOP)
        with pytest.raises(CaptureFailed, match="hung"):
            list(process.messages(0.1))
        os.kill(process.pid, signal.SIGCONT)


def test_the_parent_knows_when_silence_is_compiling(camera, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cold"))
    with CaptureProcess(CaptureJob(camera)) as process:
        while not process.is_compiling:
            assert not isinstance(process.receive(0.01), bool)


def test_a_pool_keeps_a_child_until_it_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("capture.runtime.pool.usable_cores", lambda: 1)
    paths = [write_video(tmp_path / "a.mp4", count=3), tmp_path / "a.mp4", tmp_path / "gone.mp4"]
    jobs = [CaptureJob(CameraSettings(source=str(path))) for path in (*paths, paths[0])]
    others, seen = set(psutil.Process().children()), []
    with CapturePool(jobs) as pool:
        for job in jobs:
            with contextlib.suppress(CaptureFailed):
                messages = pool.messages(job, threading.Event())
                times = [each.t for each in messages if isinstance(each, CrewUpdate)]
                assert times == [0, 0.1, 0.2, 0.2]
            seen.append(set(psutil.Process().children()) - others)
    assert seen[0] == seen[1] != seen[3] and list(map(len, seen)) == [1, 1, 0, 1]
    assert set(psutil.Process().children()) <= others


def test_cores_that_are_barred_are_not_counted():
    program = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from capture.cores import usable_cores; assert usable_cores() == 1"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_start_and_end_of_compiling_are_reported():
    program = (
        "from capture.runtime.startup import load_numba\n"
        "heard = []; load_numba(heard.append)\n"
        "import numba, numpy\n"
        "assert numba.njit(lambda a: a @ a)(numpy.ones(3)) == 3\n"
        "assert len(heard) > 1 and all(heard[:-1]) and not heard[-1]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_even_a_frozen_child_dies_with_its_parent(camera):
    program = f"""
import time
from capture.runtime.job import CaptureJob
from capture.runtime.process import CaptureProcess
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


def visits_of(track, camera, **job):
    write_track(camera.source, track)
    messages = list(observe(CaptureJob(camera, **job)))
    visits = {}
    for update in worker_updates(messages):
        visits.setdefault(update.worker, []).extend(update.track.t)
    departed = [n for each in messages if isinstance(each, CrewUpdate) for n in each.departed]
    assert departed == list(visits)
    return visits


@pytest.mark.parametrize("speed", [0, 200])
def test_the_time_in_an_exclusion_zone_belongs_to_nobody(track, camera, speed):
    office = Zone(name="office", polygon=((-1, -1), (0, -1), (0, 1), (-1, 1)), exclude=True)
    track.joints[100:110] = np.nan
    visits = visits_of(track, camera.model_copy(update={"zones": (office,)}), speed=speed)
    spans = [end for times in visits.values() for end in (times[0], times[-1])]
    assert spans == pytest.approx([0, 5, 11.5, 20], abs=0.11)
    everywhere = office.model_copy(update={"polygon": ((-9, -9), (9, -9), (0, 9))})
    assert visits_of(track, camera.model_copy(update={"zones": (everywhere,)})) == {}


def test_a_hole_of_years_ends_the_visit_and_is_not_waited_for(track, camera):
    track.t[100:] += 600
    track.t[300:] += 1e8
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("capture.runtime.pacing.MAX_HOLE_S", 0.01)
        visits = visits_of(track, camera, speed=500)
    assert [len(times) for times in visits.values()] == [300, 1]


def test_a_track_in_unix_time_dates_itself(track, camera):
    assert next(observe(CaptureJob(camera))).info.started_at is None
    track.t[:] += 1.8e9
    assert visits_of(track[:1], camera) == {1: [1.8e9]}
    assert next(observe(CaptureJob(camera))).info.started_at == 0
