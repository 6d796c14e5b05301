"""Tells a frozen picture from a still scene.

A codec that is fed one picture does not give it back exactly: it flickers between a few versions,
and starts again at each key frame. So it repeats itself, which sensor noise never does.
"""

import math
import statistics
import zlib
from collections import OrderedDict, deque
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.crew.sighting import Sighting
from capture.sources.frames import Frame
from capture.sources.stream import FROZEN_S

_SAMPLE_PX = 320
"""Pictures are compared at about this many pixels across."""
_REPEAT_SHARE = 0.002
"""A picture repeats one of the last two if less than this share of its pixels changed at all."""
_SETTLED_SHARE, _SETTLED_FALL = 0.05, 4
"""Changes have died away when under this share, and this many times fewer than just before."""
_KEY_FRAME_S = 2.0
"""Without a repeat for this long, which a key frame cannot explain, the camera is alive."""
_FEWEST_REPEATS = 0.15
"""The share of a frozen stretch's pictures that repeat. Faint noise repeats now and then."""
_MOTION_LEVELS = 20
"""A change of brightness that is motion. Key frames make up to half of it."""
_OVERLAY_SHARE = 0.005
"""Motion in less than this share of the picture, away from any worker, may be a printed clock."""
_LONGEST_KEY_INTERVAL_S = 15.0
"""A compressed picture of an empty scene may rightly bring nothing new until its next key frame."""


class FreezeDetector:
    """A picture is frozen if it keeps repeating while the workers in it do not move at all.

    With nobody in view, it is frozen once it has long brought nothing new.
    """

    def __init__(self, *, compressed: bool) -> None:
        self.since = 0.0
        """When the picture last showed life."""
        self.in_doubt = False
        """Workers are in a picture that has begun to repeat."""
        self.frozen = False
        self._empty_frozen_s = _LONGEST_KEY_INTERVAL_S if compressed else FROZEN_S
        self._reference = np.zeros((0, 0), np.uint8)
        self._recent: deque[NDArray[np.uint8]] = deque(maxlen=2)
        self._hashes: OrderedDict[int, float] = OrderedDict()
        self._repeated_at = self._new_at = -math.inf
        self._pictures = self._repeats = 0
        self._changes: deque[float] = deque(maxlen=5)
        self._levels: deque[tuple[float, float]] = deque()
        self._boxes: dict[int, NDArray[np.float32]] = {}

    def update(self, frame: Frame, sightings: Iterable[Sighting]) -> None:
        t, step = frame.t, max(1, max(frame.color.shape) // _SAMPLE_PX)
        image = np.ascontiguousarray(frame.color[::step, ::step, 1])
        if image.shape != self._reference.shape:
            self._recent.clear()
            self._repeated_at = -math.inf
        self._note_repeats(t, image)
        self._pictures += 1
        self._repeats += self._repeated_at == t
        too_few = t - self.since >= FROZEN_S and self._repeats < _FEWEST_REPEATS * self._pictures
        self._boxes |= {each.worker: each.box for each in sightings if each.t > self.since}
        if t - self._repeated_at > _KEY_FRAME_S or too_few or self._moved(image):
            self.since, self._reference, self.frozen = t, image, False
            self._boxes.clear()
            self._pictures = self._repeats = 0
        if self.frozen:
            return
        self.in_doubt = bool(self._boxes) and self._repeated_at > self.since
        if self.in_doubt:
            self.frozen = t - self.since >= FROZEN_S
        elif t - max(self.since, self._new_at) >= self._empty_frozen_s:
            self.since, self.frozen = max(self.since, self._new_at), True

    def _note_repeats(self, t: float, image: NDArray[np.uint8]) -> None:
        while self._hashes and next(iter(self._hashes.values())) < t - _LONGEST_KEY_INTERVAL_S:
            self._hashes.popitem(last=False)
        key = zlib.crc32(image.data)
        if is_new := self._hashes.pop(key, None) is None:
            self._new_at = t
        self._hashes[key] = t
        if self._recent:
            changed = min(np.count_nonzero(image != other) for other in self._recent) / image.size
            if not is_new or self._has_settled(t, changed) or changed < _REPEAT_SHARE:
                self._repeated_at = t
        self._recent.append(image)

    def _has_settled(self, t: float, changed: float) -> bool:
        """At a fixed bit rate a codec never stops refining a picture, but the changes die away."""
        self._changes.append(changed)
        level = statistics.median(self._changes)
        while self._levels and self._levels[0][0] < t - _KEY_FRAME_S:
            self._levels.popleft()
        self._levels.append((t, level))
        return level < min(_SETTLED_SHARE, max(each for _, each in self._levels) / _SETTLED_FALL)

    def _moved(self, image: NDArray[np.uint8]) -> bool:
        change = cv2.blur(image.astype(np.int16) - self._reference, (3, 3))
        moved = np.abs(change) > _MOTION_LEVELS
        if np.count_nonzero(moved) > _OVERLAY_SHARE * moved.size:
            return True
        for box in self._boxes.values():
            edges = np.where(np.isnan(box), (0, 0, 1, 1), box).clip(0, 1)
            left, top, right, bottom = (edges * np.tile(moved.shape[::-1], 2)).astype(int)
            if moved[top : bottom + 1, left : right + 1].any():
                return True
        return False
