"""What the capture process tells the service. No pixels, except those that were asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from capture.skeleton.tracks import Track
from capture.sources.frames import Frame, Intrinsics, SourceInfo

if TYPE_CHECKING:
    from capture.crew import Sighting
    from capture.skeleton.features import Features


@dataclass(frozen=True, slots=True)
class Opened:
    """The first message about a source."""

    info: SourceInfo


@dataclass(frozen=True, slots=True)
class WorkerUpdate:
    worker: int
    """Counts from 1 within one run of capture."""
    track: Track
    """The sightings since this worker's last update; at least one."""
    zones: tuple[str | None, ...]
    """The zone of each sighting, after hysteresis."""
    features: "Features"
    pixels: NDArray[np.float32] | None = None
    """`[T, 13, 2]`: the joints as fractions of the picture. Only a job for images gets them."""


@dataclass(frozen=True, slots=True)
class CrewUpdate:
    """Everything up to frame time `t`. It comes even when nobody is in view."""

    t: float
    workers: tuple[WorkerUpdate, ...] = ()
    departed: tuple[int, ...] = ()
    """Visits that are over, applied after `workers`. Each ended at its last sighting."""
    arrived: float = 0.0
    """The frame's `arrived`."""


@dataclass(frozen=True, slots=True)
class Outage:
    """The picture stopped being usable at frame time `t`, or with no `cause` is usable again.

    Everyone in view departs first, and `CrewUpdate`s keep coming with nobody in them. An outage
    that is still open at the source's end lasts until the last of them.
    """

    t: float
    """It may lie before the latest `CrewUpdate`, but never before a sighting that was sent."""
    cause: str | None


@dataclass(frozen=True, slots=True)
class CaptureStatus:
    """Sent about once a second."""

    frames: int
    dropped: int
    frame_rate_hz: float
    pose_rate_hz: float
    """Achieved poses a second for each worker."""
    frame_cost_s: float
    """Mean time spent on a frame."""
    notes: tuple[str, ...]
    blind: bool = False
    """Frames arrive but nobody may be reported, as when exclusion has failed closed."""


@dataclass(frozen=True, slots=True)
class SiteFrameFound:
    camera_to_site: NDArray[np.float64] | None
    """`[4, 4]`. The service stores it and hands it to the next run, to notice a moved camera."""
    fingerprint: NDArray[np.float64] | None = None
    """`[N, 4]`: walls and corners, which show a turn on the spot, as the floor cannot."""


@dataclass(frozen=True, slots=True)
class Preview:
    jpeg: bytes


@dataclass(frozen=True, slots=True)
class Picture:
    """A frame to annotate, sent after its `CrewUpdate`."""

    t: float
    image: NDArray[np.uint8]
    sightings: "tuple[Sighting, ...]"
    lens: Intrinsics
    """Of the frame, which is larger than `image` if the job limits that."""
    motion: NDArray[np.float64] | None = None
    """As in `CrewFrame`."""


@dataclass(frozen=True, slots=True)
class FrameToRecord:
    """A frame to record, with exclusion zones blanked."""

    frame: Frame
    dropped: int
    notes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class PoseSpeed:
    poses_a_second: float


Message = (
    Opened
    | CrewUpdate
    | Outage
    | CaptureStatus
    | SiteFrameFound
    | Preview
    | Picture
    | FrameToRecord
    | PoseSpeed
)
