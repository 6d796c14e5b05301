"""Frames, calibration, and the interface of every camera and recording.

Camera coordinates are the colour camera's, in metres: x right, y down, z forward.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from capture.sources.pyramid import Pyramid

SIMULATED_CAMERA = "Workface simulated camera"
"""The device name that marks a recording as simulated."""


@dataclass(frozen=True, slots=True)
class Intrinsics:
    """A pinhole camera, in pixels. Sources undo any lens distortion that a stream declares."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float


@dataclass(frozen=True, slots=True)
class DepthCalibration:
    intrinsics: Intrinsics
    to_color: NDArray[np.float64]
    """`[4, 4]`: takes a point from the depth camera's coordinates to the colour camera's."""
    unit_m: float


@dataclass(frozen=True, slots=True)
class Calibration:
    color: Intrinsics
    depth: DepthCalibration | None


@dataclass(frozen=True)
class Frame:
    t: float
    """Seconds since the source's first frame; strictly rising."""
    color: NDArray[np.uint8]
    """`[H, W, 3]`, RGB."""
    depth: NDArray[np.uint16] | None
    """As the depth camera sees it, not aligned to colour. Zero means missing.

    It is None while a depth stream pauses. Frames may share one array, so never write to it.
    """
    calibration: Calibration
    up: NDArray[np.float64] | None = None
    """The unit vector against gravity in camera coordinates, where there is an IMU."""
    arrived: float = 0.0
    """`time.monotonic()` when the frame reached this machine, to measure latency."""

    @cached_property
    def pyramid(self) -> "Pyramid":
        from capture.sources.pyramid import Pyramid

        return Pyramid(self.color)


@dataclass(frozen=True, slots=True)
class SourceInfo:
    live: bool
    has_depth: bool
    started_at: float | None = None
    """Unix time of the first frame by the source's own clock, if it has one."""
    duration_s: float | None = None
    fps: float | None = None
    """The nominal rate of colour frames. Never derive a time from it."""
    simulated: bool = False
    notes: tuple[str, ...] = ()
    """What the operator should know, such as why a slower mode was chosen."""
    size: tuple[int, int] | None = None
    """The width and height of a recording's first picture."""
    colorless_tail_s: float = 0.0
    """How long a recording ran on after its last picture. Known once it has ended."""


class FrameSource(Protocol):
    """A recording yields every frame and then ends. A live source yields only its newest."""

    @property
    def info(self) -> SourceInfo: ...

    @property
    def dropped(self) -> int:
        """Frames shed so far because the reader was busy. Always zero for a recording."""

    def __iter__(self) -> Iterator[Frame]: ...

    def close(self) -> None: ...
