"""One worker's skeleton over time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Track:
    """A whole visit, or any stretch of one down to a single sighting."""

    t: NDArray[np.float64]
    """`[T]` seconds, strictly rising."""
    joints: NDArray[np.float32]
    """`[T, 13, 3]` in the order of `JOINT_NAMES`: metres, right-handed, y up, NaN if missing."""
    confidence: NDArray[np.float32]
    """`[T, 13]` in [0, 1]. Below `SEEN_CONFIDENCE` a joint was estimated rather than seen."""
    evidence: NDArray[np.float32] | None = None
    """`[T, E]`: what else the camera knows, such as the size of a load. NaN if unknown."""
    evidence_names: tuple[str, ...] = ()
