"""Gives each colour image the depth image and the IMU reading nearest to it in time.

The SDK calls back on a thread for each stream, so samples of different streams come in no fixed
order. A match therefore depends only on each stream's own sequence, never on who came first.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Literal

from capture.sources.stream import FIRST_FRAME_S, FROZEN_S, SensorData

Role = Literal["color", "depth", "accel"]
Match = dict[Role, SensorData]

_HORIZON_S = 1.0
"""A recording's colour may run this far ahead before another stream is taken to have paused."""
_GRACE_S = 0.5
"""Time for a starved thread to deliver its last sample before such a pause."""
_POLL_S = 0.02
_HUNG_PLAYBACK_S = 60.0


class Stalled(Exception):
    """The named stream has stopped without ending."""

    def __init__(self, role: Role) -> None:
        self.role = role


def _offset(sample: SensorData, color: SensorData) -> float:
    offset = sample.stamp - color.stamp
    if sample.host_stamp is None or color.host_stamp is None:
        return offset
    # The host's clock decides across a jump, and between sensors that share no clock.
    host_offset = sample.host_stamp - color.host_stamp
    return offset if abs(offset - host_offset) < 0.5 else host_offset


class _Queue:
    def __init__(self, fps: float, *, bounded: bool) -> None:
        self.period = 1 / fps
        kept = max(20, round(3 * _HORIZON_S * fps))
        self.samples: deque[SensorData] = deque(maxlen=kept if bounded else None)
        self.read_ahead = max(3, round(fps / 10))
        self.heard = time.monotonic() + FIRST_FRAME_S - FROZEN_S
        self.paused = False

    def nearest(self, color: SensorData) -> tuple[int | None, bool]:
        """The index of the best match so far, and whether no later sample could better it."""
        reach = max(1.25 * self.period, 0.07)
        best, best_distance = None, reach
        for index, sample in enumerate(self.samples):
            offset = _offset(sample, color)
            if abs(offset) < best_distance:
                best, best_distance = index, abs(offset)
            if -self.period / 2 <= offset <= _HORIZON_S:
                return best, True
        return best, False

    def take(self, index: int) -> SensorData:
        """The sample stays, since the next colour image may need it too."""
        for _ in range(index):
            self.samples.popleft()
        return self.samples[0]


class Pairing:
    """Callbacks `put`, and one reader takes matches.

    A live reader gets the newest colour image. Otherwise `put` blocks, and nothing is lost.
    """

    def __init__(self, rates: Mapping[Role, float], *, live: bool) -> None:
        self._live = live
        self._queues = {role: _Queue(fps, bounded=role != "color") for role, fps in rates.items()}
        self._colors = self._queues["color"].samples
        self._others = {role: queue for role, queue in self._queues.items() if role != "color"}
        self._horizon = max(8, round(_HORIZON_S * rates["color"]))
        self._changed = threading.Condition()
        self._reader_waits = False
        self._ended = False
        self._last_color: SensorData | None = None
        self.dropped = 0

    def put(self, role: Role, sample: SensorData) -> None:
        queue = self._queues[role]
        with self._changed:
            if not self._live:
                self._changed.wait_for(lambda: self._ended or self._has_room(role))
            elif role == "color":
                self.dropped += len(queue.samples)
                queue.samples.clear()
            queue.samples.append(sample)
            queue.heard = time.monotonic()
            self._changed.notify_all()

    def _has_room(self, role: Role) -> bool:
        queue = self._queues[role]
        if len(queue.samples) < queue.read_ahead:
            return True
        # One thread reads the file for all streams: blocking one may withhold what is awaited.
        return self._reader_waits and (role != "color" or len(queue.samples) < self._horizon)

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def take(self, played_out: Callable[[], bool] = lambda: False) -> Match | None:
        """The next match, or None at the end. Raises `Stalled`."""
        with self._changed:
            try:
                if self._live:
                    self._await_live()
                else:
                    self._await_recorded(played_out)
                if not self._colors:
                    return None
                color = self._last_color = self._colors.popleft()
                if self._live:
                    self._await_live_depth(color)
                match: Match = {"color": color}
                for role, queue in self._others.items():
                    index, final = queue.nearest(color)
                    queue.paused &= not final
                    if index is not None:
                        match[role] = queue.take(index)
                return match
            finally:
                self._reader_waits = False
                self._changed.notify_all()

    def depth_after_color_s(self) -> float:
        """How far the newest depth image lies after the last colour image that was taken."""
        with self._changed:
            depth = self._others.get("depth")
            if not (depth and depth.samples and self._last_color):
                return 0.0
            return max(0.0, _offset(depth.samples[-1], self._last_color))

    def _await_live(self) -> None:
        watched: list[Role] = [role for role in self._queues if role != "accel"]
        while not self._ended:
            role = min(watched, key=lambda role: self._queues[role].heard)
            left = self._queues[role].heard + FROZEN_S - time.monotonic()
            # The short wait lets callbacks catch up if this whole process was suspended.
            if left <= 0 and not self._hears(self._queues[role], _GRACE_S):
                raise Stalled(role)
            if self._colors:
                return
            self._changed.wait(left)

    def _hears(self, queue: _Queue, timeout: float) -> bool:
        heard = queue.heard
        return self._changed.wait_for(lambda: queue.heard != heard, timeout)

    def _await_live_depth(self, color: SensorData) -> None:
        if depth := self._others.get("depth"):
            left = color.arrived + min(depth.period, 0.05) - time.monotonic()
            self._changed.wait_for(lambda: depth.nearest(color)[1], left)

    def _await_recorded(self, played_out: Callable[[], bool]) -> None:
        silent_polls = 0
        while not self._ended:
            awaited = self._undecided() if self._colors else []
            if self._colors and not awaited:
                return
            if not self._reader_waits:
                self._reader_waits = True
                self._changed.notify_all()
            if len(self._colors) >= self._horizon:
                if all(queue.paused for queue in awaited):
                    return
                for queue in awaited:
                    queue.paused = queue.paused or not self._hears(queue, _GRACE_S)
            elif self._changed.wait(_POLL_S):
                silent_polls = 0
            elif played_out():
                self._ended = True
            elif (silent_polls := silent_polls + 1) * _POLL_S > _HUNG_PLAYBACK_S:
                raise Stalled("color")

    def _undecided(self) -> list[_Queue]:
        return [q for q in self._others.values() if not q.nearest(self._colors[0])[1]]
