"""Undoes lens distortion, so that images fit the pinhole model in `Intrinsics`."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.sources.frames import Intrinsics
from capture.sources.sdk import rs

_GRID_PX = 8
_NEGLIGIBLE_PX = 0.5
_LARGEST_SIDE_PX = 8192


class Lens:
    def __init__(self, profile: Any, interpolation: int) -> None:
        """Raises `ValueError` if the stream is not calibrated."""
        lens = profile.as_video_stream_profile().get_intrinsics()
        numbers = (lens.fx, lens.fy, lens.ppx, lens.ppy)
        if not np.isfinite([*numbers, *lens.coeffs]).all() or min(lens.fx, lens.fy) <= 0:
            raise ValueError("a stream has no focal length")
        if not all(0 < side <= _LARGEST_SIDE_PX for side in (lens.width, lens.height)):
            raise ValueError(f"a stream claims {lens.width} x {lens.height} pixels")
        self.pinhole = Intrinsics(lens.width, lens.height, *numbers)
        self._interpolation = interpolation
        bends = any(lens.coeffs) or lens.model == rs.distortion.kannala_brandt4
        self._maps = _remap_tables(lens, interpolation) if bends else None

    def straighten(self, image: NDArray[Any]) -> NDArray[Any]:
        if self._maps is None:
            return image
        return cv2.remap(image, self._maps[0], self._maps[1], self._interpolation)


def _remap_tables(lens: Any, interpolation: int) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The SDK projects a coarse grid of rays, so each of its models means what it means there."""
    columns, rows = (
        (np.arange(-1, size // _GRID_PX + 2) + 0.5) * _GRID_PX - 0.5
        for size in (lens.width, lens.height)
    )
    ideal = np.stack(np.meshgrid(columns, rows), axis=-1)
    rays = ((ideal - (lens.ppx, lens.ppy)) / (lens.fx, lens.fy)).reshape(-1, 2).tolist()
    seen = np.array([rs.rs2_project_point_to_pixel(lens, [x, y, 1]) for x, y in rays], np.float32)
    seen = seen.reshape(ideal.shape)
    if np.abs(seen - ideal).max() < _NEGLIGIBLE_PX:
        return None
    dense = cv2.resize(seen, None, fx=_GRID_PX, fy=_GRID_PX)[_GRID_PX:, _GRID_PX:]
    x, y = cv2.split(dense[: lens.height, : lens.width])
    return cv2.convertMaps(x, y, cv2.CV_16SC2, nninterpolation=interpolation == cv2.INTER_NEAREST)
