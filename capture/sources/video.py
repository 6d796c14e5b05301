"""Reads video files through OpenCV, upright and with square pixels."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.errors import InputError
from capture.sources.file_checks import damaged, read_start
from capture.sources.frames import Calibration, Frame, Intrinsics, SourceInfo
from capture.sources.stream import FrameClock, SensorData
from capture.sources.video_dates import start_time
from capture.sources.video_header import read_video_header

_ASSUMED_VIEW_DEG = 69.0
"""Across the longer side. Video declares no lens; this is a D435's, and typical of webcams."""
BAD_PACKETS_IN_A_ROW = 300
_MOST_SQUEEZE = 4
_FFMPEG_GUESS_FPS = 25
_ENOUGH_PX = 1920
"""Across the longer side. At 6 m a worker is then taller than the pose network's whole input."""
_DECODER_THREADS = (cv2.CAP_PROP_N_THREADS, 1)
"""With more, FFmpeg patches up damaged frames differently from one run to the next."""
_SKIPPING = "The video has damaged frames, which are skipped. Copy it again from its origin."
_TEXT_CODECS = (b"ansi", b"bint", b"xbin")
_FFMPEG_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_UNREAD = np.zeros(0, np.uint8)
"""Stands for a frame that is decoded, but is converted only if it is wanted."""


def ffmpeg_address(path: Path) -> Any:
    """As bytes, since OpenCV crashes on a name that is not UTF-8, and with a protocol of its own,
    so that FFmpeg takes no part of the name for one."""
    return b"file:" + os.fsencode(path.absolute())


