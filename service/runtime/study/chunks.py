"""Stores a few seconds of capture's output: the sightings, and a small copy of the pictures."""

import itertools
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.runtime.messages import CrewUpdate, Outage, Picture
from capture.skeleton.joints import JOINT_COUNT
from capture.skeleton.npz import Arrays, read_arrays, write_arrays
from capture.skeleton.tracks import MAX_TRACK_BYTES, Track, concatenate
from capture.sources.frames import Intrinsics
from capture.sources.video import ffmpeg_address, silence_opencv

PICTURE_PX = 960
"""The longer side of the stored pictures."""
PICTURE_HZ = 10.0
_TRACK_ARRAYS = ("t", "joints", "confidence", "evidence", "box", "feet")
_REMEDY = "Remove the recording from the study, and bring it in again."


@dataclass(frozen=True, slots=True)
class WorkerRows:
    """One worker's sightings within a chunk."""

    track: Track
    pixels: NDArray[np.float32]
    """`[T, 13, 2]`: the joints, as fractions of the picture."""
    erased: NDArray[np.bool_]
    """`[T]`: excluded when the footage was deleted, and blank ever since."""

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "WorkerRows":
        return WorkerRows(self.track[rows], self.pixels[rows], self.erased[rows])


@dataclass(slots=True)
class Chunk:
    """Times count from the recording's start, and workers from 1 in their run of capture."""

    workers: dict[int, WorkerRows] = field(default_factory=dict)
    """A worker who was just confirmed brings sightings from before the chunk's start."""
    departed: list[int] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    picture_t: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    motion: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 3, 3)))
    """For each picture, the homography from the run's first picture, in fractions."""
    lens: Intrinsics | None = None
    camera_to_site: NDArray[np.float64] | None = None

    @property
    def has_floor(self) -> bool:
        """Whether the joints are on the floor plan. A track file's are taken to be."""
        return self.camera_to_site is not None or self.lens is None


def joined_rows(parts: Sequence[WorkerRows]) -> WorkerRows:
    whole = WorkerRows(
        concatenate([part.track for part in parts]),
        np.concatenate([part.pixels for part in parts]),
        np.concatenate([part.erased for part in parts]),
    )
    # Consecutive files may overlap by a frame or two.
    t = whole.track.t
    return whole[t > np.maximum.accumulate(np.concatenate([[-np.inf], t[:-1]]))]


def joined(chunks: Sequence[Chunk]) -> Chunk:
    """Join the sightings and outages of consecutive chunks of one run. Pictures are left out."""
    pieces = defaultdict(list)
    for chunk in chunks:
        for worker, rows in chunk.workers.items():
            pieces[worker].append(rows)
    workers = {worker: joined_rows(rows) for worker, rows in pieces.items()}
    departed = [worker for chunk in chunks for worker in chunk.departed]
    outages = [outage for chunk in chunks for outage in chunk.outages]
    first = chunks[0]
    return Chunk(workers, departed, outages, lens=first.lens, camera_to_site=first.camera_to_site)


def write_chunk(path: Path, chunk: Chunk) -> None:
    rows = list(chunk.workers.values())
    track = concatenate([each.track for each in rows]) if rows else None
    facts = {
        "workers": [(worker, len(each.track)) for worker, each in chunk.workers.items()],
        "departed": chunk.departed,
        "outages": list(map(astuple, chunk.outages)),
        "evidence_names": track.evidence_names if track else (),
        "lens": chunk.lens and astuple(chunk.lens),
        "camera_to_site": None if chunk.camera_to_site is None else chunk.camera_to_site.tolist(),
    }
    arrays: Arrays = {
        "facts": np.array(json.dumps(facts).encode()),
        "picture_t": chunk.picture_t,
        "motion": chunk.motion,
    }
    if track:
        present = ((name, getattr(track, name)) for name in _TRACK_ARRAYS)
        arrays |= {name: array for name, array in present if array is not None}
        arrays["pixels"] = np.concatenate([each.pixels for each in rows]).astype(np.float16)
        arrays["erased"] = np.concatenate([each.erased for each in rows])
    write_arrays(path, arrays)


