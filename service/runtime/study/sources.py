"""Joins consecutive recordings into one source, with one clock and one numbering of workers."""

import itertools
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from capture.settings import Zone
from capture.site.zones import ZoneFollower
from service.runtime.study.chunks import Chunk, WorkerRows, read_chunk
from service.runtime.study.recordings import CaptureRun, PictureBox, StudyRecording

SEAM_S = 3.0
"""A worker seen this soon before one run ends, and after the next begins, may be one visit."""
LEAST_OVERLAP = 0.2
"""Of their two boxes, as intersection over union. Higher: more broken visits, fewer swaps."""


def chunk_path(folder: Path, recording_id: str, run: CaptureRun, index: int) -> Path:
    return folder / recording_id / f"{run.order}-{index}.npz"


@dataclass(frozen=True, slots=True, eq=False)
class PlacedRun:
    """How a run's own times, numbers and picture translate to its source's."""

    order: int
    offset_s: float
    first_worker: int
    continued: dict[int, int]
    """The source's numbers for workers who carry on from the run before."""
    motion: NDArray[np.float64]
    """The homography from the source's first picture to the run's."""
    has_pictures: bool

    def number(self, worker: int) -> int:
        return self.continued.get(worker, self.first_worker + worker - 1)


@dataclass(frozen=True, slots=True)
class PlacedChunk:
    path: Path
    start_s: float
    end_s: float
    run: PlacedRun

    def read(self) -> Chunk:
        """Return the chunk by its source's clock, numbers and first picture."""
        chunk, run = read_chunk(self.path), self.run
        return replace(
            chunk,
            workers={run.number(w): self._place(rows) for w, rows in chunk.workers.items()},
            departed=list(map(run.number, chunk.departed)),
            outages=[replace(each, t=each.t + run.offset_s) for each in chunk.outages],
            picture_t=chunk.picture_t + run.offset_s,
            motion=chunk.motion @ run.motion,
        )

    def _place(self, rows: WorkerRows) -> WorkerRows:
        feet, motion = rows.track.feet, self.run.motion
        if feet is not None:
            back = np.linalg.inv(motion) if np.isfinite(motion).all() else motion
            moved = np.insert(feet, 2, 1, axis=1) @ back.T
            feet = (moved[:, :2] / moved[:, 2:]).astype(np.float32)
        track = replace(rows.track, t=rows.track.t + self.run.offset_s, feet=feet)
        return replace(rows, track=track)


class StudySource:
    """A snapshot of one camera's recordings. `folder` holds their chunks."""

    def __init__(self, folder: Path, recordings: Sequence[StudyRecording]) -> None:
        ordered = sorted(recordings, key=lambda each: each.offset_s)
        self.name = ordered[0].source
        self.epoch_ms = ordered[0].start_ms - round(ordered[0].offset_s * 1000)
        self.recordings = [each for each in ordered if not each.removed]
        self.is_complete = not any(each.is_pending for each in ordered)
        self.info = next((each.info for each in self.recordings if each.info), None)
        self.chunks = list(_place_chunks(folder, ordered))
        """In order of time, as far as the analysis has come without a hole that it will fill."""

    @property
    def has_pictures(self) -> bool:
        return any(each.has_pictures and each.aspect for each in self.recordings)

    @property
    def aspect(self) -> float | None:
        """The pictures' width over their height. A track file has none."""
        return next((each.aspect for each in self.recordings if each.aspect), None)

    def chunks_between(self, from_s: float, to_s: float) -> list[PlacedChunk]:
        """Also gives the next one, whose new workers may have been sighted this early."""
        first, last = (bisect_left(self.chunks, t, key=lambda c: c.end_s) for t in (from_s, to_s))
        return self.chunks[first : last + 2]


def _place_chunks(folder: Path, recordings: Sequence[StudyRecording]) -> Iterable[PlacedChunk]:
    runs = sorted((run for each in recordings for run in each.runs), key=lambda run: run.order)
    counts = itertools.accumulate((run.workers for run in runs), initial=1)
    first_workers = {run.order: first for run, first in zip(runs, counts, strict=False)}
    leaving: dict[int, PictureBox] = {}
    motion, end_s = np.eye(3), -np.inf
    for recording in recordings:
        offset_s = recording.offset_s
        for run in recording.runs:
            adjoins = offset_s + run.start_s - end_s <= SEAM_S
            continued = _match(leaving, run.first_boxes) if adjoins else {}
            first = first_workers[run.order]
            placed = PlacedRun(
                run.order, offset_s, first, continued, motion, recording.has_pictures
            )
            # A removed run still hands its workers on, so that they keep their numbers.
            edges = [] if run.removed else [run.start_s, *run.chunk_ends]
            for n, (start, end) in enumerate(itertools.pairwise(edges)):
                path = chunk_path(folder, recording.id, run, n)
                yield PlacedChunk(path, offset_s + start, offset_s + end, placed)
            leaving = {placed.number(worker): box for worker, box in run.last_boxes.items()}
            motion = motion if run.last_motion is None else np.array(run.last_motion) @ motion
            end_s = offset_s + run.end_s
        if recording.is_pending:
            return


def _match(before: dict[int, PictureBox], after: dict[int, PictureBox]) -> dict[int, int]:
    """Map workers after a seam to those before it, one to one, by the overlap of their boxes."""
    if not (before and after):
        return {}
    # Here, since importing it would add a fifth of a second to every start of the service.
    from scipy.optimize import linear_sum_assignment

    a, b = np.array(list(before.values()))[:, None], np.array(list(after.values()))[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(axis=2)
    areas = (a[..., 2:] - a[..., :2]).prod(axis=2) + (b[..., 2:] - b[..., :2]).prod(axis=2)
    overlap = shared / np.maximum(areas - shared, 1e-9)
    pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    return {[*after][j]: [*before][i] for i, j in pairs if overlap[i, j] >= LEAST_OVERLAP}


def follow_zones(
    follower: ZoneFollower, zones: Collection[Zone], rows: WorkerRows, chunk: Chunk
) -> tuple[list[str | None], NDArray[np.bool_]]:
    """Return each sighting's zone, and whether it is excluded."""
    if not zones:
        return [None] * len(rows.track), rows.erased
    # Without a site frame the joints are not on the floor plan, and might be anywhere on it.
    placed = chunk.has_floor
    joints = rows.track.joints if placed else np.full_like(rows.track.joints, np.nan)
    names, excluded = follower.follow(joints, rows.track.feet)
    unplaceable = not placed and any(zone.exclude and zone.on == "floor" for zone in zones)
    return names, rows.erased | np.array(excluded) | unplaceable
