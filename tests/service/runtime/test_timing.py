import struct
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import cv2
import numpy as np
import pytest

from capture.errors import InputError
from capture.sources import source_name
from harness.recordings import MORNING, frames_of, opened, stamp_video, write_bag, write_video
from service.domain.site import Site
from service.runtime.batch import plan_jobs

BERLIN = Site(time_zone=ZoneInfo("Europe/Berlin"))


def clip(folder, name, seconds, stamp_s=None):
    path = write_video(folder / f"{name}.mp4", count=2 * seconds, fps=2)
    return path if stamp_s is None else stamp_video(path, MORNING + stamp_s)


def planned(folder, site=BERLIN, **options):
    """Each source's start, counted from `MORNING`, and its files' offsets."""
    return {
        source_name(job.camera): (
            job.camera.start and job.camera.start.timestamp() - MORNING,
            [part.offset_s for part in job.files],
        )
        for job in plan_jobs([str(folder)], site, **options)
    }


def test_files_that_follow_one_another_play_as_one_dated_camera(tmp_path):
    for name, seconds, stamp_s in [("c", 6, 0), ("b", 5, 7), ("a", 3, 15), ("later", 4, 600)]:
        clip(tmp_path, name, seconds, stamp_s)
    assert planned(tmp_path) == {"c": (0, [0, 6, 15]), "later": (600, [0])}
    job = plan_jobs([str(tmp_path)], BERLIN)[0]
    source = job.open_source()
    assert (source.info.started_at, source.info.duration_s) == (MORNING, 18)
    assert [frame.t for frame in source] == [*np.arange(0, 11, 0.5), *np.arange(15, 18, 0.5)]
    assert len(planned(tmp_path, join=False)) == 4


def test_two_cameras_that_change_files_together_stay_two(tmp_path):
    for name, stamp_s in [("cam1_00", 0), ("cam2_00", 0), ("cam2_05", 5), ("cam1_05", 5)]:
        clip(tmp_path, name, 5, stamp_s)
    jobs = plan_jobs([str(tmp_path)], BERLIN)
    assert [{part.path[-11:-7] for part in job.parts} for job in jobs] == [{"cam1"}, {"cam2"}]


@pytest.mark.parametrize(
    ("clips", "offsets"),
    [
        ([("a", 20, 20), ("b", 20, 40), ("c", 6, 46)], [0, 20, 40]),
        ([("VID_20270104_090000", 20, 21)], [0]),
        ([("GH010042", 8, 0), ("GH020042", 4, 0)], [0, 8]),
    ],
    ids=["stamped at their ends", "named for its start", "chapters"],
)
def test_a_stamp_that_is_not_the_files_start(tmp_path, clips, offsets):
    for each in clips:
        clip(tmp_path, *each)
    assert planned(tmp_path) == {clips[0][0]: (pytest.approx(0, abs=1), offsets)}


def box(name, *parts):
    return struct.pack(">I", 8 + sum(map(len, parts))) + name + b"".join(parts)


def with_tag(path, key, value, kind=1):
    """Adds QuickTime metadata to the `moov` box, which OpenCV writes last. Kind 1 is text."""
    content = path.read_bytes()
    tags = box(
        b"meta",
        box(b"hdlr", bytes(8), b"mdta", bytes(13)),
        box(b"keys", struct.pack(">II", 0, 1), box(b"mdta", key)),
        box(b"ilst", box(b"\0\0\0\1", box(b"data", struct.pack(">II", kind, 0), value))),
    )
    at = content.rindex(b"moov")
    path.write_bytes(content[: at - 4] + box(b"moov", content[at + 4 :], tags))
    return path


def android_rate(fps):
    return b"com.android.capture.fps", struct.pack(">f", fps), 23


