"""Pictures pass through a real codec, and a stand-in for the tracker always sees one worker."""

from dataclasses import replace
from itertools import pairwise
from unittest.mock import MagicMock

import cv2
import numpy as np
import pytest

from capture.crew.sighting import CrewFrame, Sighting
from capture.runtime import observe_frames as observing
from capture.runtime import outages
from capture.runtime.job import CaptureJob
from capture.runtime.messages import CaptureStatus, CrewUpdate, Outage, WorkerUpdate
from capture.runtime.observe_frames import observe_frames
from capture.runtime.outages import OutageFilter
from capture.settings import CameraSettings, PoseSettings, Zone
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.scene import Scene
from capture.simulator.script import Script
from capture.sources.frames import Frame, SourceInfo
from capture.sources.video import assumed_calibration, silence_opencv
from harness.recordings import CALIBRATION, frames_of, opened, write_timed

ROOM = cv2.resize(np.random.default_rng(0).integers(40, 200, (9, 16, 3), np.uint8), (320, 180))
BOX = np.float32([0.3, 0.2, 0.6, 0.9])


def picture(arm=0, noise=0, seed=0):
    image = cv2.rectangle(ROOM.copy(), (120, 50), (150, 150), (250, 120, 0), -1)
    cv2.line(image, (150, 70), (175, 60 + arm % 30), (20, 20, 20), 5)
    return cv2.add(image, np.random.default_rng(seed).integers(0, noise + 1, image.shape, np.uint8))


