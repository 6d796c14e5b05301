import time

import cv2
import numpy as np
import pytest

from capture.errors import InputError
from capture.sources.bag_writer import ACCEL, COLOR, DEPTH, BagWriter
from capture.sources.frames import Calibration, Frame, Intrinsics
from harness.recordings import (
    CALIBRATION,
    DEPTH_LENS,
    LENS,
    MORNING,
    TO_COLOR,
    color_image,
    depth_image,
    frames_of,
    numbers,
    opened,
    stream_writer,
    write_bag,
    write_timed,
)

rs = pytest.importorskip("pyrealsense2")


def ticks(count, fps=30):
    return np.arange(count) / fps


def in_step(count):
    return [(n, n) for n in range(count)]


def test_a_written_bag_comes_back_whole(tmp_path):
    up = np.array([0.0, -0.8, -0.6])
    with opened(write_bag(tmp_path / "crew.bag", 60, up=up, simulated=True)) as source:
        frames = list(source)
    assert numbers(frames) == in_step(60)
    assert [frame.t for frame in frames] == pytest.approx(ticks(60), abs=2e-6)
    assert (source.info.started_at, source.info.simulated, source.dropped) == (MORNING, True, 0)
    color, depth = frames[0].calibration.color, frames[0].calibration.depth
    assert (color, depth.intrinsics, depth.unit_m) == (LENS, DEPTH_LENS, 0.00025)
    np.testing.assert_allclose(depth.to_color, TO_COLOR, atol=1e-6)
    np.testing.assert_allclose([frame.up for frame in frames], [up] * 60, atol=1e-6)


def test_a_bag_without_depth_or_a_wall_clock(tmp_path):
    flat = Calibration(LENS, None)
    with BagWriter(tmp_path / "flat.bag", flat, 30) as writer:
        for n in range(5):
            writer.write(Frame(n / 30, color_image(n), None, flat))
    with opened(tmp_path / "flat.bag") as source:
        assert numbers(source) == [(n, None) for n in range(5)]
    info = source.info
    assert (info.has_depth, info.started_at, info.simulated) == (False, None, False)


def test_the_writer_never_overwrites(tmp_path):
    path = write_bag(tmp_path / "crew.bag")
    with pytest.raises(InputError, match="exists already"):
        BagWriter(path, CALIBRATION, 30)
    assert len(frames_of(path)) == 30


@pytest.mark.parametrize("name", ["CREW.BAG", "crew.db3", "crew", "bay 1 [100%] größe?.bag"])
def test_any_name_plays(tmp_path, name):
    assert numbers(frames_of(write_bag(tmp_path / name, 3))) == in_step(3)


def test_a_db3_equals_its_bag(tmp_path):
    bag = write_bag(tmp_path / "crew.bag", up=np.array([0.0, -1.0, 0.0]))
    from capture.sources.sdk import new_context

    new_context().convert_bag_to_db3(str(bag), str(tmp_path / "crew.db3"))
    frames = frames_of((tmp_path / "crew.db3").rename(tmp_path / "CREW #1.DB3"))
    assert numbers(frames) == in_step(30)
    assert [frame.t for frame in frames] == pytest.approx(ticks(30), abs=1e-5)


def test_a_reader_that_pauses_longer_than_the_sdk_waits_loses_nothing(tmp_path):
    """At the end of a file the SDK gives its callbacks ten seconds."""
    with opened(write_bag(tmp_path / "crew.bag", 5)) as source:
        time.sleep(11)
        assert numbers(source) == in_step(5)


def test_closing_early_frees_the_sdk(tmp_path):
    path = write_bag(tmp_path / "crew.bag", 100)
    for _ in range(5):
        with opened(path) as source:
            frames = iter(source)
            assert next(frames).t == 0
        assert list(frames) == []


@pytest.mark.parametrize(("color_fps", "depth_fps"), [(30, 6), (6, 90), (15, 30), (60, 15)])
def test_unequal_rates_pair_by_time_on_every_run(tmp_path, color_fps, depth_fps):
    color, depth = ticks(2 * color_fps, color_fps), ticks(2 * depth_fps, depth_fps) + 0.004
    path = write_timed(tmp_path / "a.bag", color, depth, color_fps=color_fps, depth_fps=depth_fps)
    nearest = [(n, np.abs(depth - t).argmin()) for n, t in enumerate(color)]
    for _ in range(3):
        assert numbers(frames_of(path)) == nearest


