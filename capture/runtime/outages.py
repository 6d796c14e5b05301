"""Notices when the picture is frozen or missing, so that such time becomes a gap and not work."""

import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from capture.crew.sighting import Sighting
from capture.runtime.messages import CrewUpdate, Message, Outage, Picture
from capture.skeleton.features import MAX_GAP_S
from capture.sources.frames import Frame, SourceInfo
from capture.sources.stream import FROZEN_S

FROZEN = "The picture is frozen. Check the camera and its link to the recorder."
NO_PICTURES = "The recording has no pictures for this time."
NO_COLOR = "The colour stream stopped, and poses are found in colour. Check the camera's cable."
TIME_LAPSE = (
    "The frame rate is too low to tell what anyone does: pictures are over a second apart, as in "
    "a time lapse. Film at 5 frames a second or more."
)
_LOW_RATE = (
    "The frame rate is only {:.2g} a second, so quick movements of the hands are missed. "
    "Film at 5 frames a second or more."
)
_LOW_FPS = 4.0

_SAMPLE_PX = 320
"""Pictures are compared at about this many pixels across."""
_REPEAT_SHARE = 0.002
"""A picture is a repeat if less than this share of its pixels changed at all. Sensor noise changes
more; a codec that is fed one picture changes less, except just after a key frame."""
_KEY_FRAME_S = 1.0
"""Without a repeat for this long, the camera is alive."""
_MOTION_LEVELS = 20
"""A change of brightness that is motion. Key frames make about half of it."""
_OVERLAY_SHARE = 0.005
"""Motion in less than this share of the picture, away from any worker, may be a printed clock."""
_EMPTY_FROZEN_S = 15.0
"""With nobody in view, a compressed picture may rightly repeat until its next key frame."""


