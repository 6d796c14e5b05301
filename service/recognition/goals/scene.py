"""Where a worker was, and what the camera knew of the scene, at each moment not yet decoded."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capture.skeleton.joints import LEFT_HIP, RIGHT_HIP
from capture.skeleton.tracks import Track

_SAMPLES_A_SECOND = 2


class Sighting(NamedTuple):
    """One row of a track."""

    track: Track
    row: int

    @property
    def place(self) -> tuple[float, float] | None:
        """`[x, z]` on the floor plan."""
        x, _, z = self.track.joints[self.row, [LEFT_HIP, RIGHT_HIP]].mean(axis=0).tolist()
        return (x, z) if math.isfinite(x + z) else None

    @property
    def evidence(self) -> dict[str, float]:
        """Without what is not known."""
        values = [] if self.track.evidence is None else self.track.evidence[self.row].tolist()
        named = zip(self.track.evidence_names, values, strict=False)
        return {name: value for name, value in named if math.isfinite(value)}


class SceneLog:
    """Keeps the first sighting of each half second, however the sightings are cut into pieces."""

    def __init__(self) -> None:
        self._times: list[float] = []
        self._samples: list[Sighting] = []
        self._slot = -math.inf

    def add(self, track: Track) -> None:
        slots = track.t * _SAMPLES_A_SECOND // 1
        if len(rows := np.flatnonzero(np.diff(slots, prepend=self._slot) > 0)):
            self._slot = float(slots[-1])
            self._times += track.t[rows].tolist()
            self._samples += (Sighting(track, row) for row in rows.tolist())

    def take(self, times: Sequence[float]) -> list[Sighting]:
        """Return the latest sighting at each of the rising `times`, and forget the earlier ones."""
        rows = [max(0, bisect_right(self._times, t) - 1) for t in times]
        found = [self._samples[row] for row in rows]
        del self._times[: rows[-1]], self._samples[: rows[-1]]
        return found
