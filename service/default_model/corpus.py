"""Assembles the default model's training set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from capture.simulator.body import Body
from capture.simulator.crews import Area, random_shift
from capture.simulator.motion import Motion, retarget
from capture.skeleton import joints as body
from capture.skeleton.tracks import Track
from service.default_model import video
from service.default_model.errors import ErrorBank
from service.default_model.trials import HIPS, Captured, labels_of, with_labels
from service.recognition.dataset import Recording
from service.recognition.labels import Label

# Rendered scripts have lower seeds than these, and held-out ones higher.
SEEDS = range(10_000, 10_400)
SCRIPT_S = 60.0
TASKS = (0.3, 0.58, 0.12)
"""Mostly work, which is the most varied."""
ROOMY = Area((2.0, 6.5), (-0.5, 0.5))
RENDERED_COPIES = 2
CMU_COPIES = 12
CLEAN_EVERY = 8
"""One in this many stays free of capture's errors, as tracks from other sensors are."""
VIDEO_SHARE = 0.3
STILL_ELBOWS_M = 0.07
"""Without depth, elbows that stray less than this are lost in capture's noise."""
WRISTS, ELBOWS = [body.LEFT_WRIST, body.RIGHT_WRIST], [body.LEFT_ELBOW, body.RIGHT_ELBOW]
UW_IOM_STEADYING = np.hanning(15) / np.hanning(15).sum()


def corpus(
    captured: Sequence[Captured],
    uw_iom: Sequence[Recording],
    cmu_mocap: Sequence[Recording],
    seeds: range = SEEDS,
) -> Iterator[Recording]:
    bank, random = ErrorBank(captured), np.random.default_rng(0)

    def teachable(one: Captured) -> Iterator[Recording]:
        if one.has_depth:
            yield one.recording
        else:
            labels = tuple(replace(x, activity=_provable(x, one)) for x in one.recording.labels)
            recording = video.misjudged(replace(one.recording, labels=labels), random)
            yield recording
            yield from video.entries(recording, random)

    def as_captured(name: str, motion: Motion, copy: int) -> Iterator[Recording]:
        if copy % CLEAN_EVERY:
            yield from teachable(bank.disturb(name, motion, random.random() > VIDEO_SHARE, random))
        else:
            joints = motion.joints.astype(np.float32)
            track = Track(motion.t, joints, np.ones(joints.shape[:2], np.float32))
            yield Recording(name, track[::2], labels_of(motion, name))

    def on_any_body(recording: Recording) -> Motion:
        return with_labels(retarget(recording.track, Body.random(random)), recording)

    for one in list(captured) * RENDERED_COPIES:
        yield from teachable(one)
    for seed in seeds:
        script = random_shift(seed, SCRIPT_S, ROOMY, TASKS)
        yield from as_captured(f"script-{seed}", script.motion(), seed)
    for recording in cmu_mocap:
        for copy in range(CMU_COPIES):
            yield from as_captured(f"cmu-{recording.name}", on_any_body(recording), copy)
    for copy, recording in enumerate(uw_iom):
        # Retargeted and disturbed like the rest, so that its source does not give its labels away.
        yield from as_captured(f"uw-iom-{recording.name}", on_any_body(_steadied(recording)), copy)


def _provable(label: Label, captured: Captured) -> str:
    """What a stretch of video is taught as. Hidden hands must not be taken for busy or laden ones.

    Otherwise everyone who stands with their back to the camera would count as working. What is
    taught as `idle` here comes out `unknown`, since `idle` needs a hand in sight.
    """
    track = captured.recording.track
    rows = (track.t >= label.start_s + 1) & (track.t < label.end_s)
    hands = track.confidence[rows][:, WRISTS].max(axis=1)
    if not rows.any() or np.median(hands) >= body.SEEN_CONFIDENCE:
        return label.activity
    elbows = captured.truth[rows][:, ELBOWS]
    stray_m = np.linalg.norm(elbows - np.median(elbows, axis=0), axis=2).mean(axis=0).max()
    if label.activity == "carry":
        return "idle" if stray_m < STILL_ELBOWS_M else "walk"
    return "idle" if label.activity == "tool_work" and stray_m < STILL_ELBOWS_M else label.activity


def _steadied(recording: Recording) -> Recording:
    """UW-IOM's distance from the camera swings by a metre as people bend. This damps it."""
    joints = recording.track.joints.copy()
    distance = joints[:, HIPS, 2].mean(axis=1)
    padded = np.pad(distance, len(UW_IOM_STEADYING) // 2, mode="edge")
    steady = 0.5 * np.convolve(padded, UW_IOM_STEADYING, "valid")
    joints[..., 2] += (steady - distance)[:, None]
    return replace(recording, track=replace(recording.track, joints=joints))
