"""Reports time with a frozen or missing picture as an outage, so that it is not taken for work."""

import math
from collections.abc import Sequence
from dataclasses import replace

from capture.crew.sighting import CrewFrame, Sighting
from capture.runtime.freezes import FreezeDetector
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


class OutageFilter:
    """Passes on each frame's messages, but for those from a picture that cannot be used.

    They are held back while the picture may be frozen, since a published segment is final.
    Whoever is seen after an outage gets a new number.
    """

    def __init__(self, info: SourceInfo) -> None:
        self.cause: str | None = None
        """Of the present outage."""
        self._live, self._has_depth = info.live, info.has_depth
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
        self._resumed_at = -math.inf
        self._sent = CrewUpdate(0.0)

    @property
    def notes(self) -> tuple[str, ...]:
        """A recording's outages are told with their times, so they need no note."""
        return (*([self.cause] if self.cause and self._live else []), *self._rate_notes)

    def since_outage(self, frame: Frame, crew: CrewFrame) -> CrewFrame:
        """Drop the earlier sightings that a new worker brings, if they reach into an outage."""
        earliest = frame.t if self.cause or self._follows_hole(frame) else self._resumed_at
        return replace(crew, sightings=tuple(s for s in crew.sightings if s.t >= earliest))

    def filter(
        self, frame: Frame, sightings: Sequence[Sighting], update: CrewUpdate, *extras: Message
    ) -> list[Message]:
        hole = self._follows_hole(frame)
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
            if hole:
                messages += self._begin(before, NO_PICTURES)
            if self.cause:
                self.cause, self._resumed_at = None, frame.t
                messages.append(Outage(frame.t, None))
        if self.cause:
            self._held = [CrewUpdate(frame.t, arrived=update.arrived), *extras]
            return messages + self._release()
        return messages + self.pass_on(update, *extras)

    def pass_on(self, *messages: Message) -> list[Message]:
        """Take messages that share the fate of the last frame's."""
        self._held += messages
        return [] if self._freeze.in_doubt and not self.cause else self._release()

    def finish(self, colorless_tail_s: float = 0.0) -> list[Message]:
        """At the source's end, which may lie after its last picture."""
        t = self._t or 0.0
        if colorless_tail_s <= MAX_GAP_S:
            return [*self._release(), self._everyone_departs()]
        end = replace(self._sent, t=t + colorless_tail_s, workers=(), departed=())
        return [*self._begin(t, NO_COLOR if self._has_depth else NO_PICTURES), end]

    def _follows_hole(self, frame: Frame) -> bool:
        # A live source that falls silent is lost, and one that was not read has shed frames.
        return not self._live and self._t is not None and frame.t - self._t > FROZEN_S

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
