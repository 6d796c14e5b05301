import itertools
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from capture.errors import InputError
from capture.settings import StreamSettings
from capture.sources import SourceLost, pairing
from capture.sources.stream import FrameClock, SensorData
from harness.recordings import numbers, write_bag, write_usb_port
from harness.serving import wait_until

pytest.importorskip("pyrealsense2")

from capture.sources.realsense_camera import RealSenseCamera, choose_device, list_devices
from capture.sources.sdk import describe, new_context, rs
from tests.capture.sources.software_camera import SoftwareCamera

SMALL = StreamSettings(width=64, height=48)
# What a D435 lists on each kind of port.
USB3 = [
    (w, h, fps) for w, h in [(1280, 720), (848, 480), (640, 480), (424, 240)] for fps in (6, 15, 30)
]
USB2_COLOR = [
    (1280, 720, 6),
    *((w, h, f) for w, h in [(640, 480), (424, 240)] for f in (6, 15, 30)),
]
USB2_DEPTH = [(848, 480, 6), *((w, h, f) for w, h in [(640, 480), (480, 270)] for f in (6, 15, 30))]


@contextmanager
def watching(camera, mode=SMALL):
    with camera.running(), closing(RealSenseCamera(new_context(), camera.device, mode)) as source:
        yield source


def take(frames, count):
    return list(itertools.islice(frames, count))


@pytest.mark.parametrize("one_sensor", [False, True])
def test_a_camera_gives_paired_calibrated_frames(one_sensor):
    with watching(SoftwareCamera(one_sensor=one_sensor)) as source:
        frames = take(source, 8)[2:]
    assert all(abs(color - depth) <= 2 for color, depth in numbers(frames) if depth is not None)
    assert any(color == depth for color, depth in numbers(frames))
    depth = frames[-1].calibration.depth
    assert (depth.unit_m, depth.to_color[0, 3]) == (0.0001, pytest.approx(0.015))
    assert source.info.live and source.info.has_depth and source.info.notes == ()


def test_a_busy_reader_gets_the_newest_frame_and_the_rest_are_counted():
    camera = SoftwareCamera()
    with watching(camera) as source:
        frames = iter(source)
        ((first, _),) = numbers([next(frames)])
        wait_until(lambda: camera.sent > first + 25)  # more than the SDK's pool holds
        ((second, _),) = numbers([next(frames)])
        assert second >= first + 25
        assert source.dropped >= second - first - 1


@pytest.mark.parametrize("jump_ms", [-4_294_967, 4_294_967])
def test_a_clock_that_wraps_or_jumps(jump_ms):
    camera = SoftwareCamera()
    with watching(camera) as source:
        frames = iter(source)
        before = take(frames, 3)
        camera.clock = lambda number: number * 1000 / 30 + jump_ms
        times = [frame.t for frame in before + take(frames, 6)]
    assert (np.diff(times) > 0).all()
    assert times[-1] < 300


def test_a_drifting_camera_clock_is_held_to_the_hosts():
    clock = FrameClock(1, live=True)
    for host_s in np.arange(0, 20_000, 0.9):
        t = clock.time_of(SensorData(None, host_s * (1 + 100e-6), host_s, arrived=host_s))
    assert t == pytest.approx(host_s, abs=0.3)


@pytest.mark.parametrize(
    ("fault", "stream"),
    [({"sending": {"depth"}}, "colour"), ({"sending": {"color"}}, "depth"), ({"stuck": True}, "")],
)
def test_a_frozen_stream_is_lost(monkeypatch, fault, stream):
    camera = SoftwareCamera()
    with watching(camera) as source, pytest.raises(SourceLost, match=f"stopped sending {stream}"):
        for _ in source:
            monkeypatch.setattr(pairing, "FROZEN_S", 1.0)
            vars(camera).update(fault)


def test_a_camera_that_never_sends(monkeypatch):
    monkeypatch.setattr(pairing, "FIRST_FRAME_S", 0.2)
    camera = SoftwareCamera()
    camera.sending = set()
    with pytest.raises(SourceLost, match="123 stopped sending"), watching(camera):
        pass


