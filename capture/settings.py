"""The parts of a site file that the capture process reads.

Floor-plan points are `[x, z]` in the site frame: metres from the spot under the camera,
z along its view and x to its left.
"""

from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

FloorPoint = tuple[float, float]


class Settings(BaseModel):
    """A table of a site file. Unknown keys are mistakes, not extensions."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PoseSettings(Settings):
    backend: Literal["litert", "mediapipe"] = "litert"
    weights: str | None = None
    """A folder that `workface weights` filled, or a `.task` bundle of the pose networks alone."""
    rate_hz: float | None = Field(None, gt=0, le=1000)
    """Poses a second for each worker. More follows fast strokes better and costs more CPU."""
    appearance_hz: float = Field(1.0, ge=0, le=10)
    """The most pictures a second of a worker that the appearance network sees. 0 turns it off."""
    threads: int | None = Field(None, ge=1, le=64)
    """By default, one for each core."""

    def rate_for(self, *, depth: bool) -> float:
        """Features are made at 10 Hz, and only with depth are the joints good enough for more."""
        return self.rate_hz or (15.0 if depth else 10.0)


class StreamSettings(Settings):
    """The mode asked of a live RealSense camera."""

    width: int = Field(848, gt=0)
    height: int = Field(480, gt=0)
    fps: int = Field(30, gt=0)
    network_discovery: bool = False
    """Let the SDK search the network for DDS cameras."""


class MountSettings(Settings):
    """Where the camera hangs. Giving this overrides the floor that is found in the depth."""

    height_m: float = Field(gt=0, le=30)
    tilt_deg: float = Field(0.0, ge=-90, le=90)
    """Positive looks down."""
    roll_deg: float = Field(0.0, ge=-180, le=180)


class Zone(Settings):
    name: str = Field(min_length=1, max_length=100)
    polygon: tuple[FloorPoint, ...] = Field(min_length=3, max_length=200)
    exclude: bool = False
    """People here are dropped, and masked in any image."""
    on: Literal["floor", "picture"] = Field("floor", exclude_if=lambda on: on == "floor")
    """On the picture, corners are `[x, y]` from 0 to 1, from the top left of the first frame."""

    @model_validator(mode="after")
    def _lies_on_the_picture(self) -> Self:
        if self.on == "picture" and not all(0 <= x <= 1 and 0 <= y <= 1 for x, y in self.polygon):
            raise ValueError("corners on the picture are fractions of its size, from 0 to 1")
        return self


class Station(Settings):
    """A patch of floor whose contents are watched, such as a stack of boards."""

    name: str = Field(min_length=1, max_length=100)
    polygon: tuple[FloorPoint, ...] = Field(min_length=3, max_length=200)
    empty_height_m: float = Field(0.0, ge=0)
    """The height of the bare bench or pallet."""


class CameraSettings(Settings):
    source: str
    """`realsense`, `realsense:SERIAL`, `webcam`, `webcam:N`, an `rtsp://` address or a file."""
    name: str | None = None
    start: AwareDatetime | None = None
    """When a recording's first frame was taken, if it has no date or a wrong one."""
    fps: float | None = Field(None, ge=0.001, le=1000)
    """The rate at which a video was filmed, if it has no rate or a wrong one."""
    stream: StreamSettings = StreamSettings()
    mount: MountSettings | None = None
    zones: tuple[Zone, ...] = ()
    stations: tuple[Station, ...] = ()
