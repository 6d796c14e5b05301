"""Between an image and the turned square that a network sees."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.pose.landmarks import Region

# The networks were trained with this much room around the circle that holds the body.
MARGIN = 1.25


def whole_image(image: NDArray[np.uint8]) -> Region:
    height, width = image.shape[:2]
    return Region(width / 2, height / 2, max(width, height))


def region_around(hips: NDArray[np.floating], above_head: NDArray[np.floating]) -> Region:
    across, down = float(above_head[0] - hips[0]), float(above_head[1] - hips[1])
    size = 2 * MARGIN * math.hypot(across, down)
    return Region(float(hips[0]), float(hips[1]), size, math.atan2(across, -down))


def rotation(region: Region) -> NDArray[np.float32]:
    """Turns row vectors from the region's axes to the image's."""
    cos, sin = math.cos(region.angle), math.sin(region.angle)
    return np.array([[cos, sin], [-sin, cos]], np.float32)


def to_image(points: NDArray[np.floating], region: Region) -> NDArray[np.float32]:
    """Pixels of the image for points given as fractions of the region."""
    pixels = (points - 0.5) * region.size @ rotation(region) + (region.x, region.y)
    return np.asarray(pixels, np.float32)


def crop(image: NDArray[np.uint8], region: Region, side: int, border: int) -> NDArray[np.uint8]:
    linear = rotation(region).T * (region.size / side)
    offset = (region.x, region.y) - linear.sum(axis=1) * (side / 2)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    matrix = np.column_stack([linear, offset])
    return np.asarray(cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=border))
