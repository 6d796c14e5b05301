"""Reads Kinect skeletons: NTU's files, Azure Kinect's JSON, and arrays or CSV by joint name."""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capture.skeleton.importers.keypoints import Array
from capture.skeleton.importers.skeletons import joint_columns, skeleton_track
from capture.skeleton.tracks import Track

NTU_FPS = 30.0
_NTU_JOINTS = [3, 4, 8, 5, 9, 6, 10, 12, 16, 13, 17, 14, 18]
"""Our joints among the 25 of Kinect 2's `JointType`."""
_STATE_CONFIDENCE = (0.0, 0.25, 1.0)
"""Not tracked, inferred and tracked."""
_AXIS_COLUMN = re.compile(r"(.+?)[\W_]*(?:pos(?:ition)?[\W_]*)?([xyz])", re.IGNORECASE)


def read_ntu(text: str, fps: float | None) -> list[Track]:
    """The count of frames; then for each its count of bodies; then each body and its joints."""
    lines = iter(filter(str.strip, text.splitlines()))
    bodies: defaultdict[str, dict[int, Array]] = defaultdict(dict)
    try:
        for frame in range(int(next(lines))):
            for _ in range(int(next(lines))):
                identity = next(lines).split()[0]
                rows = [next(lines) for _ in range(int(next(lines)))]
                joints = np.array([rows[joint].split() for joint in _NTU_JOINTS], float)
                bodies[identity][frame] = joints[:, [0, 1, 2, 11]]
    except StopIteration:
        raise ValueError("it is cut short") from None
    tracks = []
    for frames in bodies.values():
        t, read = np.array(list(frames)) / (fps or NTU_FPS), np.array(list(frames.values()))
        confidence = np.take(_STATE_CONFIDENCE, read[..., 3].astype(int))
        tracks.append(skeleton_track(t, read[..., :3], confidence, level=True))
    return tracks


def read_azure(document: Any) -> list[Track]:
    """What the Body Tracking SDK's `offline_processor` writes."""
    bodies: defaultdict[int, dict[float, Any]] = defaultdict(dict)
    for frame in document["frames"]:
        t = (frame["timestamp_usec"] - document["frames"][0]["timestamp_usec"]) / 1e6
        for each in frame["bodies"]:
            bodies[each["body_id"]][t] = each["joint_positions"]
    return [
        _named(np.array(list(x)), np.array(list(x.values()), float), document["joint_names"])
        for x in bodies.values()
    ]


def read_named_arrays(arrays: Mapping[str, NDArray[Any]], fps: float | None) -> list[Track]:
    """A track file's arrays, but with other names for the joints, and perhaps no `t`."""
    joints = arrays["joints"].astype(float)
    t = arrays["t"].astype(float) if "t" in arrays else _counted(len(joints), fps)
    names = arrays["joint_names"].astype(str).tolist()
    return [_named(t, joints, names, arrays.get("confidence"))]


def read_named_columns(text: str, fps: float | None) -> list[Track]:
    """A row for each frame, with columns such as `ShoulderLeft_X`. `body_id` tells people apart."""
    lines = list(filter(str.strip, text.splitlines()))
    delimiter = max(",;\t", key=lines[0].count)
    header, *rows = csv.reader(lines, delimiter=delimiter)
    titles = [re.sub(r"[\W_]", "", title.lower()) for title in header]
    axes: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for at, title in enumerate(header):
        if found := _AXIS_COLUMN.fullmatch(title.strip()):
            axes[found[1]][found[2].lower()] = at
    names = [name for name in axes if len(axes[name]) == 3]
    joint_columns(names)

    def numbers(rows: Sequence[Sequence[str]], columns: Sequence[int]) -> Array:
        return np.array([[x[at].replace(",", ".") or "nan" for at in columns] for x in rows], float)

    def column(*known: str) -> int | None:
        return next((titles.index(title) for title in known if title in titles), None)

    identity, frame = column("bodyid", "trackingid"), column("frame", "frameid", "framenumber")
    time = None if fps else column("t", "times", "time", "seconds")
    bodies = defaultdict(list)
    for row in rows:
        bodies["" if identity is None else row[identity]].append(row)
    tracks = []
    for own in bodies.values():
        joints = numbers(own, [axes[name][axis] for name in names for axis in "xyz"])
        t = _counted(len(own), fps) if time is None else numbers(own, [time])[:, 0]
        if fps and frame is not None:
            t = numbers(own, [frame])[:, 0] / fps
        if len(t) > 1 and np.median(np.diff(t)) > 1:
            raise ValueError("its times are not in seconds, so give its rate, as in --fps 30")
        tracks.append(_named(t, joints.reshape(len(own), -1, 3), names))
    return tracks


def _counted(frames: int, fps: float | None) -> Array:
    if fps is None:
        raise ValueError("it holds no times, so give its rate, as in --fps 30")
    return np.arange(frames) / fps


def _named(t: Array, joints: Array, names: Sequence[str], confidence: Array | None = None) -> Track:
    if joints.shape != (len(t), len(names), 3):
        raise ValueError(f"its joints have the shape {joints.shape}, not [frames, names, 3]")
    # Kinect leaves a joint that it has lost at the origin.
    given = np.where(joints.any(axis=2), 1.0 if confidence is None else confidence, 0.0)
    columns = joint_columns(names)
    sources, known = [x or 0 for x in columns], [x is not None for x in columns]
    return skeleton_track(t, joints[:, sources], given[:, sources] * known, level=True)
