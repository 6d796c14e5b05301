"""The tracker on simulated video: a moving camera, zones on the picture, and views it refuses."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from capture.crew import view_check
from capture.crew.detection import people
from capture.crew.detection.boxes import uncovered
from capture.settings import Zone
from capture.simulator import props
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.scene import Scene
from capture.simulator.script import Script
from capture.site.mask import GREY
from capture.skeleton.joints import HEAD, LEFT_HIP, LEFT_WRIST, RIGHT_WRIST

VIDEO = Camera(2.0, 15, 0, width=640, height=360, fps=10, has_depth=False)
SITE = [*props.room(1), *props.bench((2.2, 5)), *props.ladder((-2.2, 5)), *props.pallet((0, 6))]


def worker(seed, at, facing_deg=180):
    return Script(Body.random(seed), at, facing_deg, seed)


def filmed(*scripts, seconds, camera=VIDEO, site=SITE):
    scene = Scene([script.motion() for script in scripts], camera, site)
    return [frame for frame, _ in scene.frames(seconds)]


def drawn(name, left, right, exclude=False):
    corners = ((left, 0.4), (right, 0.4), (right, 1), (left, 1))
    return Zone(name=name, polygon=corners, exclude=exclude, on="picture")


def panned(frame, shift):
    return replace(frame, color=np.roll(frame.color, round(shift), axis=1))


@pytest.fixture(scope="module")
def pair():
    """Two at work: one left of the middle of the picture, and one right of it."""
    return filmed(*(worker(1, (x, 4)).work("tool_work", 3) for x in (0.9, -0.9)), seconds=2)


def test_a_pan_leaves_workers_standing_in_their_zone_and_the_mask_on_the_excluded(run, pair):
    frames = [panned(frame, 60 * frame.t) for frame in pair]
    result = run(zones=(drawn("bay", 0.25, 0.42), drawn("rest", 0.58, 0.75, True))).feed(frames)
    (visit,) = result.visits.values()
    assert visit[0].t == 0
    assert visit[-1].box[0] - visit[0].box[0] > 0.13
    assert {sighting.zone for sighting in visit} == {"bay"}
    assert np.ptp([sighting.joints[LEFT_HIP] for sighting in visit[2:]], axis=0).max() < 0.15
    shown = (result.tracker.masked(frames[-1]) != GREY).any(axis=2)
    assert not shown[:300, 500:580].any()
    assert shown[:, 280:380].mean() > 0.95


def test_a_cut_ends_the_visits_and_closes_an_exclusion_zone(run, pair):
    result = run(zones=(drawn("rest", 0.58, 0.75, True),)).feed(pair[:12])
    other = replace(pair[12], t=1.11, color=pair[12].color[::-1].copy())
    result.feed([other])
    assert result.departed == {1: 1.11}
    assert result.tracker.blind
    assert (result.tracker.masked(other) == GREY).all()


def test_after_a_cut_the_same_people_are_new_workers(run, pair):
    other = [replace(frame, color=frame.color[::-1].copy()) for frame in pair[8:10]]
    result = run().feed([*pair[:8], *other, *pair[10:]])
    assert result.departed == pytest.approx({1: 0.85, 2: 0.85}, abs=0.06)
    starts = [visit[0].t for visit in result.visits.values()]
    assert starts == pytest.approx([0, 0, 1.05, 1.05], abs=0.06)


def test_calm_workers_cost_few_poses_and_busy_ones_lose_none(run, backend, monkeypatch):
    estimate, asked = backend.estimate, []
    monkeypatch.setattr(backend, "estimate", lambda *a: asked.extend(a[1]) or estimate(*a))
    script = worker(1, (0, 4), 140).idle(3).work("overhead_work", 2)
    frames = [panned(frame, 20 * frame.t) for frame in filmed(script, seconds=5)]
    result = run(rate_hz=None).feed(frames[:15])
    asked.clear()
    result.feed(frames[15:30])
    assert len(asked) <= 6
    (visit,) = result.feed(frames[30:]).visits.values()
    assert np.diff([sighting.t for sighting in visit]).max() < 0.21
    raised = [
        s.t for s in visit if s.joints[LEFT_WRIST : RIGHT_WRIST + 1, 1].max() > s.joints[HEAD, 1]
    ]
    assert 3 < raised[0] < 4


def test_a_box_that_the_edge_cuts_off_grows_as_someone_walks_in():
    lens = VIDEO.calibration.color
    head = np.array([200.0, 330, 260, lens.height])
    assert uncovered(head, head + np.tile([10, -50], 2), lens).tolist() == [210, 280, 270, 360]
    assert uncovered(head, head + 20, lens).tolist() == (head + 20).tolist()


@pytest.mark.filterwarnings("error")
def test_pictures_of_any_shape_and_content_are_taken_in_turn(run, pair):
    random, zones = np.random.default_rng(0), (drawn("rest", 0.5, 1, True),)
    shapes = [(2, 2), (2, 2), (3, 900), (3, 900), (700, 5), (700, 5), (30, 30), (30, 30)]
    for tracker in (run(zones=zones).tracker, run().tracker):
        for t, (height, width) in enumerate(shapes):
            calibration = replace(VIDEO, width=width, height=height).calibration
            color = random.integers(0, 255, (height, width, 3), np.uint8)
            frame = replace(pair[0], t=t, color=color, calibration=calibration)
            assert not tracker.update(frame).sightings
            assert tracker.masked(frame).shape == color.shape


def test_a_camera_that_was_turned_between_runs_closes_its_exclusion_zone(run, pair):
    zones = (drawn("rest", 0.58, 0.75, True),)
    stored = run(zones=zones).feed(pair[:1]).tracker.fingerprint
    assert not run(zones=zones, fingerprint=stored).feed(pair[-1:]).tracker.blind
    turned = run(zones=zones, fingerprint=stored).feed([panned(pair[-1], 40)]).tracker
    assert turned.blind
    assert "has moved" in turned.notes[0]


def test_someone_without_a_pose_is_a_worker_with_a_box_that_travels(run, backend, monkeypatch):
    estimate = backend.estimate
    monkeypatch.setattr(
        backend, "estimate", lambda *request: [replace(x, score=0) for x in estimate(*request)]
    )
    frames = filmed(worker(2, (1, 4), 270).walk_to((-2, 4), speed=1.0), seconds=2)
    (visit,) = run().feed(frames).visits.values()
    assert len(visit) == len(frames)
    assert not any(sighting.confidence.any() for sighting in visit)
    assert np.isnan(visit[-1].joints[HEAD]).all()
    assert visit[-1].box[0] - visit[0].box[0] > 0.2
    assert visit[0].joints[LEFT_HIP, 0] - visit[-1].joints[LEFT_HIP, 0] == pytest.approx(
        1.7, abs=0.7
    )


def test_a_live_camera_does_not_wait_for_the_detector(run, pair, monkeypatch):
    may_answer, find = threading.Event(), people.find_people
    monkeypatch.setattr(people, "find_people", lambda *a: may_answer.wait(60) and find(*a))
    result = run(live=True).feed(pair[:3])
    assert not result.visits
    may_answer.set()


def test_cuts_do_not_queue_frames_behind_a_busy_detector(run, pair, monkeypatch):
    may_answer, asked = threading.Event(), []
    monkeypatch.setattr(people, "find_people", lambda *a: asked.append(a) or may_answer.wait(60))
    flips = [replace(f, color=f.color[:: (-1) ** n].copy()) for n, f in enumerate(pair[:8])]
    tracker = run(live=True).feed(flips).tracker
    may_answer.set()
    tracker._detector._thread.shutdown()
    assert 1 <= len(asked) <= 2


@pytest.mark.parametrize(
    ("height", "tilt", "lane", "expected"),
    [
        (4, 8, 20, view_check.TOO_SMALL),
        (4.5, 90, 0.3, view_check.FROM_ABOVE),
        (4, 5, 58, view_check.NOBODY_FOUND),
    ],
    ids=["far", "from above", "too far to find"],
)
def test_a_view_that_cannot_be_served_gets_one_message(run, height, tilt, lane, expected):
    camera = replace(VIDEO, height_m=height, tilt_deg=tilt, fps=4)
    script = worker(1, (-1.8, lane), 90).walk_to((3, lane), speed=0.8)
    frames = filmed(script, seconds=5, camera=camera, site=props.room(2, depth_m=60, width_m=80))
    tracker = run().feed(frames).tracker
    tracker.finish()
    assert tracker.notes[1:] == (expected,)
