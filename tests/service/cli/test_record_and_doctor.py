import contextlib
import dataclasses
import itertools
import shutil
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.settings import CameraSettings
from capture.sources.frames import SourceInfo
from capture.sources.recorder import RollingRecorder
from harness.recordings import MORNING, frames_of, numbers, opened, write_bag, write_usb_port
from harness.serving import wait_until
from service.runtime import recording
from service.runtime.diagnosis import check_usb

pytest.importorskip("pyrealsense2")


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))


def test_files_roll_and_nothing_falls_between_them(tmp_path, workface, own_home):
    source = write_bag(tmp_path / "bay 1.bag", 100, up=np.array([0.0, -1.0, 0.0]))
    options = ("--file-seconds", 1, "--seconds", 2.5, "--keep-free-gb", 0.1)
    paths = workface("record", source, "-o", tmp_path / "out", *options).stdout.splitlines()
    assert [path.rpartition("/")[2] for path in paths] == [
        f"bay-1-20270104T08000{second}Z.bag" for second in range(3)
    ]
    assert numbers(itertools.chain(*map(frames_of, paths))) == [(n, n) for n in range(75)]
    with opened(paths[1]) as second:
        assert second.info.started_at == pytest.approx(MORNING + 1, abs=1e-4)
        assert next(iter(second)).up == pytest.approx([0, -1, 0], abs=1e-5)


def test_it_stops_before_the_disk_is_full(tmp_path, monkeypatch):
    free = itertools.count(1020, -1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(free)))
    recorder = RollingRecorder(tmp_path / "out", "bay", file_s=60, keep_free_bytes=1000)
    camera = CameraSettings(source=str(write_bag(tmp_path / "bay.bag")))
    with pytest.raises(InputError, match=r"recording stops\. What was recorded is whole"):
        recording.record_camera(CaptureJob(camera), recorder, 60, threading.Event())
    assert len(frames_of(recorder.paths[0])) == 20


class Sabotaged(RollingRecorder):
    """Kills the capture process, as a faulty driver would, at the third frame."""

    written = 0

    def write(self, frame, info):
        super().write(frame, info)
        self.written += 1
        if self.written == 3:
            (child,) = set(psutil.Process().children()) - self.bystanders
            child.kill()


@pytest.mark.parametrize("live", [True, False])
def test_a_crash_leaves_whole_files_and_a_camera_is_waited_for(tmp_path, monkeypatch, capsys, live):
    monkeypatch.setattr(recording, "is_live", lambda camera: live)
    monkeypatch.setattr(recording, "_LONGEST_BACK_OFF_S", 0)
    recorder = Sabotaged(tmp_path / "out", "bay", file_s=60, keep_free_bytes=1)
    recorder.bystanders = set(psutil.Process().children())
    job = CaptureJob(CameraSettings(source=str(write_bag(tmp_path / "bay.bag", 150))))
    with contextlib.nullcontext() if live else pytest.raises(InputError, match="crashed"):
        recording.record_camera(job, recorder, 4, threading.Event())
    counts = [len(frames_of(path)) for path in recorder.paths]
    assert (len(counts), sum(counts)) == ((2, 121) if live else (1, recorder.written))
    assert ("Waiting for it to come back" in capsys.readouterr().err) == live


def test_a_new_depth_unit_starts_a_new_file(tmp_path):
    first, second = frames_of(write_bag(tmp_path / "bay.bag", 2))
    finer = dataclasses.replace(second.calibration.depth, unit_m=0.0001)
    changed = dataclasses.replace(second.calibration, depth=finer)
    recorder = RollingRecorder(tmp_path / "out", "bay", file_s=60, keep_free_bytes=1)
    for frame in first, dataclasses.replace(second, calibration=changed):
        recorder.write(frame, SourceInfo(live=True, has_depth=True))
    recorder.close()
    units = [frames_of(path)[0].calibration.depth.unit_m for path in recorder.paths]
    assert units == [first.calibration.depth.unit_m, 0.0001]


def test_ctrl_c_leaves_a_whole_file_that_is_still_marked_simulated(tmp_path, own_home):
    command = [sys.executable, "-m", "service", "record", "demo", "--keep-free-gb", "0.1"]
    with subprocess.Popen([*command, "-o", tmp_path], stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: list(tmp_path.glob("*.bag")))
        finally:
            process.send_signal(signal.SIGINT)
        path = process.communicate()[0].strip()
    with opened(path) as source:
        assert process.returncode == 0 and source.info.simulated and list(source)


def test_an_exclusion_zone_that_cannot_be_placed_hides_everything(tmp_path, workface, own_home):
    (site := tmp_path / "site.toml").write_text(
        '[[cameras]]\nsource = "bay.bag"\n'
        '[[cameras.zones]]\nname = "canteen"\nexclude = true\npolygon = [[0, 1], [1, 1], [1, 2]]\n'
    )
    write_bag(tmp_path / "bay.bag", 10)
    result = workface("record", "--config", site, "-o", tmp_path / "out", "--keep-free-gb", 0.1)
    frames = frames_of(result.stdout.strip())
    assert len(frames) == 10 and len(np.unique([frame.color for frame in frames])) == 1
    assert not any(frame.depth.any() for frame in frames)
    assert "exclusion" in result.stderr.lower()


def test_doctor_tries_each_part(tmp_path, workface, own_home):
    healthy = workface("doctor", write_bag(tmp_path / "bay.bag", 45))
    subjects = [line.split()[1] for line in healthy.stdout.splitlines()]
    assert (healthy.returncode, subjects[:4]) == (0, ["store:", "model:", "pose:", "bay:"])
    assert "poses a second" in healthy.stdout and "colour and depth" in healthy.stdout
    broken = workface("doctor", tmp_path / "gone.bag", "--data-dir", tmp_path / "bay.bag")
    failed = [line.split()[1] for line in broken.stdout.splitlines() if line.startswith("FAIL")]
    assert (broken.returncode, failed, broken.stderr) == (1, ["store:", "gone:"], "")


def test_doctor_reads_the_usb_ports(tmp_path):
    for number, speed in enumerate([5000, 480, 5000]):
        write_usb_port(tmp_path, number, speed)
    (tmp_path / "dev").mkdir()
    for number in (0, 1):
        (tmp_path / f"dev/video{number}").touch()
    assert [finding.verdict for finding in check_usb(tmp_path)] == ["ok", "warn", "FAIL"]
