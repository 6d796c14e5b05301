"""Errors that real people bring out without depth, and that rendered ones largely do not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from capture.simulator.camera import Array
from capture.simulator.handwork import drift
from capture.simulator.rig import RATE_HZ, turned
from capture.skeleton import joints as body
from capture.skeleton.tracks import Track
from service.default_model.trials import HIPS
from service.recognition.dataset import Recording

DEPTH_ERRORS_M = np.array([4, 2, 2, 5, 5, 9, 9, 0, 0, 9, 9, 12, 12]) / 100
ENTRY_CLIP_S = 7.0
LOOKALIKES = {
    "walk": {"carry": 0.15},
    "carry": {"walk": 0.1},
    "idle": {"tool_work": 0.1, "carry": 0.06},
    "tool_work": {"idle": 0.1, "carry": 0.06},
    "low_work": {"idle": 0.06, "pick_up": 0.06},
    "overhead_work": {"idle": 0.04, "carry": 0.04},
    "pick_up": {"low_work": 0.1, "tool_work": 0.1},
    "put_down": {"low_work": 0.1, "tool_work": 0.1},
    "climb": {"tool_work": 0.1},
}
"""How often a skeleton from video that looks like one activity is really another."""


def misjudged(recording: Recording, random: np.random.Generator) -> Recording:
    """The body leans, limbs stand out along the line of sight, and the distance drifts."""
    t = recording.track.t
    ticks = np.rint((t - t[0]) * RATE_HZ).astype(int)
    amount = random.uniform(0.3, 1.3)

    def slow(width: int, seconds: float) -> Array:
        return np.asarray(amount * drift(ticks[-1] + 1, width, seconds, random)[ticks])

    both_sides = np.minimum(np.arange(body.JOINT_COUNT), body.MIRRORED)
    depths = slow(body.JOINT_COUNT, 15)[:, both_sides] + 0.3 * slow(body.JOINT_COUNT, 3)
    shift = slow(3, 2) * (0.03, 0.04, 0.08)
    return _moved(recording, DEPTH_ERRORS_M * depths, 0.2 * slow(1, 20), shift)


def mislabelled(recording: Recording, random: np.random.Generator) -> Recording:
    """With some labels changed to their `LOOKALIKES`, so that the picture gets the last word."""

    def other(activity: str) -> str:
        chances = LOOKALIKES[activity]
        return str(random.choice([*chances, activity], p=[*(p := [*chances.values()]), 1 - sum(p)]))

    labels = tuple(replace(x, activity=other(x.activity)) for x in recording.labels)
    return replace(recording, labels=labels)


def poseless(track: Track, random: np.random.Generator) -> Track:
    """With a stretch in which the tracker has the worker's box and place, but no skeleton."""
    rows = slice(*np.sort(random.integers(-len(track) // 2, 3 * len(track) // 2, 2)).clip(0))
    joints, confidence = track.joints.copy(), track.confidence.copy()
    place = joints[rows][:, HIPS].mean(axis=1, keepdims=True)
    joints[rows], confidence[rows] = np.nan, 0
    joints[rows, HIPS] = place * (1, 0, 1) + (0, 0.9, 0)
    evidence = None if track.evidence is None else track.evidence.copy()
    if evidence is not None:
        evidence[rows] = np.nan
    return replace(track, joints=joints, confidence=confidence, evidence=evidence)


def entries(recording: Recording, random: np.random.Generator) -> Iterator[Recording]:
    """Visits that begin in mid-stride under the camera, with only head and shoulders in view."""
    for label in recording.labels:
        start_s = label.end_s - random.uniform(1.2, 2.5)
        track = recording.track.between(start_s, start_s + ENTRY_CLIP_S)
        if label.activity not in ("walk", "carry") or start_s < label.start_s or len(track) < 10:
            continue
        unsure = np.exp(-(((track.t - track.t[0]) / random.uniform(0.4, 1.0)) ** 2))[:, None]
        confidence = track.confidence.copy()
        confidence[:, body.LEFT_KNEE :] *= unsure < 0.1
        confidence[:, body.LEFT_ELBOW :] *= unsure < random.uniform(0.05, 1.2)
        clip = replace(recording, track=replace(track, confidence=confidence))
        depths = unsure * 2 * DEPTH_ERRORS_M * random.normal(size=body.JOINT_COUNT)
        shift = unsure * random.normal((0, -0.2, 0), (0.08, 0.2, 0.3))
        yield _moved(clip, depths, unsure * random.normal(0, 0.5), shift)


def _moved(recording: Recording, depths: Array, lean: Array, shift: Array) -> Recording:
    """`depths` `[T, 13]` along z, `lean` `[T, 1]` about x through the hips, `shift` `[T, 3]`."""
    joints = recording.track.joints.astype(np.float64)
    hips = joints[:, HIPS].mean(axis=1, keepdims=True)
    joints -= hips
    joints[..., 2] += depths
    joints[..., [1, 0, 2]] = turned(joints[..., [1, 0, 2]], lean)
    joints += hips + shift[:, None]
    return replace(recording, track=replace(recording.track, joints=joints.astype(np.float32)))
