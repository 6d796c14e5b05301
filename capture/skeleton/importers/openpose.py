"""Turns OpenPose's keypoint files, one for each frame, into a 2D track for each person."""

import itertools
import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.skeleton.joints import BONES, JOINT_COUNT, SEEN_CONFIDENCE
from capture.skeleton.tracks import Track

MAX_FRAME_BYTES = 8 << 20
MAX_PEOPLE = 200

# BODY_25 and COCO, by number of keypoints: the face's, then the other 12 joints in our order.
_LAYOUTS = {
    25: np.array([0, 15, 16, 17, 18, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11]),
    18: np.array([0, 14, 15, 16, 17, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]),
}
_FACE_POINTS = 5
_FRAMES_AT_ONCE = 1024
_FRAME_NAME = re.compile(r"(.*?)_?(\d{1,15})(?:_keypoints)?")
_DETECTED = 0.1
"""OpenPose reports only joints that it finds, often with low scores. Below this it is guessing."""
_FEWEST_JOINTS = 4
_LOST_AFTER_S = 2.0
_SHORTEST_VISIT_S = 0.5
_FURTHEST_MOVE = 2.5  # in bone lengths
_MEAN_BONE_M = 0.36
_INNER, _OUTER = np.array(BONES).T

Array = NDArray[np.float64]
Keypoints = Array
"""`[P, 13, 3]`: x, y and score. NaN coordinates where a joint was not found."""


def read_openpose(folder: Path, fps: float) -> dict[str, list[Track]]:
    """For each video whose files are in the folder, its people in order of appearance."""
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. Name the one given to OpenPose's --write_json."
        )
    if not 0.1 <= fps <= 1000:
        raise InputError(f"A frame rate of {fps:g} is not possible. Give the video's own rate.")
    videos: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in sorted(folder.glob("[!.]*.json"), key=str):
        if name := _FRAME_NAME.fullmatch(path.stem):
            frames = videos[name[1] or folder.resolve().name]
            if (other := frames.setdefault(int(name[2]), path)) != path:
                raise InputError(f"{other} and {path} are the same frame. Remove one.")
    if not videos:
        raise InputError(f"{folder} holds no files named like video_000000000000_keypoints.json.")
    return {video: _read_video(frames, fps) for video, frames in videos.items()}


def _read_video(frames: dict[int, Path], fps: float) -> list[Track]:
    numbers = sorted(frames)
    blocks = [
        _read_block({number: frames[number] for number in numbers[at : at + _FRAMES_AT_ONCE]})
        for at in range(0, len(numbers), _FRAMES_AT_ONCE)
    ]
    seen_in, keypoints, bones = map(np.concatenate, zip(*blocks, strict=True))
    t = seen_in / fps
    return [
        _track(t[rows], keypoints[rows], bones[rows])
        for rows in _follow(t, keypoints, bones, max(_LOST_AFTER_S, 1.5 / fps))
        if len(rows) >= _SHORTEST_VISIT_S * fps
    ]


def _follow(t: Array, keypoints: Keypoints, bones: Array, lost_after_s: float) -> list[list[int]]:
    """Each person's rows. OpenPose lists people in no fixed order, so each is matched to the
    nearest seen lately."""
    from scipy.optimize import linear_sum_assignment

    everyone: list[list[int]] = []
    recent: list[list[int]] = []
    points, times = keypoints[..., 0] + 1j * keypoints[..., 1], t.tolist()
    starts = np.flatnonzero(np.diff(t, prepend=-1)).tolist()
    for first, stop in itertools.pairwise([*starts, len(t)]):
        recent = [rows for rows in recent if times[first] - times[rows[-1]] <= lost_after_s]
        last = [rows[-1] for rows in recent]
        distances = np.abs(points[first:stop, None] - points[last])
        moves = np.fmin(_mean(distances, distances >= 0) / bones[last], _FURTHEST_MOVE)
        pairs = zip(*(side.tolist() for side in linear_sum_assignment(moves)), strict=True)
        matches = {new: recent[old] for new, old in pairs if moves[new, old] < _FURTHEST_MOVE}
        for new in range(stop - first):
            if new in matches:
                matches[new].append(first + new)
            else:
                everyone.append([first + new])
                recent.append(everyone[-1])
    return everyone


def _read_block(frames: dict[int, Path]) -> tuple[Array, Keypoints, Array]:
    """The frame number, keypoints and mean bone length of everyone who shows enough of a body."""
    listed = [_read_frame(path) for path in frames.values()]
    numbers = np.repeat(np.array(list(frames), float), list(map(len, listed)))
    keypoints = _keypoints(np.reshape(list(itertools.chain(*listed)), (-1, len(_LAYOUTS[25]), 3)))
    lengths = np.hypot(*(keypoints[:, _OUTER, :2] - keypoints[:, _INNER, :2]).transpose(2, 0, 1))
    bones = _mean(lengths, lengths > 0)
    kept = ((keypoints[..., 2] > 0).sum(axis=1) >= _FEWEST_JOINTS) & (bones > 0)
    return numbers[kept], keypoints[kept], bones[kept]


def _read_frame(path: Path) -> list[Array]:
    try:
        if path.stat().st_size > MAX_FRAME_BYTES:
            raise ValueError(f"it is over the limit of {MAX_FRAME_BYTES >> 20} MiB")
        people = json.loads(path.read_bytes())["people"]
        if len(people) > MAX_PEOPLE:
            raise ValueError(f"it has more than the limit of {MAX_PEOPLE} people")
        # Before version 1.3 the key had no suffix.
        listed = [one.get("pose_keypoints_2d", one.get("pose_keypoints")) for one in people]
        found = [np.array(values, float).reshape(-1, 3) for values in listed]
        if odd := {len(one) for one in found} - {0, *_LAYOUTS}:
            raise ValueError(f"a person has {min(odd)} keypoints, not BODY_25's 25 or COCO's 18")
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
    return [one.take(_LAYOUTS[len(one)], axis=0) for one in found if len(one)]


def _keypoints(listed: Array) -> Keypoints:
    """The head is the middle of what was found of the face."""
    listed[~(np.abs(listed) < 1e6).all(axis=2)] = 0
    face, keypoints = listed[:, :_FACE_POINTS].mT, listed[:, -JOINT_COUNT:].copy()
    keypoints[:, 0, :2] = _mean(face[:, :2], face[:, 2:] > 0)
    keypoints[:, 0, 2] = face[:, 2].max(axis=1)
    keypoints[keypoints[..., 2] <= 0] = np.nan, np.nan, 0
    return keypoints


def _mean(values: Array, counted: NDArray[np.bool_]) -> Array:
    """Along the last axis; NaN where none counts."""
    counts = counted.sum(axis=-1)
    return np.asarray(values.sum(axis=-1, where=counted) / np.where(counts, counts, np.nan))


def _track(t: Array, keypoints: Keypoints, bones: Array) -> Track:
    """Scaled to roughly metres, with y up and z = 0, which marks a track as 2D."""
    metres = _MEAN_BONE_M / np.median(bones)
    x, y, score = keypoints.transpose(2, 0, 1)
    joints = np.stack([x * metres, -y * metres, x * 0], axis=-1)
    seen = SEEN_CONFIDENCE + (1 - SEEN_CONFIDENCE) * score.clip(0, 1)
    confidence = np.where(score >= _DETECTED, seen, score)
    return Track(t, joints.astype(np.float32), confidence.astype(np.float32))
