"""Assembles the default model's training set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from capture.simulator.body import Body
from capture.simulator.crews import Area, random_shift
from capture.simulator.motion import Motion, retarget
from capture.simulator.script import Script
from capture.skeleton.tracks import Track
from service.default_model import video
from service.default_model.errors import BRIEF_ACTIVITIES, ErrorBank
from service.default_model.photo_poses import PhotoPose, animated
from service.default_model.rendered import TASKS
from service.default_model.trials import HIPS, Captured, labels_of, with_labels
from service.recognition.dataset import Recording

# Rendered scripts have lower seeds than these, and held-out ones higher.
SEEDS = range(10_000, 10_400)
SCRIPT_S = 60.0
DRILL_SEEDS = range(20_000, 20_090)
ROOMY = Area((2.0, 6.5), (-0.5, 0.5))
RENDERED_COPIES = 2
CMU_COPIES = 12
CLEAN_EVERY = 5
"""One in this many stays free of capture's errors, as tracks from other sensors are."""
CLEAN_TASKS = replace(TASKS, pastimes=(*(None,) * 9, "calling"))
"""A skeleton alone cannot tell texting or gesturing from fine work, which is the more common."""
VIDEO_SHARE = 0.5
POSELESS_SHARES = {False: 0.25, True: 0.04}
"""By whether there is depth."""
SLOW_SHARE = 0.12
SLOW_RATES_HZ = (2, 3, 5)
BRIEF_VISITS = 3
"""Cut from each track. Clips and visits are often short, and start in the middle of things."""
UW_IOM_STEADYING = np.hanning(15) / np.hanning(15).sum()


def corpus(
    captured: Sequence[Captured],
    uw_iom: Sequence[Recording],
    cmu_mocap: Sequence[Recording],
    poses: Sequence[PhotoPose],
    seeds: range = SEEDS,
) -> Iterator[Recording]:
    bank, random = ErrorBank(captured), np.random.default_rng(0)

    def teachable(one: Captured) -> Iterator[Recording]:
        recording = one.recording
        if not one.has_depth:
            recording = video.misjudged(recording, random)
            for clip in video.entries(recording, random):
                yield video.mislabelled(clip, random)
            recording = video.mislabelled(recording, random)
        track = recording.track
        if random.random() < POSELESS_SHARES[one.has_depth]:
            track = video.poseless(track, random)
        if random.random() < SLOW_SHARE:
            track = _slowed(track, random.choice(SLOW_RATES_HZ))
        yield from _with_brief_visits(replace(recording, track=track), random)

    def as_captured(name: str, motion: Motion, copy: int) -> Iterator[Recording]:
        if copy % CLEAN_EVERY:
            yield from teachable(bank.disturb(name, motion, random.random() > VIDEO_SHARE, random))
        else:
            joints = motion.joints.astype(np.float32)
            track = Track(motion.t, joints, np.ones(joints.shape[:2], np.float32))
            clean = Recording(name, track[::2], labels_of(motion, name))
            yield from _with_brief_visits(clean, random)

    def on_any_body(recording: Recording) -> Motion:
        return with_labels(retarget(recording.track, Body.random(random)), recording)

    for one in list(captured) * RENDERED_COPIES:
        yield from teachable(one)
    for seed in seeds:
        script = random_shift(seed, SCRIPT_S, ROOMY, TASKS if seed % CLEAN_EVERY else CLEAN_TASKS)
        yield from as_captured(f"script-{seed}", script.motion(), seed)
    for seed in DRILL_SEEDS[: len(seeds)]:
        yield from as_captured(f"drill-{seed}", _drill(seed), seed * (seed % 2))
    for recording in cmu_mocap:
        for copy in range(CMU_COPIES):
            yield from as_captured(f"cmu-{recording.name}", on_any_body(recording), copy)
    for copy, recording in enumerate(uw_iom):
        # Retargeted and disturbed like the rest, so that its source does not give its labels away.
        yield from as_captured(f"uw-iom-{recording.name}", on_any_body(_steadied(recording)), copy)
    yield from animated(poses, bank, random)


def _with_brief_visits(recording: Recording, random: np.random.Generator) -> Iterator[Recording]:
    yield recording
    track = recording.track
    for start_s in random.choice(track.t, BRIEF_VISITS * (track.t[-1] - track.t[0] > 20)):
        brief = track.between(start_s, start_s + random.uniform(1.2, 6))
        if len(brief) > 2:
            # The end of a lift, without its start, is just somebody standing up.
            labels = [
                x
                for x in recording.labels
                if x.activity not in BRIEF_ACTIVITIES or x.start_s > start_s - 0.4
            ]
            yield replace(recording, track=brief, labels=tuple(labels))


def _slowed(track: Track, rate_hz: float) -> Track:
    return track[np.unique(np.floor(track.t * rate_hz), return_index=True)[1]]


def _drill(seed: int) -> Motion:
    """Sitting down and standing up, or fetching something small, again and again and briskly.

    They look alike, and take too little of a shift to be told apart from one.
    """
    random = np.random.default_rng(seed)
    script = Script(Body.random(random), ROOMY.spot(random), seed=seed)
    while script.t < SCRIPT_S:
        if random.random() < 0.6:
            script.idle(random.uniform(1, 2)).idle(random.uniform(1.5, 3), "sit")
        else:
            script.pick_up("small", random.uniform(0.05, 0.4)).walk_to(ROOMY.spot(random))
            script.put_down(random.uniform(0.05, 1.0))
        if random.random() < 0.6:
            script.walk_to(ROOMY.spot(random))
    motion = script.motion()
    return replace(motion, t=motion.t * random.uniform(0.55, 1.1))


def _steadied(recording: Recording) -> Recording:
    """UW-IOM's distance from the camera swings by a metre as people bend. This damps it."""
    joints = recording.track.joints.copy()
    distance = joints[:, HIPS, 2].mean(axis=1)
    padded = np.pad(distance, len(UW_IOM_STEADYING) // 2, mode="edge")
    steady = 0.5 * np.convolve(padded, UW_IOM_STEADYING, "valid")
    joints[..., 2] += (steady - distance)[:, None]
    return replace(recording, track=replace(recording.track, joints=joints))
