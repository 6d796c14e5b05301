"""The 3D fit, given landmarks whose faults are known."""

from dataclasses import replace

import numpy as np
import pytest

from capture.crew.detection.lifting import place_body
from capture.crew.tracking.skeleton_filter import SkeletonFilter
from capture.pose.landmarks import Landmarks, Region
from capture.simulator.body import Body
from capture.simulator.camera import Camera
from capture.simulator.scene import Scene
from capture.simulator.script import Script
from capture.site.geometry import transform
from capture.skeleton.joints import MIRRORED, RIGHT_ELBOW, RIGHT_WRIST

CAMERA = Camera(1.2, 3, width=640, height=360)
JOINT_OF_LANDMARK = np.zeros(33, int)
JOINT_OF_LANDMARK[[11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]] = range(1, 13)


def fitted(motion, fault=lambda k, pixels, shape: (pixels, shape), count=30):
    """The fitted and the true joints at 15 Hz, in camera coordinates."""
    scene, figure, found, true = Scene([motion], CAMERA), SkeletonFilter(), [], []
    for k in range(count):
        frame, (truth,) = scene.render(k / 15)
        joints = transform(CAMERA.site_to_camera, truth.joints)
        pixels, shape = fault(k, truth.pixels, (joints - joints[7:9].mean(axis=0)) / 1.06)
        pixels = np.column_stack([pixels, np.zeros(13)])[JOINT_OF_LANDMARK]
        sure = np.full(33, 0.9)
        landmarks = Landmarks(
            pixels=pixels,
            world=shape[JOINT_OF_LANDMARK],
            visibility=sure,
            heat=sure,
            score=1.0,
            next_region=Region(0, 0, 1),
        )
        figure.update(frame.t, place_body(landmarks, frame, None, None), np.zeros(3))
        found.append(figure.joints)
        true.append(joints)
    return np.array(found), np.array(true)


def standing(facing_deg):
    return Script(Body(), (0, 3.2), facing_deg).idle(2.1).motion()


def test_a_hammer_stroke_keeps_its_size():
    motion = standing(90)
    angle = 0.5 * np.sin(2 * np.pi * 3 * motion.t)
    forearm = 0.26 * np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    joints = motion.joints.copy()
    joints[:, RIGHT_WRIST] = joints[:, RIGHT_ELBOW] + forearm
    found, true = fitted(replace(motion, joints=joints))
    assert found[:, RIGHT_WRIST, 1].std() / true[:, RIGHT_WRIST, 1].std() > 0.85


def test_jitter_is_damped():
    noise = np.random.default_rng(0).normal(0, 2, (30, 13, 2))
    found, true = fitted(standing(180), lambda k, pixels, shape: (pixels + noise[k], shape))
    raw = np.diff(noise, axis=0).std() * 3.2 / CAMERA.calibration.color.fx
    assert np.diff((found - true)[..., :2], axis=0).std() < 0.8 * raw


def as_front(pixels, shape):
    return pixels[list(MIRRORED)], shape[list(MIRRORED)] * (1, 1, -1)


@pytest.mark.parametrize("flipped", [range(15, 17), range(30)], ids=["briefly", "throughout"])
def test_a_back_taken_for_a_front_is_turned_round(flipped):
    motion = Script(Body(), (0, 3.2), 0, seed=1).work("low_work", 4, stance="squat").motion()
    found, true = fitted(
        motion.delayed(-1.5), lambda k, *seen: as_front(*seen) if k in flipped else seen
    )
    assert np.linalg.norm(found - true, axis=2)[10:, [1, 2, 9, 10]].max() < 0.15


def test_a_wrong_relief_is_overruled_by_depth():
    found, true = fitted(
        standing(180),
        lambda _, pixels, shape: (pixels, shape + shape[:, 1:2] * (0, 0, 0.35)),
        count=8,
    )
    assert np.abs(found - true)[-1, :, 2].mean() < 0.04
