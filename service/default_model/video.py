"""Simulates the pose errors of video without depth, which rendered people largely lack."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from capture.simulator.camera import Array
from capture.simulator.handwork import drift
from capture.simulator.rig import RATE_HZ, turned
from capture.skeleton import joints as body
from service.default_model.trials import HIPS
from service.recognition.dataset import Recording

DEPTH_ERRORS_M = np.array([4, 2, 2, 5, 5, 9, 9, 0, 0, 9, 9, 12, 12]) / 100
ENTRY_CLIP_S = 7.0
SHORTEST_ENTRY_M = 0.6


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


def entries(recording: Recording, random: np.random.Generator) -> Iterator[Recording]:
    """Visits that begin in mid-stride under the camera, with only head and shoulders in view.

    Such a worker faces away. Bent arms alone do not prove a load, so carrying is made into walking
    with the hands hidden.
    """
    for label in recording.labels:
        start_s = label.end_s - random.uniform(1.2, 2.5)
        laden = label.activity == "carry"
        track = recording.track.between(start_s, label.end_s if laden else start_s + ENTRY_CLIP_S)
        if label.activity not in ("walk", "carry") or start_s < label.start_s or len(track) < 10:
            continue
        unsure = np.exp(-(((track.t - track.t[0]) / random.uniform(0.4, 1.0)) ** 2))[:, None]
        confidence = track.confidence.copy()
        confidence[:, body.LEFT_KNEE :] *= unsure < 0.1
        confidence[:, body.LEFT_ELBOW :] *= unsure < random.uniform(0.05, 1.2)
        clip = replace(recording, track=replace(track, confidence=confidence))
        if laden:
            if np.ptp(track.joints[:, HIPS[0]], axis=0).max() < SHORTEST_ENTRY_M:
                continue
            confidence[:, [body.LEFT_WRIST, body.RIGHT_WRIST]] = 0
            clip = replace(clip, labels=(replace(label, activity="walk"),))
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
