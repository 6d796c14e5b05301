"""Reads COCO's 17 keypoints, as COCO's own files, AlphaPose, MMPose or a NumPy array hold them."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capture.skeleton.importers.keypoints import Array, Detections, typical_step

_SURE_FROM = 0.3
"""These networks place every joint, seen or not. MMPose draws those above this score."""
_COUNTS = (17, 23, 26, 133, 136)
"""COCO's, and the sets that add feet, face or hands after them."""
_HIDDEN_SCORE = 0.2


def coco_detections(document: Any) -> Detections:
    """From parsed JSON. Raises `ValueError` and the like for another kind of document."""
    frames, people = [], []
    looked_at: list[float] = []
    for frame, person in _people(document):
        looked_at.append(frame)
        if person and "keypoints" in person:
            frames.append(frame)
            people.append(person)
    if not looked_at:
        raise ValueError("it lists no keypoints")
    order = np.argsort(frames, kind="stable")
    points = np.reshape([_points(people[row]) for row in order], (-1, 17, 3))
    seen_in = np.array(frames, float)[order]
    numbers = [people[row].get("track_id", -1) for row in order]
    followed = all(isinstance(x, int) and x >= 0 for x in numbers)
    followed = followed and len(set(zip(seen_in, numbers, strict=True))) == len(numbers)
    identities = np.array(numbers, np.intp) if followed else None
    step = typical_step(np.array(looked_at))
    return Detections(seen_in, _with_scores(points), step, _SURE_FROM, identities)


def array_detections(array: NDArray[Any]) -> Detections:
    """From `[frames, 17, C]` or `[frames, people, 17, C]`: x, y and optionally a score."""
    if array.ndim not in (3, 4) or array.shape[-2] != 17 or array.shape[-1] not in (2, 3):
        raise ValueError(f"its shape is {array.shape}, not [frames, people, 17, 2 or 3]")
    people = array.shape[1] if array.ndim == 4 else 1
    points = np.ones((len(array) * people, 17, 3))
    points[..., : array.shape[-1]] = array.reshape(-1, *array.shape[-2:])
    if (points[..., 2] < 0).any() or (points[..., 2] > 2).any():
        raise ValueError("the third of each keypoint's numbers is not a score")
    frames = np.arange(len(array), dtype=np.float64).repeat(people)
    return Detections(frames, _with_scores(points), 1.0, _SURE_FROM)


def _people(document: Any) -> Iterator[tuple[float, Any]]:
    """Each person with the frame's number, and None for each frame that may be empty."""
    images = {}
    if isinstance(document, dict):
        images = {each["id"]: each for each in document.get("images", ())}
        document = document["instance_info" if "instance_info" in document else "annotations"]
    if len({each.get("video_id", each.get("vid_id")) for each in images.values()}) > 1:
        raise ValueError("it holds several videos, so split it")
    numbers = {key: _frame_number(image) for key, image in images.items()}
    if len(set(numbers.values())) < len(numbers):
        raise ValueError("its images are not numbered as the frames of one video")
    yield from ((number, None) for number in numbers.values())
    for entry in document:
        if "instances" in entry:
            yield from ((float(entry["frame_id"]), each) for each in [None, *entry["instances"]])
        else:
            image = entry["image_id"]
            yield numbers[image] if images else _frame_number({"file_name": image}), entry


def _frame_number(image: Any) -> float:
    if "frame_id" in image:
        return float(image["frame_id"])
    digits = re.findall(r"\d+", PureWindowsPath(str(image.get("file_name", ""))).stem)
    return float(digits[-1] if digits else image["id"])


def _points(person: Any) -> Array:
    points = np.array(person["keypoints"], float)
    if points.ndim == 1 and len(points) % 3 == 0:
        points = points.reshape(-1, 3)
    elif points.ndim == 2 and points.shape[1] == 2:
        points = np.column_stack([points, person.get("keypoint_scores", np.ones(len(points)))])
    if points.shape[1:] != (3,) or len(points) not in _COUNTS:
        raise ValueError(f"a person's keypoints have the shape {points.shape}, not COCO's 17")
    return points[:17]


def _with_scores(points: Array) -> Array:
    """Annotations flag a joint 1 if it is hidden and 2 if it shows. Results hold scores."""
    flags = points[..., 2]
    if (flags == 2).any() and np.isin(flags, (0, 1, 2)).all():
        points[..., 2] = np.choose(flags.astype(int), (0, _HIDDEN_SCORE, 1))
    return points