def silence_opencv() -> None:
    """It and FFmpeg write straight to standard error, and their lines quote passwords."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def open_capture(target: str | int, backend: int, *parameters: int) -> cv2.VideoCapture:
    silence_opencv()
    capture = cv2.VideoCapture(target, backend, parameters)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV 4.11 has it off
    return capture


@contextmanager
def _decoding_references_only() -> Iterator[None]:
    """OpenCV takes this only from the environment, as it opens a file."""
    before = os.environ.get(_FFMPEG_OPTIONS)
    os.environ[_FFMPEG_OPTIONS] = "|".join(filter(None, [before, "avdiscard;nonref"]))
    try:
        yield
    finally:
        if before is None:
            del os.environ[_FFMPEG_OPTIONS]
        else:
            os.environ[_FFMPEG_OPTIONS] = before


def nominal_fps(capture: cv2.VideoCapture) -> float:
    fps = capture.get(cv2.CAP_PROP_FPS)
    return fps if 0 < fps <= 1000 else 30.0


def read_image(capture: cv2.VideoCapture) -> SensorData | None:
    image = _retrieve(capture) if capture.grab() else None
    return None if image is None else SensorData(image, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)


def _retrieve(capture: cv2.VideoCapture) -> NDArray[Any] | None:
    """The frame that was last decoded, in RGB."""
    ok, image = capture.retrieve()
    if not ok:
        return None
    if (excess := max(image.shape) // _ENOUGH_PX) > 1:
        size = (max(1, side // excess) for side in image.shape[1::-1])
        image = cv2.resize(image, tuple(size), interpolation=cv2.INTER_AREA)
    return _with_square_pixels(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), capture)


def _with_square_pixels(image: NDArray[Any], capture: cv2.VideoCapture) -> NDArray[Any]:
    """Camcorders and CCTV recorders squeeze the picture, and OpenCV leaves it squeezed."""
    wide, high = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    if wide == high or not 0 < high / _MOST_SQUEEZE <= wide <= high * _MOST_SQUEEZE:
        return image
    turned = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
    across, down = (1, wide / high) if turned else (wide / high, 1)
    return cv2.resize(image, None, fx=across, fy=down)


def assumed_calibration(image: NDArray[Any]) -> Calibration:
    height, width = image.shape[:2]
    focal = max(width, height) / 2 / math.tan(math.radians(_ASSUMED_VIEW_DEG / 2))
    lens = Intrinsics(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
    return Calibration(lens, None)


class VideoFile:
    dropped = 0

    def __init__(
        self,
        path: Path,
        start: float | None = None,
        fps: float | None = None,
        from_s: float = 0.0,
        *,
        wanted: Callable[[float], bool] | None = None,
        references_only: bool = False,
    ) -> None:
        """`start` and `fps` take the place of the file's own date and timestamps.

        `wanted` is asked about each frame's time, in order. `references_only` leaves out the frames
        on which no other depends, if the rest keep their times without them.
        """
        self._path, self._from_s, self._wanted = path, from_s, wanted
        self._skipped = self._count = 0
        header = read_video_header(path)
        self._header = header = replace(header, fps=fps or header.fps)
        self.references_only = references_only and header.seekable and not header.fps
        with _decoding_references_only() if self.references_only else nullcontext():
            self._capture = open_capture(ffmpeg_address(path), cv2.CAP_FFMPEG, *_DECODER_THREADS)
        codec = (int(self._capture.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little")
        self._fps = header.fps or nominal_fps(self._capture)
        self._stamp = 0.0
        first = None if codec in _TEXT_CODECS else self._next()
        second = first and self._next()
        frames = self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        # FFmpeg would also play a photograph, or a text file as a scrolling terminal.
        if not first or not second:
            self.close()
            raise InputError(
                f"{path} is not a video that can be played: it is damaged, unfinished or another "
                "kind of file. Name a .bag, a .db3, a track file (.npz) or a video such as an "
                "H.264 .mp4."
            )
        bare = not header.has_times and frames <= 0
        if bare and not header.fps and (header.is_video or self._fps == _FFMPEG_GUESS_FPS):
            self.close()
            raise InputError(
                f"{path} is a bare stream that holds no frame rate, so no time in it is known. "
                "Give the rate at which it was filmed, as in --fps 15."
            )
        self._ahead = [first, second]
        if self.references_only and first.stamp > 0:
            # Time counts from the first frame, which in a trimmed copy may be one that is left out.
            with closing(VideoFile(path)) as whole:
                if (opening := whole._ahead[0]).stamp < first.stamp:
                    self._ahead.insert(0, opening)
        frames = _count_packets(path) if bare else frames
        duration_s = header.filmed_s or (frames / self._fps if frames > 0 else None)
        self._clock = FrameClock(self._fps, live=False, duration_s=duration_s)
        self.info = SourceInfo(
            live=False,
            has_depth=False,
            started_at=start_time(path, header) if start is None else start,
            duration_s=duration_s,
            fps=self._fps,
            size=(first.data.shape[1], first.data.shape[0]),
        )

    def _advance(self) -> bool:
        """Decode the next frame. A damaged packet looks like the end, but frames follow it."""
        for skipped in range(BAD_PACKETS_IN_A_ROW):
            if self._capture.grab():
                self._skipped += skipped
                stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if self._header.fps:
                    self._stamp = (self._count + self._skipped) / self._fps
                elif stamp or not self._count:
                    self._stamp = stamp
                else:  # MPEG program streams stamp only some frames, and OpenCV gives 0 for others.
                    self._stamp += 1 / self._fps
                self._count += 1
                return True
        return False

    def _next(self) -> SensorData | None:
        image = _retrieve(self._capture) if self._advance() else None
        return None if image is None else SensorData(image, self._stamp)

    def _seek(self) -> None:
        """OpenCV seeks by the mean rate, so in a video of varying rate it may land too late."""
        first, back_s = self._ahead[0], 1.0
        if self._header.fps or not self._header.seekable:
            return
        while back_s < 2 * self._from_s:
            self._capture.set(cv2.CAP_PROP_POS_MSEC, 1000 * max(0, self._from_s - back_s))
            self._count = 0  # It may land on the first frame, whose stamp of 0 is true.
            landed = self._next()
            if landed and landed.stamp - first.stamp <= self._from_s:
                self._ahead = [first, landed] if landed.stamp > first.stamp else [first]
                return
            back_s *= 2

    def __iter__(self) -> Iterator[Frame]:
        t = 0.0
        if self._from_s > 1:
            self._seek()
        while self._ahead or self._advance():
            sample = self._ahead.pop(0) if self._ahead else SensorData(_UNREAD, self._stamp)
            if self._skipped and not self.info.notes:
                self.info = replace(self.info, notes=(_SKIPPING,))
            t = self._clock.time_of(sample)
            if t < self._from_s or (self._wanted and not self._wanted(t)):
                continue
            image = _retrieve(self._capture) if sample.data is _UNREAD else sample.data
            if image is not None:
                yield Frame(t, image, None, assumed_calibration(image), arrived=time.monotonic())
        if self._capture.isOpened():
            self._check_length(t + 1 / self._fps)

    def _check_length(self, played_s: float) -> None:
        promised = self.info.duration_s or 0
        # An AVI's times are counted, so a lost frame shifts all later ones.
        counted = self._header.fps or read_start(self._path).startswith(b"RIFF")
        if played_s >= (promised - 0.5 - 1 / self._fps if counted else 0.9 * promised - 2):
            tail_s = 0 if self._header.may_end_sooner else max(0, promised - played_s)
            self.info = replace(self.info, colorless_tail_s=tail_s)
            return
        if not self._header.may_end_sooner:
            fault = f"is damaged: only {played_s:.0f} of its {promised:.0f} seconds could be played"
            raise damaged(self._path, "video", fault)
        note = f"The picture ends at {played_s:.0f} s, and the file only at {promised:.0f} s."
        self.info = replace(self.info, notes=(*self.info.notes, note))

    def close(self) -> None:
        self._capture.release()


def _count_packets(path: Path) -> int:
    """A bare stream's frames, without decoding them."""
    capture = open_capture(ffmpeg_address(path), cv2.CAP_FFMPEG, cv2.CAP_PROP_FORMAT, -1)
    count = sum(iter(capture.grab, False))
    capture.release()
    return count
