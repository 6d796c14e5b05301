"""A camera's timeline: durations from its frames, dates from a wall clock that may be wrong."""

import contextlib
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta

from capture.runtime.job import CaptureJob
from capture.runtime.messages import CrewUpdate
from capture.settings import CameraSettings, PoseSettings
from service.domain.events import Alert, Gap, Stored, gap_between
from service.domain.samples import MotionSample
from service.pipeline.findings import Analysis, Blackout
from service.runtime.supervision import clock
from service.runtime.supervision.clock import UNSET_CLOCK_MS, SteadyClock
from service.runtime.supervision.history import Event, History
from service.store import Store, StoreFull, Transaction
from service.store.redating import (
    CLOCK_SET_FORWARD,
    Redating,
    gaps_ending_after,
    redate,
    room_before,
)
from service.store.rollup import DAY_MS
from service.store.rows import OPEN_END_MS
from service.store.sources import last_end_ms, save_source

log = logging.getLogger(__name__)

HOLE_MS = 2000
"""Frames further apart than this have a gap between them."""
STEP_MS = 5000
"""A clock this far from the frames has been set; less is jitter or drift."""
DRIFT_MS = 500
CLOCK_CHECK_S = 2.0
LONGEST_REDATING_MS = 7 * DAY_MS
BOOTED_WITHOUT_TIME = "The box was off, and started without the right time."


@dataclass(slots=True)
class _ClockMemory:
    """What the next run needs in order to tell how the clock has changed since."""

    boot: str = ""
    offset_ms: int = 0
    """The record's time less the box's uptime."""
    latest_ms: int = 0
    """The latest date that the record has reached. It may have fallen back from there."""
    guessed_start: tuple[int, int] | None = None
    """If this boot's clock had lost its time: where the record went on, and where it had ended."""


