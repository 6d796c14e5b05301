"""Stick figures that act out a few gestures, for tests that need labelled tracks quickly."""

import csv
import json

import numpy as np

from capture.skeleton.joints import JOINT_NAMES
from capture.skeleton.tracks import Track, write_track
from service.recognition.dataset import Recording
from service.recognition.labels import Label

BASIC = ("idle", "walk", "hammer", "bend")


def _angles(gesture, t):
    """Trunk lean, each arm's lift, each elbow's bend, the legs' swing, the arms' spread, speed."""
    beat, stride, slow = np.sin(2 * np.pi * 2 * t), np.sin(2 * np.pi * t), np.sin(np.pi * t)
    angles = {
        "idle": (0, 0, 0, 0.1, 0.1, 0, 0.1, 0),
        "walk": (0.05, -0.3 * stride, 0.3 * stride, 0.3, 0.3, 0.4 * stride, 0.1, 1.1),
        "hammer": (0.1, 0.6, 0.8, 0.8, 1.0 + 0.5 * beat, 0, 0.1, 0),
        "bend": (1.1 + 0.1 * slow, 0.3, 0.3, 0.2, 0.2, 0, 0.1, 0),
        "flap": (-0.2, 0, 0, 0, 0, 0, 2.2 + 0.6 * stride, 0),
        "first_arm": (0, 2.8, 0, 0.1, 0.1, 0, 0.1, 0),
        "second_arm": (0, 0, 2.8, 0.1, 0.1, 0, 0.1, 0),
    }[gesture]
    return np.stack(np.broadcast_arrays(t, *angles)[1:], axis=1)


def _down(lift, spread=0.0):
    return np.stack(
        np.broadcast_arrays(
            np.sin(spread), -np.cos(lift) * np.cos(spread), np.sin(lift) * np.cos(spread)
        ),
        axis=1,
    )


def act(script, seed=0, rate_hz=15.0, name=None):
    """A recording of `script`, a list of (gesture, seconds), by the person numbered `seed`."""
    rng = np.random.default_rng(seed)
    size, pace = rng.uniform(0.9, 1.1, 2)
    style = rng.normal(0, 0.04, 8) * (np.arange(8) < 7)
    ends = np.cumsum([seconds for _, seconds in script])
    starts = np.append(0.0, ends[:-1])
    t = np.arange(round(ends[-1] * rate_hz)) / rate_hz
    angles = np.zeros((len(t), 8)) + style
    for (gesture, _), start, end in zip(script, starts, ends, strict=True):
        rise = 1.0 if start == 0 else np.clip((t - start) / 0.4 + 0.5, 0, 1)
        fall = 1.0 if end == ends[-1] else np.clip((end - t) / 0.4 + 0.5, 0, 1)
        angles += np.reshape(rise * fall, (-1, 1)) * _angles(gesture, pace * t)
    lean, left, right, left_bend, right_bend, swing, spread, speed = angles.T

    joints = np.zeros((len(t), 13, 3))
    trunk = -_down(-lean)
    joints[:, 0] = 0.7 * trunk
    for side, (sign, lift, bend) in enumerate([(1, left, left_bend), (-1, right, right_bend)]):
        joints[:, 1 + side] = 0.5 * trunk + [0.18 * sign, 0, 0]
        joints[:, 3 + side] = joints[:, 1 + side] + 0.28 * _down(lift, sign * spread)
        joints[:, 5 + side] = joints[:, 3 + side] + 0.25 * _down(lift + bend, sign * spread)
        joints[:, 7 + side] = [0.1 * sign, 0, 0]
        joints[:, 9 + side] = joints[:, 7 + side] + 0.42 * _down(sign * swing)
        joints[:, 11 + side] = joints[:, 9 + side] + 0.41 * _down(sign * swing - 0.1)
    joints[..., 1] += 0.9
    joints[..., 2] += 2 + np.cumsum(speed)[:, None] / rate_hz
    joints = size * joints + rng.normal(0, 0.003, joints.shape)

    name = name or f"person{seed}"
    track = Track(t, joints.astype(np.float32), np.ones((len(t), 13), np.float32))
    labels = (
        Label(name, float(start), float(end), gesture, f"p{seed}")
        for (gesture, _), start, end in zip(script, starts, ends, strict=True)
    )
    return Recording(name, track, tuple(labels))


def shift(seed, gestures=BASIC, rounds=3, **options):
    """Every gesture `rounds` times, in an order and for lengths of this person's own."""
    rng = np.random.default_rng(seed)
    order = []
    for _ in range(rounds):
        order += [str(name) for name in rng.permutation(gestures) if [name] != order[-1:]]
    return act([(name, round(rng.uniform(2, 4), 1)) for name in order], seed, **options)


def save(folder, recordings):
    """Writes the tracks and returns their label file."""
    for recording in recordings:
        write_track(folder / f"{recording.name}.npz", recording.track)
    path = folder / "labels.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["sequence", "subject", "start_s", "end_s", "activity"])
        for label in (label for recording in recordings for label in recording.labels):
            times = round(label.start_s, 3), round(label.end_s, 3)
            writer.writerow([label.sequence, label.subject, *times, label.activity])
    return path


_ARMS = "head - right_shoulder right_elbow right_wrist left_shoulder left_elbow left_wrist"
_LEGS = "right_hip right_knee right_ankle left_hip left_knee left_ankle"
BODY_25 = f"{_ARMS} - {_LEGS}".split() + ["-"] * 10
COCO = f"{_ARMS} {_LEGS}".split() + ["-"] * 4


def save_openpose(folder, video, tracks, layout=BODY_25):
    """Writes 15 Hz tracks as OpenPose would see them from the front."""
    frames = {}
    for track in tracks:
        for t, joints in zip(track.t, track.joints, strict=True):
            keypoints = np.zeros((len(layout), 3))
            for (x, y, _), name in zip(joints, JOINT_NAMES, strict=True):
                if np.isfinite(x):
                    keypoints[layout.index(name)] = 300 + 200 * x, 500 - 200 * y, 0.4
            person = {"person_id": [-1], "pose_keypoints_2d": keypoints.ravel().tolist()}
            frames.setdefault(round(t * 15), []).append(person)
    for frame, people in frames.items():
        content = {"version": 1.3, "people": people[:: 1 if frame % 3 else -1]}
        (folder / f"{video}_{frame:012}_keypoints.json").write_text(json.dumps(content))