def read_chunk(path: Path) -> Chunk:
    arrays = read_arrays(path, "chunk of a study", _REMEDY, MAX_TRACK_BYTES)
    facts = json.loads(arrays["facts"].item())
    chunk = Chunk(
        departed=facts["departed"],
        outages=[Outage(*outage) for outage in facts["outages"]],
        picture_t=arrays["picture_t"],
        motion=arrays["motion"],
        lens=facts["lens"] and Intrinsics(*facts["lens"]),
        camera_to_site=facts["camera_to_site"] and np.array(facts["camera_to_site"]),
    )
    if facts["workers"]:
        columns = {name: arrays[name] for name in _TRACK_ARRAYS if name in arrays}
        track = Track(**columns, evidence_names=tuple(facts["evidence_names"]))
        everyone = WorkerRows(track, arrays["pixels"].astype(np.float32), arrays["erased"])
        workers, counts = zip(*facts["workers"], strict=True)
        edges = itertools.pairwise([0, *itertools.accumulate(counts)])
        chunk.workers = {w: everyone[a:b] for w, (a, b) in zip(workers, edges, strict=True)}
    return chunk


def pictures_path(chunk_path: Path) -> Path:
    return chunk_path.with_suffix(".avi")


class PictureFile:
    """Writes a chunk's pictures as MPEG-4, which OpenCV encodes and seeks in cheaply everywhere."""

    def __init__(self, chunk_path: Path) -> None:
        self._path = pictures_path(chunk_path)
        self._writer: cv2.VideoWriter | None = None
        self._size = 0, 0

    def add(self, image: NDArray[np.uint8]) -> None:
        if self._writer is None:
            scale = min(1, PICTURE_PX / max(image.shape))
            width, height = (max(2, round(side * scale / 2) * 2) for side in image.shape[1::-1])
            self._size = width, height
            silence_opencv()
            address, codec = ffmpeg_address(self._path), cv2.VideoWriter.fourcc(*"FMP4")
            self._writer = cv2.VideoWriter(address, cv2.CAP_FFMPEG, codec, PICTURE_HZ, self._size)
        fitted = cv2.resize(image, self._size, interpolation=cv2.INTER_AREA)
        written = self._writer.write(cv2.cvtColor(fitted, cv2.COLOR_RGB2BGR))
        if written is False or not self._writer.isOpened():  # older OpenCV returns nothing
            raise InputError(f"{self._path} cannot be written. Free some space on its disk.")

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()


class ChunkBuilder:
    """Collects capture's messages until the chunk is written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.pictures = PictureFile(path)
        self._chunk = Chunk()
        self._pieces: defaultdict[int, list[Track]] = defaultdict(list)
        self._pixels: defaultdict[int, list[NDArray[np.float32]]] = defaultdict(list)
        self._shown: list[tuple[float, NDArray[np.float64]]] = []

    def add_update(self, update: CrewUpdate) -> None:
        for each in update.workers:
            unknown = np.full((len(each.track), JOINT_COUNT, 2), np.nan, np.float32)
            self._pieces[each.worker].append(each.track)
            self._pixels[each.worker].append(unknown if each.pixels is None else each.pixels)
        self._chunk.departed += update.departed

    def add_outage(self, outage: Outage) -> None:
        self._chunk.outages.append(outage)

    def add_picture(self, picture: Picture) -> None:
        self.pictures.add(picture.image)
        self._chunk.lens = picture.lens
        self._shown.append((picture.t, np.eye(3) if picture.motion is None else picture.motion))

    def write(self, camera_to_site: NDArray[np.float64] | None) -> Chunk:
        self.pictures.close()
        chunk = replace(self._chunk, camera_to_site=camera_to_site)
        for worker, pieces in self._pieces.items():
            track, pixels = concatenate(pieces), np.concatenate(self._pixels[worker])
            chunk.workers[worker] = WorkerRows(track, pixels, np.zeros(len(track), np.bool_))
        if self._shown:
            chunk.picture_t, chunk.motion = map(np.array, zip(*self._shown, strict=True))
        write_chunk(self.path, chunk)
        return chunk


def blanked(rows: WorkerRows, excluded: Sequence[bool] | NDArray[np.bool_]) -> WorkerRows:
    """Erase excluded sightings. One blank row stays for each stretch, to end the visit there."""
    hidden = np.array(excluded)
    keep = ~hidden | np.diff(hidden, prepend=False)
    kept, hidden = rows[keep], hidden[keep]
    track = kept.track
    for array in (track.joints, track.evidence, track.box, track.feet, kept.pixels):
        if array is not None:
            array[hidden] = np.nan
    track.confidence[hidden] = 0
    return replace(kept, erased=hidden)
