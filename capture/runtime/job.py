"""What one run of capture is asked to do."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from capture.settings import CameraSettings, PoseSettings
from capture.sources.frames import FrameSource
from capture.sources.joined import FilePart, JoinedRecordings
from capture.sources.opening import open_source

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class CaptureJob:
    camera: CameraSettings
    pose: PoseSettings = field(default_factory=PoseSettings)
    speed: float = 0.0
    """A replay's pace as a multiple of real time; zero is as fast as the machine allows."""
    unpaced_until_s: float = 0.0
    """A resumed replay hurries through what is already stored."""
    from_s: float = 0.0
    """Leave out a recording's frames before this time. The rest keep their times."""
    parts: tuple[FilePart, ...] = ()
    """Files that are played one after another as this camera; the first is its `source`."""
    camera_to_site: "NDArray[np.float64] | None" = None
    """The site frame that an earlier run found."""
    fingerprint: "NDArray[np.float64] | None" = None
    """What the same run kept to recognise its view."""
    images: bool = False
    """Send every frame's image too, with excluded people masked, to be annotated."""
    image_limit: tuple[int, float] | None = None
    """At most so many pixels along the longer side, and so many images a second."""
    purpose: Literal["workers", "footage", "pose speed", "description"] = "workers"
    """`record` asks for the footage, and `doctor` for the speed. A description is `Opened`."""

    @property
    def files(self) -> tuple[FilePart, ...]:
        return self.parts or (FilePart(self.camera.source, 0.0),)

    def open_source(self, rate_hz: float | None = None) -> FrameSource:
        """Given `rate_hz`, video files yield only that many frames a second."""
        if len(self.parts) > 1:
            return JoinedRecordings(self.camera, self.parts, self.from_s, rate_hz)
        return open_source(self.camera, self.from_s, rate_hz)
