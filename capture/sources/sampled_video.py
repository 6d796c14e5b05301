"""Reads only so many frames a second of a video file, and decodes few of the rest.

Most encoders write every other frame as a B-frame on which no other depends. The decoder skips
those, which saves about 40% of its time, for as long as the rest come often enough.
"""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from capture.sources.beat import Beat
from capture.sources.frames import Frame, SourceInfo
from capture.sources.video import VideoFile

_LONGEST_GAP = 1.05
"""Between the frames that are decoded, in periods of the rate that is asked for."""
_JUST_AFTER_S = 1e-4


class _TooSparse(Exception):
    """Too many frames in a row were skipped."""


class SampledVideo:
    dropped = 0

    def __init__(
        self, path: Path, start: float | None, fps: float | None, from_s: float, rate_hz: float
    ) -> None:
        self._open = partial(VideoFile, path, start, fps, wanted=self._is_wanted)
        self._beat, self._from_s, self._t = Beat(rate_hz), from_s, -math.inf
        # OpenCV counts frames as it seeks, and loses its place if some are skipped.
        self._video = self._open(from_s, references_only=from_s <= 0)

    @property
    def info(self) -> SourceInfo:
        return self._video.info

    def __iter__(self) -> Iterator[Frame]:
        try:
            yield from self._video
        except _TooSparse:
            self._video.close()
            self._video = self._open(max(self._from_s, self._t + _JUST_AFTER_S))
            yield from self._video

    def close(self) -> None:
        self._video.close()

    def _is_wanted(self, t: float) -> bool:
        gap_s = t - max(self._t, self._from_s)
        if self._video.references_only and gap_s > _LONGEST_GAP * self._beat.period_s:
            raise _TooSparse
        self._t = t
        return self._beat.take(t)
