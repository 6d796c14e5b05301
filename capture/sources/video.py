"""Colour without depth, through OpenCV: video files, webcams and RTSP streams."""

import atexit
import dataclasses
import math
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
from numpy.typing import NDArray

from capture.errors import InputError
from capture.settings import StreamSettings
from capture.sources.address import device_id, kind_of, redact
from capture.sources.file_checks import damaged, edited_duration_s, read_start
from capture.sources.frames import Calibration, Frame, Intrinsics, SourceInfo
from capture.sources.pairing import Pairing, Stalled
from capture.sources.stream import (
    FIRST_FRAME_S,
    FROZEN_S,
    STOP_S,
    FrameClock,
    SensorData,
    SourceLost,
)

_ASSUMED_VIEW_DEG = 69.0
"""Across the longer side. Video declares no lens; this is a D435's, and typical of webcams."""
_BAD_PACKETS_IN_A_ROW = 300
_MOST_SQUEEZE = 4
_ENOUGH_PX = 1920
"""Across the longer side. At 6 m a worker is then taller than the pose network's whole input."""
_SKIPPING = "The video has damaged frames, which are skipped. Copy it again from its origin."
_TEXT_CODECS = (b"ansi", b"bint", b"xbin")


def ffmpeg_address(path: Path) -> Any:
    """As bytes, since OpenCV crashes on a name that is not UTF-8, and with a protocol of its own,
    so that FFmpeg takes no part of the name for one."""
    return b"file:" + os.fsencode(path.absolute())


