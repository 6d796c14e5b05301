"""The tracker on simulated scenes, through the real pose network."""

from dataclasses import replace

import numpy as np
import pytest

from capture.settings import Zone
from capture.simulator import props
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.scene import Scene
from capture.simulator.script import Script
from capture.site.mask import GREY
from capture.skeleton.joints import HEAD, LEFT_ANKLE, LEFT_HIP, LEFT_WRIST, SEEN_CONFIDENCE

CAMERA = Camera(2.0, 15, 3, width=640, height=360, fps=10)
VIDEO = replace(CAMERA, has_depth=False)


def worker(seed, at, facing_deg=180):
    return Script(Body.random(seed), at, facing_deg, seed)


def scene_of(*scripts, camera=CAMERA, extra=()):
    return Scene([script.motion() for script in scripts], camera, [*props.room(2), *extra])


def frames(scene, seconds=None):
    return (frame for frame, _ in scene.frames(seconds))


def mean_error(visit, motion):
    return np.mean([np.linalg.norm(s.joints - motion.joints_at(s.t), axis=1) for s in visit])


def strip(name, left, right, exclude=False):
    return Zone(name=name, polygon=((left, 2), (right, 2), (right, 6), (left, 6)), exclude=exclude)


def test_workers_who_cross_keep_their_numbers(run):
    scene = scene_of(
        worker(1, (-1.2, 3.5), 90).walk_to((1.4, 3.5), speed=1.0),
        worker(2, (1.2, 4.4), 270).walk_to((-1.4, 4.4), speed=1.0),
    )
    result = run().feed(frames(scene, 2.6))
    left_first = sorted(result.visits.values(), key=lambda visit: visit[0].joints[HEAD, 0])
    for visit, motion in zip(left_first, scene.motions, strict=True):
        assert len(visit) >= 22
        assert mean_error(visit, motion) < 0.1
    assert result.longest_delay_s < 1


def test_a_worker_hidden_for_over_three_seconds_is_the_same_worker(run):
    script = worker(3, (-1.7, 5), 90).walk_to((0, 5)).idle(3).walk_to((1.9, 5))
    result = run().feed(frames(scene_of(script, extra=props.board((0, 4.2), size=(1.4, 2.4)))))
    (visit,) = result.visits.values()
    assert np.diff([sighting.t for sighting in visit]).max() > 3
    assert visit[-1].joints[HEAD, 0] > 1.2


@pytest.mark.parametrize("camera", [CAMERA, VIDEO], ids=["depth", "video"])
def test_someone_who_stands_with_the_back_turned_is_a_worker_until_frozen_for_minutes(run, camera):
    scene = scene_of(worker(4, (1, 4.5), 0).idle(3), camera=camera)
    result = run().feed(frames(scene, 3))
    frozen, _ = scene.render(2.9)
    result.feed(replace(frozen, t=t) for t in np.arange(3, 240, 5.0))
    (visit,) = result.visits.values()
    assert visit[0].t == 0
    assert visit[-1].joints[HEAD, 1] > 1.3
    assert 15 < result.departed[1] < 200


@pytest.mark.parametrize("camera", [CAMERA, VIDEO], ids=["depth", "video"])
def test_a_mannequin_is_nobody_despite_noise_and_changing_light(run, camera):
    frame, _ = scene_of(worker(4, (1, 4)).idle(1), camera=camera).render(0.5)
    noise = np.random.default_rng(0).normal(0, 4, (3, *frame.color.shape))

    def lit(k):
        color = frame.color * (1 + 0.15 * np.sin(k / 5)) + noise[k % 3]
        return replace(frame, t=k / 4, color=color.clip(0, 255).astype(np.uint8))

    assert not run().feed(map(lit, range(16))).visits


def test_a_worker_where_depth_fails_is_found_by_motion(run):
    def sunlit(frame):
        frame.depth[:, 300:] = 0
        return frame

    scene = scene_of(worker(14, (-3.4, 4.5), 90).walk_to((-1, 4.5), facing_deg=0, speed=1.2))
    delayed = Scene([scene.motions[0].delayed(3.5)], CAMERA, scene.props)
    (visit,) = run().feed(map(sunlit, frames(delayed, 5.5))).visits.values()
    assert visit[0].t < 4.8
    assert visit[-1].joints[LEFT_HIP, 2] == pytest.approx(4.5, abs=0.8)


def test_props_and_a_life_size_poster_are_nobody(run):
    clutter = [*props.ladder((-1.6, 3.5)), *props.crate((1.8, 4), size=(0.45, 1.7, 0.3))]
    clutter += props.pallet((-0.5, 5.5))
    painted, _ = scene_of(worker(5, (0, 4)).idle(1), extra=clutter).render(0.5)
    hoarding, _ = scene_of(extra=[*clutter, *props.board((0, 4), size=(2, 2.4))]).render(0.5)
    poster = replace(painted, depth=hoarding.depth)
    assert not run().feed(replace(poster, t=t) for t in np.arange(0, 3, 0.1)).visits


def test_hidden_hands_and_feet_out_of_frame_are_marked(run):
    script = worker(6, (0, 2.4)).idle(1.5)
    wall = props.board((0, 2.0), size=(1.6, 1.3))
    for extra, hands_seen in ((), True), (wall, False):
        camera = replace(CAMERA, height_m=1.5, tilt_deg=5)
        (visit,) = (
            run().feed(frames(scene_of(script, camera=camera, extra=extra), 1.4)).visits.values()
        )
        seen = visit[-1].confidence >= SEEN_CONFIDENCE
        assert seen[HEAD]
        assert list(seen[LEFT_WRIST : LEFT_WRIST + 2]) == [hands_seen] * 2
        assert not seen[LEFT_ANKLE:].any()
        assert np.isfinite(visit[-1].joints).all()


