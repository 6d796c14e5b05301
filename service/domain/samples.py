"""Where a worker stood and in what posture, once a second."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from capture.skeleton import joints as skeleton
from capture.skeleton.tracks import Track

BENT_DEGREES = 45.0
"""The trunk's lean from upright, past which a worker counts as bent."""
KNEELING_SHARE = 0.35
"""A knee less than this share of the shin above its ankle is down on the floor."""
STRIDE_M = 0.3
"""Movement counts as walking only once it is this far, so that sway and noise add nothing."""
SPRINT_M_PER_S = 4.0

Point = Sequence[float]


class MotionSample(NamedTuple):
    """One second of one worker. Null means that the joints needed were missing."""

    source: str
    worker: int
    time_ms: int
    zone: str | None
    x: float | None
    z: float | None
    walked_m: float
    bent: bool | None
    kneeling: bool | None
    overhead: bool | None


@dataclass(slots=True)
class _Walker:
    second: float = -math.inf
    anchor: tuple[float, float, float] | None = None
    """Time, x and z of the place from which the next stride is measured."""
    xs: deque[float] = field(default_factory=lambda: deque(maxlen=3))
    zs: deque[float] = field(default_factory=lambda: deque(maxlen=3))
    walked_m: float = 0.0

    def move_to(self, t: float, x: float, z: float) -> None:
        # The median of three drops a single bad depth reading.
        self.xs.append(x)
        self.zs.append(z)
        x, z = sorted(self.xs)[len(self.xs) // 2], sorted(self.zs)[len(self.zs) // 2]
        if self.anchor is not None:
            since, from_x, from_z = self.anchor
            stride = math.hypot(x - from_x, z - from_z)
            if stride < STRIDE_M:
                return
            if stride <= STRIDE_M + SPRINT_M_PER_S * (t - since):
                self.walked_m += stride
        self.anchor = (t, x, z)


class MotionSampler:
    """Takes the first sighting in each second of frame time, for each of a source's workers."""

    def __init__(self, source: str, epoch: float) -> None:
        self._source = source
        self._epoch = epoch
        self._walkers: dict[int, _Walker] = {}

    def update(
        self, worker: int, track: Track, zones: Sequence[str | None], *, on_floor: bool = True
    ) -> list[MotionSample]:
        """Sample new sightings. Without depth (`on_floor` false) they have no position."""
        walker = self._walkers.setdefault(worker, _Walker())
        hips = (track.joints[:, skeleton.LEFT_HIP] + track.joints[:, skeleton.RIGHT_HIP]) / 2
        samples = []
        for row, (t, (x, _, z)) in enumerate(zip(track.t.tolist(), hips.tolist(), strict=True)):
            placed = on_floor and math.isfinite(x + z)
            if placed:
                walker.move_to(t, x, z)
            if math.floor(t) == walker.second:
                continue
            walker.second = math.floor(t)
            seen = track.confidence[row, :, None] >= skeleton.SEEN_CONFIDENCE
            joints = np.where(seen, track.joints[row], np.nan).tolist()
            samples.append(
                MotionSample(
                    self._source,
                    worker,
                    round((self._epoch + t) * 1000),
                    zones[row],
                    round(x, 2) if placed else None,
                    round(z, 2) if placed else None,
                    round(walker.walked_m, 3),
                    _is_bent(joints),
                    _is_kneeling(joints, track.joints[row].tolist()),
                    _is_overhead(joints),
                )
            )
            walker.walked_m = 0.0
        return samples

    def forget(self, worker: int) -> None:
        self._walkers.pop(worker, None)


def _uprightness(lower: Point, upper: Point) -> float:
    """The cosine of a bone's angle from vertical, or NaN."""
    length = math.dist(lower, upper)
    return (upper[1] - lower[1]) / length if length > 0 else math.nan


def _on_either_side(margins: Sequence[float]) -> bool | None:
    known = [margin for margin in margins if not math.isnan(margin)]
    return max(known) > 0 if known else None


def _is_bent(joints: Sequence[Point]) -> bool | None:
    sides = [
        _uprightness(joints[skeleton.LEFT_HIP], joints[skeleton.LEFT_SHOULDER]),
        _uprightness(joints[skeleton.RIGHT_HIP], joints[skeleton.RIGHT_SHOULDER]),
    ]
    known = [side for side in sides if not math.isnan(side)]
    return sum(known) / len(known) < math.cos(math.radians(BENT_DEGREES)) if known else None


def _is_kneeling(seen: Sequence[Point], joints: Sequence[Point]) -> bool | None:
    # Kneeling itself hides the shin, so estimated joints count once either knee is seen.
    if all(math.isnan(seen[knee][1]) for knee in (skeleton.LEFT_KNEE, skeleton.RIGHT_KNEE)):
        return None
    legs = ((skeleton.LEFT_ANKLE, skeleton.LEFT_KNEE), (skeleton.RIGHT_ANKLE, skeleton.RIGHT_KNEE))
    return _on_either_side(
        [KNEELING_SHARE - _uprightness(joints[ankle], joints[knee]) for ankle, knee in legs]
    )


def _is_overhead(joints: Sequence[Point]) -> bool | None:
    # The head of a worker who faces the wall is often unseen; it lies about 0.2 m above the neck.
    shoulders = [joints[side][1] for side in (skeleton.LEFT_SHOULDER, skeleton.RIGHT_SHOULDER)]
    head = max((y for y in shoulders if not math.isnan(y)), default=math.nan) + 0.2
    return _on_either_side(
        [joints[wrist][1] - head for wrist in (skeleton.LEFT_WRIST, skeleton.RIGHT_WRIST)]
    )