def silence_opencv() -> None:
    """It and FFmpeg write straight to standard error, and their lines quote passwords."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def _open_capture(target: str | int, backend: int, *parameters: int) -> cv2.VideoCapture:
    silence_opencv()
    capture = cv2.VideoCapture(target, backend, parameters)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV 4.11 has it off
    return capture


def _nominal_fps(capture: cv2.VideoCapture) -> float:
    fps = capture.get(cv2.CAP_PROP_FPS)
    return fps if 0 < fps <= 1000 else 30.0


def _read(capture: cv2.VideoCapture) -> SensorData | None:
    ok, image = capture.read()
    if not ok:
        return None
    if (excess := max(image.shape) // _ENOUGH_PX) > 1:
        size = (max(1, side // excess) for side in image.shape[1::-1])
        image = cv2.resize(image, tuple(size), interpolation=cv2.INTER_AREA)
    image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    return SensorData(
        _with_square_pixels(image, capture), capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
    )


def _with_square_pixels(image: NDArray[Any], capture: cv2.VideoCapture) -> NDArray[Any]:
    """Camcorders and CCTV recorders squeeze the picture, and OpenCV leaves it squeezed."""
    wide, high = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    if wide == high or not 0 < high / _MOST_SQUEEZE <= wide <= high * _MOST_SQUEEZE:
        return image
    turned = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
    across, down = (1, wide / high) if turned else (wide / high, 1)
    return cv2.resize(image, None, fx=across, fy=down)


def _assumed_calibration(image: NDArray[Any]) -> Calibration:
    height, width = image.shape[:2]
    focal = max(width, height) / 2 / math.tan(math.radians(_ASSUMED_VIEW_DEG / 2))
    lens = Intrinsics(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
    return Calibration(lens, None)


class VideoFile:
    dropped = 0

    def __init__(self, path: Path) -> None:
        self._path, self._skipped = path, 0
        self._is_avi = read_start(path).startswith(b"RIFF")
        self._capture = _open_capture(ffmpeg_address(path), cv2.CAP_FFMPEG)
        codec = (int(self._capture.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little")
        # FFmpeg would also play a photograph, or a text file as a scrolling terminal.
        self._ahead = [] if codec in _TEXT_CODECS else [self._next(), self._next()]
        if not self._ahead or None in self._ahead:
            self.close()
            raise InputError(
                f"{path} is not a video that can be played: it is damaged, unfinished or another "
                "kind of file. Name a .bag, a .db3, a track file (.npz) or a video such as an "
                "H.264 .mp4."
            )
        fps = _nominal_fps(self._capture)
        count = self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        duration_s = min(count / fps, edited_duration_s(path)) if count > 0 else None
        self._clock = FrameClock(fps, live=False, duration_s=duration_s)
        self.info = SourceInfo(live=False, has_depth=False, duration_s=duration_s, fps=fps)

    def _next(self) -> SensorData | None:
        """A damaged packet looks like the end, but frames follow it."""
        for skipped in range(_BAD_PACKETS_IN_A_ROW):
            if sample := _read(self._capture):
                self._skipped += skipped
                return sample
        return None

    def __iter__(self) -> Iterator[Frame]:
        t = 0.0
        while sample := self._ahead.pop(0) if self._ahead else self._next():
            if self._skipped and not self.info.notes:
                self.info = dataclasses.replace(self.info, notes=(_SKIPPING,))
            t = self._clock.time_of(sample)
            calibration = _assumed_calibration(sample.data)
            yield Frame(t, sample.data, None, calibration, arrived=time.monotonic())
        promised = self.info.duration_s or 0
        # An AVI's times are counted, so a lost frame shifts all later ones. Other containers keep
        # their times, and some give only the length of the sound.
        least = promised - 0.5 - 2 / (self.info.fps or 1) if self._is_avi else 0.9 * promised - 2
        if self._capture.isOpened() and t < least:
            fault = f"is damaged: only {t:.0f} of its {promised:.0f} seconds could be played"
            raise damaged(self._path, "video", fault)

    def close(self) -> None:
        self._capture.release()


class LiveVideo:
    """A thread drains the driver, so that the reader always gets the newest frame."""

    def __init__(self, source: str, mode: StreamSettings) -> None:
        self._name = redact(source)
        capture = _open_webcam(source, mode) if kind_of(source) == "webcam" else _open_rtsp(source)
        fps = _nominal_fps(capture)
        self._pairing = Pairing({"color": fps}, live=True)
        self._clock = FrameClock(fps, live=True)
        self._closed = False
        self._thread = threading.Thread(target=self._drain, args=[capture], daemon=True)
        self._thread.start()
        atexit.register(self.close)
        try:
            self._first = self._next()
        except BaseException:
            self.close()
            raise
        started_at = self._first.unix_time if self._first else None
        self.info = SourceInfo(live=True, has_depth=False, started_at=started_at, fps=fps)

    def _drain(self, capture: cv2.VideoCapture) -> None:
        try:
            failures = 0
            while not self._closed and failures < _BAD_PACKETS_IN_A_ROW:
                read = _read(capture)
                failures = 0 if read else failures + 1
                if read:
                    now = time.monotonic()
                    self._pairing.put(
                        "color", SensorData(read.data, read.stamp, now, time.time(), now)
                    )
        finally:
            self._pairing.end()
            capture.release()

    def _next(self) -> SensorData | None:
        try:
            match = self._pairing.take()
        except Stalled:
            match = None
        if match is None and not self._closed:
            raise SourceLost(f"{self._name} has stopped sending. Check its power and its cable.")
        return match["color"] if match else None

    @property
    def dropped(self) -> int:
        return self._pairing.dropped

    def __iter__(self) -> Iterator[Frame]:
        sample, self._first = self._first or self._next(), None
        while sample and not self._closed:
            t, calibration = self._clock.time_of(sample), _assumed_calibration(sample.data)
            yield Frame(t, sample.data, None, calibration, arrived=sample.arrived)
            sample = self._next()

    def close(self) -> None:
        self._closed = True
        atexit.unregister(self.close)
        self._pairing.end()
        self._thread.join(STOP_S)


def _open_webcam(source: str, mode: StreamSettings) -> cv2.VideoCapture:
    number = device_id(source) or "0"
    if source.startswith("/dev/"):
        capture = _open_capture(source, cv2.CAP_V4L2)
    elif number.isdecimal() and int(number) < 100:
        capture = _open_capture(int(number), cv2.CAP_ANY)
    else:
        raise InputError(f"{source} names no webcam. Use webcam or a number, as in webcam:1.")
    if not capture.isOpened():
        raise SourceLost(
            f"{source} cannot be opened. Check that it is plugged in, that no other program "
            "uses it, and that this user is in the group video."
        )
    # The driver takes the nearest mode that it has.
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, mode.width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, mode.height)
    capture.set(cv2.CAP_PROP_FPS, mode.fps)
    return capture


def _open_rtsp(address: str) -> cv2.VideoCapture:
    scheme, _, rest = address.strip().partition("://")
    if scheme.lower() not in ("rtsp", "rtsps"):
        raise InputError(
            "A network source must start with rtsp://, as in rtsp://USER:PASSWORD@HOST/PATH. "
            "Name the camera's RTSP stream, or download the file first."
        )
    capture = _open_capture(
        f"{scheme.lower()}://{rest}",
        cv2.CAP_FFMPEG,
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, round(FIRST_FRAME_S * 1000)),
        *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, round(FROZEN_S * 1000)),
        *(cv2.CAP_PROP_N_THREADS, 1),  # each further thread delays the picture by a frame
    )
    if not capture.isOpened():
        raise SourceLost(
            f"{redact(address)} gave no video. Check the address, the stream's path, "
            "and the user and password, with any # / ? or % in them percent-encoded."
        )
    return capture
