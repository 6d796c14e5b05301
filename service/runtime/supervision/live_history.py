"""A camera's timeline: durations from its frames, dates from a wall clock that may be wrong."""

import math
import time
from collections.abc import Sequence
from datetime import timedelta

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate
from capture.settings import CameraSettings, PoseSettings
from service.domain.events import Gap, Stored
from service.domain.samples import MotionSample
from service.runtime.supervision.history import BLIND, Event, History
from service.store import Store
from service.store.rollup import DAY_MS
from service.store.sources import last_end_ms

HOLE_MS = 2000
"""Frames further apart than this have a gap between them."""
STEP_MS = 5000
"""A clock this far ahead of the frames has been set; less is jitter or drift."""
DRIFT_MS = 500
CLOCK_CHECK_S = 2.0
UNSET_CLOCK_MS = 1_735_689_600_000
"""A clock that reads before 2025 has lost its time."""


class LiveHistory(History):
    live = True

    def __init__(self, store: Store, name: str) -> None:
        super().__init__(store, name)
        self.record.outage = self.record.outage or "The service stopped without warning."
        self._shifts = [(-math.inf, 0)]
        """From which frame time on each correction of the clock applies, in milliseconds."""
        self._checked_s = 0.0
        self._busy_until_ms = 0

    def plan(self, camera: CameraSettings, pose: PoseSettings) -> CaptureJob:
        return CaptureJob(
            camera,
            pose,
            speed=1.0,
            camera_to_site=self.record.camera_to_site,
            walls=self.record.walls,
        )

    def begin(self, first: CrewUpdate, started_at: float | None) -> None:
        wall_ms = _wall_ms(first)
        if wall_ms < UNSET_CLOCK_MS:
            wall_ms = max(wall_ms, self.record.seen_until_ms or 0)
        self.first_worker = self.record.last_worker + 1
        self.epoch_ms = self._free_from(wall_ms) - round(first.t * 1000)
        self._shifts, self._checked_s = [(-math.inf, 0)], first.t

    def follow(
        self,
        update: CrewUpdate,
        events: Sequence[Stored],
        samples: Sequence[MotionSample],
        *,
        empty: bool,
        blind: bool,
    ) -> tuple[list[Stored], list[MotionSample]]:
        self._count_workers(update)
        admitted = self.admit(events)
        samples = [
            sample._replace(time_ms=self.time_ms((sample.time_ms - self.epoch_ms) / 1000))
            for sample in samples
        ]
        if not empty or events:
            self._busy_until_ms = self.time_ms(update.t)
        stepped = self._follow_clock(update, empty)
        if blind:
            self.record.outage = self.record.outage or BLIND
            return admitted, samples
        since_ms, now_ms = self.record.seen_until_ms, self.time_ms(update.t)
        if since_ms is not None and now_ms - since_ms > (0 if self.record.outage else HOLE_MS):
            cause = "The box's clock was set forward." if stepped else "No frames arrived."
            admitted.append(self._gap(since_ms, now_ms, self.record.outage or cause))
            self._busy_until_ms = now_ms
        self.record.seen_until_ms, self.record.outage = now_ms, None
        return admitted, samples

    def admit(self, events: Sequence[Event]) -> list[Event]:
        return [self._shifted(event) for event in events]

    def time_ms(self, t: float) -> int:
        return super().time_ms(t) + self._shift_ms(t)

    def _shift_ms(self, t: float) -> int:
        return next(shift for since, shift in reversed(self._shifts) if since <= t)

    def _shifted(self, event: Event) -> Event:
        """Both ends move alike, so a step of the clock never changes a duration."""
        if isinstance(event, Gap) or not (event.start and event.end):
            return event
        shift = timedelta(milliseconds=self._shift_ms(event.start_s))
        times = {"start": event.start + shift, "end": event.end + shift}
        return event.model_copy(update=times) if shift else event  # type: ignore[return-value]

    def _follow_clock(self, update: CrewUpdate, empty: bool) -> bool:
        """Forward at any time; back only when nobody is in view, and never onto stored time."""
        if update.t - self._checked_s < CLOCK_CHECK_S:
            return False
        self._checked_s = update.t
        wall_ms, now_ms = _wall_ms(update), self.time_ms(update.t)
        if wall_ms < UNSET_CLOCK_MS or not (empty or wall_ms - now_ms > STEP_MS):
            return False
        change_ms = self._free_from(wall_ms) - now_ms
        if abs(change_ms) < DRIFT_MS:
            return False
        shift_ms = self._shift_ms(update.t) + change_ms
        if empty:
            self._shifts = [(-math.inf, shift_ms)]
        else:
            self._shifts.append((update.t, shift_ms))
        return True

    def _free_from(self, wall_ms: int) -> int:
        """The first time from `wall_ms` on that is followed by a day with nothing stored.

        So a clock that is somewhat behind waits for the record, while a record that a clock once
        dated years ahead does not hold the true time back.
        """
        if wall_ms < self._busy_until_ms < wall_ms + DAY_MS:
            wall_ms = self._busy_until_ms
        while end_ms := last_end_ms(self._store, self.name, wall_ms, wall_ms + DAY_MS):
            wall_ms = end_ms
        return wall_ms


def _wall_ms(update: CrewUpdate) -> int:
    waited_s = time.monotonic() - update.arrived if update.arrived else 0.0
    return round((time.time() - waited_s) * 1000)