def test_depth_that_pauses_is_missing_not_repeated(tmp_path):
    depth = np.delete(ticks(200), slice(20, 150))
    frames = frames_of(write_timed(tmp_path / "a.bag", ticks(250), depth))
    paired = [number for _, number in numbers(frames)]
    assert paired[:20] + paired[150:200] == list(range(70))
    assert set(paired[23:147] + paired[203:]) == {None}


@pytest.mark.parametrize("arrival", [True, False])
def test_colour_that_pauses_leaves_a_hole_in_time(tmp_path, arrival):
    color = np.delete(ticks(200), slice(20, 150))
    frames = frames_of(write_timed(tmp_path / "a.bag", color, ticks(250), arrival=arrival))
    assert [frame.t for frame in frames] == pytest.approx(color, abs=1e-5)
    assert [number for _, number in numbers(frames)] == [*range(20), *range(150, 200)]


CLOCKS = {
    "wraps": lambda stream, t: (t + 4294) % (2**32 / 1e6),
    "jumps ahead": lambda stream, t: t + 4295 * (t > 1),
    "steps back": lambda stream, t: 100 + t - 5 * (t > 1),
}


@pytest.mark.parametrize("arrival", [True, False])
@pytest.mark.parametrize("fault", CLOCKS)
def test_time_runs_on_when_the_clock(tmp_path, fault, arrival):
    frames = frames_of(
        write_timed(tmp_path / "a.bag", ticks(90), ticks(90), CLOCKS[fault], arrival)
    )
    assert numbers(frames) == in_step(90)
    assert [frame.t for frame in frames] == pytest.approx(ticks(90), abs=2e-3)


def test_sensors_that_share_no_clock_pair_by_arrival(tmp_path):
    def clock(stream, t):
        return t + (MORNING if stream == COLOR else 360)

    frames = frames_of(write_timed(tmp_path / "a.bag", ticks(40), ticks(40), clock))
    assert numbers(frames) == in_step(40)


def picture():
    """Smooth, so that formats which halve the colour resolution stay close."""
    y, x = np.mgrid[: LENS.height, : LENS.width]
    return np.dstack([200 - x, 40 + 2 * y, 30 + x + y]).astype(np.uint8)


def encodings():
    rgb = picture()
    height, width = rgb.shape[:2]
    planar = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    y, (u, v) = planar[:height], planar[height:].reshape(2, height // 2, width // 2)
    chroma = np.dstack([u, v]).reshape(height // 2, width)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    squares = [u, y[::2, ::2], y[::2, 1::2], v, y[1::2, ::2], y[1::2, 1::2]]
    in_color = {
        "rgb8": rgb,
        "bgr8": rgb[..., ::-1],
        "rgba8": cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA),
        "bgra8": cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA),
        "YUYV": cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_YUYV),
        "yuv422": cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_UYVY),
        "NV12": np.vstack([y, chroma]),
        "M420": np.stack([y[::2], y[1::2], chroma], axis=1),
        "Y411": np.dstack(squares),
        "MJPEG": cv2.imencode(".jpg", rgb[..., ::-1])[1],
    }
    in_grey = {"8UC1": grey, "Y16": grey.astype(np.uint16) << 8, "mono8": grey}
    in_grey["RAW16"] = grey.astype(np.uint16)
    return {name: (data, rgb) for name, data in in_color.items()} | {
        name: (data, np.dstack([grey] * 3)) for name, data in in_grey.items()
    }


@pytest.mark.parametrize("encoding", encodings())
def test_every_colour_format_becomes_rgb(tmp_path, encoding):
    data, expected = encodings()[encoding]
    with stream_writer(tmp_path / "a.bag", color=encoding, depth_fps=0) as writer:
        writer.write_image(COLOR, data, 0, 0, {})
    (frame,) = frames_of(tmp_path / "a.bag")
    assert frame.color.flags.c_contiguous
    np.testing.assert_allclose(frame.color.astype(int), expected, atol=7)


