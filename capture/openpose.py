"""Turns OpenPose's keypoint files, one for each frame, into a 2D track for each person."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.skeleton import BONES, JOINT_COUNT, SEEN_CONFIDENCE
from capture.tracks import Track

MAX_FRAME_BYTES = 8 << 20
MAX_PEOPLE = 200

# BODY_25 and COCO, by number of keypoints: the face's, then the other 12 joints in our order.
_LAYOUTS = {
    25: ([0, 15, 16, 17, 18], [5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11]),
    18: ([0, 14, 15, 16, 17], [5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]),
}
_FRAME_NAME = re.compile(r"(.*?)_?(\d{1,15})(?:_keypoints)?")
_DETECTED = 0.1
"""OpenPose reports only joints that it finds, often with low scores. Below this it is guessing."""
_FEWEST_JOINTS = 4
_LOST_AFTER_S = 2.0
_SHORTEST_VISIT_S = 0.5
_FURTHEST_MOVE = 2.5  # in bone lengths
_MEAN_BONE_M = 0.36
_INNER, _OUTER = np.array(BONES).T

Keypoints = NDArray[np.float64]
"""`[13, 3]`: x, y and score. NaN coordinates where a joint was not found."""


@dataclass
class _Person:
    times: list[float] = field(default_factory=list)
    keypoints: list[Keypoints] = field(default_factory=list)


def read_openpose(folder: Path, fps: float) -> dict[str, list[Track]]:
    """For each video whose files are in the folder, its people in order of appearance."""
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. Name the one given to OpenPose's --write_json."
        )
    if not 0.1 <= fps <= 1000:
        raise InputError(f"A frame rate of {fps:g} is not possible. Give the video's own rate.")
    videos: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in sorted(folder.glob("[!.]*.json")):
        if name := _FRAME_NAME.fullmatch(path.stem):
            frames = videos[name[1] or folder.resolve().name]
            if (other := frames.setdefault(int(name[2]), path)) != path:
                raise InputError(f"{other} and {path} are the same frame. Remove one.")
    if not videos:
        raise InputError(f"{folder} holds no files named like video_000000000000_keypoints.json.")
    return {video: _follow(frames, fps) for video, frames in videos.items()}


def _follow(frames: dict[int, Path], fps: float) -> list[Track]:
    """OpenPose lists people in no fixed order, so each is matched to the nearest seen lately."""
    from scipy.optimize import linear_sum_assignment

    everyone: list[_Person] = []
    recent: list[_Person] = []
    for number, path in sorted(frames.items()):
        t, found = number / fps, _read_frame(path)
        recent = [one for one in recent if t - one.times[-1] <= max(_LOST_AFTER_S, 1.5 / fps)]
        moves = np.array([[_move(one.keypoints[-1], new) for one in recent] for new in found])
        moves = moves.reshape(len(found), len(recent))
        pairs = zip(*linear_sum_assignment(moves), strict=True)
        matches = {new: recent[old] for new, old in pairs if moves[new, old] < _FURTHEST_MOVE}
        for index, keypoints in enumerate(found):
            if index not in matches:
                matches[index] = _Person()
                everyone.append(matches[index])
                recent.append(matches[index])
            matches[index].times.append(t)
            matches[index].keypoints.append(keypoints)
    return [_track(one) for one in everyone if len(one.times) >= _SHORTEST_VISIT_S * fps]


def _read_frame(path: Path) -> list[Keypoints]:
    try:
        if path.stat().st_size > MAX_FRAME_BYTES:
            raise ValueError(f"it is over the limit of {MAX_FRAME_BYTES >> 20} MiB")
        people = json.loads(path.read_bytes())["people"]
        if len(people) > MAX_PEOPLE:
            raise ValueError(f"it has more than the limit of {MAX_PEOPLE} people")
        # Before version 1.3 the key had no suffix.
        listed = [one.get("pose_keypoints_2d", one.get("pose_keypoints")) for one in people]
        found = [_keypoints(np.array(values, float).reshape(-1, 3)) for values in listed]
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not an OpenPose keypoint file: {cause}. Write it again, or remove it."
        ) from None
    return [one for one in found if (one[:, 2] > 0).sum() >= _FEWEST_JOINTS and _bone(one) > 0]


def _keypoints(listed: NDArray[np.float64]) -> Keypoints:
    keypoints = np.zeros((JOINT_COUNT, 3))
    if not len(listed):
        return keypoints
    if len(listed) not in _LAYOUTS:
        raise ValueError(f"a person has {len(listed)} keypoints, not BODY_25's 25 or COCO's 18")
    listed[~(np.abs(listed) < 1e6).all(axis=1)] = 0
    face, joints = (listed[rows] for rows in _LAYOUTS[len(listed)])
    if len(face := face[face[:, 2] > 0]):
        keypoints[0] = *face[:, :2].mean(axis=0), face[:, 2].max()
    keypoints[1:] = joints
    keypoints[keypoints[:, 2] <= 0] = np.nan, np.nan, 0
    return keypoints


def _bone(keypoints: Keypoints) -> float:
    """The mean length of the bones that were found, or 0."""
    lengths = np.hypot(*(keypoints[_OUTER, :2] - keypoints[_INNER, :2]).T)
    return float(lengths[lengths > 0].mean()) if (lengths > 0).any() else 0.0


def _move(before: Keypoints, after: Keypoints) -> float:
    distances = np.hypot(*(after[:, :2] - before[:, :2]).T)
    shared = distances[distances >= 0]
    return min(shared.mean() / _bone(before), _FURTHEST_MOVE) if len(shared) else _FURTHEST_MOVE


def _track(person: _Person) -> Track:
    """Scaled to roughly metres, with y up and z = 0, which marks a track as 2D."""
    keypoints = np.array(person.keypoints)
    metres = _MEAN_BONE_M / np.median([_bone(one) for one in keypoints])
    x, y, score = keypoints.transpose(2, 0, 1)
    joints = np.stack([x * metres, -y * metres, x * 0], axis=-1)
    seen = SEEN_CONFIDENCE + (1 - SEEN_CONFIDENCE) * score.clip(0, 1)
    confidence = np.where(score >= _DETECTED, seen, score)
    return Track(np.array(person.times), joints.astype(np.float32), confidence.astype(np.float32))