class FreezeDetector:
    """A picture is frozen if it keeps repeating and no worker in it moves, as no living one can."""

    def __init__(self, *, compressed: bool) -> None:
        self.since = 0.0
        """When the picture last showed life."""
        self.in_doubt = False
        """Workers are in a picture that has begun to repeat."""
        self.frozen = False
        self._empty_frozen_s = _EMPTY_FROZEN_S if compressed else FROZEN_S
        self._previous = self._reference = np.zeros((0, 0), np.uint8)
        self._repeated_at = self._new_at = -math.inf
        self._hashes: set[int] = set()
        self._boxes: dict[int, NDArray[np.float32]] = {}

    def update(self, frame: Frame, sightings: Iterable[Sighting]) -> None:
        step = max(1, max(frame.color.shape) // _SAMPLE_PX)
        image = np.ascontiguousarray(frame.color[::step, ::step, 1])
        comparable = image.shape == self._previous.shape
        if comparable and np.count_nonzero(image != self._previous) < _REPEAT_SHARE * image.size:
            self._repeated_at = frame.t
        self._previous = image
        self._boxes |= {each.worker: each.box for each in sightings if each.t > self.since}
        if not comparable or frame.t - self._repeated_at > _KEY_FRAME_S or self._moved(image):
            self.since, self._reference, self.frozen = frame.t, image, False
            self._hashes.clear()
            self._boxes.clear()
        if self.frozen:
            return
        self.in_doubt = bool(self._boxes) and self._repeated_at > self.since
        if (key := zlib.crc32(image.data)) not in self._hashes:
            self._hashes = {key} if len(self._hashes) > 10_000 else self._hashes
            self._hashes.add(key)
            self._new_at = frame.t
        if self.in_doubt:
            self.frozen = frame.t - self.since >= FROZEN_S
        elif frame.t - self._new_at >= self._empty_frozen_s:
            self.since, self.frozen = self._new_at, True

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


class OutageFilter:
    """Passes on each frame's messages, but for those from a picture that cannot be used.

    They are held back while the picture may be frozen, since a published segment is final.
    Whoever is seen after an outage gets a new number.
    """

    def __init__(self, info: SourceInfo) -> None:
        self.cause: str | None = None
        """Of the present outage."""
        self._live = info.live
        self._time_lapse = (info.fps or math.inf) * MAX_GAP_S < 1
        slow = not self._time_lapse and (info.fps or math.inf) < _LOW_FPS
        self._rate_notes = [_LOW_RATE.format(info.fps)] if slow else []
        self._freeze = FreezeDetector(compressed=not info.has_depth)
        self._held: list[Message] = []
        self._numbers: dict[int, int] = {}
        """The number under which each of the tracker's workers in view is reported."""
        self._last_number = 0
        self._interrupted = self._was_sparse = False
        self._t: float | None = None
        self._sighted_until = 0.0
        self._sent = CrewUpdate(0.0)

    @property
    def notes(self) -> tuple[str, ...]:
        """A recording's outages are told with their times, so they need no note."""
        return (*([self.cause] if self.cause and self._live else []), *self._rate_notes)

    def filter(
        self, frame: Frame, sightings: Sequence[Sighting], update: CrewUpdate, *extras: Message
    ) -> list[Message]:
        before, self._t = frame.t if self._t is None else self._t, frame.t
        self._freeze.update(frame, sightings)
        sparse = frame.t - before > MAX_GAP_S + 0.01
        time_lapse = sparse and (self._time_lapse or self._was_sparse)
        self._was_sparse = sparse
        messages: list[Message] = []
        if time_lapse:
            messages += self._begin(before, TIME_LAPSE)
        elif self._freeze.frozen:
            self._held.clear()
            messages += self._begin(self._freeze.since, FROZEN)
        else:
            # A live source that falls silent is lost, and one that was not read has shed frames.
            if frame.t - before > FROZEN_S and not self._live:
                messages += self._begin(before, NO_PICTURES)
            if self.cause:
                self.cause = None
                messages.append(Outage(frame.t, None))
        if self.cause:
            self._held = [CrewUpdate(frame.t, arrived=update.arrived), *extras]
            return messages + self._release()
        self._held += [update, *extras]
        return messages if self._freeze.in_doubt else messages + self._release()

    def finish(self, colorless_tail_s: float = 0.0) -> list[Message]:
        """At the source's end, which may lie after its last picture."""
        t = self._t or 0.0
        if colorless_tail_s <= MAX_GAP_S:
            return [*self._release(), self._everyone_departs()]
        end = replace(self._sent, t=t + colorless_tail_s, workers=(), departed=())
        return [*self._begin(t, NO_COLOR), end]

    def _begin(self, t: float, cause: str) -> list[Message]:
        if self.cause:
            return []
        messages = [*self._release(), self._everyone_departs()]
        self.cause, self._interrupted = cause, True
        return [*messages, Outage(max(t, self._sighted_until), cause)]

    def _everyone_departs(self) -> CrewUpdate:
        departed, self._numbers = tuple(self._numbers.values()), {}
        return CrewUpdate(self._sent.t, departed=departed, arrived=self._sent.arrived)

    def _release(self) -> list[Message]:
        held, self._held = self._held, []
        return list(map(self._renumbered, held))

    def _renumbered(self, message: Message) -> Message:
        numbers = self._numbers
        if isinstance(message, Picture):
            known = (each for each in message.sightings if each.worker in numbers)
            shown = tuple(replace(each, worker=numbers[each.worker]) for each in known)
            return replace(message, sightings=shown)
        if not isinstance(message, CrewUpdate):
            return message
        for each in message.workers:
            number = self._last_number + 1 if self._interrupted else each.worker
            self._last_number = max(self._last_number, numbers.setdefault(each.worker, number))
            self._sighted_until = message.t
        self._sent = replace(
            message,
            workers=tuple(replace(each, worker=numbers[each.worker]) for each in message.workers),
            departed=tuple(numbers.pop(each) for each in message.departed if each in numbers),
        )
        return self._sent