def test_infrared_and_gyroscope_are_ignored_and_a_fast_imu_is_smoothed(tmp_path):
    infrared, gyro = DEPTH.replace("Depth_0", "Infrared_1"), ACCEL.replace("Accel", "Gyro")
    with stream_writer(tmp_path / "a.bag") as writer:
        writer.add_video(infrared, "8UC1", 30, DEPTH_LENS, np.eye(4))
        writer.add_sensor(ACCEL, "Motion Module", "Frames Queue Size", 16)
        for stream in (ACCEL, gyro):
            writer.add_motion(stream, 240, np.eye(4))
        for step in range(480):
            when, n = (step / 240, step / 240, {}), step // 8
            writer.write_motion(ACCEL, np.array([np.sin(step), -9.8, 0]), *when)
            writer.write_motion(gyro, np.array([5.0, 5.0, 5.0]), *when)
            if step % 8 == 0:
                writer.write_image(infrared, depth_image(255).astype(np.uint8), *when)
                writer.write_image(DEPTH, depth_image(n), *when)
                writer.write_image(COLOR, color_image(n), *when)
    first, second = frames_of(tmp_path / "a.bag"), frames_of(tmp_path / "a.bag")
    assert numbers(first) == in_step(60)
    np.testing.assert_allclose([frame.up for frame in first], [(0, -1, 0)] * 60, atol=0.005)
    np.testing.assert_array_equal([f.up for f in first], [f.up for f in second])


@pytest.mark.parametrize(
    "model", ["Brown Conrady", "Inverse Brown Conrady", "Modified Brown Conrady"]
)
def test_lens_distortion_is_undone(tmp_path, model):
    lens, coefficients = Intrinsics(424, 240, 210, 210, 215, 118), (-0.15, 0.06, 0.002, -0.001, 0)
    ray = np.array([0.8, -0.45, 1.0])
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]], float)
    seen = cv2.projectPoints(ray, np.zeros(3), np.zeros(3), matrix, coefficients)[0].ravel()
    ideal = (matrix @ ray)[:2]
    assert np.linalg.norm(seen - ideal) > 10
    y, x = np.mgrid[: lens.height, : lens.width]
    spot = 255 * np.exp(-((x - seen[0]) ** 2 + (y - seen[1]) ** 2) / 8)
    with stream_writer(tmp_path / "a.bag", lens=lens, distortion=(model, coefficients)) as writer:
        writer.write_image(COLOR, np.dstack([spot] * 3).astype(np.uint8), 0, 0, {})
        edge = np.where(np.arange(DEPTH_LENS.width) < 28, depth_image(1000), 4000)
        writer.write_image(DEPTH, edge, 0, 0, {})
    (frame,) = frames_of(tmp_path / "a.bag")
    found = [np.average(axis, weights=frame.color[..., 0]) for axis in (x, y)]
    assert found == pytest.approx(ideal, abs=0.3)
    assert set(np.unique(frame.depth)) == {1000, 4000}


def test_the_sample_recordings(shared_data):
    folder = shared_data / "recordings"
    people = frames_of(folder / "two_people.bag")
    assert [frame.t for frame in people] == pytest.approx(ticks(40, 6), abs=1e-3)
    assert all(frame.depth is not None for frame in people)
    (bag,), (db3,) = (frames_of(folder / f"empty_office.{suffix}") for suffix in ("bag", "db3"))
    np.testing.assert_array_equal(bag.color, db3.color)
    np.testing.assert_array_equal(bag.depth, db3.depth)
    assert bag.calibration.depth.to_color[0, 3] == pytest.approx(0.0143, abs=1e-4)
    with opened(folder / "six_visitors.mp4") as video:
        assert [frame.t for frame in video] == pytest.approx(ticks(1394, 10))


def test_depth_that_freezes_under_fresh_timestamps_is_left_out(tmp_path):
    with BagWriter(tmp_path / "a.bag", CALIBRATION, 10) as writer:
        for n in range(50):
            depth = depth_image(10 if 10 <= n < 40 else n)
            writer.write(Frame(n / 10, color_image(n), depth, CALIBRATION))
    with opened(tmp_path / "a.bag") as source:
        missing = [n for n, frame in enumerate(source) if frame.depth is None]
        assert missing == list(range(15, 40)) and "Depth froze" in source.info.notes[0]
