"""Plays files that follow one another as one recording."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

from capture.errors import InputError
from capture.settings import CameraSettings
from capture.sources.frames import Frame, FrameSource
from capture.sources.opening import open_source


class FilePart(NamedTuple):
    path: str
    offset_s: float
    """The frame time at which it starts."""


class JoinedRecordings:
    """One damaged file does not cost those after it: its fault is raised at the end."""

    dropped = 0

    def __init__(
        self,
        camera: CameraSettings,
        parts: Sequence[FilePart],
        from_s: float,
        rate_hz: float | None = None,
    ) -> None:
        self._camera, self._parts, self._from_s = camera, parts, from_s
        self._rate_hz = rate_hz
        with closing(open_source(camera)) as first:
            self.info = replace(first.info, duration_s=None)
        with suppress(InputError), closing(self._open(parts[-1])) as last:
            duration_s = parts[-1].offset_s + (last.info.duration_s or 0)
            self.info = replace(self.info, duration_s=duration_s)
        self._playing: FrameSource | None = None

    def __iter__(self) -> Iterator[Frame]:
        faults: list[str] = []
        ends = [part.offset_s for part in self._parts[1:]]
        for part, end_s in zip(self._parts, [*ends, math.inf], strict=True):
            try:
                if self._from_s < end_s:
                    yield from self._play(part, end_s)
            except InputError as error:
                faults.append(str(error))
        if faults:
            raise InputError("\n".join(faults))

    def _open(self, part: FilePart, from_s: float = 0.0) -> FrameSource:
        camera = self._camera.model_copy(update={"source": part.path})
        return open_source(camera, from_s, self._rate_hz)

    def _play(self, part: FilePart, end_s: float) -> Iterator[Frame]:
        with closing(self._open(part, self._from_s - part.offset_s)) as self._playing:
            for frame in self._playing:
                if fresh := [x for x in self._playing.info.notes if x not in self.info.notes]:
                    self.info = replace(self.info, notes=(*self.info.notes, *fresh))
                if (t := round(part.offset_s + frame.t, 6)) < end_s:
                    yield replace(frame, t=t)
            self.info = replace(self.info, colorless_tail_s=self._playing.info.colorless_tail_s)

    def close(self) -> None:
        if self._playing:
            self._playing.close()
