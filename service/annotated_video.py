"""Writes a video with each worker's skeleton and final activity drawn on it."""

from collections import defaultdict, deque
from pathlib import Path
from typing import Self

import cv2

from capture.annotate import draw
from capture.crew.sighting import Sighting
from capture.errors import InputError
from capture.messages import Message, Picture
from service.events import Segment, Stored
from service.segmenter import Segmenter

# Pose runs on only some frames; a skeleton stays on screen this long.
HOLD_S = 0.3


class AnnotatedVideo:
    """Frames wait until the segments that cover them are final."""

    def __init__(self, path: Path, max_delay_s: float) -> None:
        self._path = path
        self._wait_s = max_delay_s + HOLD_S
        self._waiting: deque[Picture] = deque()
        self._final: defaultdict[int, deque[Segment]] = defaultdict(deque)
        self._open: dict[int, str] = {}
        self._shown: dict[int, Sighting] = {}
        self._writer: cv2.VideoWriter | None = None
        self._fps = 0.0
        self._written = 0

    def watch(self, message: Message, segmenter: Segmenter, events: list[Stored]) -> None:
        for event in events:
            if isinstance(event, Segment):
                self._final[event.worker].append(event)
        if isinstance(message, Picture):
            self._open = {each.worker: each.activity for each in segmenter.open_segments()}
            self._waiting.append(message)
            while self._waiting[0].t < message.t - self._wait_s:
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
        image = cv2.cvtColor(draw(picture.image, self._shown.values(), labels), cv2.COLOR_RGB2BGR)
        # A video has one rate, so frames repeat where the recording has a hole.
        while self._written <= picture.t * self._fps + 0.5:
            writer.write(image)
            self._written += 1

    def _activity(self, worker: int, t: float) -> str:
        final = self._final[worker]
        while len(final) > 1 and final[0].end_s < t:
            final.popleft()
        if final and (t <= final[0].end_s or worker not in self._open):
            return final[0].activity
        return self._open.get(worker, "")

    def _open_writer(self) -> cv2.VideoWriter:
        first, last = self._waiting[0], self._waiting[-1]
        self._fps = max(1, round((len(self._waiting) - 1) / max(last.t - first.t, 1e-3)))
        height, width = first.image.shape[:2]
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(self._path), cv2.CAP_FFMPEG, codec, self._fps, (width, height))
        if not writer.isOpened():
            raise InputError(f"{self._path} cannot be written. Name an .mp4 in a writable folder.")
        return writer
