import itertools
import socket
import struct
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from capture.errors import InputError
from capture.settings import CameraSettings, StreamSettings
from capture.sources import SourceLost, is_live, live_video, redact, source_name
from harness.recordings import frames_of, opened, write_video
from harness.rtsp import PASSWORD, network_camera


@pytest.fixture
def camera(tmp_path):
    with network_camera(tmp_path) as server:
        yield server


def test_a_video_gives_rgb_at_its_own_times(tmp_path):
    frames = frames_of(write_video(tmp_path / "a.mp4").rename(tmp_path / "B\udce9y %03d: 1.MP4"))
    assert [frame.t for frame in frames] == pytest.approx(np.arange(40) / 10)
    reds = [frame.color[..., 0].mean() for frame in frames]
    assert reds == pytest.approx(100 + 2 * np.arange(40), abs=6)
    assert frames[0].depth is None and frames[0].calibration.color.width == 160


def patched(path, box, offset, layout, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, content.rindex(box) + offset, *values)
    path.write_bytes(content)
    return path


def test_a_phone_held_upright_gives_upright_frames(tmp_path):
    turn = (0, 1 << 16, 0, -1 << 16, 0)
    frame = frames_of(patched(write_video(tmp_path / "a.mp4"), b"tkhd", 44, ">5i", *turn))[0]
    assert frame.color.shape == (160, 120, 3)
    assert (frame.calibration.color.width, frame.calibration.color.height) == (120, 160)


@pytest.mark.parametrize("upright", [False, True])
def test_a_squeezed_picture_is_stretched_back(tmp_path, upright):
    # The track is to be shown 240 wide, though its frames are 160.
    path = patched(write_video(tmp_path / "a.mp4"), b"tkhd", 80, ">I", 240 << 16)
    if upright:
        patched(path, b"tkhd", 44, ">5i", 0, 1 << 16, 0, -1 << 16, 0)
    assert frames_of(path)[0].color.shape[:2] == ((240, 120) if upright else (120, 240))


def test_4k_is_read_at_half_size(tmp_path):
    writer = cv2.VideoWriter(
        str(tmp_path / "a.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (3840, 64)
    )
    for _ in range(2):
        writer.write(np.full((64, 3840, 3), (0, 0, 200), np.uint8))
    writer.release()
    frame = frames_of(tmp_path / "a.mp4")[0]
    assert frame.color.shape == (32, 1920, 3) and frame.calibration.color.width == 1920
    assert frame.color[9, 9] == pytest.approx([200, 0, 0], abs=6)


def test_a_video_that_was_trimmed_without_re_encoding_is_not_damaged(tmp_path):
    path = patched(write_video(tmp_path / "a.mp4", count=100), b"mvhd", 20, ">I", 4000)
    patched(path, b"tkhd", 24, ">I", 4000)
    assert len(frames_of(patched(path, b"elst", 12, ">II", 4000, 6 * 10240))) == 40


@pytest.mark.parametrize("hangs_up", [True, False], ids=["disconnected", "frozen"])
def test_an_rtsp_stream_plays_until_it_is_lost(camera, hangs_up):
    if hangs_up:
        camera.hang_up.set()
    times = []
    with opened(f"RTSP://admin:{PASSWORD}@{camera.host}/main") as source:
        assert source.info.live and not source.info.has_depth
        with pytest.raises(SourceLost) as lost:
            times.extend(frame.t for frame in source)
    assert str(lost.value).startswith(f"rtsp://{camera.host} has stopped sending")
    assert len(times) + source.dropped > 100
    assert (np.diff(times) > 0).all()


def test_no_password_reaches_any_output(camera):
    """In a process of its own, so that what FFmpeg and OpenCV print is seen."""
    program = (
        "import sys\n"
        "from harness.recordings import frames_of\n"
        "for source in sys.argv[1:]:\n"
        "    try: frames_of(source)\n"
        "    except Exception: __import__('traceback').print_exc()\n"
    )
    addresses = [
        f"rtsp://admin:hunter2@{camera.host}/main",
        f"rtsp://{camera.host}/user=admin&password=hunter2",
        f"rtsp://{camera.host}/main?password=hunter2",
        f"http://admin:hunter2@{camera.host}/main",
        f"rtsp:/admin:hunter2@{camera.host}/main",
    ]
    result = subprocess.run(
        [sys.executable, "-c", program, *addresses], capture_output=True, text=True
    )
    assert result.stderr.count("Traceback") == len(addresses)
    assert result.stderr.count("gave no video") == 3
    assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:{}@cam.example:554/main",
        "rtsp://cam.example/main?password={}",
        "rtsp://cam.example?password={}",
        "rtsp://cam.example/user=admin&password={}",
        "rtsp://cam.example/admin/{}/main",
        "admin:{}@cam.example/main",
    ],
)
def test_no_spelling_of_a_password_is_shown(address):
    for middle in itertools.product(["", "zq", *"@/:?#&=;% "], repeat=3):
        source = address.format(f"zq{''.join(middle)}zq")
        assert "zq" not in redact(source) + source_name(CameraSettings(source=source))


def test_what_a_phone_appends_to_a_video_is_ignored(tmp_path):
    with write_video(tmp_path / "a.mp4").open("ab") as file:
        file.write(b"MotionPhoto_Data")
    assert len(frames_of(tmp_path / "a.mp4")) == 40


@pytest.mark.parametrize(
    ("source", "name", "live"),
    [
        ("realsense", "realsense", True),
        ("realsense:0123", "realsense:0123", True),
        ("webcam:1", "webcam:1", True),
        ("/dev/video2", "/dev/video2", True),
        ("rtsp://admin:p@ss@10.0.0.5:554/main", "10.0.0.5:554", True),
        ("rtsp://10.0.0.5/main", "10.0.0.5", True),
        ("site/realsense.bag", "realsense", False),
        ("bay@08:00.mp4", "bay@08:00", False),
        ("demo", "demo", False),
    ],
)
def test_names(source, name, live):
    camera = CameraSettings(source=source)
    assert (source_name(camera), is_live(camera)) == (name, live)


def test_an_absent_webcam(capfd):
    with pytest.raises(SourceLost, match="webcam:97 cannot be opened"):
        frames_of("webcam:97")
    with pytest.raises(InputError, match="names no webcam"):
        frames_of("webcam:front")
    assert capfd.readouterr().err == ""


def test_a_webcam_is_asked_for_mjpg_before_its_mode(monkeypatch):
    asked = []
    driver = SimpleNamespace(isOpened=lambda: True, set=lambda *setting: asked.append(setting))
    monkeypatch.setattr(live_video, "open_capture", lambda *_: driver)
    live_video._open_webcam("webcam", StreamSettings())
    assert asked[0] == (cv2.CAP_PROP_FOURCC, int.from_bytes(b"MJPG", "little")) and asked[3:]


def test_a_camera_that_takes_no_connection_is_not_blamed_on_its_password():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(SourceLost, match=r"does not answer.*power") as lost:
            frames_of(f"rtsp://admin:hunter2@127.0.0.1:{deaf.getsockname()[1]}/main")
    assert "password" not in str(lost.value) and "hunter2" not in str(lost.value)
