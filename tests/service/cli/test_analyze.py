"""`analyze` and `extract`, from a simulated .bag, from track files and from real recordings."""

import csv
import json
import os
import resource
import shutil
from functools import partial

import cv2
import numpy as np
import pytest

from capture.skeleton.joints import HEAD, LEFT_HIP, LEFT_WRIST, RIGHT_HIP, SEEN_CONFIDENCE
from capture.skeleton.tracks import read_track
from harness.recordings import frames_of, write_with_b_frames
from harness.serving import serve, write_crew_track


def rows(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def timeline(segments):
    return sorted((each["start_s"], each["end_s"], each["activity"]) for each in segments)


@pytest.fixture(scope="module")
def bag(workface, tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "crew.bag"
    result = workface("simulate", "-o", path, "--workers", 2, "--seconds", 5, "--fps", 10)
    assert result.returncode == 0, result.stderr
    return path


@pytest.fixture(scope="module")
def analyzed(workface, bag):
    return rows(
        workface("analyze", bag, "--format", "jsonl", "--annotate", bag.with_suffix(".webm"))
    )


def test_the_stream_rest_and_analyze_agree(bag, analyzed):
    assert {segment["worker"] for segment in analyzed} == {1, 2}
    with serve(bag, "--speed", 0) as server:
        server.wait_finished()
        streamed = [event["segment"] for event in server.stored_events() if "segment" in event]
        assert streamed == server.segments() == analyzed


def test_the_annotated_video_has_every_frame(bag, analyzed):
    video = cv2.VideoCapture(str(bag.with_suffix(".webm")))
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (50, 10)


def test_annotate_never_writes_over_a_video(workface, tmp_path):
    (original := tmp_path / "monday.mp4").write_text("footage")
    result = workface("analyze", "--annotate", original, tmp_path / "tuesday.mp4")
    assert "would write over it" in result.stderr and original.read_text() == "footage"


def test_goals_cannot_be_asked_for_where_there_are_none(workface, tmp_path):
    result = workface("analyze", write_crew_track(tmp_path / "a.npz", 2), "--events", "deviation")
    assert result.returncode == 1 and "nor the model has goals" in result.stderr


def test_extracted_tracks_give_the_segments_of_their_recording(workface, bag, analyzed, tmp_path):
    other = write_crew_track(tmp_path / "crew_worker1.npz")
    before = other.read_bytes()
    written = workface("extract", bag, "-o", tmp_path).stdout.split()
    assert written == [str(tmp_path / f"crew_worker{name}.npz") for name in ("1_2", "2")]
    assert other.read_bytes() == before
    assert timeline(rows(workface("analyze", *written, "--format", "jsonl"))) == timeline(analyzed)


def test_a_bad_input_is_named_and_the_others_are_kept(workface, tmp_path):
    write_crew_track(tmp_path / "=good.npz")
    (tmp_path / "empty.npz").touch()
    result = workface("analyze", tmp_path, "-o", tmp_path / "out.csv")
    assert result.returncode == 1
    assert "empty.npz" in result.stderr
    assert len(result.stderr.splitlines()) == 1
    with open(tmp_path / "out.csv", newline="") as file:
        segments = list(csv.DictReader(file))
    assert {segment["source"] for segment in segments} == {"'=good"}
    assert {"walk", "overhead_work"} <= {segment["activity"] for segment in segments}


def test_inputs_with_one_stem_stay_apart(workface, tmp_path):
    (tmp_path / "tuesday").mkdir()
    first = write_crew_track(tmp_path / "bay.npz", 8)
    second = shutil.copy(first, tmp_path / "tuesday")
    lines = workface("analyze", first, second).stdout.splitlines()
    assert {line.split("  ")[0] for line in lines} == {"source", "bay", "bay (2)"}


def test_an_input_is_never_overwritten(workface, tmp_path):
    path = write_crew_track(tmp_path / "visit.npz")
    result = workface("analyze", path, "-o", path)
    assert (result.returncode, "also an input" in result.stderr) == (1, True)
    assert len(read_track(path)) > 0


@pytest.mark.parametrize("suffix", [".bag", ".db3", ".mp4", ".npz"])
def test_unreadable_files_get_one_line_each(workface, bag, tmp_path, suffix):
    contents = {"empty": b"", "text": b"minutes of the site meeting\n" * 99}
    contents["cut"] = bag.read_bytes()[:300_000]
    for name, content in contents.items():
        (tmp_path / f"{name}{suffix}").write_bytes(content)
    names = [f"{name}{suffix}" for name in (*contents, "missing")]
    result = workface("analyze", *(tmp_path / name for name in names))
    assert (result.returncode, result.stdout) == (1, "")
    for name, line in zip(names, result.stderr.splitlines(), strict=True):
        assert name in line


def test_two_real_people_are_at_their_distances(workface, shared_data, tmp_path):
    result = workface("extract", shared_data / "recordings" / "two_people.bag", "-o", tmp_path)
    hips = [read_track(path).joints[:, [LEFT_HIP, RIGHT_HIP]] for path in result.stdout.split()]
    assert sorted(np.median(each[..., 2]) for each in hips) == pytest.approx([2.2, 2.4], abs=0.15)


def test_a_real_empty_office_gives_nobody(workface, shared_data):
    files = sorted((shared_data / "recordings").glob("empty_office.*"))
    assert len(files) == 2
    assert rows(workface("analyze", *files, "--format", "jsonl")) == []


def test_six_real_visitors_walk_in_stay_and_walk_out(workface, shared_data, tmp_path):
    workface("extract", shared_data / "recordings" / "six_visitors.mp4", "-o", tmp_path)
    tracks = [read_track(path) for path in sorted(tmp_path.glob("*.npz"))]
    stated = [(6, 20), (23, 44), (50, 70), (74, 86), (92, 120), (124, 136)]
    assert np.array([track.t[[0, -1]] for track in tracks]) == pytest.approx(
        np.array(stated), abs=1.5
    )
    for track in tracks:
        assert np.median(track.confidence[:, LEFT_WRIST]) < SEEN_CONFIDENCE
        assert np.nanmedian(track.joints[:, HEAD, 1]) > 1.2
    segments = rows(workface("analyze", tmp_path, "--format", "jsonl"))
    visits = {segment["source"]: [] for segment in segments}
    for segment in (each for each in segments if each["activity"] != "unknown"):
        visits[segment["source"]].append(segment["activity"])
    assert len(visits) == 6
    assert all(each[0] == each[-1] == "walk" and "idle" in each for each in visits.values())
    # They stand still with their backs to the camera, so nothing shows what their hands do.
    worked_s = sum(s["end_s"] - s["start_s"] for s in segments if s["category"] == "direct_work")
    assert worked_s < 10


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Cores cannot be chosen here.")
def test_a_video_gives_the_same_on_one_core_and_while_it_is_annotated(workface, bag, tmp_path):
    frames = frames_of(bag)[:20]
    images = [frame.color for frame in frames for _ in range(3)]
    video = write_with_b_frames(tmp_path / "a.mp4", images, fps=30)
    options = video, "--format", "jsonl"
    one_core = partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    alone = rows(workface("analyze", *options, preexec_fn=one_core))
    assert alone and alone == rows(workface("analyze", *options, "--annotate", tmp_path / "b.avi"))
    assert len(frames_of(tmp_path / "b.avi")) == len(images)


def test_a_frozen_picture_is_a_dated_gap_and_not_work(workface, bag, tmp_path):
    frames = frames_of(bag)[:20:2]
    size = frames[0].color.shape[1::-1]
    video = cv2.VideoWriter(
        str(path := tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, size
    )
    for frame in frames + frames[-1:] * 18:
        video.write(frame.color[..., ::-1])
    video.release()
    options = "--events", "gap", "--format", "jsonl", "--start", "2027-01-04T08:00Z"
    (gap,) = rows(result := workface("analyze", path, *options))
    assert (gap["start"], gap["end_s"]) == ("2027-01-04T08:00:01.800Z", 5.4)
    assert "frozen" in gap["reason"] and f"Gap from 1.8 to 5.4 s. {gap['reason']}" in result.stderr


def test_a_full_disk_leaves_the_earlier_results_whole(workface, tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    track = write_crew_track(tmp_path / "bay.npz", 20)
    (earlier := tmp_path / "out.csv").write_text("monday")
    earlier.chmod(0o640)
    (link := tmp_path / "latest.csv").symlink_to(earlier)
    assert workface("analyze", track, "-o", link).returncode == 0
    assert link.is_symlink() and earlier.stat().st_mode & 0o777 == 0o640
    before, files = earlier.read_text(), set(tmp_path.iterdir())
    failed = workface("analyze", track, "-o", link, preexec_fn=no_room)
    assert failed.returncode == 1 and "earlier file is unchanged" in failed.stderr
    assert len(before) > 200 and (earlier.read_text(), set(tmp_path.iterdir())) == (before, files)
