"""The simulated camera: its pose, lenses and noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture.site.geometry import Array as Array
from capture.site.geometry import project, transform
from capture.sources.frames import Calibration, DepthCalibration, Intrinsics

DEPTH_UNIT_M = 0.001


def rotation(axis: int, radians: float) -> Array:
    """`[4, 4]`: a right-handed turn about x (0), y (1) or z (2)."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(4)
    matrix[first, first] = matrix[second, second] = np.cos(radians)
    matrix[second, first] = np.sin(radians)
    matrix[first, second] = -np.sin(radians)
    return matrix


@dataclass(frozen=True)
class Camera:
    """A D435-like camera above the site frame's origin, looking along z."""

    height_m: float = 2.0
    tilt_deg: float = 15.0
    """Positive looks down."""
    roll_deg: float = 0.0
    """Positive turns the camera clockwise, as seen from behind it."""
    width: int = 848
    height: int = 480
    fps: float = 30.0
    color_fov_deg: float = 69.0
    depth_fov_deg: float = 87.0
    depth_size: tuple[int, int] | None = None
    """Width and height, where they differ from the colour image's."""
    has_depth: bool = True
    has_imu: bool = False
    depth_noise_m: float = 0.003
    """The standard deviation at 1 m. It grows with the square of the range."""

    @cached_property
    def camera_to_site(self) -> Array:
        level = np.diag([-1.0, -1.0, 1.0, 1.0])
        level[1, 3] = self.height_m
        tilt, roll = np.radians([self.tilt_deg, self.roll_deg])
        return level @ rotation(0, -tilt) @ rotation(2, roll)

    @cached_property
    def site_to_camera(self) -> Array:
        return np.linalg.inv(self.camera_to_site).astype(np.float64)

    @cached_property
    def calibration(self) -> Calibration:
        color = _pinhole(self.width, self.height, self.color_fov_deg, off_centre=0.004)
        if not self.has_depth:
            return Calibration(color, None)
        width, height = self.depth_size or (self.width, self.height)
        to_color = rotation(1, 0.004) @ rotation(2, -0.003)
        to_color[0, 3] = 0.015
        depth = _pinhole(width, height, self.depth_fov_deg, off_centre=-0.003)
        return Calibration(color, DepthCalibration(depth, to_color, DEPTH_UNIT_M))

    def project(self, points: Array) -> Array:
        """Site-frame points `[..., 3]` as colour-image x, y and depth."""
        seen = transform(self.site_to_camera, points)
        seen[..., :2] = project(seen, self.calibration.color)
        return seen


def _pinhole(width: int, height: int, fov_deg: float, off_centre: float) -> Intrinsics:
    focal = float(width / 2 / np.tan(np.radians(fov_deg) / 2))
    centre = 0.5 + off_centre
    return Intrinsics(width, height, focal, focal, width * centre, height * centre)
