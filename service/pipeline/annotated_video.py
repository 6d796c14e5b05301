"""Writes a video that browsers play, with each worker's skeleton and final activity on it."""

import contextlib
import os
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from capture.annotate import BLUR_REACH_S, blur_head, draw, draw_clock
from capture.crew.sighting import Sighting
from capture.runtime.messages import Message, Opened, Picture
from capture.sources.video import ffmpeg_address, silence_opencv
from service.domain.events import Segment, Stored
from service.pipeline.segmenter import Segmenter

CODECS = {".webm": "VP80", ".mkv": "VP80", ".mp4": "vp09", ".mov": "mp4v", ".avi": "mp4v"}
"""OpenCV cannot write H.264. Browsers play VP8 and VP9, which the last two files cannot hold."""
LONGEST_SIDE_PX = 960
"""These encoders are slow: VP8 takes 10 ms for a frame of 640 x 360, and VP9 takes 70."""
# Pose runs on only some frames; a skeleton stays on screen this long.
HOLD_S = 0.3
_CONFIRMATION_S = 5.0
"""A new worker's first sightings come up to this late, and are needed to blur their head."""
_WAITING_BYTES = 1 << 29
"""About six seconds of a phone's video, at 60 frames a second."""


class AnnotatedVideo:
    """Frames wait until the segments that cover them are final, as far as memory allows."""

    def __init__(self, path: Path, max_delay_s: float, *, blur: bool = True) -> None:
        self._path, self._blur = path, blur
        self._wait_s = max(max_delay_s + HOLD_S, _CONFIRMATION_S + BLUR_REACH_S)
        self._waiting: deque[Picture] = deque()
        self._final: defaultdict[int, deque[Segment]] = defaultdict(deque)
        self._open: dict[int, str] = {}
        self._sightings: defaultdict[int, deque[Sighting]] = defaultdict(deque)
        self._writer: cv2.VideoWriter | None = None
        self._fps = 0.0
        self._size = (0, 0)
        self._written = 0
        self.fault: str | None = None
        """Why the video stops short. The segments are still worth having."""

    def watch(self, message: Message, segmenter: Segmenter, events: list[Stored]) -> None:
        for event in events:
            if isinstance(event, Segment):
                self._final[event.worker].append(event)
        if isinstance(message, Opened):
            self._fps = min(message.info.fps or 30, 120)
        if isinstance(message, Picture) and not self.fault:
            self._open = {each.worker: each.activity for each in segmenter.open_segments()}
            self._hold(message)
            most = 1 + _WAITING_BYTES // self._waiting[-1].image.nbytes
            while self._waiting[0].t < message.t - self._wait_s or len(self._waiting) > most:
                self._write_oldest()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        while self._waiting and failure is None:
            self._write_oldest()
        if self._writer is not None:
            self._writer.release()

    def _hold(self, picture: Picture) -> None:
        height, width = picture.image.shape[:2]
        if not self._size[0]:
            scale = min(1, LONGEST_SIDE_PX / max(width, height))
            self._size = max(2, round(width * scale / 2) * 2), max(2, round(height * scale / 2) * 2)
        for each in picture.sightings:
            pixels = each.pixels * np.divide(self._size, (width, height), dtype=np.float32)
            self._sightings[each.worker].append(replace(each, pixels=pixels))
        image = cv2.resize(picture.image, self._size, interpolation=cv2.INTER_AREA)
        self._waiting.append(replace(picture, image=np.asarray(image, np.uint8)))

    def _nearest_sightings(self, t: float) -> list[Sighting]:
        """Each worker's. Earlier ones are forgotten."""
        for worker, own in list(self._sightings.items()):
            while len(own) > 1 and abs(own[1].t - t) <= abs(own[0].t - t):
                own.popleft()
            if len(own) == 1 and own[0].t < t - BLUR_REACH_S:
                del self._sightings[worker]
        return [own[0] for own in self._sightings.values() if abs(own[0].t - t) <= BLUR_REACH_S]

    def _write_oldest(self) -> None:
        writer = self._writer = self._writer or self._open_writer()
        picture = self._waiting.popleft()
        near = self._nearest_sightings(picture.t)
        for each in near if self._blur else ():
            blur_head(
                picture.image, each.pixels, each.confidence, each.box, abs(each.t - picture.t)
            )
        shown = [each for each in near if abs(each.t - picture.t) <= HOLD_S]
        labels = {s.worker: f"{s.worker} {self._activity(s.worker, picture.t)}" for s in shown}
        drawn = draw(picture.image, shown, labels)
        draw_clock(drawn, picture.t)
        image = cv2.cvtColor(drawn, cv2.COLOR_RGB2BGR)
        # A video has one rate, so frames repeat where the recording has a hole.
        while self._written <= picture.t * self._fps + 0.5 and not self.fault:
            if writer.write(image) is False:  # older OpenCV returns nothing
                self.fault = f"{self._path} stops short. Check the room on its disk."
            self._written += 1

    def _activity(self, worker: int, t: float) -> str:
        final = self._final[worker]
        while len(final) > 1 and final[0].end_s < t:
            final.popleft()
        if final and (t <= final[0].end_s or worker not in self._open):
            return final[0].activity
        return self._open.get(worker, "")

    def _open_writer(self) -> cv2.VideoWriter:
        # MPEG-4 cannot hold a finer rate, such as a phone's mean of 29.9713.
        self._fps = max(1, round(self._fps, 2))
        address = ffmpeg_address(self._path)
        codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
        silence_opencv()
        with _no_standard_error():
            writer = cv2.VideoWriter(address, cv2.CAP_FFMPEG, codec, self._fps, self._size)
        if not writer.isOpened():
            self.fault = f"{self._path} cannot be written. Name a .webm on a disk with room."
        return writer


@contextlib.contextmanager
def _no_standard_error() -> Iterator[None]:
    """OpenCV prints that WebM does not support the codec, and then writes it all the same."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
