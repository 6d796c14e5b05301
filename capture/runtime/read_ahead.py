"""Works on a recording's next frames while a later step is busy with the last ones."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")

_FRAMES_AHEAD = 8
"""Enough to keep a core busy through a run of a large network. Each takes 6 MB in full HD."""


def read_ahead(frames: Iterator[Item], thread_name: str) -> Generator[Item, None, None]:
    """The same frames and faults in the same order. Close it before their source."""
    thread = ThreadPoolExecutor(1, thread_name)
    coming: deque[Future[Item | None]] = deque()
    try:
        while True:
            while len(coming) < _FRAMES_AHEAD:
                coming.append(thread.submit(next, frames, None))
            if (frame := coming.popleft().result()) is None:
                return
            yield frame
    finally:
        thread.shutdown(cancel_futures=True)
