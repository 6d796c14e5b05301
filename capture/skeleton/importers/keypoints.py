"""Links 2D keypoints, found frame by frame and in no fixed order, into a track for each person."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.skeleton.features import MAX_GAP_S
from capture.skeleton.joints import BONES, JOINT_COUNT, SEEN_CONFIDENCE
from capture.skeleton.tracks import Track

Array = NDArray[np.float64]

SHORTEST_VISIT_S = 0.5
_FACE_POINTS = 5
"""COCO's order starts with the nose, eyes and ears. Its other 12 joints are in our order."""
_FAINTEST = 0.01
_FEWEST_JOINTS = 4
_LOST_AFTER_S = 2.0
_VELOCITY_MEMORY_S = 0.5
_LONGEST_COAST_S = 1.0
# In mean bone lengths.
_FURTHEST_MOVE = 2.5
_LONGEST_JOIN = 2.5
_SAME_JOINT = 0.2
_MEAN_BONE_M = 0.36
_INNER, _OUTER = np.array(BONES).T


class Detections(NamedTuple):
    """Everyone who was found in a video, in order of frame."""

    frames: Array
    """`[N]` frame numbers."""
    points: Array
    """`[N, 17, 3]`: x, y and score, in COCO's order."""
    frame_step: float
    """How many frames apart the video was looked at."""
    sure_from: float
    """The score from which a joint counts as seen."""
    identities: NDArray[np.intp] | None = None
    """`[N]`, if the tool followed people itself."""


def link_detections(
    name: str, found: Detections, fps: float | None, size: tuple[int, int] | None
) -> list[Track]:
    """The people in order of appearance. `size` is the picture's width and height."""
    if fps is None:
        raise InputError(f"{name} does not hold its frame rate. Give the video's, as in --fps 25.")
    if (step_s := found.frame_step / fps) > MAX_GAP_S + 0.01:
        raise InputError(
            f"The frames of {name} are {step_s:.3g} s apart, too far to tell what anyone does. "
            "Check --fps, or find keypoints in 5 frames a second or more."
        )
    joints = _joints(found.points)
    if joints[..., 2].any() and np.nanmax(np.abs(joints[..., :2])) < 2:
        if size is None:
            raise InputError(
                f"The keypoints of {name} are fractions of the picture, which would distort every "
                "body. Give the image size, as in --size 1920x1080."
            )
        joints[..., :2] *= size
    t = found.frames / fps
    if found.identities is None:
        _join_halves(t, joints)
    bones = _mean_bone(joints)
    kept = ((joints[..., 2] > 0).sum(axis=1) >= _FEWEST_JOINTS) & (bones > 0)
    t, joints, bones = t[kept], joints[kept], bones[kept]
    if found.identities is None:
        people = _follow(t, joints, bones)
    else:
        by_identity: dict[int, list[int]] = {}
        for row, identity in enumerate(found.identities[kept].tolist()):
            by_identity.setdefault(identity, []).append(row)
        people = list(by_identity.values())
    return [
        _track(t[rows], joints[rows], bones[rows], found.sure_from)
        for rows in people
        if len(rows) * step_s >= SHORTEST_VISIT_S - 1e-9
    ]


def typical_step(frames: Array) -> float:
    steps = np.diff(np.unique(frames))
    return float(np.median(steps)) if len(steps) else 1.0


def masked_mean(values: Array, counted: NDArray[np.bool_]) -> Array:
    """Along the last axis; NaN where none counts."""
    counts = counted.sum(axis=-1)
    return np.asarray(values.sum(axis=-1, where=counted) / np.where(counts, counts, np.nan))


def is_found(points: Array) -> NDArray[np.bool_]:
    """Tools put a joint that they did not find at the origin, some with a faint score."""
    sane = (np.abs(points) < 1e6).all(axis=-1)
    return np.asarray(sane & (points[..., 2] > _FAINTEST) & points[..., :2].any(axis=-1))


def _joints(points: Array) -> Array:
    """`[N, 13, 3]`, with NaN places where missing. The head is the middle of the face."""
    points = np.where(is_found(points)[..., None], points, 0)
    face, joints = points[:, :_FACE_POINTS].mT, points[:, -JOINT_COUNT:].copy()
    joints[:, 0, :2] = masked_mean(face[:, :2], face[:, 2:] > 0)
    joints[:, 0, 2] = face[:, 2].max(axis=1)
    joints[joints[..., 2] <= 0] = np.nan, np.nan, 0
    return joints