def test_without_depth_walking_is_travel_on_a_level_floor(run):
    script = worker(7, (1.5, 4), 270).walk_to((-4, 4), speed=1.4)
    scene = scene_of(script, camera=replace(VIDEO, tilt_deg=20))
    result = run().feed(frames(scene, 6))
    (visit,) = result.visits.values()
    hips = np.array([sighting.joints[LEFT_HIP] for sighting in visit])
    assert hips[15, 0] - hips[0, 0] == pytest.approx(-1.9, abs=0.5)
    assert np.median(hips[:, 1]) == pytest.approx(0.9, abs=0.15)
    assert result.departed[1] - visit[-1].t < 4
    assert "no depth" in result.tracker.notes[0]


@pytest.mark.parametrize(("fps", "expected_hz"), [(30, 15), (25, 15), (90, 15), (6, 6)])
def test_pose_follows_the_clock_and_an_empty_room_needs_no_landmarks(
    run, backend, monkeypatch, fps, expected_hz
):
    monkeypatch.setattr(backend, "estimate", lambda *_: pytest.fail("nothing is there"))
    frame, _ = Scene([], CAMERA, props.room(2)[:4]).render(0)
    tracker = run(live=True).feed(replace(frame, t=k / fps) for k in range(6 * fps)).tracker
    assert tracker.pose_rate_hz == pytest.approx(expected_hz, rel=0.03)
    assert any("pose.rate_hz" in note for note in tracker.notes) == (expected_hz < 15)


def test_a_replay_gives_the_same_sightings_again(run):
    scene = scene_of(worker(8, (0, 3.5)).work("tool_work", 1))
    first, second = (run().feed(frames(scene, 0.8)).visits[1] for _ in range(2))
    assert np.array_equal([s.joints for s in first], [s.joints for s in second])


def test_more_than_twelve_workers_are_announced(run):
    crew = [
        worker(k, ((k % 7 - 3) * (0.8 + k // 7 * 0.15), 4.5 + k // 7 * 2)).idle(2)
        for k in range(14)
    ]
    camera = Camera(4.2, 32, fps=5)
    result = run().feed(frames(scene_of(*crew, camera=camera), 1.6))
    assert len(result.visits) == 14
    assert any("More than 12" in note for note in result.tracker.notes)


def test_a_visit_ends_at_an_exclusion_zone_and_another_begins_beyond_it(run):
    zones = (strip("bay", -3, -0.6), strip("rest", -0.6, 0.4, exclude=True))
    scene = scene_of(worker(9, (-1.8, 4), 90).walk_to((2, 4), speed=1.2))
    result = run(zones=zones).feed(frames(scene))
    before, after = result.visits.values()
    assert max(sighting.joints[7:9, 0].mean() for sighting in before) < -0.6
    assert min(sighting.joints[7:9, 0].mean() for sighting in after) > 0.4
    assert {s.zone for s in before} == {"bay"}
    assert {s.zone for s in after} == {None}
    assert result.departed[1] < after[0].t


def test_someone_excluded_is_masked_in_colour_and_depth_and_takes_no_number(run):
    scene = scene_of(worker(10, (1.3, 4)).idle(1), worker(11, (-1.5, 4)).idle(1))
    result = run(zones=(strip("rest", 0.8, 3, exclude=True),)).feed(frames(scene, 1))
    assert list(result.visits) == [1]
    assert result.visits[1][0].joints[HEAD, 0] < 0
    frame, (excluded, shown) = scene.render(0.9)
    image, depth = result.tracker.masked(frame), result.tracker.masked_depth(frame)
    x, y = excluded.pixels.astype(int).T
    assert (image[y, x] == GREY).all()
    x, y = shown.pixels.astype(int).T
    assert np.array_equal(image[y, x], frame.color[y, x])
    nobody, _ = scene_of(worker(11, (-1.5, 4)).idle(1)).render(0.9)
    changed = np.abs(frame.depth.astype(int) - nobody.depth) > 500
    assert (changed & (frame.depth > 0) & (nobody.depth > 0)).sum() > 1000
    assert not (changed & (depth > 0) & (nobody.depth > 0)).any()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda frame, _: replace(frame, depth=None), "without depth"),
        (lambda frame, tilted: replace(tilted, t=frame.t), "has moved"),
    ],
)
def test_exclusion_fails_closed_and_says_why(run, fault, cause):
    script = worker(12, (-1, 4)).work("tool_work", 1)
    scene = scene_of(script)
    frame, _ = scene.render(0.7)
    tilted, _ = scene_of(script, camera=replace(CAMERA, tilt_deg=20)).render(0.5)
    result = run(zones=(strip("rest", 0.8, 3, exclude=True),))
    result.feed(scene.render(k / 10)[0] for k in range(8))
    for k in range(8, 22):
        faulty = fault(replace(frame, t=k / 10), tilted)
        result.feed([faulty])
    assert result.visits[1][-1].t < 0.75
    assert result.tracker.blind
    assert cause in result.tracker.notes[0]
    assert (result.tracker.masked(faulty) == GREY).all()
    result.feed(replace(frame, t=k / 10) for k in range(22, 30))
    assert not result.tracker.blind
    assert max(visit[-1].t for visit in result.visits.values()) == 2.9


def test_exclusion_on_the_floor_plan_of_plain_video_reports_nobody(run):
    scene = scene_of(worker(13, (0, 3)).idle(1), camera=VIDEO)
    result = run(zones=(strip("rest", 2, 3, exclude=True),)).feed(frames(scene, 1))
    assert not result.visits
    assert result.tracker.blind
