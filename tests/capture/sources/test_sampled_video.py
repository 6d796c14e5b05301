import struct
from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from capture.runtime.read_ahead import read_ahead
from capture.settings import CameraSettings
from capture.sources import open_source
from capture.sources.beat import Beat
from harness.recordings import frames_of, opened, write_with_b_frames

FPS = 30


def sampled(path, rate_hz, from_s=0.0):
    """Each frame's number by its time, which its picture must bear out."""
    with closing(open_source(CameraSettings(source=str(path)), from_s, rate_hz)) as source:
        frames = list(source)
        assert not source.info.notes
    numbers = [round(frame.t * FPS) for frame in frames]
    whole = frames_of(path)
    assert all((f.color == whole[n].color).all() for f, n in zip(frames, numbers, strict=True))
    return numbers


@pytest.fixture(params=["a.mp4", "a.mkv"])
def video(request, tmp_path):
    images = [np.full((48, 64, 3), 20 + 2 * n, np.uint8) for n in range(3 * FPS + 1)]
    return write_with_b_frames(tmp_path / request.param, images, FPS)


def test_frames_on_which_none_depends_are_left_out(video):
    numbers = sampled(video, 7.5)
    assert len(numbers) == 23 and not any(number % 3 for number in numbers)


@pytest.mark.parametrize("rate_hz", [10, 15, 30])
@pytest.mark.parametrize("from_s", [0, 1.6])
def test_they_are_read_after_all_where_the_rate_needs_them(video, rate_hz, from_s):
    numbers = sampled(video, rate_hz, from_s)
    assert numbers == list(range(round(from_s * FPS), 3 * FPS + 1, FPS // rate_hz))


@pytest.mark.parametrize("video", ["a.mp4"], indirect=True)
@pytest.mark.parametrize("rate_hz", [7.5, 30])
@pytest.mark.parametrize("hidden", [1, 2, 3])
def test_a_copy_that_was_trimmed_to_any_frame_keeps_its_times(video, hidden, rate_hz):
    content = bytearray(video.read_bytes())
    (ticks,) = struct.unpack_from(">I", content, content.rindex(b"stts") + 16)
    (start,) = struct.unpack_from(">I", content, at := content.rindex(b"elst") + 16)
    struct.pack_into(">I", content, at, start + hidden * ticks)
    video.write_bytes(content)
    assert len(frames_of(video)) == 3 * FPS + 1 - hidden
    assert sampled(video, rate_hz)[0] == 0


def test_a_seek_that_lands_on_the_first_frame_shifts_no_time(video):
    assert sampled(video, FPS, from_s=1.01) == list(range(FPS + 1, 3 * FPS + 1))


def test_damaged_frames_look_the_same_on_any_number_of_cores(shared_data, tmp_path, monkeypatch):
    content = bytearray((shared_data / "footage" / "carry_two_in_file.mp4").read_bytes())
    for at in range(len(content) // 10, len(content) // 3, 9000):
        content[at : at + 40] = range(40)
    (path := tmp_path / "a.mp4").write_bytes(content)

    def pictures(cores):
        monkeypatch.setenv("OPENCV_FFMPEG_THREADS", str(cores))  # in place of its count of them
        with opened(path) as source:
            return [hash(frame.color.tobytes()) for frame in islice(source, 50)]

    assert pictures(1) == pictures(8)


@pytest.mark.parametrize("seed", range(10))
def test_a_second_beat_takes_all_that_the_first_took(seed):
    times = np.cumsum(np.random.default_rng(seed).exponential(0.02 * (1 + seed), 500))
    taken = list(filter(Beat(10).take, times))
    assert all(map(Beat(10).take, taken)) and len(taken) <= 10 * times[-1] + 2


def test_reading_ahead_keeps_the_frames_before_a_fault():
    def frames():
        yield from range(1, 30)
        raise OSError("damaged")

    read = []
    with pytest.raises(OSError, match="damaged"):
        read.extend(read_ahead(frames(), "reader"))
    assert read == list(range(1, 30))