def test_unplugging(tmp_path):
    """Unloading a recording makes the SDK announce a removed device, as a pulled cable does."""
    path, context = str(write_bag(tmp_path / "camera.bag", 600)), new_context()
    with closing(RealSenseCamera(context, context.load_device(path), SMALL)) as source:
        assert "Workface recording" in [describe(each, "name") for each in list_devices(context)]
        context.unload_device(path)
        with pytest.raises(SourceLost, match="unplugged"):
            list(source)


def test_closing_does_not_wait_for_an_sdk_that_hangs():
    released = threading.Event()

    class Hanging:
        def stop(self):
            released.wait()

        close = stop

    with watching(SoftwareCamera()) as source:
        source._opened.append(Hanging())
    assert "stop source" in [thread.name for thread in threading.enumerate()]
    released.set()


def test_choosing_by_serial(tmp_path):
    north, south = SoftwareCamera("111"), SoftwareCamera("222")
    connected = [north.device, south.device]
    assert choose_device(connected, "222", tmp_path) is south.device
    assert choose_device(connected[:1], "", tmp_path) is north.device
    with pytest.raises(InputError, match="Name one of: realsense:111, realsense:222"):
        choose_device(connected, "", tmp_path)
    with pytest.raises(SourceLost, match=r"serial 333.*realsense:111"):
        choose_device(connected, "333", tmp_path)


def test_each_reason_for_no_camera_is_told(tmp_path):
    with pytest.raises(SourceLost, match="No RealSense camera was found"):
        choose_device([], "", tmp_path)

    class Listing:
        """The SDK creates a device, and fails to, when the list is indexed."""

        def query_devices(self):
            return self

        def __len__(self):
            return 1

        def __getitem__(self, index):
            raise RuntimeError("failed to set power state")

    with pytest.raises(SourceLost, match=r"cannot open it \(failed to set power state"):
        choose_device(list_devices(Listing()), "", tmp_path)
    with pytest.raises(SourceLost, match=r"recovery mode.*works: realsense:123"):
        recovering = SimpleNamespace(is_update_device=lambda: True)
        choose_device([recovering, SoftwareCamera().device], "", tmp_path)

    port = write_usb_port(tmp_path, 1, nodes=0)
    with pytest.raises(SourceLost, match="made no video device"):
        choose_device([], "", tmp_path)
    (port / "2-1:1.0/video4linux/video0").mkdir(parents=True)
    with pytest.raises(SourceLost, match="devices are missing here"):
        choose_device([], "", tmp_path)
    (port / "idProduct").write_text("0adb\n")
    with pytest.raises(SourceLost, match="recovery mode"):
        choose_device([], "", tmp_path)


def test_global_time_is_switched_off_on_every_sensor():
    camera, either = SoftwareCamera(), rs.option_range()
    either.min, either.max, either.step, either.default = 0, 1, 1, 1
    for sensor in camera.sensors.values():
        sensor.add_option(rs.option.global_time_enabled, either, True)
    with watching(camera):
        assert [x.get_option(rs.option.global_time_enabled) for x in camera.sensors.values()] == [
            0,
            0,
        ]


@pytest.mark.parametrize(
    ("usb", "color", "depth", "size", "fps", "note"),
    [
        ("3.2", USB3, USB3, (480, 848), 30, ""),
        (
            "3.2",
            [(1280, 800, 30), (640, 480, 30)],
            USB3,
            (480, 640),
            30,
            "does not offer 848 x 480",
        ),
        ("2.1", USB2_COLOR, USB2_DEPTH, (480, 640), 15, "on USB 2"),
    ],
)
def test_the_nearest_mode_that_works_is_chosen_and_explained(usb, color, depth, size, fps, note):
    with watching(SoftwareCamera(usb=usb, color=color, depth=depth), StreamSettings()) as source:
        (frame,) = take(source, 1)
    assert (frame.color.shape[:2], source.info.fps) == (size, fps)
    assert len(source.info.notes) == bool(note)
    assert note in "".join(source.info.notes)


def test_a_camera_without_colour():
    with pytest.raises(InputError, match="no colour sensor"), watching(SoftwareCamera(color=[])):
        pass


def test_a_colour_sensor_that_failed_is_not_called_the_wrong_model():
    camera = SoftwareCamera(color=[])
    camera.device.register_info(rs.camera_info.name, "Intel RealSense D435I")
    with pytest.raises(SourceLost, match=r"colour sensor .*D435I\) failed"), watching(camera):
        pass