def with_timecode(path, seconds):
    """Adds a timecode track that starts at that second of the day."""
    content = path.read_bytes()
    at = content.rindex(b"moov") - 4
    entry = box(b"tmcd", struct.pack(">6xHIIIIBx", 1, 0, 0, 30, 1, 30))
    tables = box(
        b"stbl",
        box(b"stsd", struct.pack(">II", 0, 1), entry),
        box(b"stts", struct.pack(">4I", 0, 1, 1, 30)),
        box(b"stsc", struct.pack(">5I", 0, 1, 1, 1, 1)),
        box(b"stsz", struct.pack(">3I", 0, 4, 1)),
        box(b"stco", struct.pack(">3I", 0, 1, at + 8)),
    )
    media = box(
        b"mdia",
        box(b"mdhd", struct.pack(">12xII4x", 30, 30)),
        box(b"hdlr", bytes(8), b"tmcd", bytes(13)),
        box(b"minf", tables),
    )
    track = box(b"trak", box(b"tkhd", struct.pack(">12xI68x", 2)), media)
    sample = box(b"mdat", struct.pack(">I", 30 * seconds))
    path.write_bytes(content[:at] + sample + box(b"moov", content[at + 8 :], track))


@pytest.mark.parametrize("stamp_s", [3600, 0], ids=["local time", "UTC"])
def test_a_gopro_is_dated_whichever_clock_it_stamps(tmp_path, stamp_s):
    nine_by_the_timecode = 9 * 3600 - 32
    with_timecode(clip(tmp_path, "GH010042", 100, stamp_s), nine_by_the_timecode)
    with_timecode(clip(tmp_path, "GH020042", 4, stamp_s), nine_by_the_timecode + 500)
    assert planned(tmp_path) == {"GH010042": (0, [0, 100])}


@pytest.mark.parametrize(("filmed_fps", "seconds"), [(60, 2), (120, 0.5), (2, 30)])
def test_a_phone_that_drops_its_rate_in_dim_light_is_no_slow_motion(tmp_path, filmed_fps, seconds):
    path = write_video(tmp_path / "a.mp4", count=60, fps=30)
    with opened(with_tag(path, *android_rate(filmed_fps))) as source:
        assert source.info.duration_s == pytest.approx(seconds)


@pytest.mark.parametrize(
    "tag",
    [
        (b"com.android.version", b"14"),
        android_rate(2),
        (b"com.apple.quicktime.creationdate", b"2027-01-04T09:00:00+0100"),
    ],
)
def test_phones_are_dated_by_the_start_of_filming(tmp_path, tag):
    with opened(with_tag(clip(tmp_path, "a", 10, 10), *tag)) as source:
        assert source.info.started_at == MORNING


def test_start_dates_what_has_no_date_or_else_moves_every_date(tmp_path):
    nine = datetime(2027, 1, 4, 9)
    paths = clip(tmp_path, "part10", 3), clip(tmp_path, "part9", 4)
    assert planned(tmp_path) == {"part9": (None, [0]), "part10": (None, [0])}
    assert planned(tmp_path, start=nine) == {"part9": (0, [0, 4])}
    stamp_video(paths[0], MORNING + 900)
    assert planned(tmp_path, start=nine) == {"part9": (0, [0]), "part10": (900, [0])}
    stamp_video(paths[1], MORNING + 300)
    assert planned(tmp_path, start=nine) == {"part9": (0, [0]), "part10": (600, [0])}
    with pytest.raises(InputError, match="--start dates a recording"):
        plan_jobs(["webcam"], BERLIN, start=datetime.now(UTC))


def test_a_series_of_bags_is_one_camera(tmp_path):
    pytest.importorskip("pyrealsense2")
    write_bag(tmp_path / "a.bag", 30), write_bag(tmp_path / "b.bag", 30, started_at=MORNING + 1)
    (tmp_path / "bad.bag").write_text("x")
    assert planned(tmp_path) == {"a": (0, [0, pytest.approx(1, abs=0.01)]), "bad": (None, [0])}
    assert len(list(plan_jobs([str(tmp_path)], BERLIN)[0].open_source())) == 60


