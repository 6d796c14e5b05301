"""What the tracker hands out."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Sighting:
    worker: int
    """Counts from 1; one number is one visit."""
    t: float
    joints: NDArray[np.float32]
    """`[13, 3]` in the site frame: metres, y up.

    Where no pose can be had, both hips hold a rough position, and the other joints are NaN.
    """
    confidence: NDArray[np.float32]
    """`[13]`. Below `SEEN_CONFIDENCE` a joint was hidden or out of frame, and is an estimate."""
    pixels: NDArray[np.float32]
    """`[13, 2]` in the colour image, possibly outside it. NaN where the joint is."""
    zone: str | None
    box: NDArray[np.float32] = field(default_factory=lambda: np.full(4, np.nan, np.float32))
    """Left, top, right and bottom of what is seen of the worker, as fractions of this picture."""
    feet: NDArray[np.float32] = field(default_factory=lambda: np.full(2, np.nan, np.float32))
    """The middle of the box's bottom edge, as fractions of the first picture.

    The camera's motion is taken out, so it may lie outside. NaN after a cut to another view.
    """


@dataclass(frozen=True, slots=True)
class CrewFrame:
    sightings: tuple[Sighting, ...] = ()
    """In time order. A worker who was just confirmed brings the earlier sightings too."""
    departed: tuple[int, ...] = ()
    motion: NDArray[np.float64] | None = None
    """The homography from the first picture to this one, in fractions of each.

    None while the camera stands where it did, and NaN after a cut to another view.
    """
