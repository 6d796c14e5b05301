"""Turns a few controls a frame into joints, by inverse kinematics and a stepping gait.

Controls are for a body of standard height that stands at the origin and faces z, with x to its
left. Hands are placed from the base of the neck, and everything else from the floor.
"""

import numpy as np

from capture.simulator.body import Body
from capture.simulator.camera import Array
from capture.site.geometry import unit
from capture.skeleton import joints as sk

RATE_HZ = 30

PELVIS = slice(0, 3)
PITCH, ROLL, TWIST, NOD = 3, 4, 5, 6
"""Radians: forwards, to the left, to the left, forwards."""
HANDS = (slice(7, 10), slice(10, 13))
FEET = (slice(13, 16), slice(16, 19))
ELBOWS_OUT, KNEES_OUT = 19, 20
SWINGS = (21, 22)
"""How freely each arm swings with the stride."""
CONTROL_COUNT = 23

SIDES = (1.0, -1.0)
X_AXIS = np.array([1.0, 0.0, 0.0])
STANCE_SHARE = 0.6


def smoothed(values: Array, seconds: float) -> Array:
    """`[T, K]` averaged over a window of this length."""
    half = max(round(seconds * RATE_HZ / 2), 1)
    window = np.hanning(2 * half + 3)[1:-1]
    padded = np.pad(values, ((half, half), (0, 0)), mode="edge")
    columns = [np.convolve(column, window / window.sum(), "valid") for column in padded.T]
    return np.stack(columns, axis=1)


def ease(share: Array) -> Array:
    share = share.clip(0, 1)
    return share * share * (3 - 2 * share)


def turned(points: Array, heading: Array | float) -> Array:
    """Points `[..., 3]` turned about the vertical, z towards x."""
    x, y, z = points[..., 0], points[..., 1], points[..., 2]
    cos, sin = np.cos(heading), np.sin(heading)
    return np.stack([x * cos + z * sin, y, z * cos - x * sin], axis=-1)


def neck_of(pose: Array) -> Array:
    return pose[..., PELVIS] + _upwards(pose[..., PITCH], pose[..., ROLL]) * Body().torso_m


def joints_of(body: Body, poses: Array, path: Array, cadence: float) -> Array:
    """`[T, 13, 3]` for `poses` `[T, CONTROL_COUNT]` along `path` `[T, 3]`: x, z and heading."""
    poses = _stepping(poses, path / (body.scale, body.scale, 1), cadence)
    joints = np.empty((len(poses), sk.JOINT_COUNT, 3))
    pitch, roll, twist = poses[:, PITCH], poses[:, ROLL], poses[:, TWIST]
    pelvis, spine = poses[:, PELVIS] * body.scale, _upwards(pitch, roll)
    neck = pelvis + spine * body.torso_m
    joints[:, sk.HEAD] = neck + _upwards(pitch + poses[:, NOD], roll) * body.neck_m
    square = unit(X_AXIS - spine * spine[:, :1])
    left = square * np.cos(twist)[:, None] + np.cross(spine, square) * np.sin(twist)[:, None]
    hips_left = turned(np.broadcast_to(X_AXIS, left.shape), 0.3 * twist)
    for side, sign in enumerate(SIDES):
        hand = neck + poses[:, HANDS[side]] * body.scale
        shrug = 0.04 * ease((poses[:, HANDS[side]][:, 1:2] + 0.1) / 0.6)
        shoulder = neck + sign * left * body.shoulders_m / 2 + spine * shrug
        back = np.cross(X_AXIS, unit(hand - shoulder))
        elbow_pole = back + sign * X_AXIS * poses[:, ELBOWS_OUT, None]
        hip, foot = pelvis + sign * hips_left * body.hips_m / 2, poses[:, FEET[side]] * body.scale
        knee_pole = np.cross(unit(foot - hip), X_AXIS) + sign * X_AXIS * poses[:, KNEES_OUT, None]
        arm = [sk.LEFT_SHOULDER + side, sk.LEFT_ELBOW + side, sk.LEFT_WRIST + side]
        leg = [sk.LEFT_HIP + side, sk.LEFT_KNEE + side, sk.LEFT_ANKLE + side]
        joints[:, arm] = _limb(shoulder, hand, elbow_pole, *body.arm_m)
        joints[:, leg] = _limb(hip, foot, knee_pole, *body.leg_m)
    joints = turned(joints, path[:, 2:])
    joints[:, :, ::2] += path[:, None, :2]
    return joints


def _upwards(pitch: Array, roll: Array) -> Array:
    level = np.cos(roll)
    return np.stack([np.sin(roll), level * np.cos(pitch), level * np.sin(pitch)], axis=-1)


def _limb(root: Array, target: Array, pole: Array, upper: float, lower: float) -> Array:
    """`[T, 3, 3]`: two bones that reach for `target`, with their joint towards `pole`."""
    along = unit(target - root)
    reach = np.linalg.norm(target - root, axis=1, keepdims=True).clip(0.1, (upper + lower) * 0.998)
    outwards = unit(pole - along * (pole * along).sum(axis=1, keepdims=True))
    ahead = (reach**2 + upper**2 - lower**2) / (2 * reach)
    middle = root + along * ahead + outwards * np.sqrt(upper**2 - ahead**2)
    return np.stack([root, middle, root + along * reach], axis=1)


def _stepping(poses: Array, path: Array, cadence: float) -> Array:
    """Adds the steps, sway and arm swing that moving or turning along `path` takes."""
    poses = poses.copy()
    rates = smoothed(np.gradient(path, axis=0), 0.2) * RATE_HZ
    velocity = turned(np.insert(rates[:, :2], 1, 0, axis=1), -path[:, 2])
    speed = np.linalg.norm(velocity, axis=1)
    vigour = ease(speed / 0.7 + np.abs(rates[:, 2]) / 5)
    strides_hz = cadence * (0.62 + 0.25 * speed)
    cycle = np.cumsum(strides_hz) / RATE_HZ
    stride = velocity / strides_hz[:, None]
    for side, sign in enumerate(SIDES):
        phase = (cycle + side / 2) % 1
        swing = ((phase - STANCE_SHARE) / (1 - STANCE_SHARE)).clip(0, 1)
        travel = STANCE_SHARE / 2 - phase + ease(swing) - 0.03
        foot = poses[:, FEET[side]]
        foot += stride * travel[:, None]
        # The heel peels off before the foot swings, and is highest early in the swing.
        lift = np.sin(np.pi * ((phase - 0.42) / 0.58).clip(0, 1) ** 0.9) ** 2
        foot[:, 1] += vigour * lift * (0.06 + 0.06 * speed)
        arm = np.cos(2 * np.pi * (cycle + side / 2)) * stride[:, 2] * poses[:, SWINGS[side]]
        hand = poses[:, HANDS[side]]
        hand[:, 2] -= 0.13 * arm
        hand[:, 1] += 0.06 * np.minimum(arm, 0) ** 2
        poses[:, TWIST] += 0.04 * sign * arm
    poses[:, 0] += 0.02 * vigour * np.sin(2 * np.pi * cycle)
    poses[:, 1] -= 0.012 * stride[:, 2] ** 2 * (0.9 + np.cos(4 * np.pi * (cycle - 0.04)))
    return poses