def _bone_lengths(joints: Array) -> Array:
    return np.asarray(np.linalg.norm(joints[..., _OUTER, :2] - joints[..., _INNER, :2], axis=-1))


def _mean_bone(joints: Array) -> Array:
    lengths = _bone_lengths(joints)
    return masked_mean(lengths, lengths > 0)


def _frames(t: Array) -> list[tuple[int, int]]:
    starts = np.flatnonzero(np.diff(t, prepend=-np.inf)).tolist()
    return list(itertools.pairwise([*starts, len(t)]))


def _join_halves(t: Array, joints: Array) -> None:
    """In place: a body that is listed in two parts moves into the first, and the second is empty.

    Parts belong together if they agree on the joints that both have, and the bones between them
    are of a body's length.
    """
    found, bones = joints[..., 2] > 0, _mean_bone(joints)
    partial = found.sum(axis=1) < JOINT_COUNT
    for first, stop in _frames(t):
        for a, b in itertools.combinations(first + np.flatnonzero(partial[first:stop]), 2):
            shared = found[a] & found[b]
            if shared.sum() > 2 or not (found[a].any() and found[b].any()):
                continue
            bone = np.fmax(bones[a], bones[b])
            whole = np.where(found[a, :, None], joints[a], joints[b])
            apart = np.linalg.norm(joints[a, shared, :2] - joints[b, shared, :2], axis=1)
            within = (found[[a, b]][:, _INNER] & found[[a, b]][:, _OUTER]).any(axis=0)
            between = _bone_lengths(whole)[~within]
            touch = shared.any() or (between > 0).any()
            too_far = (apart > _SAME_JOINT * bone).any() or (between > _LONGEST_JOIN * bone).any()
            if touch and bone > 0 and not too_far:
                joints[a], joints[b] = whole, (np.nan, np.nan, 0)
                found[a], found[b] = whole[:, 2] > 0, False


@dataclass(slots=True)
class _Person:
    rows: list[int]
    velocity: complex = 0j


def _follow(t: Array, joints: Array, bones: Array) -> list[list[int]]:
    """Each person's rows. Matching with where each should be by now keeps those who cross apart."""
    from scipy.optimize import linear_sum_assignment

    everyone: list[_Person] = []
    recent: list[_Person] = []
    points, times = joints[..., 0] + 1j * joints[..., 1], t.tolist()
    for first, stop in _frames(t):
        recent = [x for x in recent if times[first] - times[x.rows[-1]] <= _LOST_AFTER_S]
        last = [person.rows[-1] for person in recent]
        elapsed = times[first] - t[last]
        drift = np.minimum(elapsed, _LONGEST_COAST_S) * [person.velocity for person in recent]
        shifts = points[first:stop, None] - points[last]
        known = ~np.isnan(shifts)
        # Someone who was hidden may as well have stopped, which is second best.
        ahead, stopped = (masked_mean(np.abs(shifts - x), known) for x in (drift[:, None], 0))
        misses = np.fmin(np.fmin(ahead / bones[last], 1 + stopped / bones[last]), _FURTHEST_MOVE)
        pairs = zip(*(side.tolist() for side in linear_sum_assignment(misses)), strict=True)
        matches = {new: old for new, old in pairs if misses[new, old] < _FURTHEST_MOVE}
        for new in range(stop - first):
            if (old := matches.get(new)) is None:
                everyone.append(_Person([first + new]))
                recent.append(everyone[-1])
                continue
            person, velocity = recent[old], shifts[new, old][known[new, old]].mean() / elapsed[old]
            weight = max(1 / len(person.rows), min(1, elapsed[old] / _VELOCITY_MEMORY_S))
            person.velocity += weight * (velocity - person.velocity)
            person.rows.append(first + new)
    return [person.rows for person in everyone]


def _track(t: Array, joints: Array, bones: Array, sure_from: float) -> Track:
    """Scaled to roughly metres, with y up and z = 0, which marks a track as 2D."""
    metres = _MEAN_BONE_M / np.median(bones)
    x, y, score = joints.transpose(2, 0, 1)
    flat = np.stack([x * metres, -y * metres, x * 0], axis=-1)
    seen = SEEN_CONFIDENCE + (1 - SEEN_CONFIDENCE) * score.clip(0, 1)
    confidence = np.where(score >= sure_from, seen, score)
    return Track(t, flat.astype(np.float32), confidence.astype(np.float32))