class LiveHistory(History):
    live = True

    def __init__(self, store: Store, name: str) -> None:
        super().__init__(store, name)
        self.record.outage = self.record.outage or "The service stopped without warning."
        self._clock = SteadyClock()
        self._memory = store.get(f"clock:{name}", _ClockMemory) or _ClockMemory()
        self._shifts = [(-math.inf, 0)]
        """From which frame time on each correction of the clock applies, in milliseconds."""
        self._checked_s = 0.0
        self._busy_until_ms = 0
        self._fell_back: tuple[int, int] | None = None
        """The date to which the record last fell back, and by how much."""
        self._redating: Redating | None = None
        """To be done with the next commit."""

    def plan(self, camera: CameraSettings, pose: PoseSettings) -> CaptureJob:
        placed, fingerprint = self.record.camera_to_site, self.record.fingerprint
        return CaptureJob(camera, pose, speed=1.0, camera_to_site=placed, fingerprint=fingerprint)

    def begin(self, first: CrewUpdate, started_at: float | None) -> None:
        wall_ms, rebooted = self._wall_ms(first), self._memory.boot != clock.boot_id()
        if is_set := wall_ms >= UNSET_CLOCK_MS:
            self._redate_before_run(wall_ms)
        elif rebooted:
            wall_ms = max(wall_ms, self.record.seen_until_ms or 0)
        else:
            wall_ms = self._memory.offset_ms + clock.uptime_ms() - _waited_ms(first)
        start_ms, ended_ms = self._free_from(wall_ms), self.record.seen_until_ms or 0
        if rebooted:
            lost = not is_set or wall_ms + DAY_MS < ended_ms
            self._memory.guessed_start = (start_ms, ended_ms) if lost else None
        self.first_worker = self.record.last_worker + 1
        self.epoch_ms = start_ms - round(first.t * 1000)
        self._shifts, self._checked_s = [(-math.inf, 0)], first.t
        self._remember(first)

    def follow(
        self, update: CrewUpdate, found: Analysis, *, empty: bool, blackout: Blackout | None
    ) -> tuple[list[Stored], list[MotionSample]]:
        self._count_workers(update)
        admitted, record = self.admit(found.events), self.record
        samples = [
            sample._replace(time_ms=self.time_ms((sample.time_ms - self.epoch_ms) / 1000))
            for sample in found.samples
        ]
        if not empty or admitted:
            self._busy_until_ms = self.time_ms(update.t)
        step_ms = self._follow_clock(update, empty)
        since_ms, now_ms = record.seen_until_ms, self.time_ms(update.t)
        if blackout:
            if record.outage is None and since_ms is not None:
                record.seen_until_ms = min(since_ms, self.time_ms(blackout.since_s))
            record.outage = record.outage or blackout.cause
            return admitted, samples
        if since_ms is not None:
            if step_ms and not record.outage and now_ms - step_ms - since_ms <= HOLE_MS:
                since_ms = now_ms - step_ms  # just the time skipped, so that it can be taken back
            if since_ms + DAY_MS < self._memory.latest_ms <= now_ms:
                since_ms = self._memory.latest_ms  # back from a wrong date in the past
            if now_ms - since_ms > (0 if record.outage else HOLE_MS):
                cause = CLOCK_SET_FORWARD if step_ms else "No frames arrived."
                admitted.append(gap_between(self.name, since_ms, now_ms, record.outage or cause))
                self._busy_until_ms = now_ms
        record.seen_until_ms, record.outage = now_ms, None
        self._memory.latest_ms = max(self._memory.latest_ms, now_ms)
        return admitted, samples

    def admit(self, events: Sequence[Event]) -> list[Event]:
        # A camera's gaps are made in `follow`, since they may span several runs.
        return [self._shifted(event) for event in events if not isinstance(event, Gap)]

    def time_ms(self, t: float) -> int:
        return super().time_ms(t) + self._shift_ms(t)

    def save(self, transaction: Transaction) -> None:
        record, memory = self.record, self._memory
        if move := self._redating:
            redate(transaction, self.name, move)
            transaction.append(self._time_off(move))
            seen_ms = record.seen_until_ms and move.moved(record.seen_until_ms)
            record, memory = replace(record, seen_until_ms=seen_ms), self._moved_memory(move)
        save_source(transaction, record)
        transaction.put(f"clock:{self.name}", asdict(memory))

    def saved(self) -> None:
        if (move := self._redating) is None:
            return
        self._redating, self._fell_back, self._memory = None, None, self._moved_memory(move)
        self._busy_until_ms = move.moved(self._busy_until_ms)
        if (seen_ms := self.record.seen_until_ms) and move.moved(seen_ms) != seen_ms:
            self.record.seen_until_ms = move.moved(seen_ms)
            self._shifts = [(-math.inf, self._shifts[-1][1] + move.by_ms)]
        log.warning(
            "The clock was wrong by %+.0f s. What was stored meanwhile now has its right date.",
            -move.by_ms / 1000,
            extra={"source": self.name},
        )

    def _time_off(self, move: Redating) -> list[Gap]:
        """Return the gap that opens before a guessed start when it moves to its right date."""
        start_ms, ended_ms = self._memory.guessed_start or (None, 0)
        if move.gap or move.from_ms != start_ms or ended_ms < UNSET_CLOCK_MS:
            return []
        since_ms = max(move.from_ms, ended_ms)
        gap = gap_between(self.name, since_ms, move.moved(move.from_ms), BOOTED_WITHOUT_TIME)
        # A gap that has just moved away may have started at the same time.
        return [gap.model_copy(update={"id": f"{gap.id}:boot"})]

    def _moved_memory(self, move: Redating) -> _ClockMemory:
        memory, seen_ms = self._memory, self.record.seen_until_ms or 0
        offset_ms = memory.offset_ms + move.moved(seen_ms) - seen_ms
        return _ClockMemory(memory.boot, offset_ms, move.moved(memory.latest_ms))

    def _shift_ms(self, t: float) -> int:
        return next(shift for since, shift in reversed(self._shifts) if since <= t)

    def _shifted(self, event: Event) -> Event:
        """Move both ends alike, so that a step of the clock never changes a duration."""
        if isinstance(event, Gap | Alert) or not (event.start and event.end):
            return event
        shift = timedelta(milliseconds=self._shift_ms(event.start_s))
        times = {"start": event.start + shift, "end": event.end + shift}
        return event.model_copy(update=times) if shift else event  # type: ignore[return-value]

    def _follow_clock(self, update: CrewUpdate, empty: bool) -> int:
        """Follow the wall clock, and return the milliseconds by which the record has stepped.

        A step that undoes an earlier one corrects what was stored between them. Any other is
        followed forward at once, but back only when nobody is in view and never onto stored time.
        """
        if update.t - self._checked_s < CLOCK_CHECK_S or self._redating:
            return 0
        self._checked_s = update.t
        self._remember(update)
        wall_ms, now_ms = self._wall_ms(update), self.time_ms(update.t)
        if wall_ms < UNSET_CLOCK_MS:
            return 0
        self._redating = self._correction(wall_ms, now_ms)
        if self._redating or not (empty or wall_ms - now_ms > STEP_MS):
            return 0
        change_ms = self._free_from(wall_ms) - now_ms
        if abs(change_ms) < DRIFT_MS:
            return 0
        if change_ms < -DAY_MS:
            self._fell_back = now_ms + change_ms, -change_ms
        shift_ms = self._shift_ms(update.t) + change_ms
        if empty:
            self._shifts = [(-math.inf, shift_ms)]
        else:
            self._shifts.append((update.t, shift_ms))
        self._remember(update)
        return change_ms

    def _correction(self, wall_ms: int, record_ms: int) -> Redating | None:
        """Return the move that undoes a wrong clock, if it reads `wall_ms` for `record_ms`."""
        ahead_ms = record_ms - wall_ms
        if move := self._correction_of_guess(ahead_ms, record_ms):
            return move
        if self._fell_back:
            from_ms, by_ms = self._fell_back
            # Only for a day is the record known to have had that past time to itself.
            if abs(ahead_ms + by_ms) < STEP_MS and record_ms - from_ms < DAY_MS:
                return Redating(from_ms, from_ms + DAY_MS, by_ms)
        if ahead_ms < STEP_MS:
            return None
        for gap in gaps_ending_after(self._store, self.name, record_ms - LONGEST_REDATING_MS):
            spare_ms = gap.end_ms - gap.start_ms - ahead_ms
            if abs(spare_ms) < STEP_MS and (
                gap.reason == CLOCK_SET_FORWARD or gap.end_ms > wall_ms
            ):
                ahead_ms += spare_ms if gap.reason == CLOCK_SET_FORWARD else min(0, spare_ms)
            elif not (spare_ms > 0 and gap.end_ms > wall_ms):
                continue
            return Redating(gap.end_ms, OPEN_END_MS, -ahead_ms, gap.seq)
        return None

    def _correction_of_guess(self, ahead_ms: int, record_ms: int) -> Redating | None:
        """Return the move that dates this boot's record, once the clock has found the time."""
        if self._memory.guessed_start is None:
            return None
        start_ms, ended_ms = self._memory.guessed_start
        # In the past, the record is known to have had only a day to itself.
        in_the_past = start_ms < ended_ms
        until_ms = (start_ms if in_the_past else record_ms) + DAY_MS
        if record_ms >= until_ms or (abs(ahead_ms) <= STEP_MS and not in_the_past):
            self._memory.guessed_start = None
        elif ahead_ms < -STEP_MS and start_ms - ahead_ms > ended_ms:
            return Redating(start_ms, until_ms, -ahead_ms)
        return None

    def _redate_before_run(self, wall_ms: int) -> None:
        """Undo a wrong clock that was put right while no frames came."""
        if self._memory.boot == clock.boot_id():
            self._redating = self._correction(wall_ms, self._memory.offset_ms + clock.uptime_ms())
        # After a reboot the step is unknown, unless the clock now stands in the time it skipped.
        for gap in () if self._redating else gaps_ending_after(self._store, self.name, wall_ms):
            by_ms = -room_before(self._store, self.name, gap)
            end_ms = last_end_ms(self._store, self.name, gap.end_ms, OPEN_END_MS) or gap.end_ms
            if gap.reason == CLOCK_SET_FORWARD and end_ms + by_ms < wall_ms + STEP_MS:
                self._redating = Redating(gap.end_ms, OPEN_END_MS, by_ms, gap.seq)
                break
        if self._redating:
            with contextlib.suppress(StoreFull):
                with self._store.writing() as transaction:
                    self.save(transaction)
                self.saved()
            self._redating = None

    def _remember(self, update: CrewUpdate) -> None:
        uptime_ms = clock.uptime_ms() - _waited_ms(update)
        self._memory.boot = clock.boot_id()
        self._memory.offset_ms = self.time_ms(update.t) - uptime_ms

    def _free_from(self, wall_ms: int) -> int:
        """Return the first time from `wall_ms` on that is followed by a day with nothing stored.

        So a clock that is somewhat behind waits for the record, while a record that a clock once
        dated years ahead does not hold the true time back.
        """
        if wall_ms < self._busy_until_ms < wall_ms + DAY_MS:
            wall_ms = self._busy_until_ms
        while end_ms := last_end_ms(self._store, self.name, wall_ms, wall_ms + DAY_MS):
            wall_ms = end_ms
        return wall_ms

    def _wall_ms(self, update: CrewUpdate) -> int:
        return self._clock.now_ms() - _waited_ms(update)


def _waited_ms(update: CrewUpdate) -> int:
    return round(1000 * (time.monotonic() - update.arrived)) if update.arrived else 0
