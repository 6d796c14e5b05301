"""Writes a video with each worker's skeleton and final activity drawn on it."""

from collections import defaultdict, deque
from pathlib import Path
from typing import Self

import cv2

from capture.annotate import draw, draw_clock
from capture.crew.sighting import Sighting
from capture.runtime.messages import Message, Opened, Picture
from capture.sources.video import ffmpeg_address, silence_opencv
from service.domain.events import Segment, Stored
from service.pipeline.segmenter import Segmenter

# Pose runs on only some frames; a skeleton stays on screen this long.
HOLD_S = 0.3
_WAITING_BYTES = 1 << 29
"""Two seconds of a phone's video, at 60 frames a second, would take 0.8 GB."""


class AnnotatedVideo:
    """Frames wait until the segments that cover them are final, as far as memory allows."""

    def __init__(self, path: Path, max_delay_s: float) -> None:
        self._path = path
        self._wait_s = max_delay_s + HOLD_S
        self._waiting: deque[Picture] = deque()
        self._final: defaultdict[int, deque[Segment]] = defaultdict(deque)
        self._open: dict[int, str] = {}
        self._shown: dict[int, Sighting] = {}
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
            self._waiting.append(message)
            most = 1 + _WAITING_BYTES // message.image.nbytes
            while self._waiting[0].t < message.t - self._wait_s or len(self._waiting) > most:
                self._write_oldest()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        while self._waiting and failure is None:
            self._write_oldest()
        if self._writer is not None:
            self._writer.release()

    def _write_oldest(self) -> None:
        writer = self._writer = self._writer or self._open_writer()
        picture = self._waiting.popleft()
        self._shown = {
            sighting.worker: sighting
            for sighting in (*self._shown.values(), *picture.sightings)
            if picture.t - sighting.t <= HOLD_S
        }
        labels = {worker: f"{worker} {self._activity(worker, picture.t)}" for worker in self._shown}
        drawn = draw(picture.image, self._shown.values(), labels)
        draw_clock(drawn, picture.t)
        image = cv2.cvtColor(drawn, cv2.COLOR_RGB2BGR)
        if image.shape[1::-1] != self._size:  # a stream may change its size
            image = cv2.resize(image, self._size)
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
        height, width = self._waiting[0].image.shape[:2]
        self._size = width, height
        # MPEG-4 cannot hold a finer rate, such as a phone's mean of 29.9713.
        self._fps = max(1, round(self._fps, 2))
        address, codec = ffmpeg_address(self._path), cv2.VideoWriter.fourcc(*"mp4v")
        silence_opencv()
        writer = cv2.VideoWriter(address, cv2.CAP_FFMPEG, codec, self._fps, self._size)
        if not writer.isOpened():
            self.fault = f"{self._path} cannot be written. Name an .mp4 on a disk with room."
        return writer
