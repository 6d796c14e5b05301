"""Reads a study's stored pictures and sightings for showing. Exclusion zones are always masked."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.annotate import BLUR_REACH_S, blur_head
from capture.settings import Zone
from capture.site.mask import GREY, exclusion_mask
from capture.site.zones import ZoneFollower
from capture.sources.video import ffmpeg_address
from service.runtime.study.chunks import PICTURE_HZ, Chunk, WorkerRows, joined_rows, pictures_path
from service.runtime.study.sources import PlacedChunk, StudySource, follow_zones

_JPEG_QUALITY = 82
_LONGEST_HOLD_S = 2.0
"""A picture stands for no longer than this, where the recording has a hole."""
_READ_THROUGH = 12
"""Decoding this many frames is cheaper than seeking."""
_MARK_BGR = (63, 210, 255)


@dataclass(frozen=True, slots=True)
class ShownPicture:
    image: NDArray[np.uint8]
    """BGR."""
    time_s: float
    until_s: float

    @property
    def jpeg(self) -> bytes:
        return cv2.imencode(".jpg", self.image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[
            1
        ].tobytes()


class PictureReader:
    """Keeps one file open, since playing asks for one frame after another."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: tuple[Path, cv2.VideoCapture] | None = None
        self._read = functools.lru_cache(maxsize=16)(PlacedChunk.read)

    def forget(self) -> None:
        """Let go of the files, so that they can be deleted or rewritten."""
        with self._lock:
            self._read.cache_clear()
            if self._open:
                self._open[1].release()
            self._open = None

    def picture(self, source: StudySource, zones: Sequence[Zone], t: float) -> ShownPicture | None:
        """Return the latest picture at a time, or None if there is none."""
        t += 1e-3
        # A chunk's first picture may come a little after its start.
        for placed in reversed(source.chunks_between(t - _LONGEST_HOLD_S, t)):
            if placed.start_s > t or not placed.run.has_pictures:
                continue
            chunk = self._read(placed)
            index = int(np.searchsorted(chunk.picture_t, t, "right")) - 1
            if index < 0 or t - chunk.picture_t[index] > _LONGEST_HOLD_S:
                continue
            if (image := self._decode(pictures_path(placed.path), index)) is None:
                return None
            time_s, *later = chunk.picture_t[index : index + 2].tolist()
            until_s = later[0] if later else time_s + 1 / PICTURE_HZ
            return ShownPicture(_masked(image, zones, chunk, index), time_s, until_s)
        return None

    def sightings(
        self, source: StudySource, zones: Sequence[Zone], from_s: float, to_s: float
    ) -> dict[int, WorkerRows]:
        """Return each worker's sightings in a period, without those in exclusion zones."""
        zones = [zone for zone in zones if zone.exclude]
        pieces: dict[int, list[WorkerRows]] = {}
        for chunk in map(self._read, source.chunks_between(from_s, to_s)):
            for worker, rows in chunk.workers.items():
                excluded = follow_zones(ZoneFollower(zones), zones, rows, chunk)[1]
                shown = rows[~excluded & (rows.track.t >= from_s) & (rows.track.t <= to_s)]
                if len(shown.track):
                    pieces.setdefault(worker, []).append(shown)
        return {worker: joined_rows(parts) for worker, parts in pieces.items()}

    def still(
        self, source: StudySource, zones: Sequence[Zone], t: float, marked: int | None
    ) -> bytes | None:
        """Return a JPEG in which the head of everyone who was tracked is blurred."""
        if (shown := self.picture(source, zones, t)) is None:
            return None
        t, image = shown.time_s, shown.image
        size, outline = np.array(image.shape[1::-1]), None
        crew = self.sightings(source, (), t - BLUR_REACH_S, t + BLUR_REACH_S)
        for worker, rows in crew.items():
            row, track = int(np.abs(rows.track.t - t).argmin()), rows.track
            assert track.box is not None, "whatever has pictures has boxes"
            box, lag_s = track.box[row], abs(float(track.t[row]) - t)
            blur_head(image, rows.pixels[row] * size, track.confidence[row], box, lag_s)
            if worker == marked and np.isfinite(box).all():
                outline = (box.clip(0, 1) * np.tile(size, 2)).round().astype(int).tolist()
        if outline:
            cv2.rectangle(image, outline[:2], outline[2:], _MARK_BGR, 2)
        return shown.jpeg

    def _decode(self, path: Path, index: int) -> NDArray[np.uint8] | None:
        with self._lock:
            if self._open is None or self._open[0] != path:
                if self._open:
                    self._open[1].release()
                threads = [cv2.CAP_PROP_N_THREADS, 1]
                self._open = path, cv2.VideoCapture(ffmpeg_address(path), cv2.CAP_FFMPEG, threads)
            video = self._open[1]
            ahead = index - int(video.get(cv2.CAP_PROP_POS_FRAMES))
            if 0 <= ahead <= _READ_THROUGH:
                for _ in range(ahead):
                    video.grab()
            else:
                video.set(cv2.CAP_PROP_POS_FRAMES, index)
            found, image = video.read()
        return np.asarray(image, np.uint8) if found else None


def _masked(
    image: NDArray[np.uint8], zones: Sequence[Zone], chunk: Chunk, index: int
) -> NDArray[np.uint8]:
    if any(zone.exclude for zone in zones):
        lens = chunk.lens
        assert lens, "a chunk with pictures has their lens"
        height, width = image.shape[:2]
        across, down = width / lens.width, height / lens.height
        lens = replace(lens, width=width, height=height, fx=lens.fx * across, cx=lens.cx * across)
        lens = replace(lens, fy=lens.fy * down, cy=lens.cy * down)
        image[exclusion_mask(zones, chunk.camera_to_site, lens, chunk.motion[index])] = GREY
    return image
