"""What the tracker hands out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Sighting:
    worker: int
    """Counts from 1; one number is one visit."""
    t: float
    joints: NDArray[np.float32]
    """`[13, 3]` in the site frame: metres, y up."""
    confidence: NDArray[np.float32]
    """`[13]`. Below `SEEN_CONFIDENCE` a joint was hidden or out of frame, and is an estimate."""
    pixels: NDArray[np.float32]
    """`[13, 2]` in the colour image, possibly outside it."""
    zone: str | None


@dataclass(frozen=True, slots=True)
class CrewFrame:
    sightings: tuple[Sighting, ...] = ()
    """In time order. A worker who was just confirmed brings the earlier sightings too."""
    departed: tuple[int, ...] = ()
