"""Webcams and RTSP streams, through OpenCV."""

import atexit
import socket
import threading
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

import cv2

from capture.errors import InputError
from capture.settings import StreamSettings
from capture.sources.address import device_id, kind_of, redact
from capture.sources.frames import Frame, SourceInfo
from capture.sources.pairing import Pairing, Stalled
from capture.sources.stream import (
    FIRST_FRAME_S,
    FROZEN_S,
    STOP_S,
    FrameClock,
    SensorData,
    SourceLost,
)
from capture.sources.video import (
    BAD_PACKETS_IN_A_ROW,
    assumed_calibration,
    nominal_fps,
    open_capture,
    read_image,
)


class LiveVideo:
    """A thread drains the driver, so that the reader always gets the newest frame."""

    def __init__(self, source: str, mode: StreamSettings) -> None:
        self._name = redact(source)
        capture = _open_webcam(source, mode) if kind_of(source) == "webcam" else _open_rtsp(source)
        fps = nominal_fps(capture)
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
            while not self._closed and failures < BAD_PACKETS_IN_A_ROW:
                read = read_image(capture)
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
            t, calibration = self._clock.time_of(sample), assumed_calibration(sample.data)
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
        capture = open_capture(source, cv2.CAP_V4L2)
    elif number.isdecimal() and int(number) < 100:
        capture = open_capture(int(number), cv2.CAP_ANY)
    else:
        raise InputError(f"{source} names no webcam. Use webcam or a number, as in webcam:1.")
    if not capture.isOpened():
        raise SourceLost(
            f"{source} cannot be opened. Check that it is plugged in, that no other program "
            "uses it, and that this user is in the group video."
        )
    # Uncompressed, most webcams manage only 5 to 10 frames a second at these sizes over USB 2.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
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
    capture = open_capture(
        f"{scheme.lower()}://{rest}",
        cv2.CAP_FFMPEG,
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, round(FIRST_FRAME_S * 1000)),
        *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, round(FROZEN_S * 1000)),
        *(cv2.CAP_PROP_N_THREADS, 1),  # each further thread delays the picture by a frame
    )
    if not capture.isOpened() and _is_unreachable(address):
        raise SourceLost(
            f"{redact(address)} does not answer. Check the camera's power and its network cable, "
            "and that the address and port are right."
        )
    if not capture.isOpened():
        raise SourceLost(
            f"{redact(address)} gave no video. Check the address, the stream's path, "
            "and the user and password, with any # / ? or % in them percent-encoded."
        )
    return capture


def _is_unreachable(address: str) -> bool:
    """Whether the camera's host takes no connection at all, which no password can cause."""
    try:
        url = urlsplit(redact(address))
        if url.hostname != "camera":  # what `redact` shows when it cannot tell the host
            port = url.port or (322 if url.scheme == "rtsps" else 554)
            socket.create_connection((url.hostname, port), FROZEN_S).close()
    except (OSError, ValueError):
        return True
    return False
