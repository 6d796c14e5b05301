"""Where a worker was, and what the camera knew of the scene, as each segment went by."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from capture.skeleton.joints import LEFT_HIP, RIGHT_HIP
from capture.skeleton.tracks import Track
from service.recognition.arrays import Singles

_SAMPLES_A_SECOND = 2
_MOST_KEPT, _KEPT_AT_EACH_END = 2400, 600


class SceneEvidence(NamedTuple):
    place: tuple[float, float] | None
    """`[x, z]` on the floor plan."""
    evidence: dict[str, float]
    """Without what is not known."""

    @classmethod
    def of(cls, sighting: Track) -> "SceneEvidence":
        x, _, z = sighting.joints[0, [LEFT_HIP, RIGHT_HIP]].mean(axis=0).tolist()
        row = None if sighting.evidence is None else sighting.evidence[0]
        place = (x, z) if math.isfinite(x + z) else None
        return cls(place, known_evidence(sighting.evidence_names, row))


def known_evidence(names: Sequence[str], row: Singles | None) -> dict[str, float]:
    values = () if row is None else zip(names, row.tolist(), strict=True)
    return {name: value for name, value in values if math.isfinite(value)}


class SceneLog:
    """Keeps the first sighting of each half second, however the sightings are cut into pieces."""

    def __init__(self) -> None:
        self._times: list[float] = []
        self._samples: list[Track] = []
        self._slot = -math.inf

    def add(self, track: Track) -> None:
        # Older pieces have had their segments settled, so this backlog is all of one segment.
        if len(self._times) > _MOST_KEPT:
            middle = slice(_KEPT_AT_EACH_END, -_KEPT_AT_EACH_END)
            del self._times[middle], self._samples[middle]
        for row, t in enumerate(track.t.tolist()):
            if (slot := t * _SAMPLES_A_SECOND // 1) > self._slot:
                self._slot = slot
                self._times.append(t)
                self._samples.append(track[row : row + 1])

    def take(self, start_s: float, end_s: float) -> SceneEvidence:
        """As it was last seen before a segment began. Forgets what no later segment needs."""
        first, last = (max(0, bisect_right(self._times, t) - 1) for t in (start_s, end_s))
        scene = SceneEvidence.of(self._samples[first]) if self._samples else SceneEvidence(None, {})
        del self._times[:last], self._samples[:last]
        return scene
