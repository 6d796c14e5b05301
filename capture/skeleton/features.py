"""The skeletal features: a worker's posture and motion, as numbers, ten times a second.

Nothing here depends on where the worker stands, which way they face, how tall they are or how
often they are sighted, and nothing looks ahead. Longer context belongs to the model.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FEATURE_VERSION = 1
"""A model reads only the version that it was trained on."""
STEP_S = 0.1
MAX_GAP_S = 1.0
"""Sightings further apart than this are not joined up: the worker was hidden."""
TIME_TOLERANCE_S = 1e-4

# Columns of `Features.values`. Vectors are (left, up, forward) of the worker, for a standard body.
POSITIONS = slice(0, 39)
"""Each joint from the middle of the hips."""
DIRECTIONS = slice(39, 66)
"""Unit vectors along the eight limb bones and the trunk."""
VELOCITIES = slice(66, 105)
"""Of each joint against the hips, compressed."""
TRAVEL = slice(105, 110)
"""The body's velocity, its speed over the floor and its rate of turn, compressed."""
SPEED = TRAVEL.start + 3
SPEEDS = slice(110, 114)
"""Of the wrists and the ankles."""
DISTANCES = slice(114, 120)
"""Wrist to wrist, each wrist to the head, each wrist to its shoulder, and ankle to ankle."""
DRIFT = slice(120, 130)
"""Place and heading against their averages over the last 2 s and the last 8 s."""
SEEN = slice(130, 143)
"""1 for each joint that was seen, 0 for one that is estimated or missing."""
FLAT = 143
"""1 where the track has no depth at all, as 2D keypoints have not."""
UNREST = slice(144, 149)
"""How far the head, the elbows and the wrists have lately been from their recent mean places."""
FEATURE_COUNT = 149


@dataclass(frozen=True, slots=True)
class Features:
    """The steps that some sightings completed: possibly none, when sightings come fast."""

    t: NDArray[np.float64]
    """`[N]`, `STEP_S` apart. The count starts at the first sighting, and again after a gap."""
    values: NDArray[np.float32]
    """`[N, FEATURE_COUNT]`, NaN where the joints that a value needs are missing."""
    sighted: NDArray[np.float64]
    """The times of the sightings themselves."""
    evidence: NDArray[np.float32] | None = None
    """`[N, E]`: the track's evidence at the sighting nearest to each step."""
    evidence_names: tuple[str, ...] = ()

    def between(self, first: int, stop: int) -> "Features":
        """The sightings numbered from `first` up to `stop`, and the steps that they completed."""
        since = self.sighted[first - 1] if first else -np.inf
        steps = slice(*np.searchsorted(self.t, [since, self.sighted[stop - 1]], "right"))
        evidence = None if self.evidence is None else self.evidence[steps]
        sighted = self.sighted[first:stop]
        return Features(self.t[steps], self.values[steps], sighted, evidence, self.evidence_names)
