import contextlib
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.rosbag1 import Reader, Writer

from capture.errors import InputError
from capture.sources.bag_records import MAGIC, read_header
from capture.sources.bag_repair import repair_bag
from capture.sources.bag_writer import BagWriter
from capture.sources.file_checks import check_recording
from capture.sources.frames import Frame
from harness.recordings import (
    CALIBRATION,
    color_image,
    depth_image,
    frames_of,
    numbers,
    write_bag,
    write_video,
)

pytest.importorskip("pyrealsense2")


def write_long_bag(path, count=400):
    """Noise makes it span several chunks."""
    noise = np.random.default_rng(0)
    with BagWriter(path, CALIBRATION, 30) as writer:
        for n in range(count):
            color = color_image(n)
            color[1:] = noise.integers(0, 256, color[1:].shape)
            writer.write(Frame(n / 30, color, depth_image(n), CALIBRATION))
    return path


def recompress(source, target, compression=None, chunk_bytes=1 << 20):
    writer = Writer(target)
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(compression)
    with Reader(source) as reader, writer:
        made = {}
        for old, time_ns, data in reader.messages():
            if old.id not in made:
                made[old.id] = writer.add_connection(
                    old.topic, old.msgtype, msgdef=old.msgdef.data, md5sum=old.digest
                )
            writer.write(made[old.id], time_ns, data)
    return target


def repaired(path):
    before = path.read_bytes()
    recovery = repair_bag(path, target := path.with_name("repaired.bag"))
    frames = frames_of(target)
    assert (path.read_bytes(), recovery.color_images) == (before, len(frames))
    return frames, recovery


def test_a_cut_bag_keeps_its_start(tmp_path):
    path = write_long_bag(tmp_path / "crew.bag")
    whole = frames_of(path)
    os.truncate(path, int(path.stat().st_size * 0.7))
    frames, _ = repaired(path)
    assert len(frames) > 180
    for saved, original in zip(frames, whole, strict=False):
        assert saved.t == original.t
        np.testing.assert_array_equal(saved.color, original.color)


@pytest.mark.parametrize("compression", [None, Writer.CompressionFormat.BZ2])
def test_a_killed_recorder_leaves_no_index_and_no_length(tmp_path, compression):
    path = recompress(write_bag(tmp_path / "whole.bag"), tmp_path / "crew.bag", compression)
    with path.open("r+b") as file:
        file.seek(len(MAGIC))
        file.truncate(read_header(file).number(b"index_pos"))
        file.seek(len(MAGIC) + 4096)
        read_header(file)
        file.write(bytes(4))
    assert numbers(repaired(path)[0]) == [(n, n) for n in range(30)]


def test_damage_in_the_middle_costs_only_its_chunk(tmp_path):
    path = write_long_bag(tmp_path / "crew.bag")
    with path.open("r+b") as file:
        file.seek(int(path.stat().st_size * 0.4))
        file.write(bytes(5000))
    frames, recovery = repaired(path)
    assert (recovery.damaged_chunks, frames[-1].t) == (1, pytest.approx(399 / 30))
    assert 280 < len(frames) < 400


@pytest.mark.parametrize(
    ("name", "share", "least"), [("two_people", 0.5, 18), ("empty_office", 0.99, 1)]
)
def test_bags_of_the_sdk_itself(shared_data, tmp_path, name, share, least):
    content = (shared_data / "recordings" / f"{name}.bag").read_bytes()
    (path := tmp_path / "cut.bag").write_bytes(content[: int(len(content) * share)])
    frames, _ = repaired(path)
    assert len(frames) >= least
    assert frames[0].depth.any()


def test_the_command(tmp_path, workface):
    path = write_bag(tmp_path / "crew.bag")
    os.truncate(path, path.stat().st_size - 100)
    assert "crew.repaired.bag: 30 colour images over 1.0 s" in workface("repair", path).stdout
    result = workface("repair", path, "-o", path)
    assert (result.returncode, "exists already" in result.stderr) == (1, True)


def test_nothing_is_left_behind_when_nothing_can_be_saved(tmp_path):
    os.truncate(path := write_bag(tmp_path / "crew.bag"), 4200)
    with pytest.raises(InputError, match="Nothing playable"):
        repair_bag(path, tmp_path / "new.bag")
    with pytest.raises(InputError, match=r"only a \.bag"):
        repair_bag(write_video(tmp_path / "a.mp4"), tmp_path / "new.bag")
    assert not (tmp_path / "new.bag").exists()


def read_as_a_user_would(content):
    """Only `InputError` may come out, and whatever repair writes must pass our own check."""
    with tempfile.TemporaryDirectory() as folder:
        path, target = Path(folder, "damaged"), Path(folder, "new.bag")
        path.write_bytes(content)
        with contextlib.suppress(InputError):
            check_recording(path)
        with contextlib.suppress(InputError):
            repair_bag(path, target)
        assert not target.exists() or check_recording(target) == "bag"


def fuzzing_seeds(folder):
    bag = write_bag(folder / "lz4.bag", 2)
    paths = [bag, recompress(bag, folder / "plain.bag", chunk_bytes=4000)]
    paths += [write_video(folder / f"a.{suffix}", count=2) for suffix in ("mp4", "mkv", "avi")]
    return [path.read_bytes() for path in paths]


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    return fuzzing_seeds(tmp_path_factory.mktemp("seeds"))


@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
def test_our_readers_survive_damage(seeds, random):
    content = bytearray(random.choice([*seeds, *[seeds[1]] * 4]))
    for _ in range(random.randint(1, 8)):
        # Mostly at lengths and fields, where damage does most.
        near = content.find(b"=", random.randrange(len(content)))
        place = random.choice([random.randrange(64), max(0, near + random.randint(-12, 12))])
        content[place : place + 4] = random.choice(
            [bytes(4), b"\xff" * 4, random.randbytes(4), b""]
        )
    read_as_a_user_would(content[: random.choice([None, random.randrange(len(content))])])