def test_a_folders_videos_are_all_read_and_the_rest_is_named(tmp_path, capsys):
    for name, codec in [("a.ts", "mpg2"), ("b.mpg", "mpg2"), ("c.3gp", "mp4v"), ("d.mp4", "mp4v")]:
        write_video(tmp_path / name, codec, 50, 25)
    (tmp_path / "d.LRV").write_bytes((tmp_path / "d.mp4").read_bytes())
    (tmp_path / "d.mp4").rename(tmp_path / "d.video")
    (tmp_path / "notes.txt").write_text("Monday"), (tmp_path / "more").mkdir()
    assert list(planned(tmp_path)) == list("abcd")
    assert capsys.readouterr().err.endswith(": d.LRV, more/, notes.txt.\n")
    for name in ("a.ts", "b.mpg"):
        assert [x.t for x in frames_of(tmp_path / name)] == pytest.approx(np.arange(50) / 25)


def bare_h264(path, frames, ticks_a_second):
    """A stream of one uncompressed macroblock a frame, which needs no encoder."""

    def number(n):
        return f"{n + 1:b}".zfill(2 * (n + 1).bit_length() - 1)

    def packed(bits):
        bits += "0" * (-len(bits) % 8)
        return int(bits, 2).to_bytes(len(bits) // 8)

    def unit(kind, body):
        return b"\0\0\0\1" + bytes([0x60 | kind]) + body.replace(b"\0\0\0", b"\0\0\3\0")

    timing = f"1 0000 1 {257:032b} {257 * ticks_a_second:032b} 0 0000" if ticks_a_second else "0"
    sequence = f"{66:08b}{0:08b}{10:08b} 1 1 {number(2)} 1 0 1 1 1 1 0 {timing} 1".replace(" ", "")
    stream = unit(7, packed(sequence)) + unit(8, packed("11001110001110001"))
    for n in range(frames):
        header = f"1{number(7)}1" + "0000" + number(n % 2) + "00" + "1" + number(25)
        stream += unit(5, packed(header) + bytes([30 + n]) * 384 + b"\x80")
    path.write_bytes(stream)
    return path


def test_a_bare_stream_plays_at_its_own_rate_or_asks_for_one(tmp_path):
    frames = frames_of(bare_h264(tmp_path / "own.h264", 20, ticks_a_second=20))
    assert [frame.t for frame in frames] == pytest.approx(np.arange(20) / 10)
    images = (cv2.imencode(".jpg", np.full((32, 32, 3), n, np.uint8))[1] for n in range(20))
    (tmp_path / "bare.mjpeg").write_bytes(b"".join(image.tobytes() for image in images))
    for path in tmp_path / "bare.mjpeg", bare_h264(tmp_path / "none.h264", 20, 0):
        with pytest.raises(InputError, match=r"holds no frame rate.*--fps"):
            frames_of(path)
    jobs = plan_jobs([str(tmp_path)], BERLIN, fps=4, join=False)
    assert [job.open_source().info.duration_s for job in jobs] == [5, 5, 2]


def test_fps_gives_a_time_lapse_its_true_times(tmp_path):
    (job,) = plan_jobs([str(write_video(tmp_path / "a.mp4", fps=30))], BERLIN, fps=5)
    assert [frame.t for frame in job.open_source()] == pytest.approx(np.arange(40) / 5)


def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path):
    content = bytearray(write_video(tmp_path / "a.mkv").read_bytes())
    # The segment's Duration, in milliseconds, is that of its longest track.
    struct.pack_into(">d", content, content.index(b"\x44\x89\x88") + 3, 30_000)
    (tmp_path / "a.mkv").write_bytes(content)
    assert len(frames_of(tmp_path / "a.mkv")) == 40


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_starting_part_way_gives_the_frames_of_a_full_pass(tmp_path, name):
    whole = frames_of(path := write_video(tmp_path / name, count=70))
    for from_s in (0.5, 1.05, 4.33):
        rest, expected = frames_of(path, from_s), [x for x in whole if x.t >= from_s]
        assert [x.t for x in rest] == [x.t for x in expected]
        assert np.array_equal(rest[0].color, expected[0].color)
