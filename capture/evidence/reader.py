"""One row of evidence for each sighting, from all the readers."""

import numpy as np
from numpy.typing import NDArray

from capture.crew import CrewFrame
from capture.evidence.appearance import AppearanceReader
from capture.evidence.depth import DepthReader
from capture.evidence.hand_motion import HandMotionReader
from capture.settings import CameraSettings, PoseSettings
from capture.sources.frames import Frame


class EvidenceReader:
    """Call `read` on every frame, even an empty one."""

    def __init__(self, camera: CameraSettings, pose: PoseSettings, *, live: bool) -> None:
        self._depth, self._hands = DepthReader(camera), HandMotionReader()
        self._appearance = AppearanceReader(pose, live=live) if pose.appearance_hz else None
        self.names = (*self._depth.names, *self._hands.names)
        if self._appearance:
            self.names += self._appearance.names

    def read(
        self, frame: Frame, camera_to_site: NDArray[np.float64] | None, crew: CrewFrame
    ) -> NDArray[np.float32]:
        """`[len(crew.sightings), len(names)]`, NaN where the camera cannot tell."""
        columns = [
            self._depth.read(frame, camera_to_site, crew.sightings),
            self._hands.read(frame, crew.sightings),
        ]
        if self._appearance:
            columns.append(self._appearance.read(frame, crew.sightings))
            self._appearance.forget(crew.departed)
        return np.hstack(columns)

    def close(self) -> None:
        if self._appearance:
            self._appearance.close()
