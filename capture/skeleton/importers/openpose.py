"""Reads OpenPose's keypoint files, of which there is one for each frame."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from capture.errors import InputError
from capture.skeleton.importers.keypoints import (
    Array,
    Detections,
    is_found,
    link_detections,
    masked_mean,
    typical_step,
)
from capture.skeleton.tracks import Track

MAX_FRAME_BYTES = 8 << 20
MAX_PEOPLE = 200

# Where each model lists the 17 keypoints of COCO. BODY_25B starts with them, in order.
_BODY_25 = [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11]
_COCO_18 = [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]
_COCO_17 = list(range(17))
_FRAME_NAME = re.compile(r"(.*?)_?(\d{1,15})(?:_keypoints)?")
_SURE_FROM = 0.1
"""OpenPose reports only joints that it finds, often with low scores. Below this it is guessing."""


def is_openpose_frame(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not _FRAME_NAME.fullmatch(path.stem):
        return False
    if path.stem.endswith("_keypoints"):
        return True
    with path.open("rb") as file:
        return b'"people"' in file.read(200)


def read_openpose(
    paths: Iterable[Path], fps: float | None, size: tuple[int, int] | None = None
) -> dict[str, list[Track]]:
    """For each video that the frames are of, its people in order of appearance."""
    videos: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in paths:
        if name := _FRAME_NAME.fullmatch(path.stem):
            frames = videos[name[1] or path.resolve().parent.name]
            if (other := frames.setdefault(int(name[2]), path)) != path:
                raise InputError(f"{other} and {path} are the same frame. Remove one.")
    return {
        video: link_detections(video, _read_video(frames), fps, size)
        for video, frames in videos.items()
    }


def _read_video(frames: dict[int, Path]) -> Detections:
    numbers = sorted(frames)
    listed = [_read_frame(frames[number]) for number in numbers]
    people = [person for frame in listed for person in frame]
    sample = [person for person in people[:: 1 + len(people) // 1000] if len(person) == 25]
    layouts = {17: _COCO_17, 18: _COCO_18, 25: _layout_of_25(np.reshape(sample, (-1, 25, 3)))}
    indices = {count: np.array(layout) for count, layout in layouts.items()}
    points = np.reshape([each.take(indices[len(each)], axis=0) for each in people], (-1, 17, 3))
    seen_in = np.repeat(np.array(numbers, float), list(map(len, listed)))
    return Detections(seen_in, points, typical_step(np.array(numbers, float)), _SURE_FROM)


def _layout_of_25(people: Array) -> list[int]:
    """The files do not name their model. Under the right one, the face's points lie together."""
    spreads = []
    for layout in (_BODY_25, _COCO_17):
        face = people[:, layout[:5]]
        found = is_found(face)
        places = np.where(found[..., None], face[..., :2], 0)
        apart = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1).reshape(-1, 25)
        pairs = (found[:, :, None] & found[:, None] & ~np.eye(5, dtype=bool)).reshape(-1, 25)
        spreads.append(masked_mean(apart, pairs))
    return (
        _COCO_17 if (spreads[1] < spreads[0]).sum() > (spreads[0] < spreads[1]).sum() else _BODY_25
    )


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
        if odd := {len(one) for one in found} - {0, 17, 18, 25}:
            raise ValueError(f"a person has {min(odd)} keypoints, not 25, 18 or 17")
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
    return [one for one in found if len(one)]
