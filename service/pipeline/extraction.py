"""Collects each visit's sightings into a track file."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from capture.errors import InputError
from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate, Message
from capture.skeleton.tracks import Track, concatenate, read_track, write_track
from capture.sources import source_name

# A live sighting comes as a track of its own, which takes five times the room of its numbers.
_LOOSE_PIECES = 256


def extract_tracks(
    job: CaptureJob, messages: Iterable[Message], folder: Path, *, dated: bool = False
) -> list[Path]:
    """Write a track file for each visit as it ends, so that memory use stays small.

    With `dated`, times are Unix times.
    """
    epoch = job.camera.start.timestamp() if dated and job.camera.start else 0.0
    source = re.sub(r"[/\\:]", "_", source_name(job.camera))
    pieces: defaultdict[int, list[Track]] = defaultdict(list)
    joined: defaultdict[int, list[Track]] = defaultdict(list)
    paths: dict[int, Path] = {}

    def write(workers: Iterable[int]) -> None:
        for worker in pieces.keys() & set(workers):
            track = concatenate(joined.pop(worker, []) + pieces.pop(worker))
            paths[worker] = _write_new(
                folder, f"{source}_worker{worker}", replace(track, t=track.t + epoch)
            )

    for message in messages:
        if isinstance(message, CrewUpdate):
            for update in message.workers:
                if len(pieces[update.worker]) == _LOOSE_PIECES:
                    joined[update.worker].append(concatenate(pieces.pop(update.worker)))
                pieces[update.worker].append(update.track)
            write(message.departed)
    write(pieces)
    return [paths[worker] for worker in sorted(paths)]


def _write_new(folder: Path, stem: str, track: Track) -> Path:
    """Write under a free name. A different track is never replaced: labels may point at it."""
    path = folder / f"{stem}.npz"
    for repeat in count(2):
        if not path.exists() or _holds(path, track):
            break
        path = folder / f"{stem}_{repeat}.npz"
    write_track(path, track)
    return path


def _holds(path: Path, track: Track) -> bool:
    with contextlib.suppress(InputError):
        held = read_track(path)
        return np.array_equal(held.t, track.t) and np.array_equal(
            held.joints, track.joints, equal_nan=True
        )
    return False
