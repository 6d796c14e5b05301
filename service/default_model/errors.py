"""Gives clean motion the errors of real capture, at a thousandth of the cost of rendering it.

Each labelled stretch borrows the errors, confidences and evidence of a rendered stretch of the
same activity in a similar posture. Errors are carried over in the body's own axes.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from capture.simulator.camera import Array
from capture.simulator.motion import Motion
from capture.simulator.rig import turned
from capture.skeleton import joints as body
from capture.skeleton.tracks import Track, concatenate
from service.default_model.trials import HIPS, Captured, labels_of
from service.recognition.dataset import Recording

BRIEF_ACTIVITIES = ("pick_up", "put_down")
"""Their errors follow the movement, so they are stretched to fit rather than repeated."""
NEAREST = 6
JOIN_S = 0.8
"""How fast one stretch's errors give way to the next's."""
MIRROR = np.array([-1, 1, 1])


@dataclass(frozen=True, slots=True)
class _Lender:
    track: Track
    errors: Array
    posture: Array


class ErrorBank:
    def __init__(self, captured: Iterable[Captured]) -> None:
        self._lenders: defaultdict[tuple[str, bool], list[_Lender]] = defaultdict(list)
        for one in captured:
            track = one.recording.track
            for label in one.recording.labels:
                rows = (track.t >= label.start_s) & (track.t < label.end_s)
                whole = rows.sum() > 7 * (label.end_s - label.start_s) > 7
                if whole and np.isfinite(track.joints[rows]).all():
                    lenders = self._lenders[label.activity, one.has_depth]
                    lenders += _both_ways(track[rows], one.truth[rows])

    def disturb(
        self, name: str, motion: Motion, has_depth: bool, random: np.random.Generator
    ) -> Captured:
        pieces, last_error = [], None
        for start_s, end_s, activity in motion.segments():
            rows = (motion.t >= start_s) & (motion.t <= end_s)
            lenders = self._lenders[activity or "idle", has_depth]
            posture = _posture(motion.joints[rows])
            distances = [np.abs(lender.posture - posture).sum() for lender in lenders]
            lender = lenders[random.choice(np.argsort(distances)[:NEAREST])]
            t, order = _schedule(lender.track.t, end_s - start_s, activity in BRIEF_ACTIVITIES)
            truth = motion.joints_at(start_s + t)
            errors = turned(lender.errors[order], _heading(truth)[:, None])
            if last_error is not None:
                errors += (last_error - errors[0]) * np.exp(-t / JOIN_S)[:, None, None]
            last_error, lent = errors[-1], lender.track[order]
            joints = (truth + errors).astype(np.float32)
            pieces.append(
                Track(start_s + t, joints, lent.confidence, lent.evidence, lent.evidence_names)
            )
        recording = Recording(name, concatenate(pieces), labels_of(motion, name))
        return Captured(recording, motion.joints_at(recording.track.t), has_depth)


def _both_ways(track: Track, truth: Array) -> list[_Lender]:
    errors = track.joints - truth
    # Without depth the whole body is misplaced, which no feature sees. Only its wobble counts.
    errors -= errors[:, HIPS].mean(axis=(0, 1))
    errors = turned(errors, -_heading(truth)[:, None])
    swap = list(body.MIRRORED)
    other = Track(
        track.t, track.joints, track.confidence[:, swap], track.evidence, track.evidence_names
    )
    return [
        _Lender(track, errors, _posture(truth)),
        _Lender(other, errors[:, swap] * MIRROR, _posture(truth[:, swap] * MIRROR)),
    ]


def _schedule(lent_t: Array, seconds: float, stretch: bool) -> tuple[Array, NDArray[np.intp]]:
    """Times within a stretch of this length, and the lender's row for each."""
    step, last = float(np.median(np.diff(lent_t))), len(lent_t) - 1
    t = np.arange(0, max(seconds - step / 2, step / 2), step)
    if stretch:
        return t, np.rint(t / seconds * last).astype(np.intp)
    return t, last - np.abs(np.arange(len(t)) % (2 * last) - last)


def _heading(joints: Array) -> Array:
    left = joints[:, body.LEFT_HIP] - joints[:, body.RIGHT_HIP]
    return np.asarray(np.arctan2(-left[:, 2], left[:, 0]))


def _posture(joints: Array) -> Array:
    """The middle half's mean pose in the body's own axes, and its speed over the floor."""
    middle = joints[len(joints) // 4 : len(joints) - len(joints) // 4]
    hips = middle[:, HIPS].mean(axis=1, keepdims=True)
    pose = turned(middle - hips, -_heading(middle)[:, None]).mean(axis=0)
    return np.append(pose, min(float(np.ptp(hips[:, 0, ::2], axis=0).max()), 1.0))
