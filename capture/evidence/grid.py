"""A depth image thinned to about 160 columns, which is enough to see a box or a stack."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from capture.site.cloud import NOISE_PER_SQUARE_M
from capture.sources.frames import DepthCalibration

COLUMNS = 160


@dataclass(frozen=True, slots=True)
class DepthGrid:
    depth: NDArray[np.uint16]
    """The whole image; cell `(row, column)` is centred on pixel `stride * (row, column) + 1`."""
    stride: int
    lens: tuple[float, float, float, float, float]
    """`fx, fy, cx, cy` in cells, and the depth unit in metres."""
    to_site: NDArray[np.float64]
    """`[4, 4]` from the depth camera's coordinates."""

    @classmethod
    def of(
        cls,
        depth: NDArray[np.uint16],
        calibration: DepthCalibration,
        camera_to_site: NDArray[np.float64],
    ) -> "DepthGrid":
        pinhole = calibration.intrinsics
        stride = max(1, round(pinhole.width / COLUMNS))
        lens = (
            pinhole.fx / stride,
            pinhole.fy / stride,
            (pinhole.cx - 1) / stride,
            (pinhole.cy - 1) / stride,
            float(calibration.unit_m),
        )
        return cls(depth, stride, lens, camera_to_site @ calibration.to_color)

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.depth.shape
        return (height - 3) // self.stride + 1, (width - 3) // self.stride + 1

    def from_site(self, points: NDArray[np.float32]) -> NDArray[np.float64]:
        return (points - self.to_site[:3, 3]) @ self.to_site[:3, :3]


@njit(cache=True, nogil=True)
def cell_depth(depth: NDArray[np.uint16], stride: int, unit: float, row: int, column: int) -> float:
    """Metres, or 0 if missing: the mean of the 3 x 3 pixels that lie on the centre's surface."""
    centre = float(depth[row * stride + 1, column * stride + 1]) * unit
    if centre == 0.0:
        return 0.0
    tolerance = 0.03 + 4 * NOISE_PER_SQUARE_M * centre * centre
    total, count = 0.0, 0
    for v in range(row * stride, row * stride + 3):
        for u in range(column * stride, column * stride + 3):
            z = float(depth[v, u]) * unit
            if abs(z - centre) < tolerance:
                total += z
                count += 1
    return total / count


@njit(cache=True, nogil=True)
def fill_depths(
    depth: NDArray[np.uint16], stride: int, unit: float, out: NDArray[np.float32]
) -> None:
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = cell_depth(depth, stride, unit, row, column)