def filmed(folder, images):
    silence_opencv()
    writer = cv2.VideoWriter(str(folder / "a.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (320, 180))
    for image in images:
        writer.write(image)
    writer.release()
    return frames_of(folder / "a.mp4")


def filtered(frames, *, workers=(1,), tail_s=0.0, **info):
    """The outages, and when each number was first and last reported."""
    watch = OutageFilter(SourceInfo(**{"live": False, "has_depth": False, "fps": 10} | info))
    messages = []
    for frame in frames:
        seen = [Sighting(n, frame.t, None, None, None, None, BOX) for n in workers]
        updates = tuple(WorkerUpdate(n, None, (), None) for n in workers)
        messages += watch.filter(frame, seen, CrewUpdate(frame.t, updates))
    messages += watch.finish(tail_s)
    updates = [each for each in messages if isinstance(each, CrewUpdate)]
    assert [each.t for each in updates] == sorted(each.t for each in updates)
    times = {}
    for update in updates:
        for each in update.workers:
            times.setdefault(each.worker, [update.t, update.t])[1] = update.t
    assert [n for update in updates for n in update.departed] == list(times)
    return [each for each in messages if isinstance(each, Outage)], times, updates[-1].t


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("printed_clock", [False, True])
def test_a_frozen_picture_is_an_outage_from_when_it_froze(tmp_path, live, printed_clock):
    images = [picture(7 * min(n, 20) if n < 80 else 7 * n + 15) for n in range(100)]
    for n, image in enumerate(images if printed_clock else ()):
        cv2.putText(image, str(n // 10), (5, 12), 0, 0.3, (255, 255, 255))
    (begins, ends), times, _ = filtered(filmed(tmp_path, images), live=live)
    assert (begins.cause, ends) == (outages.FROZEN, Outage(8.0, None))
    assert times == {1: [0, begins.t], 2: [8.0, 9.9]} and 2 <= begins.t < 2.6


def test_a_good_cameras_still_scene_and_a_short_pause_lose_nothing(tmp_path):
    still = filmed(tmp_path, [picture(noise=12, seed=n) for n in range(50)])
    assert filtered(still)[:2] == ([], {1: [0, 4.9]})
    pauses = filmed(tmp_path, [picture(7 * (n // 20)) for n in range(50)])
    assert filtered(pauses)[:2] == ([], {1: [0, 4.9]})


def test_an_empty_picture_may_repeat_for_longer_if_it_is_compressed():
    frames = [Frame(n / 2, ROOM, None, CALIBRATION) for n in range(40)]
    assert filtered(frames[:20], workers=())[0] == []
    for (outage,), _, _ in (
        filtered(frames, workers=()),
        filtered(frames[:20], workers=(), has_depth=True),
    ):
        assert outage.cause == outages.FROZEN and outage.t <= 0.5


def test_a_worker_found_after_a_freeze_brings_no_sightings_from_within_it():
    script = Script(Body.random(1), (0, 4), 180, 1).work("tool_work", 4)
    camera = Camera(2.0, 15, 0, width=480, height=270, fps=5, has_depth=False)
    moving = [frame for frame, _ in Scene([script.motion()], camera).frames(2)]
    frames = [replace(frame, t=n / 5) for n, frame in enumerate(moving[:1] * 20 + moving)]
    # A depth camera's colour is not compressed, so a short freeze is enough.
    source = MagicMock(info=SourceInfo(live=False, has_depth=True, fps=5), dropped=0)
    source.__iter__.return_value = frames
    job = CaptureJob(CameraSettings(source="x"), PoseSettings(threads=1, appearance_hz=0))
    messages = list(observe_frames(job, source=source))
    begins, ends = (each for each in messages if isinstance(each, Outage))
    sighted = [w.track.t[0] for m in messages if isinstance(m, CrewUpdate) for w in m.workers]
    assert begins.cause == outages.FROZEN and min(sighted) == ends.t == 4.2


def test_nor_any_from_before_a_hole():
    watch = OutageFilter(SourceInfo(live=False, has_depth=False, fps=10))
    before, after = (Frame(t, ROOM, None, CALIBRATION) for t in (0.0, 9.0))
    watch.filter(before, (), CrewUpdate(0.0))
    held = CrewFrame(tuple(Sighting(1, t, None, None, None, None) for t in (0.0, 9.0)))
    assert [each.t for each in watch.since_outage(after, held).sightings] == [9.0]


def test_when_a_view_goes_blind_does_not_depend_on_the_machines_speed(monkeypatch):
    covered = np.zeros_like(ROOM)
    images = [covered if 4 <= n < 9 else picture(noise=12, seed=n) for n in range(20)]
    source = MagicMock(info=SourceInfo(live=False, has_depth=False, fps=5), dropped=0)
    source.__iter__.return_value = [
        Frame(n / 5, image, None, assumed_calibration(image)) for n, image in enumerate(images)
    ]
    rest = Zone(name="rest", on="picture", polygon=((0, 0), (0.1, 0), (0, 0.1)), exclude=True)
    pose = PoseSettings(threads=1, appearance_hz=0)
    job = CaptureJob(CameraSettings(source="x", zones=(rest,)), pose)

    def changes(status_period_s):
        monkeypatch.setattr(observing, "STATUS_PERIOD_S", status_period_s)
        told = [m for m in observe_frames(job, source=source) if isinstance(m, CaptureStatus)]
        return [(b.frames, b.blind) for a, b in pairwise(told) if a.blind != b.blind]

    assert (on_a_slow_machine := changes(0)) == changes(3600)
    assert [blind for _, blind in on_a_slow_machine] == [True, False]


def test_a_hole_and_a_time_lapse():
    frames = [Frame(n / 10, picture(7 * n), None, CALIBRATION) for n in range(10)]
    holed = [replace(frame, t=frame.t + 60 * (frame.t > 0.45)) for frame in frames]
    found, times, _ = filtered(holed)
    assert found == [Outage(0.4, outages.NO_PICTURES), Outage(60.5, None)] and len(times) == 2
    slow = [replace(frame, t=2.0 * n) for n, frame in enumerate(frames)]
    assert filtered(slow, fps=0.5) == ([Outage(0, outages.TIME_LAPSE)], {1: [0, 0]}, 18)
    assert "only 2 a second" in OutageFilter(SourceInfo(False, False, fps=2)).notes[0]


def test_colour_that_stops_in_a_bag_is_an_outage_to_its_end(tmp_path):
    pytest.importorskip("pyrealsense2")
    times = np.arange(120) / 30
    with opened(write_timed(tmp_path / "a.bag", times[:31], times)) as source:
        found, _, end_s = filtered(
            list(source), tail_s=source.info.colorless_tail_s, has_depth=True
        )
    assert found == [Outage(pytest.approx(1), outages.NO_COLOR)]
    assert end_s == pytest.approx(times[-1], abs=0.01)
