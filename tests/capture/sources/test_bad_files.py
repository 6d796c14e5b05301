import os
import re
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from rosbags.rosbag1 import Writer

from capture.errors import InputError
from capture.sources import media_info
from capture.sources.bag_writer import COLOR, BagWriter
from capture.sources.frames import Frame, Intrinsics
from capture.sources.video_header import read_video_header
from harness.recordings import (
    CALIBRATION,
    color_image,
    frames_of,
    opened,
    stream_writer,
    write_bag,
    write_timed,
    write_video,
)

pytest.importorskip("pyrealsense2")


@pytest.fixture
def refused(capfd):
    """One line that names the file, and nothing from the native libraries."""

    def check(path, cause):
        capfd.readouterr()
        with pytest.raises(InputError, match=cause) as refusal:
            frames_of(path)
        assert path.name in str(refusal.value)
        assert "\n" not in str(refusal.value)
        assert tuple(capfd.readouterr()) == ("", "")

    return check


def cut(path, share):
    os.truncate(path, int(path.stat().st_size * share))
    return path


def db3_of(bag):
    from capture.sources.sdk import new_context

    new_context().convert_bag_to_db3(str(bag), str(bag.with_suffix(".db3")))
    return bag.with_suffix(".db3")


@pytest.mark.parametrize("suffix", [".bag", ".db3", ".mp4"])
def test_missing_empty_and_foreign_files(tmp_path, refused, suffix):
    path = tmp_path / f"crew{suffix}"
    refused(path, "does not exist")
    path.touch()
    refused(path, "is empty")
    path.write_text("name,hours\n" * 500)
    refused(path, "is not a (RealSense recording|video)")


def test_things_that_ffmpeg_would_play(tmp_path, refused):
    (tmp_path / "notes.txt").write_text("Hang the boards, then tape them.\n" * 2000)
    cv2.imwrite(str(tmp_path / "photo.jpg"), color_image(9))
    os.mkfifo(tmp_path / "pipe")
    refused(tmp_path / "notes.txt", "not a video")
    refused(tmp_path / "photo.jpg", "not a video")
    refused(tmp_path / "pipe", "not a file")
    refused(tmp_path, "not a file")


@pytest.mark.parametrize("share", [0.0002, 0.1, 0.5, 0.999])
def test_a_cut_bag_points_to_repair(tmp_path, refused, share):
    refused(cut(write_bag(tmp_path / "crew.bag"), share), "cut short.*workface repair")


@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_a_cut_db3(tmp_path, refused, share):
    refused(cut(db3_of(write_bag(tmp_path / "crew.bag")), share), "cut short")


@pytest.mark.parametrize("share", [0.3, 0.97])
@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.avi", "a.mkv"])
def test_a_cut_video(tmp_path, refused, name, share):
    path = write_video(tmp_path / name)
    assert len(frames_of(path)) == 40
    refused(cut(path, share), "cut short")


def test_a_video_whose_second_half_was_never_written(tmp_path, refused):
    """As a download into a file of the full size leaves it."""
    path = write_video(tmp_path / "a.avi", count=100)
    size = path.stat().st_size
    os.truncate(cut(path, 0.5), size)
    refused(path, "only [45] of its 10 seconds")


def test_a_little_that_is_missing_from_a_videos_end_is_measured(tmp_path):
    content = bytearray(write_video(path := tmp_path / "a.mp4", count=100).read_bytes())
    end = content.rindex(b"moov") - 4
    content[end * 4 // 5 : end] = bytes(end - end * 4 // 5)
    path.write_bytes(content)
    with opened(path) as source:
        played_s = list(source)[-1].t + 0.1
        assert played_s < 9 and source.info.colorless_tail_s == pytest.approx(10 - played_s)


def test_a_hole_in_a_video_is_told_and_never_shifts_time_unnoticed(tmp_path, refused):
    avi, mp4 = (write_video(tmp_path / name, count=100) for name in ("a.avi", "a.mp4"))
    for path in avi, mp4:
        with path.open("r+b") as file:
            file.write(bytes(file.seek(path.stat().st_size // 2) // 4))
    refused(avi, "only 9 of its 10 seconds")
    with opened(mp4) as source:
        assert not source.info.notes and list(source)[-1].t == pytest.approx(9.9)
        assert "damaged frames" in source.info.notes[0]


def test_damage_in_the_middle_is_not_taken_for_the_end(tmp_path, workface):
    noise = np.random.default_rng(0)
    with BagWriter(path := tmp_path / "crew.bag", CALIBRATION, 30) as writer:
        for n in range(400):
            # Strong noise would pass for a cut in every frame, and keep the detector busy.
            color = noise.integers(120, 129, color_image(0).shape, np.uint8)
            writer.write(Frame(n / 30, color, None, CALIBRATION))
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(100))
    result = workface("extract", path, "-o", tmp_path)
    (message,) = (line for line in result.stderr.splitlines() if not line.startswith("crew: "))
    assert re.search(r"only \d+ of its 400 colour images.*workface repair \S+$", message)
    assert result.returncode == 1


def test_recordings_of_something_else(tmp_path, refused):
    with Writer(tmp_path / "robot.bag"):
        pass
    with closing(sqlite3.connect(tmp_path / "stock.db3")) as database:
        database.execute("CREATE TABLE boards (count)")
    refused(tmp_path / "robot.bag", "not a RealSense recording")
    refused(tmp_path / "stock.db3", "not a RealSense recording")


def test_a_recording_without_colour_says_so(tmp_path, refused):
    depth_only = write_timed(tmp_path / "depth.bag", [], [0, 0.1], color_fps=0)
    refused(depth_only, r"no colour stream.*Depth \(z16\)")
    refused(write_timed(tmp_path / "late.bag", [], [0, 0.1]), "no colour images")
    refused(write_bag(tmp_path / "nothing.bag", 0), "no colour images")


def test_a_recording_that_lies_about_its_images(tmp_path, refused):
    with stream_writer(tmp_path / "short.bag") as writer:
        writer.write_image(COLOR, color_image(1)[:10], 0, 0, {})
    with stream_writer(tmp_path / "blind.bag", lens=Intrinsics(64, 48, 0, 0, 0, 0)) as writer:
        writer.write_image(COLOR, color_image(1), 0, 0, {})
    refused(tmp_path / "short.bag", "damaged image")
    refused(tmp_path / "blind.bag", "no focal length")


def test_a_header_that_takes_too_long_is_given_up(tmp_path, monkeypatch):
    """Nobody writes to the pipe, so reading it hangs as MediaInfo can on a damaged header."""
    os.mkfifo(tmp_path / "stuck.mp4")
    with monkeypatch.context() as patch:
        patch.setattr(media_info, "PATIENCE_S", 0.1)
        assert not read_video_header(tmp_path / "stuck.mp4").is_video
    assert read_video_header(write_video(tmp_path / "a.mp4")).duration_s == 4
