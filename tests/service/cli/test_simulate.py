import signal
import subprocess
import sys
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from capture.settings import CameraSettings
from capture.simulator.body import Body
from capture.simulator.script import Script
from capture.skeleton.tracks import Track, read_track, write_track
from capture.sources import open_source
from harness.serving import wait_until
from service.recognition.dataset import load_recordings


def test_the_sdk_plays_the_bag_and_training_reads_the_truth(workface, tmp_path):
    bag = tmp_path / "crew.bag"
    done = workface("simulate", "-o", bag, "--seconds", 1, "--fps", 15, "--workers", 2)
    assert done.returncode == 0, done.stderr
    with closing(open_source(CameraSettings(source=str(bag)))) as source:
        frames = list(source)
        assert source.info.simulated
    calibration = frames[0].calibration
    assert calibration.color.fx > 1.2 * calibration.depth.intrinsics.fx
    recordings = load_recordings(tmp_path / "crew.truth", tmp_path / "crew.truth" / "labels.csv")
    assert [recording.name for recording in recordings] == ["worker-1", "worker-2"]
    assert recordings[0].track.t == pytest.approx([frame.t for frame in frames], abs=1e-3)


def test_recorded_motion_gives_one_worker_for_each_track(workface, tmp_path):
    motion = Script(Body(), (0, 0)).work("overhead_work", 3, "drill").motion()
    joints = motion.joints[45:].astype(np.float32)
    path = tmp_path / "drilling.npz"
    write_track(path, Track(motion.t[45:], joints, np.ones(joints.shape[:2], np.float32)))
    done = workface("simulate", "-o", tmp_path / "a.bag", "--motion", path, path, "--seconds", 0.5)
    assert done.returncode == 0, done.stderr
    tracks = [read_track(path) for path in (tmp_path / "a.truth").glob("*.npz")]
    assert [track.joints[:, 5:7, 1].max() > 1.4 for track in tracks] == [True, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "crew.mp4"], "does not end in .bag"),
        (["-o", "old.bag"], "already exists"),
        (["-o", "nowhere/crew.bag"], "nowhere"),
        (["-o", "crew.bag", "--motion", "missing.npz"], "missing.npz"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(workface, tmp_path, arguments, cause):
    (tmp_path / "old.bag").write_text("precious")
    done = workface("simulate", *arguments, cwd=tmp_path)
    assert done.returncode != 0 and cause in done.stderr and "Traceback" not in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_ctrl_c_leaves_nothing_in_the_way_of_the_next_try(tmp_path):
    command = [sys.executable, "-m", "service", "simulate", "-o", "crew.bag", "--seconds", "60"]
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=hear_ctrl_c) as process:
        wait_until(lambda: any(bag.stat().st_size > 1e6 for bag in tmp_path.glob("*.bag")))
        process.send_signal(signal.SIGINT)
    assert not list(tmp_path.iterdir())
