"""Notices a view that cannot be served: people too small, seen from above, or never found."""

import math
from collections import defaultdict
from collections.abc import Sequence

from capture.crew.detection.boxes import padded, size_of
from capture.crew.tracking.worker import Worker
from capture.site.geometry import Array
from capture.sources.frames import Intrinsics

TOO_SMALL = (
    "The people in this view are too small to tell what they do, and some will be missed. Move "
    "closer or zoom in, until a standing worker is at least a fifth of the picture's height."
)
FROM_ABOVE = (
    "The camera sees people from straight above, where their posture cannot be read, so activities "
    "will be wrong. Mount it lower or to the side, looking down by less than 60 degrees."
)
NOBODY_FOUND = (
    "Nobody was found. If there are people in this view, they are too small or seen from straight "
    "above. Film from the side or at a slant, with a standing worker at least a fifth of the "
    "picture's height."
)

_SMALLEST_PX, _SMALLEST_SHARE = 56, 0.05
"""The height of the smallest person who can be served: in pixels, and over the longer side."""
_STEEPEST_DEG = 70
_WALKING_M_PER_S = 0.5
_SLENDER = 1.2
"""Seen from the side, whoever walks is at least this much taller than wide."""
_MOSTLY, _ENOUGH_S = 0.8, 8.0
"""A fault must show in this share of the time, and for this long. A short clip needs less."""
_UNEXPLAINED_S = 30.0
"""A live camera is doubted when things have moved for this long, and nobody was ever found."""
_MEMORY_S = 120.0


class ViewCheck:
    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        """Of workers seen lately: in all, small, walking, and walking with a squat outline."""
        self._unexplained_s = 0.0
        self._found_anybody = self._steep = False
        self._t: float | None = None

    def update(
        self, t: float, crew: Sequence[Worker], lens: Intrinsics, up: Array, *, motion: bool
    ) -> None:
        """`up` is in camera coordinates. `motion` is any that no worker explains."""
        elapsed, self._t = 0.0 if self._t is None else min(t - self._t, 1.0), t
        self._steep = -up[2] > math.sin(math.radians(_STEEPEST_DEG))
        self._unexplained_s += elapsed * motion
        smallest = max(_SMALLEST_PX, _SMALLEST_SHARE * max(lens.width, lens.height))
        for worker in (w for w in crew if w.confirmed and w.in_sight and not w.lifeless):
            self._found_anybody |= worker.reported
            width, height = size_of(worker.box)
            left, top, right, bottom = padded(worker.box, 2.0)
            whole = min(left, top, lens.width - right, lens.height - bottom) > 0
            walking = whole and math.hypot(*worker.filter.velocity) > _WALKING_M_PER_S
            traits = {
                "all": True,
                "small": max(width, height) < smallest,
                "walking": walking,
                "squat": walking and height < _SLENDER * width,
            }
            for name, has in traits.items():
                self._seconds[name] += elapsed * (has - self._seconds[name] / _MEMORY_S)

    def note(self, *, live: bool, ended: bool) -> str:
        """Return the one thing that is wrong with the view, if anything is."""
        if self._steep or self._mostly("squat", "walking", ended):
            return FROM_ABOVE
        if self._mostly("small", "all", ended):
            return TOO_SMALL
        doubted = self._unexplained_s > _UNEXPLAINED_S if live else ended
        return NOBODY_FOUND if doubted and not self._found_anybody else ""

    def _mostly(self, trait: str, among: str, ended: bool) -> bool:
        # In a clip where more moved than was found, the little that was found must do.
        scarce = self._unexplained_s > 2 * self._seconds["all"]
        enough_s = _ENOUGH_S if not ended else 0.0 if scarce else _ENOUGH_S / 4
        return self._seconds[trait] > max(enough_s, _MOSTLY * self._seconds[among])
