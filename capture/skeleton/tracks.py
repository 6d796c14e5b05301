"""One worker's skeleton over time, and the file that holds it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.skeleton.joints import (
    BONES,
    JOINT_COUNT,
    JOINT_NAMES,
    LEFT_ELBOW,
    LEFT_HIP,
    LEFT_KNEE,
    LEFT_SHOULDER,
    LEFT_WRIST,
)
from capture.skeleton.npz import Arrays, read_arrays, write_arrays

MAX_TRACK_BYTES = 1 << 30
"""Unpacked. It holds 45 hours of the 13 joints at 30 Hz."""
MAX_SIGHTINGS = 5_000_000
MAX_HOURS = 100
MAX_EVIDENCE_COLUMNS = 1024
UNIX_TIMES_FROM_S = 1e9
"""A track whose `t` is this large counts from 1970, not from its start."""
_MAX_TIME_S = 1e10  # Unix time in seconds fits; in milliseconds it does not
_MAX_COORDINATE = 1e7
_LONGEST_BONE_M = 5.0
_LONGEST_LYING_S = 30.0
_BLOCK = 4096
_PICTURE_WIDTHS = {"box": 4, "feet": 2}
"""The optional arrays that place a worker in the picture, and their columns."""
_PER_SIGHTING = ("t", "joints", "confidence", "evidence", *_PICTURE_WIDTHS)
_ARRAYS = (*_PER_SIGHTING, "joint_names", "evidence_names")


@dataclass(frozen=True, slots=True)
class Track:
    """A whole visit, or any stretch of one down to a single sighting."""

    t: NDArray[np.float64]
    """`[T]` seconds, strictly rising."""
    joints: NDArray[np.float32]
    """`[T, 13, 3]` in the order of `JOINT_NAMES`: metres, right-handed, y up, NaN if missing."""
    confidence: NDArray[np.float32]
    """`[T, 13]` in [0, 1]. Below `SEEN_CONFIDENCE` a joint was estimated rather than seen."""
    evidence: NDArray[np.float32] | None = None
    """`[T, E]`: what else the camera knows, such as the size of a load. NaN if unknown."""
    evidence_names: tuple[str, ...] = ()
    box: NDArray[np.float32] | None = None
    """`[T, 4]`: the worker's left, top, right and bottom, as fractions of the upright picture."""
    feet: NDArray[np.float32] | None = None
    """`[T, 2]`: where they stand, as fractions of the first picture, however the camera moved."""

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Track":
        arrays = ((name, getattr(self, name)) for name in _PER_SIGHTING)
        return replace(self, **{name: array[rows] for name, array in arrays if array is not None})

    def between(self, start_s: float, end_s: float) -> "Track":
        """The sightings from `start_s` to `end_s`, both included."""
        return self[np.searchsorted(self.t, start_s) : np.searchsorted(self.t, end_s, "right")]


def concatenate(tracks: Sequence[Track]) -> Track:
    """Joins pieces that follow one another. Evidence that a piece lacks is unknown there."""
    names = tuple(dict.fromkeys(name for track in tracks for name in track.evidence_names))
    evidence = [
        select_evidence(len(track), track.evidence, track.evidence_names, names) for track in tracks
    ]
    return Track(
        np.concatenate([track.t for track in tracks]),
        np.concatenate([track.joints for track in tracks]),
        np.concatenate([track.confidence for track in tracks]),
        np.concatenate(evidence) if names else None,
        names,
        **{name: _joined_places(tracks, name) for name in _PICTURE_WIDTHS},
    )


def _joined_places(tracks: Sequence[Track], name: str) -> NDArray[np.float32] | None:
    parts = [getattr(track, name) for track in tracks]
    return None if any(part is None for part in parts) else np.concatenate(parts)


def select_evidence(
    rows: int, evidence: NDArray[np.float32] | None, names: Sequence[str], wanted: Sequence[str]
) -> NDArray[np.float32]:
    """`[rows, len(wanted)]`: the wanted columns by name, NaN where there is no such column."""
    if evidence is not None and names == wanted:
        return evidence
    selected = np.full((rows, len(wanted)), np.nan, np.float32)
    if evidence is not None:
        for column, name in enumerate(wanted):
            if name in names:
                selected[:, column] = evidence[:, names.index(name)]
    return selected


