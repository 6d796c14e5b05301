"""Everything that the default model learns from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from capture.simulator.body import Body
from capture.simulator.crews import Area, random_shift
from capture.simulator.motion import Motion, retarget
from capture.tracks import Track
from service.default_model.errors import ErrorBank
from service.default_model.trials import HIPS, Captured, labels_of, with_labels
from service.recognition.dataset import Recording
from service.recognition.options import TrainingOptions

OPTIONS = TrainingOptions(
    effort=1.0, uniform_transitions=True, broad_durations=True, hidden_hands_unknown=("idle",)
)

# Unrendered scripts have seeds from here on. Rendered ones lie below, and held-out ones above.
FIRST_SEED = 10_000
SCRIPTS = 400
SCRIPT_S = 60.0
ROOMY = Area((2.0, 6.5), (-0.5, 0.5))
CMU_COPIES = 8
CLEAN_EVERY = 8
"""One in this many stays free of capture's errors, as tracks from other sensors are."""
VIDEO_SHARE = 0.3
UW_IOM_STEADYING = np.hanning(15) / np.hanning(15).sum()


def corpus(
    captured: Sequence[Captured], uw_iom: Sequence[Recording], cmu_mocap: Sequence[Recording]
) -> Iterator[Recording]:
    bank, random = ErrorBank(captured), np.random.default_rng(0)

    def as_captured(name: str, motion: Motion, copy: int) -> Recording:
        if copy % CLEAN_EVERY:
            return bank.disturb(name, motion, random.random() > VIDEO_SHARE, random)
        joints = motion.joints.astype(np.float32)
        track = Track(motion.t, joints, np.ones(joints.shape[:2], np.float32))
        return Recording(name, track[::2], labels_of(motion, name))

    def on_any_body(recording: Recording) -> Motion:
        return with_labels(retarget(recording.track, Body.random(random)), recording)

    yield from (one.recording for one in captured)
    for seed in range(FIRST_SEED, FIRST_SEED + SCRIPTS):
        yield as_captured(f"script-{seed}", random_shift(seed, SCRIPT_S, ROOMY).motion(), seed)
    for recording in cmu_mocap:
        for copy in range(CMU_COPIES):
            yield as_captured(f"cmu-{recording.name}-{copy}", on_any_body(recording), copy)
    for copy, recording in enumerate(uw_iom):
        # Retargeted and disturbed like the rest, so that its source does not give its labels away.
        yield as_captured(f"uw-iom-{recording.name}", on_any_body(_steadied(recording)), copy)


def _steadied(recording: Recording) -> Recording:
    """UW-IOM's distance from the camera swings by a metre as people bend. This takes that out."""
    joints = recording.track.joints.copy()
    distance = joints[:, HIPS, 2].mean(axis=1)
    padded = np.pad(distance, len(UW_IOM_STEADYING) // 2, mode="edge")
    steady = 0.5 * np.convolve(padded, UW_IOM_STEADYING, "valid")
    joints[..., 2] += (steady - distance)[:, None]
    return replace(recording, track=replace(recording.track, joints=joints))
