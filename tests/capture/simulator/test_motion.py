import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capture.errors import InputError
from capture.simulator.body import Body
from capture.simulator.crews import random_shift
from capture.simulator.drywall import detour_scene, drywall_job
from capture.simulator.motion import retarget
from capture.simulator.script import Script
from capture.site.geometry import unit
from capture.skeleton import joints as sk
from capture.skeleton.tracks import Track

INNER, OUTER = np.array(sk.LIMB_BONES).T
WRISTS, ANKLES = [sk.LEFT_WRIST, sk.RIGHT_WRIST], [sk.LEFT_ANKLE, sk.RIGHT_ANKLE]
seeds = st.integers(0, 10**6)


def bones(joints):
    return joints[:, OUTER] - joints[:, INNER]


def as_track(motion):
    joints = motion.joints.astype(np.float32)
    return Track(motion.t + 7, joints, np.ones(joints.shape[:2], np.float32))


@given(seeds)
def test_a_shift_is_a_body_moving_smoothly_above_the_floor(seed):
    motion = random_shift(seed, 40).motion()
    assert motion.t[-1] >= 39.9
    assert np.ptp(np.linalg.norm(bones(motion.joints), axis=2), axis=0).max() < 1e-6
    assert motion.joints[..., 1].min() > -0.08
    assert motion.joints[:, ANKLES, 1].min(axis=1).max() < 0.3
    assert np.linalg.norm(np.diff(motion.joints, axis=0), axis=2).max() < 0.3


@given(seeds)
def test_labels_mean_what_the_activities_are_defined_as(seed):
    motion = random_shift(seed, 60).motion()
    joints, loaded = motion.joints, motion.load[:, 3] > 0
    for start_s, end_s, activity in motion.segments():
        rows = (motion.t >= start_s) & (motion.t < end_s)
        neck = np.median(joints[rows][:, 1:3, 1])
        upper_hand = np.median(joints[rows][:, WRISTS, 1].max(axis=1))
        if activity in ("pick_up", "put_down"):
            assert loaded[rows][[0, -1]].tolist() == [activity == "put_down", activity == "pick_up"]
        else:
            assert (loaded[rows] == (activity == "carry")).all()
        if activity == "overhead_work":
            assert upper_hand > neck
        elif activity == "tool_work":
            assert upper_hand < neck + 0.05
        elif activity == "low_work":
            assert neck < 0.74 * motion.body.height_m


def test_shifts_cover_every_default_activity():
    assert set(random_shift(0, 600).motion().activity) == {
        *("overhead_work", "tool_work", "low_work", "pick_up", "put_down", "carry", "walk", "idle")
    }


def test_a_walker_arrives_facing_as_told_and_does_not_skate():
    motion = Script(Body(), (0, 0)).walk_to((0, 6), facing_deg=90, speed=1.2).motion()
    left, right = motion.joints[-1, [sk.LEFT_HIP, sk.RIGHT_HIP]]
    assert (left + right)[::2] / 2 == pytest.approx([0, 6], abs=0.08)
    assert unit(left - right) == pytest.approx([0, 0, -1], abs=0.15)
    foot_speeds = np.abs(np.diff(motion.joints[45:-45, ANKLES, 2], axis=0)) * 30
    assert np.median(foot_speeds.min(axis=1)) < 0.1


def test_nothing_can_be_put_down_by_empty_hands():
    with pytest.raises(ValueError, match="Nothing is being carried"):
        Script(Body(), (0, 0)).put_down()


@settings(max_examples=10)
@given(seeds)
def test_retargeting_keeps_directions_and_takes_the_new_lengths(seed):
    source, body = random_shift(seed, 10).motion(), Body.random(seed + 1)
    moved = retarget(as_track(source), body)
    assert moved.t[0] == 0
    assert np.allclose(unit(bones(moved.joints)), unit(bones(source.joints)), atol=1e-4)
    assert np.linalg.norm(bones(moved.joints)[:, 0], axis=1) == pytest.approx(body.arm_m[0])
    assert np.median(moved.joints[:, ANKLES, 1].min(axis=1)) == pytest.approx(0.09, abs=0.05)


def test_retargeting_skips_incomplete_frames_and_refuses_a_track_without_whole_ones():
    track = as_track(Script(Body(), (0, 0)).idle(2).motion())
    track.joints[10:20, sk.HEAD] = np.nan
    track.joints[30:35] = 0
    moved = retarget(track, Body()).lasting(5)
    assert np.linalg.norm(bones(moved.joints), axis=2).min() > 0.2
    assert np.allclose(moved.joints[len(track) - 1], retarget(track, Body()).joints[-1])
    track.joints[:, sk.HEAD] = np.nan
    with pytest.raises(InputError, match="13 joints"):
        retarget(track, Body())


def test_a_load_stays_in_the_hands_when_its_motion_is_placed_elsewhere():
    motion = Script(Body(), (0, 0)).pick_up("box").idle(3).motion().placed((2, 5), 130)
    assert motion.joints[:, 7:9].mean(axis=(0, 1))[::2] == pytest.approx([2, 5])
    assert np.linalg.norm(motion.load[-1, :3] - motion.joints[-1, WRISTS].mean(axis=0)) < 0.15


def test_the_drywall_job_ends_as_it_began():
    scene = drywall_job()
    for motion in scene.motions:
        assert motion.t[-1] == scene.duration_s
        assert np.abs(motion.joints[-1] - motion.joints[0]).max() < 0.15


def test_only_the_stack_differs_between_the_two_detours():
    (empty, _), (full, _) = detour_scene(True), detour_scene(False)
    assert np.array_equal(empty.motions[0].joints, full.motions[0].joints)
    assert (
        sum(box.end_s > 30 for box in full.props) == sum(box.end_s > 30 for box in empty.props) + 1
    )