def write_track(path: Path | str, track: Track) -> None:
    arrays: Arrays = {
        "t": track.t,
        "joints": track.joints,
        "joint_names": np.array(JOINT_NAMES),
        "confidence": track.confidence,
    }
    if track.evidence is not None and track.evidence_names:
        arrays |= {"evidence": track.evidence, "evidence_names": np.array(track.evidence_names)}
    places = ((name, getattr(track, name)) for name in _PICTURE_WIDTHS)
    write_arrays(Path(path), arrays | {name: array for name, array in places if array is not None})


def read_track(path: Path | str) -> Track:
    """Joints are matched by name. One that the file lacks is missing throughout."""
    remedy = "`workface extract` writes track files, and docs/formats.md describes them."
    arrays = read_arrays(Path(path), "track file", remedy, MAX_TRACK_BYTES, _ARRAYS)
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            return _checked_track(arrays)
    except ValueError as error:
        raise InputError(f"{path} is not a usable track file: {error}. {remedy}") from None


def _checked_track(arrays: Arrays) -> Track:
    for name in ("t", "joints", "joint_names"):
        if name not in arrays:
            raise ValueError(f"it has no array `{name}`")
    t = _times(arrays)
    names = _names(arrays, "joint_names")
    stored = _numbers(arrays, "joints", (len(t), len(names), 3))
    columns = [column for column, name in enumerate(JOINT_NAMES) if name in names]
    sources = [names.index(JOINT_NAMES[column]) for column in columns]

    joints = np.full((len(t), JOINT_COUNT, 3), np.nan, np.float32)
    present = np.empty(joints.shape[:2], np.bool_)
    # In blocks, so that a long track needs no temporary of its own size.
    for start in range(0, len(t), _BLOCK):
        rows = slice(start, start + _BLOCK)
        joints[rows, columns] = stored[rows].take(sources, axis=1)
        x, y, z = np.moveaxis(np.abs(joints[rows]) < _MAX_COORDINATE, 2, 0)
        present[rows] = x & y & z
    joints[~present] = np.nan
    confidence = np.array(present, np.float32)
    if "confidence" in arrays:
        given = _numbers(arrays, "confidence", (len(t), len(names)))[:, sources]
        confidence[:, columns] *= np.nan_to_num(given.astype(np.float32)).clip(0, 1)

    _check_units(joints)
    _check_upright(joints, t[-1] - t[0])
    evidence, evidence_names = _evidence(arrays, len(t))
    if not columns and evidence is None:
        raise ValueError(f"none of its joints has a known name ({', '.join(JOINT_NAMES)})")
    # Other programs' tracks may hold something else under these names, and it is ignored.
    places = {
        name: arrays[name].astype(np.float32)
        for name, width in _PICTURE_WIDTHS.items()
        if name in arrays
        and arrays[name].shape == (len(t), width)
        and arrays[name].dtype.kind == "f"
    }
    return Track(t, joints, confidence, evidence, evidence_names, **places)


