"""Appearance and hand motion, read from rendered frames at the true joints."""

from concurrent.futures import wait
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from capture.crew import CrewFrame, Sighting
from capture.errors import InputError
from capture.evidence import appearance
from capture.evidence.appearance import AppearanceHead, embed, picture_network, portrait
from capture.evidence.hand_motion import HandMotionReader
from capture.evidence.names import APPEARANCE, APPEARANCES
from capture.evidence.reader import EvidenceReader
from capture.settings import CameraSettings, PoseSettings
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.scene import Scene
from capture.simulator.script import Script
from capture.sources.frames import Frame
from service.default_model.photos import read_photos

CAMERA = Camera(height_m=1.6, tilt_deg=8, has_depth=False)


def views(script, times, shake_px=0):
    scene = Scene([script.motion()], CAMERA)
    for number, t in enumerate(times):
        frame, (truth,) = scene.render(t)
        shift = shake_px * (number % 2)
        pixels = np.float32(truth.pixels + np.array([shift, 0]))
        box = np.r_[pixels.min(axis=0) - 20, pixels.max(axis=0) + 20] / np.tile((848, 480), 2)
        seen = Sighting(1, t, np.float32(truth.joints), np.ones(13), pixels, None, np.float32(box))
        yield replace(frame, color=np.roll(frame.color, shift, axis=1)), seen


def worker():
    return Script(Body.random(1), (0, 3.5), facing_deg=130, seed=1)


def hand_motion(script, times, shake_px=0):
    reader = HandMotionReader()
    return np.ravel([reader.read(f, [seen]) for f, seen in views(script, times, shake_px)])


@pytest.mark.parametrize("shake_px", [0, 6])
def test_busy_hands_move_and_resting_ones_do_not_however_the_camera_shakes(shake_px):
    times = np.arange(2, 4, 0.1)
    busy = hand_motion(worker().work("tool_work", 5, "screwdriver", "stand"), times, shake_px)
    resting = hand_motion(worker().wait_until(5), times, shake_px)
    assert np.nanmedian(resting) < 0.1 < 0.25 < np.nanmedian(busy)


def test_frames_far_apart_give_no_hand_motion():
    assert np.isnan(hand_motion(worker().work("tool_work", 5), [1.0, 2.0, 3.0])).all()


def read(script, times, **pose):
    with closing(EvidenceReader(CameraSettings(source="x"), PoseSettings(**pose), live=False)) as r:
        rows = [r.read(f, None, CrewFrame((seen,)))[0] for f, seen in views(script, times)]
        return dict(zip(r.names, np.transpose(rows), strict=True))


def test_only_named_probabilities_leave_and_a_replay_gets_them_at_fixed_times():
    script = worker().pick_up("box", 0.9).idle(4)
    evidence = read(script, 3 + np.arange(7) / 4)
    assert set(evidence) == {"load", "load_size_m", "hand_motion", *APPEARANCE}
    scores = np.column_stack([evidence[name] for name in APPEARANCE])
    assert scores.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert np.flatnonzero(np.diff(scores[:, 0])).tolist() == [5]
    assert APPEARANCES[scores[0].argmax()] == "carrying"


def picture_times(monkeypatch, appearance_at, workers=1, speed=0.0):
    """When pictures are taken in 20 s of a replay."""
    taken, image = [], np.zeros((4, 4, 3), np.uint8)
    monkeypatch.setattr(appearance, "portrait", lambda *_: taken.append(t) or t)
    monkeypatch.setattr(appearance, "picture_network", lambda _: None)
    with closing(appearance.AppearanceReader(PoseSettings(), live=False)) as reader:
        reader._score = lambda t: np.eye(len(APPEARANCE), dtype="f")[appearance_at(t)]
        for t in np.arange(200) / 10:
            joints, box = np.full((13, 3), speed * t), np.float32([0, 0, 1, 1])
            crew = [Sighting(n, t, joints, None, None, None, box) for n in range(workers)]
            reader.read(Frame(t, image, None, None), crew)
    return taken


def test_pictures_grow_rare_only_while_they_say_the_same(monkeypatch):
    assert picture_times(monkeypatch, lambda t: int(t > 9)) == [0, 1, 3, 7, 11, 12, 14, 18]
    assert picture_times(monkeypatch, lambda _: 0, speed=1) == [0, *range(1, 20, 2)]
    assert picture_times(monkeypatch, lambda t: round(t) % 2) == list(range(20))


def test_no_frame_waits_for_the_pictures_of_a_whole_crew(monkeypatch):
    later = picture_times(monkeypatch, lambda t: int(t) % 2, workers=6)[6:]
    assert len(set(later)) == len(later) == 6 * 19


def test_a_fault_in_the_weights_is_raised_while_nobody_is_in_view(monkeypatch):
    def fail(_):
        raise InputError("no weights")

    monkeypatch.setattr(appearance, "picture_network", fail)
    with closing(appearance.AppearanceReader(PoseSettings(), live=True)) as reader:
        wait([reader._network])
        with pytest.raises(InputError, match="no weights"):
            reader.read(None, [])


def test_appearance_can_be_turned_off():
    assert not set(read(worker().idle(2), [1.0], appearance_hz=0)) & set(APPEARANCE)


@pytest.mark.parametrize(
    "box", [(0, 0, 0, 0), (640, 0, 640, 480), (0, 0, 640, 480), (5, 9, 600, 9)]
)
def test_any_box_gives_a_picture_that_the_network_takes(box):
    picture = portrait(np.zeros((480, 640, 3), np.uint8), np.float32(box))
    assert np.linalg.norm(embed(picture_network(None), picture)) == pytest.approx(1)


def test_real_work_looks_more_like_work_than_rest_does(shared_data):
    head, network = AppearanceHead.load(), picture_network(None)
    photos = read_photos(shared_data / "photos")

    def working(appearance):
        own = [photo for photo in photos if photo.appearance == appearance][::50]
        return np.array([head(embed(network, portrait(x.image(), x.box_px)))[0] for x in own])

    assert (working("working")[:, None] > working("resting")).mean() > 0.9
