"""Decodes a recording's next frames while the last ones are being worked on."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from capture.sources.frames import Frame

_FRAMES_AHEAD = 12
"""Enough to keep a core busy through a run of the detector. Each takes up to 6 MB."""


def read_ahead(frames: Iterator[Frame]) -> Generator[Frame, None, None]:
    """The same frames and faults in the same order. Close it before their source."""
    thread = ThreadPoolExecutor(1, "reader")
    coming: deque[Future[Frame | None]] = deque()
    try:
        while True:
            while len(coming) < _FRAMES_AHEAD:
                coming.append(thread.submit(next, frames, None))
            if (frame := coming.popleft().result()) is None:
                return
            yield frame
    finally:
        thread.shutdown(cancel_futures=True)