def _check_units(joints: NDArray[np.float32]) -> None:
    """Training adds noise of so many centimetres, and reports give distances in metres."""
    ends = joints[:: 1 + len(joints) // 200, np.array(BONES)]
    lengths = np.linalg.norm(ends[:, :, 0] - ends[:, :, 1], axis=2)
    if (lengths > 0).any() and (typical := np.median(lengths[lengths > 0])) > _LONGEST_BONE_M:
        raise ValueError(f"`joints` must be in metres, but its bones are about {typical:.0f} long")


def _check_upright(joints: NDArray[np.float32], seconds: float) -> None:
    """In a camera's own frame, or with z up, every posture would be misread.

    Only what no posture explains is refused. In a 2D track, lying down explains anything.
    """
    sample = joints[:: 1 + len(joints) // 200]
    if not (np.abs(sample[..., 2]) > 0).any():
        return
    shoulders, hips = sample[:, LEFT_SHOULDER:LEFT_ELBOW], sample[:, LEFT_HIP:LEFT_KNEE]
    legs = sample[:, LEFT_KNEE:]
    # Even bent double, a worker has legs below the hips, and elbows below the shoulders.
    limbs = _mean(legs[:, :, None] - hips[:, None])
    if np.isnan(limbs).any():
        limbs = _mean(sample[:, LEFT_ELBOW:LEFT_WRIST] - shoulders)
    if _mean(shoulders - hips)[1] < -0.2 and limbs[1] > 0.1 and seconds >= 1:
        raise ValueError("its people are upside down, so y seems to point down: negate y and z")
    rises = shoulders[:, :, None] - legs[:, None]
    body = _mean(rises)
    if not body[2] > max(0.5, 2 * math.hypot(body[0], body[1])) or (rises[..., 1] > 0.9).any():
        return
    # One who lies along z stays at one height, and is seldom for long with the feet at z = 0.
    heights = hips[np.isfinite(hips[..., 1]), 1]
    floats = heights.size and np.ptp(np.percentile(heights, [10, 90])) > 1
    if floats or (seconds > _LONGEST_LYING_S and 0 < _mean(legs)[2] < 0.6):
        raise ValueError("z seems to be up, but y must be: store (x, z, -y)")


def _mean(points: NDArray[np.float32]) -> NDArray[np.float64]:
    """The mean of those that are there; NaN if none is."""
    known = points[np.isfinite(points[..., 0])]
    return known.mean(axis=0, dtype=np.float64) if len(known) else np.full(3, np.nan)


def _times(arrays: Arrays) -> NDArray[np.float64]:
    count = arrays["t"].size
    if not 0 < count <= MAX_SIGHTINGS:
        raise ValueError(f"it has {count:,} sightings, and must have 1 to {MAX_SIGHTINGS:,}")
    t = _numbers(arrays, "t", (count,)).astype(np.float64)
    if not (np.abs(t) < _MAX_TIME_S).all():
        raise ValueError("`t` must hold finite times in seconds")
    if (stalls := np.flatnonzero(np.diff(t) <= 0)).size:
        row = stalls[0] + 1
        raise ValueError(f"`t` must rise, but t[{row}] = {t[row]:g} follows {t[row - 1]:g}")
    if np.diff(t).clip(max=1).sum() > MAX_HOURS * 3600:
        raise ValueError(f"it holds over {MAX_HOURS} hours of sightings, so split it")
    return t


def _evidence(arrays: Arrays, rows: int) -> tuple[NDArray[np.float32] | None, tuple[str, ...]]:
    if "evidence" not in arrays or not arrays["evidence"].size:
        return None, ()
    if "evidence_names" not in arrays:
        raise ValueError("it has `evidence` but no `evidence_names`")
    names = _names(arrays, "evidence_names")
    evidence = _numbers(arrays, "evidence", (rows, len(names))).astype(np.float32, copy=False)
    for start in range(0, rows, _BLOCK):
        block = evidence[start : start + _BLOCK]
        np.putmask(block, np.abs(block) >= _MAX_COORDINATE, np.nan)
    return evidence, names


def _numbers(arrays: Arrays, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
    array = arrays[name]
    if array.dtype.kind not in "fiub" or array.shape != shape:
        raise ValueError(
            f"`{name}` must hold numbers of shape {shape}, not {array.dtype} of shape {array.shape}"
        )
    return array


def _names(arrays: Arrays, name: str) -> tuple[str, ...]:
    array = arrays[name]
    if array.dtype.kind not in "US" or array.ndim != 1 or array.size > MAX_EVIDENCE_COLUMNS:
        raise ValueError(f"`{name}` must be a list of at most {MAX_EVIDENCE_COLUMNS} strings")
    names = tuple(array.astype(str).tolist())
    if len(set(names)) < len(names):
        raise ValueError(f"`{name}` has the same name twice")
    return names
