"""Picks the importer for each of other tools' files."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from capture.errors import InputError
from capture.skeleton.importers import bvh, coco, kinect
from capture.skeleton.importers.keypoints import SHORTEST_VISIT_S, link_detections
from capture.skeleton.importers.openpose import is_openpose_frame, read_openpose
from capture.skeleton.npz import read_arrays
from capture.skeleton.tracks import MAX_TRACK_BYTES, Track

MAX_FILE_BYTES = 256 << 20
_KINDS = {
    ".json": "file of COCO keypoints or Azure Kinect skeletons",
    ".npy": "array of COCO keypoints",
    ".npz": "file of named joints",
    ".csv": "table of Kinect joints",
    ".skeleton": "NTU skeleton file",
    ".bvh": "BVH file",
}


def can_import(path: Path) -> bool:
    return path.suffix.lower() in _KINDS and path.is_file()


def import_files(
    paths: Sequence[Path], fps: float | None = None, size: tuple[int, int] | None = None
) -> Iterator[tuple[str, list[Track]] | InputError]:
    """Each recording's name and people, or its fault, so that a bad file costs no others."""
    frames = dict.fromkeys(path for path in paths if is_openpose_frame(path))
    try:
        yield from read_openpose(frames, fps, size).items()
    except InputError as error:
        yield error
    for path in (path for path in paths if path not in frames):
        try:
            yield path.stem, import_file(path, fps, size)
        except InputError as error:
            yield error


def import_file(
    path: Path, fps: float | None = None, size: tuple[int, int] | None = None
) -> list[Track]:
    """Its people, in order of appearance. `size` is for keypoints given as fractions."""
    if (kind := _KINDS.get(path.suffix.lower())) is None:
        raise InputError(f"{path} cannot be imported. The known suffixes are {', '.join(_KINDS)}.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB, so split it")
        with np.errstate(all="ignore"):
            tracks = [track for track in _read(path, fps, size) if len(track)]
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        EOFError,
        RecursionError,
    ) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is not a usable {kind}: {cause}.") from None
    # A sensor's false bodies are brief. A trimmed clip's only body may be too.
    return [x for x in tracks if len(tracks) == 1 or x.t[-1] - x.t[0] >= SHORTEST_VISIT_S / 2]


def _read(path: Path, fps: float | None, size: tuple[int, int] | None) -> list[Track]:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        arrays = read_arrays(path, _KINDS[suffix], "Save it again.", MAX_TRACK_BYTES)
        if "keypoints" not in arrays:
            return kinect.read_named_arrays(arrays, fps)
        found = coco.array_detections(arrays["keypoints"])
    elif suffix == ".npy":
        found = coco.array_detections(np.load(path, mmap_mode="r", allow_pickle=False))
    elif suffix == ".json":
        document = json.loads(path.read_bytes())
        if isinstance(document, dict) and "joint_names" in document:
            return kinect.read_azure(document)
        found = coco.coco_detections(document)
    else:
        read = {
            ".skeleton": kinect.read_ntu,
            ".bvh": bvh.read_bvh,
            ".csv": kinect.read_named_columns,
        }
        return read[suffix](path.read_text("utf-8-sig", errors="replace"), fps)
    return link_detections(str(path), found, fps, size)
