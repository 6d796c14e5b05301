"""The interface that both pose back ends offer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

LANDMARK_COUNT = 33

Images = NDArray[np.uint8] | Sequence[NDArray[np.uint8]]
"""One RGB image for all regions, or one for each, as when other people are painted out."""


def image_for_each(images: Images, count: int) -> Sequence[NDArray[np.uint8]]:
    return [images] * count if isinstance(images, np.ndarray) else images


@dataclass(frozen=True, slots=True)
class Region:
    """The square that the landmark network looks at, in pixels.

    The network expects the hips at the centre, the body upright, and a side of about 2.5 times
    the distance from the hips to the top of the head.
    """

    x: float
    y: float
    size: float
    angle: float = 0.0
    """Radians by which the body leans clockwise in the image."""


@dataclass(frozen=True, slots=True)
class Landmarks:
    """One body in BlazePose's 33 landmarks."""

    pixels: NDArray[np.float32]
    """`[33, 3]`: x and y in the image, possibly outside it, and depth from the hips in pixels."""
    world: NDArray[np.float32]
    """`[33, 3]`: the network's own 3D in metres from the hips; x right, y down, z away."""
    visibility: NDArray[np.float32]
    """`[33]`: the probability that a landmark is in the image and not hidden."""
    heat: NDArray[np.float32]
    """`[33]`: each landmark's peak in the heat map, which stays low where a body is imagined."""
    score: float
    """The network's belief that the region holds a person. Bare floor can score high too."""
    next_region: Region
    """Where to look in the next frame."""


class PoseBackend(Protocol):
    def detect(self, image: NDArray[np.uint8], within: Region | None = None) -> list[Region]:
        """Regions of the people whose heads the detector finds, in all the image or a part."""

    def estimate(self, images: Images, regions: Sequence[Region]) -> list[Landmarks]:
        """One result for each region, in order; a low `score` means that nobody is there."""

    def close(self) -> None: ...
